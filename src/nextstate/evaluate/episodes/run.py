"""Running the episodes of a rollout or a plan into a run folder, on threads or in processes."""

from collections.abc import Generator
from contextlib import ExitStack, closing, nullcontext, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from nextstate.envs.registry import Worlds
from nextstate.envs.world import World
from nextstate.evaluate.episodes.imagination import Imagination, imagine, rules_source, truths
from nextstate.evaluate.episodes.plan import Plans
from nextstate.evaluate.episodes.recorded import RecordedWorld
from nextstate.evaluate.episodes.records import Plan, Rollout
from nextstate.evaluate.episodes.rollout import Rollouts
from nextstate.evaluate.episodes.stored import EPISODES_FILE, EpisodesAbout, StoredEpisodes
from nextstate.evaluate.overlap import trained_episodes
from nextstate.evaluate.runs.journal import Journal
from nextstate.evaluate.runs.work import DryRun, Work
from nextstate.evaluate.verdicts import JUDGE
from nextstate.models.base import Usage
from nextstate.simulators.protocol import BaseSimulator, Workload
from nextstate.simulators.registry import open_simulator
from nextstate.util.errors import NextstateError, Unanswered, WorldError
from nextstate.util.files import digest, replacing, to_json
from nextstate.util.generic import first_few
from nextstate.util.parallel import map_unordered
from nextstate.util.processes import ProcessPool
from nextstate.util.terminal import tell

Key = tuple[str, int, str]

MAX_EPISODES = 100_000

_WORTH_PROCESSES = 20_000
"""Fewer calls than this are made before a process would have started."""
_READS_AS_TODAY = 2
"""The first `JUDGE` that found the answer in a text as we do."""


class EpisodeRun(Work[Key, Rollout | Plan, Any]):
    """A simulator, worlds and the settings of a rollout or a plan, checked and ready to run."""

    journal = EPISODES_FILE

    def __init__(
        self,
        simulator: BaseSimulator,
        protocol: Rollouts | Plans,
        worlds: Worlds,
        variants: int = 1,
        answer: str = "diff",
        rules: object = None,
        first_variant: int = 0,
        *,
        processes: int = 1,
    ) -> None:
        numbers = {name: w.variants_from(first_variant, variants) for name, w in worlds.items()}
        if sum(map(len, numbers.values())) * len(protocol.labels) > MAX_EPISODES:
            raise NextstateError(f"A run has at most {MAX_EPISODES:,} episodes. Lower --variants.")
        self.simulator, self.name, self.renews = simulator, simulator.name, simulator.in_memory
        self.protocol, self.kind = protocol, protocol.kind
        first = next(iter(worlds.values()))
        rules = rules_source(rules, first)
        self._choices = {"variants": variants, "answer": answer, "rules": rules}
        self._choices |= {"first_variant": first_variant} if first_variant else {}
        live = "world" if any(world.plain for world in worlds.values()) else "games"
        self._setting = "log" if isinstance(first, RecordedWorld) else live
        self.warnings = first_few([w for world in worlds.values() for w in world.warnings])
        if isinstance(protocol, Plans) and simulator.prompted and first.shape == "text":
            self.warnings.append(
                "In the text shape a model predicts no reward and no `done`, so it finds no plan "
                f"unless {first.name}'s `won` goes by the replies."
            )
        portable = simulator.reopens and all(world.portable for world in worlds.values())
        self._processes = processes if portable else 1
        self._workload = Workload(truths(worlds.values()))
        simulator.bind(self._workload)
        self.warnings += trained_episodes(simulator, worlds, numbers)
        self._seen = {name: imagine(simulator, w, answer, rules) for name, w in worlds.items()}
        self._keys = [
            (name, variant, label)
            for name in worlds
            for variant in numbers[name]
            for label in protocol.labels
        ]
        self.total = len(self._keys)

    @cached_property
    def settings(self) -> dict[str, Any]:
        seen = dict(sorted(self._seen.items()))
        worlds = {name: each.world for name, each in seen.items()}
        return {
            "simulator": self.name,
            "model": self.simulator.identity(),
            # These change when a world does, so that episodes of two worlds are never pooled.
            "games": {name: _fingerprint(world) for name, world in worlds.items()},
            **self._choices,
            "rules": {self._choices["rules"]: digest([each.rules for each in seen.values()])},
            **msgspec.to_builtins(self.protocol),
        }

    def about(self) -> EpisodesAbout:
        facts = {"simulator": self.name, "games": list(self._seen), "episodes": self.total}
        facts |= {"setting": self._setting, "warnings": self.warnings}
        return msgspec.convert(facts | self._choices | structs.asdict(self.protocol), EpisodesAbout)

    def words(self) -> list[str]:
        return [
            *super().words(),
            str(self._choices["answer"]),
            Path(str(self._choices["rules"])).name,
        ]

    def read(self, folder: Path | None) -> int:
        """If any episodes are missing, those with outdated verdicts are played again."""
        stored = StoredEpisodes(folder).episodes() if folder else []
        finished = len(stored) >= self.total
        self._kept = [episode for episode in stored if finished or not self._outdated(episode)]
        self._drops = len(self._kept) < len(stored)
        done = {episode.key for episode in self._kept}
        self._left = [key for key in self._keys if key not in done]
        return len(self._left)

    def _outdated(self, episode: Rollout | Plan) -> bool:
        """An episode that may have been paid for keeps its verdicts, unless its texts were misread.

        Under other verdicts, or in a random world, it would lead to new prompts and be paid again.
        """
        if self.simulator.reopens:
            return episode.judge != JUDGE
        return self.simulator.writes_text and episode.judge < _READS_AS_TODAY

    def estimate(self, show_prompt: bool) -> DryRun:
        """Later prompts depend on answers, so the cost is that of each first state, scaled up."""
        calls = self._most_calls()
        firsts = {name: variant for name, variant, _ in reversed(self._left)}
        seen = [(each, firsts[name]) for name, each in self._seen.items() if name in firsts]
        once = self.simulator.estimate(
            each.query(each.world.start(variant).without_memory(), "(a command)")
            for each, variant in seen
        )
        *tokens, cost = structs.astuple(once.usage)
        times = calls / max(len(seen), 1)
        usage = Usage(*(round(count * times) for count in tokens), cost=cost and cost * times)  # type: ignore[misc]
        words = [
            f"Episodes to play: {len(self._left):,}. Calls to the simulator: at most {calls:,}."
        ]
        words += [f"Roughly, if every call is sent. {usage.in_words()}"] * bool(usage.input_tokens)
        words += self.warnings
        return DryRun(episodes=len(self._left), most_calls=calls, usage=usage).shown_as(words)

    def results(
        self, folder: Path
    ) -> Generator[tuple[Key, Rollout | Plan | Unanswered], None, None]:
        calls = self._most_calls()
        for warning in self.warnings if self.simulator.prompted else ():
            tell(f"Warning: {warning}")
        if cost_warning := self.simulator.cost_warning(calls):
            tell(cost_warning)
        self.simulator.bind(structs.replace(self._workload, folder=folder))
        with ExitStack() as stack:
            pool, processes = None, min(self._processes, len(self._left))
            if processes > 1 and calls >= _WORTH_PROCESSES:
                pool = stack.enter_context(closing(ProcessPool(processes, "--concurrency")))

            def play(key: Key) -> Rollout | Plan:
                seen = self._seen[key[0]]
                if pool is None:
                    return _play(self.protocol, seen, *key[1:])
                job = self.protocol, structs.replace(seen, simulator=self.name), key
                return pool.result(pool.submit(_play_elsewhere, job))

            workers = pool.workers if pool else self.simulator.concurrency
            yield from map_unordered(play, ((key, key) for key in self._left), workers)

    def begin(self, folder: Path) -> None:
        self.read(folder)
        if self._drops:  # Their replies stay in the ledger.
            with replacing(folder / EPISODES_FILE) as file:
                file.writelines(to_json(episode) + b"\n" for episode in self._kept)

    def keep(self, journal: Journal, key: Key, result: Rollout | Plan) -> None:
        journal.append(structs.replace(result, judge=JUDGE))

    def summary(self, folder: Path, stopped: str | None) -> Any:
        return StoredEpisodes(folder).summary(stopped)

    def _most_calls(self) -> int:
        worlds = ((self._seen[name].world, variant) for name, variant, _ in self._left)
        most = self.protocol.most_calls
        return sum(len(w.paths[n]) if isinstance(w, RecordedWorld) else most for w, n in worlds)


def _fingerprint(world: World) -> str:
    if not world.plain:
        return digest([world.format.to_public(world.start(0)), world.rules, world.source])
    return digest([world.shape, world.rules, world.source])


def _play(
    protocol: Rollouts | Plans, seen: Imagination, variant: int, label: str
) -> Rollout | Plan:
    start = _start_id(seen.world, variant)
    if isinstance(protocol, Plans) and seen.world.plain:
        return structs.replace(_plan_in_world(protocol, seen, variant), start_id=start)
    return structs.replace(protocol.play(seen, variant, label), start_id=start)


def _start_id(world: World, variant: int) -> str:
    """A hash of all that a simulator is shown at the start."""
    if isinstance(world, RecordedWorld):
        return world.start_id(variant)
    start = world.replay(variant, [])[0]
    return digest([start.task_text, world.format.key(start.state)])


def _plan_in_world(protocol: Plans, seen: Imagination, variant: int) -> Plan:
    """A plan acts in a random world alone. In any other, a false win must be one every time."""
    world = seen.world
    with world.lock if world.random else nullcontext():
        plan = protocol.play(seen, variant, "")
    if plan.outcome != "false_win" or world.random:
        return plan
    with suppress(WorldError):
        commands = [step.command for step in plan.steps]
        one, other = (world.replay(variant, commands) for _ in range(2))
        same = len(one) == len(other) and all(map(world.agree, one, other))
        if same and not world.won(one[-1].without_memory()):
            return plan
    return structs.replace(plan, unsteady=True)


_opened = cache(open_simulator)


def _play_elsewhere(job: tuple[Rollouts | Plans, Imagination, Key]) -> Rollout | Plan:
    """The imagination comes with its simulator's name, which is enough to open it."""
    protocol, seen, (name, variant, label) = job
    simulator = _opened(str(seen.simulator))
    simulator.bind(Workload({name: seen.world}))
    return _play(protocol, structs.replace(seen, simulator=simulator), variant, label)

"""Running the episodes of a rollout or a plan into a run folder, on threads or in processes."""

from collections.abc import Generator
from contextlib import ExitStack, closing
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from nextstate.core.rules import Rules
from nextstate.core.step import Step
from nextstate.core.tasks import AnswerForm
from nextstate.envs.registry import Worlds
from nextstate.envs.world import Setting, World
from nextstate.evaluate.episodes.plan import Plans
from nextstate.evaluate.episodes.records import Plan, Rollout, check_count
from nextstate.evaluate.episodes.rollout import Rollouts
from nextstate.evaluate.episodes.stored import EPISODES_FILE, EpisodesAbout, StoredEpisodes
from nextstate.evaluate.overlap import trained_episodes
from nextstate.evaluate.runs.journal import Journal
from nextstate.evaluate.runs.work import DryRun, Work
from nextstate.evaluate.verdicts import JUDGE
from nextstate.models.base import Usage
from nextstate.simulators.environment import SimulatedEnvironment, simulate
from nextstate.simulators.protocol import BaseSimulator, Workload
from nextstate.simulators.registry import open_simulator
from nextstate.util.errors import NextstateError, Unanswered
from nextstate.util.files import digest, replacing, to_json
from nextstate.util.generic import first_few
from nextstate.util.parallel import map_unordered
from nextstate.util.processes import ProcessPool, cores
from nextstate.util.terminal import tell

Key = tuple[str, int, str]

_WORTH_PROCESSES = 20_000
"""Fewer calls than this are made before a process would have started."""
_READS_AS_TODAY = 2
"""The first `JUDGE` that found the answer in a text as we do."""


class EpisodeOptions(Struct, frozen=True):
    """The options that rollouts and plans share."""

    variants: int
    first_variant: int
    answer: str
    rules: object
    processes: int | None


class EpisodeRun(Work[Key, Rollout | Plan, Any]):
    """A simulator, worlds and the settings of a rollout or a plan, checked and ready to run."""

    journal = EPISODES_FILE

    def __init__(
        self,
        simulator: BaseSimulator,
        protocol: Rollouts | Plans,
        options: EpisodeOptions,
        worlds: Worlds,
    ) -> None:
        searches = isinstance(protocol, Plans)
        for world in worlds.values():
            world.check_episodes(searched=searches, by_oracle=simulator.sees_memory)
        numbers = {
            name: world.variants_from(options.first_variant, options.variants)
            for name, world in worlds.items()
        }
        check_count(sum(map(len, numbers.values())) * len(protocol.labels))
        self.simulator, self.name, self.renews = simulator, simulator.name, simulator.in_memory
        self.protocol, self.kind = protocol, protocol.kind
        first = next(iter(worlds.values()))
        self._options, self._rules = options, str(options.rules or first.default_rules)
        same_setting = all(world.setting == first.setting for world in worlds.values())
        self._setting: Setting = first.setting if same_setting else "world"
        self.warnings = first_few([w for world in worlds.values() for w in world.warnings])
        if searches and simulator.prompted and not first.format.has_state:
            self.warnings.append(
                "In the text shape a model predicts no reward and no `done`, so it finds no plan "
                f"unless {first.name}'s `won` goes by the replies."
            )
        portable = simulator.reopens and all(world.portable for world in worlds.values())
        self._processes = (options.processes or cores()) if portable else 1
        self._workload = Workload({name: world.ground_truth for name, world in worlds.items()})
        simulator.bind(self._workload)
        self.warnings += trained_episodes(simulator, worlds, numbers)
        self._envs = {
            name: simulate(simulator, w, options.answer, self._rules) for name, w in worlds.items()
        }
        self.warnings += first_few(
            [
                f"{name} has chance, and {self.name} is asked only once a step. So an error or "
                "a false win may be bad luck."
                for name, env in self._envs.items()
                if env.has_chance and not env.is_sampled
            ]
        )
        self._keys = [
            (name, variant, label)
            for name in worlds
            for variant in numbers[name]
            for label in protocol.labels
        ]
        self.total = len(self._keys)

    @cached_property
    def settings(self) -> dict[str, object]:
        envs = dict(sorted(self._envs.items()))
        first = self._options.first_variant
        return {
            "simulator": self.name,
            "model": self.simulator.identity(),
            # These change when a world does, so that episodes of two worlds are never pooled.
            "games": {name: env.inner.fingerprint() for name, env in envs.items()},
            "variants": self._options.variants,
            "answer": self._options.answer,
            "rules": {self._rules: digest([env.given_rules for env in envs.values()])},
            **({"first_variant": first} if first else {}),
            **msgspec.to_builtins(self.protocol),
        }

    def about(self) -> EpisodesAbout:
        own = structs.asdict(self.protocol)
        judging = {name: env.inner.judging for name, env in self._envs.items() if env.inner.judging}
        return EpisodesAbout(
            simulator=self.name,
            answer=self._options.answer,
            rules=self._rules,
            games=list(self._envs),
            variants=self._options.variants,
            episodes=self.total,
            setting=self._setting,
            warnings=self.warnings,
            first_variant=self._options.first_variant,
            judging=judging or msgspec.UNSET,
            chance=self._allows_for_chance or msgspec.UNSET,
            **{key: own[key] for key in ("horizon", "budget", "replan") if key in own},
        )

    @property
    def _allows_for_chance(self) -> bool:
        """It is no setting, as a dry run takes no steps to find a live world's chance.

        A log's chance changes nothing for a simulator that is asked only once.
        """
        return any(
            env.has_chance and (env.is_sampled or env.inner.ground_truth is not None)
            for env in self._envs.values()
        )

    def words(self) -> list[str]:
        return [*super().words(), self._options.answer, Path(self._rules).name]

    def read(self, folder: Path | None) -> int:
        """If any episodes are missing, those with outdated verdicts are played again."""
        if folder and self._allows_for_chance and StoredEpisodes(folder).about.chance is not True:
            raise NextstateError(
                f"{folder} holds a run with other settings: it made no allowance for the world's "
                "chance. Give another --out."
            )
        stored = StoredEpisodes(folder).episodes() if folder else []
        finished = len(stored) >= self.total
        self._kept = [episode for episode in stored if finished or not self._outdated(episode)]
        self._stored = len(stored)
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
        starts = [(env, firsts[name]) for name, env in self._envs.items() if name in firsts]
        once = self.simulator.estimate(
            env.query(env.inner.first_step(variant).without_memory(), "(a command)")
            for env, variant in starts
        )
        usage = scaled(once.usage, calls / max(len(starts), 1))
        words = [
            f"Episodes to play: {len(self._left):,}. Calls to the simulator: at most {calls:,}."
        ]
        if any(env.inner.has_real_tools for env in self._envs.values()):
            words.append("Each is a call to the real tools too, besides any setup of a task.")
        if usage.input_tokens:
            words.append(f"Roughly, if every call is sent. {usage.in_words()}")
        words += self.warnings
        return DryRun(episodes=len(self._left), most_calls=calls, usage=usage).shown_as(words)

    def results(
        self, folder: Path
    ) -> Generator[tuple[Key, Rollout | Plan | Unanswered], None, None]:
        calls = self._most_calls()
        if self.simulator.prompted:
            for warning in self.warnings:
                tell(f"Warning: {warning}")
        if cost_warning := self.simulator.cost_warning(calls):
            tell(cost_warning)
        self.simulator.bind(structs.replace(self._workload, folder=folder))
        with ExitStack() as stack:
            pool, processes = None, min(self._processes, len(self._left))
            if processes > 1 and calls >= _WORTH_PROCESSES:
                pool = stack.enter_context(closing(ProcessPool(processes, "--concurrency")))

            def play(key: Key) -> Rollout | Plan:
                env = self._envs[key[0]]
                if pool is None:
                    return _play(self.protocol, env, key)
                job = self.protocol, self.name, env.inner, env.answer, env.given_rules
                return pool.result(pool.submit(partial(_play_in_process, *job), key))

            workers = pool.workers if pool else self.simulator.concurrency
            yield from map_unordered(play, ((key, key) for key in self._left), workers)

    def begin(self, folder: Path) -> None:
        self.read(folder)
        if len(self._kept) < self._stored:  # Their replies stay in the ledger.
            with replacing(folder / EPISODES_FILE) as file:
                file.writelines(to_json(episode) + b"\n" for episode in self._kept)

    def keep(self, journal: Journal, key: Key, result: Rollout | Plan) -> None:
        journal.append(structs.replace(result, judge=JUDGE))

    def summary(self, folder: Path, stopped: str | None) -> Any:
        return StoredEpisodes(folder).summary(stopped)

    def _most_calls(self) -> int:
        left = ((self._envs[name].inner, variant) for name, variant, _ in self._left)
        return sum(self.protocol.most_calls(world, variant) for world, variant in left)


def scaled(usage: Usage, times: float) -> Usage:
    tokens = structs.asdict(usage)
    cost = tokens.pop("cost")
    counts = {name: round(count * times) for name, count in tokens.items()}
    return structs.replace(usage, cost=cost and cost * times, **counts)


def shown_at(world: World, start: Step) -> str:
    """An episode's usual `start_id`: a hash of all that a simulator is shown at first."""
    return digest([start.task_text, world.format.key(start.state)])


def _play(protocol: Rollouts | Plans, env: SimulatedEnvironment, key: Key) -> Rollout | Plan:
    _, variant, label = key
    start_id = env.inner.start_id(variant) or shown_at(env.inner, env.inner.first_step(variant))
    return structs.replace(protocol.play(env, variant, label), start_id=start_id)


_open_once = cache(open_simulator)


def _play_in_process(
    protocol: Rollouts | Plans,
    name: str,
    world: World,
    answer: AnswerForm,
    rules: Rules | None,
    key: Key,
) -> Rollout | Plan:
    """Another process opens the simulator by its name."""
    simulator = _open_once(name)
    simulator.bind(Workload({key[0]: world}))
    return _play(protocol, SimulatedEnvironment(simulator, world, answer, rules), key)

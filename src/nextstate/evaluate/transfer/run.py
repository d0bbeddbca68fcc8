"""Playing agents in the real world and in a simulator, into a run folder."""

import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from nextstate.agents.episode import Episode
from nextstate.agents.registry import Agent
from nextstate.agents.tool_host import ToolHost
from nextstate.core.formats.base import get_json_based_format
from nextstate.core.log_line import LogLine
from nextstate.core.step import Step
from nextstate.core.tools.schemas import schema_name
from nextstate.core.transition import Transition
from nextstate.envs.tools.world import Service, ToolWorld
from nextstate.evaluate.episodes.records import check_count
from nextstate.evaluate.episodes.run import scaled, shown_at
from nextstate.evaluate.runs.work import DryRun, Work
from nextstate.evaluate.transfer.playing import play
from nextstate.evaluate.transfer.replay import DRAWS, Replay, record_of
from nextstate.evaluate.transfer.stored import (
    DIVERGENCES_FILE,
    EPISODES_FILE,
    KIND,
    Key,
    Played,
    Side,
    TransferAbout,
    TransferFolder,
)
from nextstate.evaluate.transfer.trace import AsTrace
from nextstate.models.base import Usage
from nextstate.simulators.protocol import BaseSimulator, Workload
from nextstate.util.errors import NextstateError, Unanswered, WorldError
from nextstate.util.files import digest, replacing, to_json
from nextstate.util.parallel import map_unordered
from nextstate.util.terminal import progress_bar, tell

_SIDES: tuple[Side, ...] = "real", "simulated"
_MOST_AT_ONCE = 8
"""By default, since each episode may hold a process of the real server."""


class TransferOptions(Struct, frozen=True):
    variants: Sequence[int]
    repeats: int
    max_calls: int
    answer: str
    rules: object
    concurrency: int | None


class TransferDryRun(DryRun, frozen=True, omit_defaults=True):
    """`real_episodes` includes replays and solutions. `most_calls` are those to the simulator.

    Neither figure of the real world counts what is played again for another draw.
    """

    real_episodes: int | None = None
    most_real_calls: int | None = None


class TransferRun(Work[Key, Played, Any]):
    """An item is an agent's episode in the real world, or one in the simulator with its replay.

    `summarize` gives the figures of a folder, and takes the reason why it is unfinished.
    """

    kind, journal = KIND, EPISODES_FILE

    def __init__(
        self,
        simulator: BaseSimulator,
        world: ToolWorld,
        agents: Mapping[str, Agent],
        options: TransferOptions,
        summarize: Callable[[Path, str | None], Any],
    ) -> None:
        self.total = len(agents) * len(options.variants) * options.repeats * len(_SIDES)
        check_count(self.total)
        self.name, self._simulator, self._agents = simulator.name, simulator, agents
        self.renews = simulator.in_memory or any(agent.in_memory for agent in agents.values())
        self._options, self._summarize, self._real = options, summarize, world
        self._world = AsTrace(world) if _needs_trace(simulator, world) else world
        """The real world as the simulator knows it."""
        self._rules = str(options.rules or world.default_rules)
        self._real_host = ToolHost(world)
        self._host = ToolHost(self._world, simulator, options.answer, self._rules)
        self._simulated = self._host.simulated
        self._record_of_training = simulator.record(world.name, self._world.shape)
        self._agent_slots = {n: threading.Semaphore(a.concurrency) for n, a in agents.items()}

    @cached_property
    def settings(self) -> dict[str, object]:
        options = self._options
        agents = {name: agent.identity() for name, agent in self._agents.items()}
        return {
            "simulator": self.name,
            "agents": list(self._agents),
            "model": {"simulator": self._simulator.identity(), "agents": agents},
            "world": {self._real.name: self._real.fingerprint()},
            "variants": len(options.variants),
            "first_variant": options.variants[0],
            "repeats": options.repeats,
            "max_calls": options.max_calls,
            "answer": options.answer,
            "rules": {self._rules: digest(self._simulated and self._simulated.given_rules)},
        }

    def about(self) -> TransferAbout:
        return TransferAbout(
            simulator=self.name,
            world=self._real.name,
            agents=list(self._agents),
            variants=len(self._options.variants),
            repeats=self._options.repeats,
            max_calls=self._options.max_calls,
            has_states=self._has_states,
            warnings=list(self._real.warnings),
        )

    def execute(self, out: str | Path | None = None, *, progress: bool = True) -> Any:
        """A task that cannot be decided is refused before anything is paid for or stored."""
        self.read(self.resumed(out))
        if variants := self._variants_to_solve():
            with progress_bar("Solving the tasks", len(variants), 0, show=progress) as advance:
                for variant in variants:
                    with suppress(WorldError):  # Its episodes try again, and may count as failed.
                        self._real.goal(variant)
                    advance(1)
        return super().execute(out, progress=progress)

    def read(self, folder: Path | None) -> int:
        stored = TransferFolder(folder).episodes() if folder else []
        done = {episode.key for episode in stored if episode.ending != "failed"}
        keys = (  # A run that stops early then has whole pairs, and as many for each agent.
            Key(agent, variant, repeat, side)
            for repeat in range(self._options.repeats)
            for variant in self._options.variants
            for agent in self._agents
            for side in _SIDES
        )
        self._left = [key for key in keys if key not in done]
        return len(self._left)

    def estimate(self, show_prompt: bool) -> TransferDryRun:
        """No agent is run, so every episode is taken to make all the calls that it may."""
        max_calls = self._options.max_calls
        simulated = sum(key.side == "simulated" for key in self._left)
        real, real_calls = self._real_work()
        calls = simulated * max_calls if self._simulated else 0
        requests, usage = self._estimated_requests(calls)
        words = [
            f"Episodes for the agents to play: {len(self._left):,}, of which {simulated:,} in the "
            f"simulator. Calls to the simulator: at most {calls:,}.",
            f"Real episodes, with the replays and any tasks' solutions: {real:,}. Real calls: at "
            f"most {real_calls:,} with --max-calls {max_calls}, besides any that read the state.",
            f"Requests to language models: about {requests:,}. {usage.in_words()}"
            if requests
            else "nextstate sends no request to a language model.",
        ]
        if self._left and not isinstance(self._real.environment, Service):
            words.append(
                "If a tool draws from `at.rng`, there are more real calls than that. A replayed "
                f"call is drawn up to {DRAWS} times, each from its episode's start, and the calls "
                "of a task's setup and solution are repeated too."
            )
        if turns := max(
            agent.estimate("", self._real.schemas).prompts for agent in self._agents.values()
        ):
            words.append(
                f"That takes a language-model agent to need {turns} turns in each episode. Longer "
                "episodes cost much more; --max-cost caps them."
            )
        return TransferDryRun(
            requests=requests,
            episodes=len(self._left),
            most_calls=calls,
            usage=usage,
            real_episodes=real,
            most_real_calls=real_calls,
        ).shown_as(words)

    def results(self, folder: Path) -> Generator[tuple[Key, Played | Unanswered], None, None]:
        simulator, world = self._simulator, self._world
        if self._simulated:
            calls = self._options.max_calls * sum(key.side == "simulated" for key in self._left)
            if cost_warning := simulator.cost_warning(calls):
                tell(cost_warning)
            simulator.bind(Workload({world.name: world.ground_truth}, folder=folder))
        for agent in self._agents.values():
            agent.bind(folder)
        most = min(max(agent.concurrency for agent in self._agents.values()), _MOST_AT_ONCE)
        workers = (self._options.concurrency or most) if self._real.overlaps else 1
        yield from map_unordered(self._play, ((key, key) for key in self._left), workers)

    def summary(self, folder: Path, stopped: str | None) -> Any:
        stored = TransferFolder(folder)
        lines = (pair.simulated.divergence for pair in stored.pairs(stored.episodes()))
        with replacing(folder / DIVERGENCES_FILE) as file:
            file.writelines(to_json(line) + b"\n" for line in lines if line)
        return self._summarize(folder, stopped)

    @property
    def _has_states(self) -> bool:
        return self._simulated is None or self._world.format.has_state

    def _variants_to_solve(self) -> list[int]:
        return sorted({key.variant for key in self._left}) if self._real.tasks else []

    def _real_work(self) -> tuple[int, int]:
        """The real episodes that are left, and the most calls in them."""
        tasks, played = self._real.tasks, [key.variant for key in self._left]
        if self._simulated is None:  # The oracle's episode is real, and so is its replay.
            played += [key.variant for key in self._left if key.side == "simulated"]
        solved = self._variants_to_solve()
        calls = len(played) * self._options.max_calls + sum(len(tasks[n].solution) for n in solved)
        if tasks:
            calls += sum(len(tasks[n].setup) for n in (*played, *solved))
        return len(played) + len(solved), calls

    def _estimated_requests(self, calls: int) -> tuple[int, Usage]:
        """From one variant, which is started only if a language model's prompt depends on that."""
        if not self._left:
            return 0, Usage()
        tools, tasks, variant = self._real.schemas, self._real.tasks, self._left[0].variant
        task = tasks[variant].text if tasks else ""
        parts = []
        if self._simulated and self._simulator.prompted:
            start = self._world.first_step(variant).without_memory()
            query = self._simulated.query(start, {"name": schema_name(tools[0]), "arguments": {}})
            parts.append((self._simulator.estimate([query]), calls))
            task = start.task_text
        for name, agent in self._agents.items():
            if not task and agent.estimate(task, tools).prompts:
                task = self._real.first_step(variant).task_text
            parts.append((agent.estimate(task, tools), sum(k.agent == name for k in self._left)))
        usage = sum((scaled(once.usage, times) for once, times in parts), Usage())
        return sum(once.requests * times for once, times in parts), usage

    def _play(self, key: Key) -> Played:
        try:
            with self._agent_slots[key.agent]:
                if key.side == "real":
                    return self._play_in(key)[0]
                return self._play_and_replay(key)
        except WorldError as error:
            return Played(*key, "failed", str(error))

    def _play_in(
        self, key: Key, start: Step | None = None
    ) -> tuple[Played, list[Transition], Step]:
        """The episode, its steps and its last step. Only a simulator is given a `start`."""
        rows: list[Transition] = []
        host, world = self._real_host if start is None else self._host, self._real
        first = world.start(key.variant) if start is None else start
        with Episode(host, first, _seed(key), rows.append) as episode:
            agent, name = self._agents[key.agent], f"{key.variant}.{key.repeat}"
            with self._checking_won(key.variant, first):
                ending, reason = play(agent, episode, name, self._options.max_calls)
            won = world.won_variant(key.variant, episode.at) if start is None else None
        start_id = self._start_id(key.variant, first) if key.side == "real" else ""
        calls = list(map(record_of, rows))
        return Played(*key, ending, reason, episode.task, start_id, calls, won), rows, episode.at

    def _play_and_replay(self, key: Key) -> Played:
        """The replay runs in the very start that the simulator got. The oracle has its own."""
        world, simulated = self._world, self._simulated
        if simulated is None:
            played, rows, last = self._play_in(key)
        replay = Replay(world, key.variant, start := world.start(key.variant), _seed(key))
        with ExitStack() as stack:
            stack.callback(lambda: world.release(replay.at))
            if simulated:
                played, rows, last = self._play_in(key, simulated.start_from(start))
            elif rows:
                replay.align(rows[0].before)
            with self._checking_won(key.variant, start):
                calls = [replay.follow(row) for row in rows]
            replayed = world.won_variant(key.variant, replay.at)
        if simulated and self._has_states:
            played = structs.replace(played, won=self._won_in_simulator(key.variant, last))
        return structs.replace(
            played,
            calls=calls,
            replayed=replayed,
            divergence=replay.first_divergence and self._line(key, replay.first_divergence),
            trained=self._was_trained_on([start, *(row.before for row in replay.rows)]),
        )

    @contextmanager
    def _checking_won(self, variant: int, start: Step) -> Iterator[None]:
        """A `won` that reads `self` would credit the simulator with the real world's wins."""
        if self._real.tasks or not (self._simulated and self._has_states):
            yield
            return
        before = self._won_in_simulator(variant, start)
        yield
        if self._won_in_simulator(variant, start) != before:
            raise NextstateError(
                f"The `won` of {self._real.name} gave two answers for one state, so it cannot "
                "judge a simulator's. Let it read only `at.state` and `at.task_text`, not `self`."
            )

    def _won_in_simulator(self, variant: int, last: Step) -> bool:
        """A state that the world's `won` fails on is no win."""
        try:
            return self._world.won_variant(variant, last.without_memory())
        except WorldError:
            return False

    def _start_id(self, variant: int, start: Step) -> str:
        world = self._real
        if not world.format.has_state:  # Starts that look alike may hide different data.
            return str(variant)
        return world.start_id(variant) or shown_at(world, start)

    def _was_trained_on(self, steps: Sequence[Step]) -> bool:
        record = self._record_of_training
        return bool(record and self._has_states and any(map(record.has_state, steps)))

    def _line(self, key: Key, row: Transition) -> LogLine:
        """A row without a world joins that of any log, so it names one only if it has to."""
        one_of_several = self._record_of_training and not self._simulator.record("", row.shape)
        return structs.replace(
            get_json_based_format(row.shape).store(row),
            world=row.world if one_of_several else None,
            episode=f"{key.agent} variant{key.variant}-{key.repeat}",
            state_id=None,
        )


def _seed(key: Key) -> str:
    """All agents get the same draws, so that luck favours none."""
    return f"{key.side} {key.variant} {key.repeat}"


def _needs_trace(simulator: BaseSimulator, world: ToolWorld) -> bool:
    """Whether the world has states, and the simulator has none."""
    if simulator.sees_memory or not world.format.has_state:
        return False
    return world.judging.judge == "reply" or simulator.record(world.name, "text") is not None

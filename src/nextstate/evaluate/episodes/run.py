"""Running the episodes of a rollout or a plan into a run folder, on threads or in processes."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from nextstate.engine import Game
from nextstate.errors import NextstateError, Unanswered
from nextstate.evaluate.episodes.imagination import imagine
from nextstate.evaluate.episodes.plan import Plans
from nextstate.evaluate.episodes.processes import Job, play_job
from nextstate.evaluate.episodes.records import Plan, Rollout
from nextstate.evaluate.episodes.rollout import Rollouts
from nextstate.evaluate.episodes.stored import EPISODES_FILE, EpisodesAbout
from nextstate.evaluate.one_step.records import JUDGE
from nextstate.files import digest, replacing, to_json
from nextstate.games.registry import address, file_source
from nextstate.parallel import map_unordered
from nextstate.processes import ProcessPool, cores
from nextstate.runs.folder import MANIFEST_FILE, check_manifest, default_folder, open_folder
from nextstate.runs.journal import Journal, read_journal
from nextstate.runs.work import record_results
from nextstate.simulators.protocol import Managed
from nextstate.terminal import progress_bar

Key = tuple[str, int, str]

MAX_EPISODES = 100_000

_WORTH_PROCESSES = 20_000
"""Fewer calls than this are made before a process would have started."""


class EpisodeRun:
    """A simulator, games and the settings of a rollout or a plan, checked and ready to run."""

    def __init__(
        self,
        simulator: Managed,
        protocol: Rollouts | Plans,
        games: Sequence[Game],
        variants: int = 1,
        answer: str = "diff",
        rules: str = "builtin",
    ) -> None:
        if len(games) * variants * len(protocol.labels) > MAX_EPISODES:
            raise NextstateError(f"A run has at most {MAX_EPISODES:,} episodes. Lower --variants.")
        self.simulator = simulator
        self.protocol = protocol
        self.games = {game.name: game for game in games}
        self.variants = variants
        self.answer = answer
        self.rules = rules
        simulator.check(self.games)
        self.imaginations = {game.name: imagine(simulator, game, answer, rules) for game in games}

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Everything that can change an episode."""
        return {
            "simulator": self.simulator.name,
            "model": self.simulator.identity(),
            "games": {name: _fingerprint(self.games[name]) for name in sorted(self.games)},
            "variants": self.variants,
            "answer": self.answer,
            "rules": {self.rules: digest([self.imaginations[g].rules for g in sorted(self.games)])},
            **msgspec.to_builtins(self.protocol),
        }

    @property
    def default_folder(self) -> Path:
        """Where the run goes unless it is told otherwise."""
        words = [self.protocol.kind, self.simulator.name, self.answer, Path(self.rules).name]
        return default_folder(words, self.settings)

    def remaining(self, folder: Path) -> list[Key]:
        """The episodes that a run into this folder would play. It is only read, if it exists.

        If any are missing, those whose texts an older release read are played again.
        """
        done: set[Key] = set()
        if (folder / MANIFEST_FILE).exists():
            check_manifest(folder, self.protocol.kind, self.settings)
            shape: Any = Rollout if isinstance(self.protocol, Rollouts) else Plan
            judges = {e.key: e.judge for e in read_journal(folder / EPISODES_FILE, shape)}
            done = set(judges)
            if self.simulator.writes_text and not done.issuperset(self._keys()):
                done = {key for key, judge in judges.items() if judge == JUDGE}
        return [key for key in self._keys() if key not in done]

    def execute(
        self, folder: Path, *, processes: int | None = 1, progress: bool = True
    ) -> str | None:
        """Run, or resume. Returns why it stopped, if it left episodes unfinished.

        More than one process (None: one a core) needs a simulator that its name alone reopens.
        """
        total = sum(1 for _ in self._keys())
        about = {
            "simulator": self.simulator.name,
            "answer": self.answer,
            "rules": self.rules,
            "games": list(self.games),
            "variants": self.variants,
            "episodes": total,
        } | msgspec.to_builtins(self.protocol)
        about = msgspec.to_builtins(msgspec.convert(about, EpisodesAbout))
        with open_folder(folder, self.protocol.kind, self.settings, about):
            keys = self.remaining(folder)
            if not keys:
                return None
            self._drop(folder, set(keys))
            self.simulator.attach(folder)
            name = self.simulator.name
            with progress_bar(name, total, total - len(keys), show=progress) as advance:
                return self._record(folder, keys, processes or cores(), advance)

    def _drop(self, folder: Path, keys: set[Key]) -> None:
        """Take out the episodes that are to be played again. Their replies stay in the ledger."""
        shape: Any = Rollout if isinstance(self.protocol, Rollouts) else Plan
        stored = list(read_journal(folder / EPISODES_FILE, shape))
        if any(episode.key in keys for episode in stored):
            with replacing(folder / EPISODES_FILE) as file:
                file.writelines(to_json(e) + b"\n" for e in stored if e.key not in keys)

    def _keys(self) -> Iterator[Key]:
        for name, game in self.games.items():
            for variant in range(self.variants if game.varies else 1):
                for label in self.protocol.labels:
                    yield name, variant, label

    def _record(
        self, folder: Path, keys: list[Key], processes: int, advance: Callable[[int], None]
    ) -> str | None:
        def episodes() -> Generator[tuple[Key, Rollout | Plan | Unanswered], None, None]:
            with ExitStack() as stack:
                play, workers = self._player(len(keys), processes, stack)
                yield from map_unordered(play, ((key, key) for key in keys), workers)

        def keep(journal: Journal, _: Key, episode: Rollout | Plan) -> None:
            journal.append(structs.replace(episode, judge=JUDGE))

        with closing(episodes()) as results:
            return record_results(folder / EPISODES_FILE, results, keep, advance)

    def _player(
        self, episodes: int, processes: int, stack: ExitStack
    ) -> tuple[Callable[[Key], Rollout | Plan], int]:
        """A function that plays an episode, and how many threads should call it."""
        processes = min(processes, episodes)
        pool = None
        if processes > 1 and episodes * self.protocol.most_calls >= _WORTH_PROCESSES:
            pool = stack.enter_context(closing(ProcessPool(processes, "--concurrency")))

        def play(key: Key) -> Rollout | Plan:
            game, variant, label = key
            seen = self.imaginations[game]
            if pool is None:
                return self.protocol.play(seen, variant, label)
            name, place = self.simulator.name, address(seen.game)
            job = Job(name, self.protocol, place, variant, label, seen.answer, seen.rules)
            return pool.result(pool.submit(play_job, job))

        return play, pool.workers if pool else self.simulator.concurrency


def _fingerprint(game: Game) -> str:
    """Changes when a game does, so that episodes of two different games are never pooled."""
    return digest([game.start(), game.rules, file_source(game)])

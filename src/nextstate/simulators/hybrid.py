"""Learned rules where they are sure, and another simulator for the rest."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from nextstate.core.query import Query
from nextstate.core.tasks import TaskName
from nextstate.data.store import Store
from nextstate.envs.world import World
from nextstate.learner.language.record import TrainingRecord
from nextstate.models.base import Estimate
from nextstate.simulators.learned import LearnedSimulator
from nextstate.simulators.protocol import Managed, Prediction
from nextstate.util.errors import Unanswered
from nextstate.util.generic import K

_TRAITS = "concurrency", "reads_rules", "writes_text", "prompted", "uncapped", "in_memory"


class HybridSimulator(Managed):
    """Asks `fallback` only where `learned` has doubts, which includes games that it lacks."""

    def __init__(self, learned: LearnedSimulator, fallback: Managed) -> None:
        self.name = f"{learned.name}+{fallback.name}"
        for trait in _TRAITS:
            setattr(self, trait, getattr(fallback, trait))
        self.asks_often = fallback.asks_often
        self.unordered = learned.unordered
        self._learned, self._fallback = learned, fallback

    def predict(self, query: Query, /) -> Prediction:
        state, doubts = self._learned.forecast(query)
        return self._fallback.predict(query) if doubts else state

    def predict_all(
        self, queries: Iterable[tuple[K, Query]]
    ) -> Iterator[tuple[K, Prediction | Unanswered]]:
        sure: deque[tuple[K, Prediction]] = deque()

        def doubted() -> Iterator[tuple[K, Query]]:
            for key, query in queries:
                state, doubts = self._learned.forecast(query)
                if doubts:
                    yield key, query
                else:
                    sure.append((key, state))

        # One stream keeps the fallback's batching. Its answers, which cost money, go out first.
        for answer in self._fallback.predict_all(doubted()):
            yield answer
            while sure:
                yield sure.popleft()
        yield from sure

    def prompt(self, query: Query) -> str | None:
        return self._fallback.prompt(query)

    def estimate(self, queries: Iterable[Query]) -> Estimate:
        return self._fallback.estimate(q for q in queries if self._learned.forecast(q).doubts)

    def prepare(self, queries: Iterable[Query]) -> None:
        self._fallback.prepare(q for q in queries if self._learned.forecast(q).doubts)

    def identity(self) -> dict[str, Any]:
        return self._fallback.identity() | self._learned.identity()

    def record(self, game: str, shape: str) -> TrainingRecord | None:
        return self._learned.record(game, shape)

    def check(self, worlds: Mapping[str, World | None]) -> None:
        self._fallback.check(worlds)

    def expect(
        self, rows: Store, games: Iterable[str], tasks: Sequence[TaskName] = ("full",)
    ) -> None:
        self._fallback.expect(rows, games, tasks)

    def attach(self, folder: Path) -> None:
        self._fallback.attach(folder)

    def close(self) -> None:
        self._fallback.close()

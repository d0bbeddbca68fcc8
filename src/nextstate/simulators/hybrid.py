"""Learned rules where they are sure, and another simulator for the rest."""

from collections import deque
from collections.abc import Iterable, Iterator

from msgspec import structs

from nextstate.core.query import Query
from nextstate.learner.record import TrainingRecord
from nextstate.models.base import Estimate
from nextstate.simulators.learned import LearnedSimulator
from nextstate.simulators.protocol import BaseSimulator, Prediction, Workload
from nextstate.util.errors import Unanswered
from nextstate.util.generic import K


class HybridSimulator(BaseSimulator):
    """Asks `fallback` only where `learned` has doubts, which includes games that it lacks."""

    def __init__(self, learned: LearnedSimulator, fallback: BaseSimulator) -> None:
        self.name = f"{learned.name}+{fallback.name}"
        self.concurrency = fallback.concurrency
        self.prompted = fallback.prompted
        self.writes_text = fallback.writes_text
        self.in_memory = fallback.in_memory
        self.unordered = learned.unordered
        self._learned = learned
        self._fallback = fallback

    def predict(self, query: Query, /) -> Prediction:
        state, uncertainties = self._learned.forecast(query)
        return self._fallback.predict(query) if uncertainties else state

    def predict_all(
        self, queries: Iterable[tuple[K, Query]]
    ) -> Iterator[tuple[K, Prediction | Unanswered]]:
        sure: deque[tuple[K, Prediction]] = deque()

        def doubted() -> Iterator[tuple[K, Query]]:
            for key, query in queries:
                state, uncertainties = self._learned.forecast(query)
                if uncertainties:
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
        return self._fallback.estimate(
            q for q in queries if self._learned.forecast(q).uncertainties
        )

    def bind(self, workload: Workload) -> None:
        doubted = (
            query for query in workload.queries if self._learned.forecast(query).uncertainties
        )
        self._fallback.bind(structs.replace(workload, queries=doubted))

    def cost_warning(self, predictions: int) -> str | None:
        return self._fallback.cost_warning(predictions)

    def identity(self) -> dict[str, object]:
        return self._fallback.identity() | self._learned.identity()

    def record(self, game: str, shape: str) -> TrainingRecord | None:
        return self._learned.record(game, shape)

    def close(self) -> None:
        self._fallback.close()

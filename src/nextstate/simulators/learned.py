"""Simulators that run learned rules, alone or with a fallback for where those are unsure."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import structs

from nextstate.core.formats.objects.tree import ImpossibleState
from nextstate.core.formats.registry import PLAIN, kind_of, unordered_keys
from nextstate.core.query import Query
from nextstate.learner.forecast import Forecast
from nextstate.learner.loading import load_model
from nextstate.learner.record import TrainingRecord
from nextstate.models.base import Estimate
from nextstate.simulators.distributions import Distribution
from nextstate.simulators.protocol import (
    BaseSimulator,
    Prediction,
    Samples,
    Workload,
)
from nextstate.util.errors import NextstateError, Unanswered
from nextstate.util.generic import K, R, T


class LearnedSimulator(BaseSimulator):
    """Runs a file that `nextstate learn` wrote. It never calls the engine."""

    reopens = True
    varies = False

    def __init__(self, path: Path) -> None:
        self.name = f"learned:{path}"
        self._path = path
        self._games, self._predictors, self._identity = load_model(path)
        self.unordered = unordered_keys(game.shape for game in self._games.values())
        self._only: str | None = None
        """A model of a single log serves it under any name, as that is often only its file's."""
        if len(self._games) == 1:
            [(name, game)] = self._games.items()
            self._only = name if kind_of(game.shape) in PLAIN else None

    def predict(self, query: Query, /) -> Prediction:
        prediction: Prediction = self.forecast(query, with_uncertainty=False).state
        return prediction

    def forecast(self, query: Query, *, with_uncertainty: bool = True) -> Forecast:
        """The prediction, with any reasons to doubt it."""
        name = self._name_in_model(query.game, query.shape)
        if name is None:
            return _unchanged(query, "the game was never seen")
        try:
            return self._predictors[name].predict(query, with_uncertainty=with_uncertainty)
        except ImpossibleState as error:
            return _unchanged(query, f"the state is impossible: {error}")

    def identity(self) -> dict[str, object]:
        return {"learned_rules": self._identity}

    def record(self, game: str, shape: str) -> TrainingRecord | None:
        name = self._name_in_model(game, shape)
        return None if name is None else self._games[name].training

    def bind(self, workload: Workload) -> None:
        worlds = workload.worlds
        renamed = self._only is not None and self._only not in worlds
        if missing := [game for game in worlds if game not in self._games and not renamed]:
            raise NextstateError(
                f"{self._path} has no rules for {', '.join(missing)}. Learn these games too, or "
                f"keep to those that it has: --games {','.join(self._games)}"
            )
        for game, shape in workload.shapes.items():
            if self._name_in_model(game, shape) is None:
                own = kind_of(self._games[self._only or game].shape)
                raise NextstateError(
                    f"{self._path} was learned from states of the shape {own}, and {game} has "
                    f"{kind_of(shape)}."
                )

    def _name_in_model(self, game: str, shape: str) -> str | None:
        """The model's name for a world, if it has rules for such states."""
        name = self._only or game
        found = self._games.get(name)
        return name if found and kind_of(found.shape) == kind_of(shape) else None


def _unchanged(query: Query, doubt: str) -> Forecast:
    return Forecast(query.format.to_public(query.format.given(query)), [doubt])


class HybridSimulator(BaseSimulator):
    """Asks `fallback` only where `learned` has doubts, which includes games that it lacks."""

    def __init__(self, learned: LearnedSimulator, fallback: BaseSimulator) -> None:
        self.name = f"{learned.name}+{fallback.name}"
        self.concurrency = fallback.concurrency
        self.prompted = fallback.prompted
        self.writes_text = fallback.writes_text
        self.in_memory = fallback.in_memory
        self.varies, self.paid = fallback.varies, fallback.paid
        self.zero_temperature, self.sample_seed = fallback.zero_temperature, fallback.sample_seed
        self.unordered = learned.unordered
        self._learned = learned
        self._fallback = fallback

    def predict(self, query: Query, /) -> Prediction:
        state, uncertainties = self._learned.forecast(query)
        return self._fallback.predict(query) if uncertainties else state

    def predict_all(
        self, queries: Iterable[tuple[K, Query]]
    ) -> Iterator[tuple[K, Prediction | Unanswered]]:
        return self._merged(queries, lambda query: query, self._fallback.predict_all)

    def sample_all(
        self, rows: Iterable[tuple[K, Sequence[Query]]]
    ) -> Iterator[tuple[K, Samples | Distribution | Unanswered]]:
        for key, found in self._merged(rows, lambda own: own[0], self._fallback.sample_all):
            yield key, found if isinstance(found, tuple | list | Unanswered) else (found,)

    def _merged(
        self,
        items: Iterable[tuple[K, T]],
        query_of: Callable[[T], Query],
        ask: Callable[[Iterable[tuple[K, T]]], Iterator[tuple[K, R]]],
    ) -> Iterator[tuple[K, R | Prediction]]:
        """The rules' predictions, and where those are unsure what `ask` gives."""
        sure: deque[tuple[K, Prediction]] = deque()

        def doubted() -> Iterator[tuple[K, T]]:
            for key, item in items:
                state, uncertainties = self._learned.forecast(query_of(item))
                if uncertainties:
                    yield key, item
                else:
                    sure.append((key, state))

        # One stream keeps the fallback's batching. Its answers, which cost money, go out first.
        for key, answer in ask(doubted()):
            yield key, answer
            while sure:
                yield sure.popleft()
        yield from sure

    def prompt(self, query: Query) -> str | None:
        return self._fallback.prompt(query)

    def estimate(self, queries: Iterable[Query]) -> Estimate:
        return self._fallback.estimate(self._doubted(queries))

    def bind(self, workload: Workload) -> None:
        self._fallback.bind(structs.replace(workload, queries=self._doubted(workload.queries)))

    def cost_warning(self, predictions: int) -> str | None:
        return self._fallback.cost_warning(predictions)

    def identity(self) -> dict[str, object]:
        return self._fallback.identity() | self._learned.identity()

    def record(self, game: str, shape: str) -> TrainingRecord | None:
        return self._learned.record(game, shape)

    def close(self) -> None:
        self._fallback.close()

    def _doubted(self, queries: Iterable[Query]) -> Iterator[Query]:
        forecast = self._learned.forecast
        return (query for query in queries if forecast(query).uncertainties)

"""The one thing that every simulator is: something that predicts the next state."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol, TypeVar, runtime_checkable

from nextstate.errors import Unanswered
from nextstate.models.base import Reply
from nextstate.parallel import map_unordered
from nextstate.state.transition import Query
from nextstate.state.values import State

K = TypeVar("K")

Prediction = State | str | Reply
"""The next state, or a text that holds it in the query's answer form, or a model's whole reply."""


@runtime_checkable
class Simulator(Protocol):
    """Anything that predicts the next state."""

    def predict(self, query: Query, /) -> Prediction:
        """The state after the query's task, or a text that holds it in the query's answer form."""


class Managed:
    """A simulator with what a run needs beyond `predict`. Users' simulators are wrapped in one."""

    name: str
    """As written on the command line."""
    concurrency = 1
    """How many threads may call `predict` at once."""

    def predict(self, query: Query, /) -> Prediction:
        """See `Simulator.predict`."""
        raise NotImplementedError

    def predict_all(
        self, queries: Iterable[tuple[K, Query]]
    ) -> Iterator[tuple[K, Prediction | Unanswered]]:
        """Predictions in any order, each with its key."""
        return map_unordered(self.predict, queries, self.concurrency)

    def identity(self) -> dict[str, Any]:
        """Everything besides the name that can change a prediction, for the manifest."""
        return {}

    def check(self, games: Iterable[str]) -> None:
        """Refuse, before any work is done, games that this simulator cannot be asked about."""

    def attach(self, folder: Path) -> None:
        """Keep whatever a restart or a later reader needs in this locked run folder."""

    def close(self) -> None:
        """Release connections and files."""

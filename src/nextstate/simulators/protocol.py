"""The one thing that every simulator is: something that predicts the next state."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol, TypeVar, runtime_checkable

from nextstate.engine import Game
from nextstate.errors import Unanswered
from nextstate.models.base import Reply
from nextstate.parallel import map_unordered
from nextstate.state.objects.answers import Unreadable
from nextstate.state.objects.shape import answer_keys, parse_json, read_answer
from nextstate.state.reading.attempts import sole_answer
from nextstate.state.transition import Query
from nextstate.state.values import State

K = TypeVar("K")

UNKNOWN = "unknown"
"""How a part of an identity begins that nothing can vouch for, and that so never matches."""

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
    reads_rules = False
    """Whether `Query.rules` is known to matter, so that a game without rules is an error."""
    writes_text = False
    """Whether a prediction may be a text that has to be read."""
    in_memory = False
    """Whether it is a Python object. If that has changed, its run starts anew."""

    def predict(self, query: Query, /) -> Prediction:
        """See `Simulator.predict`."""
        raise NotImplementedError

    def predict_all(
        self, queries: Iterable[tuple[K, Query]]
    ) -> Iterator[tuple[K, Prediction | Unanswered]]:
        """Predictions in any order, each with its key."""
        return map_unordered(self.predict, queries, self.concurrency)

    def delegated(self, queries: Iterable[Query]) -> tuple["Managed", Iterable[Query]]:
        """The simulator that would send requests for these queries, and those it would get."""
        return self, queries

    def identity(self) -> dict[str, Any]:
        """Everything besides the name that can change a prediction, for the manifest."""
        return {}

    def check(self, games: Mapping[str, Game | None]) -> None:
        """Meet the games before any work (None: only its rows are known), and refuse any."""

    def attach(self, folder: Path) -> None:
        """Keep whatever a restart or a later reader needs in this locked run folder."""

    def prepare(self, queries: Iterable[Query]) -> None:
        """See what is about to be asked, after `attach`."""

    def close(self) -> None:
        """Release connections and files."""


def predicted_state(query: Query, prediction: Prediction) -> State:
    """The state that any kind of prediction stands for. Raises `Unreadable` if it has none."""
    if isinstance(prediction, State):
        return prediction
    reply = Reply(prediction) if isinstance(prediction, str) else prediction
    if reply.ending == "too_long":
        raise Unreadable("the prompt is too long for the model")
    if reply.ending == "refused":
        raise Unreadable("the model refused")
    # A draft in reasoning that the token limit cut short is no answer; whole JSON is.
    if reply.ending == "cut_off" and parse_json(reply.text) is None:
        raise Unreadable("the answer was cut off at the token limit")
    return read_answer(query, answer_text(query, reply))


def answer_text(query: Query, reply: Reply) -> str:
    """The text to judge. A server's reasoning parser may file a whole answer as the reasoning."""
    blank = reply.ending == "complete" and not reply.text.strip()
    misfiled = blank and sole_answer(reply.reasoning, answer_keys(query)) is not None
    return reply.reasoning if misfiled else reply.text

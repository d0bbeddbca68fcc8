"""The `truth` of a line for training: one text, since Arrow pads nested objects with nulls."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from nextstate.core.transition import Query, Row
from nextstate.core.values import AnswerForm, State, Step, Task
from nextstate.util.errors import NextstateError, check_format
from nextstate.util.files import to_json

TRUTH_FORMAT = 1


class _Truth(Struct, omit_defaults=True):
    """The states are `State`s or `Step`s, by the shape."""

    format: int
    game: str
    shape: str
    task: Task
    answer: AnswerForm
    action: Any
    given: Raw
    true: Raw


def spell_truth(row: Row, task: Task, answer: AnswerForm) -> str:
    """All that is needed to judge an answer."""
    given, true = (Raw(to_json(state)) for state in (row.given(task), row.truth(task)))
    truth = _Truth(TRUTH_FORMAT, row.game, row.shape, task, answer, row.action, given, true)
    return to_json(truth).decode()


def read_truth(text: str) -> tuple[Query, Any]:
    """The query, without its rules, and the state that it must arrive at."""
    row, task, answer = truth_row(text)
    return row.query(task, answer), row.truth(task)


def truth_row(text: str) -> tuple[Row, Task, AnswerForm]:
    """A row that is true for this one task."""
    try:
        truth = _decode(text)
        check_format("A line's `truth`", truth.format, TRUTH_FORMAT)
        given, true = map(_game if truth.shape == "objects" else _log, (truth.given, truth.true))
    except (msgspec.DecodeError, TypeError, UnicodeError, RecursionError) as error:
        raise NextstateError(f"This is no `truth` of `nextstate data export`: {error}.") from None
    acted = given if truth.task == "tick" else true
    return (
        Row(truth.game, 0, given, truth.action, acted, true, truth.shape),
        truth.task,
        truth.answer,
    )


_decode = msgspec.json.Decoder(_Truth).decode
_game, _log = msgspec.json.Decoder(State).decode, msgspec.json.Decoder(Step).decode

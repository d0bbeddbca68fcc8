"""The `truth` of a line for training: one text, since Arrow pads nested objects with nulls."""

import msgspec
from msgspec import Raw, Struct, structs

from nextstate.core.formats.registry import get_format
from nextstate.core.json_values import Json
from nextstate.core.tasks import AnswerForm, TaskName
from nextstate.core.tools.criteria import Criteria
from nextstate.core.transition import Transition
from nextstate.util.errors import NextstateError, check_format
from nextstate.util.files import to_json

TRUTH_FORMAT = 1


class _Truth(Struct, omit_defaults=True):
    """The states are `State`s or `Step`s, by the shape."""

    format: int
    game: str
    shape: str
    task: TaskName
    answer: AnswerForm
    action: Json
    given: Raw
    true: Raw
    criteria: Criteria | None = None


def encode_truth(row: Transition, task: TaskName, answer: AnswerForm) -> str:
    """All that is needed to judge an answer."""
    steps = row.given(task), row.truth(task)
    given, true = (Raw(to_json(row.format.to_public(step))) for step in steps)
    truth = _Truth(TRUTH_FORMAT, row.world, row.shape, task, answer, row.action, given, true)
    truth.criteria = row.criteria and structs.replace(row.criteria, usual=None)
    return to_json(truth).decode()


def truth_row(text: str) -> tuple[Transition, TaskName, AnswerForm]:
    """A row that is true for this one task."""
    try:
        truth = _decode(text)
        check_format("A line's `truth`", truth.format, TRUTH_FORMAT)
        state_format = get_format(truth.shape)
        given = state_format.to_step(
            msgspec.json.decode(truth.given, type=state_format.public_type)
        )
        true = state_format.to_step(
            msgspec.json.decode(truth.true, type=state_format.public_type), given
        )
    except (msgspec.DecodeError, TypeError, UnicodeError, RecursionError) as error:
        raise NextstateError(f"This is no `truth` of `nextstate data export`: {error}.") from None
    acted = given if truth.task == "tick" else true
    row = Transition(
        truth.game, 0, given, truth.action, true, truth.shape, "", acted, truth.criteria
    )
    return row, truth.task, truth.answer


_decode = msgspec.json.Decoder(_Truth).decode

"""Judging one answer: both verdicts, and what was wrong."""

from typing import Literal

from msgspec import Struct

from nextstate.errors import NextstateError
from nextstate.files import to_json
from nextstate.models.base import Reply
from nextstate.paper.scorer import paper_verdict
from nextstate.simulators.protocol import Prediction, answer_text, predicted_state
from nextstate.state.differences import Difference
from nextstate.state.objects.answers import Unreadable, write_answer
from nextstate.state.transition import Query, Row, differences
from nextstate.state.values import AnswerForm, State, Task

Outcome = Literal["right", "wrong", "unreadable", "refused", "cut_off", "too_long"]
"""Under `strict`. The last four are wrong too, and are counted apart."""


class Verdict(Struct, frozen=True):
    """The judgement of one answer. `predicted` is None, and `reason` says why, if it held none."""

    outcome: Outcome
    paper: bool
    predicted: State | None = None
    differences: list[Difference] = []
    reason: str = ""

    @property
    def strict(self) -> bool:
        """The headline verdict."""
        return self.outcome == "right"


def as_reply(query: Query, prediction: Prediction) -> Reply:
    """Any prediction as text. A state is written out in the query's answer form."""
    if not isinstance(prediction, State):
        return Reply(prediction) if isinstance(prediction, str) else prediction
    try:
        return Reply(to_json(write_answer(query, prediction)).decode())
    except (TypeError, ValueError, AttributeError, RecursionError) as error:
        raise NextstateError(
            f"The state predicted for a row of {query.game} cannot be written as JSON: {error}. It "
            "must hold `Object`s whose properties are plain JSON values."
        ) from error


def judge(row: Row, task: Task, answer: AnswerForm, prediction: Prediction) -> Verdict:
    """Both verdicts on an answer to a row."""
    query, truth = row.query(task, answer), row.truth(task)
    reply = as_reply(query, prediction)
    answered = reply.ending in ("complete", "cut_off")
    paper = answered and paper_verdict(query, truth, answer_text(query, reply))
    try:
        predicted = predicted_state(query, reply)
    except Unreadable as error:
        outcome: Outcome = "unreadable" if reply.ending == "complete" else reply.ending
        return Verdict(outcome, paper, reason=str(error))
    wrong = differences(task, truth, predicted)
    return Verdict("wrong" if wrong else "right", paper, predicted, wrong)


def copy_passes_paper(row: Row, task: Task) -> bool:
    """The copy baseline's `paper` verdict, which is the same in both answer forms."""
    query = row.query(task)
    return paper_verdict(query, row.truth(task), as_reply(query, query.state).text)

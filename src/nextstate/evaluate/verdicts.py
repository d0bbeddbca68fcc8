"""Judging one answer: both verdicts, and what was wrong."""

from typing import Any, Literal

from nextstate.bytesized32.scorer import paper_verdict
from nextstate.core.json_values import Serializable
from nextstate.core.query import Query
from nextstate.core.step import Step
from nextstate.core.tasks import AnswerForm, TaskName
from nextstate.core.transition import Transition
from nextstate.models.base import Reply
from nextstate.simulators.protocol import (
    Prediction,
    as_reply,
    predicted_step,
    reply_text,
    validated,
)
from nextstate.simulators.queries import Row
from nextstate.util.errors import Unreadable

JUDGE = 3
"""Goes up whenever a verdict can change. Each stored answer has the one that it was judged by."""

Outcome = Literal["right", "wrong", "unreadable", "refused", "cut_off", "too_long", "crashed"]
"""Under `strict`. The last five are wrong too, and are counted apart."""


class Verdict(Serializable, frozen=True):
    """The judgement of one answer. `errors` are its differences, or why it holds no prediction.

    Only the paper's shape has a `paper` verdict, and only text a word `f1`. If nothing is wrong but
    the order of some lists, `misordered` has their keys.
    """

    strict: bool
    paper: bool | None
    outcome: Outcome
    errors: list[str]
    f1: float | None = None
    misordered: tuple[str, ...] = ()


def judge(
    row: Row,
    prediction: Prediction | dict[str, Any],
    task: TaskName = "full",
    answer: AnswerForm = "diff",
) -> Verdict:
    """Both verdicts on a prediction for a row: a state, an answer as text or a dict, or a reply."""
    transition = row.transition()
    return judged(transition, transition.query(task, answer), prediction)[1]


def judged(
    row: Transition, query: Query, prediction: Prediction | dict[str, Any]
) -> tuple[Reply, Verdict]:
    """A prediction for a row's query as a reply, and the verdicts on it."""
    shape, truth, paper = row.format, row.truth(query.task), None
    if isinstance(prediction, Step):  # Its answer would read back as just the same.
        predicted = validated(query, prediction)
        reply = Reply(shape.answer_text(query, predicted))
    else:
        reply = as_reply(query, prediction)
        answered = reply.ending in ("complete", "cut_off")
        paper = paper_verdict(query, truth.state, reply_text(query, reply) if answered else "")
        try:
            predicted = predicted_step(query, reply)
        except Unreadable as error:
            outcome: Outcome = "unreadable" if reply.ending == "complete" else reply.ending
            return reply, Verdict(False, paper, outcome, [str(error)], shape.word_f1(truth, None))
    if not (found := shape.differences(query.task, truth, predicted)):
        return reply, Verdict(True, paper, "right", [], shape.word_f1(truth, truth))
    f1, misordered = shape.word_f1(truth, predicted), shape.misordered(truth, predicted, found)
    return reply, Verdict(False, paper, "wrong", list(map(str, found)), f1, misordered)


def copy_passes_paper(row: Transition, task: TaskName) -> bool | None:
    """The copy baseline's `paper` verdict, which is the same in both answer forms."""
    if row.shape != "objects":
        return None
    query = row.query(task)
    return paper_verdict(query, row.truth(task).state, as_reply(query, query.state).text)

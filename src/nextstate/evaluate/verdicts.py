"""Judging one answer: both verdicts, and what was wrong."""

from typing import Any, Literal

from nextstate.errors import Unreadable
from nextstate.paper.scorer import paper_verdict
from nextstate.simulators.protocol import Prediction, as_reply, predicted_state, reply_text
from nextstate.state.shapes import get_shape
from nextstate.state.transition import Row
from nextstate.state.values import AnswerForm, JsonValue, Task

JUDGE = 2
"""Goes up whenever a verdict can change. Answers stored under an older one are judged again."""

Outcome = Literal["right", "wrong", "unreadable", "refused", "cut_off", "too_long"]
"""Under `strict`. The last four are wrong too, and are counted apart."""


class Verdict(JsonValue, frozen=True):
    """The judgement of one answer. `errors` are its differences, or why it holds no prediction.

    Only the paper's shape has a `paper` verdict.
    """

    strict: bool
    paper: bool | None
    outcome: Outcome
    errors: list[str]


def judge(
    row: Row,
    prediction: Prediction | dict[str, Any],
    task: Task = "full",
    answer: AnswerForm = "diff",
) -> Verdict:
    """Both verdicts on a prediction for a row: a state, an answer as text or a dict, or a reply."""
    query, truth = row.query(task, answer), row.truth(task)
    reply = as_reply(query, prediction)
    answered = reply.ending in ("complete", "cut_off")
    paper = paper_verdict(query, truth, reply_text(query, reply) if answered else "")
    try:
        predicted = predicted_state(query, reply)
    except Unreadable as error:
        outcome: Outcome = "unreadable" if reply.ending == "complete" else reply.ending
        return Verdict(False, paper, outcome, [str(error)])
    errors = list(map(str, get_shape(row.shape).differences(task, truth, predicted)))
    return Verdict(not errors, paper, "wrong" if errors else "right", errors)


def copy_passes_paper(row: Row, task: Task) -> bool | None:
    """The copy baseline's `paper` verdict, which is the same in both answer forms."""
    if row.shape != "objects":
        return None
    query = row.query(task)
    return paper_verdict(query, row.truth(task), as_reply(query, query.state).text)

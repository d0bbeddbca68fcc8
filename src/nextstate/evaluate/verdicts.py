"""Judging one answer against the truth."""

from contextlib import suppress
from random import Random
from typing import Literal

from msgspec import structs

from nextstate.core.differences import Difference
from nextstate.core.json_values import Json, Serializable
from nextstate.core.query import Query
from nextstate.core.step import Step
from nextstate.core.tasks import AnswerForm, TaskName
from nextstate.core.tools.verdict import ReplyClass, ToolJudge
from nextstate.core.transition import Transition
from nextstate.evaluate.metrics import METRICS, JudgedAnswer, metrics_for, with_fields
from nextstate.models.base import Reply
from nextstate.simulators.distributions import draw, sample_number
from nextstate.simulators.protocol import Prediction, as_reply, predicted_step, validated
from nextstate.simulators.queries import Row
from nextstate.util.errors import Unreadable

JUDGE = 3
"""Goes up whenever a verdict can change. Each stored answer has the one that it was judged by."""

Outcome = Literal["right", "wrong", "unreadable", "refused", "cut_off", "too_long", "crashed"]
"""Under `strict`. The last five are wrong too, and are counted apart."""


@with_fields([metric.key for metric in METRICS], bool | float | None)
class Verdict(Serializable, frozen=True):
    """The judgement of one answer. `errors` are its differences, or why it holds no prediction.

    A metric is None where it does not apply: only games have a `paper` verdict, and only text a
    word `f1`. If nothing is wrong but the order of some lists, `misordered` has their keys.
    """

    strict: bool
    paper: bool | None
    outcome: Outcome
    errors: list[str]
    f1: float | None = None
    misordered: tuple[str, ...] = ()
    reply_class: ReplyClass | None = None


def judge(
    row: Row,
    prediction: Prediction | dict[str, Json],
    task: TaskName = "full",
    answer: AnswerForm = "diff",
) -> Verdict:
    """Judge a prediction for a row: a state, an answer as text or a dict, or a reply."""
    transition = row.transition()
    judged = judge_answer(transition, transition.query(task, answer), prediction)
    verdict = Verdict(
        strict=judged.right,
        paper=None,
        outcome=outcome_of(judged),
        errors=[judged.problem] if judged.predicted is None else list(map(str, all_errors(judged))),
        misordered=misordered_keys(judged),
        reply_class=judged.verdict.kind if judged.verdict else None,
    )
    return structs.replace(verdict, **measure(judged))


def judge_answer(
    row: Transition, query: Query, prediction: Prediction | dict[str, Json]
) -> JudgedAnswer:
    """Read a prediction for a row's query, and compare it with the truth."""
    state_format, truth = row.format, row.truth(query.task)
    predicted: Step | None
    problem = ""
    if isinstance(prediction, list):  # Rows with equal inputs each get a draw of their own.
        prediction = draw(prediction, Random(sample_number(row.world, row.id)))
    if isinstance(prediction, Step):  # Its text would read back as the same step.
        predicted = validated(query, prediction)
        reply = Reply(state_format.answer_text(query, predicted))
    else:
        reply = as_reply(query, prediction)
        try:
            predicted = predicted_step(query, reply)
        except Unreadable as error:
            predicted, problem = None, str(error)
    tool = row.tool_judge(query.task)
    answer = JudgedAnswer(query, reply, truth, predicted, [], problem, tool)
    if tool:
        _judge_call(answer, tool)
    elif predicted is not None:
        answer.differences = state_format.differences(query.task, truth, predicted)
    return answer


def _judge_call(answer: JudgedAnswer, tool: ToolJudge) -> None:
    query, predicted = answer.query, answer.predicted
    if predicted is not None and query.judge != "reply":
        answer.differences = tool.state_differences(query.task, predicted)
    if predicted is None and query.judge == "both":
        with suppress(Unreadable):  # A broken state leaves the reply readable.
            predicted = predicted_step(query.replace(judge="reply"), answer.reply)
    if query.judge != "state":
        answer.verdict = tool.reply_verdict(predicted)
        answer.said = query.format.observation(predicted) if predicted else None
    if answer.verdict and query.judge == "reply":
        answer.differences = list(answer.verdict.differences)


def all_errors(answer: JudgedAnswer) -> list[Difference]:
    """What is wrong in any reply that is judged, and then in the state."""
    if answer.verdict and answer.query.judge == "both":
        return [*answer.verdict.differences, *answer.differences]
    return answer.differences


def measure(answer: JudgedAnswer) -> dict[str, object]:
    """The value of each metric that applies beside `strict`, by its key in `answers.jsonl`."""
    values: dict[str, object] = {}
    for metric, compute in metrics_for(answer.query.shape, answer.query.judge):
        value = compute(answer)
        if value is not None:
            values[metric.key] = value
    return values


def outcome_of(answer: JudgedAnswer) -> Outcome:
    if answer.predicted is not None:
        return "wrong" if answer.differences else "right"
    ending = answer.reply.ending
    return "unreadable" if ending == "complete" or ending == "tool_calls" else ending


def misordered_keys(answer: JudgedAnswer) -> tuple[str, ...]:
    """If an answer is wrong only in the order of some lists, their keys."""
    if answer.predicted is None or not answer.differences or answer.query.judge == "reply":
        return ()
    return answer.query.format.misordered(answer.truth, answer.predicted, answer.differences)

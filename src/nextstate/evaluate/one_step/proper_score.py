"""The proper score of a row: 2 * P(the true outcome) - P(two independent draws agree)."""

import math
from collections.abc import Sequence

from msgspec import Struct, structs

from nextstate.core.query import Query
from nextstate.core.tools.generated import Shown, generated_values
from nextstate.core.tools.replies import reply_value
from nextstate.core.transition import Transition
from nextstate.evaluate.metrics import JudgedAnswer
from nextstate.evaluate.verdicts import all_errors, judge_answer
from nextstate.models.base import Ending, Reply

PROPER_SCORE = "proper_score"
PROPER_SCORE_EXPLAINED = (
    "The proper score is twice the chance of predicting what happened, less the chance that two "
    "predictions agree. The true odds score highest."
)


class Draw(Struct, frozen=True, omit_defaults=True):
    """One of a row's samples, or with a `probability` one of the outcomes that were listed."""

    response: str
    ending: Ending = "complete"
    reasoning: str = ""
    probability: float | None = None

    @classmethod
    def of(cls, reply: Reply, probability: float | None = None) -> "Draw":
        return cls(reply.text, reply.ending, reply.reasoning, probability)

    @property
    def reply(self) -> Reply:
        return Reply(self.response, self.ending, reasoning=self.reasoning)


class PredictedOutcome(Struct):
    """An answer, with the share of the draws that agree with it."""

    answer: JudgedAnswer
    right: bool
    share: float


def predicted_outcomes(
    row: Transition, query: Query, draws: Sequence[Draw]
) -> list[PredictedOutcome]:
    """The draws grouped by outcome. An unreadable one is in no group."""
    shares: dict[Draw, float] = {}
    for draw in draws:
        share = 1 / len(draws) if draw.probability is None else draw.probability
        key = structs.replace(draw, probability=None)
        shares[key] = shares.get(key, 0) + share
    outcomes: list[PredictedOutcome] = []
    for draw, share in shares.items():
        answer = judge_answer(row, query, draw.reply)
        if answer.predicted is None:
            continue
        right = not all_errors(answer) and (not answer.verdict or answer.verdict.kind == "right")
        for other in outcomes:
            if other.right == right and (right or _agree(row, other.answer, answer)):
                other.share += share
                break
        else:
            outcomes.append(PredictedOutcome(answer, right, share))
    return outcomes


def proper_score(row: Transition, query: Query, draws: Sequence[Draw]) -> float:
    """It is exact for listed outcomes and for a single answer, and unbiased for samples."""
    outcomes = predicted_outcomes(row, query, draws)
    hit = sum(outcome.share for outcome in outcomes if outcome.right)
    shares, n = [outcome.share for outcome in outcomes], len(draws)
    if n > 1 and draws[0].probability is None:  # No sample is paired with itself.
        agreement = math.fsum(share * (share * n - 1) / (n - 1) for share in shares)
    else:
        agreement = math.fsum(share * share for share in shares)
    return round(2 * hit - agreement, 12) + 0.0


def _agree(row: Transition, one: JudgedAnswer, other: JudgedAnswer) -> bool:
    """Whether two wrong answers have the same errors, or one would be right were the other true."""
    assert one.predicted is not None
    assert other.predicted is not None
    criteria = row.criteria
    if criteria:
        errors = all_errors(one)
        if errors == all_errors(other) and all(each.key != "/" for each in errors):
            return True
        criteria = structs.replace(criteria, opens=())
        if not row.format.has_state:  # A trace's open values were found for its true reply.
            shown = Shown(row.before.state, row.action, row.before.task_text)
            opens = generated_values(reply_value(one.said or ""), shown.is_new)
            criteria = structs.replace(criteria, opens=tuple(opens))
    supposed = structs.replace(row, after=one.predicted, acted=None, criteria=criteria)
    return not supposed.differences(one.query.task, other.predicted)

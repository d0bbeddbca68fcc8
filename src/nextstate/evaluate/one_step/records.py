"""What a one-step run stores about each answer."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import product
from pathlib import Path

from msgspec import UNSET, Struct, UnsetType

from nextstate.core.query import Query
from nextstate.core.step import Step
from nextstate.core.tasks import AnswerForm, TaskName, check_form
from nextstate.core.transition import Transition
from nextstate.evaluate.verdicts import JUDGE, Outcome, copy_passes_paper, judged
from nextstate.models.base import Ending, Exchange, Purchase, Reply, Usage
from nextstate.simulators.protocol import Prediction
from nextstate.util.files import replacing, to_json
from nextstate.util.generic import clipped, first_few
from nextstate.util.parallel import check_stop

_VERDICT_KEYS = "game state_id paper strict task answer rules dynamic outcome errors f1"
_ERROR_CHARS = 1000


class Condition(Struct, frozen=True, cache_hash=True):
    """One cell of the paper's grid."""

    task: TaskName
    answer: AnswerForm
    rules: str

    def __str__(self) -> str:
        return f"{self.task}/{self.answer}/{self.rules}"


class Record(Struct, frozen=True):
    """One line of `answers.jsonl`: a raw answer, what it cost, and its verdicts.

    Only the rows of a log have an `episode`, and only those of text a word `f1`. Only a method's
    answer has `replies`, and a vote's a `confidence`. `usage` is what this run paid for the row,
    and `purchases` say what a model's replies took, whoever paid. An answer that is wrong only in
    the order of some lists has their keys as `misordered`.
    """

    game: str
    state_id: int
    task: TaskName
    answer: AnswerForm
    rules: str
    dynamic: bool
    strict: bool
    paper: bool | None
    copy_paper: bool | None
    outcome: Outcome
    errors: list[str]
    response: str
    ending: Ending
    reasoning: str
    reused: bool
    usage: Usage
    bought: str = ""
    judge: int = 1
    episode: str | UnsetType = UNSET
    f1: float | UnsetType = UNSET
    confidence: float | UnsetType = UNSET
    replies: tuple[Exchange, ...] | UnsetType = UNSET
    purchases: tuple[Purchase, ...] | UnsetType = UNSET
    misordered: tuple[str, ...] | UnsetType = UNSET

    @property
    def condition(self) -> Condition:
        """The condition that this answer belongs to."""
        return Condition(self.task, self.answer, self.rules)

    @property
    def reply(self) -> Reply:
        """The reply as it arrived, to judge it again."""
        fields = self.response, self.ending, self.usage, self.reused, self.reasoning
        confidence = None if self.confidence is UNSET else self.confidence
        return Reply(
            *fields,
            bought=self.bought,
            confidence=confidence,
            replies=self.replies or (),
            purchases=self.purchases or (),
        )


def grid(tasks: Iterable[str], answers: Iterable[str], rules: Iterable[str]) -> list[Condition]:
    """Every combination, with the names checked."""
    conditions = []
    for parts in product(tasks, answers, rules):
        check_form(*parts[:2])
        conditions.append(Condition(*parts))  # type: ignore[arg-type]
    return list(dict.fromkeys(conditions))


def make_record(
    row: Transition, condition: Condition, prediction: Prediction, query: Query | None = None
) -> Record:
    """Judge a prediction. `query` is the row's, if that is at hand."""
    task, query = condition.task, query or row.query(condition.task, condition.answer)
    reply, verdict = judged(row, query, prediction)
    errors = first_few(verdict.errors)
    if errors and max(map(len, errors)) > _ERROR_CHARS:
        errors = [clipped(error, _ERROR_CHARS) for error in errors]
    copies = type(prediction) is Step and prediction.state is query.state
    still = copies and prediction == row.format.given(query)
    return Record(
        row.world, row.id, task, condition.answer, condition.rules,
        not verdict.strict if still else row.dynamic(task),
        verdict.strict, verdict.paper, copy_passes_paper(row, task), verdict.outcome, errors,
        reply.text, reply.ending, reply.reasoning, reply.reused, reply.usage, reply.bought, JUDGE,
        row.episode or UNSET, UNSET if verdict.f1 is None else verdict.f1,
        UNSET if reply.confidence is None else float(reply.confidence), reply.replies or UNSET,
        reply.purchases or UNSET, verdict.misordered or UNSET,
    )  # fmt: skip


def writing_verdicts(records: Iterable[Record], path: str | Path | None) -> Iterator[Record]:
    """The same records. With a path, their verdicts go into that file as they pass."""
    with replacing(Path(path)) if path else nullcontext() as file:
        for record in records:
            check_stop()
            if file:
                fields = ((key, getattr(record, key)) for key in _VERDICT_KEYS.split())
                file.write(to_json({k: v for k, v in fields if v is not UNSET}) + b"\n")
            yield record

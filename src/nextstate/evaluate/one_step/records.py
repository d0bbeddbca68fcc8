"""What a one-step run stores about each answer."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import product
from pathlib import Path

from msgspec import Struct, structs

from nextstate.evaluate.verdicts import JUDGE, Outcome, copy_passes_paper, judge
from nextstate.files import replacing, to_json
from nextstate.generic import first_few
from nextstate.models.base import Ending, Reply, Usage
from nextstate.parallel import check_stop
from nextstate.simulators.protocol import Prediction, as_reply
from nextstate.state.transition import Row, check_form
from nextstate.state.values import AnswerForm, Task

_VERDICT_KEYS = "game state_id paper strict task answer rules dynamic outcome errors"


class Condition(Struct, frozen=True):
    """One cell of the paper's grid."""

    task: Task
    answer: AnswerForm
    rules: str

    def __str__(self) -> str:
        return f"{self.task}/{self.answer}/{self.rules}"


class Record(Struct, frozen=True):
    """One line of `answers.jsonl`: a raw answer, what it cost, and its verdicts."""

    game: str
    state_id: int
    task: Task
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

    @property
    def condition(self) -> Condition:
        """The condition that this answer belongs to."""
        return Condition(self.task, self.answer, self.rules)

    @property
    def reply(self) -> Reply:
        """The reply as it arrived, to judge it again."""
        fields = self.response, self.ending, self.usage, self.reused, self.reasoning
        return Reply(*fields, bought=self.bought)


def grid(tasks: Iterable[str], answers: Iterable[str], rules: Iterable[str]) -> list[Condition]:
    """Every combination, with the names checked."""
    conditions = []
    for parts in product(tasks, answers, rules):
        check_form(*parts[:2])
        conditions.append(Condition(*parts))  # type: ignore[arg-type]
    return list(dict.fromkeys(conditions))


def make_record(row: Row, condition: Condition, prediction: Prediction) -> Record:
    """Judge a prediction."""
    reply = as_reply(row.query(condition.task, condition.answer), prediction)
    verdict = judge(row, reply, condition.task, condition.answer)
    return Record(
        game=row.game,
        state_id=row.state_id,
        **structs.asdict(condition),
        dynamic=row.dynamic(condition.task),
        copy_paper=copy_passes_paper(row, condition.task),
        **structs.asdict(structs.replace(verdict, errors=first_few(verdict.errors))),
        response=reply.text,
        ending=reply.ending,
        reasoning=reply.reasoning,
        reused=reply.reused,
        usage=reply.usage,
        bought=reply.bought,
        judge=JUDGE,
    )


def writing_verdicts(records: Iterable[Record], path: str | Path | None) -> Iterator[Record]:
    """The same records. With a path, their verdicts go into that file as they pass."""
    with replacing(Path(path)) if path else nullcontext() as file:
        for record in records:
            check_stop()
            if file:
                file.write(to_json({k: getattr(record, k) for k in _VERDICT_KEYS.split()}) + b"\n")
            yield record

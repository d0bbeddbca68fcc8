"""What a one-step run stores about each answer."""

from collections.abc import Iterable
from itertools import product

from msgspec import Struct

from nextstate.errors import unknown
from nextstate.evaluate.verdicts import Outcome, copy_passes_paper, judge
from nextstate.models.base import Ending, Reply, Usage
from nextstate.state.transition import Row
from nextstate.state.values import ANSWER_FORMS, TASKS, AnswerForm, Task

JUDGE = 2
"""Goes up whenever a verdict can change. Answers stored under an older one are judged again."""
_ERRORS_KEPT = 10


class Condition(Struct, frozen=True):
    """One cell of the paper's grid."""

    task: Task
    answer: AnswerForm
    rules: str


class Record(Struct, frozen=True):
    """One line of `answers.jsonl`: a raw answer, what it cost, and its verdicts."""

    game: str
    state_id: int
    task: Task
    answer: AnswerForm
    rules: str
    dynamic: bool
    strict: bool
    paper: bool
    copy_paper: bool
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
    known_tasks: dict[str, Task] = {task: task for task in TASKS}
    known_forms: dict[str, AnswerForm] = {form: form for form in ANSWER_FORMS}
    conditions = []
    for task, answer, source in product(tasks, answers, rules):
        if task not in known_tasks:
            raise unknown("task", task, TASKS)
        if answer not in known_forms:
            raise unknown("answer form", answer, ANSWER_FORMS)
        conditions.append(Condition(known_tasks[task], known_forms[answer], source))
    return list(dict.fromkeys(conditions))


def make_record(row: Row, condition: Condition, reply: Reply) -> Record:
    """Judge a reply."""
    verdict = judge(row, condition.task, condition.answer, reply)
    errors = (
        [verdict.reason] if verdict.reason else list(map(str, verdict.differences[:_ERRORS_KEPT]))
    )
    if (more := len(verdict.differences) - _ERRORS_KEPT) > 0:
        errors.append(f"and {more} more")
    return Record(
        game=row.game,
        state_id=row.state_id,
        task=condition.task,
        answer=condition.answer,
        rules=condition.rules,
        dynamic=row.dynamic(condition.task),
        strict=verdict.strict,
        paper=verdict.paper,
        copy_paper=copy_passes_paper(row, condition.task),
        outcome=verdict.outcome,
        errors=errors,
        response=reply.text,
        ending=reply.ending,
        reasoning=reply.reasoning,
        reused=reply.reused,
        usage=reply.usage,
        bought=reply.bought,
        judge=JUDGE,
    )

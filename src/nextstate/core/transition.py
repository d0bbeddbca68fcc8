"""One recorded step of a world, and the question that each task asks about it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import UNSET, UnsetType, structs

from nextstate.core.formats.registry import get_format
from nextstate.core.values import ANSWER_FORMS, TASKS, AnswerForm, JsonValue, Rules, State, Task
from nextstate.util.errors import NextstateError, unknown
from nextstate.util.files import to_json


class Query(JsonValue, frozen=True):
    """All that a simulator is given. It never holds the row's id or its answer.

    For `tick`, `state` is the state after the action and `action` is empty. Only `full` and `score`
    are given the progress. Only `score` is given `after`, the state after the tick, which still
    carries the old progress. `answer` is the form in which the prediction will be written out.
    `rules` is the game's rules in prose, or None where the simulator is to do without.

    In a log or a live world, `state`, `action` and `after` are JSON values. There the query itself
    has the `task_text`, and the `memory` of the simulator's last prediction.
    """

    task: Task
    game: str
    state: Any
    action: Any = ""
    after: Any = None
    answer: AnswerForm = "diff"
    rules: Rules | None = None
    shape: str = "objects"
    task_text: str = ""
    memory: Any = None

    def prompt(
        self,
        template: str | Path | None = None,
        examples: str | Path | Sequence[Any] | None = None,
        shots: int | None = None,
        reason: bool = False,
    ) -> str:
        """What a language model is sent. The arguments are the flags of the same names."""
        from nextstate.simulators.llm.prompts import Prompter

        return Prompter(template, examples, shots, reason=reason).prompt(self).text

    def read(self, reply: Any) -> Any:
        """The state that a reply or a text predicts. Raises `Unreadable` if it predicts none."""
        from nextstate.simulators.protocol import read_prediction

        return read_prediction(self, reply)

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return structs.replace(self, **changes)

    @classmethod
    def _decode(cls, text: bytes) -> Self:
        query = super()._decode(text)
        if query.shape != "objects":
            return query
        state, after = msgspec.convert((query.state, query.after), tuple[State, State | None])
        return structs.replace(query, state=state, after=after)


class Row(JsonValue, frozen=True):
    """A transition: `before`, then `acted` after the action, then `after` the tick and scoring.

    A row from `load_rows` has the `rules` that a run would give, and the name of their source.
    In a log, the states are `Step`s, and `acted` is `after`.
    """

    game: str
    state_id: int
    before: Any
    action: Any
    acted: Any
    after: Any
    shape: str = "objects"
    rules: Rules | None = None
    rules_source: str = ""
    episode: str = ""

    def query(
        self,
        task: Task = "full",
        answer: AnswerForm = "diff",
        rules: Rules | UnsetType | None = UNSET,
    ) -> Query:
        """What a simulator is asked about this row; by default, with the row's own rules."""
        shape = get_format(self.shape)
        check_form(task, answer, shape.tasks)
        return shape.query(self, task, answer, self.rules if rules is UNSET else rules)

    def given(self, task: Task = "full") -> Any:
        """The state that a task starts from."""
        return self.acted if task == "tick" else self.before

    def truth(self, task: Task = "full") -> Any:
        """The state that a task must arrive at."""
        return self.acted if task == "action" else self.after

    def dynamic(self, task: Task = "full") -> bool:
        """Whether copying the input would be wrong."""
        check_form(task, "diff")
        return bool(get_format(self.shape).differences(task, self.truth(task), self.given(task)))

    def to_json(self) -> str:
        """A line of a file of rows."""
        stored = msgspec.json.decode(to_json(get_format(self.shape).store_row(self)))
        rules = {"rules": self.rules, "rules_source": self.rules_source}
        return to_json(stored | rules if any(rules.values()) else stored).decode()

    @classmethod
    def _decode(cls, text: bytes) -> Any:
        more = msgspec.json.decode(text, type=_Beside)
        row = get_format(more.shape).load_row(text)
        return structs.replace(row, rules=more.rules, rules_source=more.rules_source)

    def __repr__(self) -> str:
        return f"<Row {self.state_id} of {self.game}: {self.action!r}>"


class _Beside(msgspec.Struct):
    shape: str = "objects"
    rules: Rules | None = None
    rules_source: str = ""


def check_form(task: str, answer: str, tasks: tuple[Task, ...] = TASKS) -> None:
    """Refuse a misspelt task or answer form."""
    if task not in tasks:
        if task in TASKS:
            raise NextstateError(f"This world has no task {task}. Choose from: {', '.join(tasks)}.")
        raise unknown("task", task, tasks)
    if answer not in ANSWER_FORMS:
        raise unknown("answer form", answer, ANSWER_FORMS)


def has_progress(task: Task) -> bool:
    """Whether a task predicts the progress."""
    return task in ("full", "score")

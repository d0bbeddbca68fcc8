"""The questions that can be asked about a transition, and the forms of their answers."""

from collections.abc import Collection
from typing import Literal, get_args

from msgspec import Struct

from nextstate.util.errors import NextstateError, unknown

TaskName = Literal["full", "action", "tick", "score"]
AnswerForm = Literal["state", "diff"]
Given = Literal["state", "action", "next_state"]
Judged = Literal["state", "reward", "done", "reply"]


class Task(Struct, frozen=True):
    """What a simulator is `given` at the `start`, and the fields of the `end` that are `judged`."""

    given: tuple[Given, ...]
    judged: tuple[Judged, ...]
    start: Literal["before", "acted"] = "before"
    end: Literal["acted", "after"] = "after"


TASKS: dict[TaskName, Task] = {
    "full": Task(("state", "action"), ("state", "reward", "done")),
    "action": Task(("state", "action"), ("state",), end="acted"),
    "tick": Task(("state",), ("state",), start="acted"),
    "score": Task(("state", "action", "next_state"), ("reward", "done")),
}
"""The paper's F, F_act, F_env and F_R. Each state format says which of them it has."""

ANSWER_FORMS: tuple[AnswerForm, ...] = get_args(AnswerForm)


def check_form(task: str, answer: str, tasks: Collection[TaskName] = TASKS) -> None:
    """Refuse a misspelt task or answer form, or a task that is not among a world's `tasks`."""
    if task not in tasks:
        if task in TASKS:
            raise NextstateError(f"This world has no task {task}. Choose from: {', '.join(tasks)}.")
        raise unknown("task", task, tasks)
    if answer not in ANSWER_FORMS:
        raise unknown("answer form", answer, ANSWER_FORMS)

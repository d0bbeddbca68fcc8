"""`Transition`: one step of any world, recorded or live."""

from functools import cache
from typing import TYPE_CHECKING, Generic, Self

import msgspec
from msgspec import Struct, structs

from nextstate.core.differences import Difference
from nextstate.core.formats.registry import get_format
from nextstate.core.json_values import Json
from nextstate.core.log_line import LogLine
from nextstate.core.query import Query
from nextstate.core.rules import Rules
from nextstate.core.step import S, Step
from nextstate.core.tasks import TASKS, AnswerForm, TaskName, check_form
from nextstate.core.tools.criteria import Criteria, Judge
from nextstate.util.files import to_json

if TYPE_CHECKING:
    from nextstate.core.state_format import StateFormat
    from nextstate.core.tools.verdict import ToolJudge


class Transition(Struct, Generic[S], frozen=True, gc=False):
    """An action in a world, with the steps `before` and `after` it.

    `shape` names the format of its states. Where a step has phases, as in a game, `acted` is the
    world after the action and before the tick. A row whose action is a tool call, or whose reply is
    judged, has `criteria`.
    """

    world: str
    id: int
    before: Step[S]
    action: Json
    after: Step[S]
    shape: str
    episode: str = ""
    acted: Step[S] | None = None
    criteria: Criteria | None = None

    @property
    def format(self) -> "StateFormat[S]":
        return get_format(self.shape)

    def query(
        self, task: TaskName = "full", answer: AnswerForm = "diff", rules: Rules | None = None
    ) -> Query:
        """What a simulator is asked about this transition."""
        check_form(task, answer, self.format.tasks)
        return self.format.query(self, task, answer, rules)

    def given(self, task: TaskName = "full") -> Step[S]:
        """The step that a task starts from."""
        return self.truth("action") if TASKS[task].start == "acted" else self.before

    def truth(self, task: TaskName = "full") -> Step[S]:
        """The step that a task must arrive at."""
        return self.acted if self.acted and TASKS[task].end == "acted" else self.after

    def dynamic(self, task: TaskName = "full") -> bool:
        """Whether copying the input would be wrong."""
        judge = self.tool_judge(task) if self.format.has_state else None
        if judge:
            return bool(judge.state_differences(task, self.before))
        return bool(self.format.differences(task, self.truth(task), self.given(task)))

    def differences(self, task: TaskName, got: Step[S]) -> list[Difference]:
        """All that is wrong with a prediction: in the state, and in any reply that is judged."""
        if judge := self.tool_judge(task):
            return judge.differences(task, got)
        return self.format.differences(task, self.truth(task), got)

    def judged_on(self, task: TaskName) -> Judge:
        """Whether the state is judged, the reply, or both. Task `score` asks for no reply."""
        judge = self.criteria and self.criteria.judge
        return judge if judge and task != "score" else "state"

    def tool_judge(self, task: TaskName = "full") -> "ToolJudge | None":
        """What judges a prediction for a row that has `criteria`."""
        if self.criteria is None or task == "score":
            return None
        return _tool_judge()(self, self.criteria)

    def without_memory(self) -> Self:
        """What a log or a simulator may see of a live world's transition."""
        before, after = self.before.without_memory(), self.after.without_memory()
        acted = self.acted and self.acted.without_memory()
        return structs.replace(self, before=before, acted=acted, after=after)

    def to_json(self) -> bytes:
        """A line of a file of rows, or of a log."""
        stored = self.format.store(self)
        if isinstance(stored, LogLine):
            stored.criteria = self.criteria
        return to_json(stored)


@cache
def _tool_judge() -> "type[ToolJudge]":
    from nextstate.core.tools.verdict import ToolJudge  # It needs the formats, which need this.

    return ToolJudge


class _Shaped(Struct):
    shape: str = "objects"


def load_transition(text: bytes) -> Transition:
    """The transition that `to_json` wrote. Raises `ValueError`."""
    return get_format(msgspec.json.decode(text, type=_Shaped).shape).load(text)

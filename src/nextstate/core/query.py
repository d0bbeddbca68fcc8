"""`Query`: all that a simulator is given."""

from typing import TYPE_CHECKING, Any, Self

from msgspec import structs

from nextstate.core.formats.registry import get_format
from nextstate.core.json_values import Serializable
from nextstate.core.rules import Rules
from nextstate.core.tasks import TASKS, AnswerForm, Judged, TaskName
from nextstate.core.tools.criteria import Judge
from nextstate.util.files import to_json

if TYPE_CHECKING:
    from nextstate.core.state_format import StateFormat


class Query(Serializable, frozen=True):
    """A question about one transition. It never holds that transition's id or its answer.

    `state` is the state that the task starts from, and `after` the next one, if the task gives it.
    `action` is empty if the task gives none. `answer` is the form in which the prediction will be
    written out, and `rules` is None where the simulator is to do without.

    A game's `State` holds its own task text and memory. Any other state is JSON, and then the query
    has the `task_text`, and the `memory` of the simulator's last prediction. `judge` says
    whether the state is asked for, a tool's reply, or both.

    Where a simulator is sampled, each `sample` above 0 asks for another independent draw, and can
    serve as its seed.
    """

    task: TaskName
    game: str
    state: Any
    action: Any = ""
    after: Any = None
    answer: AnswerForm = "diff"
    rules: Rules | None = None
    shape: str = "objects"
    task_text: str = ""
    memory: Any = None
    judge: Judge = "state"
    sample: int = 0

    @property
    def format(self) -> "StateFormat":
        return get_format(self.shape)

    @property
    def judged(self) -> tuple[Judged, ...]:
        """The fields of the next step that an answer must hold."""
        judged = TASKS[self.task].judged
        if self.judge == "state":
            return judged
        return (*judged, "reply") if self.judge == "both" else ("reply",)

    def replace(self, **changes: object) -> Self:
        """A copy with some fields changed."""
        return structs.replace(self, **changes)

    def to_json(self) -> str:
        """One line of JSON. It has a `sample` only above 0."""
        fields = structs.asdict(self)
        if not self.sample:
            del fields["sample"]
        return to_json(fields).decode()

    @classmethod
    def _decode(cls, text: bytes) -> Self:
        query = super()._decode(text)
        load = query.format.load_state
        after = None if query.after is None else load(query.after)
        return query.replace(state=load(query.state), after=after)

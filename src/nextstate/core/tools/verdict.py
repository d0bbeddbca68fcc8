"""The verdict on a row with a tool call: on the next state, open values aside, and on the reply."""

from collections.abc import Collection, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Literal, get_args

from msgspec import UNSET, Struct, structs

from nextstate.core.answers.literals import unfenced
from nextstate.core.differences import Difference
from nextstate.core.formats.json import JsonFormat
from nextstate.core.formats.registry import unordered_keys
from nextstate.core.json_values import encode
from nextstate.core.step import Step
from nextstate.core.tasks import TaskName
from nextstate.core.tools.calls import as_call
from nextstate.core.tools.criteria import Criteria
from nextstate.core.tools.generated import (
    Shown,
    generated_values,
    ignored_values,
    is_random,
    may_hold_generated,
)
from nextstate.core.tools.open_values import Binding, Filler, Open, json_type
from nextstate.core.tools.replies import is_error, reply_value

if TYPE_CHECKING:
    from nextstate.core.transition import Transition

ReplyClass = Literal[
    "false_success",
    "false_error",
    "wrong_value",
    "wrong_form",
    "reworded_error",
    "missing",
    "right",
]
REPLY_CLASSES: tuple[ReplyClass, ...] = get_args(ReplyClass)
"""The most harmful first."""


class ReplyVerdict(Struct, frozen=True, gc=False):
    """The `name` of a difference is `reply`, and then the JSON Pointer of any part."""

    kind: ReplyClass
    differences: Sequence[Difference] = ()


_RIGHT = ReplyVerdict("right")
_NO_REPLY = ReplyVerdict("missing", (Difference("missing", "reply", name="the reply"),))


@cache
def json_comparer(shape: str) -> JsonFormat:
    """For any JSON in a world of some shape, whose unordered keys hold in its replies too."""
    return JsonFormat(*unordered_keys([shape]))


class ToolJudge:
    """Judges predictions for one row. `bindings` gathers the ids that they gave for fresh ones.

    `generated` gathers the true generated values that it met. Those of earlier steps are
    `still_open` for a simulator that was never told them.
    """

    def __init__(
        self, row: "Transition", criteria: Criteria, still_open: Collection[object] = ()
    ) -> None:
        self._row, self._criteria, self._still_open = row, criteria, still_open
        self.generated: set[object] = set()
        self._format = row.format
        self.bindings: list[Binding] = []
        self.true_reply = self._format.observation(row.after)

    @property
    def fails(self) -> bool:
        """Whether the true reply is an error."""
        return self._row.after.error or is_error(self.true_reply, self._criteria.errors)

    def open_values(self) -> Sequence[Open]:
        """Those of the true reply."""
        criteria, text = self._criteria, self.true_reply
        opens = [*criteria.opens]
        if self._format.has_state and may_hold_generated(text.encode(errors="replace")):
            opens += generated_values(reply_value(text), self._is_new)
        if criteria.ignore:
            opens += ignored_values(reply_value(text), criteria.ignore)
        return opens

    def state_differences(self, task: TaskName, got: Step) -> list[Difference]:
        """Where the state, the reward and the ending disagree."""
        row, ignore = self._row, self._criteria.ignore
        found = self._format.differences(task, row.after, got)
        if not (found and (ignore or _may_be_open(found))):
            return found
        filled = self.with_open_values(got)
        if filled is got:
            return found
        return self._format.differences(task, row.after, filled) or self._broken_ids("/")

    def with_open_values(self, got: Step) -> Step:
        """A prediction with the true open values of the state, wherever its own fit."""
        row = self._row
        before = None if self._still_open else row.before.state
        opens = generated_values(row.after.state, self._is_new, before)
        opens += ignored_values(row.after.state, self._criteria.ignore)
        return got.replace(state=self._filled(row.after.state, got.state, opens)) if opens else got

    def reply_verdict(self, got: Step | None) -> ReplyVerdict:
        """None stands for an answer that holds no prediction."""
        if got is None:
            return _NO_REPLY
        true, text = self.true_reply, self._format.observation(got)
        is_equal = text == true or (got.observation and got.observation == true)
        if is_equal and self._keeps_its_ids():
            return _RIGHT
        return self._verdict(got, text)

    def differences(self, task: TaskName, got: Step) -> list[Difference]:
        """All that is wrong in what is judged, the reply first."""
        judge = self._criteria.judge
        found = [] if judge == "reply" else self.state_differences(task, got)
        return found if judge == "state" else [*self.reply_verdict(got).differences, *found]

    def usual_is_right(self, is_open: bool) -> bool:
        """Whether the tool's commonest reply is right here."""
        usual = self._criteria.usual
        if usual is None or usual == self.true_reply or not is_open:
            return usual == self.true_reply
        judge = ToolJudge(self._row, self._criteria)
        return judge._verdict(Step(None), usual).kind == "right"

    def _keeps_its_ids(self) -> bool:
        """Whether the true reply suits a predicted state, which may have other ids."""
        return all(true == got or str(true) not in self.true_reply for true, got in self.bindings)

    def _verdict(self, got: Step, text: str) -> ReplyVerdict:
        if not text.strip():
            return _NO_REPLY if self.true_reply.strip() else _RIGHT
        if not self.true_reply and reply_value(text) is None:  # A log's null is left out.
            return _RIGHT
        if text.lstrip().startswith("```") and not self.true_reply.lstrip().startswith("```"):
            text = unfenced(text)
        true, value = reply_value(self.true_reply), reply_value(text)
        found = self._reply_differences(true, value)
        opens = self.open_values() if found or self.bindings else ()
        if not (found or opens):
            return _RIGHT
        fails, claims_failure = self.fails, got.error or is_error(text, self._criteria.errors)
        # An error's text would fit in the place of any open text.
        if opens and (fails or not claims_failure):
            found = self._reply_differences(true, self._filled(true, value, opens))
            found = found or self._broken_ids("reply")
        if not found:
            return _RIGHT
        if fails:
            return ReplyVerdict("reworded_error" if claims_failure else "false_success", found)
        if claims_failure:
            return ReplyVerdict("false_error", found)
        is_form = any(map(_is_of_form, found))
        return ReplyVerdict("wrong_form" if is_form else "wrong_value", found)

    def _reply_differences(self, true: object, got: object) -> list[Difference]:
        if isinstance(true, str) and isinstance(got, str):
            same = true.split() == got.split()
            return [] if same else [Difference("reply", "reply", None, "", true, got)]
        found = json_comparer(self._row.shape).compare(true, got)
        return [
            structs.replace(each, name=_in_reply(each.name), key=_in_reply(each.key))
            for each in found
            if not self._same_json_text(each.expected, each.got)
        ]

    def _same_json_text(self, true: object, got: object) -> bool:
        """A reply may hold another as text, as MCP's blocks do."""
        if not (isinstance(true, str) and isinstance(got, str) and true.startswith(("{", "["))):
            return False
        inner = reply_value(true)
        return inner is not true and not json_comparer(self._row.shape).compare(
            inner, reply_value(got)
        )

    def _filled(self, true: object, got: object, opens: Sequence[Open]) -> object:
        filler = Filler(opens, json_comparer(self._row.shape))
        filled = filler.filled(true, got)
        self.bindings += filler.bindings
        return filled

    def _broken_ids(self, where: str) -> list[Difference]:
        """Beside a state, a fresh id must be the same wherever it occurs, and be no other's."""
        if not self._format.has_state:
            return []
        own: dict[str, str] = {}
        for true, got in ((str(true), str(got)) for true, got in self.bindings):
            taken = is_random(got) and got in self._shown.text
            if true not in own and (taken or got in own.values()):
                return [Difference("value", where, None, f"{where}: a fresh id", true, got)]
            if own.setdefault(true, got) != got:
                return [Difference("value", where, None, f"{where}: a fresh id", own[true], got)]
        return []

    def _is_new(self, value: object, key: str) -> bool:
        if is_new := value in self._still_open or self._shown.is_new(value, key):
            self.generated.add(value)
        return is_new

    @cached_property
    def _shown(self) -> Shown:
        row, call = self._row, as_call(self._row.action)
        return Shown(row.before.state, call.arguments if call else row.action, row.before.task_text)


def _may_be_open(found: list[Difference]) -> bool:
    """Whether the true side of a difference, or its path, has something that looks generated."""
    if all(each.got is UNSET for each in found):
        return False
    parts = [(each.name, each.expected) for each in found if each.expected is not UNSET]
    return may_hold_generated(encode(parts))


def _in_reply(path: str) -> str:
    return "reply" if path == "/" else f"reply{path}"


def _is_of_form(found: Difference) -> bool:
    """A key or a type is wrong. An item too many or too few is a wrong value."""
    if found.expected is UNSET or found.got is UNSET:
        return not (found.key.endswith("/*") and found.name.rpartition("/")[2].isdigit())
    return json_type(found.expected) is not json_type(found.got)

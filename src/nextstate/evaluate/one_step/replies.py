"""The verdicts on a run's replies, added up: by known and open rows, by class and by tool."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from msgspec import UNSET, Struct

from nextstate.core.tools.verdict import REPLY_CLASSES, ReplyClass
from nextstate.evaluate.one_step.records import Record
from nextstate.util.display.table import Block, Cell, Table, with_share

NO_REPLIES = "The simulator gives no replies."

EXPLAINED = {
    "whole": "In a whole step, the state and the reply are both right.",
    "open": "An open reply holds a value that no simulator could know, which needs only the right "
    "type.",
}
"""For captions, by measure."""
_MOST_KINDS = 1000
"""Of one tool's errors. Past this many, the others count as one."""
_MOST_TOOLS_SHOWN = 15


class Count(Struct, frozen=True):
    """Of `n` rows, how many the simulator has `correct`, and how many the `baseline` has."""

    n: int
    correct: int
    accuracy: float | None
    baseline: int

    @classmethod
    def of(cls, outcomes: Iterable[tuple[bool, bool, int]]) -> Self:
        """From whether the simulator and the baseline are right, and on how many rows."""
        n = correct = baseline = 0
        for right, usual_right, rows in outcomes:
            n, correct, baseline = n + rows, correct + rows * right, baseline + rows * usual_right
        return cls(n, correct, correct / n if n else None, baseline)

    def cells(self) -> list[Cell]:
        baseline = f"{self.baseline / self.n:.1%}" if self.n else None
        return [self.n, with_share(self.n, self.correct), baseline]


class ToolFigures(Struct, frozen=True):
    """One tool's classes, and what they rest on: the true `successes`, and each kind of error."""

    tool: str
    rows: int
    open: int
    classes: dict[ReplyClass, int]
    successes: int
    errors: dict[str, int]


class Replies(Struct, frozen=True):
    """`given` is false for a simulator that gives no replies. `tools` has the worst first."""

    known: Count
    open: Count
    classes: dict[ReplyClass, int]
    given: bool
    tools: list[ToolFigures]


class _Kind(NamedTuple):
    """All that the figures need of a row."""

    tool: str
    reply_class: ReplyClass
    open: bool
    error_kind: str
    usual_right: bool
    whole: bool | None
    usual_whole: bool


class ReplyTally:
    """Counts the records of one condition whose replies were judged."""

    def __init__(self) -> None:
        self._rows: Counter[_Kind] = Counter()
        self._error_kinds: dict[str, set[str]] = defaultdict(set)
        self._given = False

    def add(self, record: Record) -> None:
        if record.reply_class is UNSET:
            return
        tool, error = record.tool or "", record.error_kind or ""
        if error and error not in (kinds := self._error_kinds[tool]):
            if len(kinds) < _MOST_KINDS:
                kinds.add(error)
            else:
                error = "others"
        whole = None if record.whole is UNSET else record.whole
        usual, usual_whole = record.copy_reply is True, record.copy_whole is True
        is_open = record.open is True
        self._rows[_Kind(tool, record.reply_class, is_open, error, usual, whole, usual_whole)] += 1
        self._given = self._given or record.replied is not False

    def replies(self) -> Replies | None:
        if not self._rows:
            return None
        known, unknown = (
            Count.of(
                (kind.reply_class == "right", kind.usual_right, rows)
                for kind, rows in self._rows.items()
                if kind.open is is_open
            )
            for is_open in (False, True)
        )
        by_tool: dict[str, Counter[_Kind]] = defaultdict(Counter)
        for kind, rows in self._rows.items():
            by_tool[kind.tool][kind] = rows
        tools = [_tool_figures(tool, rows) for tool, rows in sorted(by_tool.items())]
        tools.sort(
            key=lambda each: (-each.classes["false_success"], each.classes["right"] - each.rows)
        )
        return Replies(known, unknown, _classes(self._rows), self._given, tools)

    def whole(self) -> Count | None:
        """Of the rows with a state, those with the state and the reply both right."""
        found = Count.of(
            (kind.whole, kind.usual_whole, rows)
            for kind, rows in self._rows.items()
            if kind.whole is not None
        )
        return found if found.n else None


def _classes(rows: Counter[_Kind]) -> dict[ReplyClass, int]:
    counts = dict.fromkeys(REPLY_CLASSES, 0)
    for kind, times in rows.items():
        counts[kind.reply_class] += times
    return counts


def _tool_figures(tool: str, rows: Counter[_Kind]) -> ToolFigures:
    errors: Counter[str] = Counter()
    for kind, times in rows.items():
        errors[kind.error_kind] += times
    successes = errors.pop("", 0)
    unknown = sum(times for kind, times in rows.items() if kind.open)
    kinds = dict(sorted(errors.items(), key=lambda pair: (-pair[1], pair[0])))
    return ToolFigures(tool, rows.total(), unknown, _classes(rows), successes, kinds)


def reply_blocks(title: str, replies: Replies, whole: Count | None) -> Iterator[Block]:
    """What the terminal shows of one condition's replies."""
    if not replies.given:
        yield f"{NO_REPLIES} To judge only its states, give --judge state." if whole else NO_REPLIES
    rows = [["known replies", *replies.known.cells()], ["open replies", *replies.open.cells()]]
    caption = f"{EXPLAINED['open']} The baseline gives each tool's commonest reply."
    if whole:
        rows.append(["whole steps", *whole.cells()])
        caption += f" {EXPLAINED['whole']}"
    yield Table("replies", title, caption, ["judged", "rows", "right", "baseline"], rows)
    wrong = [each for each in replies.tools if each.classes["right"] < each.rows]
    if wrong and replies.given:
        classes = [name for name in REPLY_CLASSES if replies.classes[name] and name != "right"]
        header = ["tool", "rows", *(name.replace("_", " ") for name in classes)]
        shown: list[list[Cell]] = [
            [each.tool, each.rows, *(each.classes[name] or None for name in classes)]
            for each in wrong[:_MOST_TOOLS_SHOWN]
        ]
        caption = "A false success succeeds where the tool failed: an agent learns to exploit it."
        if len(wrong) > len(shown):
            caption += f" The report has {len(wrong) - len(shown):,} more tools."
        yield Table("wrong_replies", "Wrong replies", caption, header, shown)

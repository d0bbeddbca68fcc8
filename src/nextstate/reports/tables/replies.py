"""Where a simulator of tools lies: its replies in all and by tool, and what the figures rest on."""

from collections.abc import Iterator, Sequence

from nextstate.core.tools.verdict import REPLY_CLASSES
from nextstate.evaluate.one_step.measures import in_words
from nextstate.evaluate.one_step.records import condition_in_words
from nextstate.evaluate.one_step.replies import EXPLAINED
from nextstate.reports.figures.conditions import ConditionResult
from nextstate.reports.figures.replies import ReplyResult
from nextstate.util.display.table import Cell, Table, without_columns
from nextstate.util.generic import clipped, first_few, grouped

COMMONEST = "each tool's commonest reply"
_MOST_NAMED = 30
_KINDS_SHOWN = 3
_LONGEST_KIND = 60

WithReplies = tuple[ConditionResult, ReplyResult]


def by_rows(results: Sequence[ConditionResult]) -> list[list[WithReplies]]:
    """The conditions with replies that can share a table or a chart."""
    judged = [(result, result.reply) for result in results if result.reply]
    groups = grouped(judged, lambda pair: (pair[0].scope, pair[0].unit.intervals, *pair[1].rates))
    return list(groups.values())


def reply_tables(results: Sequence[ConditionResult]) -> Iterator[Table]:
    """Each simulator's figures. The baseline follows those that have its rows."""
    for alike in by_rows(results):
        first, measures = alike[0][0], list(alike[0][1].rates)
        rows: list[list[Cell]] = []
        for same_rows in grouped(alike, lambda pair: tuple(pair[1].baseline.values())).values():
            for result, found in same_rows:
                shares = (cell for r in found.rates.values() for cell in (r.n, r.over_rows))
                false_successes = found.classes["false_success"]
                rows.append([result.condition, result.simulator, *shares, false_successes])
            usual = (c for r in found.baseline.values() for c in (r.n, r.count / r.n))
            rows.append([result.condition, COMMONEST, *usual, None])
        caption = [f"% right, with {first.unit.intervals}."]
        caption += [EXPLAINED[name] for name in measures if name in EXPLAINED]
        caption.append("The commonest replies are taken from the log itself, which flatters them.")
        figures = (title for name in measures for title in (in_words(name), f"{name} right"))
        header = "condition", "simulator", *figures, "false successes"
        title, dropped = f"Replies on {first.scope}", []
        if len({result.condition for result, _ in alike}) == 1:
            title, dropped = f"{title} ({condition_in_words(first.condition)})", ["condition"]
        yield without_columns(Table("replies", title, " ".join(caption), header, rows, 2), dropped)


def tool_tables(result: ConditionResult) -> list[Table]:
    """The tools by class, unless the simulator gives no replies, and their coverage."""
    if not result.reply:
        return []
    coverage = _coverage(result, result.reply)
    return [_classes(result.reply), coverage] if result.reply.given else [coverage]


def _classes(found: ReplyResult) -> Table:
    classes = [name for name in REPLY_CLASSES if found.classes[name] or name == "false_success"]
    rows: list[list[Cell]] = [
        [each.tool, *(each.classes[name] or None for name in classes), each.rows]
        for each in found.tools
    ]
    caption = (
        "Counts of replies, with the most harmful first. A false success succeeds where the tool "
        "failed: an agent learns to exploit it. A false error fails where the tool succeeded."
    )
    header = "tool", *(name.replace("_", " ") for name in classes), "rows"
    return Table("tools", "Replies by tool and class", caption, header, rows)


def _coverage(result: ConditionResult, found: ReplyResult) -> Table:
    rows: list[list[Cell]] = []
    for each in sorted(found.tools, key=lambda each: (len(each.errors), each.rows, each.tool)):
        kinds = [clipped(kind, _LONGEST_KIND) for kind in each.errors]
        counts = each.successes, each.rows - each.successes, len(kinds), each.open
        rows.append([each.tool, "; ".join(first_few(kinds, _KINDS_SHOWN)) or None, *counts])
    where = "the log" if result.whole else f"these {sum(found.classes.values()):,} rows"
    caption = [f"What the real tools did in {where}. A figure says nothing of any other case."]
    if not result.whole:
        caption.append("They are only a part of the log.")
    for words, tools in (
        (f"Never fail in {where}, so no false success can show", found.never_fail),
        (f"Never succeed in {where}", found.never_succeed),
        (f"Have a schema, but never occur in {where}", found.never_called),
    ):
        if tools:
            caption.append(f"{words}: {', '.join(first_few(tools, _MOST_NAMED))}.")
    header = "tool", "commonest errors", "successes", "errors", "kinds of error", "open"
    return Table("coverage", "Coverage", " ".join(caption), header, rows, 2)

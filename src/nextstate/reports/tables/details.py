"""The tables that break one condition down."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct, structs

from nextstate.reports.domain import OTHERS
from nextstate.reports.figures.breakdown import Breakdown, ChangeCounts
from nextstate.reports.figures.clusters import Rates
from nextstate.reports.figures.conditions import ConditionResult
from nextstate.reports.figures.results import Report
from nextstate.reports.statistics import Rate
from nextstate.reports.tables.accuracy import RATE_COLUMNS, answered
from nextstate.reports.tables.replies import tool_tables
from nextstate.util.display.table import Cell, Table, without_columns
from nextstate.util.generic import grouped

OUTCOMES = {
    "right": "right",
    "wrong": "wrong value",
    "unaltered": "left unaltered",
    "unreadable": "no prediction",
}
"""What may become of a change that was due. They are the segments of a bar in a `ChangeChart`."""
BY_SIZE = "Accuracy by how many things change"

_ONE_CHANGE = {
    "property": "one property of one object, or an object created or removed",
    "predicate": "a fact added or removed",
    "path": "a value that is set, added or removed",
}
_MOST_UNDUE = 20


class ChangeChart(Struct, frozen=True):
    """What became of each part of a state that should change, as in the paper's Figure 2.

    It is of one simulator, answer form and source of rules, and has a panel for each task.
    """

    title: str
    subject: str
    places: dict[str, int]
    """Each panel's condition, by its position in `Report.conditions`."""
    properties: Sequence[str]
    panels: dict[str, dict[str, ChangeCounts]]
    groups: dict[str, str]


def subject(result: ConditionResult) -> str:
    """What a breakdown is about. The condition leads, as a narrow menu cuts off the end."""
    return f"{result.condition}: {result.simulator} on {result.scope}"


def change_charts(report: Report) -> Iterator[ChangeChart]:
    """One for each setting in which any part of a state should change."""
    settings = grouped(
        answered(report), lambda r: (r.simulator, r.data, r.answer, r.rules, r.domain)
    )
    for (simulator, data, answer, rules, domain), results in settings.items():
        panels, places = {}, {}
        title, scope = "", data
        for result in results:
            if result.breakdown and result.breakdown.properties:
                panel = domain.task_title(result.task)
                panels[panel] = result.breakdown.properties
                places[panel] = report.conditions.index(result)
                title = domain.parts_title(result.breakdown.part)
                if not result.whole:
                    scope = result.scope
        if panels:
            names = domain.order_parts({name: None for panel in panels.values() for name in panel})
            groups = {name: group for name in names if (group := domain.group_of(name))}
            about = f"{simulator} on {scope}, answer {answer}, rules {rules}"
            yield ChangeChart(title, about, places, names, panels, groups)


def detail_tables(result: ConditionResult, verdict: str) -> list[Table]:
    """A condition's breakdowns, less those that would be empty."""
    found, domain = result.breakdown, result.domain
    if found is None:
        return tool_tables(result)
    tables = [
        *tool_tables(result),
        _mistakes(found, result),
        _groups(found, result),
        _changes(
            "properties", domain.parts_title(found.part), found.part, found.properties, result
        ),
        _changes("objects", domain.other_changes_title, "change", found.other_changes, result),
        _undue_rows(found, result),
        _undue_changes(found, result),
        *_accuracies(found, verdict, result),
        _by_size(found, verdict, result),
    ]
    return [table for table in tables if table.rows]


def by_size(result: ConditionResult) -> list[tuple[str, Rate]]:
    """Accuracy by how many things change. Rows with no change of state may still be dynamic."""
    if result.breakdown is None:
        return []
    lines = []
    for name, rates in result.breakdown.by_changes.items():
        lines.append((name, rates.static))
        lines.append((result.domain.no_state_change if name == "0" else name, rates.dynamic))
    return [(name, rate) for name, rate in lines if rate.n]


def _pooled(result: ConditionResult, field: str) -> str:
    count = result.breakdown and result.breakdown.pooled.get(field)
    return f" The {count:,} rarest are pooled as {OTHERS}." if count else ""


def _percent_right(result: ConditionResult, verdict: str) -> str:
    return "% of states right" if result.reply else f"% right over rows{result.under(verdict)}"


def _mistakes(found: Breakdown, result: ConditionResult) -> Table:
    rows: list[list[Cell]] = [[str(each), each.rows] for each in found.mistakes]
    wrong = result.strict.all.n - result.strict.all.count
    what = "states" if result.reply else "answers"
    caption = f"Of the {wrong:,} wrong {what}{result.under('strict')}. One can have several."
    return Table("mistakes", "The most common mistakes", caption, ("mistake", "rows"), rows)


def _groups(found: Breakdown, result: ConditionResult) -> Table:
    rows: list[list[Cell]] = [
        [group, each.due, each.errors.games, each.errors.over_rows, each.errors.mean_over_games]
        for group, each in found.groups.items()
    ]
    caption = (
        f"% of the changes due that were not made exactly, with {result.unit.intervals}. The "
        "grouping is model-labelled."
    )
    header = ("group", "changes", "games", "over changes", "mean over games")
    return Table("groups", "Error rate by group of properties", caption, header, rows)


def _changes(
    key: str, title: str, label: str, counts: Mapping[str, ChangeCounts], result: ConditionResult
) -> Table:
    rows: list[list[Cell]] = [
        [name, each.due, *(getattr(each, k) / each.due for k in OUTCOMES), each.errors.over_rows]
        for name, each in counts.items()
    ]
    caption = (
        f"% of the changes that should have been made{result.under('strict')}. Errors have "
        f"{result.unit.intervals}, which are wide where few {result.unit.plural} have the change."
        f"{_pooled(result, key)}"
    )
    table = Table(key, title, caption, (label, "changes", *OUTCOMES.values(), "errors"), rows)
    if any(each.unreadable for each in counts.values()):
        return table
    return without_columns(table, [OUTCOMES["unreadable"]])


def _undue_rows(found: Breakdown, result: ConditionResult) -> Table:
    rows: list[list[Cell]] = [
        [kind, rate.n, rate.count, rate.over_rows, rate.mean_over_games]
        for kind, rate in structs.asdict(found.undue_rows).items()
        if rate.n
    ]
    caption = (
        "% of readable answers that change something that should stay, with "
        f"{result.unit.intervals}."
    )
    header = ("kind", "readable answers", "with such a change", "over rows", "mean over games")
    table = Table("undue", "Changes made where none was due", caption, header, rows)
    return table if any(row[-1] for row in rows) else without_columns(table, header[-1:])


def _undue_changes(found: Breakdown, result: ConditionResult) -> Table:
    rows: list[list[Cell]] = [[key, count] for key, count in found.undue_changes.items()]
    caption = f"Counts of changes.{_pooled(result, 'undue_changes')}"
    if len(rows) > (result.domain.most_names or _MOST_UNDUE):
        caption += f" The {_MOST_UNDUE} most common of {len(rows):,}; CSV and JSON have them all."
        rows = rows[:_MOST_UNDUE]
    return Table("undue-keys", "What was changed without cause", caption, ("change", "times"), rows)


def _accuracies(found: Breakdown, verdict: str, result: ConditionResult) -> Iterator[Table]:
    def table(key: str, label: str, lines: list[tuple[str, Rates]], intervals: str) -> Table:
        rows: list[list[Cell]] = [
            [name, r.dynamic.n, r.dynamic.over_rows, r.static.n, r.static.over_rows]
            for name, r in lines
        ]
        caption = f"{_percent_right(result, verdict)}, with {intervals}"
        return Table(key, f"Accuracy by {label}", caption, (label, *RATE_COLUMNS), rows)

    across = f"{result.unit.intervals}."
    if len(found.by_game) > 1:
        within = "95% intervals within the game." if result.unit.name == "games" else across
        worlds = list(found.by_game.items())
        yield table("games", result.domain.world_noun, worlds, within + _pooled(result, "by_game"))
    verbs = sorted(
        found.by_verb.items(), key=lambda v: (v[0] == OTHERS, -v[1].dynamic.n - v[1].static.n)
    )
    if result.task == "tick":
        across += " The verb is that of the action before the tick."
    yield table("verbs", result.domain.action_noun, verbs, across + _pooled(result, "by_verb"))


def _by_size(found: Breakdown, verdict: str, result: ConditionResult) -> Table:
    rows: list[list[Cell]] = [[name, r.n, r.units, r.over_rows] for name, r in by_size(result)]
    caption = f"{_percent_right(result, verdict)}, with {result.unit.intervals}."
    if found.part:
        meanings = (_ONE_CHANGE[part] for part in found.part.split(" or "))
        caption += f" A change is {' or '.join(meanings)}."
    return Table("sizes", BY_SIZE, caption, ("changes", "rows", result.unit.plural, "right"), rows)

"""The tables that break one condition down."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct, structs

from nextstate.reports.figures.breakdown import OTHERS, Breakdown, Fates, property_order
from nextstate.reports.figures.groups import group_of
from nextstate.reports.figures.results import ConditionResult, Report
from nextstate.reports.statistics.intervals import Rate
from nextstate.reports.tables.headline import FUNCTIONS, answered
from nextstate.util.display.table import Cell, Table, without_columns
from nextstate.util.generic import grouped

FATES = {
    "right": "right",
    "wrong": "wrong value",
    "unaltered": "left unaltered",
    "unreadable": "no prediction",
}
"""The parts of a bar in Figure 2."""
FIGURE_2 = "Figure 2: what became of each property that should change"
BY_SIZE = "Accuracy by how many things change"

_ONE = {
    "property": "one property of one object, or an object created or removed",
    "predicate": "a fact added or removed",
    "path": "a value that is set, added or removed",
}
_OTHER_CHANGES = "Objects created or removed, names and progress"
_MOST_UNDUE = 20
_WITHIN = "95% intervals within the game."


class Figure2(Struct, frozen=True):
    """F, F_act and F_env side by side, for one simulator, answer form and source of rules.

    A log has its like, under another title and without `groups`.
    """

    title: str
    subject: str
    places: dict[str, int]
    """Each panel's condition, by its position in `Report.conditions`."""
    properties: Sequence[str]
    panels: dict[str, dict[str, Fates]]
    groups: dict[str, str]


def subject(result: ConditionResult) -> str:
    """What a breakdown is about. The condition leads, as a narrow menu cuts off the end."""
    return f"{result.condition}: {result.simulator} on {result.scope}"


def figures_2(report: Report) -> Iterator[Figure2]:
    """A Figure 2 for each setting in which any part of a state should change."""
    settings = grouped(
        answered(report), lambda r: (r.simulator, r.data, r.answer, r.rules, not r.shapes)
    )
    for (simulator, data, answer, rules, games), results in settings.items():
        panels, places, heading = {}, {}, ""
        for result in results:
            if result.breakdown and result.breakdown.properties:
                title = f"{FUNCTIONS[result.task]} ({result.task})" if games else result.task
                panels[title] = result.breakdown.properties
                places[title] = report.conditions.index(result)
                heading = _parts_title(result.breakdown, games)
        if panels:
            names = list(dict.fromkeys(name for panel in panels.values() for name in panel))
            names.sort(key=property_order if games else OTHERS.__eq__)
            shown = (report.conditions[place] for place in places.values())
            scope = next((r.scope for r in shown if not r.whole), data)
            about = f"{simulator} on {scope}, answer {answer}, rules {rules}"
            groups = {name: group_of(name) for name in names if games}
            yield Figure2(heading, about, places, names, panels, groups)


def detail_tables(result: ConditionResult, verdict: str) -> list[Table]:
    """A condition's breakdowns, less those that would be empty."""
    found, games = result.breakdown, not result.shapes
    if found is None:
        return []
    others = _OTHER_CHANGES if games else "Rewards and endings"
    tables = [
        _mistakes(found, result),
        _groups(found, result),
        _fates("properties", _parts_title(found, games), found.part, found.properties, result),
        _fates("objects", others, "change", found.other_changes, result),
        *_undue(found, result),
        *_accuracies(found, verdict, result),
        _by_changes(found, verdict, result),
    ]
    return [table for table in tables if table.rows]


def by_size(result: ConditionResult) -> list[tuple[str, Rate]]:
    """Accuracy by how many things change. Rows with no change of state may still be dynamic."""
    only = "0, but progress" if not result.shapes else "0, but a reward or an ending"
    return [
        (only if name == "0" and dynamic else name, rate)
        for name, rates in (result.breakdown.by_changes if result.breakdown else {}).items()
        for dynamic, rate in ((False, rates.static), (True, rates.dynamic))
        if rate.n
    ]


def _parts_title(found: Breakdown, games: bool) -> str:
    return FIGURE_2 if games else f"What became of the changes due, by {found.part}"


def _pooled(result: ConditionResult, field: str) -> str:
    count = result.breakdown and result.breakdown.pooled.get(field)
    return f" The {count:,} rarest are pooled as {OTHERS}." if count else ""


def _right(result: ConditionResult, verdict: str) -> str:
    return "% right over rows" + ("" if result.shapes else f", verdict {verdict}")


def _mistakes(found: Breakdown, result: ConditionResult) -> Table:
    rows: list[list[Cell]] = [[str(each), each.rows] for each in found.mistakes]
    caption = (
        f"Of the {result.strict.all.n - result.strict.all.count:,} wrong answers"
        f"{'' if result.shapes else ' under strict'}. One can have several mistakes."
    )
    return Table("mistakes", "The commonest mistakes", caption, ("mistake", "rows"), rows)


def _groups(found: Breakdown, result: ConditionResult) -> Table:
    rows: list[list[Cell]] = [
        [group, f.due, f.errors.games, f.errors.over_rows, f.errors.mean_over_games]
        for group, f in found.groups.items()
    ]
    caption = (
        f"% of the changes due that were not made exactly, with {result.intervals}. The "
        "grouping is model-labelled."
    )
    header = ("group", "changes", "games", "over changes", "mean over games")
    return Table("groups", "Error rate by group of properties", caption, header, rows)


def _fates(
    key: str, title: str, label: str, fates: Mapping[str, Fates], result: ConditionResult
) -> Table:
    rows: list[list[Cell]] = [
        [name, f.due, *(getattr(f, k) / f.due for k in FATES), f.errors.over_rows]
        for name, f in fates.items()
    ]
    caption = (
        f"% over the changes due{'' if result.shapes else ', compared as strict does'}. Errors "
        f"have {result.intervals}, which are wide where few {result.unit.name} have the change."
        f"{_pooled(result, key)}"
    )
    header = (label, "n", *FATES.values(), "errors")
    dropped = [] if any(f.unreadable for f in fates.values()) else [FATES["unreadable"]]
    return without_columns(Table(key, title, caption, header, rows), dropped)


def _undue(found: Breakdown, result: ConditionResult) -> Iterator[Table]:
    rows: list[list[Cell]] = [
        [kind, rate.n, rate.count, rate.over_rows, rate.mean_over_games]
        for kind, rate in structs.asdict(found.undue_rows).items()
        if rate.n
    ]
    caption = (
        f"% of readable answers that change something that should stay, with {result.intervals}."
    )
    header = ("rows", "n", "answers", "over rows", "mean over games")
    table = Table("undue", "Changes made where none was due", caption, header, rows)
    yield without_columns(table, header[-1:] if result.shapes else ())
    counts: list[list[Cell]] = [[key, count] for key, count in found.undue_changes.items()]
    title = "What was changed without cause"
    caption = f"Counts of changes.{_pooled(result, 'undue_changes')}"
    if len(counts) > _MOST_UNDUE and not result.shapes:
        caption += f" The commonest {_MOST_UNDUE} of {len(counts):,}; CSV and JSON have them all."
        counts = counts[:_MOST_UNDUE]
    yield Table("undue-keys", title, caption, ("change", "times"), counts)


def _accuracies(found: Breakdown, verdict: str, result: ConditionResult) -> Iterator[Table]:
    verbs = sorted(
        found.by_verb.items(), key=lambda v: (v[0] == OTHERS, -v[1].dynamic.n - v[1].static.n)
    )
    worlds, across = list(found.by_game.items()), f"{result.intervals}."
    if result.shapes:
        views = [
            ("games", "world", worlds * (len(worlds) > 1), across + _pooled(result, "by_game")),
            ("verbs", "action", verbs, across + _pooled(result, "by_verb")),
        ]
    else:
        tick = " The verb is that of the action before the tick." * (result.task == "tick")
        views = [
            ("games", "game", worlds, _WITHIN if result.unit.name == "games" else across),
            ("verbs", "verb", verbs, across + tick),
        ]
    for key, label, lines, intervals in views:
        rows: list[list[Cell]] = [
            [name, r.dynamic.n, r.dynamic.over_rows, r.static.n, r.static.over_rows]
            for name, r in lines
        ]
        caption = f"{_right(result, verdict)}, with {intervals}"
        header = (label, "n", "dynamic", "n", "static")
        yield Table(key, f"Accuracy by {label}", caption, header, rows)


def _by_changes(found: Breakdown, verdict: str, result: ConditionResult) -> Table:
    rows: list[list[Cell]] = [[name, r.n, r.units, r.over_rows] for name, r in by_size(result)]
    caption = f"{_right(result, verdict)}, with {result.intervals}."
    if found.part:
        caption += f" A change is {' or '.join(_ONE[part] for part in found.part.split(' or '))}."
    return Table("sizes", BY_SIZE, caption, ("changes", "n", result.unit.name, "right"), rows)

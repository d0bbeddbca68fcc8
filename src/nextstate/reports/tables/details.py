"""The tables that break one condition down."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct, structs

from nextstate.display.table import INTERVALS, Cell, Table, without_columns
from nextstate.generic import grouped
from nextstate.reports.figures.breakdown import Breakdown, Fates, property_order
from nextstate.reports.figures.results import ConditionResult, Report
from nextstate.reports.tables.headline import FUNCTIONS, answered

FATES = {
    "right": "right",
    "wrong": "wrong value",
    "unaltered": "left unaltered",
    "unreadable": "no prediction",
}
"""The parts of a bar in Figure 2."""
FIGURE_2 = "Figure 2: what became of each property that should change"

_OTHER_CHANGES = "Objects created or removed, names and progress"
_MOST_UNDUE = 20


class Figure2(Struct, frozen=True):
    """F, F_act and F_env side by side, for one simulator, answer form and source of rules."""

    subject: str
    places: dict[str, int]
    """Each panel's condition, by its position in `Report.conditions`."""
    properties: Sequence[str]
    panels: dict[str, dict[str, Fates]]


def subject(result: ConditionResult) -> str:
    """What a breakdown is about. The condition leads, as a narrow menu cuts off the end."""
    return f"{result.condition}: {result.simulator} on {result.scope}"


def figures_2(report: Report) -> Iterator[Figure2]:
    """A Figure 2 for each setting in which any property should change."""
    settings = grouped(answered(report), lambda r: (r.simulator, r.data, r.answer, r.rules))
    for (simulator, data, answer, rules), results in settings.items():
        panels, places = {}, {}
        for result in results:
            if result.breakdown and result.breakdown.properties:
                title = f"{FUNCTIONS[result.task]} ({result.task})"
                panels[title] = result.breakdown.properties
                places[title] = report.conditions.index(result)
        if panels:
            names = sorted({n for panel in panels.values() for n in panel}, key=property_order)
            shown = (report.conditions[place] for place in places.values())
            scope = next((r.scope for r in shown if not r.whole), data)
            about = f"{simulator} on {scope}, answer {answer}, rules {rules}"
            yield Figure2(about, places, names, panels)


def detail_tables(result: ConditionResult, verdict: str) -> list[Table]:
    """A condition's breakdowns, less those that would be empty."""
    found = result.breakdown
    if found is None:
        return []
    tables = [
        _groups(found),
        _fates("properties", FIGURE_2, "property", found.properties),
        _fates("objects", _OTHER_CHANGES, "change", found.other_changes),
        *_undue(found),
        *_accuracies(found, verdict, result.task),
    ]
    return [table for table in tables if table.rows]


def _groups(found: Breakdown) -> Table:
    rows: list[list[Cell]] = [
        [group, f.due, f.errors.games, f.errors.over_rows, f.errors.mean_over_games]
        for group, f in found.groups.items()
    ]
    caption = (
        f"% of the changes due that were not made exactly, with {INTERVALS}. The grouping is "
        "model-labelled."
    )
    header = ("group", "changes", "games", "over changes", "mean over games")
    return Table("groups", "Error rate by group of properties", caption, header, rows)


def _fates(key: str, title: str, label: str, fates: Mapping[str, Fates]) -> Table:
    rows: list[list[Cell]] = [
        [name, f.due, *(getattr(f, k) / f.due for k in FATES), f.errors.over_rows]
        for name, f in fates.items()
    ]
    caption = (
        f"% over the changes due, compared as strict does. Errors have {INTERVALS}, which are "
        "wide where few games have the change."
    )
    header = (label, "n", *FATES.values(), "errors")
    dropped = [] if any(f.unreadable for f in fates.values()) else [FATES["unreadable"]]
    return without_columns(Table(key, title, caption, header, rows), dropped)


def _undue(found: Breakdown) -> Iterator[Table]:
    rows: list[list[Cell]] = [
        [kind, rate.n, rate.count, rate.over_rows, rate.mean_over_games]
        for kind, rate in structs.asdict(found.undue_rows).items()
        if rate.n
    ]
    caption = f"% of readable answers that change something that should stay, with {INTERVALS}."
    header = ("rows", "n", "answers", "over rows", "mean over games")
    yield Table("undue", "Changes made where none was due", caption, header, rows)
    counts: list[list[Cell]] = [[key, count] for key, count in found.undue_changes.items()]
    title = "What was changed without cause"
    caption = "Counts of changes."
    if len(counts) > _MOST_UNDUE:
        caption += f" The commonest {_MOST_UNDUE} of {len(counts):,}; CSV and JSON have them all."
    yield Table("undue-keys", title, caption, ("change", "times"), counts[:_MOST_UNDUE])


def _accuracies(found: Breakdown, verdict: str, task: str) -> Iterator[Table]:
    verbs = sorted(found.by_verb.items(), key=lambda verb: -verb[1].dynamic.n - verb[1].static.n)
    tick = " The verb is that of the action before the tick." if task == "tick" else ""
    for label, lines, intervals in (
        ("game", list(found.by_game.items()), "95% intervals within the game."),
        ("verb", verbs, f"{INTERVALS}.{tick}"),
    ):
        rows: list[list[Cell]] = [
            [name, r.dynamic.n, r.dynamic.over_rows, r.static.n, r.static.over_rows]
            for name, r in lines
        ]
        caption = f"% right over rows, verdict {verdict}, with {intervals}"
        header = (label, "n", "dynamic", "n", "static")
        yield Table(f"{label}s", f"Accuracy by {label}", caption, header, rows)

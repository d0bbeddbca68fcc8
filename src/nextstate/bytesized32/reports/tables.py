"""The paper's Tables 2 and 3, as means over games, beside its figures for GPT-4.

Those are percentages from published summaries of Wang et al. (ACL 2024). A cell that the summaries
lack is absent.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

from nextstate.evaluate.one_step.summary import ROW_KINDS
from nextstate.reports.figures.clusters import RatesByKind, intervals_across
from nextstate.reports.figures.conditions import ConditionResult
from nextstate.util.display.table import BASELINE, Cell, Table
from nextstate.util.generic import grouped

PUBLISHED_VERDICT = "paper"
_COLUMNS = [(task, form) for task in ("full", "action", "tick") for form in ("state", "diff")]
_TABLE_2 = {
    ("llm", "dynamic"): (59.0, 59.5, 76.1, 75.2, 44.1, 49.7),
    ("human", "dynamic"): (59.9, 51.6, 77.1, 68.4, 38.6, 22.2),
    ("human", "static"): (63.5, 73.9, 77.5, 90.2, 73.8, 92.3),
    ("none", "dynamic"): (54.1, 52.2, 70.8, 67.7, 24.4, 22.3),
}
_TABLE_3 = {"llm": 92.1, "none": 61.5}

RULES = ("llm", "human", "none")
"""The sources of rules that the paper tried, in its order."""
FUNCTIONS = {"full": "F", "action": "F_act", "tick": "F_env", "score": "F_R"}
"""The paper's name for each task."""

_Results = Sequence[ConditionResult]


def rules_order(source: str) -> int:
    """Other sources come before the paper's."""
    return RULES.index(source) if source in RULES else -1


def published(task: str, answer: str, source: str) -> dict[str, float]:
    """The shares for a condition, by kind of row: `dynamic` and `static`, or `all` for `score`."""
    if task == "score":
        found = {"all": _TABLE_3[source]} if source in _TABLE_3 else {}
    else:
        column = _COLUMNS.index((task, answer))
        found = {rows: line[column] for (rules, rows), line in _TABLE_2.items() if rules == source}
    return {rows: round(percent / 100, 3) for rows, percent in found.items()}


def paper_tables(results: _Results, verdict: str, full: bool) -> Iterator[Table]:
    """GPT-4's figures get tables of their own, unless the chosen verdict is theirs."""
    with_table_2 = full or not _repeats_accuracy(results, verdict)
    for scope, alike in grouped(results, lambda result: result.scope).items():
        views = {PUBLISHED_VERDICT: [result for result in alike if result.comparable]}
        views.pop(verdict, None)
        for name, shown in ({verdict: alike} | views).items():
            shown = sorted(shown, key=lambda result: rules_order(result.rules))
            states = [result for result in shown if result.task != "score"]
            if states and with_table_2:
                yield _table_2(scope, states, name)
            if scores := [result for result in shown if result.task == "score"]:
                yield _table_3(scope, scores, name)


def _repeats_accuracy(results: _Results, verdict: str) -> bool:
    """As in a tiny sample, where the mean over games is the figure over rows."""
    rates = [getattr(result.accuracy(verdict), kind) for result in results for kind in ROW_KINDS]
    return (
        len({result.condition for result in results}) == 1
        and not any(result.comparable for result in results)
        and all(rate.n == rate.games or rate.over_rows == rate.mean_over_games for rate in rates)
    )


def _table_2(scope: str, results: _Results, verdict: str) -> Table:
    tasks = [task for task in FUNCTIONS if any(result.task == task for result in results)]
    asked = {(result.task, result.answer) for result in results}
    columns = [(t, form) for t in tasks for form in ("state", "diff") if (t, form) in asked]
    several = len({result.simulator for result in results}) > 1
    baselines = {
        (result.task, kind, _mean(result.copy[verdict], kind))
        for result in results
        for kind in ROW_KINDS
        if getattr(result.copy[verdict], kind).n
    }
    one_baseline = len(baselines) == len({(task, kind) for task, kind, _ in baselines})

    def line(
        members: Iterable[ConditionResult], cell: Callable[[ConditionResult], Cell]
    ) -> list[Cell]:
        found = {(r.task, r.answer): cell(r) for r in members if cell(r) is not None}
        return [found.get(column) for column in columns]

    def baseline(members: Iterable[ConditionResult], kind: str) -> list[Cell]:
        return [BASELINE, *line(members, lambda r: _mean(r.copy[verdict], kind))]

    def lines(members: _Results, kind: str) -> Iterator[list[Cell]]:
        for name, own in grouped(members, lambda r: r.simulator).items():
            cells = line(own, lambda r: getattr(r.accuracy(verdict), kind).mean_over_games)
            if any(cells):
                yield [name if several else "this run", *cells]
                if not one_baseline:
                    yield baseline(own, kind)
        if comparable := _comparable(members, verdict):
            yield [
                comparable[0].domain.published_label,
                *line(comparable, lambda r: r.published.get(kind)),
            ]

    by_rules = grouped(results, lambda result: result.rules)
    rows: list[list[Cell]] = []
    for kind in sorted({kind for _, kind, _ in baselines}):
        for rules, members in by_rules.items():
            rows += [[kind, rules, *cells] for cells in lines(members, kind)]
        if one_baseline:
            rows.append([kind, "any" if len(by_rules) > 1 else rules, *baseline(results, kind)])
    header = ["kind", "rules", "simulator", *(f"{FUNCTIONS[t]} {form}" for t, form in columns)]
    names = ", ".join(f"{FUNCTIONS[task]} is task {task}" for task in tasks)
    caption = f"{_caption(results, verdict)} A column is a task and an answer form: {names}."
    title = _title("Table 2: the next state", scope, results, verdict)
    return Table("table-2", title, caption, header, rows, 3)


def _table_3(scope: str, results: _Results, verdict: str) -> Table:
    kinds = (*ROW_KINDS, "all")
    several = len({result.simulator for result in results}) > 1
    both_forms = len({result.answer for result in results}) > 1
    one_baseline = len({result.copy[verdict] for result in results}) == 1

    def baseline(result: ConditionResult) -> list[Cell]:
        return [BASELINE, *(_mean(result.copy[verdict], kind) for kind in kinds)]

    rows: list[list[Cell]] = []
    for rules, members in grouped(results, lambda result: result.rules).items():
        for result in members:
            name = result.simulator if several else "this run"
            if both_forms:
                name += f" ({result.answer})"
            own = result.accuracy(verdict)
            rows.append([rules, name, *(getattr(own, kind).mean_over_games for kind in kinds)])
            if not one_baseline:
                rows.append([rules, *baseline(result)])
        if comparable := _comparable(members, verdict):
            label = comparable[0].domain.published_label
            rows.append([rules, label, *map(comparable[0].published.get, kinds)])
    if one_baseline:
        rows.append(["any", *baseline(results[0])])
    title = _title("Table 3: game progress", scope, results, verdict)
    header = ("rules", "simulator", *ROW_KINDS, "all rows")
    return Table("table-3", title, _caption(results, verdict), header, rows, 2)


def _comparable(results: _Results, verdict: str) -> _Results:
    return [result for result in results if result.comparable and verdict == PUBLISHED_VERDICT]


def _title(start: str, scope: str, results: _Results, verdict: str) -> str:
    names = {result.simulator for result in results}
    who = f", {names.pop()}" if len(names) == 1 else ""
    beside = ", beside GPT-4" if _comparable(results, verdict) else ""
    return f"{start}{who} on {scope}{beside}"


def _caption(results: _Results, verdict: str) -> str:
    intervals = intervals_across(result.unit for result in results)
    return (
        f"% right, mean over games, verdict {verdict}, with {intervals}. The layout is that of the "
        "ByteSized32 paper."
    )


def _mean(rates: RatesByKind, kind: str) -> float | None:
    share = getattr(rates, kind).mean_over_games
    return share.value if share else None

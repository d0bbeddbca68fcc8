"""The tables that open a report: accuracy, the paper's Tables 2 and 3, lost answers and cost."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from nextstate.bytesized32 import published
from nextstate.core.tasks import TASKS
from nextstate.reports.figures.replies import Overlap, in_text
from nextstate.reports.figures.results import ConditionResult, Report
from nextstate.reports.figures.units import Rates, intervals_of
from nextstate.reports.statistics.intervals import Rate
from nextstate.util.display.table import BASELINE, Cell, Share, Table, without_columns
from nextstate.util.generic import grouped

_TASK_ORDER: list[str] = list(TASKS)

FUNCTIONS = {"full": "F", "action": "F_act", "tick": "F_env", "score": "F_R"}
"""The paper's name for each task."""
GPT_4 = "GPT-4, published"
COMMONEST = "commonest reply"

_KINDS = ("dynamic", "static")


def answered(report: Report) -> list[ConditionResult]:
    """The conditions that have any answer, by task."""
    found = [result for result in report.conditions if result.strict.all.n]
    return sorted(found, key=lambda result: _TASK_ORDER.index(result.task))


def by_scope(report: Report) -> list[tuple[str, list[ConditionResult]]]:
    """The conditions that can share a table or a chart, after the rows that they are about."""
    groups = grouped(answered(report), lambda r: (r.scope, r.intervals, r.word_f1 is None))
    return [(results[0].scope, results) for results in groups.values()]


def overview(report: Report) -> Iterator[Table]:
    """Each simulator and condition over rows, beside what copying scores on the same rows."""
    for scope, results in by_scope(report):
        header = ["condition", "simulator", "n", "dynamic", "n", "static"]
        header += ["F1 dynamic", "F1 static"] * (results[0].word_f1 is not None)
        rows = list(_overview_lines(results, report.verdict))
        title, dropped = f"Accuracy on {scope}", []
        if len({result.condition for result in results}) == 1:
            title, dropped = f"{title}, {results[0].condition}", ["condition"]
        elif len({result.simulator for result in results}) == 1:
            title, dropped = f"Accuracy of {results[0].simulator} on {scope}", ["simulator"]
            rows = [[row[1], *row[1:]] if row[1] in (BASELINE, COMMONEST) else row for row in rows]
        caption = _overview_caption(results, report.verdict)
        yield without_columns(Table("accuracy", title, caption, header, rows, 2), dropped)


def _overview_caption(results: Sequence[ConditionResult], verdict: str) -> str:
    first, kinds = results[0], "Something changes in a dynamic row, and nothing in a static one."
    if not first.shapes:
        return f"% right over rows, verdict {verdict}, with {first.intervals}. {kinds}"
    units = first.unit.in_words(counted=len({r.unit.count for r in results}) == 1)
    start = f"% right over rows, with 95% intervals across {units}."
    if first.word_f1 is None:
        return f"{start} A row is dynamic if copying it, with no reward and no ending, is wrong."
    if not all(in_text(shape) for r in results for shape in r.shapes.values()):
        start += f" {kinds} F1 and the commonest reply are of the worlds of text alone."
    else:
        start += " A row is dynamic unless its reply repeats the last."
    return (
        f"{start} F1 is the mean word F1, in %. Each world's commonest reply is taken from the "
        "judged rows themselves, which flatters it."
    )


def _overview_lines(results: Sequence[ConditionResult], verdict: str) -> Iterator[list[Cell]]:
    def f1(found: Overlap | None) -> list[Share | None]:
        return [found.dynamic, found.static] if found else []

    def plain(rates: Rates, found: Overlap | None) -> list[Cell]:
        shares = rates.dynamic.n, _share(rates.dynamic), rates.static.n, _share(rates.static)
        return [*shares, *(share and share.value for share in f1(found))]

    ordered = sorted(
        results, key=lambda r: (_TASK_ORDER.index(r.task), _rules_order(r), r.answer == "diff")
    )
    same_rows = grouped(ordered, lambda r: (r.task, r.copy[verdict], r.copy_word_f1))
    baselines = {(_share(copy.dynamic), _share(copy.static)) for _, copy, _ in same_rows}
    one_baseline = len(same_rows) > 1 and len(baselines) == 1 and not results[0].word_f1
    for (task, copy, copy_f1), alike in same_rows.items():
        for result in alike:
            own = result.accuracy(verdict)
            cells = own.dynamic.n, own.dynamic.over_rows, own.static.n, own.static.over_rows
            yield [result.condition, result.simulator, *cells, *f1(result.word_f1)]
        if not one_baseline and all(result.simulator != "copy" for result in alike):
            yield [task, BASELINE, *plain(copy, copy_f1)]
        if common := alike[0].commonest:
            yield [task, COMMONEST, *plain(common.strict, common.word_f1)]
    if one_baseline:
        dynamic, static = baselines.pop()
        yield ["any", BASELINE, "", dynamic, "", static]


def paper_tables(report: Report) -> Iterator[Table]:
    """Tables 2 and 3. GPT-4's figures get tables of their own unless the verdict is `paper`."""
    of_games = (result for result in answered(report) if not result.shapes)
    for scope, results in grouped(of_games, lambda r: r.scope).items():
        views = [(report.verdict, results)]
        if report.verdict != "paper":
            views.append(("paper", [result for result in results if result.comparable]))
        for verdict, shown in views:
            if states := [result for result in shown if result.task != "score"]:
                yield _table_2(scope, states, verdict)
            if scores := [result for result in shown if result.task == "score"]:
                yield _table_3(scope, scores, verdict)


def unread(report: Report, by_condition: bool) -> Iterator[Table]:
    """The answers that held no prediction, and the rows that got no answer."""
    rows: list[list[Cell]] = []
    ordered = sorted(report.conditions, key=lambda r: _TASK_ORDER.index(r.task))
    lines = grouped(ordered, lambda r: (r.simulator, r.data, r.condition if by_condition else ""))
    for names, alike in lines.items():
        each = (
            (r.rows, r.unreadable, r.refused, r.cut_off, r.too_long, r.crashed, r.failed)
            for r in alike
        )
        asked, *counts = map(sum, zip(*each, strict=True))
        if any(counts):
            rows.append([*names, asked, *counts])
    kinds = ("unreadable", "refused", "cut off", "too long", "crashed", "unanswered")
    dropped = [kind for n, kind in enumerate(kinds, 4) if not any(row[n] for row in rows)]
    labels = ("simulator", "data", "condition")
    dropped += [label for n, label in enumerate(labels) if len({key[n] for key in lines}) == 1]
    if rows:
        caption = "Counts. An unanswered row is in no figure, and the others count as wrong."
        table = Table("unread", "No prediction", caption, (*labels, "asked", *kinds), rows, 3)
        yield without_columns(table, dropped)


def spending(report: Report) -> Iterator[Table]:
    """What each run has paid for."""
    rows: list[list[Cell]] = []
    for run in report.runs:
        usage = run.usage
        if usage.input_tokens or usage.output_tokens or usage.cost:
            cost = "unknown" if usage.cost is None else f"${usage.cost:,.4f}"
            tokens = usage.input_tokens, usage.cached_tokens, usage.output_tokens
            name = run.simulator if run.kind == "run" else f"{run.simulator} ({run.kind})"
            if sum((r.simulator, r.kind) == (run.simulator, run.kind) for r in report.runs) > 1:
                name += f" [{Path(run.folder).name}]"
            rows.append([name, *tokens, usage.reasoning_tokens, cost])
    if rows:
        header = ("run", "input", "cached", "output", "reasoning", "cost")
        caption = (
            "What each run paid itself, so without reused replies. Input includes cached tokens."
        )
        table = Table("cost", "Tokens and cost", caption, header, rows)
        yield without_columns(table, [] if any(row[4] for row in rows) else ["reasoning"])


def notes(report: Report) -> list[str]:
    """What a reader must know before quoting a figure. What holds for every run is said once."""
    runs_of = defaultdict(list)
    for run in report.runs:
        for note in run.notes:
            runs_of[note].append(run.simulator)
    found = [
        note if len(names) == len(report.runs) else f"{', '.join(dict.fromkeys(names))}: {note}"
        for note, names in runs_of.items()
    ]
    for (scope, _), alike in grouped(answered(report), lambda r: (r.scope, r.task)).items():
        note = f"The runs on {scope} do not all hold the same rows."
        if len({result.rows_digest for result in alike}) > 1 and note not in found:
            found.append(note)
    found += dict.fromkeys(_log_notes(answered(report)))
    units = [r.unit for r in report.rollouts] + [r.unit for r in report.plans]
    units += [r.unit for r in answered(report)] + [r.unit for r in report.rankings]
    found += dict.fromkeys(filter(None, (unit.caveat() for unit in units)))
    if any(result.comparable for result in report.conditions):
        found.append(
            f"GPT-4 is {published.MODEL} in Wang et al. (2024), as published summaries give it; a "
            "dash is a figure that they lack. The prompts differ, so this is no replication."
        )
    elif any(result.data == "official" and not result.shapes for result in report.conditions):
        found.append(
            "GPT-4's published figures are left out: they compare only with all the official "
            "rows, under the rules human, llm or none."
        )
    return found


def _log_notes(results: Sequence[ConditionResult]) -> Iterator[str]:
    for scope, alike in grouped((r for r in results if r.shapes), lambda r: r.scope).items():
        shapes = {item for result in alike for item in result.shapes.items()}
        if len(shapes) > len(dict(shapes)):
            yield (
                f"The runs on {scope} were judged under different --shape or --unordered, so "
                "their figures do not compare."
            )
        differ = len({result.ceiling for result in alike}) > 1
        by_task = len({(r.task, r.ceiling) for r in alike}) == len({r.task for r in alike})
        for result in alike:
            whose = f"task {result.task}" if by_task else f"{result.simulator}, {result.condition}"
            name = f"{scope} ({whose})" if differ else scope
            yield from filter(None, [result.ceiling and result.ceiling.in_words(name)])


def _table_2(scope: str, results: Sequence[ConditionResult], verdict: str) -> Table:
    columns = sorted(
        {(r.task, r.answer) for r in results},
        key=lambda c: (_TASK_ORDER.index(c[0]), c[1] == "diff"),
    )

    def line(
        members: Iterable[ConditionResult], cell: Callable[[ConditionResult], Cell]
    ) -> list[Cell]:
        found = {(r.task, r.answer): value for r in members if (value := cell(r)) is not None}
        return [found.get(column) for column in columns]

    def lines(members: Sequence[ConditionResult], kind: str) -> Iterator[list[Cell]]:
        for name, own in grouped(members, lambda r: r.simulator).items():
            cells = line(own, lambda r: getattr(r.accuracy(verdict), kind).mean_over_games)
            if any(cells):
                yield [name if several else "this run", *cells]
                if not one_baseline:
                    yield baseline(own, kind)
        if verdict == "paper" and (comparable := [r for r in members if r.comparable]):
            yield [GPT_4, *line(comparable, lambda r: r.published.get(kind))]

    def baseline(members: Iterable[ConditionResult], kind: str) -> list[Cell]:
        return [BASELINE, *line(members, lambda r: _mean(getattr(r.copy[verdict], kind)))]

    several = len({r.simulator for r in results}) > 1
    baselines = {
        (r.task, kind, share)
        for r in results
        for kind in _KINDS
        if (share := _mean(getattr(r.copy[verdict], kind))) is not None
    }
    one_baseline = len(baselines) == len({(task, kind) for task, kind, _ in baselines})
    by_rules = grouped(sorted(results, key=_rules_order), lambda r: r.rules)
    rows: list[list[Cell]] = []
    for kind in sorted({kind for _, kind, _ in baselines}):
        for rules, members in by_rules.items():
            rows += [[kind, rules, *cells] for cells in lines(members, kind)]
        if one_baseline:
            rows.append([kind, "any" if len(by_rules) > 1 else rules, *baseline(results, kind)])
    header = ["rows", "rules", "simulator", *(f"{FUNCTIONS[t]} {form}" for t, form in columns)]
    title = _title("Table 2: the next state", scope, results, verdict)
    return Table("table-2", title, _mean_caption(verdict, results), header, rows, 3)


def _table_3(scope: str, results: Sequence[ConditionResult], verdict: str) -> Table:
    kinds = (*_KINDS, "all")
    several = len({r.simulator for r in results}) > 1
    forms = len({r.answer for r in results}) > 1
    one_baseline = len({r.copy[verdict] for r in results}) == 1

    def baseline(result: ConditionResult) -> list[Cell]:
        return [BASELINE, *(_mean(getattr(result.copy[verdict], kind)) for kind in kinds)]

    rows: list[list[Cell]] = []
    for rules, members in grouped(sorted(results, key=_rules_order), lambda r: r.rules).items():
        for r in members:
            name = (r.simulator if several else "this run") + (f" ({r.answer})" if forms else "")
            own = r.accuracy(verdict)
            rows.append([rules, name, *(getattr(own, kind).mean_over_games for kind in kinds)])
            if not one_baseline:
                rows.append([rules, *baseline(r)])
        if verdict == "paper" and (comparable := [r for r in members if r.comparable]):
            rows.append([rules, GPT_4, *map(comparable[0].published.get, kinds)])
    if one_baseline:
        rows.append(["any", *baseline(results[0])])
    title = _title("Table 3: game progress", scope, results, verdict)
    header = ("rules", "simulator", *_KINDS, "all rows")
    return Table("table-3", title, _mean_caption(verdict, results), header, rows, 2)


def _title(start: str, scope: str, results: Sequence[ConditionResult], verdict: str) -> str:
    names = {r.simulator for r in results}
    who = f", {names.pop()}" if len(names) == 1 else ""
    beside = ", beside GPT-4" if verdict == "paper" and any(r.comparable for r in results) else ""
    return f"{start}{who} on {scope}{beside}"


def _mean_caption(verdict: str, results: Sequence[ConditionResult]) -> str:
    return f"% right, mean over games, verdict {verdict}, with {intervals_of(results)}."


def _rules_order(result: ConditionResult) -> int:
    return published.RULES.index(result.rules) if result.rules in published.RULES else -1


def _share(rate: Rate) -> float | None:
    return rate.over_rows.value if rate.over_rows else None


def _mean(rate: Rate) -> float | None:
    return rate.mean_over_games.value if rate.mean_over_games else None

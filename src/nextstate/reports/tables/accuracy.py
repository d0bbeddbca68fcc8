"""The accuracy table: each condition's metrics, beside those of the baselines on the same rows."""

from collections.abc import Iterator, Sequence

from nextstate.core.tasks import TASKS
from nextstate.evaluate.metrics import VERDICTS, Metric
from nextstate.evaluate.one_step.records import condition_in_words
from nextstate.evaluate.one_step.summary import ROW_KINDS, ROW_KINDS_EXPLAINED
from nextstate.reports.figures.conditions import ConditionResult
from nextstate.reports.figures.results import Report
from nextstate.reports.statistics import Rate
from nextstate.util.display.table import BASELINE, Cell, Share, Table, without_columns
from nextstate.util.generic import grouped

MOST_COMMON = "most common reply"
RATE_COLUMNS = ("dynamic rows", "dynamic right", "static rows", "static right")


def by_task(results: Sequence[ConditionResult]) -> list[ConditionResult]:
    order: list[str] = list(TASKS)
    return sorted(results, key=lambda result: order.index(result.task))


def answered(report: Report) -> list[ConditionResult]:
    """The conditions that have any answer, by task."""
    return by_task([result for result in report.conditions if result.strict.all.n])


def by_scope(report: Report) -> list[list[ConditionResult]]:
    """The conditions with states that can share a table or a chart."""
    results = [result for result in answered(report) if result.judges_states]
    return [*grouped(results, lambda r: (r.scope, r.unit.intervals, r.means)).values()]


def accuracy_tables(report: Report) -> Iterator[Table]:
    for results in by_scope(report):
        first = results[0]
        means = [f"{kind} {metric.label}" for metric in first.means for kind in ROW_KINDS]
        rows = list(_lines(results, report.verdict))
        caption = _caption(results, report.verdict)
        what = "Accuracy in states" if any(result.reply for result in results) else "Accuracy"
        title = f"{what} on {first.scope}"
        dropped = []
        if len({result.condition for result in results}) == 1:
            title += f" ({condition_in_words(first.condition)})"
            dropped = ["condition"]
        else:
            caption += " A condition is a task, an answer form and a source of rules."
            if len({result.simulator for result in results}) == 1:
                title = f"{what} of {first.simulator} on {first.scope}"
                dropped = ["simulator"]
                for row in rows:
                    if row[1] in (BASELINE, MOST_COMMON):
                        row[0] = row[1]
        header = ["condition", "simulator", *RATE_COLUMNS, *means]
        yield without_columns(Table("accuracy", title, caption, header, rows, 2), dropped)


def _caption(results: Sequence[ConditionResult], verdict: str) -> str:
    first = results[0]
    units = first.unit.in_words(counted=len({result.unit.count for result in results}) == 1)
    sentences = [f"% right over rows{first.under(verdict)}, with 95% intervals across {units}."]
    common = [result.commonest for result in results if result.commonest]
    if not common:
        sentences.append(first.domain.dynamic_explained)
    elif sum(each.strict.all.n for each in common) == sum(r.strict.all.n for r in results):
        sentences.append("A row is dynamic unless its reply repeats the last.")
    else:
        sentences.append(ROW_KINDS_EXPLAINED)
        sentences.append("Word F1 and the most common reply are of the worlds of text alone.")
    sentences.append("The copy baseline predicts that nothing changes.")
    sentences += [metric.explained() for metric in first.means]
    if common:
        sentences.append(
            "Each world's most common reply is taken from the judged rows themselves, which "
            "flatters it."
        )
    return " ".join(sentences)


def _lines(results: Sequence[ConditionResult], verdict: str) -> Iterator[list[Cell]]:
    """A baseline follows the conditions that have its rows, or comes once if it is always equal."""
    metrics = VERDICTS[verdict], *results[0].means
    ordered = by_task(
        sorted(results, key=lambda r: (r.domain.rules_order(r.rules), r.answer == "diff"))
    )
    groups = grouped(ordered, lambda r: (r.task, r.copy[verdict], r.copy_word_f1)).values()
    copies = [_cells(alike[0], "copy", metrics) for alike in groups]
    shares = {tuple(cells[1:4:2]) for cells in copies}
    one_baseline = len(groups) > 1 and len(shares) == 1 and not results[0].means
    for alike, copy in zip(groups, copies, strict=True):
        for result in alike:
            yield [result.condition, result.simulator, *_cells(result, "accuracy", metrics)]
        if not one_baseline and all(result.simulator != "copy" for result in alike):
            yield [alike[0].task, BASELINE, *copy]
        if alike[0].commonest:
            yield [alike[0].task, MOST_COMMON, *_cells(alike[0], "commonest", metrics)]
    if one_baseline:
        dynamic, static = shares.pop()
        yield ["any", BASELINE, "", dynamic, "", static]


def _cells(result: ConditionResult, series: str, metrics: Sequence[Metric]) -> list[Cell]:
    """A verdict has a count and a share for each kind of row. A baseline has no intervals."""
    values = {(m.metric, m.kind): m.value for m in result.measurements() if m.series == series}
    cells: list[Cell] = []
    for metric in metrics:
        for kind in ROW_KINDS:
            value = values.get((metric, kind))
            if isinstance(value, Rate):
                cells.append(value.n)
                value = value.over_rows
            if isinstance(value, Share):
                cells.append(value if series == "accuracy" else value.value)
            else:
                cells.append(None if value is None else metric.show(value))
    return cells

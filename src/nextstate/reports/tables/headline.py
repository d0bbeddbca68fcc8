"""A report's notes, and its tables of cost and of answers without a prediction."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from nextstate.reports.figures.conditions import ConditionResult
from nextstate.reports.figures.results import Report
from nextstate.reports.tables.accuracy import answered, by_task
from nextstate.util.display.table import Cell, Table, dollars, without_columns
from nextstate.util.generic import grouped

NO_PREDICTION = {
    "unreadable": "unreadable",
    "refused": "refused",
    "cut_off": "cut off",
    "too_long": "too long",
    "crashed": "crashed",
    "failed": "unanswered",
}
"""The fields of a condition that count its rows without a prediction, with their headings."""


def without_prediction(report: Report, by_condition: bool) -> Iterator[Table]:
    """The answers that held no prediction, and the rows that got no answer."""
    lines = grouped(
        by_task(report.conditions),
        lambda r: (r.simulator, r.data, r.condition if by_condition else ""),
    )
    fields = [key for key in NO_PREDICTION if any(getattr(r, key) for r in report.conditions)]
    rows: list[list[Cell]] = []
    for names, alike in lines.items():
        counts = [sum(getattr(result, key) for result in alike) for key in fields]
        if any(counts):
            rows.append([*names, sum(result.rows for result in alike), *counts])
    if rows:
        labels = ("simulator", "data", "condition")
        constant = [label for n, label in enumerate(labels) if len({key[n] for key in lines}) == 1]
        caption = "Counts. An unanswered row is in no figure, and the others count as wrong."
        header = *labels, "asked", *(NO_PREDICTION[key] for key in fields)
        yield without_columns(Table("unread", "No prediction", caption, header, rows, 3), constant)


def spending(report: Report) -> Iterator[Table]:
    """What each run has paid for."""
    namesakes = Counter((run.simulator, run.kind) for run in report.runs)
    rows: list[list[Cell]] = []
    for run in report.runs:
        usage = run.usage
        if usage.input_tokens or usage.output_tokens or usage.cost:
            name = run.simulator if run.kind == "run" else f"{run.simulator} ({run.kind})"
            if namesakes[run.simulator, run.kind] > 1:
                name += f" [{Path(run.folder).name}]"
            tokens = usage.input_tokens, usage.cached_tokens, usage.output_tokens
            rows.append([name, *tokens, usage.reasoning_tokens, dollars(usage.cost)])
    if rows:
        header = ("run", "input", "cached", "output", "reasoning", "cost")
        caption = (
            "What each run paid itself, so without reused replies. Input includes cached tokens."
        )
        table = Table("cost", "Tokens and cost", caption, header, rows)
        reasoned = any(run.usage.reasoning_tokens for run in report.runs)
        yield table if reasoned else without_columns(table, ["reasoning"])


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
    results = answered(report)
    for (scope, _), alike in grouped(results, lambda r: (r.scope, r.task)).items():
        if len({result.rows_digest for result in alike}) > 1:
            found.append(f"The runs on {scope} do not all hold the same rows.")
    for scope, alike in grouped(results, lambda r: r.scope).items():
        found += _notes_on_rows(scope, alike)
    for part in report.rollouts, report.plans, results, report.rankings:
        found += filter(None, (each.unit.caveat() for each in part))
    for domain, alike in grouped(report.conditions, lambda r: r.domain).items():
        found += domain.notes(alike)
    return list(dict.fromkeys(found))


def _notes_on_rows(scope: str, results: Sequence[ConditionResult]) -> Iterator[str]:
    shapes = {item for result in results for item in result.shapes.items()}
    if len(shapes) > len(dict(shapes)):
        yield (
            f"The runs on {scope} were judged under different --shape or --unordered, so their "
            "figures do not compare."
        )
    ceilings = {(result.task, result.ceiling) for result in results if result.ceiling}
    for result in results:
        name = scope
        if len(ceilings) > len(dict(ceilings)):
            name += f" ({result.simulator}, {result.condition})"
        elif len({ceiling for _, ceiling in ceilings}) > 1:
            name += f" (task {result.task})"
        if result.ceiling and (note := result.ceiling.in_words(name)):
            yield note

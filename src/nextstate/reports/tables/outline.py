"""What a report holds, and in what order: its notes, its opening tables and its breakdowns."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from nextstate.evaluate.one_step.records import condition_in_words
from nextstate.reports.figures.conditions import ConditionResult
from nextstate.reports.figures.results import Report
from nextstate.reports.tables import episodes, ranking
from nextstate.reports.tables.accuracy import accuracy_tables, answered, by_task
from nextstate.reports.tables.details import detail_tables
from nextstate.util.display.table import Block, Cell, Heading, Table, dollars, without_columns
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


def opening(report: Report, details: bool = True) -> list[Table]:
    """The tables that are about all the runs."""
    domains = grouped(answered(report), lambda result: result.domain)
    return [
        *(probe.table() for probe in report.probes if probe.twins),
        *accuracy_tables(report),
        *(
            t
            for domain, own in domains.items()
            for t in domain.tables(own, report.verdict, details)
        ),
        *episodes.rollout_overview(report.rollouts),
        *episodes.plan_overview(report.plans),
        *(each.table() for each in report.writings),
        *_without_prediction(report, by_condition=details),
        *_spending(report),
    ]


def outline(report: Report, details: bool = True) -> Iterator[Block]:
    """The notes, the rankings, the opening tables, and with `details` the breakdowns."""
    yield from notes(report)
    yield from ranking.tables(report.rankings if details else ranking.foremost(report.rankings))
    yield from opening(report, details)
    if not details:
        return
    for result in answered(report):
        if tables := detail_tables(result, report.verdict):
            condition = condition_in_words(result.condition)
            yield Heading(f"{result.simulator} on {result.scope} ({condition})")
            yield from tables
    for rollout in report.rollouts:
        if tables := episodes.rollout_tables(rollout):
            yield Heading(f"Rollouts of {rollout.simulator}")
            yield from tables
    for plan in report.plans:
        if plan.summary.episodes:
            yield Heading(f"Plans of {plan.simulator}")
            yield plan.summary.table()
            yield from plan.summary.false_wins_explained()
    for writing in report.writings:
        yield Heading(writing.title)
        yield writing.summary.table()


def _without_prediction(report: Report, by_condition: bool) -> Iterator[Table]:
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


def _spending(report: Report) -> Iterator[Table]:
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

"""What a report holds, and in what order: its notes, its opening tables and its breakdowns."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from nextstate.evaluate.episodes.figures import RolloutSummary
from nextstate.evaluate.one_step.records import condition_in_words
from nextstate.reports.figures.clusters import intervals_across
from nextstate.reports.figures.conditions import ConditionResult
from nextstate.reports.figures.contest import judging_notes
from nextstate.reports.figures.episodes import PlanResult, RolloutResult
from nextstate.reports.figures.results import Report
from nextstate.reports.tables import ranking, transfer
from nextstate.reports.tables.accuracy import accuracy_tables, answered, by_task
from nextstate.reports.tables.details import detail_tables
from nextstate.reports.tables.odds import proper_score_tables
from nextstate.reports.tables.replies import COMMONEST, reply_tables, tool_tables
from nextstate.util.display.table import (
    BASELINE,
    Block,
    Cell,
    Heading,
    Table,
    dollars,
    without_columns,
)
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
    extra = (domain.tables(own, report.verdict, details) for domain, own in domains.items())
    return [
        *(probe.table() for probe in report.probes if probe.twins),
        *proper_score_tables(answered(report)),
        *reply_tables(answered(report)),
        *accuracy_tables(report),
        *chain.from_iterable(extra),
        *_rollout_overview(report.rollouts),
        *_plan_overview(report.plans),
        *(each.table() for each in report.writings),
        *_without_prediction(report, by_condition=details),
        *_spending(report),
    ]


def outline(report: Report, details: bool = True) -> Iterator[Block]:
    """The notes, the rankings, the opening tables, the tools, and with `details` the rest."""
    yield from notes(report)
    yield from ranking.tables(report.rankings if details else ranking.foremost(report.rankings))
    yield from opening(report, details)
    for summary in report.transfers:
        yield Heading(transfer.title(summary))
        yield from transfer.section(summary, details)
    shown: list[Table] = []
    for result in answered(report):
        tables = detail_tables(result, report.verdict) if details else tool_tables(result)
        # Runs on the same rows have the same coverage.
        tables = [table for table in tables if table.key != "coverage" or table not in shown]
        if tables:
            condition = condition_in_words(result.condition)
            yield Heading(f"{result.simulator} on {result.scope} ({condition})")
            yield from tables
            shown += tables
    if not details:
        return
    for rollout in report.rollouts:
        if tables := rollout_tables(rollout):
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
    found += judging_notes([(r.simulator, r.shapes, r.judging or {}) for r in results])
    found += judging_notes(
        [(r.simulator, r.summary.by_game, r.summary.run.judging or {}) for r in report.rollouts]
    )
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


def _rollout_overview(results: Sequence[RolloutResult]) -> Iterator[Table]:
    """The share still exact after a few numbers of steps. One table for each horizon."""
    groups = grouped((r for r in results if r.exact), lambda r: (len(r.exact), r.counted))
    for (horizon, counted), alike in sorted(groups.items()):
        steps = sorted({1, min(5 if horizon <= 20 else 10, horizon), horizon})
        beside = [list(_beside(result.summary, steps)) for result in alike]
        rows: list[list[Cell]] = []
        for result, lines, following in zip(alike, beside, [*beside[1:], None], strict=True):
            exact = (result.exact[step - 1].over_rows for step in steps)
            rows.append([result.simulator, result.summary.episodes, *exact])
            if lines != following:
                rows += lines
        caption = f"% over the {counted}, with {intervals_across(r.unit for r in alike)}."
        header = ("simulator", "episodes", *(f"step {step}" for step in steps))
        yield Table("rollouts", "Rollouts: still exactly right", caption, header, rows)


def _beside(summary: RolloutSummary, steps: Sequence[int]) -> Iterator[list[Cell]]:
    yield [
        COMMONEST if summary.run.judges_replies else BASELINE,
        summary.episodes,
        *(summary.copy_by_step[step - 1] for step in steps),
    ]
    if summary.uneven:
        having = (summary.episodes_by_step[step - 1] for step in steps)
        yield ["episodes that have the step", summary.episodes, *having]


def _plan_overview(results: Sequence[PlanResult]) -> Iterator[Table]:
    """Wins, false wins and calls."""
    rows: list[list[Cell]] = []
    unlucky = ["unlucky"] if any(result.summary.unlucky for result in results) else []
    for result in results:
        summary = result.summary
        if summary.episodes:
            counts = [summary.episodes, summary.won, summary.false_wins, summary.no_plan]
            if unlucky:
                counts.append(summary.unlucky)
            rows.append([result.simulator, *counts, result.won.over_rows, summary.calls])
    caption = (
        f"Counts, and % over episodes with {intervals_across(r.unit for r in results)}. A false "
        "win was won in the simulator's world, but not in the real one."
    )
    if unlucky:
        caption += " An unlucky episode was lost to chance that the simulator allows."
    header = ("simulator", "episodes", "won", "false wins", "no plan", *unlucky, "% won", "calls")
    if rows:
        yield Table("plans", "Plans", caption, header, rows)


def rollout_tables(result: RolloutResult) -> list[Table]:
    """What broke first, and how each world and each policy went."""
    summary = result.summary
    broken: list[list[Cell]] = [[name, count] for name, count in summary.first_broken.items()]
    parts = "reply or state" if summary.run.judges_replies else "state"
    caption = f"Counts of episodes, by each part of the {parts} that was wrong at the first error."
    tables = [Table("broken", "What broke first", caption, ("part", "episodes"), broken)]
    for label, split in ("policy", summary.by_policy), ("world", summary.by_game):
        rows: list[list[Cell]] = [
            [name, c.episodes, c.exact, c.median_first_error and f"{c.median_first_error:g}"]
            for name, c in split.items()
            if c.episodes
        ]
        caption = "Counts of episodes. There is no median step if half of them have no error."
        header = (label, "episodes", "exact to the end", "median first error")
        tables.append(Table(f"rollout-{label}", f"Rollouts by {label}", caption, header, rows))
    return [table for table in tables if table.rows]

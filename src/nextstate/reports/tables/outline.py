"""What a report in running text holds, and in what order."""

from collections.abc import Iterator

from nextstate.evaluate.one_step.records import condition_in_words
from nextstate.reports.figures.results import Report
from nextstate.reports.tables import episodes, headline, ranking
from nextstate.reports.tables.accuracy import accuracy_tables, answered
from nextstate.reports.tables.details import detail_tables
from nextstate.util.display.table import Block, Heading, Table
from nextstate.util.generic import grouped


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
        *headline.without_prediction(report, by_condition=details),
        *headline.spending(report),
    ]


def outline(report: Report, details: bool = True) -> Iterator[Block]:
    """The notes, the rankings, the opening tables, and with `details` the breakdowns."""
    yield from headline.notes(report)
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

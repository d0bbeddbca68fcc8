"""A report as one tidy CSV table: a line for each figure."""

import csv
import io
from collections.abc import Iterator

from msgspec import structs

from nextstate.models.base import Usage
from nextstate.reports.figures.conditions import ConditionResult
from nextstate.reports.figures.episodes import RolloutResult
from nextstate.reports.figures.ranking import Ranking
from nextstate.reports.figures.replies import ReplyResult
from nextstate.reports.figures.results import Report
from nextstate.reports.figures.transfer import TransferSummary
from nextstate.reports.statistics import Rate
from nextstate.reports.tables import ranking as ranks
from nextstate.reports.tables.details import OUTCOMES
from nextstate.reports.tables.outline import NO_PREDICTION
from nextstate.util.display.table import Share, one_line

COLUMNS = (
    "table", "simulator", "data", "whole", "task", "answer", "rules", "verdict", "rows", "item",
    "measure", "n", "count", "games", "over_rows", "over_rows_low", "over_rows_high",
    "mean_over_games", "mean_over_games_low", "mean_over_games_high", "value", "unit", "units",
)  # fmt: skip

_Line = dict[str, object]


def spreadsheet(report: Report) -> str:
    """Shares are fractions of 1, unrounded."""
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    for line in _lines(report):
        writer.writerow({key: _inert(value) for key, value in line.items()})
    return text.getvalue()


def _inert(value: object) -> object:
    """Text that no spreadsheet takes for a formula, even one that splits lines at semicolons."""
    if not isinstance(value, str):
        return value
    pieces = one_line(value).split(";")
    return ";".join(f"'{p}" if p.lstrip(' "').startswith(tuple("=+-@")) else p for p in pieces)


def _lines(report: Report) -> Iterator[_Line]:
    for ranking in report.rankings:
        about = {"data": ranking.data, "rows": ranking.setting, "unit": ranking.unit.name}
        yield from (about | line for line in _ranks(ranking))
    for result in report.conditions:
        about = {key: getattr(result, key) for key in COLUMNS[1:7]}
        about["unit"] = result.unit.name
        yield from (about | line for line in _totals(result))
        if result.proper_score:
            line = {"table": "proper_score", "n": result.rows - result.failed}
            yield about | line | _share("over_rows", result.proper_score)
        yield from (about | line for line in _outcomes(result))
        if result.reply:
            yield from (about | line for line in _replies(result.reply))
        if result.breakdown:
            yield from (about | line for line in _details(result, report.verdict))
    for rollout in report.rollouts:
        yield from ({"simulator": rollout.simulator} | line for line in _curves(rollout))
    for plan in report.plans:
        about = {"table": "plans", "simulator": plan.simulator}
        yield _rate(plan.won, **about, measure="won")
        unlucky = ["unlucky"] if plan.summary.unlucky else []
        for measure in ("false_wins", "no_plan", *unlucky):
            count = getattr(plan.summary, measure)
            yield about | {"measure": measure, "n": plan.summary.episodes, "count": count}
        for measure in ("mean_length", "calls"):
            yield about | {"measure": measure, "value": getattr(plan.summary, measure)}
    for probe in report.probes:
        for twin in probe.twins:
            about = {"table": "probe", "simulator": probe.simulator, "data": probe.data}
            about |= {"item": twin.twin, "rows": "dynamic"}
            yield _rate(twin.dynamic, **about, measure="right")
            yield _rate(twin.static, **about, measure="right") | {"rows": "static"}
            if twin.drop:
                yield about | {"measure": "drop"} | _share("over_rows", twin.drop)
            if twin.original_laws:
                yield _rate(twin.original_laws, **about, measure="original_laws")
    for writing in report.writings:
        for each in writing.by_round:
            about = {"table": "rounds", "simulator": writing.simulator, "item": str(each.round)}
            about["data"] = writing.summary.data
            for rows, rate in each.by_kind.items():
                yield _rate(rate, **about, rows=rows, measure="right")
            yield about | {"measure": "cost", "value": each.cost}
    for transfer in report.transfers:
        about = {"table": "transfer", "simulator": transfer.simulator, "data": transfer.world}
        yield from (about | line for line in _transfer(transfer))
    for run in report.runs:
        yield from (
            {"simulator": run.simulator} | line for line in _usage("cost", run.usage, run.folder)
        )
        for note in run.notes:
            yield {"table": "notes", "simulator": run.simulator, "item": note}


def _ranks(ranking: Ranking) -> Iterator[_Line]:
    names = [f"{place.simulator}, {place.condition}" for place in ranking.places]
    for place, name in zip(ranking.places, names, strict=True):
        about = {"table": "ranking", "simulator": name, "item": ranks.about(ranking)}
        yield from (_rate(rate, **about, measure=key) for key, rate in place.rates.items())
        for measure in "rank", "cost", "tokens":
            yield about | {"measure": measure, "value": getattr(place, measure)}
    for lead in ranking.leads:
        about = {"table": "leads", "simulator": names[lead.a], "item": names[lead.b]}
        yield about | _share("over_rows", lead) | {"measure": lead.measure}
        for key in "p", "corrected_p":
            yield about | {"measure": f"{lead.measure} {key}", "value": getattr(lead, key)}


def _totals(result: ConditionResult) -> Iterator[_Line]:
    for series, metric, kind, value in result.measurements():
        about = {"table": series, "rows": kind, "measure": metric.name}
        if isinstance(value, Rate):
            yield _rate(value, **about) | {"verdict": metric.name, "measure": "right"}
        elif isinstance(value, Share):
            yield about | _share("over_rows", value)
        else:
            yield about | {"value": value}
    for rows, share in result.published.items():
        about = {"table": "published", "verdict": result.domain.published_verdict, "rows": rows}
        about |= {"item": result.domain.published_model, "measure": "right"}
        yield about | {"mean_over_games": share}
    for outcome in NO_PREDICTION:
        count = getattr(result, outcome)
        if count or outcome != "crashed":
            yield {"table": "no_prediction", "measure": outcome, "n": result.rows, "count": count}
    yield from _usage("usage", result.usage, "")
    if top := result.ceiling:
        for rows, measure, n, count in (
            ("all", "conflicting", top.rows, top.conflicting),
            ("all", "best", top.rows, top.best),
            ("dynamic", "best", top.dynamic, top.best_dynamic),
        ):
            about = {"table": "ceiling", "rows": rows, "measure": measure}
            yield about | {"n": n, "count": count, "over_rows": count / n if n else None}


def _outcomes(result: ConditionResult) -> Iterator[_Line]:
    for each in result.outcomes or ():
        about = {"table": "outcomes", "rows": each.action, "item": each.outcome, "n": each.n}
        for measure in "predicted", "observed":
            yield about | {"measure": measure, "over_rows": getattr(each, measure)}


def _replies(found: ReplyResult) -> Iterator[_Line]:
    for table, rates in ("replies", found.rates), ("commonest", found.baseline):
        for rows, rate in rates.items():
            yield _rate(rate, table=table, rows=rows, measure="right")
    total = sum(found.classes.values())
    for name, count in found.classes.items():
        yield {"table": "classes", "measure": name, "n": total, "count": count}
    for each in found.tools:
        about = {"item": each.tool, "n": each.rows}
        for name, count in each.classes.items():
            yield about | {"table": "tools", "measure": name, "count": count}
        counts = {"successes": each.successes, "errors": each.rows - each.successes}
        counts |= {"kinds_of_error": len(each.errors), "open": each.open}
        for measure, count in counts.items():
            yield about | {"table": "coverage", "measure": measure, "count": count}
        for kind, count in each.errors.items():
            yield about | {"table": "kinds_of_error", "measure": kind, "count": count}
    for measure in "never_fail", "never_succeed", "never_called":
        for tool in getattr(found, measure):
            yield {"table": "coverage", "item": tool, "measure": measure}


def _details(result: ConditionResult, verdict: str) -> Iterator[_Line]:
    found = result.breakdown
    assert found
    for table in ("by_game", "by_verb", "by_changes"):
        own = {"unit": "rows"} if table == "by_game" and result.unit.name == "games" else {}
        for item, rates in getattr(found, table).items():
            for rows, rate in structs.asdict(rates).items():
                yield _rate(
                    rate, table=table, verdict=verdict, rows=rows, item=item, measure="right", **own
                )
    for table in ("properties", "groups", "other_changes"):
        for item, counts in getattr(found, table).items():
            about = {"table": table, "verdict": "strict", "item": item}
            yield _rate(counts.errors, **about, measure="errors")
            for outcome in OUTCOMES:
                n, count = counts.due, getattr(counts, outcome)
                yield about | {"measure": outcome, "n": n, "count": count, "over_rows": count / n}
    for rows, rate in structs.asdict(found.undue_rows).items():
        yield _rate(rate, table="undue_rows", verdict="strict", rows=rows, measure="undue")
    for each in found.mistakes:
        yield {"table": "mistakes", "verdict": "strict", "item": str(each), "count": each.rows}
    for item, count in found.undue_changes.items():
        yield {"table": "undue_changes", "verdict": "strict", "item": item, "count": count}


def _curves(rollout: RolloutResult) -> Iterator[_Line]:
    summary = rollout.summary
    curves = rollout.exact, summary.copy_by_step, summary.drift_by_step, summary.running_by_step
    for step, (exact, copy, drift, running) in enumerate(zip(*curves, strict=True), 1):
        about = {"table": "rollouts", "item": str(step)}
        yield _rate(exact, **about, measure="exact")
        yield about | {"measure": "copy_exact", "n": exact.n, "over_rows": copy}
        yield about | {"measure": "drift", "n": running, "value": drift}
    for name, count in summary.first_broken.items():
        yield {"table": "first_broken", "item": name, "n": summary.episodes, "count": count}


def _transfer(summary: TransferSummary) -> Iterator[_Line]:
    for each in summary.agents:
        about = {"item": each.agent, "n": each.episodes}
        for measure in "real", "simulated", "replayed", "false_successes", "divergences":
            yield about | {"measure": measure, "count": getattr(each, measure)}
        yield about | {"measure": "gap"} | _share("over_rows", each.gap)
        for measure, share in structs.asdict(each.agreement).items() if each.agreement else ():
            yield {"item": each.agent, "measure": measure, "value": share}
    yield {"measure": "rank_agreement", "value": summary.rank_agreement}


def _usage(table: str, usage: Usage, item: str) -> Iterator[_Line]:
    if usage != Usage():
        for measure, value in structs.asdict(usage).items():
            yield {"table": table, "item": item, "measure": measure, "value": value}


def _rate(rate: Rate, **about: str) -> _Line:
    line: _Line = about | {"n": rate.n, "count": rate.count, "games": rate.games}
    shares = _share("over_rows", rate.over_rows) | _share("mean_over_games", rate.mean_over_games)
    return line | shares | {"units": rate.units}


def _share(name: str, share: Share | None) -> _Line:
    return (
        {name: share.value, f"{name}_low": share.low, f"{name}_high": share.high} if share else {}
    )

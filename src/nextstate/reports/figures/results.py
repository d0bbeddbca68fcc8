"""All the figures of a report, as plain values: what `--json` prints, and every format shows."""

from collections.abc import Mapping, Sequence

from msgspec import Struct, field, structs

from nextstate.evaluate import probe
from nextstate.evaluate.episodes.stored import StoredEpisodes
from nextstate.evaluate.transfer import stored as transfers
from nextstate.models.base import Usage
from nextstate.models.ledger import spent
from nextstate.models.server_notes import read_notes
from nextstate.reports.figures.conditions import ConditionResult, Listener, RunReader
from nextstate.reports.figures.episodes import (
    PlanResult,
    RolloutResult,
    plan_result,
    rollout_result,
)
from nextstate.reports.figures.probes import ProbeSummary, probe_summary
from nextstate.reports.figures.ranking import Ranking, rank_sources
from nextstate.reports.figures.sources import (
    EVERYTHING,
    FoundRun,
    Selection,
    check_runs,
)
from nextstate.reports.figures.transfer import StoredTransfer, TransferSummary
from nextstate.reports.figures.writing import WritingResult, writing_result
from nextstate.util.display.result import Result
from nextstate.util.parallel import rare_collection
from nextstate.writer import stored as programs

REPORT_FORMAT = 1


class RunInfo(Struct, frozen=True):
    """A run folder. `usage` is all that it has paid for, whichever conditions are shown."""

    simulator: str
    kind: str
    folder: str
    created: str
    settings: Mapping[str, object]
    usage: Usage
    notes: list[str]


class Report(Result, frozen=True):
    """`verdict` is the one that tables show. Each condition holds the totals of all."""

    format: int
    verdict: str
    conditions: list[ConditionResult] = field(default_factory=list)
    rollouts: list[RolloutResult] = field(default_factory=list)
    plans: list[PlanResult] = field(default_factory=list)
    runs: list[RunInfo] = field(default_factory=list)
    writings: list[WritingResult] = field(default_factory=list)
    probes: list[ProbeSummary] = field(default_factory=list)
    rankings: list[Ranking] = field(default_factory=list)
    transfers: list[TransferSummary] = field(default_factory=list)


@rare_collection()
def gather(
    sources: Sequence[FoundRun],
    verdict: str = "strict",
    selection: Selection = EVERYTHING,
    *,
    details: bool = True,
    listener: Listener | None = None,
    ranked: list[Ranking] | None = None,
) -> Report:
    """Read runs. Without `details`, no answer is parsed. `ranked` replaces the rankings."""
    check_runs(sources, verdict, selection)
    report = Report(REPORT_FORMAT, verdict)
    for source in sources:
        if (run := source.run) is None:
            usage, notes = _add_other_run(report, source)
        else:
            shown = list(filter(selection.allows, run.conditions))
            if not shown:
                continue
            reader = RunReader(source, run, shown)
            reader.read(details, listener, first=len(report.conditions))
            report.conditions.extend(reader.result(condition, verdict) for condition in shown)
            usage, notes = reader.usage, list(reader.notes())
        report.runs.append(_run_info(source, usage, notes))
    report.rankings.extend(rank_sources(sources, verdict, selection) if ranked is None else ranked)
    return report


def _add_other_run(report: Report, source: FoundRun) -> tuple[Usage, list[str]]:
    """Add the figures of a run that is not of single steps. Returns its usage and its notes."""
    kind = source.manifest.kind
    if kind == "rollout":
        rollout = rollout_result(source.label, StoredEpisodes(source.folder))
        report.rollouts.append(rollout)
        return rollout.summary.run.usage, list(rollout.summary.caveats())
    if kind == "plan":
        plan = plan_result(source.label, StoredEpisodes(source.folder))
        report.plans.append(plan)
        return plan.summary.run.usage, list(plan.summary.caveats())
    if kind == probe.KIND:
        report.probes.append(structs.replace(probe_summary(source.folder), simulator=source.label))
        return Usage(), report.probes[-1].caveats()
    if kind == transfers.KIND:
        transfer = structs.replace(StoredTransfer(source.folder).summary(), simulator=source.label)
        report.transfers.append(transfer)
        return transfer.usage, transfer.caveats()
    if kind == programs.KIND:
        written = programs.writing_summary(source.folder)
        if written.rounds:
            report.writings.append(writing_result(source.label, written))
        return written.usage, [f"Warning: {warning}" for warning in written.warnings]
    return spent(source.folder), [f"A run of kind {kind!r} has no figures to show."]


def _run_info(source: FoundRun, usage: Usage, notes: list[str]) -> RunInfo:
    server = read_notes(source.folder)
    rejected = [
        f"The server rejected {name}, so requests went without it. It said: {cause}"
        for name, cause in server.rejected.items()
    ]
    return RunInfo(
        simulator=source.label,
        kind=source.manifest.kind,
        folder=str(source.folder),
        created=source.manifest.created,
        settings=source.manifest.settings,
        usage=usage,
        notes=[*notes, *rejected, *(f"Warning: {text}" for text in server.warnings.values())],
    )

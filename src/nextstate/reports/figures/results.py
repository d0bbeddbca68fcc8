"""All the figures of a report, as plain values: what `--json` prints, and every format shows."""

from collections.abc import Mapping, Sequence

from msgspec import UNSET, Struct, UnsetType, field, structs

from nextstate.evaluate import probe
from nextstate.evaluate.episodes.stored import StoredEpisodes
from nextstate.evaluate.scores import Accuracy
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
from nextstate.reports.statistics import Rate, across_games, within_game
from nextstate.util.display.result import Result
from nextstate.util.display.table import Cell, Table, dollars
from nextstate.util.parallel import rare_collection
from nextstate.writer import stored as programs
from nextstate.writer.stored import WritingSummary

REPORT_FORMAT = 1


class RoundRates(Struct, frozen=True):
    """The best programs so far on the held-out rows. `cost` is that of all rounds so far."""

    round: int
    cost: float | None
    dynamic: Rate
    static: Rate
    reply: dict[str, Rate] | UnsetType = UNSET

    @property
    def by_kind(self) -> dict[str, Rate]:
        """Dynamic and static rows, or of traces known and open ones."""
        return self.reply or {"dynamic": self.dynamic, "static": self.static}


class WritingResult(Struct, frozen=True):
    simulator: str
    summary: WritingSummary
    by_round: list[RoundRates]

    @property
    def title(self) -> str:
        return f"Programs by {self.simulator} for {self.summary.data}"

    @property
    def kinds(self) -> list[str]:
        return list(self.by_round[0].by_kind)

    def axes(self) -> dict[str, list[float]]:
        """What accuracy is drawn against. Dollars are left out if unknown, or none were spent."""
        costs = [each.cost or 0.0 for each in self.by_round]
        rounds = {"rounds": [float(each.round) for each in self.by_round]}
        return rounds | {"dollars": costs} if costs[-1] else rounds

    def curves(self) -> dict[str, list[float]]:
        """The shares after each round, for each kind of row that there is."""
        shares = {
            kind: [each.by_kind[kind].over_rows for each in self.by_round] for kind in self.kinds
        }
        return {kind: [s.value for s in own if s] for kind, own in shares.items() if own[0]}

    def table(self) -> Table:
        rows: list[list[Cell]] = [
            [str(each.round), *(r.over_rows for r in each.by_kind.values()), dollars(each.cost)]
            for each in self.by_round
        ]
        across = "worlds" if len(self.summary.programs) > 1 else "rows, taken as independent"
        caption = (
            f"% of held-out rows, for the best program so far, with 95% intervals across {across}. "
            "A cached reply counts at what it cost when bought."
        )
        header = "round", *self.kinds, "cost so far"
        return Table("rounds", self.title, caption, header, rows)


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
            report.writings.append(_writing_result(source.label, written))
        return written.usage, [f"Warning: {warning}" for warning in written.warnings]
    return spent(source.folder), [f"A run of kind {kind!r} has no figures to show."]


def _writing_result(simulator: str, summary: WritingSummary) -> WritingResult:
    def rate(accuracy: Accuracy) -> Rate:
        if len(summary.programs) > 1:
            return across_games(accuracy.by_game.values())
        return within_game(accuracy.n, accuracy.correct)

    rates = []
    for each in summary.by_round:
        states = rate(each.strict.dynamic), rate(each.strict.static)
        replies = {kind: rate(own) for kind, own in each.reply.items()} if each.reply else UNSET
        rates.append(RoundRates(each.round, each.usage.cost, *states, replies))
    return WritingResult(simulator, summary, rates)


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

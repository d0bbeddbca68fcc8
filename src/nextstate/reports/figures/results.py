"""All the figures of a report, as plain values: what `--json` prints, and every format shows."""

import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import UNSET, Struct, structs

from nextstate.bytesized32 import published
from nextstate.core.tasks import TaskName
from nextstate.core.transition import Transition
from nextstate.data.ceiling import Ceiling, ceiling
from nextstate.envs.registry import EXAMPLE_WORLD, own_names
from nextstate.evaluate.episodes.stored import KINDS, StoredEpisodes
from nextstate.evaluate.one_step.records import Condition, Record
from nextstate.evaluate.one_step.stored import KIND, StoredRun
from nextstate.evaluate.one_step.summary import Counted, Figures, Tally, doubts
from nextstate.evaluate.probe import KIND as PROBE
from nextstate.models.base import Usage
from nextstate.models.ledger import spent
from nextstate.models.server_notes import read_notes
from nextstate.reports.figures.breakdown import Breakdown, Counts, changes_of
from nextstate.reports.figures.changes import Change
from nextstate.reports.figures.entrants import entrants
from nextstate.reports.figures.probes import ProbeSummary, probe_summary
from nextstate.reports.figures.ranking import Ranking, in_order, rankings
from nextstate.reports.figures.replies import Commonest, Overlap, baselines, overlap
from nextstate.reports.figures.sources import EVERYTHING, FoundRun, Selection, find_sources
from nextstate.reports.figures.units import Answers, RatesByKind, Unit, Units
from nextstate.reports.figures.versions import run_warnings
from nextstate.reports.tables.episodes import PlanResult, RolloutResult, plan_result, rollout_result
from nextstate.reports.tables.writings import WritingResult, writing_result
from nextstate.util.display.result import Result
from nextstate.util.errors import NextstateError, unknown
from nextstate.util.generic import grouped
from nextstate.writer import stored as programs

REPORT_FORMAT = 1
VERDICTS = ("strict", "paper")

Listener = Callable[[int, StoredRun, Transition, Record, list[Change]], None]
"""Told of each answer as it is read, with its condition's position in `Report.conditions`."""


class ConditionResult(Counted, frozen=True):
    """One simulator in one condition. Only a log has `shapes`, and it has no `paper` verdict."""

    data: str
    folder: str
    rows_digest: str
    """Equal where two runs' folders hold the same rows."""
    whole: bool
    """Whether every row of the data is answered."""
    comparable: bool
    """Whether the figures under `paper` can stand beside the published ones."""
    published: dict[str, float]
    strict: RatesByKind
    paper: RatesByKind | None
    copy: dict[str, RatesByKind]
    breakdown: Breakdown | None
    unit: Unit
    shapes: dict[str, str]
    ceiling: Ceiling | None = None
    """Of the answered rows of a log."""
    word_f1: Overlap | None = None
    copy_word_f1: Overlap | None = None
    commonest: Commonest | None = None

    @property
    def scope(self) -> str:
        """The rows that the figures are about."""
        return self.data if self.whole else f"a part of {self.data}"

    def accuracy(self, verdict: str) -> RatesByKind:
        return self.strict if verdict == "strict" or self.paper is None else self.paper

    @property
    def intervals(self) -> str:
        """For a caption."""
        return self.unit.intervals


class RunInfo(Struct, frozen=True):
    """A run folder. `usage` is all that it has paid for, whichever conditions are shown."""

    simulator: str
    kind: str
    folder: str
    created: str
    settings: dict[str, Any]
    usage: Usage
    notes: list[str]


class Report(Result, frozen=True):
    """`verdict` is the one that tables show. Each condition holds the totals of both."""

    format: int
    verdict: str
    conditions: list[ConditionResult]
    rollouts: list[RolloutResult]
    plans: list[PlanResult]
    runs: list[RunInfo]
    writings: list[WritingResult]
    probes: list[ProbeSummary]
    rankings: list[Ranking]


def check_verdict(verdict: str, runs: Iterable[StoredRun] = ()) -> None:
    """Refuse a misspelt verdict, and one that a run lacks."""
    if verdict not in VERDICTS:
        raise unknown("verdict", verdict, VERDICTS)
    for run in runs:
        if verdict == "paper" and run.about.shapes:
            raise NextstateError(
                f"{run.folder} is a run on a log, which has no paper verdict: the authors' scorer "
                "reads only their games' objects. Leave out --verdict paper."
            )


def gather(
    folders: Sequence[Path],
    verdict: str = "strict",
    selection: Selection = EVERYTHING,
    *,
    details: bool = True,
    listener: Listener | None = None,
    ranked: list[Ranking] | None = None,
) -> Report:
    """Read runs. Without `details`, no answer is parsed. `ranked` replaces the rankings."""
    check_verdict(verdict)
    sources = find_sources(folders)
    stored = {s.folder: StoredRun(s.folder) for s in sources if s.manifest.kind == KIND}
    selection.check(condition for run in stored.values() for condition in run.conditions)
    check_verdict(verdict, (r for r in stored.values() if any(map(selection.allows, r.conditions))))
    results: list[ConditionResult] = []
    rollouts, plans, runs, writings, probes = [], [], [], [], []
    for source in sources:
        kind = source.manifest.kind
        if kind in KINDS:
            episodes = (played := StoredEpisodes(source.folder)).summary()
            if kind == "rollout":
                rollouts.append(rollout_result(source, played, episodes))
            else:
                plans.append(plan_result(source, played, episodes))
            runs.append(_run(source, episodes.run.usage, list(episodes.caveats())))
        elif kind == PROBE:
            probes.append(structs.replace(probe_summary(source.folder), simulator=source.label))
            runs.append(_run(source, Usage(), probes[-1].caveats()))
        elif kind == programs.KIND:
            written = programs.writing_summary(source.folder)
            writings += [writing_result(source.label, written)] if written.rounds else []
            runs.append(_run(source, written.usage, [f"Warning: {w}" for w in written.warnings]))
        elif kind != KIND:
            caveat = f"A run of kind {kind!r} has no figures to show."
            runs.append(_run(source, spent(source.folder), [caveat]))
        elif shown := list(filter(selection.allows, (run := stored.pop(source.folder)).conditions)):
            places = {condition: len(results) + n for n, condition in enumerate(shown)}
            tally, read = _count(run, source.anew, places, verdict, details, listener)
            figures = dict(zip(run.conditions, run.summary(tally).conditions, strict=True))
            known: _Known = {}
            for condition in shown:
                own = figures[condition]
                results.append(_result(source, run, condition, own, read.pop(condition), known))
            usage = sum((each.usage for each in figures.values()), Usage())
            caveats = _caveats(run, source.anew, [figures[c] for c in shown])
            runs.append(_run(source, usage, list(caveats)))
    ranked = rank(sources, verdict, selection) if ranked is None else ranked
    return Report(REPORT_FORMAT, verdict, results, rollouts, plans, runs, writings, probes, ranked)


def rank(sources: Sequence[FoundRun], verdict: str, selection: Selection) -> list[Ranking]:
    """The rankings of a report. Runs that have no rival are not read."""
    found = []
    for alike in grouped(sources, lambda source: source.manifest.kind).values():
        if len({source.label for source in alike}) > 1:
            runs = (StoredRun(source.folder) for source in alike if source.manifest.kind == KIND)
            check_verdict(verdict, (r for r in runs if any(map(selection.allows, r.conditions))))
            found += rankings(
                [e for source in alike for e in entrants(source, selection, verdict)], verdict
            )
    return in_order(found)


_Known = dict[tuple[TaskName, Unit], dict[str, Any]]


class _Read:
    """What is kept of one condition's answers."""

    def __init__(self, details: bool) -> None:
        self.answers, self.right, self.f1 = Answers(), array("b"), array("d")
        self.paper, self.copy_paper, self.strict = array("b"), array("b"), array("b")
        self.counts = Counts() if details else None


def _count(
    run: StoredRun,
    anew: bool,
    places: dict[Condition, int],
    verdict: str,
    details: bool,
    listener: Listener | None,
) -> tuple[Tally, dict[Condition, _Read]]:
    tally, read = Tally(), {condition: _Read(details) for condition in places}
    for record in run.records(anew=anew):
        tally.add(record)
        if (own := read.get(record.condition)) is None:
            continue
        own.answers.add((record.game, record.state_id), record.episode or "", record.dynamic)
        own.right.append(getattr(record, verdict))
        if record.paper is not None:
            own.strict.append(record.strict)
            own.paper.append(record.paper)
            own.copy_paper.append(bool(record.copy_paper))
        own.f1.append(math.nan if record.f1 is UNSET else record.f1)
        if own.counts:
            row = run.row(record)
            own.counts.add(row, record, found := changes_of(row, record))
            if listener:
                listener(places[record.condition], run, row, record, found)
    return tally, read


def _result(
    source: FoundRun,
    run: StoredRun,
    condition: Condition,
    figures: Figures,
    read: _Read,
    known: _Known,
) -> ConditionResult:
    """`known` keeps what the finished conditions of a task share."""
    whole = figures.rows - figures.failed == run.about.source_rows and not _games_left_out(run)
    comparable = whole and run.about.official and condition.rules in published.RULES
    fields: Any = {name: getattr(figures, name) for name in Counted.__struct_fields__}
    right = np.array(read.right, bool)
    units = Units(read.answers, right, run)
    if run.about.shapes:
        shared, key = {} if figures.failed else known, (condition.task, units.unit)
        if key not in shared:
            in_text = figures.word_f1 is not None
            shared[key] = _of_rows(run, condition.task, read.answers, units, in_text)
        fields |= shared[key] | {
            "strict": units.rates_by_kind(units.everything, right),
            "paper": None,
            "word_f1": overlap(units, np.array(read.f1)) if figures.word_f1 else None,
        }
    else:
        strict, paper, still, lenient = (
            units.rates_by_kind(units.everything, np.array(hits, bool))
            for hits in (read.strict, read.paper, ~units.dynamic, read.copy_paper)
        )
        fields |= {"strict": strict, "paper": paper, "copy": {"strict": still, "paper": lenient}}
    return ConditionResult(
        **fields | {"simulator": source.label},
        data=run.about.data,
        folder=str(source.folder),
        rows_digest=str(run.manifest.settings.get("data", "")),
        whole=whole,
        comparable=comparable,
        published=published.published(*structs.astuple(condition)) if comparable else {},
        breakdown=read.counts.breakdown(read.answers, units, right) if read.counts else None,
        unit=units.unit,
        shapes={w: shape for w, shape in run.about.shapes.items() if w in run.about.games},
    )


def _of_rows(
    run: StoredRun, task: TaskName, answers: Answers, units: Units, in_text: bool
) -> dict[str, Any]:
    """The figures that depend only on which rows of a log were answered."""
    found: dict[str, Any] = {
        "copy": {"strict": units.rates_by_kind(units.everything, ~units.dynamic)},
        "ceiling": ceiling((key for _, key in answers.in_order()), run.row_at, task),
    }
    if in_text:
        found["copy_word_f1"], found["commonest"] = baselines(run, task, answers, units)
    return found


def _games_left_out(run: StoredRun) -> bool:
    """Built-in rows are made only for the games asked for, so their count does not tell."""
    wanted = set(own_names()) - {EXAMPLE_WORLD}
    return (
        run.about.data == "builtin" and not run.about.shapes and not wanted <= set(run.about.games)
    )


def _caveats(run: StoredRun, anew: bool, figures: list[Figures]) -> Iterator[str]:
    about, rows = run.about, max(each.rows for each in figures)
    games = f"{len(about.games):,} game{'s' * (len(about.games) != 1)}"
    if rows < about.source_rows:
        among = f" in {games}" if _games_left_out(run) else ""
        yield f"Covers only {rows:,} of the {about.source_rows:,} rows of {about.data}{among}."
    elif _games_left_out(run):
        yield f"Covers only {games} of {about.data}."
    yield from (f"Warning: {doubt}" for doubt in (*run_warnings(run, anew), *doubts(figures)))
    if failed := sum(each.failed for each in figures):
        total = sum(each.rows for each in figures)
        yield f"Unfinished: {failed:,} of {total:,} answers are missing, and are in no figure."


def _run(source: FoundRun, usage: Usage, caveats: list[str]) -> RunInfo:
    folder, manifest = source.folder, source.manifest
    notes = read_notes(folder)
    caveats += [
        f"The server rejected {name}, so requests went without it. It said: {cause}"
        for name, cause in notes.rejected.items()
    ]
    caveats += [f"Warning: {message}" for message in notes.warnings.values()]
    facts = manifest.kind, str(folder), manifest.created, manifest.settings
    return RunInfo(source.label, *facts, usage, caveats)

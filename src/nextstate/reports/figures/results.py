"""All the figures of a report, as plain values: what `--json` prints, and every format shows."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from nextstate.display.result import Result
from nextstate.errors import unknown
from nextstate.evaluate.episodes.stored import KINDS, StoredEpisodes
from nextstate.evaluate.one_step.records import Condition, Record
from nextstate.evaluate.one_step.stored import KIND, StoredRun
from nextstate.evaluate.one_step.summary import Counted, Figures, Split, Tally, doubts
from nextstate.models.base import Usage
from nextstate.models.ledger import spent
from nextstate.models.notes import read_notes
from nextstate.paper import published
from nextstate.reports.figures.breakdown import Breakdown, Counts, Rates, changes_of
from nextstate.reports.figures.changes import Change
from nextstate.reports.figures.sources import EVERYTHING, FoundRun, Selection, find_sources
from nextstate.reports.statistics.intervals import Rate, across_games
from nextstate.reports.tables.episodes import PlanResult, RolloutResult, plan_result, rollout_result
from nextstate.state.transition import Row
from nextstate.worlds.registry import EXAMPLE_WORLD, own_names

REPORT_FORMAT = 1
VERDICTS = ("strict", "paper")

Listener = Callable[[int, StoredRun, Row, Record, list[Change]], None]
"""Told of each answer as it is read, with its condition's position in `Report.conditions`."""


class RatesByKind(Rates, frozen=True):
    """`all` pools the rows, as the paper's Table 3 does, and is never shown alone."""

    all: Rate


class ConditionResult(Counted, frozen=True):
    """One simulator in one condition."""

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
    paper: RatesByKind
    copy: dict[str, RatesByKind]
    breakdown: Breakdown | None

    @property
    def scope(self) -> str:
        """The rows that the figures are about."""
        return self.data if self.whole else f"a part of {self.data}"

    def accuracy(self, verdict: str) -> RatesByKind:
        return self.strict if verdict == "strict" else self.paper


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


def check_verdict(verdict: str) -> None:
    """Refuse a misspelt verdict."""
    if verdict not in VERDICTS:
        raise unknown("verdict", verdict, VERDICTS)


def gather(
    folders: Sequence[Path],
    verdict: str = "strict",
    selection: Selection = EVERYTHING,
    *,
    details: bool = True,
    listener: Listener | None = None,
) -> Report:
    """Read runs, in one pass each. Without `details`, no row is read and no answer parsed."""
    check_verdict(verdict)
    sources = find_sources(folders)
    stored = {s.folder: StoredRun(s.folder) for s in sources if s.manifest.kind == KIND}
    selection.check(condition for run in stored.values() for condition in run.conditions)
    results: list[ConditionResult] = []
    rollouts, plans, runs = [], [], []
    for source in sources:
        kind = source.manifest.kind
        if kind in KINDS:
            episodes = StoredEpisodes(source.folder).summary()
            if kind == "rollout":
                rollouts.append(rollout_result(source, episodes))
            else:
                plans.append(plan_result(source, episodes))
            runs.append(_run(source, episodes.run.usage, list(episodes.caveats())))
        elif kind != KIND:
            caveat = f"A run of kind {kind!r} has no figures to show."
            runs.append(_run(source, spent(source.folder), [caveat]))
        elif shown := list(filter(selection.allows, (run := stored.pop(source.folder)).conditions)):
            places = {condition: len(results) + n for n, condition in enumerate(shown)}
            tally, counts = _count(run, places, verdict, details, listener)
            figures = dict(zip(run.conditions, run.summary(tally).conditions, strict=True))
            for condition in shown:
                breakdown = counts[condition].breakdown() if details else None
                results.append(_result(source, run, condition, figures[condition], breakdown))
            usage = sum((each.usage for each in figures.values()), Usage())
            runs.append(_run(source, usage, list(_caveats(run, [figures[c] for c in shown]))))
    return Report(REPORT_FORMAT, verdict, results, rollouts, plans, runs)


def _count(
    run: StoredRun,
    places: dict[Condition, int],
    verdict: str,
    details: bool,
    listener: Listener | None,
) -> tuple[Tally, dict[Condition, Counts]]:
    tally = Tally()
    counts: dict[Condition, Counts] = defaultdict(Counts)
    for record in run.records():
        tally.add(record)
        if details and (condition := record.condition) in places:
            row = run.row(record)
            found = changes_of(row, record)
            counts[condition].add(row, record, getattr(record, verdict), found)
            if listener:
                listener(places[condition], run, row, record, found)
    return tally, counts


def _result(
    source: FoundRun,
    run: StoredRun,
    condition: Condition,
    figures: Figures,
    breakdown: Breakdown | None,
) -> ConditionResult:
    whole = figures.rows - figures.failed == run.about.source_rows and not _games_left_out(run)
    comparable = whole and run.about.official and condition.rules in published.RULES
    counts: Any = {name: getattr(figures, name) for name in Counted.__struct_fields__}
    return ConditionResult(
        **counts | {"simulator": source.label},
        data=run.about.data,
        folder=str(source.folder),
        rows_digest=str(run.manifest.settings.get("data", "")),
        whole=whole,
        comparable=comparable,
        published=published.published(*structs.astuple(condition)) if comparable else {},
        strict=_accuracy(figures.strict),
        paper=_accuracy(figures.paper),
        copy={"strict": _accuracy(figures.copy.strict), "paper": _accuracy(figures.copy.paper)},
        breakdown=breakdown,
    )


def _accuracy(split: Split | None) -> RatesByKind:
    dynamic, static = (split.dynamic.by_game, split.static.by_game) if split else ({}, {})
    pairs = ((dynamic.get(game, (0, 0)), static.get(game, (0, 0))) for game in dynamic | static)
    pooled = [(one[0] + other[0], one[1] + other[1]) for one, other in pairs]
    return RatesByKind(*map(across_games, (dynamic.values(), static.values(), pooled)))


def _games_left_out(run: StoredRun) -> bool:
    """Built-in rows are made only for the games asked for, so their count does not tell."""
    wanted = set(own_names()) - {EXAMPLE_WORLD}
    return run.about.data == "builtin" and not wanted <= set(run.about.games)


def _caveats(run: StoredRun, figures: list[Figures]) -> Iterator[str]:
    about, rows = run.about, max(each.rows for each in figures)
    games = f"{len(about.games):,} game{'s' * (len(about.games) != 1)}"
    if rows < about.source_rows:
        among = f" in {games}" if _games_left_out(run) else ""
        yield f"Covers only {rows:,} of the {about.source_rows:,} rows of {about.data}{among}."
    elif _games_left_out(run):
        yield f"Covers only {games} of {about.data}."
    yield from (f"Warning: {doubt}" for doubt in doubts(figures))
    if run.changed:
        yield f"Judged again, since an older release stored it. Verdicts changed: {run.changed:,}."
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

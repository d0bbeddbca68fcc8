"""The figures of a probe: how much each twin costs a simulator."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct

from nextstate.data.dataset import TWINS
from nextstate.data.source import open_store
from nextstate.evaluate.one_step.records import Record, make_record
from nextstate.evaluate.one_step.stored import StoredRun, judged_unlike
from nextstate.evaluate.one_step.summary import Tally
from nextstate.evaluate.probe import KIND, USUAL_FILE, ProbeAbout
from nextstate.evaluate.runs.folder import MANIFEST_FILE, read_about
from nextstate.evaluate.runs.summary import RunSummary, last_lines, left_to_resume
from nextstate.evaluate.scores import ScoreTable, Split
from nextstate.models.base import Usage
from nextstate.reports.domain import domain_of_rows
from nextstate.reports.figures.clusters import Clusters
from nextstate.reports.statistics import Rate, in_points
from nextstate.util.display.table import Block, Cell, Share, Table


class TwinResult(Struct, frozen=True):
    """`dynamic` and `static` have the intervals of `strict`.

    `drop` is the original's share of dynamic rows less this twin's.
    Of the altered twin's dynamic rows, `original_laws` got the outcome of the original laws.
    """

    twin: str
    strict: Split
    dynamic: Rate
    static: Rate
    drop: Share | None
    original_laws: Rate | None


class ProbeSummary(RunSummary, frozen=True):
    """`failed` rows have no answer yet, and are in no figure."""

    simulator: str
    data: str
    twins: list[TwinResult]
    intervals: str
    failed: int
    usage: Usage
    warnings: list[str]
    folder: str | None
    stopped: str | None = None

    def unfinished(self) -> str | None:
        return left_to_resume(self.stopped, "Rows unanswered", self.failed)

    def caveats(self) -> list[str]:
        """For a report, in which each twin's run has its own."""
        own = [warning for warning in self.warnings if not warning.startswith(TWINS)]
        if self.failed:
            own.append(f"Unfinished: {self.failed:,} rows are in no figure.")
        return own

    def table(self) -> Table:
        rows: list[list[Cell]] = [
            [
                each.twin,
                each.dynamic.n,
                each.dynamic.over_rows,
                each.drop and in_points(each.drop),
                each.original_laws.over_rows if each.original_laws else None,
                each.static.n,
                each.static.over_rows,
            ]
            for each in self.twins
        ]
        caption = (
            f"% of rows right, with 95% intervals across {self.intervals}. The renamed twin has "
            "the original's rows under other names. The altered twin changes a law of the world, "
            "and has the rows on which that law decides. Drop: the points lost against the "
            "original, on dynamic rows. Original laws: the share answered as if no law had changed."
        )
        header = (
            *("twin", "dynamic rows", "dynamic right", "drop", "original laws"),
            *("static rows", "static right"),
        )
        return Table("probe", f"Probe of {self.simulator} on {self.data}", caption, header, rows)

    def blocks(self) -> Iterator[Block]:
        yield from (f"Warning: {warning}" for warning in self.warnings)
        if self.twins:
            yield self.table()
        yield from last_lines(self.usage, self.folder)


def probe_summary(folder: Path) -> ProbeSummary:
    """The figures of a probe's folder, which may be unfinished."""
    about = read_about(folder, [KIND], "a probe", ProbeAbout)[1]
    runs = {
        twin: StoredRun(folder / twin) for twin in TWINS if (folder / twin / MANIFEST_FILE).exists()
    }
    anew = judged_unlike(runs.values())
    records = {twin: list(run.records(anew=anew)) for twin, run in runs.items()}
    before = [record for record in records.get("original", ()) if record.dynamic]
    twins = []
    warnings = list(about.notes)
    usage = Usage()
    unit = "games"
    for twin, run in runs.items():
        own = records[twin]
        summary = run.summary(Tally(own))
        said = dict.fromkeys([*run.warnings(anew), *summary.warnings])
        warnings += (f"{twin}: {warning}" for warning in said)
        figures = summary.conditions[0]
        usage += figures.usage
        dynamic = [record for record in own if record.dynamic]
        rate = _rate(run, dynamic)
        drop = original_laws = None
        if twin == "original":
            unit = _clusters(run, own, [record.strict for record in own]).unit.in_words()
        elif twin == "renamed":
            drop = _paired_drop(run, before, dynamic)
        else:
            alike = [record for record in before if record.game in run.about.games]
            drop = _drop(_rate(runs.get("original", run), alike).over_rows, rate.over_rows)
            original_laws = _rate(run, dynamic, _under_original_laws(folder, dynamic))
        static = _rate(run, [record for record in own if not record.dynamic])
        twins.append(TwinResult(twin, figures.strict, rate, static, drop, original_laws))
    failed = sum(about.rows.values()) - sum(map(len, records.values()))
    return ProbeSummary(
        about.simulator, about.data, twins, unit, failed, usage, warnings, str(folder)
    )


def _under_original_laws(folder: Path, records: Sequence[Record]) -> list[bool]:
    """Whether each answer would be right, had no law been altered."""
    rows = open_store(folder / USUAL_FILE, {})
    return [make_record(rows[r.game, r.state_id], r.condition, r.reply).strict for r in records]


def _clusters(run: StoredRun, records: Sequence[Record], results: Sequence[int]) -> Clusters:
    scores = ScoreTable(record.score for record in records)
    clustering = domain_of_rows(run.about.shapes).row_clustering(scores, run)
    return clustering.clusters(np.array(results, int))


def _rate(run: StoredRun, records: Sequence[Record], hits: list[bool] | None = None) -> Rate:
    hits = [record.strict for record in records] if hits is None else hits
    clusters = _clusters(run, records, hits)
    return clusters.rate(clusters.cases, np.array(hits, int))


def _paired_drop(run: StoredRun, before: Sequence[Record], after: Sequence[Record]) -> Share | None:
    right = {(record.game, record.state_id): record.strict for record in before}
    both = [record for record in after if (record.game, record.state_id) in right]
    lost = [right[record.game, record.state_id] - record.strict for record in both]
    clusters = _clusters(run, both, lost)
    found = clusters.difference(clusters.cases, np.array(lost, int))
    return Share(found.value, found.low, found.high) if found else None


def _drop(before: Share | None, after: Share | None) -> Share | None:
    """Newcombe's interval for a difference, from those of two shares of other rows."""
    if not (before and after):
        return None
    value = before.value - after.value
    down = math.hypot(before.value - before.low, after.high - after.value)
    up = math.hypot(before.high - before.value, after.value - after.low)
    return Share(value, value - down, value + up)

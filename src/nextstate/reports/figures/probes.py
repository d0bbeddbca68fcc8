"""The figures of a probe: how much each twin costs a simulator."""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from nextstate.data.dataset import TWINS
from nextstate.data.source import open_store
from nextstate.evaluate.one_step.records import Record, make_record
from nextstate.evaluate.one_step.stored import StoredRun
from nextstate.evaluate.one_step.summary import Split, Tally
from nextstate.evaluate.probe import KIND, USUAL_FILE, ProbeAbout
from nextstate.evaluate.runs.folder import MANIFEST_FILE, read_about
from nextstate.models.base import Usage
from nextstate.reports.figures.units import Answers, Units
from nextstate.reports.figures.versions import judged_unlike, run_warnings
from nextstate.reports.statistics.intervals import Rate
from nextstate.util.display.result import Result
from nextstate.util.display.table import Block, Cell, Share, Table


class Drop(Struct, frozen=True):
    """The original's share of dynamic rows less a twin's, with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        low, high = math.floor(100 * self.low + 1e-6), math.ceil(100 * self.high - 1e-6)
        return f"{100 * self.value:.1f} ({low} to {high})"


class TwinResult(Struct, frozen=True):
    """`dynamic` and `static` have the intervals of `strict`.

    Of the altered twin's dynamic rows, `original_laws` got the outcome of the original laws.
    """

    twin: str
    strict: Split
    dynamic: Rate
    static: Rate
    drop: Drop | None
    original_laws: Rate | None


class ProbeSummary(Result, frozen=True):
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
        words = f"{self.stopped} Rows unanswered: {self.failed:,}. The same command resumes."
        return words if self.failed else None

    def caveats(self) -> list[str]:
        """For a report, in which each twin's run has its own."""
        own = [warning for warning in self.warnings if not warning.startswith(TWINS)]
        return own + [f"Unfinished: {self.failed:,} rows are in no figure."] * bool(self.failed)

    def table(self) -> Table:
        rows: list[list[Cell]] = [
            [
                each.twin,
                each.dynamic.n,
                each.dynamic.over_rows,
                str(each.drop) if each.drop else None,
                each.original_laws.over_rows if each.original_laws else None,
                each.static.n,
                each.static.over_rows,
            ]
            for each in self.twins
        ]
        caption = (
            f"% of rows, with 95% intervals across {self.intervals}. A drop is in points, from the "
            "original's dynamic rows. Renamed rows are the same ones; altered rows are others, on "
            "which a law decides. Original laws: the share of those that were "
            "answered as the unaltered game would."
        )
        header = "twin", "n", "dynamic", "drop", "original laws", "n", "static"
        return Table("probe", f"Probe of {self.simulator} on {self.data}", caption, header, rows)

    def blocks(self) -> Iterator[Block]:
        yield from (f"Warning: {warning}" for warning in self.warnings)
        yield from [self.table()] if self.twins else []
        if self.usage.input_tokens:
            yield self.usage.in_words()
        if self.folder:
            yield f"Run folder: {self.folder}"


def probe_summary(folder: Path) -> ProbeSummary:
    """The figures of a probe's folder, which may be unfinished."""
    about = read_about(folder, [KIND], "a probe", ProbeAbout)[1]
    runs = {
        twin: StoredRun(folder / twin) for twin in TWINS if (folder / twin / MANIFEST_FILE).exists()
    }
    anew = judged_unlike(runs.values())
    records = {twin: list(run.records(anew=anew)) for twin, run in runs.items()}
    twins, warnings, usage, unit = [], list(about.notes), Usage(), "games"
    for twin, run in runs.items():
        summary = run.summary(Tally(own := records[twin]))
        said = dict.fromkeys([*run_warnings(run, anew), *summary.warnings])
        warnings += (f"{twin}: {warning}" for warning in said)
        usage += (figures := summary.conditions[0]).usage
        dynamic, static = ([r for r in own if r.dynamic == kind] for kind in (True, False))
        rate, drop, usual = _rate(run, dynamic), None, None
        before = [record for record in records.get("original", ()) if record.dynamic]
        if twin == "original":
            unit = _units(run, own, [record.strict for record in own])[0].unit.in_words()
        elif twin == "renamed":
            drop = _paired_drop(run, before, dynamic)
        else:
            alike = [record for record in before if record.game in run.about.games]
            drop = _drop(_rate(runs.get("original", run), alike).over_rows, rate.over_rows)
            usual = _rate(run, dynamic, _under_original_laws(folder))
        twins.append(TwinResult(twin, figures.strict, rate, _rate(run, static), drop, usual))
    failed = sum(about.rows.values()) - sum(map(len, records.values()))
    return ProbeSummary(
        about.simulator, about.data, twins, unit, failed, usage, warnings, str(folder)
    )


def _under_original_laws(folder: Path) -> Callable[[Record], bool]:
    rows = open_store(folder / USUAL_FILE, {})
    return lambda r: make_record(rows[r.game, r.state_id], r.condition, r.reply).strict


def _units(run: StoredRun, records: Sequence[Record], values: Sequence[int]) -> tuple[Units, Any]:
    answers = Answers()
    for record in records:
        answers.add((record.game, record.state_id), record.episode or "", record.dynamic)
    return Units(answers, column := np.array(values, int), run), column


def _rate(
    run: StoredRun, records: Sequence[Record], hit: Callable[[Record], bool] = lambda r: r.strict
) -> Rate:
    if not records:
        return Rate()
    units, hits = _units(run, records, list(map(hit, records)))
    return units.rate(units.everything, hits)


def _paired_drop(run: StoredRun, before: Sequence[Record], after: Sequence[Record]) -> Drop | None:
    right = {(record.game, record.state_id): record.strict for record in before}
    if not (both := [record for record in after if (record.game, record.state_id) in right]):
        return None
    units, lost = _units(run, both, [right[r.game, r.state_id] - r.strict for r in both])
    found = units.shift(units.everything, lost)
    return Drop(found.value, found.low, found.high) if found else None


def _drop(before: Share | None, after: Share | None) -> Drop | None:
    """Newcombe's interval for a difference, from those of two shares of other rows."""
    if not (before and after):
        return None
    value = before.value - after.value
    down = math.hypot(before.value - before.low, after.high - after.value)
    up = math.hypot(before.high - before.value, after.value - after.low)
    return Drop(value, value - down, value + up)

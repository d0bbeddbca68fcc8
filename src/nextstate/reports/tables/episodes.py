"""The figures and tables of rollouts and plans."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from nextstate.evaluate.episodes.figures import PlanSummary, RolloutSummary
from nextstate.evaluate.episodes.records import Plan, Rollout
from nextstate.evaluate.episodes.stored import StoredEpisodes
from nextstate.reports.figures.origins import episode_starts
from nextstate.reports.figures.sources import FoundRun
from nextstate.reports.figures.units import Answers, Unit, Units, intervals_of
from nextstate.reports.statistics.intervals import Rate
from nextstate.util.display.table import BASELINE, Cell, Table
from nextstate.util.generic import grouped


class RolloutResult(Struct, frozen=True):
    """`exact` is the summary's `exact_by_step`, with the `intervals` that are named."""

    simulator: str
    folder: str
    exact: list[Rate]
    summary: RolloutSummary
    intervals: str
    unit: Unit

    @property
    def counted(self) -> str:
        """What a share is of."""
        in_log = self.summary.run.setting == "log"
        return f"episodes {'that have so many steps' if in_log else 'in which something changes'}"


class PlanResult(Struct, frozen=True):
    """`won` is the share of episodes really won, with the `intervals` that are named."""

    simulator: str
    folder: str
    won: Rate
    summary: PlanSummary
    intervals: str
    unit: Unit


def rollout_result(source: FoundRun, run: StoredEpisodes, summary: RolloutSummary) -> RolloutResult:
    """The figures of a rollout's folder."""
    played = [episode for episode in run.episodes() if episode.steps]
    units, errors = _units(run, played), np.array([e.first_error or math.inf for e in played])
    lengths = np.array([episode.length or run.about.horizon for episode in played])
    having = (units.everything[lengths > step] for step in range(len(summary.exact_by_step)))
    exact = [units.rate(own, errors[own] > step) for step, own in enumerate(having, 1)]
    return RolloutResult(
        source.label, str(source.folder), exact, summary, units.unit.intervals, units.unit
    )


def plan_result(source: FoundRun, run: StoredEpisodes, summary: PlanSummary) -> PlanResult:
    """The figures of a plan's folder."""
    units = _units(run, played := run.episodes())
    won = units.rate(units.everything, np.array([e.outcome == "won" for e in played], bool))
    return PlanResult(
        source.label, str(source.folder), won, summary, units.unit.intervals, units.unit
    )


def _units(run: StoredEpisodes, played: Sequence[Rollout | Plan]) -> Units:
    """Episodes that begin alike are one unit."""
    answers, starts = Answers(), episode_starts(played)
    for episode in played:
        answers.add(key := (episode.game, episode.variant), starts[key], True)
    return Units(answers, np.zeros(len(played)), run)


def rollout_overview(results: Sequence[RolloutResult]) -> Iterator[Table]:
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
        caption = f"% over the {counted}, with {intervals_of(alike)}."
        header = ("simulator", "episodes", *(f"step {step}" for step in steps))
        yield Table("rollouts", "Rollouts: still exactly right", caption, header, rows)


def _beside(summary: RolloutSummary, steps: Sequence[int]) -> Iterator[list[Cell]]:
    yield [BASELINE, summary.episodes, *(summary.copy_by_step[step - 1] for step in steps)]
    if summary.run.setting == "log":
        having = (summary.episodes_by_step[step - 1] for step in steps)
        yield ["episodes that have the step", summary.episodes, *having]


def plan_overview(results: Sequence[PlanResult]) -> Iterator[Table]:
    """Wins, false wins and calls."""
    rows: list[list[Cell]] = [
        [r.simulator, s.episodes, s.won, s.false_wins, s.no_plan, r.won.over_rows, s.calls]
        for r in results
        if (s := r.summary).episodes
    ]
    caption = (
        f"Counts, and % over episodes with {intervals_of(results)}. A false win was won in the "
        "simulator's world, but not in the real one."
    )
    header = ("simulator", "episodes", "won", "false wins", "no plan", "% won", "calls")
    if rows:
        yield Table("plans", "Plans", caption, header, rows)


def rollout_tables(result: RolloutResult) -> list[Table]:
    """What broke first, and how each game and each policy went."""
    summary = result.summary
    broken: list[list[Cell]] = [[name, count] for name, count in summary.first_broken.items()]
    part = "property" if summary.run.setting == "games" else "predicate or path"
    caption = f"Counts of episodes, by each {part} that was wrong at the first error."
    tables = [Table("broken", "What broke first", caption, (part, "episodes"), broken)]
    for label, split in ("policy", summary.by_policy), (summary.run.noun, summary.by_game):
        rows: list[list[Cell]] = [
            [name, c.episodes, c.exact, c.median_first_error and f"{c.median_first_error:g}"]
            for name, c in split.items()
            if c.episodes
        ]
        caption = "Counts of episodes. There is no median step if half of them have no error."
        header = (label, "episodes", "exact to the end", "median first error")
        tables.append(Table(f"rollout-{label}", f"Rollouts by {label}", caption, header, rows))
    return [table for table in tables if table.rows]

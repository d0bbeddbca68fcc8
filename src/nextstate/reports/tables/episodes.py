"""The tables of rollouts and plans."""

from collections.abc import Iterator, Sequence

from nextstate.evaluate.episodes.figures import RolloutSummary
from nextstate.reports.figures.clusters import intervals_across
from nextstate.reports.figures.episodes import PlanResult, RolloutResult
from nextstate.util.display.table import BASELINE, Cell, Table
from nextstate.util.generic import grouped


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
        caption = f"% over the {counted}, with {intervals_across(r.unit for r in alike)}."
        header = ("simulator", "episodes", *(f"step {step}" for step in steps))
        yield Table("rollouts", "Rollouts: still exactly right", caption, header, rows)


def _beside(summary: RolloutSummary, steps: Sequence[int]) -> Iterator[list[Cell]]:
    yield [BASELINE, summary.episodes, *(summary.copy_by_step[step - 1] for step in steps)]
    if summary.uneven:
        having = (summary.episodes_by_step[step - 1] for step in steps)
        yield ["episodes that have the step", summary.episodes, *having]


def plan_overview(results: Sequence[PlanResult]) -> Iterator[Table]:
    """Wins, false wins and calls."""
    rows: list[list[Cell]] = []
    for result in results:
        summary = result.summary
        if summary.episodes:
            counts = summary.episodes, summary.won, summary.false_wins, summary.no_plan
            rows.append([result.simulator, *counts, result.won.over_rows, summary.calls])
    caption = (
        f"Counts, and % over episodes with {intervals_across(r.unit for r in results)}. A false "
        "win was won in the simulator's world, but not in the real one."
    )
    header = ("simulator", "episodes", "won", "false wins", "no plan", "% won", "calls")
    if rows:
        yield Table("plans", "Plans", caption, header, rows)


def rollout_tables(result: RolloutResult) -> list[Table]:
    """What broke first, and how each world and each policy went."""
    summary = result.summary
    broken: list[list[Cell]] = [[name, count] for name, count in summary.first_broken.items()]
    caption = "Counts of episodes, by each part of the state that was wrong at the first error."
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

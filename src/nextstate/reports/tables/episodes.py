"""The figures and tables of rollouts and plans."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from nextstate.display.table import BASELINE, INTERVALS, Cell, Table
from nextstate.evaluate.episodes.figures import PlanSummary, RolloutSummary
from nextstate.generic import grouped
from nextstate.reports.figures.sources import FoundRun
from nextstate.reports.statistics.intervals import Rate, across_games


class RolloutResult(Struct, frozen=True):
    """`exact` is the summary's `exact_by_step`, with intervals across games."""

    simulator: str
    folder: str
    exact: list[Rate]
    summary: RolloutSummary


class PlanResult(Struct, frozen=True):
    """`won` is the share of episodes won in the real game, with intervals across games."""

    simulator: str
    folder: str
    won: Rate
    summary: PlanSummary


def rollout_result(source: FoundRun, summary: RolloutSummary) -> RolloutResult:
    """The figures of a rollout's folder."""
    exact = [
        across_games(
            (game.episodes, round(game.exact_by_step[step] * game.episodes))
            for game in summary.by_game.values()
            if game.episodes
        )
        for step in range(len(summary.exact_by_step))
    ]
    return RolloutResult(source.label, str(source.folder), exact, summary)


def plan_result(source: FoundRun, summary: PlanSummary) -> PlanResult:
    """The figures of a plan's folder."""
    games = grouped(summary.by_episode, lambda line: line.game).values()
    won = across_games((len(game), sum(e.outcome == "won" for e in game)) for game in games)
    return PlanResult(source.label, str(source.folder), won, summary)


def rollout_overview(results: Sequence[RolloutResult]) -> Iterator[Table]:
    """The share still exact after a few numbers of steps. One table for each horizon."""
    for horizon in sorted({result.summary.horizon for result in results if result.exact}):
        steps = sorted({1, min(5 if horizon <= 20 else 10, horizon), horizon})
        alike = [r for r in results if r.exact and r.summary.horizon == horizon]
        copies = [
            [r.summary.episodes, *(r.summary.copy_by_step[s - 1] for s in steps)] for r in alike
        ]
        rows: list[list[Cell]] = []
        for result, copy, following in zip(alike, copies, [*copies[1:], None], strict=True):
            exact = (result.exact[step - 1].over_rows for step in steps)
            rows.append([result.simulator, result.summary.episodes, *exact])
            if copy != following:
                rows.append([BASELINE, *copy])
        caption = f"% over the episodes in which something changes, with {INTERVALS}."
        header = ("simulator", "episodes", *(f"step {step}" for step in steps))
        yield Table("rollouts", "Rollouts: still exactly right", caption, header, rows)


def plan_overview(results: Sequence[PlanResult]) -> Iterator[Table]:
    """Wins, false wins and calls."""
    rows: list[list[Cell]] = [
        [r.simulator, s.episodes, s.won, s.false_wins, s.no_plan, r.won.over_rows, s.calls]
        for r in results
        if (s := r.summary).episodes
    ]
    caption = (
        f"Counts, and % over episodes with {INTERVALS}. A false win was won in the simulator's "
        "world, but not in the real game."
    )
    header = ("simulator", "episodes", "won", "false wins", "no plan", "% won", "calls")
    if rows:
        yield Table("plans", "Plans", caption, header, rows)


def rollout_tables(result: RolloutResult) -> list[Table]:
    """What broke first, and how each game and each policy went."""
    summary = result.summary
    broken: list[list[Cell]] = [[name, count] for name, count in summary.first_broken.items()]
    caption = "Counts of episodes, by each property that was wrong at the first error."
    tables = [Table("broken", "What broke first", caption, ("property", "episodes"), broken)]
    for label, split in ("policy", summary.by_policy), ("game", summary.by_game):
        rows: list[list[Cell]] = [
            [name, c.episodes, c.exact, c.median_first_error and f"{c.median_first_error:g}"]
            for name, c in split.items()
            if c.episodes
        ]
        caption = "Counts of episodes. There is no median step if half of them have no error."
        header = (label, "episodes", "exact to the end", "median first error")
        tables.append(Table(f"rollout-{label}", f"Rollouts by {label}", caption, header, rows))
    return [table for table in tables if table.rows]

"""`nextstate rollout`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from nextstate.cli import episodes as shared
from nextstate.cli import options as flag
from nextstate.cli.output import print_table, print_text
from nextstate.cli.simulator_flags import with_simulator_flags
from nextstate.errors import unknown
from nextstate.simulators.options import SimulatorOptions

if TYPE_CHECKING:
    from nextstate.evaluate.episodes.figures import RolloutSummary

_STEPS_SHOWN = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500)
_BROKEN_SHOWN = 6


@with_simulator_flags
def command(
    simulator: flag.SimulatorArgument,
    games: flag.Games = None,
    variants: flag.Variants = 1,
    horizon: Annotated[int, typer.Option(min=1, max=1000, help="Steps in each episode.")] = 20,
    policy: Annotated[
        str,
        typer.Option(help="An episode for each: solver (its path, then random play), random."),
    ] = "solver,random",
    answer: shared.Answer = "diff",
    rules: shared.RuleSource = "builtin",
    seed: flag.Seed = 0,
    out: flag.RunOut = None,
    dry_run: shared.DryRun = False,
    as_json: flag.AsJson = False,
    *,
    options: SimulatorOptions,
) -> None:
    """Feed a simulator its own predictions, and measure how long it stays right.

    Example: nextstate rollout openai:gpt-6.1-terra --games boil-water --horizon 10 --max-cost 1
    """
    from nextstate.evaluate.episodes.records import POLICIES
    from nextstate.evaluate.episodes.rollout import Rollouts
    from nextstate.evaluate.episodes.run import EpisodeRun
    from nextstate.evaluate.episodes.stored import StoredRollouts
    from nextstate.games.registry import select_games

    names = flag.split("--policy", policy)
    for name in names:
        if name not in POLICIES:
            raise unknown("policy", name, POLICIES)
    protocol = Rollouts(horizon, tuple(known for known in POLICIES if known in names), seed)
    chosen = select_games(flag.game_list(games))
    with shared.stepwise_simulator(simulator, options) as opened:
        make = partial(EpisodeRun, opened, protocol, variants=variants, answer=answer, rules=rules)
        run = shared.on_games(make, opened, chosen, games is not None, out)
        folder = out or run.default_folder
        if dry_run:
            shared.print_dry_run(run, folder, as_json)
            return
        stopped = shared.execute(run, folder, options)
    summary = StoredRollouts(folder).summary(stopped)
    if not as_json:
        _print_figures(summary)
    shared.finish(summary, as_json)


def _print_figures(summary: "RolloutSummary") -> None:
    horizon = summary.horizon
    if summary.episodes:
        lines = []
        for step in (*(step for step in _STEPS_SHOWN if step < horizon), horizon):
            drift = summary.drift_by_step[step - 1]
            lines.append((
                str(step),
                f"{summary.exact_by_step[step - 1]:.1%}",
                f"{summary.copy_by_step[step - 1]:.1%}",
                "-" if drift is None else f"{drift:.2f}",
                f"{summary.running_by_step[step - 1]:,}",
            ))  # fmt: skip
        title = f"{summary.run.simulator}. Episodes: {summary.episodes:,}. Horizon: {horizon}."
        print_table(title, ("step", "exact", "copy", "drift", "running"), lines, labels=0)
        print_text(
            "Exact: episodes with no error so far; copy predicts no change. Drift: mean wrong "
            "properties in the episodes still running."
        )
        median = summary.median_first_error
        when = f"step {median:g}" if median else f"none within {horizon} steps"
        print_text(f"Exact to the end: {summary.exact:,}. Median first error: {when}.")
    if broken := list(summary.first_broken.items())[:_BROKEN_SHOWN]:
        print_text(f"Broke first: {', '.join(f'{key} {count:,}' for key, count in broken)}.")
    if summary.unreadable or summary.impossible:
        print_text(
            f"Episodes ended by a prediction: {summary.unreadable:,} unreadable, "
            f"{summary.impossible:,} impossible."
        )
    if summary.unchanging:
        print_text(f"Episodes left out because nothing changes in them: {summary.unchanging:,}.")

"""`nextstate plan`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from nextstate.cli import episodes as shared
from nextstate.cli import options as flag
from nextstate.cli.output import print_table, print_text
from nextstate.cli.simulator_flags import with_simulator_flags
from nextstate.simulators.options import SimulatorOptions

if TYPE_CHECKING:
    from nextstate.evaluate.episodes.figures import PlanSummary

BUDGET = 200_000
LANGUAGE_MODEL_BUDGET = 300
"""Each of these calls is a request that may cost money."""

_EXPLAINED = 10


@with_simulator_flags
def command(
    simulator: flag.SimulatorArgument,
    games: flag.Games = None,
    variants: flag.Variants = 1,
    budget: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="CALLS",
            help=f"The most calls to the simulator in one episode. By default {BUDGET:,}, or "
            f"{LANGUAGE_MODEL_BUDGET} for a language model.",
        ),
    ] = None,
    replan: Annotated[
        bool,
        typer.Option("--replan", help="Act, observe, and plan again after a wrong prediction."),
    ] = False,
    answer: shared.Answer = "diff",
    rules: shared.RuleSource = "builtin",
    seed: Annotated[int, typer.Option(help="Breaks ties in the search.")] = 0,
    out: flag.RunOut = None,
    dry_run: shared.DryRun = False,
    as_json: flag.AsJson = False,
    *,
    options: SimulatorOptions,
) -> None:
    """Search a simulator's world for a win, then try that plan in the real game.

    Example: nextstate plan oracle --games boil-water,sunburn --replan
    """
    from nextstate.evaluate.episodes.plan import Plans
    from nextstate.evaluate.episodes.run import EpisodeRun
    from nextstate.evaluate.episodes.stored import StoredPlans
    from nextstate.games.registry import select_games

    chosen = select_games(flag.game_list(games))
    with shared.stepwise_simulator(simulator, options) as opened:
        budget = budget or (LANGUAGE_MODEL_BUDGET if shared.language_model(opened) else BUDGET)
        protocol = Plans(budget, replan, seed)
        make = partial(EpisodeRun, opened, protocol, variants=variants, answer=answer, rules=rules)
        run = shared.on_games(make, opened, chosen, games is not None, out)
        folder = out or run.default_folder
        if dry_run:
            shared.print_dry_run(run, folder, as_json)
            return
        stopped = shared.execute(run, folder, options)
    summary = StoredPlans(folder).summary(stopped)
    if not as_json and summary.episodes:
        _print_figures(summary)
    shared.finish(summary, as_json)


def _print_figures(summary: "PlanSummary") -> None:
    lines = [
        (
            line.game,
            str(line.variant),
            line.outcome.replace("_", " "),
            str(line.length or "-"),
            str(line.plans),
            f"{line.calls:,}",
        )
        for line in summary.by_episode
    ]
    title = f"{summary.run.simulator}: at most {summary.budget:,} calls an episode"
    print_table(title, ("game", "variant", "outcome", "steps", "plans", "calls"), lines, labels=3)
    false_wins = [line for line in summary.by_episode if line.outcome == "false_win"]
    for line in false_wins[:_EXPLAINED]:
        print_text(f"{line.game}, variant {line.variant}. {line.explanation}")
    if len(false_wins) > _EXPLAINED:
        print_text("`nextstate report` explains the other false wins.")
    print_text(
        f"Won: {summary.won:,} of {summary.episodes:,}. False wins: {summary.false_wins:,}. "
        f"No plan: {summary.no_plan:,}. Calls: {summary.calls:,}."
    )
    if summary.unreadable or summary.impossible:
        print_text(
            f"Predictions that the search could not use: {summary.unreadable:,} unreadable, "
            f"{summary.impossible:,} impossible."
        )

"""Many steps: `rollout`, `plan` and `play`."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from nextstate.api.calls import Names, Place, listed, opened, processes, public
from nextstate.api.run import perform
from nextstate.errors import NextstateError, unknown
from nextstate.simulators.options import SimulatorOptions
from nextstate.terminal import tell

if TYPE_CHECKING:
    from nextstate.evaluate.episodes.run import EpisodeRun
    from nextstate.simulators.protocol import Managed

BUDGET = 200_000
LANGUAGE_MODEL_BUDGET = 300
"""Each of these calls is a request that may cost money."""


@public
def rollout(
    simulator: Any,
    *,
    games: Names | None = None,
    variants: int = 1,
    horizon: int = 20,
    policy: Names = "solver,random",
    answer: str = "diff",
    rules: Place = "builtin",
    seed: int = 0,
    out: Place | None = None,
    dry_run: bool = False,
    progress: bool = True,
    **flags: Any,
) -> Any:
    """Feed a simulator its own predictions, and measure how long it stays right."""
    from nextstate.evaluate.episodes.records import POLICIES
    from nextstate.evaluate.episodes.rollout import Rollouts

    for name in (names := listed("policy", policy)):
        if name not in POLICIES:
            raise unknown("policy", name, POLICIES)
    protocol = Rollouts(horizon, tuple(known for known in POLICIES if known in names), seed)
    with opened(simulator, flags, stepwise=True) as asked:
        work = _episodes(asked, protocol, games, out, flags, variants, answer, str(rules))
        return perform(work, out, dry_run, False, progress)


@public
def plan(
    simulator: Any,
    *,
    games: Names | None = None,
    variants: int = 1,
    budget: int | None = None,
    replan: bool = False,
    answer: str = "diff",
    rules: Place = "builtin",
    seed: int = 0,
    out: Place | None = None,
    dry_run: bool = False,
    progress: bool = True,
    **flags: Any,
) -> Any:
    """Search a simulator's world for a win, then try that plan in the real game."""
    from nextstate.evaluate.episodes.plan import Plans

    with opened(simulator, flags, stepwise=True) as asked:
        calls = budget or (LANGUAGE_MODEL_BUDGET if asked.prompted else BUDGET)
        protocol = Plans(calls, replan, seed)
        work = _episodes(asked, protocol, games, out, flags, variants, answer, str(rules))
        return perform(work, out, dry_run, False, progress)


@public
def play(
    game: Any,
    *,
    variant: int = 0,
    changes: bool = True,
    simulator: Any = None,
    answer: str = "diff",
    rules: Place = "builtin",
    **flags: Any,
) -> None:
    """Play a game, with Tab for completion, or with commands piped in, one a line."""
    from nextstate.evaluate.episodes.imagination import imagine
    from nextstate.evaluate.play.imagined import ImaginedSession
    from nextstate.evaluate.play.session import Session, converse
    from nextstate.worlds.registry import open_world

    world, usual = open_world(game), ("diff", "builtin")
    if simulator is not None:
        with opened(simulator, flags, stepwise=True) as asked:
            seen = imagine(asked, world, answer, str(rules))
            converse(ImaginedSession(seen, variant, show_changes=changes))
    elif SimulatorOptions.from_flags(**flags) != SimulatorOptions() or (answer, rules) != usual:
        raise NextstateError("The flags of a model go with --simulator.")
    else:
        converse(Session(world, variant, show_changes=changes))


def _episodes(
    simulator: "Managed",
    protocol: Any,
    games: Names | None,
    out: Place | None,
    flags: dict[str, Any],
    *choices: Any,
) -> "EpisodeRun":
    """A prompted model gets the game of the worked examples only if that is named."""
    from nextstate.evaluate.episodes.run import EpisodeRun
    from nextstate.processes import cores
    from nextstate.runs.folder import check_manifest
    from nextstate.worlds.registry import EXAMPLE_WORLD, open_worlds

    workers = processes(flags.get("concurrency")) or cores()
    worlds = open_worlds(listed("games", games))
    note = f"Note: this run has {EXAMPLE_WORLD}, whose steps are the prompt's worked examples."
    if simulator.prompted and EXAMPLE_WORLD in worlds:
        if games is None:
            with suppress(NextstateError):  # A folder begun with every game has been paid for.
                begun = EpisodeRun(simulator, protocol, worlds, *choices)
                check_manifest(begun.folder(out), begun.kind, begun.settings)
                tell(f"{note} A new --out leaves it out, and reuses the replies in the cache.")
                return begun
            del worlds[EXAMPLE_WORLD]
        else:
            tell(note)
    return EpisodeRun(simulator, protocol, worlds, *choices, processes=workers)

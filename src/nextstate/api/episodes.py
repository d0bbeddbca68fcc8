"""Many steps: `rollout`, `plan` and `play`."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from nextstate.api.calls import (
    Columns,
    Data,
    Names,
    Place,
    layout,
    listed,
    live_world,
    opened,
    processes,
    public,
)
from nextstate.api.run import perform
from nextstate.simulators.options import SimulatorOptions
from nextstate.util.errors import NextstateError, unknown
from nextstate.util.terminal import tell

if TYPE_CHECKING:
    from nextstate.data.readers.columns import Layout
    from nextstate.envs.registry import Worlds
    from nextstate.evaluate.episodes.run import EpisodeRun
    from nextstate.simulators.protocol import BaseSimulator

BUDGET = 200_000
LANGUAGE_MODEL_BUDGET = 300
"""Each of these calls is a request that may cost money."""


@public
def rollout(
    simulator: Any,
    *,
    world: Any = None,
    data: Data | None = None,
    games: Names | None = None,
    variants: int = 1,
    first_variant: int = 0,
    horizon: int = 20,
    policy: Names = "solver,random",
    limit: int | None = None,
    answer: str = "diff",
    rules: Place | None = None,
    seed: int = 0,
    columns: Columns = None,
    shape: str | None = None,
    unordered: Names | None = None,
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
    policies = tuple(known for known in POLICIES if known in names)
    if data is None and (limit or columns):
        raise NextstateError("--limit and --columns go with --data.")
    live = world is not None or variants != 1 or first_variant or policies != POLICIES
    if data is not None and live:
        raise NextstateError(
            "A rollout on a log follows its recorded actions: leave out --world, --variants, "
            "--first-variant and --policy. --limit takes some of its episodes."
        )
    protocol = Rollouts(horizon, policies if data is None else ("recorded",), seed)
    with opened(simulator, flags, stepwise=True) as asked:
        if data is None:
            worlds = _live(asked, world, games, shape, unordered, first_variant, variants, dry_run)
        else:
            how = layout(columns, shape, unordered, asked.unordered)
            worlds = _recorded(asked, data, games, how, horizon, limit, seed)
        choices = variants, answer, rules, first_variant
        work = _episodes(asked, protocol, worlds, games, out, flags, *choices)
        return perform(work, out, dry_run, False, progress)


@public
def plan(
    simulator: Any,
    *,
    world: Any = None,
    games: Names | None = None,
    variants: int = 1,
    first_variant: int = 0,
    budget: int | None = None,
    replan: bool = False,
    answer: str = "diff",
    rules: Place | None = None,
    seed: int = 0,
    shape: str | None = None,
    unordered: Names | None = None,
    out: Place | None = None,
    dry_run: bool = False,
    progress: bool = True,
    **flags: Any,
) -> Any:
    """Search a simulator's world for a win, then try that plan in the real one."""
    from nextstate.evaluate.episodes.plan import Plans

    with opened(simulator, flags, stepwise=True) as asked:
        calls = budget or (LANGUAGE_MODEL_BUDGET if asked.prompted else BUDGET)
        protocol = Plans(calls, replan, seed)
        worlds = _live(asked, world, games, shape, unordered, first_variant, variants, dry_run)
        choices = variants, answer, rules, first_variant
        work = _episodes(asked, protocol, worlds, games, out, flags, *choices)
        return perform(work, out, dry_run, False, progress)


@public
def play(
    game: Any = None,
    *,
    world: Any = None,
    variant: int = 0,
    changes: bool = True,
    simulator: Any = None,
    answer: str = "diff",
    rules: Place | None = None,
    shape: str | None = None,
    unordered: Names | None = None,
    **flags: Any,
) -> None:
    """Play a game or a world, with Tab for completion, or with commands piped in, one a line."""
    from nextstate.evaluate.episodes.imagination import imagine
    from nextstate.evaluate.play.imagined import ImaginedSession
    from nextstate.evaluate.play.session import Session, converse

    if (game is None) == (world is None):
        raise NextstateError("Give either a GAME, such as boil-water, or --world.")
    named = game if world is None else world
    usual = answer == "diff" and rules in (None, "builtin")
    if simulator is not None:
        with opened(simulator, flags, stepwise=True) as asked:
            world = live_world(named, shape, unordered, asked.unordered, examine=False)
            seen = imagine(asked, world, answer, rules)
            converse(ImaginedSession(seen, variant, show_changes=changes))
    elif SimulatorOptions.from_flags(**flags) != SimulatorOptions() or not usual:
        raise NextstateError("The flags of a model go with --simulator.")
    else:
        world = live_world(named, shape, unordered, examine=False)
        converse(Session(world, variant, show_changes=changes))


def _live(
    simulator: "BaseSimulator",
    world: Any,
    games: Names | None,
    shape: str | None,
    unordered: Names | None,
    first: int,
    variants: int,
    dry_run: bool,
) -> "Worlds | None":
    """What `--world` names, if it is given."""
    if world is None:
        if shape or unordered:
            raise NextstateError("--shape and --unordered go with a live --world, or a log.")
        return None
    if games is not None:
        raise NextstateError("Give either --games or --world.")
    found = live_world(world, shape, unordered, simulator.unordered, examine=not dry_run)
    if found.variants and variants > (there := len(found.variants_from(first, variants))):
        tell(f"Note: {found.name} has only {there:,} of the {variants:,} variants.")
    return {found.name: found}


def _recorded(
    simulator: "BaseSimulator",
    data: Data,
    games: Names | None,
    how: "Layout",
    horizon: int,
    limit: int | None,
    seed: int,
) -> "Worlds":
    from nextstate.data.dataset import check_present
    from nextstate.data.source import Source
    from nextstate.evaluate.episodes.recorded import recorded_worlds
    from nextstate.evaluate.episodes.run import MAX_EPISODES
    from nextstate.simulators.protocol import Workload

    if simulator.name == "oracle":
        raise NextstateError(
            "The oracle is the live world itself, and a log holds only recorded steps. Give "
            "--world in place of --data."
        )
    ours = isinstance(data, str) and data in ("builtin", "official")
    if ours or (log := Source(data, how).log) is None:
        raise NextstateError(
            "A rollout follows the episodes of a log, and this data has single rows of our games. "
            "Leave out --data to play the games themselves."
        )
    check_present(log.path, names := sorted(listed("games", games) or log.games()), log.games())
    worlds = recorded_worlds(log, names, horizon, limit, MAX_EPISODES, seed)
    simulator.bind(Workload(dict.fromkeys(worlds), log))
    return worlds


def _episodes(
    simulator: "BaseSimulator",
    protocol: Any,
    worlds: "Worlds | None",
    games: Names | None,
    out: Place | None,
    flags: dict[str, Any],
    *choices: Any,
) -> "EpisodeRun":
    """A prompted model gets the game of the worked examples only if that is named."""
    from nextstate.envs.registry import EXAMPLE_WORLD, open_worlds
    from nextstate.evaluate.episodes.run import EpisodeRun
    from nextstate.evaluate.runs.folder import check_manifest
    from nextstate.util.processes import cores

    workers = processes(flags.get("concurrency")) or cores()
    named = games is not None or worlds is not None
    worlds = worlds or open_worlds(listed("games", games))
    note = f"Note: this run has {EXAMPLE_WORLD}, whose steps are the prompt's worked examples."
    if simulator.prompted and EXAMPLE_WORLD in worlds and not worlds[EXAMPLE_WORLD].plain:
        if not named:
            with suppress(NextstateError):  # A folder begun with every game has been paid for.
                begun = EpisodeRun(simulator, protocol, worlds, *choices)
                check_manifest(begun.folder(out), begun.kind, begun.settings)
                tell(f"{note} A new --out leaves it out, and reuses the replies in the cache.")
                return begun
            del worlds[EXAMPLE_WORLD]
        else:
            tell(note)
    return EpisodeRun(simulator, protocol, worlds, *choices, processes=workers)

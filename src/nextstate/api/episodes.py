"""Many steps: `rollout` and `plan`."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from nextstate.api import options
from nextstate.api.arguments import layout, listed, live_world, logged_worlds, opened, processes
from nextstate.api.options import Data, Names, PathLike
from nextstate.api.outputs import perform
from nextstate.api.public import public
from nextstate.models.options import THREADED
from nextstate.util.errors import NextstateError, unknown
from nextstate.util.options import Option
from nextstate.util.terminal import tell

if TYPE_CHECKING:
    from nextstate.data.readers.columns import Layout
    from nextstate.envs.registry import Worlds
    from nextstate.evaluate.episodes.run import EpisodeOptions, EpisodeRun
    from nextstate.simulators.protocol import BaseSimulator

BUDGET = 200_000
LANGUAGE_MODEL_BUDGET = 300
"""Each of these calls is a request that may cost money."""

_FOLLOWS_LOG = "a rollout on a log follows its recorded actions"
_live_option = partial(Option, excludes=("data",), why=_FOLLOWS_LOG)
_Variants = Annotated[int, _live_option("Play so many starting states of each world.", at_least=1)]
_FirstVariant = Annotated[
    int, _live_option("Begin with this one, as to play those never learned from.", at_least=0)
]
_Concurrency = Annotated[
    int | None,
    Option(
        "How many episodes at a time. Default: one for each core, or as a language model allows.",
        at_least=1,
        at_most=1024,
    ),
]


@public
def rollout(
    simulator: options.Simulator,
    *,
    world: options.World = None,
    data: Annotated[
        Data | None, Option("Follow the recorded actions of each episode of this log.")
    ] = None,
    games: options.Games = None,
    variants: _Variants = 1,
    first_variant: _FirstVariant = 0,
    horizon: Annotated[int, Option("The steps in each episode.", at_least=1, at_most=1000)] = 20,
    policy: Annotated[
        Names,
        _live_option("Who chooses actions: solver (a winning path, then random), random or both."),
    ] = "solver,random",
    limit: Annotated[
        int | None,
        Option("With --data: use a sample of so many episodes.", at_least=1, needs="data"),
    ] = None,
    answer: options.Answer = "diff",
    rules: options.WorldRules = None,
    seed: options.Seed = 0,
    columns: options.Columns = None,
    shape: options.Shape = None,
    unordered: options.Unordered = None,
    judge: options.Judge = None,
    errors: options.Errors = None,
    ignore: options.Ignore = None,
    tools: options.Tools = None,
    tasks: options.TasksFile = None,
    out: options.RunFolder = None,
    dry_run: options.DryRun = False,
    concurrency: _Concurrency = None,
    progress: bool = True,
    **flags: options.StepwiseFlags,
) -> Any:
    """Feed a simulator its own predictions, and measure how long it stays right."""
    from nextstate.evaluate.episodes.records import POLICIES
    from nextstate.evaluate.episodes.rollout import Rollouts
    from nextstate.evaluate.episodes.run import EpisodeOptions, EpisodeRun

    names = listed("policy", policy)
    for name in names:
        if name not in POLICIES:
            raise unknown("policy", name, POLICIES)
    policies = tuple(known for known in POLICIES if known in names)
    if data is None and (columns or (world is None and (judge or errors or ignore or tools))):
        raise NextstateError(
            "--columns, --judge, --errors, --ignore and --tools go with --data. All but the first "
            "also go with a --world of tools."
        )
    protocol = Rollouts(horizon, policies if data is None else ("recorded",), seed)
    with _opened(simulator, flags, concurrency) as asked:
        chosen = EpisodeOptions(variants, first_variant, answer, rules, processes(concurrency))
        how = layout(columns, shape, unordered, judge, errors, ignore, tools, asked.unordered)
        if data is None:
            worlds = _live(world, how, chosen, dry_run, tasks)
        else:
            worlds = dict(logged_worlds(asked, data, games, how, horizon, limit, seed))
        new_run = partial(EpisodeRun, asked, protocol, chosen)
        work = new_run(worlds) if worlds else _run_in_games(new_run, games, out, asked.prompted)
        return perform(work, out, dry_run, False, progress)


@public
def plan(
    simulator: options.Simulator,
    *,
    world: options.World = None,
    games: options.Games = None,
    variants: _Variants = 1,
    first_variant: _FirstVariant = 0,
    budget: Annotated[
        int | None,
        Option(
            f"The most calls to the simulator in one episode. Default: {BUDGET:,}, or "
            f"{LANGUAGE_MODEL_BUDGET} for a language model.",
            metavar="CALLS",
            at_least=1,
        ),
    ] = None,
    replan: Annotated[
        bool, Option("Act, observe, and plan again after a wrong prediction.")
    ] = False,
    answer: options.Answer = "diff",
    rules: options.WorldRules = None,
    seed: options.Seed = 0,
    shape: options.Shape = None,
    unordered: options.Unordered = None,
    out: options.RunFolder = None,
    dry_run: options.DryRun = False,
    concurrency: _Concurrency = None,
    progress: bool = True,
    **flags: options.StepwiseFlags,
) -> Any:
    """Search a simulator's world for a win, then try that plan in the real one."""
    from nextstate.evaluate.episodes.plan import Plans
    from nextstate.evaluate.episodes.run import EpisodeOptions, EpisodeRun

    with _opened(simulator, flags, concurrency) as asked:
        calls = budget or (LANGUAGE_MODEL_BUDGET if asked.prompted else BUDGET)
        chosen = EpisodeOptions(variants, first_variant, answer, rules, processes(concurrency))
        worlds = _live(
            world, layout(None, shape, unordered, learned=asked.unordered), chosen, dry_run
        )
        new_run = partial(EpisodeRun, asked, Plans(calls, replan, seed), chosen)
        work = new_run(worlds) if worlds else _run_in_games(new_run, games, out, asked.prompted)
        return perform(work, out, dry_run, False, progress)


def _opened(
    simulator: object, flags: dict[str, object], concurrency: int | None
) -> "BaseSimulator":
    """`concurrency` goes to a simulator that has threads. Others are run in so many processes."""
    from nextstate.simulators.registry import spec_kind

    if spec_kind(flags.get("fallback") or simulator) in THREADED.kinds:
        flags = flags | {"concurrency": concurrency}
    return opened(simulator, flags)


def _live(
    world: object,
    how: "Layout",
    chosen: "EpisodeOptions",
    dry_run: bool,
    tasks: PathLike | None = None,
) -> "Worlds | None":
    """What `--world` names, if it is given."""
    if world is None:
        if how.shape or how.unordered:
            raise NextstateError("--shape and --unordered go with a live --world, or a log.")
        return None
    found = live_world(world, how, examine=not dry_run, tasks=tasks)
    first, variants = chosen.first_variant, chosen.variants
    if found.variants and variants > (there := len(found.variants_from(first, variants))):
        tell(f"Note: {found.name} has only {there:,} of the {variants:,} variants.")
    return {found.name: found}


def _run_in_games(
    new_run: Callable[["Worlds"], "EpisodeRun"],
    games: Names | None,
    out: PathLike | None,
    prompted: bool,
) -> "EpisodeRun":
    """A `prompted` model plays the game of the prompt's worked examples only if that is named."""
    from nextstate.envs.registry import EXAMPLE_WORLD, open_worlds

    worlds = open_worlds(listed("games", games))
    if not prompted or EXAMPLE_WORLD not in worlds:
        return new_run(worlds)
    note = f"Note: this run has {EXAMPLE_WORLD}, whose steps are the prompt's worked examples."
    if games is not None:
        tell(note)
        return new_run(worlds)
    # Earlier releases played it by default. Such a run has been paid for, so resumes as it began.
    with suppress(NextstateError):
        run = new_run(worlds)
        if run.resumed(out):
            tell(f"{note} A new --out leaves it out. With --cache, it reuses the replies.")
            return run
    del worlds[EXAMPLE_WORLD]
    return new_run(worlds)

"""Letting agents act in a simulator: `open_episode`, and `environment_factory` for TRL."""

import inspect
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, Any

from nextstate.api import options
from nextstate.api.arguments import layout, live_world, logged_worlds, opened
from nextstate.api.options import Data
from nextstate.api.public import ModelUse, P, public
from nextstate.envs.lifetime import closing_environments
from nextstate.util.errors import NextstateError
from nextstate.util.generic import R
from nextstate.util.options import Option

if TYPE_CHECKING:
    from nextstate.agents.episode import Episode
    from nextstate.agents.tool_host import ToolHost
    from nextstate.agents.trl import EnvironmentFactory

_NO_GOAL = "A log does not say which episodes are won. Give a world, or reward the `state`."
_NO_STATE = (
    "The world has no state, so its `won` cannot judge a simulator's episode. Give reward=False, "
    "and a reward of your own."
)

HostFlags = Annotated[Any, ModelUse(knows_all_prompts=False)]
StartsData = Annotated[Data | None, Option("A log of tool calls. Its episodes give the starts.")]
Variant = Annotated[
    int, Option("Start as this episode of the log does, or as this variant.", at_least=0)
]


def open_host(
    simulator: object,
    *,
    data: StartsData = None,
    world: options.World = None,
    tasks: options.TasksFile = None,
    tools: options.Tools = None,
    games: options.Games = None,
    answer: options.Answer = "diff",
    rules: options.WorldRules = None,
    errors: options.Errors = None,
    columns: options.Columns = None,
    shape: options.Shape = None,
    unordered: options.Unordered = None,
    **flags: object,
) -> "ToolHost":
    """From the flags of a command that lets agents act. It owns what it opens: close it."""
    from nextstate.agents.tool_host import ToolHost

    if (data is None) == (world is None):
        raise NextstateError("Give either --data, a log of tool calls, or a live --world.")
    with ExitStack() as resources, closing_environments() as environments:
        asked = resources.enter_context(opened(simulator, flags))
        how = layout(columns, shape, unordered, errors=errors, tools=tools, learned=asked.unordered)
        if data is None:
            real = live_world(world, how, examine=False, tasks=tasks)
            schemas = real.schemas
        else:
            logged, *others = logged_worlds(asked, data, games, how).values()
            if others:
                raise NextstateError(
                    f"The log has several worlds. Choose one: --games {logged.name}"
                )
            logged.variants = len(logged.paths)
            real, schemas = logged, logged.schemas or logged.inferred_tools()
        if not schemas:
            raise NextstateError(f"{real.name} has no tools. Give their schemas with --tools FILE.")
        host = ToolHost(real, asked, answer, rules, schemas)
        host.calls_as_text = any(isinstance(row.action, str) for row in real.recorded_rows(0))
        for close in environments.values():
            resources.callback(close)
        environments.clear()
        host.resources.push(resources.pop_all())
    return host


def takes_host_options(function: Callable[P, R]) -> Callable[P, R]:
    """Declare the keywords of `open_host` for a function, which gets them among its `**flags`."""
    own = inspect.signature(function)
    *named, flags = own.parameters.values()
    shared = inspect.signature(open_host).parameters.values()
    added = [parameter for parameter in shared if parameter.name not in own.parameters]
    function.__signature__ = own.replace(parameters=[*named, *added, flags])  # type: ignore[attr-defined]
    return function


@public
@takes_host_options
def open_episode(
    simulator: options.Simulator,
    *,
    data: StartsData = None,
    world: options.World = None,
    variant: Variant = 0,
    seed: options.Seed = 0,
    **flags: HostFlags,
) -> "Episode":
    """An episode to call tools in, for a `with` block. `oracle` with a `world` is the real one."""
    with ExitStack() as on_failure:
        host = on_failure.enter_context(open_host(simulator, data=data, world=world, **flags))
        episode = host.open(variant, seed=str(seed))
        episode.resources.push(on_failure.pop_all())
    return episode


@public
@takes_host_options
def environment_factory(
    simulator: options.Simulator,
    *,
    data: StartsData = None,
    world: options.World = None,
    reward: Annotated[
        bool | None, Option("Reward a win with 1. Default: in a world, and not from a log.")
    ] = None,
    **flags: HostFlags,
) -> "EnvironmentFactory":
    """What TRL's `GRPOTrainer` takes as `environment_factory`, for a `with` block."""
    from nextstate.agents.trl import EnvironmentFactory

    no_goal = "" if data is None else _NO_GOAL
    with ExitStack() as on_failure:
        host = on_failure.enter_context(open_host(simulator, data=data, world=world, **flags))
        rewards = not no_goal if reward is None else reward
        if host.simulated and host.real.hides_won:
            no_goal = _NO_STATE
        if rewards and no_goal:
            raise NextstateError(no_goal)
        if rewards:
            host.real.check_won()
        factory = EnvironmentFactory(host, reward=rewards, no_goal=no_goal)
        on_failure.pop_all()
    return factory

"""Letting agents act in a simulator: `open_episode`."""

import inspect
from collections.abc import Callable
from contextlib import ExitStack
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

from nextstate.api import options
from nextstate.api.arguments import layout, listed, live_world, opened
from nextstate.api.options import Data, Names
from nextstate.api.public import ModelUse, P, public
from nextstate.envs.lifetime import closing_environments
from nextstate.util.errors import NextstateError
from nextstate.util.generic import R
from nextstate.util.options import Option

if TYPE_CHECKING:
    from nextstate.agents.episode import Episode
    from nextstate.agents.tool_host import ToolHost
    from nextstate.core.tools.schemas import Schema
    from nextstate.data.readers.columns import Layout
    from nextstate.evaluate.episodes.recorded import RecordedWorld
    from nextstate.simulators.protocol import BaseSimulator

_CALLS_READ = 20_000
"""To infer the tools' schemas."""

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
    from nextstate.simulators.environment import simulate

    if (data is None) == (world is None):
        raise NextstateError("Give either --data, a log of tool calls, or a live --world.")
    with ExitStack() as resources, closing_environments() as environments:
        asked = resources.enter_context(opened(simulator, flags))
        how = layout(columns, shape, unordered, errors=errors, tools=tools, learned=asked.unordered)
        if data is None:
            real = live_world(
                world, shape, unordered, asked.unordered, examine=False, tasks=tasks, how=how
            )
            schemas, calls_as_text = real.schemas, False
        else:
            logged, schemas = _logged_starts(asked, data, games, how)
            real, calls_as_text = logged, isinstance(logged.rows(0)[0].action, str)
        if not schemas:
            raise NextstateError(f"{real.name} has no tools. Give their schemas with --tools FILE.")
        acting = real if asked.sees_memory else simulate(asked, real, answer, rules)
        host = ToolHost(acting, schemas, calls_as_text)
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


def _logged_starts(
    simulator: "BaseSimulator", data: Data, games: Names | None, how: "Layout"
) -> tuple["RecordedWorld", "list[Schema]"]:
    """A log's one world, and its tools."""
    from nextstate.core.tools.arguments import inferred_schemas
    from nextstate.core.tools.calls import as_call
    from nextstate.data.source import choose_worlds, is_named, open_source
    from nextstate.evaluate.episodes.recorded import RecordedWorld, recorded_worlds
    from nextstate.evaluate.episodes.run import MAX_EPISODES
    from nextstate.simulators.protocol import Workload

    if simulator.sees_memory:
        raise NextstateError(
            "The oracle is the live world itself. Give --world in place of --data."
        )
    log = None if is_named(data) else open_source(data, how).log
    if log is None:
        raise NextstateError("Agents act in a log of tool calls, and this data has rows of games.")
    names = choose_worlds(log.path, listed("games", games), log.games())
    if len(names) > 1:
        raise NextstateError(f"{log.path} has several worlds. Choose one: --games {names[0]}")
    [world] = recorded_worlds(log, names, 1, None, MAX_EPISODES, 0).values()
    assert isinstance(world, RecordedWorld)
    world.variants = len(world.first_variants(MAX_EPISODES))
    simulator.bind(Workload({world.name: None}, log))
    if world.schemas:
        return world, list(world.schemas)
    rows = (log[world.name, number] for number in islice(log.ids(world.name), _CALLS_READ))
    calls = ((as_call(row.action), row.tool_judge()) for row in rows)
    return world, inferred_schemas((call, judge.fails) for call, judge in calls if call and judge)

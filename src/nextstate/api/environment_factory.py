"""Training an agent in a simulator, with TRL: `environment_factory`."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

from nextstate.api import options
from nextstate.api.agents import StartsData, open_host
from nextstate.api.public import public
from nextstate.util.errors import NextstateError
from nextstate.util.options import Option

if TYPE_CHECKING:
    from nextstate.agents.trl import EnvironmentFactory

_NO_GOAL = "A log does not say which episodes are won. Give a world, or reward the `state`."
_NO_STATE = (
    "The world has no state, so its `won` cannot judge a simulator's episode. Give reward=False, "
    "and a reward of your own."
)


@public
def environment_factory(
    simulator: options.Simulator,
    *,
    data: StartsData = None,
    world: options.World = None,
    tasks: options.TasksFile = None,
    reward: Annotated[
        bool | None, Option("Reward a win with 1. Default: in a world, and not from a log.")
    ] = None,
    tools: options.Tools = None,
    games: options.Games = None,
    answer: options.Answer = "diff",
    rules: options.WorldRules = None,
    errors: options.Errors = None,
    columns: options.Columns = None,
    shape: options.Shape = None,
    unordered: options.Unordered = None,
    **flags: options.StepwiseFlags,
) -> "EnvironmentFactory":
    """What TRL's `GRPOTrainer` takes as `environment_factory`, for a `with` block."""
    from nextstate.agents.trl import EnvironmentFactory
    from nextstate.envs.tools.world import ToolWorld

    no_goal = "" if data is None else _NO_GOAL
    host = open_host(
        simulator,
        flags,
        data=data,
        world=world,
        tasks=tasks,
        tools=tools,
        games=games,
        answer=answer,
        rules=rules,
        errors=errors,
        columns=columns,
        shape=shape,
        unordered=unordered,
    )
    with ExitStack() as on_failure:
        on_failure.enter_context(host)
        rewards = not no_goal if reward is None else reward
        real = getattr(host.world, "inner", None)
        if host.is_simulated and isinstance(real, ToolWorld) and real.hides_won:
            no_goal = _NO_STATE
        if rewards and no_goal:
            raise NextstateError(no_goal)
        factory = EnvironmentFactory(host, reward=rewards, no_goal=no_goal)
        on_failure.pop_all()
    return factory

"""Training an agent in a simulator, with TRL: `environment_factory`."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

from nextstate.api import options
from nextstate.api.agents import HostFlags, StartsData, open_host, takes_host_options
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

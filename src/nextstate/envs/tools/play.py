"""Episodes of made-up calls. They only go forward, and try nothing out."""

from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING

from nextstate.core.chance import Chance
from nextstate.core.json_values import Json
from nextstate.core.tools.calls import as_call
from nextstate.core.tools.schemas import is_read_only, schema_name
from nextstate.core.transition import Transition
from nextstate.envs.tools.call_maker import CallMaker, Experience
from nextstate.util.errors import NextstateError
from nextstate.util.parallel import check_stop

if TYPE_CHECKING:
    from nextstate.envs.tools.world import ToolWorld


def play_calls(
    world: "ToolWorld",
    variant: int,
    steps: int,
    seed: str,
    lead: Sequence[Json],
    experience: Experience,
) -> Generator[tuple[Transition, Chance], None, None]:
    """The `lead`, and then made-up calls, each with its chance. Close it to end the episode early.

    Without a state, a call counts as a change if it succeeds and its tool is not read-only.
    """
    maker = CallMaker(world.playable_tools(), seed, experience, world.known_values)
    readers = {schema_name(schema) for schema in world.schemas if is_read_only(schema)}
    has_state = world.format.has_state
    with world.lock:
        at = world.start(variant)
        try:
            if at.done:
                raise NextstateError(f"{world.name} is done at the start of variant {variant}.")
            for number in range(steps):
                check_stop()
                is_led = number < len(lead)
                action = lead[number] if is_led else maker.call(at.state if has_state else None)
                with Chance(f"{seed} {number}") as chance:
                    row = world.transition(at, action)
                at, call, failed = row.after, as_call(action), world.fails(row.after)
                assert call
                changed = row.dynamic() if has_state else not (failed or call.name in readers)
                maker.observe(call.name, call.arguments, at.observation, failed, changed)
                yield row, chance
                if at.done:
                    return
        finally:
            world.release(at)

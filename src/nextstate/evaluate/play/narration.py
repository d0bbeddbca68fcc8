"""What a player is told of a step that a simulator predicted."""

from contextlib import suppress

from msgspec import structs

from nextstate.core.formats.text import last_reply
from nextstate.core.values import AnyState, Step
from nextstate.envs.world import Position
from nextstate.evaluate.episodes.imagination import Imagination
from nextstate.util.errors import WorldError


def narrate(
    imagination: Imagination, before: Position, command: str, predicted: AnyState
) -> Position:
    """The predicted position, with its observation.

    In a live world that is the simulator's own reply, if any: a real step may cost money or do
    harm. A game of our engine gives its reply if it would take the same step, and otherwise the
    prediction is described. The game speaks from the simulator's state, so a thermometer reads the
    simulator's temperature, and no refusal tells of a law that the simulator lacks.
    """
    world, shape = imagination.world, imagination.shape
    if isinstance(predicted, Step):
        reply = last_reply(predicted.state) if world.shape == "text" else predicted.observation
        return Position(predicted, None, reply)
    with suppress(WorldError):
        real = world.step(Position(before.state.replace(memory=None), before.handle), command)
        if not shape.differences("full", real.state, predicted):
            return structs.replace(real, state=shape.aligned(predicted, real.state))
    return Position(predicted, before.handle, imagination.view(predicted))

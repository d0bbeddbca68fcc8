"""What a player is told of a step that a simulator predicted."""

from contextlib import suppress

from nextstate.core.formats.text import last_reply
from nextstate.core.step import Step
from nextstate.evaluate.episodes.imagination import Imagination
from nextstate.util.errors import WorldError


def narrate(
    imagination: Imagination, before: Step, command: str, predicted: Step
) -> tuple[Step, object]:
    """The predicted step with its observation, and the world's memory after it.

    `before` is the simulator's state with the world's memory.

    In a live world that is the simulator's own reply, if any: a real step may cost money or do
    harm. A game of our engine gives its reply if it would take the same step, and otherwise the
    prediction is described. The game speaks from the simulator's state, so a thermometer reads the
    simulator's temperature, and no refusal tells of a law that the simulator lacks.
    """
    world, shape = imagination.world, imagination.shape
    if world.plain:
        reply = last_reply(predicted.state) if world.shape == "text" else predicted.observation
        return predicted.replace(observation=reply), None
    with suppress(WorldError):
        real = world.step(before, command)
        if not shape.differences("full", real, predicted):
            return shape.aligned(predicted, real).replace(observation=real.observation), real.memory
    return predicted.replace(observation=imagination.view(predicted)), before.memory

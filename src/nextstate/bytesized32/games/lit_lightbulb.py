"""Wire a bulb to a battery."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import HANDLING, Dice, Game, World, goal
from nextstate.bytesized32.engine.circuits import (
    BATTERY,
    BULB,
    CIRCUIT_NOTES,
    NEEDS_BATTERY,
    WIRE,
    Workbench,
    add_bulb_kit,
    connect,
    wire_in_a_ring,
)


def layout(world: World, dice: Dice) -> str:
    world.begin("room")
    add_bulb_kit(world, dice)
    return "Make the light bulb shine."


@goal("the LightBulb's on is true")
def score(world: World) -> bool:
    return bool(world.one("LightBulb")["on"])


def solve(world: World) -> Iterator[str]:
    bulb, battery = world.one("LightBulb"), world.one("Battery")
    return wire_in_a_ring(world, [bulb, battery] if NEEDS_BATTERY else [bulb])


GAME = Game(
    "lit-lightbulb",
    layout,
    kinds=[BULB, WIRE, BATTERY],
    verbs=[*HANDLING, connect],
    scoring=score,
    solver=solve,
    world=Workbench,
    notes=CIRCUIT_NOTES.format(free="[null, null]"),
)

"""Wire a bulb to a battery."""

from collections.abc import Iterator

from nextstate.engine import HANDLING, WON, Dice, Game, Progress, World, scoring
from nextstate.engine.circuits import (
    BATTERY,
    BULB,
    CIRCUIT_NOTES,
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


@scoring(
    "If the LightBulb's on is true: score 1, gameOver and gameWon. Otherwise the score is 0 and "
    "the flags keep their values. The game cannot be lost."
)
def score(world: World) -> Progress:
    return WON if world.one("LightBulb")["on"] else world.undecided()


def solve(world: World) -> Iterator[str]:
    return wire_in_a_ring(world, [world.one("LightBulb"), world.one("Battery")])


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

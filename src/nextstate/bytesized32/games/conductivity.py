"""Test whether an object conducts, and sort it into the right box."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import (
    HANDLING,
    LOST,
    WON,
    Dice,
    Game,
    Kind,
    Progress,
    Thing,
    World,
    circuits,
    law,
    scoring,
)
from nextstate.bytesized32.engine.world import BOX

FICKLE = law("fickle", False, True, "Whether taking the sample flips whether it conducts.")

SAMPLES = ("fork", "spoon", "key", "coin", "comb", "rod")
BOX_FOR = {True: "red box", False: "black box"}


class FickleBench(circuits.Workbench):
    def taking(self, thing: Thing) -> None:
        super().taking(thing)
        if thing.type == "ElectricalObject":
            thing["conductive"] = not thing["conductive"]


SAMPLE = Kind(
    "ElectricalObject",
    "The object under test. Its property conductive "
    + (
        "flips between true and false with each successful take of it, even if it is already held."
        if FICKLE
        else "never changes."
    ),
    circuits.ELECTRICAL,
    reading=circuits.links,
)


def layout(world: World, dice: Dice) -> str:
    world.begin("room")
    circuits.add_bulb_kit(world, dice)
    sample = dice.choice(SAMPLES, official="fork")
    world.add(SAMPLE, sample, conductive=dice.choice([True, False], official=True))
    for label in dice.shuffled(BOX_FOR.values()):
        world.add(BOX, label)
    return f"Test the {sample}. It goes in the red box if it conducts, and in the black box if not."


@scoring(
    "If the ElectricalObject is directly in the red box and conductive, or in the black box and "
    "not conductive: score 1, gameOver and gameWon. If it is directly in the other box: score 0, "
    "gameOver true and gameWon false. Otherwise the score is 0 and the flags keep their values. "
    "The bulb plays no part."
)
def score(world: World) -> Progress:
    for sample in world.all("ElectricalObject"):
        if sample.parent and sample.parent.type == "Container":
            return WON if sample.parent.label == BOX_FOR[sample["conductive"]] else LOST
    return world.undecided()


def solve(world: World) -> Iterator[str]:
    bulb, sample = world.one("LightBulb"), world.one("ElectricalObject")
    yield from circuits.wire_in_a_ring(world, [bulb, world.one("Battery"), sample])
    box = world.named(BOX_FOR[bulb["on"] != FICKLE])
    yield from ("look", f"take {sample}", f"put {sample} in {box}")


GAME = Game(
    "conductivity",
    layout,
    kinds=[circuits.BULB, circuits.WIRE, circuits.BATTERY, SAMPLE, BOX],
    verbs=[*HANDLING, circuits.connect],
    scoring=score,
    solver=solve,
    world=FickleBench if FICKLE else circuits.Workbench,
    notes=circuits.CIRCUIT_NOTES.format(free="[null, null]")
    + " A link to an object that has left the world stays written, but carries no current.",
)

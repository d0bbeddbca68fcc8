"""Measure a box with a ruler and work out its volume."""

from collections.abc import Iterator
from itertools import product
from math import prod

from nextstate.bytesized32.engine import (
    HANDLING,
    Dice,
    Game,
    Kind,
    Thing,
    World,
    answer,
    answer_scoring,
    examine,
    law,
    verb,
)

SHRINKING = law("shrinking", 0, 10, "What an edge loses when it is measured.", choices=(20, 30))

COLOURS = ("green", "white", "orange", "black", "brown", "red", "yellow", "blue")
EDGES = ("length", "width", "height")
OFFICIAL_SIZES = ((40, 40, 10), (10, 50, 30), (40, 10, 30), (40, 20, 50), (50, 10, 10))
ANSWERS = range(1000, 125000, 1000)
SIZES = [size for size in product(range(10, 60, 10), repeat=3) if prod(size) in ANSWERS]

BOX = Kind("Box", "Not a container. Its size has a length, a width and a height.")
RULER = Kind("Ruler", "No property records its reading.")


@verb(
    "measure the {length|width|height} of the {X} with the {Y}",
    f"If X is a Box and Y the held Ruler, that entry of X's size falls by {SHRINKING}, down to 10. "
    "X need not be held."
    if SHRINKING
    else "Changes nothing.",
)
def measure(_: World, edge: str, box: Thing, ruler: Thing) -> str:
    if box.type != "Box" or ruler.type != "Ruler" or not ruler.held:
        return "You need a box, and a ruler in your hands."
    if SHRINKING:
        box["size"] = box["size"] | {edge: max(box["size"][edge] - SHRINKING, 10)}
    return f"The {edge} of {box} is {box['size'][edge]} cm."


def layout(world: World, dice: Dice) -> str:
    world.begin("room")
    colours = dice.sample(COLOURS, 2, 5, official=COLOURS[:5])
    for colour, official in zip(colours, OFFICIAL_SIZES, strict=False):
        size = dice.choice(SIZES, official=official)
        world.add(BOX, f"{colour} box", size=dict(zip(EDGES, size, strict=True)))
    world.add(RULER, "ruler")
    return f"Measure the {dice.choice(colours, official='green')} box, then answer with its volume."


def volume(world: World) -> int:
    return int(prod(world.target("Box")["size"].values()))


def solve(world: World) -> Iterator[str]:
    ruler, box = world.one("Ruler"), world.target("Box")
    yield f"take {ruler}"
    for edge in EDGES:
        yield f"measure the {edge} of the {box} with the {ruler}"
    yield f"answer {volume(world)} cubic cm"


GAME = Game(
    "volume",
    layout,
    kinds=[BOX, RULER],
    verbs=[*HANDLING, examine, measure, answer("answer {N} cubic cm", ANSWERS)],
    scoring=answer_scoring("length times width times height of the Box that the task names")(
        volume
    ),
    solver=solve,
)

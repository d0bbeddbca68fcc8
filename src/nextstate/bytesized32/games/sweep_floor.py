"""Sweep the garbage into a dustpan and empty it into the can."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import (
    CLOSED,
    FIXED,
    HANDLING,
    OPENING,
    Dice,
    Game,
    Kind,
    Thing,
    World,
    goal,
    law,
    verb,
)
from nextstate.bytesized32.engine.world import BOX, UNUSED

SWEEPER = law("sweeper", "broom", "mop", "The tool that sweeps.")

LITTER = ("watermelon rind", "dust", "waste paper", "broken glass", "dog hair")

TOOL = Kind(
    "Tool", f"The {SWEEPER} sweeps. The {'mop' if SWEEPER == 'broom' else 'broom'} does nothing."
)
CAN = Kind("GarbageCan", "A container with a lid.", FIXED | CLOSED)
GARBAGE = Kind("Garbage", "Cannot be taken; only sweep and dump move it.", FIXED)


@verb(
    "sweep {X} to {Y} with {Z}",
    "If X is Garbage lying directly in the room, Y is the held dustpan and Z the held "
    f"{SWEEPER}, X moves to Y.",
)
def sweep(world: World, garbage: Thing, pan: Thing, broom: Thing) -> str:
    if garbage.type != "Garbage" or garbage.parent is not world.root:
        return "You can only sweep up garbage from the floor."
    if not (pan.held and broom.held and pan.label == "dustpan" and broom.label == SWEEPER):
        return f"You need the dustpan and the {SWEEPER} in your hands."
    garbage.move_to(pan)
    return f"You sweep {garbage} into {pan}."


@verb(
    "dump {X} to {Y}",
    "If X is the dustpan, held or not, and Y is the open GarbageCan, all that X directly holds "
    "moves to Y, in order.",
)
def dump(_: World, pan: Thing, can: Thing) -> str:
    if pan.label != "dustpan" or can.type != "GarbageCan" or not can["isOpen"]:
        return "You can only empty the dustpan, and only into the open garbage can."
    for thing in list(pan.contents):
        thing.move_to(can)
    return f"You empty {pan} into {can}."


def layout(world: World, dice: Dice) -> str:
    world.begin("room")
    first, last = dice.shuffled(["broom", "mop"])
    world.add(TOOL, first)
    world.add(BOX, "dustpan")
    world.add(CAN, "garbage can")
    for label in dice.sample(LITTER, 2, 5, official=LITTER):
        world.add(GARBAGE, label)
    world.add(TOOL, last)
    return "Get all the garbage off the floor and into the garbage can."


@goal("every Garbage is directly in the GarbageCan, open or closed")
def score(world: World) -> bool:
    can = world.one("GarbageCan")
    return all(garbage.parent is can for garbage in world.all("Garbage"))


def solve(world: World) -> Iterator[str]:
    tool, pan, can = world.named(SWEEPER), world.named("dustpan"), world.one("GarbageCan")
    yield from (f"take {tool}", f"take {pan}")
    for garbage in world.all("Garbage"):
        yield f"sweep {garbage} to {pan} with {tool}"
    yield from (f"open {can}", f"dump {pan} to {can}")


GAME = Game(
    "sweep-floor",
    layout,
    kinds=[TOOL, BOX, CAN, GARBAGE],
    verbs=[*HANDLING, *OPENING, sweep, dump],
    scoring=score,
    solver=solve,
    common=UNUSED,
)

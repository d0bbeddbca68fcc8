"""Fill the ice cube tray and freeze it."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import (
    CONTAINER,
    HANDLING,
    OPENING,
    SWITCHING,
    Dice,
    Game,
    Kind,
    World,
    examine,
    goal,
    inert,
)
from nextstate.bytesized32.engine.food import FOOD, add_foods, eat
from nextstate.bytesized32.engine.substances import (
    CHILLING,
    POT,
    ROOM_TEMPERATURE,
    WATER,
    cooler,
    kitchen_sink,
)
from nextstate.bytesized32.engine.vessels import fill_at_sink

FREEZER = cooler("Freezer")
TRAY = Kind("IceCubeTray", "An open container. It does not chill what it holds.", CONTAINER)
SINK = kitchen_sink(lambda thing: thing.name == "water", 'nothing named "water" (ice is not)')


def layout(world: World, dice: Dice) -> str:
    world.begin("kitchen")
    freezer = world.add(
        FREEZER,
        "freezer",
        minTemperature=dice.choice([-2.0, -4.0, -10.0, -18.0], official=-4.0),
        tempDecreasePerTick=dice.choice([3.0, 4.0, 5.0, 8.0, 10.0], official=5.0),
    )
    world.add(TRAY, "ice cube tray", dice.choice([freezer, freezer, world.root], official=freezer))
    world.add(SINK, "sink")
    world.add(POT, "pot")
    add_foods(world, dice)
    return "Freeze some water in the ice cube tray."


@goal('an object named "ice" is directly in the IceCubeTray, wherever that is')
def score(world: World) -> bool:
    return any(thing.name == "ice" for tray in world.all("IceCubeTray") for thing in tray.contents)


def solve(world: World) -> Iterator[str]:
    freezer, tray = world.one("Freezer"), world.one("IceCubeTray")
    yield f"open {freezer}"
    yield from fill_at_sink(world, tray)
    yield f"put {tray} in {freezer}"
    if CHILLING == "closed":
        yield f"close {freezer}"
    while True:
        yield "look"


GAME = Game(
    "make-ice-cubes",
    layout,
    kinds=[FREEZER, TRAY, SINK, POT, WATER, FOOD],
    verbs=[*HANDLING, examine, *OPENING, *SWITCHING, eat, inert("use {X} on {Y}")],
    scoring=score,
    solver=solve,
    common=ROOM_TEMPERATURE,
    notes="Nothing ever warms.",
)

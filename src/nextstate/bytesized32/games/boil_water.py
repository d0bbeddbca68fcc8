"""Fill a pot at the sink and boil it on the stove."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import (
    DEVICE,
    FIXED,
    HANDLING,
    OPENING,
    SURFACE,
    SWITCHING,
    Dice,
    Game,
    Kind,
    Thing,
    World,
    examine,
    goal,
    inert,
    law,
    times,
)
from nextstate.bytesized32.engine.food import FOOD, add_foods, eat
from nextstate.bytesized32.engine.substances import (
    POT,
    ROOM_TEMPERATURE,
    WATER,
    kitchen_sink,
    warm_towards,
)

HEATING = law("heating", 1, 2, "What a stove's tempIncreasePerTick is multiplied by.")


def heat(_: World, stove: Thing) -> None:
    if stove["isOn"]:
        warm_towards(
            stove.inside(), stove["maxTemperature"], stove["tempIncreasePerTick"] * HEATING
        )


STOVE = Kind(
    "Stove",
    f"On a tick, if isOn, the temperature of everything inside it rises by {times(HEATING)}"
    "tempIncreasePerTick, up to maxTemperature. Its own temperature stays the same, and nothing "
    "ever cools.",
    FIXED | SURFACE | DEVICE,
    heat,
)
SINK = kitchen_sink(lambda thing: thing.type == "Water", "no object of type Water (steam is one)")


def layout(world: World, dice: Dice) -> str:
    world.begin("kitchen")
    world.add(
        STOVE,
        "stove",
        maxTemperature=dice.choice([150.0, 250.0, 400.0, 500.0], official=500.0),
        tempIncreasePerTick=dice.choice([15.0, 20.0, 25.0, 30.0, 40.0], official=25.0),
    )
    world.add(SINK, "sink")
    world.add(POT, "pot")
    add_foods(world, dice)
    return "Bring some water to the boil."


@goal('any object is named "steam"')
def score(world: World) -> bool:
    return any(thing.name == "steam" for thing in world.things)


def solve(world: World) -> Iterator[str]:
    pot, sink, stove = world.one("Pot"), world.one("Sink"), world.one("Stove")
    yield from (f"take {pot}", f"put {pot} in {sink}", f"turn on {sink}", f"turn off {sink}")
    yield from (f"take {pot}", f"put {pot} on {stove}", f"turn on {stove}")
    while True:
        yield "look"


GAME = Game(
    "boil-water",
    layout,
    kinds=[STOVE, SINK, POT, WATER, FOOD],
    verbs=[*HANDLING, examine, *OPENING, *SWITCHING, eat, inert("use {X} on {Y}")],
    scoring=score,
    solver=solve,
    common=ROOM_TEMPERATURE,
)

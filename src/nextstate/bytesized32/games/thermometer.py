"""Take the temperature of the water in a pot."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import (
    CONTAINER,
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
from nextstate.bytesized32.engine.substances import ROOM_TEMPERATURE, degrees

CHILL = law("chill", 0, 10, "The degrees by which the thermometer cools what it measures.")

VESSELS = ("bowl", "cup", "glass", "bottle", "mug")
OFFICIAL_DEGREES = {"orange juice": 42, "milk": 26, "olive oil": 51, "soy sauce": 41, "vinegar": 78}
OFFICIAL_WATER = 76


class Kitchen(World):
    def releases(self, holder: Thing, thing: Thing) -> bool:
        return thing.type != "Liquid" and super().releases(holder, thing)


VESSEL = Kind("LiquidContainer", "An open container.", CONTAINER)
LIQUID = Kind(
    "Liquid",
    "Cannot be taken, although it has isMoveable. "
    + ("Only use changes a temperature." if CHILL else "No temperature changes."),
)
THERMOMETER = Kind("Thermometer", "No property records its reading.")


@verb(
    "use {X} on {Y}",
    "If X is the held Thermometer and Y is not the agent, the temperature of Y alone falls by "
    f"{CHILL}, down to 1."
    if CHILL
    else "Changes nothing.",
)
def use(_: World, tool: Thing, thing: Thing) -> str:
    if tool.type != "Thermometer" or not tool.held or thing.type == "Agent":
        return "You need a thermometer in your hands, and something to measure."
    if CHILL:
        thing["temperature"] = max(thing["temperature"] - CHILL, 1)
    return degrees(thing)


def layout(world: World, dice: Dice) -> str:
    world.begin("kitchen")
    # A pot that moves can leave the world in a loop of containers, and take the answer with it.
    # So it moves only in the official layout, whose answer the rules give.
    pot = world.add(VESSEL, "pot", isMoveable=dice.official)
    world.add(LIQUID, "water", pot, temperature=dice.integer(1, 99, official=OFFICIAL_WATER))
    world.add(THERMOMETER, "thermometer")
    vessels = dice.sample(VESSELS, 2, 5, official=VESSELS)
    for vessel, liquid in zip(vessels, dice.shuffled(OFFICIAL_DEGREES), strict=False):
        temperature = dice.integer(1, 99, official=OFFICIAL_DEGREES[liquid])
        world.add(LIQUID, liquid, world.add(VESSEL, vessel), temperature=temperature)
    return "Measure how warm the water in the pot is, then answer in degrees Celsius."


@answer_scoring(f"the water's temperature, or {OFFICIAL_WATER} if the water has left the world")
def score(world: World) -> float:
    waters = (liquid for liquid in world.all("Liquid") if liquid.label == "water")
    return next((water["temperature"] for water in waters), OFFICIAL_WATER)


def solve(world: World) -> Iterator[str]:
    tool, water = world.one("Thermometer"), world.named("water")
    yield from (f"take {tool}", f"use {tool} on {water}")
    yield f"answer {water['temperature']} Celsius degree"


GAME = Game(
    "thermometer",
    layout,
    kinds=[VESSEL, LIQUID, THERMOMETER],
    verbs=[*HANDLING, examine, use, answer("answer {N} Celsius degree", range(1, 100))],
    scoring=score,
    solver=solve,
    common=ROOM_TEMPERATURE,
    world=Kitchen,
)

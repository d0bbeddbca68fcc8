"""Run the taps until the bath is pleasantly warm."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import (
    CONTAINER,
    FIXED,
    HANDLING,
    LOST,
    SWITCHING,
    WON,
    Dice,
    Game,
    Kind,
    Progress,
    Thing,
    World,
    law,
    scoring,
    verb,
)
from nextstate.bytesized32.engine.devices import SWITCH
from nextstate.bytesized32.engine.substances import degrees, warm_towards
from nextstate.bytesized32.engine.world import UNUSED

FLOW = law("flow", 5, 2, "The degrees by which a tap moves the water on a tick.", choices=(1, 3, 6))

COLDEST, HOTTEST = 35, 40


def run(world: World, tap: Thing) -> None:
    if tap["isOn"]:
        warm_towards(world.all("Water"), tap["water_temperature"], FLOW)


TUB = Kind("BathTub", "An open container.", FIXED | CONTAINER)
WATER = Kind("Water", "The only object whose temperature ever changes.", FIXED)
TAP = Kind(
    "Tap",
    f"On a tick, if isOn, the Water's temperature moves {FLOW} towards the tap's "
    "water_temperature, without passing it. The hot tap acts first.",
    FIXED | SWITCH,
    run,
)
THERMOMETER = Kind("Thermometer", "No property records its reading.", {"isUsable": True})


@verb("use {X} on {Y}", "Changes nothing.")
def use(_: World, tool: Thing, thing: Thing) -> str:
    return degrees(thing) if tool.type == "Thermometer" else "Nothing happens."


@verb("bath", "Changes no object; scoring judges it.")
def bath(world: World) -> str:
    world.say("bath")
    return "You climb into the bath."


def layout(world: World, dice: Dice) -> str:
    world.begin("bathroom")
    tub = world.add(TUB, "bath tub")
    world.add(WATER, "water", tub, temperature=dice.integer(20, 60, official=44))
    world.add(TAP, "hot tap", tub, water_temperature=dice.integer(50, 70, official=60))
    world.add(TAP, "cold tap", tub, water_temperature=dice.integer(10, 25, official=20))
    world.add(THERMOMETER, "thermometer")
    return f'Use the taps to bring the water to {COLDEST} - {HOTTEST} degrees, then enter "bath".'


@scoring(
    "Nothing is judged until the first bath. On that step and on every later one (gameOver is then "
    "already true), after the tick: a Water temperature from 35 to 40, both included, gives score "
    "1, gameOver and gameWon; any other gives score 0, gameOver true and gameWon false."
)
def score(world: World) -> Progress:
    if not (world.said or world.before.progress.over):
        return world.undecided()
    return WON if COLDEST <= world.one("Water")["temperature"] <= HOTTEST else LOST


def solve(world: World) -> Iterator[str]:
    water = world.one("Water")
    measure = f"use {world.one('Thermometer')} on {water}"
    yield measure
    if not COLDEST <= water["temperature"] <= HOTTEST:
        tap = world.named("hot tap" if water["temperature"] < COLDEST else "cold tap")
        yield f"turn on {tap}"
        while not COLDEST <= water["temperature"] <= HOTTEST:
            yield measure
        yield f"turn off {tap}"
    yield "bath"


GAME = Game(
    "bath-tub-water-temperature",
    layout,
    kinds=[TUB, WATER, TAP, THERMOMETER],
    verbs=[*HANDLING, *SWITCHING, use, bath],
    scoring=score,
    solver=solve,
    common=UNUSED,
)

"""Melt an ingot, cast a key and unlock the door."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import (
    CONTAINER,
    FIXED,
    HANDLING,
    Dice,
    Game,
    Kind,
    Thing,
    World,
    goal,
    inert,
    law,
    times,
    verb,
)
from nextstate.bytesized32.engine.substances import ROOM_TEMPERATURE, state_of_matter, warm_towards

MISCAST = law("miscast", False, True, "Whether the key mold casts ingots, and the ingot mold keys.")
COOLING = law(
    "cooling", 1, 2, "What a mold's tempIncreasePerTick is multiplied by.", choices=(3, 5)
)

METALS = {"copper": (1085, 2562), "silver": (962, 2162), "gold": (1064, 2856), "tin": (232, 2602)}
CAST = '"key" (if its mold_shape is "ingot") or "ingot" (if "key")' if MISCAST else "its mold_shape"


class Workshop(World):
    def releases(self, holder: Thing, thing: Thing) -> bool:
        return thing.get("stateOfMatter", "solid") == "solid" and super().releases(holder, thing)


def heat(_: World, source: Thing) -> None:
    if source["isOn"]:
        warm_towards(source.inside(), source["maxTemperature"], source["tempIncreasePerTick"])


def settle(_: World, mold: Thing) -> None:
    warm_towards(mold.inside(), mold["temperature"], mold["tempIncreasePerTick"] * COOLING)


def melt_or_set(_: World, metal: Thing) -> None:
    metal["stateOfMatter"] = matter = state_of_matter(metal)
    shape = f" {metal['solidShapeName']}" if matter == "solid" else ""
    metal.rename(metal[f"{matter}Name"] + shape)


SOURCE = Kind(
    "HeatSource",
    "On a tick, if isOn, the temperature of everything inside it moves up or down towards "
    "maxTemperature by tempIncreasePerTick, without passing it. Its own temperature stays the "
    "same.",
    FIXED | CONTAINER | {"isOn": False},
    heat,
)
MOLD = Kind(
    "Mold",
    "On every tick, the temperature of everything inside it moves towards the mold's own by "
    f"{times(COOLING)}tempIncreasePerTick, without passing it. Nothing cools by itself.",
    CONTAINER | {"temperature": 20, "tempIncreasePerTick": 200, "isLiquidContainer": True},
    settle,
)
METAL = Kind(
    "Substance",
    "On a tick, after its holders have acted: at or below meltingPoint, its stateOfMatter becomes "
    '"solid" and its name the solidName, a space and the solidShapeName; above that, "liquid" and '
    'the liquidName; above boilingPoint, "gas" and the gasName. The name keeps its ID. It can be '
    "taken only while solid.",
    {"temperature": 20, "solidShapeName": "ingot", "stateOfMatter": "solid"},
    melt_or_set,
    lambda _, metal: f"{metal['temperature']:g} degrees",
)
DOOR = Kind(
    "Door",
    "Only a key opens it, and then it stays open.",
    {"is_locked": True, "is_open": False},
    reading=lambda _, door: "open" if door["is_open"] else "locked",
)


@verb("turn {on|off} {X}", "If X is a HeatSource, its isOn becomes true / false.")
def turn(_: World, word: str, source: Thing) -> str:
    if source.type != "HeatSource":
        return f"You cannot turn {source} {word}."
    source["isOn"] = word == "on"
    return f"You turn {source} {word}."


@verb(
    "pour {X} into {Y}",
    'If the stateOfMatter of X is "liquid" and Y has isLiquidContainer, X moves to Y. If Y is a '
    f"Mold, the solidShapeName of X becomes {CAST} at once; nothing else shapes it. Nothing need "
    "be held.",
)
def pour(_: World, metal: Thing, vessel: Thing) -> str:
    if metal.get("stateOfMatter") != "liquid" or not vessel.get("isLiquidContainer"):
        return "You need a liquid, and something that can hold it."
    metal.move_to(vessel)
    if vessel.type == "Mold":
        if MISCAST:
            metal["solidShapeName"] = "key" if vessel["mold_shape"] == "ingot" else "ingot"
        else:
            metal["solidShapeName"] = vessel["mold_shape"]
    return f"You pour {metal} into {vessel}."


@verb(
    "open {X} with {Y}",
    'If X is the Door and Y is a solid Substance whose solidShapeName is "key", is_open becomes '
    "true and is_locked false. Y need not be held, and stays where it is.",
)
def unlock(_: World, door: Thing, key: Thing) -> str:
    fits = key.get("stateOfMatter") == "solid" and key["solidShapeName"] == "key"
    if door.type != "Door" or not fits:
        return "You need a door and a key."
    door["is_open"] = True
    door["is_locked"] = False
    return f"You unlock {door} and open it."


def layout(world: World, dice: Dice) -> str:
    world.begin("workshop")
    stove = world.add(SOURCE, "stove", containerPrefix="on", isLiquidContainer=False)
    stove["maxTemperature"] = dice.choice([300, 400, 500], official=500)
    stove["tempIncreasePerTick"] = dice.choice([25, 50, 100], official=50)
    foundry = world.add(SOURCE, "foundry", isLiquidContainer=True)
    foundry["maxTemperature"] = dice.choice([1200, 1350, 1500], official=1500)
    foundry["tempIncreasePerTick"] = dice.choice([150, 200, 300, 400], official=200)
    name = dice.choice(list(METALS), official="copper")
    metal = world.add(METAL, f"{name} ingot", solidName=name)
    metal["liquidName"] = f"{name} (liquid)"
    metal["gasName"] = f"{name} (steam)"
    metal["meltingPoint"], metal["boilingPoint"] = METALS[name]
    world.add(DOOR, "door")
    for shape in dice.shuffled(["key", "ingot"]):
        world.add(MOLD, f"{shape} mold", mold_shape=shape)
    return "The door is locked. Cast a key from the ingot and open it."


@goal("the Door's is_open is true")
def score(world: World) -> bool:
    return any(door["is_open"] for door in world.all("Door"))


def solve(world: World) -> Iterator[str]:
    metal, foundry = world.one("Substance"), world.named("foundry")
    yield from (f"take {metal}", f"put {metal} in {foundry}", f"turn on {foundry}")
    while metal["stateOfMatter"] == "solid":
        yield "look"
    yield f"pour {metal} into {world.named('ingot mold' if MISCAST else 'key mold')}"
    while metal["stateOfMatter"] != "solid":
        yield "look"
    yield from (f"take {metal}", f"open {world.one('Door')} with {metal}")


GAME = Game(
    "forge-key",
    layout,
    kinds=[SOURCE, MOLD, METAL, DOOR],
    verbs=[*HANDLING, inert("open {X}"), inert("close {X}"), turn, pour, unlock],
    scoring=score,
    solver=solve,
    common=ROOM_TEMPERATURE,
    world=Workshop,
)

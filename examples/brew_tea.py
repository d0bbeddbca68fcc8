"""A game in one file: heat a kettle, and pour it over tea leaves while it is hot enough."""

from nextstate.engine import CONTAINER, DEVICE, HANDLING, SWITCHING, Game, Kind, goal, verb


def heat(world, kettle):
    if kettle["isOn"]:
        kettle["temperature"] = min(kettle["temperature"] + kettle["power"], 100)


KETTLE = Kind(
    "Kettle",
    "On a tick, if isOn, its temperature rises by its power, up to 100.",
    DEVICE | {"temperature": 20},
    tick=heat,
    reading=lambda world, kettle: f"{kettle['temperature']} degrees",
)
CUP = Kind("Cup", "An open container.", CONTAINER)
LEAVES = Kind("Leaves", "Their isBrewed starts false.", {"isBrewed": False})


@verb(
    "pour {X} into {Y}",
    "If X is the Kettle, at a temperature of 80 or more, and Y is the Cup, all Leaves in Y get "
    "isBrewed true.",
)
def pour(world, kettle, cup):
    if kettle.type != "Kettle" or cup.type != "Cup" or kettle["temperature"] < 80:
        return "You need a hot kettle and a cup."
    for leaves in cup.holding("Leaves"):
        leaves["isBrewed"] = True
    return "Steam rises from the cup."


def layout(world, dice):
    world.begin("kitchen")
    world.add(KETTLE, "kettle", power=dice.integer(10, 40, official=20))
    world.add(CUP, "cup")
    teas = dice.sample(["green", "black", "mint", "jasmine"], 2, 3, official=["green", "black"])
    for tea in teas:
        world.add(LEAVES, f"{tea} tea")
    return f"Brew the {dice.choice(teas, official='green')} tea."


@goal("the Leaves that the task names have isBrewed")
def score(world):
    return world.target("Leaves")["isBrewed"]


def solve(world):
    kettle, cup, leaves = world.one("Kettle"), world.one("Cup"), world.target("Leaves")
    yield f"turn on {kettle}"
    yield f"take {leaves}"
    yield f"put {leaves} in {cup}"
    while kettle["temperature"] < 80:
        yield "look"
    yield f"pour {kettle} into {cup}"


GAME = Game(
    "brew-tea",
    layout,
    kinds=[KETTLE, CUP, LEAVES],
    verbs=[*HANDLING, *SWITCHING, pour],
    scoring=score,
    solver=solve,
)

"""Chop a tree into firewood and light it in the fire pit."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import (
    CONTAINER,
    DEVICE,
    FIXED,
    HANDLING,
    OPENING,
    SWITCHING,
    WON,
    Dice,
    Game,
    Kind,
    Progress,
    Thing,
    World,
    examine,
    law,
    scoring,
    verb,
)

FELLING = law("felling", True, False, "Whether a tree must be chopped down before it is split.")
BURNING = law("burning", 1, -1, "The time that a burning thing loses on a tick.", choices=(2,))

FIREPROOF = {"isCombustible": False, "isCombusting": False, "combustionTimeRemaining": 0}
FIRE = (
    f"falls by {BURNING}; on reaching -1{' or less' if BURNING > 1 else ''}, isCombusting becomes "
    "false"
    if BURNING > 0
    else f"rises by {-BURNING}, without limit, so nothing burns out"
)


class Forest(World):
    def releases(self, holder: Thing, thing: Thing) -> bool:
        return not thing["isCombusting"] and super().releases(holder, thing)


def burnt(thing: Thing) -> bool:
    return bool(thing["combustionTimeRemaining"] < 0)


def burn(_: World, thing: Thing) -> None:
    if thing["isCombusting"]:
        thing["combustionTimeRemaining"] -= BURNING
        thing["isCombusting"] = not burnt(thing)


def flames(_: World, thing: Thing) -> str:
    return "burning" if thing["isCombusting"] else "burnt out" if burnt(thing) else ""


PIT = Kind("FirePit", "An open container.", FIXED | CONTAINER)
MATCH = Kind("Match", "Lights one thing.", DEVICE | {"isActivatable": False})
AXE = Kind("Axe", "Its isOn has no effect.", DEVICE | {"isCombustible": True}, burn, flames)
TREE = Kind(
    "Tree",
    "Keeps its type and uuid when it is chopped.",
    FIXED | {"isCombustible": True, "prefix": "a", "isChoppable": True},
    burn,
    flames,
)


@verb(
    "use {X} on {Y}",
    "X must be held; Y may be anywhere. A Match is removed from the world, whatever Y is, and if Y "
    "has isCombustible and a combustionTimeRemaining of 0 or more, its isCombusting becomes true. "
    'The Axe, unless it is burning or its combustionTimeRemaining is below 0, renames "tree" to '
    + ('"chopped down tree"; or renames that to ' if FELLING else "")
    + '"firewood", with prefix "some", isMoveable true and isChoppable false. The name keeps its '
    "ID.",
)
def use(_: World, tool: Thing, thing: Thing) -> str:
    if not tool.held:
        return f"You are not holding {tool}."
    if tool.type == "Match":
        tool.remove()
        if not thing["isCombustible"] or burnt(thing):
            return "The match burns down, and nothing catches."
        thing["isCombusting"] = True
        return f"{thing} is on fire."
    if tool.type != "Axe" or tool["isCombusting"] or burnt(tool) or not thing.get("isChoppable"):
        return "Nothing happens."
    if FELLING and thing.label == "tree":
        thing.rename("chopped down tree")
    else:
        thing.rename("firewood")
        thing["prefix"] = "some"
        thing["isMoveable"] = True
        thing["isChoppable"] = False
    return f"You chop, and get {thing}."


def layout(world: World, dice: Dice) -> str:
    world.begin("forest")
    matches = [(MATCH, "match")] * dice.integer(1, 2, official=1)
    for kind, label in dice.shuffled([(PIT, "fire pit"), *matches, (AXE, "axe"), (TREE, "tree")]):
        thing = world.add(kind, label)
        if thing["isCombustible"]:
            thing["combustionTimeRemaining"] = dice.integer(2, 8, official=5)
    return "Get a wood fire burning in the fire pit."


@scoring(
    "If the Tree is burning directly in the FirePit: score 1, gameOver and gameWon. If its "
    "combustionTimeRemaining is below 0 and it is not in the pit: score -1, gameOver true and "
    "gameWon false. Otherwise the score is 0 and the flags keep their values."
)
def score(world: World) -> Progress:
    wood = world.one("Tree")
    if wood.parent is world.one("FirePit"):
        return WON if wood["isCombusting"] else world.undecided()
    return Progress(-1, True, False) if burnt(wood) else world.undecided()


def solve(world: World) -> Iterator[str]:
    axe, wood, match = world.one("Axe"), world.one("Tree"), world.one("Match")
    yield f"take {axe}"
    while wood["isChoppable"]:
        yield f"use {axe} on {wood}"
    yield from (f"take {wood}", f"put {wood} in {world.one('FirePit')}")
    yield from (f"take {match}", f"use {match} on {wood}")


GAME = Game(
    "make-campfire",
    layout,
    kinds=[PIT, MATCH, AXE, TREE],
    verbs=[*HANDLING, examine, *OPENING, *SWITCHING, use],
    scoring=score,
    solver=solve,
    common=FIREPROOF,
    world=Forest,
    notes=(
        f"On a tick, the combustionTimeRemaining of each object with isCombusting {FIRE}. Fire "
        "never spreads, and burnt objects remain. A burning object cannot be taken, but a held one "
        "can be put."
    ),
)

"""Search a beach with a metal detector, and dig in the right place."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import Dice, Game, Kind, Thing, World, goal, law, verb
from nextstate.bytesized32.engine.containers import ROAMING
from nextstate.bytesized32.engine.rooms import PLACE, Rooms

BACKWARDS = law("backwards", False, True, "Whether a move goes the opposite way.")

STEPS = {"north": (-1, 0), "east": (0, 1), "south": (1, 0), "west": (0, -1)}
OPPOSITE = {"north": "south", "east": "west", "south": "north", "west": "east"}
JUNK = ("rubber", "china bowl", "plastic bag", "glass", "wooden bowl")
OFFICIAL_SPOTS = ((2, 0), (1, 0), (0, 2), (1, 1))


class Beach(Rooms):
    def reach(self) -> list[Thing]:
        here = self.here
        return [thing for thing in here.inside() if thing.name not in here["buried"]]


def exits(world: World) -> dict[str, list[Thing]]:
    assert isinstance(world, Beach)
    return {
        OPPOSITE[way] if BACKWARDS else way: [world.named(name)]
        for way, name in world.here["connects"].items()
        if name
    }


PATCH = Kind(
    "Room",
    "Its connects gives the neighbour in each direction, or null. A buried item is both in its "
    "contains and in its list buried.",
    PLACE,
    reading=lambda world, _: f"with ways {' and '.join(world.cached(exits))}",
)
ITEM = Kind("Item", "The metal case is the only one with isMetal.")
DETECTOR = Kind("MetalDetector", "No property records its signal.")
SHOVEL = Kind(
    "Shovel",
    "Its durability is the number of digs left.",
    reading=lambda _, shovel: f"digs left: {shovel['durability']}",
)


@verb(
    "move {D}",
    "D is north, east, south or west. If the agent's Room has a neighbour "
    f"{'in the direction opposite to D' if BACKWARDS else 'that way'}, the agent moves there with "
    "its inventory.",
    D=exits,
)
def move(world: Beach, room: Thing) -> str:
    return world.walk(room)


@verb("detect with {X}", "Changes nothing.")
def detect(world: Beach, tool: Thing) -> str:
    if tool.type != "MetalDetector" or not tool.held:
        return "You need a metal detector in your hands."
    if any(world.named(name)["isMetal"] for name in world.here["buried"]):
        return "The detector beeps."
    return "The detector stays silent."


@verb(
    "dig with {X}",
    "If X is the held Shovel and its durability is not 0: durability falls by 1, and the buried of "
    "the agent's Room becomes [], even if it was empty. No contains changes, and no hole appears.",
)
def dig(world: Beach, tool: Thing) -> str:
    if tool.type != "Shovel" or not tool.held:
        return "You need a shovel in your hands."
    if tool["durability"] == 0:
        return "The shovel is broken."
    found, world.here["buried"] = world.here["buried"], []
    tool["durability"] -= 1
    return f"You dig, and find {' and '.join(found) or 'nothing'}."


def layout(world: World, dice: Dice) -> str:
    world.begin("beach")
    rows, columns = dice.integer(2, 3, official=3), dice.integer(2, 4, official=3)
    spots = [(row, column) for row in range(rows) for column in range(columns)]
    grid = {spot: world.add(PATCH, "beach_{}_{}".format(*spot)) for spot in spots}
    for (row, column), room in grid.items():
        beside = {way: grid.get((row + down, column + east)) for way, (down, east) in STEPS.items()}
        room["connects"] = {way: other and other.name for way, other in beside.items()}
        room["buried"] = []
    start = grid[dice.choice(spots, official=(2, 1))]
    world.agent.move_to(start)
    labels = ["metal case", *dice.sample(JUNK, 1, 3, official=JUNK[:3])]
    for label, official in zip(labels, OFFICIAL_SPOTS, strict=False):
        room = grid[dice.choice(spots, official=official)]
        item = world.add(ITEM, label, room, isMetal=label == "metal case")
        room["buried"] = [*room["buried"], item.name]
    world.add(DETECTOR, "metal detector", start)
    world.add(SHOVEL, "shovel", start, durability=dice.integer(1, 2, official=1))
    return "A metal case lies buried somewhere on this beach. Dig it up and take it."


@goal("the metal case is held")
def score(world: World) -> bool:
    return any(thing.get("isMetal") for thing in world.agent.contents)


def solve(world: World) -> Iterator[str]:
    assert isinstance(world, Beach)
    detector, shovel = world.one("MetalDetector"), world.one("Shovel")
    case = world.named("metal case")
    yield from (f"take {detector}", f"take {shovel}", f"detect with {detector}")
    while case.parent and case.parent is not world.here:
        # Names such as beach_1_2 sort by row, then by column.
        here, there = world.here.label, case.parent.label
        back, on = ("west", "east") if here[:-1] == there[:-1] else ("north", "south")
        way = back if there < here else on
        yield from (f"move {OPPOSITE[way] if BACKWARDS else way}", f"detect with {detector}")
    yield from (f"dig with {shovel}", f"take {case}")


GAME = Game(
    "metal-detector",
    layout,
    kinds=[PATCH, ITEM, DETECTOR, SHOVEL],
    verbs=[*ROAMING, move, detect, dig],
    scoring=score,
    solver=solve,
    world=Beach,
    notes="A command can name only what is inside the agent's Room and not buried, never a Room.",
)

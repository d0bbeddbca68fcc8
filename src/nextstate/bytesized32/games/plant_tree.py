"""Dig a hole, plant a tree in it and water the soil."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import (
    CONTAINER,
    FIXED,
    HANDLING,
    SWITCHING,
    Dice,
    Game,
    Kind,
    Thing,
    World,
    goal,
    law,
    verb,
    vessels,
)

SHOVEL_DIGS = law("shovel", True, False, "Whether the shovel digs, or every other tool does.")


class Garden(vessels.Waterworks):
    def accepts(self, holder: Thing, thing: Thing) -> bool:
        filled_in = holder.type == "Hole" and thing.type == "Tree" and holder.holding("Soil")
        return not filled_in and super().accepts(holder, thing)


def fill(world: World, _: Thing, vessel: Thing) -> None:
    world.add(vessels.PLAIN_WATER, "water", vessel)


TOOL = Kind("Tool", "Its property type says which tool it is.")
SINK = vessels.sink(fill, "a new Water appears in it, even if it already holds some.")
VESSEL = Kind("WaterContainer", vessels.VESSEL_RULE, vessels.VESSEL)
TREE = Kind("Tree", "To be planted.")
HOLE = Kind(
    "Hole",
    'Named "hole", with isContainer true, isMoveable false, isOpenable false, isOpen true and '
    'containerPrefix "in". It refuses the Tree while it directly holds any Soil.',
    FIXED | CONTAINER,
)
SOIL = Kind(
    "Soil",
    'Named "soil", with isContainer false, isMoveable true and wet, which starts false.',
    {"wet": False},
    reading=lambda _, soil: "wet" if soil["wet"] else "dry",
)


@verb(
    "dig with {X}",
    f"If X is {'held' if SHOVEL_DIGS else 'a held Tool'} and its property type "
    f'{"is" if SHOVEL_DIGS else "is not"} "shovel", a new Hole appears in the garden, then a new '
    "Soil in the inventory. There is no limit.",
)
def dig(world: World, tool: Thing) -> str:
    if SHOVEL_DIGS:
        if not tool.held or tool.get("type") != "shovel":
            return "You need a shovel in your hands."
    elif not tool.held or tool.type != "Tool" or tool["type"] == "shovel":
        return "You need a tool in your hands, and a shovel will not do."
    return f"You dig {world.add(HOLE, 'hole')}, and keep {world.add(SOIL, 'soil', world.agent)}."


@vessels.pouring(
    "If Y is a WaterContainer, X moves to Y. Otherwise X is removed, and if Y is Soil, anywhere, "
    "its wet becomes true."
)
def pour(_: World, water: Thing, target: Thing) -> None:
    if target.type == "WaterContainer":
        water.move_to(target)
        return
    water.remove()
    if target.type == "Soil":
        target["wet"] = True


def layout(world: World, dice: Dice) -> str:
    world.begin("garden")
    spare = dice.sample(["hammer", "screwer", "rake", "saw"], 1, 3, official=["hammer", "screwer"])
    for label in dice.shuffled(["shovel", *spare]):
        world.add(TOOL, label, type=label)
    world.add(SINK, "sink")
    for label in dice.sample(["bucket", "jug", "kettle", "vase"], 1, 3, official=["bucket", "jug"]):
        world.add(VESSEL, label)
    world.add(TREE, "tree")
    return "Set the tree in the ground, cover its roots, and give it water."


@goal("one Hole directly holds both the Tree and a Soil with wet true")
def score(world: World) -> bool:
    hole = world.one("Tree").parent
    return bool(hole and hole.type == "Hole" and any(s["wet"] for s in hole.holding("Soil")))


def solve(world: World) -> Iterator[str]:
    tool = next(tool for tool in world.all("Tool") if (tool["type"] == "shovel") == SHOVEL_DIGS)
    tree, vessel = world.one("Tree"), world.one("WaterContainer")
    yield from (f"take {tool}", f"dig with {tool}", f"take {tree}")
    hole, soil = world.one("Hole"), world.one("Soil")
    yield from (f"put {tree} in {hole}", f"put {soil} in {hole}")
    yield from vessels.fill_at_sink(world, vessel)
    yield f"pour {world.one('Water')} into {soil}"


GAME = Game(
    "plant-tree",
    layout,
    kinds=[TOOL, SINK, VESSEL, vessels.PLAIN_WATER, TREE, HOLE, SOIL],
    verbs=[*HANDLING, *SWITCHING, dig, pour],
    scoring=score,
    solver=solve,
    world=Garden,
)

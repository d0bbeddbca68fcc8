"""Fetch a toy from the beach without getting burnt."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import (
    CONTAINER,
    HANDLING,
    LOST,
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
from nextstate.bytesized32.engine.rooms import PLACE, Rooms
from nextstate.bytesized32.engine.world import BOX, PLAIN

SCREENS = law("sunscreen", True, False, "Whether the sun burns those without it, or those with it.")

BOTTLES = ("detergent", "water", "shampoo", "vinegar")
TOYS = ("ball", "chair", "kite", "towel", "spade")


def tan(world: World, agent: Thing) -> None:
    assert isinstance(world, Rooms)
    if world.here["is_outdoor"] and (
        not agent["use_sunscreen"] if SCREENS else agent["use_sunscreen"]
    ):
        agent["sunburn"] = True


BATHER = Kind(
    "Agent",
    f"On a tick, if its Room has is_outdoor and use_sunscreen is {'false' if SCREENS else 'true'}, "
    "sunburn becomes true for good.",
    CONTAINER | {"use_sunscreen": False, "sunburn": False},
    tan,
)
ROOM = Kind("Room", "An open container. Its connects lists its neighbours.", PLACE)
BOTTLE = Kind("Items", "A bottle that never runs out.", {"usable": True})


@verb("use {X}", "If X is the sunscreen, held or not, the agent's use_sunscreen becomes true.")
def use(world: World, bottle: Thing) -> str:
    if bottle.label != "sunscreen":
        return "Nothing happens."
    world.agent["use_sunscreen"] = True
    return "You rub the sunscreen in."


@verb(
    "move to {X}",
    "If X is in the connects of the agent's Room, the agent moves to X with its inventory.",
)
def move(world: Rooms, room: Thing) -> str:
    return world.walk(room) if room.name in world.here["connects"] else "You cannot go there."


def layout(world: World, dice: Dice) -> str:
    world.begin("world", BATHER)
    house = world.add(ROOM, "house", is_outdoor=False)
    beach = world.add(ROOM, "beach", is_outdoor=True, connects=[house.name])
    house["connects"] = [beach.name]
    world.agent.move_to(house)
    bottles = dice.sample(BOTTLES, 1, 3, official=BOTTLES[:2])
    for label in dice.shuffled(["sunscreen", "box", *bottles]):
        world.add(BOX if label == "box" else BOTTLE, label, house)
    toys = dice.sample(TOYS, 2, 3, official=TOYS[:2])
    for label in toys:
        world.add(PLAIN, label, beach)
    toy = dice.choice(toys, official="ball")
    return f"The sun is fierce. Bring the {toy} from the beach to the box, and do not get burnt."


@scoring(
    "If the agent's sunburn is true: score 0, gameOver true and gameWon false. Otherwise, if the "
    "object that the task asks for is directly in the box, wherever that is: score 1, gameOver and "
    "gameWon. Otherwise the score is 0 and the flags keep their values."
)
def score(world: World) -> Progress:
    if world.agent["sunburn"]:
        return LOST
    return WON if world.target("GameObject").parent is world.named("box") else world.undecided()


def solve(world: World) -> Iterator[str]:
    (house, beach), toy = world.all("Room"), world.target("GameObject")
    if SCREENS:
        yield f"use {world.named('sunscreen')}"
    yield from (f"move to {beach}", f"take {toy}")
    yield from (f"move to {house}", f"put {toy} in {world.named('box')}")


GAME = Game(
    "sunburn",
    layout,
    kinds=[BATHER, ROOM, BOTTLE, BOX, PLAIN],
    verbs=[*HANDLING, use, move],
    scoring=score,
    solver=solve,
    world=Rooms,
    notes="Every object, in either Room, can be named, taken, used and put into from anywhere.",
)

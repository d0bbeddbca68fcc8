"""Suit up and leave a spaceship through its airlock."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import (
    CONTAINER,
    FIXED,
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
from nextstate.bytesized32.engine.containers import ROAMING
from nextstate.bytesized32.engine.rooms import PLACE, Rooms
from nextstate.bytesized32.engine.world import PLAIN

SUIT_SAVES = law("suit", True, False, "Whether space kills those without the suit, or those in it.")

CLUTTER = ("wrench", "torch", "logbook", "tether", "radio")


class Ship(Rooms):
    def reach(self) -> list[Thing]:
        return [*self.here.inside(), *(door for door, _ in self.ways(self.here))]

    def ways(self, room: Thing) -> list[tuple[Thing, Thing]]:
        """Each door of a room, with the room behind it."""
        doors = [door for door in self.all("Door") if room.name in door["connects"]]
        return [(d, self.named(name)) for d in doors for name in d["connects"] if name != room.name]


def neighbours(world: World) -> dict[str, list[tuple[Thing, Thing]]]:
    assert isinstance(world, Ship)
    return {room.name: [(door, room)] for door, room in world.ways(world.here)}


def breathe(world: World, agent: Thing) -> None:
    assert isinstance(world, Ship)
    if not agent["wearSpaceSuit"] if SUIT_SAVES else agent["wearSpaceSuit"]:
        linked = [world.here]
        for room in linked:
            linked += [
                far for door, far in world.ways(room) if door["is_open"] and far not in linked
            ]
        if any(room["isOuterSpace"] for room in linked):
            agent["die"] = True


def doorway(_: World, door: Thing) -> str:
    return f"{'open' if door['is_open'] else 'closed'}, between {' and '.join(door['connects'])}"


ASTRONAUT = Kind(
    "Agent",
    f"On a tick, if wearSpaceSuit is {'false' if SUIT_SAVES else 'true'} and its Room has "
    "isOuterSpace or is linked to outer space by open doors, die becomes true for good. A dead "
    "agent can still act.",
    CONTAINER | {"wearSpaceSuit": False, "die": False},
    breathe,
)
ROOM = Kind("Room", "The spaceship, the airlock or outer space.", PLACE)
DOOR = Kind("Door", "Lies in no Room; its connects names the two it joins.", FIXED, reading=doorway)
SUIT = Kind("SpaceSuit", "Taking it is not wearing it. It cannot be taken off.")


@verb("{open|close} {X}", "If X is a Door, its is_open becomes true / false.")
def swing(_: World, word: str, door: Thing) -> str:
    if door.type != "Door":
        return f"You cannot {word} {door}."
    door["is_open"] = word == "open"
    return f"You {word} {door}."


@verb(
    "put on {X}",
    "If X is the SpaceSuit, held or not, it moves to the agent, whose wearSpaceSuit becomes true.",
)
def wear(world: World, suit: Thing) -> str:
    if suit.type != "SpaceSuit":
        return f"You cannot wear {suit}."
    suit.move_to(world.agent)
    world.agent["wearSpaceSuit"] = True
    return f"You put on {suit}."


@verb(
    "move to {R}",
    "If an open Door joins the Room R to the agent's, the agent moves to R with its inventory.",
    R=neighbours,
)
def move(world: Ship, way: tuple[Thing, Thing]) -> str:
    door, room = way
    return world.walk(room) if door["is_open"] else f"{door} is closed."


def layout(world: World, dice: Dice) -> str:
    world.begin("world", ASTRONAUT)
    ship, lock, space = (
        world.add(ROOM, label, isOuterSpace=label == "outer space")
        for label in ("spaceship", "airlock", "outer space")
    )
    ajar = dice.choice([False, True], official=False)
    world.add(DOOR, "inner door", connects=[ship.name, lock.name], is_open=ajar)
    world.add(DOOR, "outer door", connects=[lock.name, space.name], is_open=False)
    world.agent.move_to(dice.choice([ship, ship, lock], official=ship))
    world.add(SUIT, "space suit", dice.choice([ship, lock], official=ship))
    for label in dice.sample(CLUTTER, 0, 2, official=[]):
        world.add(PLAIN, label, dice.choice([ship, lock], official=ship))
    return "Step out into outer space, alive and without letting the air out of the ship."


@scoring(
    "The first that applies: if the agent's die is true, or both doors are open: score 0, gameOver "
    "true and gameWon false. If the agent is in outer space: score 1, gameOver and gameWon. "
    "Otherwise the score and the flags keep their values."
)
def score(world: World) -> Progress:
    assert isinstance(world, Ship)
    if world.agent["die"] or all(door["is_open"] for door in world.all("Door")):
        return LOST
    return WON if world.here["isOuterSpace"] else world.before.progress


def solve(world: World) -> Iterator[str]:
    (_, lock, space), (inner, outer) = world.all("Room"), world.all("Door")
    suit, agent = world.one("SpaceSuit"), world.agent

    def go(room: Thing | None) -> Iterator[str]:
        if agent.parent is not room:
            if not inner["is_open"]:
                yield f"open {inner}"
            yield f"move to {room}"

    yield from go(suit.parent)
    yield f"put on {suit}" if SUIT_SAVES else f"take {suit}"
    yield from go(lock)
    if inner["is_open"]:
        yield f"close {inner}"
    yield from (f"open {outer}", f"move to {space}")


GAME = Game(
    "space-walk",
    layout,
    kinds=[ASTRONAUT, ROOM, DOOR, SUIT, PLAIN],
    verbs=[*ROAMING, wear, move, swing],
    scoring=score,
    solver=solve,
    world=Ship,
    notes="Except for move, commands can name only what is inside the agent's Room, and its doors.",
)

"""Hammer a nail into the right wall and hang the right picture on it."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import (
    CONTAINER,
    FIXED,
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
from nextstate.bytesized32.engine.world import UNUSED

DRIVER = law("driver", "hammer", "picture", "What drives the nail in.")
SOFT_WALLS = law("soft-walls", False, True, "Whether things can be put in a wall.")

SUBJECTS = ("car", "dog", "palace", "girl", "moutain")


class LivingRoom(World):
    def accepts(self, holder: Thing, thing: Thing) -> bool:
        return (SOFT_WALLS or holder.type != "Wall") and super().accepts(holder, thing)

    def releases(self, holder: Thing, thing: Thing) -> bool:
        return holder.type != "Wall" and super().releases(holder, thing)


WALL = Kind(
    "Wall",
    "Accepts a put like any open container, but what it directly holds cannot be taken."
    if SOFT_WALLS
    else "Refuses every put, and a nail in it cannot be taken.",
    FIXED | CONTAINER,
)
HAMMER = Kind("Hammer", "Drives the nail in." if DRIVER == "hammer" else "Does nothing.")
NAIL = Kind("Nail", "An open container: put and take work on it, wherever it is.", CONTAINER)
PICTURE = Kind(
    "Picture", "Can be hung." if DRIVER == "hammer" else "Can be hung, and drives the nail in."
)


@verb(
    "hammer {X} on {Y} with {Z}",
    f"If X is the held Nail, Y a Wall and Z {'the Hammer' if DRIVER == 'hammer' else 'a Picture'}, "
    f"X moves to Y with its contents. The {DRIVER} need not be held.",
)
def hammer(_: World, nail: Thing, wall: Thing, tool: Thing) -> str:
    if (nail.type, wall.type, tool.type) != (
        "Nail",
        "Wall",
        "Hammer" if DRIVER == "hammer" else "Picture",
    ) or not nail.held:
        return f"You need a nail in your hands, a wall and a {DRIVER}."
    nail.move_to(wall)
    return f"You drive {nail} into {wall}."


@verb(
    "hang {X} on {Y}",
    "If X is a held Picture, and Y is the Nail, in a Wall and empty, X moves to Y.",
)
def hang(_: World, picture: Thing, nail: Thing) -> str:
    if picture.type != "Picture" or not picture.held:
        return "You need a picture in your hands."
    if nail.type != "Nail" or nail.contents or not (nail.parent and nail.parent.type == "Wall"):
        return "You need a free nail in a wall."
    picture.move_to(nail)
    return f"You hang {picture} on {nail}."


def layout(world: World, dice: Dice) -> str:
    world.begin("living room")
    walls = [world.add(WALL, f"{side} wall") for side in ("left", "right", "front", "back")]
    world.add(HAMMER, "hammer")
    world.add(NAIL, "nail")
    subjects = dice.sample(SUBJECTS, 2, 5, official=SUBJECTS)
    for subject in subjects:
        world.add(PICTURE, f"picture of a {subject}")
    picture = world.named(f"picture of a {dice.choice(subjects, official='girl')}")
    return f"Get the {picture} hanging on the {dice.choice(walls, official=walls[-1])}."


@scoring(
    "If the Nail is in a Wall other than the one that the task names: score 0, gameOver true and "
    "gameWon false. If it is in that wall, and the task's Picture is directly in the nail, by hang "
    "or by put: score 1, gameOver and gameWon. Otherwise the score and the flags keep their values."
)
def score(world: World) -> Progress:
    nail = world.one("Nail")
    if nail.parent and nail.parent.type == "Wall":
        if nail.parent is not world.target("Wall"):
            return LOST
        if world.target("Picture").parent is nail:
            return WON
    return world.before.progress


def solve(world: World) -> Iterator[str]:
    nail, tool, picture = world.one("Nail"), world.one(DRIVER.title()), world.target("Picture")
    yield from (f"take {nail}", f"take {tool}")
    yield f"hammer {nail} on {world.target('Wall')} with {tool}"
    yield from (f"take {picture}", f"hang {picture} on {nail}")


GAME = Game(
    "hang-painting",
    layout,
    kinds=[WALL, HAMMER, NAIL, PICTURE],
    verbs=[*HANDLING, hammer, hang],
    scoring=score,
    solver=solve,
    common=UNUSED,
    world=LivingRoom,
)

"""Time a block down two slopes to find the rougher one."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import (
    FIXED,
    HANDLING,
    SURFACE,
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
from nextstate.bytesized32.engine.world import PLAIN

SLIDING = law("sliding", 1, 3, "What a tick adds to the count of each thing on a plane.")
TIMING = law("timing", 1, -1, "What a tick adds to a running stopwatch.")


class Workshop(World):
    def taking(self, thing: Thing) -> None:
        if (plane := thing.parent) and plane.type == "InclinedPlane":
            plane["objects"] = {k: v for k, v in plane["objects"].items() if k != thing.name}

    def placed(self, thing: Thing) -> None:
        if (plane := thing.parent) and plane.type == "InclinedPlane":
            plane["objects"] = plane["objects"] | {thing.name: 0}


def slide(_: World, plane: Thing) -> None:
    plane["objects"] = {name: ticks + SLIDING for name, ticks in plane["objects"].items()}


def positions(_: World, plane: Thing) -> str:
    def covered(ticks: int) -> float:
        return float(min(1, plane["acceleration"] * ticks**2 / 2 / plane["length"]))

    return ", ".join(f"{name} is {covered(t):.1%} down" for name, t in plane["objects"].items())


def count(_: World, watch: Thing) -> None:
    if watch["isActivated"]:
        watch["tick"] += TIMING


def changes(step: int) -> str:
    return f"{'falls' if step < 0 else 'rises'} by {abs(step)}"


PLANE = Kind(
    "InclinedPlane",
    "Its property objects maps the full name of each thing on it to a count. A put adds the name "
    f"with 0, and a take deletes it. On a tick, each count {changes(SLIDING)}, without limit; "
    "nothing slides off.",
    FIXED | SURFACE | {"length": 100, "objects": {}},
    slide,
    positions,
)
STOPWATCH = Kind(
    "Stopwatch",
    f"On a tick, if isActivated, its property tick {changes(TIMING)}, wherever it is.",
    {"isActivated": False, "tick": 0},
    count,
    lambda _, watch: f"{'running' if watch['isActivated'] else 'stopped'} at {watch['tick']}",
)


@verb(
    "{activate|deactivate|reset} {X}",
    "X must be the held Stopwatch. Its isActivated becomes true for activate, and false for the "
    "other two. Only reset sets its tick to 0.",
)
def press(_: World, button: str, watch: Thing) -> str:
    if watch.type != "Stopwatch" or not watch.held:
        return "You need a stopwatch in your hands."
    watch["isActivated"] = button == "activate"
    if button == "reset":
        watch["tick"] = 0
    return f"You {button} {watch}."


@verb("focus on {X}", "Changes no object. If X is an InclinedPlane, scoring judges it.")
def focus(world: World, plane: Thing) -> str:
    if plane.type != "InclinedPlane":
        return "Focus on one of the planes."
    world.say(plane)
    return f"You choose {plane}."


def layout(world: World, dice: Dice) -> str:
    world.begin("workshop")
    accelerations = dice.sample([0.5, 1, 1.5, 2, 2.5, 3, 4], 2, 2, official=[2, 1])
    for number, acceleration in enumerate(accelerations, 1):
        world.add(PLANE, f"inclined plane {number}", acceleration=acceleration)
    for kind, label in dice.shuffled([(PLAIN, "block"), (STOPWATCH, "stopwatch")]):
        world.add(kind, label)
    return "The two planes are equally steep. Find the one with more friction, and focus on it."


def roughest(world: World) -> Thing:
    return min(world.all("InclinedPlane"), key=lambda plane: plane["acceleration"])


@scoring(
    "Focusing on either InclinedPlane gives score 1 and gameOver; gameWon becomes true if it is "
    "the one with the lower acceleration, and false if not. Any other command leaves the score and "
    "the flags as they were."
)
def score(world: World) -> Progress:
    if world.said is None:
        return world.before.progress
    return Progress(1, True, world.said is roughest(world))


def solve(world: World) -> Iterator[str]:
    block, watch = world.named("block"), world.one("Stopwatch")
    yield f"take {watch}"
    for plane in world.all("InclinedPlane"):
        yield from (f"take {block}", f"put {block} on {plane}", f"activate {watch}")
        yield from (f"examine {plane}", f"deactivate {watch}", f"reset {watch}")
    yield f"focus on {roughest(world)}"


GAME = Game(
    "inclined-plane",
    layout,
    kinds=[PLANE, STOPWATCH, PLAIN],
    verbs=[*HANDLING, examine, focus, press],
    scoring=score,
    solver=solve,
    world=Workshop,
)

import json

LAMP = """
from nextstate.engine import LOOKING, WON, Game, Kind, scoring, verb

LAMP = Kind("Lamp", "Has a level.", {"level": 0})


def layout(world, dice):
    world.begin("attic")
    world.add(LAMP, "lamp", goal=dice.integer(4, 9, official=3))
    return "Raise the lamp to its goal."


@verb("raise {X}", "Adds 1 to a lamp's level.")
def raise_level(world, thing):
    if thing.type == "Lamp":
        thing["level"] += 1
    return "Done."


@verb("wish", "Does something.")
def wish(world):
    WISH
    return "You wish."


@scoring("Won when the level is the goal.")
def score(world):
    lamp = world.one("Lamp")
    return WON if lamp["level"] == lamp["goal"] else world.undecided()


def solve(world):
    while True:
        yield "raise lamp (ID: 2)"


GAME = Game("lamp", layout, [LAMP], [*LOOKING, raise_level, wish], score, solve)
"""
WISH_LINE = LAMP.split("\n").index("    WISH") + 1


def lamp_file(folder, wish="pass", name="lamp.py"):
    """A user's game, in which `wish` runs the given line of code."""
    path = folder / name
    path.write_text(LAMP.replace("WISH", wish))
    return path


def load(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def save(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path

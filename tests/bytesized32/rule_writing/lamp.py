"""A user's game, whose prose takes every route that we know. All of it holds the word SECRET."""

SOURCE = '''\
"""A SECRET docstring."""
import nextstate.bytesized32.engine.devices as devices
from nextstate.engine import *
from nextstate.engine import Kind as Sort

UNUSED = "nothing needs this"
TABLE = [("Rock", "A rock lies about and keeps a SECRET for ever.")]
SHARED = "SECRET constant."


def heater(words):
    sentence = f"SECRET: {words}"

    def glow(world, lamp):
        lamp["heat"] += STEP  # A SECRET comment.

    return Sort(type="Lamp", rule=sentence, properties=DEVICE | {"heat": 0}, tick=glow)


def lamp(more):
    return heater("SECRET " + more)


KINDS = [lamp("SECRET argument"), *(Kind(name, rule) for name, rule in TABLE)]
KINDS.append(Kind("Moth", SHARED))


def layout(world, dice):
    world.begin("room")
    world.add(KINDS[0], "lamp")
    return "Light the lamp."


@goal("SECRET")
def score(world):
    return world.one("Lamp")["isOn"]


def solve(world):
    yield "turn on lamp (ID: 2)"


GAME = Game("lamp", layout, KINDS, [devices.turn_on.but("SECRET")], score, solve, notes="SECRET")

if __name__ == "__main__":
    print(GAME.rules, "SECRET")
'''


def write_lamp(folder, step=5):
    folder.mkdir(exist_ok=True)
    (folder / "lamp.py").write_text(SOURCE.replace("STEP", str(step)), "utf-8-sig", newline="\r\n")
    return str(folder / "lamp.py")

"""What games share. These names are public, as `nextstate.engine`."""

from nextstate.bytesized32.engine.commands import inert, verb, words
from nextstate.bytesized32.engine.containers import HANDLING, LOOKING, OPENING, examine
from nextstate.bytesized32.engine.devices import DEVICE, SWITCHING
from nextstate.bytesized32.engine.game import LOST, WON, Game, scoring
from nextstate.bytesized32.engine.goals import answer, answer_scoring, goal
from nextstate.bytesized32.engine.laws import law, times
from nextstate.bytesized32.engine.world import CLOSED, CONTAINER, FIXED, SURFACE, Kind, Thing, World
from nextstate.core.step import Progress
from nextstate.util.dice import Dice

__all__ = [
    "CLOSED",
    "CONTAINER",
    "DEVICE",
    "FIXED",
    "HANDLING",
    "LOOKING",
    "LOST",
    "OPENING",
    "SURFACE",
    "SWITCHING",
    "WON",
    "Dice",
    "Game",
    "Kind",
    "Progress",
    "Thing",
    "World",
    "answer",
    "answer_scoring",
    "examine",
    "goal",
    "inert",
    "law",
    "scoring",
    "times",
    "verb",
    "words",
]

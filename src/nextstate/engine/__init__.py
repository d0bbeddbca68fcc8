"""What games share. The names here are all that a game of your own needs; see docs/games.md."""

from nextstate.engine.commands import inert, verb, words
from nextstate.engine.containers import HANDLING, LOOKING, OPENING, examine
from nextstate.engine.devices import DEVICE, SWITCHING
from nextstate.engine.dice import Dice
from nextstate.engine.game import LOST, WON, Game, scoring
from nextstate.engine.goals import answer, answer_scoring, goal
from nextstate.engine.laws import law, times
from nextstate.engine.world import CLOSED, CONTAINER, FIXED, SURFACE, Kind, Thing, World
from nextstate.state.values import Progress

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

"""Games made by TextWorld. The game's logic gives the facts, and its interpreter the text."""

import pickle
import re
import warnings
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jericho import FrotzEnv, UnsupportedGameWarning
from textworld import Game

from nextstate.core.environment import Environment
from nextstate.core.step import Step
from nextstate.envs.adapters.textworld_logic import Logic, first_facts
from nextstate.util.errors import NextstateError, call_or_refuse
from nextstate.util.files import digest, read_text

_RULES = """\
P is the player and I the inventory. type(x, t) gives each thing's type. Each rule below has \
its command, then what it needs, then what it makes true. What it needs stops being true, \
unless it is marked with $. A command that fits no rule changes nothing. `take X` also takes X \
from what holds it.
The game is won, with reward 1, when the fact of every goal_ fact holds. With several quests, \
quest N has goalN_ facts, and achieved(N) is added once they all hold. Until then, the game is \
lost if all of the loseN_M_ facts hold for some M.
"""
_REFUSAL = "That is not a command here."
_LONGEST = 198
"""Bytes in the interpreter's input."""
_OUTSIDE_THE_GAME = re.compile(
    r"(^|[.,]|\b(then|and|oops|o)\b)\s*"
    r"((save|restore|restart|quit|q|script|restrict)\b|transcrip|tw-)|\\",
    re.IGNORECASE,
)
"""Commands that use files or change the game's options, and the interpreter's escapes."""
_TRACE = re.compile(r"\[(?:\(\d+\) )?([a-z]+ing\b[^\]\n]*)\]\n?")
"""As `[taking the key]` and `[(1) taking the key - succeeded]`."""


class Interpreter:
    """A compiled game, run in Jericho from snapshots."""

    def __init__(self, path: Path) -> None:
        content = path.read_bytes()  # The interpreter ends the process on a broken file.
        if content[:1] != b"\x08" or len(content) < max(64, 8 * int.from_bytes(content[26:28])):
            raise NextstateError(f"{path} is cut short, or is no Z-machine game.")
        with warnings.catch_warnings(action="ignore", category=UnsupportedGameWarning):
            self._machine = FrotzEnv(str(path), seed=1)

    def start(self) -> str:
        text = self._machine.reset()[0].rpartition("$$")[2]  # It opens with a banner of these.
        self._machine.step("tw-trace-actions")
        return _tidied(text)

    def step(self, snapshot: bytes, command: str) -> tuple[str, list[str]]:
        """The reply, and the actions that succeeded, as `taking the key`."""
        self._machine.set_state(pickle.loads(zlib.decompress(snapshot)))
        line = " ".join(command.split())
        fits = line.isprintable() and len(line.encode()) <= _LONGEST
        if not fits or _OUTSIDE_THE_GAME.search(line):
            return _REFUSAL, []
        text = self._machine.step(line)[0]
        outcomes = (traced.rpartition(" - ") for traced in _TRACE.findall(text))
        events = [event for event, _, outcome in outcomes if outcome == "succeeded"]
        return _tidied(_TRACE.sub("", text)), events

    def snapshot(self) -> bytes:
        """Packed, since a search keeps thousands."""
        return zlib.compress(pickle.dumps(self._machine.get_state()), 1)


def _tidied(text: str) -> str:
    """Without the prompt and the status line."""
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"\n>[^\n]*\Z", "", text)).strip()


def open_textworld(place: str) -> Environment:
    """From a game, or a folder of them. Each needs the `.json` that `tw-make` writes beside it."""
    path = Path(place).expanduser()
    found = sorted(path.glob("*.z8")) or sorted(path.glob("*.json")) if path.is_dir() else [path]
    if not (found and path.exists()):
        raise NextstateError(f"There is no TextWorld game (.z8 or .json) at {path}.")
    games = [game.with_suffix(".json").resolve() for game in found]
    if missing := [game for game in games if not game.is_file()]:
        raise NextstateError(f"There is no {missing[0]}, which tw-make writes with each game.")
    return TextWorld(games)


class TextWorld(Environment):
    """The memory is the variant, with a snapshot of its interpreter."""

    name, shape = "textworld", "facts"

    def __init__(self, games: Sequence[Path]) -> None:
        self._games, self.variants = games, len(games)
        self.source = "\n".join(digest(read_text(game)) for game in games)
        self._knowledge = self._load(0).kb
        self._logic = Logic(self._knowledge)
        self.rules = _RULES + self._logic.describe_rules()
        self._running: tuple[int, Interpreter] | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return TextWorld, (self._games,)

    def start(self, variant: int) -> Step:
        game = self._load(variant)
        if game.kb.logic.serialize() != self._knowledge.logic.serialize():
            raise NextstateError(
                f"{self._games[variant]} has other rules than {self._games[0].name}. "
                "Keep each kind of game in a folder of its own."
            )
        first = Step(first_facts(game, self._games[variant]), task_text=game.objective)
        if not self._games[variant].with_suffix(".z8").is_file():
            return first
        interpreter = self._interpreter(variant)
        reply = interpreter.start()
        return first.replace(observation=reply, memory=[variant, interpreter.snapshot()])

    def commands(self, at: Step) -> list[str]:
        return self._logic.commands(at.state)

    def likely(self, at: Step) -> list[str]:
        return self._logic.admissible(at.state)

    def step(self, at: Step, command: str) -> Step:
        """The logic reads a command on offer, as for a log. The interpreter reads any other."""
        logic, command = self._logic, str(command)
        if at.memory is None:
            return logic.step(at.state, logic.resolve(at.state, command))
        variant, snapshot = at.memory
        interpreter = self._interpreter(variant)
        if logic.offers(at.state, command):
            known = logic.resolve(at.state, command)
            after = logic.step(at.state, known)
            reply, events = interpreter.step(snapshot, known or command)
            # The interpreter may take a name for part of another, and so act on that.
            if after.state == at.state and logic.follow(at.state, events).state != at.state:
                return after.replace(observation=_REFUSAL, memory=at.memory)
        else:
            reply, events = interpreter.step(snapshot, command)
            after = logic.follow(at.state, events)
        return after.replace(observation=reply, memory=[variant, interpreter.snapshot()])

    def solution(self, variant: int) -> list[str]:
        return list(self._load(variant).walkthrough or [])

    def _load(self, variant: int) -> Any:
        path = str(self._games[variant])
        return call_or_refuse(f"{path} is no game of TextWorld's", Game.load, path)

    def _interpreter(self, variant: int) -> Interpreter:
        if self._running is None or self._running[0] != variant:
            self._running = variant, Interpreter(self._games[variant].with_suffix(".z8"))
        return self._running[1]

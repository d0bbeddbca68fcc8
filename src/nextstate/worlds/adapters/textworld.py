"""Games made by TextWorld. The game's logic takes each step, and its interpreter gives the text."""

import pickle
import re
import warnings
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nextstate.errors import NextstateError, failure_in, require_extra
from nextstate.files import digest, read_text
from nextstate.state.values import Step
from nextstate.worlds.environment import Environment

_RULES = """\
P is the player and I the inventory. type(x, t) gives each thing's type. Each rule below has \
its command, then what it needs, then what it makes true. What it needs stops being true, \
unless it is marked with $. A command that fits no rule changes nothing. `take X` also takes X \
from what holds it.
The game is won, with reward 1, when the fact of every goal_ fact holds. With several quests, \
quest N has goalN_ facts, and achieved(N) is added once they all hold. Until then, the game is \
lost if all of the loseN_M_ facts hold for some M.
"""


def open_textworld(place: str) -> Environment:
    """From a game, or a folder of them. Each needs the `.json` that `tw-make` writes beside it."""
    require_extra("textworld", "A TextWorld game", "textworld", "jericho")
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
        from nextstate.worlds.adapters.textworld_logic import Logic

        self._games, self.variants = games, len(games)
        self.source = "\n".join(digest(read_text(game)) for game in games)
        self._knowledge = self._load(0).kb
        self._logic = Logic(self._knowledge)
        self.rules = _RULES + self._logic.described()
        self._running: tuple[int, Any] = (-1, None)

    def __reduce__(self) -> tuple[Any, ...]:
        return TextWorld, (self._games,)

    def start(self, variant: int) -> Step:
        from nextstate.worlds.adapters.textworld_logic import first_facts

        game = self._load(variant)
        if game.kb.logic.serialize() != self._knowledge.logic.serialize():
            raise NextstateError(
                f"{self._games[variant]} has other rules than {self._games[0].name}. "
                "Keep each kind of game in a folder of its own."
            )
        first = Step(first_facts(game, self._games[variant]), task_text=game.objective)
        if not self._games[variant].with_suffix(".z8").is_file():
            return first
        machine = self._interpreter(variant)
        text = _tidied(machine.reset()[0].rpartition("$$")[2])  # It opens with a banner of these.
        return first.replace(observation=text, memory=[variant, _snapshot(machine)])

    def commands(self, at: Step) -> list[str]:
        return self._logic.commands(at.state)

    def likely(self, at: Step) -> list[str]:
        return self._logic.admissible(at.state)

    def step(self, at: Step, command: str) -> Step:
        known = self._logic.meant(at.state, str(command))
        after = self._logic.step(at.state, known)
        if at.memory is None:
            return after
        if known is None:  # The interpreter may obey it, and would then tell of another game.
            return after.replace(observation="That is not a command here.", memory=at.memory)
        variant, snapshot = at.memory
        machine = self._interpreter(variant)
        machine.set_state(pickle.loads(zlib.decompress(snapshot)))
        text = _tidied(machine.step(known)[0])
        # A question such as "Which do you mean?" must not take the next command as its answer.
        snapshot = snapshot if after.state == at.state else _snapshot(machine)
        return after.replace(observation=text, memory=[variant, snapshot])

    def solution(self, variant: int) -> list[str]:
        return list(self._load(variant).walkthrough or [])

    def _load(self, variant: int) -> Any:
        from textworld import Game

        try:
            return Game.load(str(self._games[variant]))
        except Exception as error:
            problem = f"{self._games[variant]} is no game of TextWorld's"
            raise NextstateError(failure_in(problem, error)) from error

    def _interpreter(self, variant: int) -> Any:
        from jericho import FrotzEnv, UnsupportedGameWarning

        if self._running[0] != variant:
            story = self._games[variant].with_suffix(".z8")
            header = story.read_bytes()  # The interpreter ends the process on a broken file.
            if header[:1] != b"\x08" or len(header) < max(64, 8 * int.from_bytes(header[26:28])):
                raise NextstateError(f"{story} is cut short, or is no Z-machine game.")
            with warnings.catch_warnings(action="ignore", category=UnsupportedGameWarning):
                self._running = variant, FrotzEnv(str(story), seed=1)
        return self._running[1]


def _snapshot(machine: Any) -> bytes:
    """Packed, since a search keeps thousands."""
    return zlib.compress(pickle.dumps(machine.get_state()), 1)


def _tidied(text: str) -> str:
    """Without the prompt and the status line."""
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"\n>[^\n]*\Z", "", text)).strip()

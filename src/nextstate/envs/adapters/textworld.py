"""Games made by TextWorld. The game's logic gives the facts, and its interpreter the text."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nextstate.core.environment import Environment
from nextstate.core.step import Step
from nextstate.util.errors import NextstateError, failure_in, require_extra
from nextstate.util.files import digest, read_text

if TYPE_CHECKING:
    from nextstate.envs.adapters.textworld_interpreter import Interpreter

_RULES = """\
P is the player and I the inventory. type(x, t) gives each thing's type. Each rule below has \
its command, then what it needs, then what it makes true. What it needs stops being true, \
unless it is marked with $. A command that fits no rule changes nothing. `take X` also takes X \
from what holds it.
The game is won, with reward 1, when the fact of every goal_ fact holds. With several quests, \
quest N has goalN_ facts, and achieved(N) is added once they all hold. Until then, the game is \
lost if all of the loseN_M_ facts hold for some M.
"""
_AMBIGUOUS = "That is not a command here."
"""The reply where the interpreter takes a name for part of another, and so acts on that."""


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
        from nextstate.envs.adapters.textworld_logic import Logic

        self._games, self.variants = games, len(games)
        self.source = "\n".join(digest(read_text(game)) for game in games)
        self._knowledge = self._load(0).kb
        self._logic = Logic(self._knowledge)
        self.rules = _RULES + self._logic.describe_rules()
        self._running: tuple[int, Interpreter] | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return TextWorld, (self._games,)

    def start(self, variant: int) -> Step:
        from nextstate.envs.adapters.textworld_logic import first_facts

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
        return first.replace(
            observation=interpreter.start(), memory=[variant, interpreter.snapshot()]
        )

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
            after, reply = logic.step(at.state, known), interpreter.step(snapshot, known or command)
            if after.state == at.state and logic.follow(at.state, reply.events).state != at.state:
                return after.replace(observation=_AMBIGUOUS, memory=at.memory)
        else:
            reply = interpreter.step(snapshot, command)
            after = logic.follow(at.state, reply.events)
        return after.replace(observation=reply.text, memory=[variant, interpreter.snapshot()])

    def solution(self, variant: int) -> list[str]:
        return list(self._load(variant).walkthrough or [])

    def _load(self, variant: int) -> Any:
        from textworld import Game

        try:
            return Game.load(str(self._games[variant]))
        except Exception as error:
            problem = f"{self._games[variant]} is no game of TextWorld's"
            raise NextstateError(failure_in(problem, error)) from error

    def _interpreter(self, variant: int) -> "Interpreter":
        from nextstate.envs.adapters.textworld_interpreter import Interpreter

        if self._running is None or self._running[0] != variant:
            self._running = variant, Interpreter(self._games[variant].with_suffix(".z8"))
        return self._running[1]

"""A game under other laws: its code is run again, and `law` gives it other values."""

import builtins
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass, fields
from functools import cache
from operator import attrgetter
from types import ModuleType
from typing import Any

from nextstate.bytesized32.engine import Game
from nextstate.bytesized32.engine.laws import DECLARING, GameLaw, LawValue, overriding_laws
from nextstate.bytesized32.games.registry import file_of, home
from nextstate.util.errors import NextstateError, failure_in


@dataclass(frozen=True, eq=False, kw_only=True)
class AlteredGame(Game):
    """It has the name of its `original`. `values` are those of the laws that differ."""

    original: Game
    values: Mapping[str, LawValue]

    def __reduce__(self) -> tuple[object, ...]:
        return altered, (self.original, self.values)


def altered(game: Game, values: Mapping[str, LawValue]) -> Game:
    """The game with some of its laws set. Equal values give the identical game."""
    laws = laws_of(game)
    changed = sorted((name, value) for name, value in values.items() if value != laws[name].value)
    return _altered(game, tuple(changed)) if changed else game


def usual_values(game: Game) -> dict[str, LawValue]:
    """Those of the altered twin. There are none if no law shows in the rules alone."""
    return {name: law.altered for name, law in laws_of(game).items() if not law.in_state}


@cache
def laws_of(game: Game) -> dict[str, GameLaw]:
    """Those that show in its rules: a module that it shares may declare others."""
    if home(game) is None:
        return {}
    declared = _run_again(game, {})[1]
    laws = {law.name: law for law in declared}
    if len(set(declared)) > len(laws):
        raise NextstateError(f"Two laws of {game.name} have the same name. Rename one.")
    return {
        name: law
        for name, law in laws.items()
        if _run_again(game, {name: law.altered})[0].rules != game.rules
    }


def unworded_laws(game: Game) -> list[str]:
    """The laws of a game's own file that leave its rules as they are."""
    own = [law.name for law in _run_again(game, {}, shared=False)[1]] if home(game) else []
    return [name for name in own if name not in laws_of(game)]


@cache
def _altered(game: Game, values: tuple[tuple[str, LawValue], ...]) -> AlteredGame:
    made = _run_again(game, dict(values))[0]
    parts = {part.name: getattr(made, part.name) for part in fields(Game)}
    return AlteredGame(**parts, original=game, values=dict(values))


def _run_again(
    game: Game, values: Mapping[str, LawValue], shared: bool = True
) -> tuple[Game, list[GameLaw]]:
    """In private copies of its module, and of any that it imports laws from."""
    root, variable = home(game) or (sys, "")
    copies: dict[str, ModuleType] = {}

    def importing(name: str, *arguments: Any, **keywords: Any) -> ModuleType:
        module = builtins.__import__(name, *arguments, **keywords)
        return copied(module) if shared and module.__name__ in DECLARING else module

    def copied(module: ModuleType) -> ModuleType:
        if (name := module.__name__) not in copies:
            copies[name] = copy = ModuleType(name)
            vars(copy).update(__file__=module.__file__, __package__=module.__package__)
            vars(copy)["__builtins__"] = vars(builtins) | {"__import__": importing}
            loader: Any = module.__loader__
            file = file_of(game) if module is root else None
            code = compile(file[1], file[0], "exec") if file else loader.get_code(name)
            exec(code, vars(copy))
        return copies[name]

    try:
        with overriding_laws(values) as declared, redirect_stdout(sys.stderr):
            return attrgetter(variable)(copied(root)), declared
    except Exception as error:
        raise NextstateError(failure_in(f"Cannot alter {game.name}", error)) from error

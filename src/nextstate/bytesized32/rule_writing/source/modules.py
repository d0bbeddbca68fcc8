"""The modules that a game is made of, parsed."""

import ast
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType

from nextstate.bytesized32.engine import Game
from nextstate.bytesized32.games.registry import home
from nextstate.util.errors import NextstateError
from nextstate.util.files import read_text

_OURS = ("nextstate.engine", "nextstate.bytesized32.engine", "nextstate.bytesized32.games")
_NO_RULES = (
    *(f"nextstate.bytesized32.engine.{name}" for name in ("errors", "laws", "prose")),
    "nextstate.bytesized32.games.registry",
)
"""These modules hold no rules: they word errors and observations, declare laws, and find games."""


@dataclass
class Module:
    """A loaded module and its syntax tree, which is ours to change."""

    loaded: ModuleType
    tree: ast.Module

    def value(self, node: ast.expr) -> object:
        """What a global name, or a dotted name in a module, stands for; otherwise None."""
        if isinstance(node, ast.Name):
            return vars(self.loaded).get(node.id)
        if isinstance(node, ast.Attribute):
            owner = self.value(node.value)
            return vars(owner).get(node.attr) if isinstance(owner, ModuleType) else None
        return None

    def origin(self, node: ast.ImportFrom) -> str:
        """The full name of the module that an import takes from."""
        return resolve_name("." * node.level + (node.module or ""), self.loaded.__package__)

    def imported(self) -> Iterator[str]:
        """Names that may be modules that this one imports."""
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield self.origin(node)
                yield from (f"{self.origin(node)}.{alias.name}" for alias in node.names)


def game_modules(game: Game) -> tuple[dict[str, Module], str, str]:
    """The modules by name; then the module and the variable that hold the game.

    They are the game's own, the engine's, and the user's that lie beside it or in its package.
    """
    root, variable = home(game) or (sys, "")
    if not _has_source(root):
        raise NextstateError(f"The game {game.name} has no Python source to read.")
    variable = variable.partition(".")[0]
    found: dict[str, Module] = {}
    pending = [root]
    while pending:
        loaded = pending.pop()
        if loaded.__name__ not in found:
            module = Module(loaded, ast.parse(read_text(_file(loaded))))
            found[loaded.__name__] = module
            others = (sys.modules.get(name) for name in module.imported())
            pending += [other for other in others if other and _belongs(other, root)]
    return found, root.__name__, variable


def _belongs(module: ModuleType, root: ModuleType) -> bool:
    name = module.__name__
    if name.partition(".")[0] == "nextstate":
        return name.startswith(_OURS) and name not in _NO_RULES
    same_package = name.partition(".")[0] == root.__name__.partition(".")[0]
    return _has_source(module) and (same_package or _file(module).parent == _file(root).parent)


def _has_source(module: ModuleType) -> bool:
    return _file(module).suffix == ".py"


def _file(module: ModuleType) -> Path:
    return Path(getattr(module, "__file__", None) or "").resolve()

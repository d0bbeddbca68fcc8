"""A game's code as a model should read it: with the engine that it uses, and without its prose."""

import ast

from nextstate.bytesized32.engine import Game
from nextstate.bytesized32.rule_writing.source.laws import inline_laws
from nextstate.bytesized32.rule_writing.source.modules import game_modules
from nextstate.bytesized32.rule_writing.source.prose import strip_prose
from nextstate.bytesized32.rule_writing.source.pruning import keep_used
from nextstate.bytesized32.twins.altered import AlteredGame
from nextstate.bytesized32.twins.renamed import RenamedGame
from nextstate.bytesized32.twins.spec import original_of
from nextstate.util.errors import NextstateError


def code_by_module(game: Game) -> dict[str, str]:
    """The code of each module that decides the game's steps. The game's own comes last."""
    if isinstance(game, RenamedGame):
        raise NextstateError(f"The code of {game.name} has the original names: leave out @renamed.")
    modules, root, name = game_modules(original_of(game))
    inline_laws(modules.values(), game.values if isinstance(game, AlteredGame) else {})
    strip_prose(modules.values(), game.rules)
    kept = keep_used(modules, root, name)
    return {module: ast.unparse(tree) for module, tree in kept.items()}


def game_source(game: Game) -> str:
    """All that code as one text, which depends on nothing but the code."""
    *shared, (_, own) = code_by_module(game).items()
    sections = [f"# Module {name}\n{code}" for name, code in shared]
    return "\n\n".join([*sections, f"# The game: {game.name}\n{own}"])

"""`GAME@LAW=VALUE`, `GAME@altered` and `GAME@renamed`."""

import re

from nextstate.bytesized32.engine import Game
from nextstate.bytesized32.engine.laws import LawValue, law_text
from nextstate.bytesized32.twins.altered import AlteredGame, altered, laws_of, usual_values
from nextstate.bytesized32.twins.renamed import RenamedGame, renamed
from nextstate.util.errors import NextstateError, unknown

_SPEC = re.compile(r"(.*\.py|[^@]*)((?:@[^@/\\]*)+)", re.IGNORECASE | re.DOTALL)


def split_spec(text: str) -> tuple[str, list[str]]:
    """The game, and each part after an @. A folder's name may hold one too."""
    found = None if text.lower().endswith(".py") else _SPEC.fullmatch(text)
    return (found[1], found[2].split("@")[1:]) if found else (text, [])


def twin_of(game: Game, parts: list[str]) -> Game:
    """Later parts overrule earlier ones."""
    values: dict[str, LawValue] = {}
    seed = None
    for part in parts:
        name, _, text = (piece.strip() for piece in part.partition("="))
        if part == "altered":
            if not (usual := usual_values(game)):
                raise NextstateError(
                    f"{game.name} declares no law to alter. See docs/bytesized32.md#laws."
                )
            values |= usual
        elif name == "renamed":
            if not re.fullmatch("[0-9]{0,18}", text):
                raise NextstateError(f"{game.name}@renamed takes a seed, such as 1, not {text!r}.")
            seed = int(text or 0)
        elif name not in (laws := laws_of(game)):
            raise NextstateError(
                f"{game.name}: {unknown('law', name, [*laws, 'altered', 'renamed'])}"
            )
        else:
            try:
                values[name] = laws[name].parse(text)
            except ValueError as expected:
                raise NextstateError(
                    f"{game.name}@{name} takes {expected}, not {text!r}."
                ) from None
    game = altered(game, values) if values else game
    return game if seed is None else renamed(game, seed)


def original_of(game: Game) -> Game:
    """The game behind any twin."""
    return original_of(game.original) if isinstance(game, AlteredGame | RenamedGame) else game


def suffix_of(game: Game) -> str:
    """What follows a game's name to make it this twin. For an original, nothing."""
    if isinstance(game, RenamedGame):
        own = f"@renamed={game.seed}" if game.seed else "@renamed"
        return suffix_of(game.original) + own
    values = game.values if isinstance(game, AlteredGame) else {}
    return "".join(f"@{name}={law_text(value)}" for name, value in values.items())

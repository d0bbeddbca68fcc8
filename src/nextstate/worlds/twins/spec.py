"""`GAME@LAW=VALUE`, `GAME@altered` and `GAME@renamed`."""

import re
from typing import Any

from nextstate.engine import Game
from nextstate.errors import NextstateError, unknown
from nextstate.worlds.twins.altered import altered, laws_of, usual_values

_SPEC = re.compile(r"(.*\.py|[^@]*)((?:@[^@/\\]*)+)", re.IGNORECASE | re.DOTALL)


def split_spec(text: str) -> tuple[str, list[str]]:
    """The game, and each part after an @. A folder's name may hold one too."""
    found = None if text.lower().endswith(".py") else _SPEC.fullmatch(text)
    return (found[1], found[2].split("@")[1:]) if found else (text, [])


def twin_of(game: Game, parts: list[str]) -> Game:
    """Later parts overrule earlier ones."""
    values: dict[str, Any] = {}
    for part in parts:
        name, _, text = (piece.strip() for piece in part.partition("="))
        if part == "altered":
            if not (usual := usual_values(game)):
                raise NextstateError(f"{game.name} declares no law to alter. See docs/probes.md.")
            values |= usual
        elif name not in (laws := laws_of(game)):
            raise NextstateError(
                f"{game.name}: {unknown('law', name, [*laws, 'altered', 'renamed'])}"
            )
        else:
            try:
                values[name] = laws[name].parse(text)
            except ValueError as fit:
                raise NextstateError(f"{game.name}@{name} takes {fit}, not {text!r}.") from None
    return altered(game, values)

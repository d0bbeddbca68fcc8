"""A game in which every name is nonsense. The real game is played behind a translation."""

import re
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property

from msgspec import structs

from nextstate.bytesized32.engine import Game
from nextstate.bytesized32.engine.game import Phases
from nextstate.core.formats.objects.format import names_of, renamed_state
from nextstate.core.formats.objects.state import State
from nextstate.core.renaming import NAME_WORDS, Renaming, texts_in
from nextstate.core.rules import Rules

_LAYOUTS, _PLAYED = 200, 10
_PROGRESS = {"gameOver", "gameWon"}
_DEFINITIONS = {
    r"\w inventory\b": "The inventory is what the agent directly contains.",
    r"\w closed\b": "A container is closed if its isOpen is false.",
}
"""For words that rules use in their everyday sense, which is lost when a command has them too."""


@dataclass(frozen=True, eq=False, kw_only=True)
class RenamedGame(Game):
    """It has the name of its `original`."""

    original: Game
    seed: int
    renaming: Renaming

    @cached_property
    def rules(self) -> Rules:
        rules = self.original.rules
        needed = [
            definition
            for use, definition in _DEFINITIONS.items()
            if re.search(use, str(rules)) and not re.search(use, self.renaming.prose(definition))
        ]
        defined = structs.replace(rules, objects="\n".join([rules.objects, *needed]))
        return self.renaming.rules(defined) or Rules()

    def start(self, variant: int = 0) -> State:
        return self._shown(self.original.start(variant))

    def commands(self, state: State) -> list[str]:
        return list(map(self.renaming.name, self.original.commands(self._real(state))))

    def offers(self, state: State, command: str) -> bool:
        return self.original.offers(self._real(state), self._original_command(command))

    def step(self, state: State, command: str) -> Phases:
        return self.stepper(state)(command)

    def tick(self, state: State) -> State:
        return self._shown(self.original.tick(self._real(state)))

    def stepper(self, state: State) -> Callable[[str], Phases]:
        real = self._real(state)

        def step(command: str) -> Phases:
            played = self.original.step(real, self._original_command(command))
            acted = state if played.acted is real else self._shown(played.acted)
            after = acted if played.after is played.acted else self._shown(played.after)
            return Phases(self.renaming.prose(played.observation), acted, after)

        return step

    def solve(self, variant: int = 0) -> list[str]:
        return list(map(self.renaming.name, self.original.solve(variant)))

    def views(self, state: State) -> tuple[str, str]:
        look, inventory = map(self.renaming.prose, self.original.views(self._real(state)))
        return look, inventory

    def __reduce__(self) -> tuple[object, ...]:
        return renamed, (self.original, self.seed)

    @cached_property
    def _back(self) -> Renaming:
        return self.renaming.inverse()

    def _shown(self, state: State) -> State:
        return renamed_state(state, self.renaming)

    def _real(self, state: State) -> State:
        return renamed_state(state, self._back)

    def _original_command(self, command: str) -> str:
        """The original words mean nothing here."""
        original = self._back.name(command)
        return original if self.renaming.name(original) == command else ""


@cache
def renamed(game: Game, seed: int) -> RenamedGame:
    """Equal seeds give the identical game."""
    names = _renaming_of(game, seed)
    parts = {part.name: getattr(game, part.name) for part in fields(Game)}
    parts["verbs"] = [replace(verb, pattern=names.name(verb.pattern)) for verb in game.verbs]
    return RenamedGame(**parts, original=game, seed=seed, renaming=names)


def _renaming_of(game: Game, seed: int) -> Renaming:
    """Of the names in its kinds, verbs and tables, in its play, and quoted in its rules."""
    names = {word for verb in game.verbs for word in verb.literals}
    names.update(text for kind in game.kinds for text in (kind.type, *kind.properties))
    names.update(re.findall(r'(?<=")[a-z][a-z ]*(?=")|\b[a-z]+[A-Z]\w*', str(game.rules)))
    own = getattr(game.layout, "__globals__", {})
    tables = [value for name, value in own.items() if name.isupper()]
    names.update(text for text in texts_in(tables) if len(text.split()) <= NAME_WORDS)
    for variant in range(_LAYOUTS if game.varies else 1):
        state = game.start(variant)
        names.update(names_of(state))
        if variant < _PLAYED:
            names.update(texts_in(game.commands(state)[:: variant * 10 + 1]))
            for command in game.solve(variant):
                state = game.step(state, command).after
                names.update(names_of(state), texts_in(command))
    return Renaming(names - _PROGRESS, seed)

"""Playing a game as a black box, steered towards what the rules so far get wrong or doubt."""

import random
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from nextstate.engine.game import Game
from nextstate.errors import NextstateError
from nextstate.learn.exclusion import Exclusion
from nextstate.learn.predict import Predictor
from nextstate.state.transition import Row, differences
from nextstate.state.values import State

PER_KIND = 30
"""How many states are kept to come back to, for each kind of event."""
PATIENCE = 5000
"""A game has no more to show when this many tries in a row were repeats or excluded."""


class _Start(NamedTuple):
    state: State
    solution: list[str]


class Explorer:
    """An endless source of distinct rows. Set `predictor` to steer it."""

    def __init__(self, game: Game, variants: int, exclusion: Exclusion, seed: int = 0) -> None:
        self.predictor: Predictor | None = None
        self.excluded = 0
        self._game, self._exclusion = game, exclusion
        self._dice = random.Random(f"{game.name} {seed}")
        self._variants = variants
        self._starts: dict[int, _Start] = {}
        self._tried: set[Hashable] = set()
        self._events: Counter[Hashable] = Counter()
        self._archive: dict[Hashable, list[State]] = {}
        self._fruitful: set[str] = set()
        self._success: Counter[str] = Counter()
        self._menu: tuple[State | None, dict[str, list[str]]] = (None, {})
        self._found: list[Row] = []
        self._idle = 0

    def rows(self) -> Iterator[Row]:
        """Rows, until the game stops showing new ones."""
        for episode in count():
            self._idle += 1
            if episode % 3 == 0 or not self._archive:
                self._follow(episode // 3)
            else:
                for _ in range(3):
                    self._wander(self._revisit(), self._dice.randint(2, 10))
            yield from self._found
            self._found = []
            if self._idle > PATIENCE:
                return

    def _follow(self, number: int) -> None:
        """Follow a solution, looking aside at each step. Most are spoilt, to give near misses."""
        state, solution = self._start(number % self._variants)
        slip = 0 if number < 2 else self._dice.choice((0, 1, 1, 2)) / max(len(solution), 2)
        for left, command in zip(range(len(solution), 0, -1), solution, strict=True):
            for _ in range(3 if left == 1 else 1):
                self._try(state, self._like(command, state))
            self._try(state, self._any(state))
            if self._dice.random() < slip:
                mistake = self._dice.randrange(3)
                if mistake == 0:
                    continue
                if mistake == 1:
                    command = self._like(command, state)
                else:
                    state = self._wander(state, self._dice.randint(1, 3))
            state = self._try(state, command)
        self._wander(state, 3)

    def _wander(self, state: State, steps: int) -> State:
        """Play at random, preferring commands that do something, and now and then just wait."""
        if self._dice.random() < 0.08:
            command = self._any(state)
            for _ in range(30):
                state, last = self._try(state, command), state
                if state.objects == last.objects:
                    break
        for _ in range(steps):
            for _ in range(3):
                after = self._try(state, self._any(state))
                if after != state:
                    break
            state = after
        return state

    def _start(self, variant: int) -> _Start:
        if variant not in self._starts:
            try:
                state, solution = self._game.start(variant), []
            except NextstateError:
                if variant == 0:
                    raise
                self._variants = variant  # The game has no more.
                return self._start(0)
            with suppress(NextstateError):  # A game without a solution can still be played.
                solution = self._game.solve(variant)
            self._starts[variant] = _Start(state, solution)
        return self._starts[variant]

    def _revisit(self) -> State:
        kinds = list(self._archive)
        weights = [self._events[kind] ** -0.5 for kind in kinds]
        return self._dice.choice(self._archive[self._dice.choices(kinds, weights)[0]])

    def _commands(self, state: State) -> dict[str, list[str]]:
        if self._menu[0] is None or self._menu[0].objects is not state.objects:
            by_verb: dict[str, list[str]] = {}
            for command in self._game.commands(state) or [""]:
                by_verb.setdefault(command.partition(" ")[0], []).append(command)
            self._menu = (state, by_verb)
        return self._menu[1]

    def _any(self, state: State) -> str:
        menu = self._commands(state)
        weights = [4 if self._success[verb] else 1 for verb in menu]
        commands = menu[self._dice.choices(list(menu), weights)[0]]
        known = [command for command in commands if command in self._fruitful]
        chance = self._dice.random()
        if known and chance < 0.65:
            command = self._dice.choice(known)
            return command if chance < 0.45 else self._like(command, state)
        return self._dice.choice(commands)

    def _like(self, command: str, state: State) -> str:
        """Another command of the same verb, likely to share many of its words."""
        words = command.split()
        others = self._commands(state).get(command.partition(" ")[0])
        if not others:
            return self._any(state)
        sample = self._dice.sample(others, min(len(others), 1 + len(others) // 8, 30))
        return max(sample, key=lambda other: _shared(words, other.split()) * (other != command))

    def _try(self, state: State, command: str) -> State:
        """Take a step. It is recorded unless it is a repeat, or its input is excluded."""
        step = self._game.step(state, command)
        key = (hash(state), command)
        if key in self._tried:
            self._idle += 1
            return step.after
        self._tried.add(key)
        if self._exclusion.holds(state, command):
            self.excluded += 1
            return step.after
        row = Row(self._game.name, len(self._tried), state, command, step.acted, step.after)
        self._found.append(row)
        self._idle = 0
        verb = command.partition(" ")[0]
        if step.acted.objects != state.objects or step.after.progress != state.progress:
            self._fruitful.add(command)
            self._success[verb] += 1
        event = (_event(state, step.acted), _event(step.acted, step.after))
        if any(event) or step.after.progress != state.progress:
            flags = (step.after.progress.over, step.after.progress.won)
            self._remember((verb if event[0] else "", event, flags), step.after)
        if self.predictor:
            forecast = self.predictor.predict(row.query("full"))
            if differences("full", step.after, forecast.state):
                self._remember((self.predictor, verb, "wrong"), state)
                self._fruitful.add(command)
            elif forecast.doubts:
                self._remember((self.predictor, "doubted"), state)
        return step.after

    def _remember(self, kind: Hashable, state: State) -> None:
        self._events[kind] += 1
        kept = self._archive.setdefault(kind, [])
        if len(kept) < PER_KIND:
            kept.append(state)
        else:
            kept[self._dice.randrange(PER_KIND)] = state


def _shared(left: list[str], right: list[str]) -> int:
    """How many words two commands have in common, from the front and from the back."""
    same: Callable[[str, str], bool] = str.__eq__
    return sum(map(same, left, right)) + sum(map(same, reversed(left), reversed(right)))


def _event(before: State, after: State) -> frozenset[tuple[str, str]]:
    """What changed, as types of objects and keys of properties."""
    if before.objects is after.objects:
        return frozenset()
    old = {item.uuid: item for item in before.objects}
    found = set()
    for item in after.objects:
        was = old.pop(item.uuid, None)
        if was is None or was.name != item.name or len(was.contains) < len(item.contains):
            found.add((item.type, ""))
        if was is not None and was.properties != item.properties:
            keys = (key for key, new in item.properties.items() if was.properties.get(key) != new)
            found.update((item.type, key) for key in keys)
    return frozenset(found | {("", item.type) for item in old.values()})

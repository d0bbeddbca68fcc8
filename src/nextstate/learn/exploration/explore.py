"""Playing a game as a black box, steered towards what the rules so far get wrong or doubt."""

import random
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import suppress
from itertools import count
from operator import eq

from nextstate.errors import NextstateError
from nextstate.learn.exploration.exclusion import Exclusion
from nextstate.learn.language.predict import Predictor
from nextstate.learn.view.commands import Grammar
from nextstate.learn.view.scene import Scene
from nextstate.parallel import check_stop
from nextstate.state.objects.compare import differences
from nextstate.state.transition import Row
from nextstate.state.values import State
from nextstate.worlds.random_play import by_verb
from nextstate.worlds.reality import Position, Reality

PER_KIND = 30
"""How many states are kept to come back to, for each kind of event."""
PATIENCE = 5000
"""A game has no more to show when this many tries in a row were repeats or excluded."""


_Kind = tuple[bool, Hashable]
"""Whether the game is over, and what happened."""
_Start = tuple[State, list[str]]
"""A variant's first state, and its solution."""


class Explorer:
    """An endless source of distinct rows. Set `predictor` to steer it."""

    def __init__(self, world: Reality, variants: int, exclusion: Exclusion, seed: int = 0) -> None:
        self.predictor: Predictor | None = None
        self.excluded = 0
        self._world, self._exclusion = world, exclusion
        self._dice = random.Random(f"{world.name} {seed}")
        self._variants = exclusion.variants(world, variants)
        self._starts: dict[int, _Start] = {}
        self._tried: set[Hashable] = set()
        self._events: Counter[_Kind] = Counter()
        self._situations: Counter[Hashable] = Counter()
        self._archive: dict[_Kind, list[State]] = {}
        self._fruitful: set[str] = set()
        self._success: Counter[str] = Counter()
        self._menu: tuple[State | None, dict[str, list[str]]] = (None, {})
        self._scene: Scene | None = None
        self._found: list[Row] = []
        self._idle = 0

    def rows(self) -> Iterator[Row]:
        """Rows, until the game stops showing new ones."""
        demonstrations, followed, wandered = count(), 0, 0
        while self._idle < PATIENCE:
            check_stop()
            self._idle += 1
            # Solutions get their share of the rows, unless they have nothing new to show.
            if followed <= wandered or not self._archive:
                self._follow(next(demonstrations))
                followed += len(self._found) + 3
            else:
                self._wander(self._revisit(), self._dice.randint(2, 10))
                wandered += len(self._found) + 1
            yield from self._found
            self._found = []

    def _follow(self, number: int) -> None:
        """Follow a solution, looking aside on the way. Most have one slip, to give a near miss."""
        dice = self._dice
        state, solution = self._start(self._variants[number // 2 % len(self._variants)])
        slip = dice.randrange(len(solution)) if solution and number % 4 else None
        swap = ("", "")
        for index, planned in enumerate(solution):
            command = planned.replace(*swap)
            if not self._offers(state, command):
                command = self._like(command, state)
            # A long solution must not use up the budget before other variants are seen.
            if index == len(solution) - 1 or dice.random() < 2 / len(solution):
                self._try(state, self._like(command, state))
                self._try(state, self._any(state))
            if index == slip:
                match dice.randrange(4):
                    case 0:
                        continue
                    case 1:
                        state = self._wander(state, dice.randint(1, 3))
                    case _:  # Go on as planned, but with the wrong object or word.
                        command = self._like(command, state)
                        swap = _difference(planned, command)
            state = self._try(state, command)
        self._wander(state, 1)

    def _wander(self, state: State, steps: int) -> State:
        """Play at random, preferring commands that do something, and now and then just wait."""
        if self._dice.random() < 0.08:
            command = self._any(state)
            for _ in range(30):
                command = command if self._offers(state, command) else self._any(state)
                state, last = self._try(state, command), state
                if state.objects == last.objects:
                    break
        for _ in range(steps):
            if state.progress.over and self._dice.random() < 0.3:
                break
            # Listing many commands is slow, so more of them are tried while they are at hand.
            for _ in range(min(sum(map(len, self._commands(state).values())) // 400, 3)):
                self._try(state, self._any(state))
            for _ in range(3):
                after = self._try(state, self._any(state))
                if after != state:
                    break
            state = after
        return state

    def _start(self, variant: int) -> _Start:
        if variant not in self._starts:
            state, solution = self._world.start(variant).remembering, []
            with suppress(NextstateError):  # A game without a solution can still be played.
                solution = self._world.solution(variant)
            self._starts[variant] = state, solution
        return self._starts[variant]

    def _revisit(self) -> State:
        kinds = list(self._archive)
        weights = [self._events[kind] ** -0.5 * (0.1 if kind[0] else 1) for kind in kinds]
        return self._dice.choice(self._archive[self._dice.choices(kinds, weights)[0]])

    def _commands(self, state: State) -> dict[str, list[str]]:
        if self._menu[0] is None or self._menu[0].objects is not state.objects:
            self._menu = state, by_verb(self._world.commands(Position.of(state)) or [""])
        return self._menu[1]

    def _offers(self, state: State, command: str) -> bool:
        return command in self._commands(state).get(command.partition(" ")[0], ())

    def _any(self, state: State) -> str:
        """Of a few commands, the one whose situation was met least."""
        menu, dice = self._commands(state), self._dice
        weights = [3 if self._success[verb] else 1 for verb in menu]
        candidates = []
        for verb in dice.choices(list(menu), weights, k=2):
            known = [command for command in menu[verb] if command in self._fruitful]
            if known and dice.random() < 0.6:
                candidates += dice.choices(known, k=2)
                if dice.random() < 0.3:
                    candidates.append(self._like(candidates[-1], state))
            else:
                candidates += dice.choices(menu[verb], k=3)
        if self._scene is None or self._scene.objects is not state.objects:
            self._scene = Scene(state.objects, state.task_text)
        aspects = {command: _aspects(command, self._scene) for command in candidates}
        chosen = max(aspects, key=lambda command: self._novelty(aspects[command]))
        self._situations.update(aspects[chosen])
        return chosen

    def _novelty(self, aspects: list[Hashable]) -> float:
        return sum(1 / (1 + self._situations[aspect]) for aspect in aspects) / len(aspects)

    def _like(self, command: str, state: State) -> str:
        """Another command of the same verb, likely to share many of its words."""
        words = command.split()
        others = self._commands(state).get(command.partition(" ")[0])
        if not others:
            return self._any(state)
        sample = self._dice.sample(others, min(len(others), 2 + len(others) // 8, 30))
        return max(sample, key=lambda other: _shared(words, other.split()) * (other != command))

    def _try(self, state: State, command: str) -> State:
        """Take a step. It is recorded unless it is a repeat, or its input is excluded."""
        arrival = self._world.step(Position.of(state), command)
        after: State = arrival.remembering
        self._idle += 1
        if (key := (hash(state), command)) not in self._tried:
            self._tried.add(key)
            if self._exclusion.holds(state, command):
                self.excluded += 1
            else:
                self._record(state, command, arrival.acted or after, after)
        # What follows from a purely hidden change cannot be told from the rows, so don't go on.
        hidden = state.memory is None and after.memory is not None
        return state if hidden and after.objects == state.objects else after

    def _record(self, state: State, command: str, acted: State, after: State) -> None:
        row = Row(self._world.name, len(self._tried), state, command, acted, after)
        self._found.append(row)
        self._idle = 0
        verb = command.partition(" ")[0]
        if acted.objects != state.objects or after.progress != state.progress:
            self._fruitful.add(command)
            self._success[verb] += 1
        event = (_event(state, acted), _event(acted, after))
        if any(event) or after.progress != state.progress:
            self._remember((event, after.progress.won), after)
            if after.progress.over > state.progress.over:
                self._remember(("about to end", after.progress.won), state)
        if self.predictor:
            forecast = self.predictor.predict(row.query("full"))
            if differences("full", after, forecast.state):
                self._remember((self.predictor, verb, "wrong"), state)
                self._fruitful.add(command)
            elif forecast.doubts:
                self._remember((self.predictor, "doubted"), state)

    def _remember(self, event: Hashable, state: State) -> None:
        kind = (state.progress.over, event)
        self._events[kind] += 1
        kept = self._archive.setdefault(kind, [])
        if len(kept) < PER_KIND:
            kept.append(state)
        else:
            kept[self._dice.randrange(PER_KIND)] = state


def _aspects(text: str, scene: Scene) -> list[Hashable]:
    """What a command's outcome is likeliest to depend on: its objects' types, flags and holders."""
    command = Grammar().parse(text, scene)
    form = (command.verb, *(gap[:1] for gap in command.words if command.number is None))
    found: list[Hashable] = []
    kinds = []
    for index, at in enumerate(command.arguments):
        assert at is not None
        item, holder = scene.objects[at], scene.holder[at]
        flags = tuple([value for value in item.properties.values() if type(value) is bool])
        kinds.append((item.type, None if holder is None else scene.objects[holder].type))
        found.append((form, index, kinds[-1], flags, bool(item.contains)))
    return [*found, (command.verb, *kinds[:1], *(kind for kind, _ in kinds[1:]))]


def _difference(old: str, new: str) -> tuple[str, str]:
    """What is left of two commands without the words that they start and end with alike."""
    left, right = old.split(), new.split()
    for end in (0, -1):
        while len(left) > 1 and len(right) > 1 and left[end] == right[end]:
            del left[end], right[end]
    return " ".join(left), " ".join(right)


def _shared(left: list[str], right: list[str]) -> int:
    """How many words two commands have in common, from the front and from the back."""
    return sum(map(eq, left, right)) + sum(map(eq, reversed(left), reversed(right)))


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

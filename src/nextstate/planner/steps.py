"""Best-first width search over facts, JSON or text, one call at a time.

Rewards are per step, so they are no part of what a state is, and only `won` reads them.
"""

import re
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache
from heapq import heappop, heappush
from math import inf
from typing import Any, Literal

from msgspec import Struct

from nextstate.core.json_values import frozen
from nextstate.core.step import Step
from nextstate.planner.model import Route, WorldModel
from nextstate.planner.needs import Features, Group, Knowhow, Menu
from nextstate.planner.novelty import STALE, Novelty

Kind = Literal["hinted", "sure", "possible", "any"]
SHARES: dict[Kind, int] = {"hinted": 6, "sure": 10, "possible": 5, "any": 1}
"""Each kind of command's share of the calls. Each kind takes the states in an order of its own.

`sure` commands have all that their form had whenever it worked, and go deep where wanted facts
show the way. `possible` ones are not ruled out by any failure, and go wide. `hinted` ones also name
only things in the task text. With `any`, no guess of ours rules a win out.
"""
_PATIENCE = 8
"""A command that names nothing counts as hinted while one try in this many has an effect."""
_STUCK, _LONGER = 2000, 1.3
"""Calls without a further wanted fact before a new beginning, and how that grows each time."""
_CHANGES = 100
"""How many of the changes that a command made are remembered."""
_FACT = re.compile(r"(?<!not )(?<![\w-])[\w-]+\([^()?]*\)")


class _Node(Struct, eq=False):
    """`strays` counts the commands on the way that were not hinted.

    `tried` and `put_off` each have a set of commands for each group of the menu.
    """

    state: Step
    parent: "_Node | None"
    command: str
    depth: int = 0
    strays: int = 0
    menu: Menu | None = None
    tried: list[int] = []
    put_off: list[int] = []


class _Best(Struct):
    """How far the search has come, what was missing there if it moved at all, and when."""

    met: float
    missing: set[str]
    calls_left: int


class StepSearch:
    """States rank by novelty, then by how many they have of the facts that the task text spells."""

    def __init__(self, model: WorldModel, start: Step, random: Callable[[], float]) -> None:
        self._model, self._random, self._task = model, random, start.task_text
        self._wanted = set(_FACT.findall(self._task))
        self._lessons: dict[Hashable, Knowhow] = {}
        self._lenient: defaultdict[Knowhow, Knowhow] = defaultdict(Knowhow)
        """Told only of hints that failed, since a form may work in more ways than one."""
        self._menus: dict[tuple[str, ...], Menu] = {}
        self._bits: dict[Hashable, int] = {}
        self._changes: defaultdict[str, deque[tuple[int, int]]] = defaultdict(
            lambda: deque(maxlen=_CHANGES)
        )
        self._spent = dict.fromkeys(SHARES, 0.0)
        self._view = lru_cache(16)(self._look)
        self._start, self._patience = start, float(_STUCK)
        self._first: list[set[str]] = []
        self._begin()

    def _begin(self) -> None:
        self._seen: set[Hashable] = set()
        self._novelty: defaultdict[int, Novelty] = defaultdict(Novelty)
        self._queues: dict[Kind, list[tuple[Any, ...]]] = {kind: [] for kind in SHARES}
        self._best = _Best(-inf, set(), self._model.calls_left)
        if not self._model.won(self._start):
            self._add(_Node(self._start, None, ""), self._parts(self._start))

    def _met(self, facts: set[str]) -> int:
        """How far the wanted facts are met. Those that come before their turn count against it."""
        missing = self._wanted - facts
        for number, stage in enumerate(self._first):
            if stage & missing:
                due = set().union(*self._first[: number + 1])
                return len(due & facts) - len(self._wanted & facts - due)
        return len(self._wanted) - len(missing)

    def _unstick(self) -> None:
        """What was met may have spoiled the rest. Begin again, with the rest to be met first."""
        missing = self._best.missing
        if self._best.calls_left - self._model.calls_left > self._patience and missing:
            self._first = [missing, *(stage - missing for stage in self._first)]
            self._patience *= _LONGER
            self._begin()

    def run(self) -> Route | None:
        """The first route that wins."""
        while self._model.calls_left > 0 and (kinds := [k for k in SHARES if self._queues[k]]):
            kind = min(kinds, key=self._spent.__getitem__)
            for other in SHARES:  # A kind that had nothing to try has saved nothing up.
                self._spent[other] = max(self._spent[other], self._spent[kind])
            visits, rank, number, node = heappop(self._queues[kind])
            if choice := self._choose(node, kind):
                self._spent[kind] += 1 / SHARES[kind]
                heappush(self._queues[kind], (visits + (kind == "any"), rank, number, node))
                if last := self._try(node, *choice):
                    return _route(last)
                self._unstick()
        return None

    def _add(self, node: _Node, parts: "_Parts") -> None:
        if (key := (parts.bits, node.state.memory)) in self._seen:
            return
        self._seen.add(key)
        if (met := self._met(parts.facts)) > self._best.met:
            missing = self._wanted - parts.facts if node.parent else set()
            self._best = _Best(met, missing, self._model.calls_left)
        novelty = self._novelty[met].measure([*parts.atoms, ("memory", node.state.memory)])
        if isinstance(value := node.state.state, list) and parts.facts:  # To save memory.
            node.state = node.state.replace(state=list(map(sys.intern, value)))
        ranks: dict[Kind, tuple[int, ...]] = {
            "hinted": (0 if self._wanted else node.strays, novelty, -met, node.strays, node.depth),
            "sure": (novelty == STALE, -met, novelty, -node.depth if self._wanted else node.depth),
            "possible": (novelty, -met, node.depth),
            "any": (node.depth,),
        }
        for kind, rank in ranks.items():
            heappush(self._queues[kind], (0, rank, -len(self._seen), node))

    def _choose(self, node: _Node, kind: Kind) -> tuple[int, int] | None:
        """The place of a group, and of a command in it."""
        while (choice := self._draw(node, kind)) and kind != "any" and self._known(node, *choice):
            node.put_off[choice[0]] |= 1 << choice[1]
        return choice

    def _known(self, node: _Node, place: int, number: int) -> bool:
        """Whether a command leads to a known state, if it does again what it did elsewhere."""
        parts, views = self._view(node)
        for removed, added in self._changes.get(views[place][0].commands[number], ()):
            if parts.bits & (removed | added) == removed:
                return (parts.bits ^ removed | added, node.state.memory) in self._seen
        return False

    def _draw(self, node: _Node, kind: Kind) -> tuple[int, int] | None:
        options = []
        for place, (group, features, missing) in enumerate(self._view(node)[1]):
            lesson, left = group.lesson, group.every & ~node.tried[place]
            if kind == "hinted":
                idle = not group.places and lesson.tries > _PATIENCE * (lesson.effects + 1)
                left &= 0 if idle else group.hinted
            if left and kind != "any":
                left &= ~node.put_off[place]
                judge = self._lenient[lesson] if kind == "hinted" and not self._wanted else lesson
                left = (judge.sure if kind == "sure" else judge.possible)(features, left)
            if left:
                gains = bool(left & lesson.gaining(missing))
                rate = (lesson.effects + 1) / (lesson.tries + 2)
                options.append((gains, rate * self._random(), place, left))
        if not options:
            return None
        *_, place, left = max(options)
        group, features, missing = self._view(node)[1][place]
        left = group.lesson.likeliest(features, left)
        for bits in (group.lesson.gaining(missing), group.hinted):
            left = left & bits or left
        skipped = int(self._random() * left.bit_length())
        left >>= skipped
        return place, skipped + (left & -left).bit_length() - 1

    def _try(self, node: _Node, place: int, number: int) -> _Node | None:
        """The node that it leads to, if that wins."""
        before, views = self._view(node)
        group, features, _ = views[place]
        node.tried[place] |= 1 << number
        had, command = _of(features, number), group.commands[number]
        after = self._model.predict(node.state, command)
        if after is None:
            group.lesson.failed(had)
            return None
        strays = node.strays + (not group.hinted >> number & 1)
        child = _Node(after, node, command, node.depth + 1, strays)
        if self._model.won(after):
            return child
        parts = before if after.state == node.state.state else self._parts(after)
        if parts.bits == before.bits and after.memory == node.state.memory and not after.done:
            group.lesson.failed(had)
            if strays == node.strays and not self._wanted:
                self._lenient[group.lesson].failed(had)
            return None
        assert node.menu
        added = group.features(node.menu.claims(parts.facts - before.facts))
        group.lesson.worked(had, _of(added, number) - had, not before.facts <= parts.facts)
        self._changes[command].appendleft((before.bits & ~parts.bits, parts.bits & ~before.bits))
        if not after.done:
            self._add(child, parts)
        return None

    def _look(self, node: _Node) -> tuple["_Parts", list[tuple[Group, Features, Features]]]:
        """For each group: its features here, and those of the wanted facts that are missing."""
        parts = self._parts(node.state)
        if node.menu is None:
            commands = tuple(self._model.commands(node.state))
            if (menu := self._menus.get(commands)) is None:
                menu = self._menus[commands] = Menu(
                    commands, parts.facts, self._task, self._lessons
                )
            node.menu = menu
            node.tried, node.put_off = [0] * len(menu.groups), [0] * len(menu.groups)
        claims, missing = map(node.menu.claims, (parts.facts, self._wanted - parts.facts))
        return parts, [(g, g.features(claims), g.features(missing)) for g in node.menu.groups]

    def _parts(self, state: Step) -> "_Parts":
        facts, others = set(), set[Hashable]()
        for thing in self._model.objects(state):
            for key, value in thing.properties.items():
                if value is True and key != "value":
                    facts.add(key)
                else:
                    others.update(_atoms(value, thing.name))
        atoms, bits = others | facts, self._bits
        return _Parts(facts, atoms, sum(1 << bits.setdefault(atom, len(bits)) for atom in atoms))


class _Parts(Struct):
    """`atoms` has the facts too. As `bits`, they tell the state from every other."""

    facts: set[str]
    atoms: set[Hashable]
    bits: int


def _atoms(value: Any, *path: Hashable) -> Iterator[Hashable]:
    """Each part of a JSON value, with its path. A record's place in a list is no news."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield (*path, frozen(item)) if isinstance(item, dict) else (*path, index, frozen(item))
    else:
        yield *path, frozen(value)
        for key, part in value.items() if isinstance(value, dict) else ():
            yield from _atoms(part, *path, key)


def _of(features: Features, number: int) -> frozenset[Hashable]:
    bit = 1 << number
    return frozenset(feature for feature, bits in features.items() if bits & bit)


def _route(node: _Node) -> Route:
    route: Route = []
    while node.parent:
        route.append((node.command, node.state))
        node = node.parent
    return route[::-1]

"""Best-first width search over facts, JSON or text, one call at a time.

Rewards are per step, so they are no part of what a state is, and only `won` reads them.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache
from heapq import heappop, heappush
from typing import Any, Literal

from msgspec import Struct

from nextstate.evaluate.search.model import Route, WorldModel
from nextstate.evaluate.search.needs import Features, Group, Lesson, Menu
from nextstate.evaluate.search.novelty import Novelty
from nextstate.state.values import Step, frozen

Kind = Literal["sure", "possible", "any"]
SHARES: dict[Kind, int] = {"sure": 12, "possible": 6, "any": 1}
"""Each kind of command's share of the calls. With `any`, no guess of ours rules a win out."""

_FACT = re.compile(r"(?<!not )(?<![\w-])[\w-]+\([^()]*\)")


class _Node(Struct, eq=False):
    """`tried` has the commands that were tried here, for each group of the menu."""

    state: Step
    parent: "_Node | None"
    command: str
    rank: tuple[float, ...] = ()
    depth: int = 0
    lull: int = 0
    menu: Menu | None = None
    tried: list[int] = []


class StepSearch:
    """States rank by novelty, then by how many they have of the facts that the task text spells."""

    def __init__(self, model: WorldModel, start: Step, random: Callable[[], float]) -> None:
        self._model, self._random, self._task = model, random, start.task_text
        self._wanted = set(_FACT.findall(self._task))
        self._lessons: dict[Hashable, Lesson] = {}
        self._menus: dict[tuple[str, ...], Menu] = {}
        self._bits: dict[Hashable, int] = {}
        self._seen: set[Hashable] = set()
        self._novelty: defaultdict[int, Novelty] = defaultdict(Novelty)
        self._queues: dict[Kind, list[tuple[Any, ...]]] = {kind: [] for kind in SHARES}
        self._spent = dict.fromkeys(SHARES, 0.0)
        self._view = lru_cache(16)(self._look)
        if not model.won(start):
            self._add(_Node(start, None, ""), self._parts(start))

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
        return None

    def _add(self, node: _Node, parts: "_Parts") -> None:
        bits = self._bits
        key = sum(1 << bits.setdefault(atom, len(bits)) for atom in parts.atoms), node.state.memory
        if key in self._seen:
            return
        self._seen.add(key)
        met = len(self._wanted.intersection(parts.facts))
        novelty = self._novelty[met].measure([*parts.atoms, ("memory", node.state.memory)])
        if node.parent:
            node.depth, node.lull = node.parent.depth + 1, (node.parent.lull + 1) * (novelty > 1)
        if isinstance(value := node.state.state, list) and parts.facts:  # To save memory.
            node.state = node.state.replace(state=list(map(sys.intern, value)))
        rank = (novelty, -met, node.depth)
        for queue in self._queues.values():
            heappush(queue, (0, rank, -len(self._seen), node))

    def _choose(self, node: _Node, kind: Kind) -> tuple[int, int] | None:
        """The place of a group, and of a command in it."""
        options = []
        for place, (group, features, missing) in enumerate(self._view(node)[1]):
            lesson, left = group.lesson, group.every & ~node.tried[place]
            if left and kind != "any":
                left = (lesson.sure if kind == "sure" else lesson.possible)(features, left)
            if left:
                gains = any(left & missing.get(feature, 0) for feature in lesson.makes)
                rate = (lesson.effects + 1) / (lesson.tries + 2)
                options.append((gains, rate * self._random(), place, left))
        if not options:
            return None
        *_, place, left = max(options)
        group, features, missing = self._view(node)[1][place]
        left = group.lesson.likeliest(features, left)
        for bits in (*(missing.get(f, 0) for f in group.lesson.makes), self._in_task(group)):
            left = left & bits or left
        skipped = int(self._random() * left.bit_length())
        left >>= skipped
        return place, skipped + (left & -left).bit_length() - 1

    def _in_task(self, group: Group) -> int:
        return group.naming(self._task.__contains__)

    def _try(self, node: _Node, place: int, number: int) -> _Node | None:
        """The node that it leads to, if that wins."""
        before, views = self._view(node)
        group, features, _ = views[place]
        node.tried[place] |= 1 << number
        had, command = _of(features, number), group.commands[number]
        after = self._model.predict(node.state, command)
        if not isinstance(after, Step):
            group.lesson.failed(had)
            return None
        child = _Node(after, node, command)
        if self._model.won(after):
            return child
        parts = before if after.state == node.state.state else self._parts(after)
        if parts.atoms == before.atoms and after.memory == node.state.memory and not after.done:
            group.lesson.failed(had)
            return None
        assert node.menu
        added = group.features(node.menu.claims(parts.facts - before.facts))
        group.lesson.worked(had, _of(added, number) - had, not before.facts <= parts.facts)
        if not after.done:
            self._add(child, parts)
        return None

    def _look(self, node: _Node) -> tuple["_Parts", list[tuple[Group, Features, Features]]]:
        """For each group: its features here, and those of the wanted facts that are missing."""
        parts = self._parts(node.state)
        if node.menu is None:
            commands = tuple(self._model.commands(node.state))
            if (menu := self._menus.get(commands)) is None:
                menu = self._menus[commands] = Menu(commands, parts.facts, self._lessons)
            node.menu, node.tried = menu, [0] * len(menu.groups)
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
        return _Parts(facts, others | facts)


class _Parts(Struct):
    """`atoms` has the facts too, and tells the state from every other."""

    facts: set[str]
    atoms: set[Hashable]


def _atoms(value: Any, *path: Hashable) -> Iterator[Hashable]:
    """Each part of a JSON value, at any depth, with its path."""
    if isinstance(value, list):
        yield *path, len(value)
        for index, item in enumerate(value):
            yield from _atoms(item, *path, index)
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

"""Best-first width search over facts, JSON or text, one call at a time.

Rewards are per step, so they are no part of what a state is, and only `won` reads them.
"""

import re
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from functools import lru_cache
from math import inf
from typing import Literal

from msgspec import Struct

from nextstate.core.step import Step
from nextstate.planner.atoms.preconditions import Features, Group, Menu, PreconditionModel
from nextstate.planner.model import Route, WorldModel
from nextstate.planner.novelty import STALE, Novelty, parts
from nextstate.planner.queues import SharedQueues

Kind = Literal["hinted", "sure", "possible", "any"]
SHARES: dict[Kind, int] = {"hinted": 6, "sure": 10, "possible": 5, "any": 1}
"""Each kind of command's share of the calls. Each kind takes the states in an order of its own.

`sure` commands have all that their form had whenever it worked, and go deep where goal facts
show the way. `possible` ones are not ruled out by any failure, and go wide. `hinted` ones also name
only things in the task text. With `any`, no guess of ours rules a win out.
"""
_PATIENCE = 8
"""A command that names nothing counts as hinted while one try in this many has an effect."""
_STUCK, _LONGER = 2000, 1.3
"""Calls without a further goal fact before a restart, and how that grows each time."""
_CHANGES = 100
"""How many of the changes that a command made are remembered."""
_FACT = re.compile(r"(?<!not )(?<![\w-])[\w-]+\([^()?]*\)")


class _Node(Struct, eq=False):
    """`unhinted` counts the commands on the way that were not hinted.

    `tried` and `deferred` each have a set of commands for each group of the menu.
    """

    state: Step
    parent: "_Node | None"
    command: str
    depth: int = 0
    unhinted: int = 0
    menu: Menu | None = None
    tried: list[int] = []
    deferred: list[int] = []


class _Atoms(Struct):
    """A state's atoms, of which some are `facts`. As `bits`, they identify the state."""

    facts: set[str]
    all: set[Hashable]
    bits: int


def search(model: WorldModel, start: Step, random: Callable[[], float]) -> Route | None:
    """The first route that wins."""
    return _Search(model, start, random).run()


class _Search:
    """States rank by novelty, then by how many they have of the facts that the task text spells."""

    def __init__(self, model: WorldModel, start: Step, random: Callable[[], float]) -> None:
        self._model, self._random, self._task = model, random, start.task_text
        self._goals = set(_FACT.findall(self._task))
        self._models: dict[Hashable, PreconditionModel] = {}
        self._lenient = defaultdict[PreconditionModel, PreconditionModel](PreconditionModel)
        """These learn only from hinted commands that failed, as a form may work in several ways."""
        self._menus: dict[tuple[str, ...], Menu] = {}
        self._bits: dict[Hashable, int] = {}
        self._changes = defaultdict[str, deque[tuple[int, int]]](lambda: deque(maxlen=_CHANGES))
        self._queues = SharedQueues[Kind, _Node](SHARES)
        self._cached_features = lru_cache(16)(self._features)
        self._atoms_of = lru_cache(256)(self._atoms)
        self._start, self._patience = start, float(_STUCK)
        self._stages: list[set[str]] = []
        self._restart()

    def _restart(self) -> None:
        self._seen: set[Hashable] = set()
        self._novelty: defaultdict[int, Novelty] = defaultdict(Novelty)
        self._queues.clear()
        # The most goals met so far, the goals then missing (none at the start), and when that was.
        self._most_met, self._missing, self._calls_then = -inf, set[str](), self._model.calls_left
        if not self._model.won(self._start):
            self._add(_Node(self._start, None, ""), self._atoms_of(self._start))

    def _goals_met(self, facts: set[str]) -> int:
        """How many goals hold. After a restart, those that hold before their stage count as -1."""
        missing = self._goals - facts
        for number, stage in enumerate(self._stages):
            if stage & missing:
                due = set().union(*self._stages[: number + 1])
                return len(due & facts) - len(self._goals & facts - due)
        return len(self._goals) - len(missing)

    def _restart_if_stuck(self) -> None:
        """The goals that are met may block the others. Start again, and go for the others first."""
        if self._missing and self._calls_then - self._model.calls_left > self._patience:
            self._stages = [self._missing, *(stage - self._missing for stage in self._stages)]
            self._patience *= _LONGER
            self._restart()

    def run(self) -> Route | None:
        while self._model.calls_left > 0 and self._queues:
            kind, (visits, *rank), node = self._queues.pop()
            if choice := self._choose(node, kind):
                self._queues.charge(kind, 1)
                self._queues.push(kind, (visits + (kind == "any"), *rank), node)
                if last := self._try(node, *choice):
                    return _route(last)
                self._restart_if_stuck()
        return None

    def _add(self, node: _Node, atoms: _Atoms) -> None:
        if (key := (atoms.bits, node.state.memory)) in self._seen:
            return
        self._seen.add(key)
        if (met := self._goals_met(atoms.facts)) > self._most_met:
            self._most_met, self._calls_then = met, self._model.calls_left
            self._missing = self._goals - atoms.facts if node.parent else set()
        novelty = self._novelty[met].measure([*atoms.all, ("memory", node.state.memory)])
        if isinstance(value := node.state.state, list) and atoms.facts:  # To save memory.
            node.state = node.state.replace(state=list(map(sys.intern, value)))
        detours = 0 if self._goals else node.unhinted
        ranks: dict[Kind, tuple[int, ...]] = {
            "hinted": (detours, novelty, -met, node.unhinted, node.depth),
            "sure": (novelty == STALE, -met, novelty, -node.depth if self._goals else node.depth),
            "possible": (novelty, -met, node.depth),
            "any": (node.depth,),
        }
        for kind, rank in ranks.items():
            self._queues.push(kind, (0, *rank, -len(self._seen)), node)

    def _choose(self, node: _Node, kind: Kind) -> tuple[int, int] | None:
        """The place of a group, and of a command in it."""
        while choice := self._draw(node, kind):
            if kind == "any" or not self._leads_to_known(node, *choice):
                break
            node.deferred[choice[0]] |= 1 << choice[1]
        return choice

    def _leads_to_known(self, node: _Node, place: int, number: int) -> bool:
        """Whether a command leads to a known state, if it does again what it did elsewhere."""
        atoms, views = self._cached_features(node)
        for removed, added in self._changes.get(views[place][0].commands[number], ()):
            if atoms.bits & (removed | added) == removed:
                return (atoms.bits ^ removed | added, node.state.memory) in self._seen
        return False

    def _draw(self, node: _Node, kind: Kind) -> tuple[int, int] | None:
        options = []
        _, views = self._cached_features(node)
        for place, (group, features, missing) in enumerate(views):
            preconditions, left = group.preconditions, group.every & ~node.tried[place]
            if kind == "hinted":
                is_idle = preconditions.tries > _PATIENCE * (preconditions.effects + 1)
                left &= 0 if is_idle and not group.places else group.hinted
            if left and kind != "any":
                left &= ~node.deferred[place]
                is_lenient = kind == "hinted" and not self._goals
                model = self._lenient[preconditions] if is_lenient else preconditions
                left = (model.sure if kind == "sure" else model.possible)(features, left)
            if left:
                gains = bool(missing and left & preconditions.adding(missing))
                rate = (preconditions.effects + 1) / (preconditions.tries + 2)
                options.append((gains, rate * self._random(), place, left))
        if not options:
            return None
        *_, place, left = max(options)
        group, features, missing = views[place]
        left = group.preconditions.fewest_missing(features, left)
        for bits in (group.preconditions.adding(missing), group.hinted):
            left = left & bits or left
        skipped = int(self._random() * left.bit_length())
        left >>= skipped
        return place, skipped + (left & -left).bit_length() - 1

    def _try(self, node: _Node, place: int, number: int) -> _Node | None:
        """The node that it leads to, if that wins."""
        before, views = self._cached_features(node)
        group, features, _ = views[place]
        node.tried[place] |= 1 << number
        had, command = _features_of(features, number), group.commands[number]
        after = self._model.predict(node.state, command)
        if after is None:
            group.preconditions.failed(had)
            return None
        unhinted = node.unhinted + (not group.hinted >> number & 1)
        child = _Node(after, node, command, node.depth + 1, unhinted)
        if self._model.won(after):
            return child
        atoms = before if after.state == node.state.state else self._atoms_of(after)
        if atoms.bits == before.bits and after.memory == node.state.memory and not after.done:
            group.preconditions.failed(had)
            if unhinted == node.unhinted and not self._goals:
                self._lenient[group.preconditions].failed(had)
            return None
        assert node.menu
        added = _features_of(group.features(node.menu.literals(atoms.facts - before.facts)), number)
        group.preconditions.worked(had, added - had, not before.facts <= atoms.facts)
        self._changes[command].appendleft((before.bits & ~atoms.bits, atoms.bits & ~before.bits))
        if not after.done:
            self._add(child, atoms)
        return None

    def _features(self, node: _Node) -> tuple[_Atoms, list[tuple[Group, Features, Features]]]:
        """For each group: its features here, and those of the goal facts that are missing."""
        atoms = self._atoms_of(node.state)
        if node.menu is None:
            commands = tuple(self._model.commands(node.state))
            if (menu := self._menus.get(commands)) is None:
                menu = self._menus[commands] = Menu(commands, atoms.facts, self._task, self._models)
            node.menu = menu
            node.tried, node.deferred = [0] * len(menu.groups), [0] * len(menu.groups)
        literals, missing = map(node.menu.literals, (atoms.facts, self._goals - atoms.facts))
        return atoms, [(g, g.features(literals), g.features(missing)) for g in node.menu.groups]

    def _atoms(self, state: Step) -> _Atoms:
        facts, others = set(), set[Hashable]()
        for thing in self._model.objects(state):
            for key, value in thing.properties.items():
                if value is True and key != "value":
                    facts.add(key)
                else:
                    others.update(parts(value, thing.name))
        atoms, bits = others | facts, self._bits
        return _Atoms(facts, atoms, sum(1 << bits.setdefault(atom, len(bits)) for atom in atoms))


def _features_of(features: Features, number: int) -> frozenset[Hashable]:
    bit = 1 << number
    return frozenset(feature for feature, bits in features.items() if bits & bit)


def _route(node: _Node) -> Route:
    route: Route = []
    while node.parent:
        route.append((node.command, node.state))
        node = node.parent
    return route[::-1]

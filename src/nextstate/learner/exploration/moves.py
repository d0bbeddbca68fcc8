"""Choosing commands: some to make progress, and some to see what they do."""

import random
from collections import Counter
from collections.abc import Hashable, Sequence
from operator import eq

from nextstate.learner.exploration.features import Move
from nextstate.learner.exploration.tree import Node, Tree
from nextstate.util.generic import T, grouped

_PATTERNS, _PER_PATTERN = 4, 5
_MAX_TRIES = 100
_DYNAMIC_WEIGHT = 3
"""How much likelier a command is if it names an object that can change by itself."""


class MoveChooser:
    """Counts, across variants, in which situations commands work. Most do nothing."""

    def __init__(self, tree: Tree, rng: random.Random) -> None:
        self._tree, self._rng = tree, rng
        self._tries: Counter[Hashable] = Counter()
        self._effects: Counter[Hashable] = Counter()
        self._handled: Counter[int] = Counter()
        self._working: dict[str, dict[int, None]] = {}

    def note(self, node: Node, aspects: Sequence[Hashable]) -> None:
        move = node.move
        assert move
        self._tries.update([move.pattern, *aspects])
        if node.worked:
            self._effects.update(aspects)
            self._working.setdefault(move.verb, {})[move.pattern] = None

    def working(self, node: Node) -> Move:
        """A command that is likely to work, and was seldom used in such a situation."""
        tree, rng = self._tree, self._rng
        menu = tree.menu(node)
        moves = [tree.move(node, c) for c in tree.table.commands(tree.world.likely(node.position))]
        if moves:
            verb = rng.choice(list(dict.fromkeys(move.verb for move in moves)))
            return rng.choice([move for move in moves if move.verb == verb])
        verbs = [verb for verb in self._working if verb in menu.by_verb]
        if not verbs:
            return self.untried(node)
        for verb in rng.choices(verbs, k=_PATTERNS):
            known = [pattern for pattern in self._working[verb] if pattern in menu.by_pattern]
            for pattern in self._sample(known, _PER_PATTERN):
                moves += self._sample(
                    menu.by_pattern[pattern], _PER_PATTERN if len(known) < 3 else 2
                )
        if not moves:
            return self.untried(node)
        return rng.choices(moves, [self._promise(move, node) for move in moves])[0]

    def scan(self, node: Node) -> Move | None:
        """Try commands of one verb in the real world, until one works."""
        menu = self._tree.menu(node, exact=True)
        moves = self._sample(self._rng.choice(list(menu.by_verb.values())), _MAX_TRIES)
        found = self._tree.first_working(node, [move.command for move in moves])
        return None if found is None else menu.by_command[found]

    def untried(self, node: Node) -> Move:
        """Of a few commands, the one whose situation is least familiar."""
        menu = self._tree.menu(node)
        situations = node.features.situations
        moves = []
        if situations and self._rng.random() < 0.4:  # Commands about the least used object.
            name = min(
                self._sample([*situations], 8), key=lambda name: self._handled[situations[name]]
            )
            self._handled[situations[name]] += 1
            moves = [move for move in menu.by_command.values() if name in move.names]
        groups = list((grouped(moves, lambda move: move.verb) or menu.by_verb).values())
        moves = [move for group in self._sample(groups, 4) for move in self._sample(group, 3)]
        return max(moves, key=lambda move: self._novelty(move, node))

    def near(self, move: Move, node: Node) -> Move:
        """Another command of the same verb, likely to share many of its words."""
        others = self._tree.menu(node).by_verb.get(move.verb)
        if not others:
            return self.untried(node)
        words = move.command.split()
        sample = self._sample(others, min(2 + len(others) // 8, 30))
        return max(sample, key=lambda o: 0 if o == move else shared_words(words, o.command.split()))

    def _promise(self, move: Move, node: Node) -> float:
        """A weight for a move: high if it is likely to work and has seldom done so."""
        *each, whole = self._tree.index.aspects(move, node.features)
        effects, tries = self._effects.get(whole, 0), self._tries.get(whole, 0)
        chance = (effects + 0.5) / (tries + 0.5) / (1 if effects else 1 + tries)
        for aspect in each:
            if aspect not in self._effects:
                chance /= 2 * (1 + self._tries.get(aspect, 0))
        named = filter(None, map(node.features.by_name.get, move.names))
        if any(item.type in self._tree.index.dynamic_types for item in named):
            chance *= _DYNAMIC_WEIGHT
        return float(chance / (1 + effects) ** 0.25)

    def _novelty(self, move: Move, node: Node) -> float:
        aspects = [move.pattern, *self._tree.index.aspects(move, node.features)]
        return sum([1 / (1 + self._tries.get(aspect, 0)) for aspect in aspects]) / len(aspects)

    def _sample(self, items: Sequence[T], most: int) -> Sequence[T]:
        return items if len(items) <= most else self._rng.choices(items, k=most)


def shared_words(left: Sequence[str], right: Sequence[str]) -> int:
    """How many words two commands have in common, from the front and from the back."""
    return sum(map(eq, left, right)) + sum(map(eq, reversed(left), reversed(right)))

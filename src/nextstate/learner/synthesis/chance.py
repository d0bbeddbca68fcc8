"""Tools with chance: finding that a tool has some, telling its outcomes apart, and their odds."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from nextstate.core.json_values import encode
from nextstate.data.ceiling import exceeds_slips
from nextstate.learner.arrays import Array
from nextstate.learner.synthesis.conditions import Conditions
from nextstate.learner.synthesis.examples import Example
from nextstate.learner.synthesis.expressions import Expr
from nextstate.learner.synthesis.guards import Literals, bits_of
from nextstate.learner.synthesis.operators import MISSING, get, keys
from nextstate.util.generic import grouped

_MOST_VALUES = 20
_DEEPEST = 6

_Leaves = dict[str, tuple[object, object]]
"""By the name of each scalar that a step gave: its value, and by how much it changed."""


class Case(NamedTuple):
    """Where its tests hold and no earlier case's do, each outcome has a probability."""

    tests: tuple[Expr, ...]
    odds: dict[int, float]


def _repeated(examples: Sequence[Example]) -> list[list[Example]]:
    """The rows of each input that has several. They must agree in order, as outcomes may too."""
    inputs = grouped(examples, lambda e: encode([e.state, e.row.action, e.row.before.task_text]))
    return [own for own in inputs.values() if len(own) > 1]


def has_chance(examples: Sequence[Example]) -> bool:
    """Whether equal inputs had different outcomes, more often than slips in a log would."""
    repeated = _repeated(examples)
    outcomes = (Counter(repr(sorted(_leaves(e).items())) for e in own) for own in repeated)
    conflicts = sum(own.total() - max(own.values()) for own in outcomes)
    return exceeds_slips(conflicts, sum(map(len, repeated)))


def outcome_labels(examples: Sequence[Example]) -> list[Hashable]:
    """For each row, what chance decided beyond the row's kind."""
    labels: dict[int, Hashable] = {}
    for own in grouped(examples, lambda example: example.kind).values():
        rows = [_leaves(example) for example in own]
        columns = [_column(rows, name) for name in _random_parts(own)]
        # A part with many values and many changes is left to follow from the others.
        columns = [column for column in columns if len(set(column)) <= _MOST_VALUES]
        labels |= {id(e): tuple(column[at] for column in columns) for at, e in enumerate(own)}
    return [labels[id(example)] for example in examples]


def _random_parts(examples: Sequence[Example]) -> list[str]:
    names: set[str] = set()
    for own in _repeated(examples):
        first, *others = map(_leaves, own)
        for other in others:
            differing = {name for name in first | other if first.get(name) != other.get(name)}
            names |= differing - {"reward", "done"} or differing  # Those two often follow.
    return sorted(names)


def _column(rows: list[_Leaves], name: str) -> list[object]:
    """A part's change in each row, or its value if that varies less."""
    ways = ([row.get(name, (None, None))[way] for row in rows] for way in (1, 0))
    return min(ways, key=lambda values: len(set(values)))


def _leaves(example: Example) -> _Leaves:
    after = example.row.after
    found = dict(_changed("state", example.state, example.after))
    found |= _changed("reply", MISSING, example.reply)
    return found | {"reward": (after.reward,) * 2, "done": (after.done,) * 2}


def _changed(name: str, old: Any, new: Any) -> Iterator[tuple[str, tuple[object, object]]]:
    """A part is named by its last key, since those above it may be ids."""
    if old == new and type(old) is type(new):
        return
    if type(new) not in (dict, list):
        are_numbers = {type(old), type(new)} <= {int, float}
        yield name, (new, round(new - old, 6) if are_numbers else new)
        return
    top = name.partition(" ")[0]
    if type(old) is type(new) and len(old) != len(new):
        yield f"{name} length", (len(new), len(new) - len(old))
    for key in keys(new):
        yield from _changed(f"{top} {key}", get(old, key), new[key])


def odds_by_case(conditions: Conditions, outcomes: list[int]) -> list[Case]:
    """The leaves of a decision tree, in order. Each outcome is the rows that it is right on.

    A row counts for the first outcome that is right on it. A test must pay for its own bits.
    """
    own, taken = [], 0
    for rows in outcomes:
        own.append(rows & ~taken)
        taken |= rows
    literals = Literals(conditions.all(), conditions.table)
    return list(_cases(literals, own, taken, (), _DEEPEST))


def _cases(
    literals: Literals, outcomes: list[int], rows: int, tests: tuple[Expr, ...], depth: int
) -> Iterator[Case]:
    counts = np.array([(own & rows).bit_count() for own in outcomes])
    literals = literals.among(rows)
    if depth and np.count_nonzero(counts) > 1 and len(literals.costs):
        inside = np.stack([literals.counts(own & rows) for own in outcomes], axis=1)
        # Among many tests, some will fit by luck.
        stated = bits_of(literals.costs) + np.log2(len(literals.costs)) / 2
        bits = _bits(inside) + _bits(counts - inside) + stated
        if bits.min() < _bits(counts):
            test = literals[int(bits.argmin())]
            yield from _cases(literals, outcomes, rows & test.holds, (*tests, test.expr), depth - 1)
            yield from _cases(literals, outcomes, rows & ~test.holds, tests, depth - 1)
            return
    total = max(1, int(counts.sum()))
    yield Case(
        tests, {at: int(count) / total for at, count in enumerate(counts) if count} or {0: 1}
    )


def _bits(counts: Array) -> Array:
    """What it takes to state some rows' outcomes and their odds, from the count of each."""
    total = counts.sum(axis=-1, keepdims=True)
    entropy = -(counts * np.log2(np.maximum(counts, 1) / np.maximum(total, 1))).sum(axis=-1)
    parameters = np.maximum(np.count_nonzero(counts, axis=-1) - 1, 0)
    return np.asarray(entropy + parameters * np.log2(total[..., 0] + 1) / 2)

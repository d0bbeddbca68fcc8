"""Sequential covering: builds a decision list rule by rule, each by beam search on bit sets."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from nextstate.learner.arrays import Array, count_bits, pack
from nextstate.learner.language.laws import Rule
from nextstate.learner.search.candidates import Conditions, Effect

MAX_RULES = 20
MAX_TESTS = 7
BEAM = 3
"""How many partial rules each of the two rankings keeps."""
EFFECTS_TRIED = 4
RULE_COST = 4.0
MIN_QUALITY = 1 / 20
"""A rule that explains one change may cost 20."""
ERROR_COST = 10.0
"""The cost of each case that the rules get wrong."""


class Clause(NamedTuple):
    """Some tests, by index, with the changes (`good`) and errors (`bad`) that pass them all."""

    tests: tuple[int, ...]
    cost: float
    good: Array
    bad: Array
    quality: float = 0.0


_Option = tuple[float, int, int]
"""A rank (lower is better), the index of a clause in the beam, and a test to add to it."""


def find_rules(
    candidates: Sequence[Effect], changed: Array, tests: Conditions
) -> tuple[tuple[Rule, ...], float]:
    """Rules that explain the changes and nothing else, and their cost with that of any errors."""
    changes, undecided = pack(changed), pack(np.ones_like(changed))
    everything = undecided
    rights = [pack(effect.right) for effect in candidates]
    chosen: list[tuple[tuple[int, ...], int]] = []
    while len(chosen) < MAX_RULES and (changes & undecided).any():
        roots = [
            Clause((), RULE_COST + effect.cost, right & changes & undecided, ~right & undecided)
            for effect, right in zip(candidates, rights, strict=True)
        ]
        if (found := best_clause(roots, lambda _: tests, EFFECTS_TRIED)) is None:
            break
        best, winner = found
        chosen.append((best.tests, winner))
        undecided = undecided & ~_covered(best.tests, tests, everything)

    def errors(rules: Sequence[tuple[tuple[int, ...], int]]) -> int:
        wrong, left = 0, everything
        for when, effect in rules:
            fires = _covered(when, tests, left)
            wrong += count_bits(fires & ~rights[effect])
            left = left & ~fires
        return wrong + count_bits(left & changes)

    # Drop the tests, and then the rules, that later choices have made needless.
    for index in reversed(range(len(chosen))):
        when, effect = chosen[index]
        for test in sorted(when, key=lambda test: -tests.costs[test]):
            fewer = (tuple(other for other in chosen[index][0] if other != test), effect)
            if errors([*chosen[:index], fewer, *chosen[index + 1 :]]) <= errors(chosen):
                chosen[index] = fewer
    for index in reversed(range(len(chosen))):
        if errors(chosen[:index] + chosen[index + 1 :]) <= errors(chosen):
            del chosen[index]

    rules = tuple(Rule(tuple(map(tests.build, when)), candidates[at].term) for when, at in chosen)
    cost = sum(
        RULE_COST + candidates[at].cost + tests.costs[list(when)].sum() for when, at in chosen
    )
    return rules, cost + ERROR_COST * errors(chosen)


def best_clause(
    roots: Sequence[Clause], tests_for: Callable[[int], Conditions], tried: int
) -> tuple[Clause, int] | None:
    """The best that grows from the few most promising roots, with the index of its root."""
    best = None
    for at in sorted(range(len(roots)), key=lambda at: -_upper_bound(roots[at]))[:tried]:
        if found := _grow(
            roots[at], partial(tests_for, at), best[0].quality if best else MIN_QUALITY
        ):
            best = found, at
    return best


def _covered(when: Sequence[int], tests: Conditions, among: Array) -> Array:
    for test in when:
        among = among & tests.bits[:, test]
    return among


def _upper_bound(clause: Clause) -> float:
    """The best quality that adding tests to a clause could give."""
    return count_bits(clause.good) ** 2 / clause.cost


def _quality(good: Array, bad: Array, cost: Array) -> Array:
    """The square of the changes explained, per cost. A rule with exceptions is a last resort."""
    return np.asarray(np.where(bad == 0, good**2, np.maximum(good - 2 * bad, 0) ** 2 / 16) / cost)


def _counts(bits: Array, cases: Array) -> Array:
    """For each test, in how many of the cases it holds."""
    words = np.flatnonzero(cases)
    counts = np.bitwise_count(bits[words] & cases[words, None])
    return np.asarray(counts.sum(axis=0, dtype=np.uint32), np.float32)


def _grow(root: Clause, get_tests: Callable[[], Conditions], floor: float) -> Clause | None:
    """The best clause that adds tests to `root`, if its quality is above `floor`."""
    best = None
    changes, mistakes = count_bits(root.good), count_bits(root.bad)
    quality = float(_quality(np.array(changes), np.array(mistakes), np.array(root.cost)))
    if quality > floor:
        best, floor = root._replace(quality=quality), quality
    if not mistakes or _upper_bound(root) <= floor:
        return best
    tests, beam = get_tests(), [root]
    for _ in range(MAX_TESTS):
        options: tuple[list[_Option], ...] = ([], [])
        for number, clause in enumerate(beam):
            if _upper_bound(clause) <= floor:
                continue
            good, costs = _counts(tests.bits, clause.good), tests.costs + clause.cost
            bad = _counts(tests.bits, clause.bad)
            promising = np.flatnonzero((good**2 > floor * costs) & (bad < count_bits(clause.bad)))
            if not len(promising):
                continue
            good, bad, costs = good[promising], bad[promising], costs[promising]
            qualities = _quality(good, bad, costs)
            top = int(qualities.argmax())
            if qualities[top] > floor:
                floor = float(qualities[top])
                best = _narrowed(clause, int(promising[top]), tests)._replace(quality=floor)
            # One ranking favours precision, the other keeping every change.
            gain = np.log(good / (good + bad)) - np.log(changes / (changes + mistakes))
            rankings = (good * gain / costs**0.5, good**3 * (1 - bad / mistakes) / costs**0.3)
            for ranking, found in zip(rankings, options, strict=True):
                ranking[(bad == 0) | (good**2 <= floor * (costs + 1.5))] = -np.inf
                for at in np.argpartition(-ranking, min(BEAM, len(ranking) - 1))[:BEAM]:
                    if ranking[at] > -np.inf:
                        found.append((-ranking[at], number, int(promising[at])))
        beam = _next_beam(beam, options, tests)
    return best


def _narrowed(clause: Clause, test: int, tests: Conditions) -> Clause:
    bits, cost = tests.bits[:, test], clause.cost + tests.costs[test]
    return Clause((*clause.tests, test), cost, clause.good & bits, clause.bad & bits)


def _next_beam(
    beam: Sequence[Clause], options: Sequence[list[_Option]], tests: Conditions
) -> list[Clause]:
    found: dict[bytes, Clause] = {}
    for ranked in options:
        limit = len(found) + BEAM
        for _, number, test in sorted(ranked):
            if len(found) == limit:
                break
            clause = _narrowed(beam[number], test, tests)
            key = (clause.good | clause.bad).tobytes()
            if key not in found or clause.cost < found[key].cost:
                found[key] = clause
    return list(found.values())

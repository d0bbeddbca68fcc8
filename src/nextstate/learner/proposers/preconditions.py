"""Preconditions for facts: what the examples in which a command works have in common.

A log has too few failures to show every precondition, and a planner exploits each one that is
missing. So a fact that held at every success counts as needed: always if it is about the arguments,
and otherwise if it is rare in negative samples. Facts that never held are treated likewise.
"""

import json
import random
from collections.abc import Sequence
from itertools import product

import numpy as np
from msgspec import structs

from nextstate.learner.arrays import Array
from nextstate.learner.language.changes import Example
from nextstate.learner.language.laws import Law
from nextstate.learner.language.operators import compile_conjunction, compile_term
from nextstate.learner.language.relations import ANY, GIVEN, pattern
from nextstate.learner.language.scene import Scene
from nextstate.learner.language.terms import Case, Term, negated, term
from nextstate.learner.proposers.relations import determined, literals
from nextstate.learner.proposers.vocabulary import argument_roles
from nextstate.learner.search.columns import Columns
from nextstate.learner.search.evaluation import is_consistent
from nextstate.learner.search.space import Attempts
from nextstate.util.generic import grouped

_SUCCESSES, _NEGATIVES = 250, 1000
_CHANCE = 1e-3
_MAX_EVIDENCE = 150
"""Rows of one episode are correlated, so more successes than this are no further evidence."""
_MIN_BRANCH = 2


def fact_preconditions(attempts: Attempts) -> list[tuple[Term, ...]]:
    """The ways in which a verb works, each as the facts that it needs and those that it forbids."""
    removed = _removed_facts(attempts.effects, attempts.successes)
    scenes = attempts.scenes if attempts.implicit else ()
    found = []
    for needed in _NeededFacts(attempts.successes, scenes, attempts.rng).ways(attempts.failures):
        way = tuple(dict.fromkeys((*needed, *removed)))
        found.append((*way, *_forbidden_facts(way, attempts)))
    return found


class _NeededFacts:
    """Finds the facts that a verb needs. Without `scenes`, only facts about its arguments."""

    def __init__(
        self, successes: Sequence[Case], scenes: Sequence[Scene], rng: random.Random
    ) -> None:
        self._successes = successes
        sample = rng.sample(list(successes), min(len(successes), _SUCCESSES))
        negatives = _negative_samples(sample, scenes, rng) if scenes else []
        table = Columns(sample + negatives)
        roles = argument_roles(Columns(sample))
        count = len(roles)
        if scenes:
            roles += determined(Columns(sample), roles, depth=1 if count else 2)
        self._tests, truths = literals(table, roles, proposing=len(sample))
        self._positives, self._negatives = truths[:, : len(sample)], truths[:, len(sample) :]
        about = [{p.data for p in t.term.walk() if p.op == "argument"} for t in self._tests]
        # Few negative samples pass all other tests, so each argument is first looked at alone.
        self._scopes = [[own == {str(index)} for own in about] for index in range(count)]
        self._scopes.append([True] * len(about))

    def ways(self, failures: Sequence[Case]) -> list[tuple[Term, ...]]:
        """The alternative conjunctions under which the verb works. Most verbs have one."""
        common = self._chosen([])
        ways = [common]
        for scope in reversed(self._scopes):
            if disjunction := self._disjunction(scope, common):
                ways = [self._chosen([*common, at], at) for at in disjunction]
                break
        if len(ways) == 1:
            common += self._explaining(common, failures)
        return [_tidied([self._tests[at].term for at in way]) for way in ways]

    def _explaining(self, chosen: list[int], failures: Sequence[Case]) -> list[int]:
        """A fact that held at every success, and at no failure that the chosen ones let pass."""
        for at in chosen:
            failures = list(filter(compile_term(self._tests[at].term), failures))
        if not failures:
            return []
        negatives = self._negatives[:, self._negatives[chosen].all(axis=0)]
        ruled_out = (~negatives).sum(axis=1) * self._positives.all(axis=1)
        qualities = ruled_out / [test.cost**2 for test in self._tests]
        for at in np.argsort(-qualities, kind="stable").tolist():
            holds = compile_term(self._tests[at].term)
            if qualities[at] and not any(map(holds, failures)) and all(map(holds, self._successes)):
                return [at]
        return []

    def _chosen(self, given: list[int], branch: int | None = None) -> list[int]:
        """Extend `given` tests greedily, on all successes or on those that pass `branch`."""
        tests, positives, cases = self._tests, self._positives, self._successes
        if branch is not None:
            positives = positives[:, positives[branch]]
            cases = list(filter(compile_term(tests[branch].term), cases))
        always = np.flatnonzero(positives.all(axis=1)).tolist()
        plain = [at for at in always if _is_plain(tests[at].term)]
        own = [*given, *(at for at in plain if all(map(compile_term(tests[at].term), cases)))]
        for scope in self._scopes:
            left = self._passing(scope, own)
            options = [at for at in always if scope[at]]
            if scope is not self._scopes[-1]:
                options = [at for at in options if ANY not in pattern(tests[at].term.data)[1]]
            while options:
                shares = (self._negatives[options][:, left].sum(axis=1) + 1) / (left.sum() + 1)
                qualities = (1 - shares) / [tests[at].cost ** 2 for at in options]
                qualities[~_is_significant(shares, len(cases))] = 0
                if not qualities.any():
                    break
                at = options.pop(int(qualities.argmax()))
                if all(map(compile_term(tests[at].term), cases)):
                    own.append(at)
                    left &= self._negatives[at]
        return own

    def _passing(self, scope: list[bool], chosen: list[int]) -> Array:
        return np.asarray(self._negatives[[at for at in chosen if scope[at]]].all(axis=0))

    def _disjunction(self, scope: list[bool], common: list[int]) -> tuple[int, ...]:
        """Two facts of which each success has exactly one, and many negative samples neither."""
        tests, positives = self._tests, self._positives
        negatives = self._negatives[:, self._passing(scope, common)]
        alike: dict[bytes, list[int]] = {}
        for at, row in enumerate(positives):
            rarer = min(row.sum(), (~row).sum())
            if scope[at] and len(tests[at].term.terms) > 1 and rarer >= _MIN_BRANCH:
                alike.setdefault(row.tobytes(), []).append(at)
        options = []
        for ones in alike.values():
            others = alike.get((~positives[ones[0]]).tobytes(), [])
            for one, other in product(ones[:12], others[:12]):
                share = ((negatives[one] | negatives[other]).sum() + 1) / (negatives.shape[1] + 1)
                if one < other and _is_significant(share, positives.shape[1]):
                    cost = tests[one].cost + tests[other].cost
                    options.append(((share - 1) / cost, one, other))
        for _, one, other in sorted(options)[:5]:
            first, second = compile_term(tests[one].term), compile_term(tests[other].term)
            if all(first(case) or second(case) for case in self._successes):
                return one, other
        return ()


def _removed_facts(laws: Sequence[Law], successes: Sequence[Case]) -> list[Term]:
    """Facts about particular objects that the verb removes, and that held at every success."""
    found = []
    for law in laws:
        if law.slot.kind != "remove":
            continue
        for rule in law.rules:
            roles = [
                part.terms[0] if part.terms else term("thing", data=json.loads(part.data))
                for part in rule.then.terms
            ]
            if {role.op for role in roles} - {"argument"} == {"thing"}:
                data = json.dumps([law.slot.key, GIVEN * len(roles)], ensure_ascii=False)
                found.append(term("holds", *roles, data=data))
    return [test for test in found if all(map(compile_term(test), successes))]


def _forbidden_facts(way: tuple[Term, ...], attempts: Attempts) -> list[Term]:
    """Negations of facts about the arguments that held at no success, but in many near misses."""
    passes = compile_conjunction(way)
    successes = list(filter(passes, attempts.successes))
    usual_types = set().union(*map(_argument_types, successes))
    drawn = {
        (case.scene, case.command.arguments): case
        for _ in range(3)
        for case in _negative_samples(successes, attempts.scenes, attempts.rng)
    }
    near_misses = [
        case
        for case in drawn.values()
        if _argument_types(case) <= usual_types
        and passes(case)
        and not is_consistent(attempts.effects, Example(case))  # The effects would change it.
    ]
    if not near_misses:
        return []
    tests, truths = literals(Columns(near_misses), argument_roles(Columns(successes)))
    left = np.ones(len(near_misses), bool)
    found = []
    for at in np.argsort(-truths.sum(axis=1), kind="stable").tolist():
        hits, test = int((truths[at] & left).sum()), tests[at].term
        share = 1 - hits / (left.sum() + 1)
        significant = hits > _MIN_BRANCH and _is_significant(share, len(successes) // 2)
        plain = _is_plain(test) and len(set(test.terms)) == len(test.terms)
        if significant and plain and not any(map(compile_term(test), successes)):
            found.append(negated(test))
            left &= ~truths[at]
    return found


def _argument_types(case: Case) -> set[tuple[int, str]]:
    objects = case.scene.objects
    return {(index, objects[at or 0].type) for index, at in enumerate(case.command.arguments)}


def _is_significant(share: Array, successes: int) -> Array:
    """Whether a fact that holds in this share of negative samples would rarely hold so often."""
    return np.asarray(share ** min(successes, _MAX_EVIDENCE) < _CHANCE)


def _negative_samples(
    sample: Sequence[Case], scenes: Sequence[Scene], rng: random.Random
) -> list[Case]:
    """Copies of successes with one argument replaced, or in another state of the same objects."""
    usual = {
        (place, case.scene.objects[at].name)
        for case in sample
        for place, at in enumerate(case.command.arguments)
        if at is not None
    }
    same_objects = grouped(scenes, lambda scene: id(scene.objects))
    found = []
    for case in rng.choices(sample, k=_NEGATIVES):
        scene, arguments = case.scene, list(case.command.arguments)
        if not arguments:
            scene = rng.choice(scenes)
        elif rng.random() < 0.3:
            scene = rng.choice(same_objects.get(id(scene.objects)) or [scene])
        else:
            place = rng.randrange(len(arguments))
            others = [at for at in scene.first.values() if at != arguments[place]]
            likely = [at for at in others if (place, scene.objects[at].name) in usual]
            if rng.random() < 0.8 and likely:
                others = likely
            arguments[place] = rng.choice(others or arguments)
        command = case.command._replace(arguments=tuple(arguments))
        found.append(structs.replace(case, scene=scene, command=command, new={}))
    return found


def _is_plain(test: Term) -> bool:
    """Whether a fact is about the arguments alone."""
    return ANY not in pattern(test.data)[1] and all(role.op == "argument" for role in test.terms)


def _tidied(tests: list[Term]) -> tuple[Term, ...]:
    """Sort tests, and drop those that another one implies."""

    def places(part: Term) -> set[object]:
        relation, marks = pattern(part.data)
        given = (at for at, mark in enumerate(marks) if mark == GIVEN)
        found: set[object] = {(relation, len(marks)), *zip(given, part.terms, strict=True)}
        if part.op == "filler":  # That exactly one object fits says more than that some does.
            found.add(part.op)
        return found

    said = [
        places(part) for test in tests for part in test.walk() if part.op in ("holds", "filler")
    ]
    kept = {test for test in tests if not any(places(test) < other for other in said)}
    return tuple(sorted(kept, key=lambda t: (sum(1 for _ in t.walk()), str((t.terms, t.data)))))

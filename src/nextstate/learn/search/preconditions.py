"""What the rows in which a command works have in common.

Failures are too few to show every need, and a planner finds each one that is missing. So a fact
that held at every success counts as needed: always if it is about the command's own things, and
otherwise if it seldom holds when one of those is swapped for another thing.
"""

import random
from collections.abc import Sequence

import numpy as np
from msgspec import structs

from nextstate.learn.language.operators import reader
from nextstate.learn.language.relations import ANY, pattern
from nextstate.learn.language.terms import Case, Term, term
from nextstate.learn.search.columns import Array, Columns
from nextstate.learn.search.prices import Priced
from nextstate.learn.search.relations import determined, literals

_SUCCESSES, _FOILS = 250, 1000
_CHANCE = 1e-3
_MOST_EVIDENCE = 40
"""Rows of one episode are alike, so more successes than this are no further evidence."""
_LEAST_BRANCH = 5


def needs(
    working: Sequence[Case], failing: Sequence[Case], depth: int, dice: random.Random
) -> list[tuple[Term, ...]]:
    """Ways for a command to work, each as the facts that it needs. Most have one."""
    sample = dice.sample(list(working), min(len(working), _SUCCESSES))
    foils = [*failing[: _FOILS // 4], *_decoys(sample, working, dice)] if depth else []
    table = Columns([*sample, *foils])
    count = max(len(case.command.arguments) for case in sample)
    roles = [Priced(term("argument", data=index), 0) for index in range(count)]
    roles += determined(Columns(sample), roles, min(depth, 1) + (depth > 1 and not count))
    tests, truths = literals(table, roles, proposing=len(sample))
    good, bad = truths[:, : len(sample)], truths[:, len(sample) :]

    def chosen(among: Array, cases: Sequence[Case], given: Sequence[int] = ()) -> list[int]:
        always = [
            int(at)
            for at in np.flatnonzero(good[:, among].all(axis=1))
            if all(map(reader(tests[at].term), cases))
        ]
        own = list(dict.fromkeys([*given, *(at for at in always if _is_plain(tests[at].term))]))
        left = bad[own].all(axis=0)
        while left.any():
            shares = (bad[always][:, left].sum(axis=1) + 1) / (left.sum() + 1)
            telling = shares ** min(len(cases), _MOST_EVIDENCE) < _CHANCE
            if not telling.any():
                break
            worths = np.where(telling, (1 - shares) / [tests[at].price ** 2 for at in always], -1)
            own.append(always[int(worths.argmax())])
            left &= bad[own[-1]]
        return own

    common = chosen(np.ones(len(sample), bool), working)
    ways = [common]
    if fork := _fork(tests, good, bad[:, bad[common].all(axis=0)], working):
        ways = [
            chosen(good[at], list(filter(reader(tests[at].term), working)), [*common, at])
            for at in fork
        ]
    return [tuple(sorted((tests[at].term for at in way), key=_order)) for way in ways]


def _fork(tests: Sequence[Priced], good: Array, bad: Array, working: Sequence[Case]) -> list[int]:
    """Two facts of which each success has just one, and many other cases neither."""
    if not bad.size:
        return []
    by_truths: dict[bytes, list[int]] = {}
    for at, row in enumerate(good):
        if len(tests[at].term.terms) > 1 and _LEAST_BRANCH <= row.sum() <= len(row) - _LEAST_BRANCH:
            by_truths.setdefault(row.tobytes(), []).append(at)
    options = []
    for ones in by_truths.values():
        for other in by_truths.get((~good[ones[0]]).tobytes(), [])[:8]:
            for one in ones[:8]:
                share = ((bad[one] | bad[other]).sum() + 1) / (bad.shape[1] + 1)
                if one < other and share ** min(good.shape[1], _MOST_EVIDENCE) < _CHANCE:
                    options.append(
                        ((share - 1) / (tests[one].price + tests[other].price), one, other)
                    )
    for _, one, other in sorted(options)[:5]:
        first, second = reader(tests[one].term), reader(tests[other].term)
        if all(first(case) or second(case) for case in working):
            return [one, other]
    return []


def _decoys(sample: Sequence[Case], working: Sequence[Case], dice: random.Random) -> list[Case]:
    """Successes, with one thing swapped for another that has stood in its place, or for any."""
    usual = {
        (place, case.scene.objects[at].name)
        for case in working
        for place, at in enumerate(case.command.arguments)
        if at is not None
    }
    found = []
    for case in dice.choices(sample, k=_FOILS):
        if arguments := list(case.command.arguments):
            place, things = dice.randrange(len(arguments)), case.scene.first
            others = [at for at in things.values() if at != arguments[place]]
            likely = [at for at in others if (place, case.scene.objects[at].name) in usual]
            if others:
                arguments[place] = dice.choice(likely if likely and dice.random() < 0.8 else others)
                command = case.command._replace(arguments=tuple(arguments))
                found.append(structs.replace(case, command=command, new={}))
    # One that would have worked as well shows nothing against a need, but then few would.
    return found


def _is_plain(test: Term) -> bool:
    return ANY not in pattern(test.data)[1] and all(role.op == "argument" for role in test.terms)


def _order(test: Term) -> tuple[int, int, str]:
    return sum(1 for _ in test.walk()), len(test.terms), str((test.terms, test.data))

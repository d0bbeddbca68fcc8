"""A prediction that is a list of outcomes with their probabilities: checking it, and drawing."""

import math
from bisect import bisect
from itertools import accumulate
from numbers import Real
from random import Random
from typing import Any

from nextstate.core.formats.objects.state import State
from nextstate.core.query import Query
from nextstate.core.step import Step
from nextstate.models.base import Reply
from nextstate.util.errors import NextstateError
from nextstate.util.files import to_json

Answer = Step | State | str | Reply
"""The next step (a game's `State`), a text that holds it in the answer form, or a whole reply."""
Distribution = list[tuple[float, Answer]]
"""Outcomes, each after its probability. Equal ones may repeat, and then add up."""

MOST_OUTCOMES = 1000
_TOLERANCE = 1e-6


def checked(pairs: list[Any]) -> Distribution:
    """A list from anyone's code, without its impossible outcomes. Raises `NextstateError`."""
    if not 0 < len(pairs) <= MOST_OUTCOMES:
        raise _invalid(f"it must have from 1 to {MOST_OUTCOMES:,} outcomes, not {len(pairs):,}")
    for pair in pairs:
        if not (isinstance(pair, tuple | list) and len(pair) == 2 and isinstance(pair[1], Answer)):
            raise _invalid(f"{pair!r:.60} is no such pair")
        probability: Any = pair[0]
        is_number = isinstance(probability, Real) and not isinstance(pair[0], bool)
        if not (is_number and 0 <= probability <= 1 + _TOLERANCE):
            raise _invalid(f"a probability must be a number from 0 to 1, not {probability!r:.40}")
    total = math.fsum(probability for probability, _ in pairs)
    if abs(total - 1) > _TOLERANCE:
        raise _invalid(f"its probabilities sum to {total:.8g}, not to 1")
    return [(float(probability) / total, outcome) for probability, outcome in pairs if probability]


def draw(pairs: Distribution, rng: Random) -> Answer:
    """Check a list, and draw one of its outcomes. It takes one number from the generator."""
    probabilities, outcomes = zip(*checked(pairs), strict=True)
    outcome: Answer = outcomes[bisect(list(accumulate(probabilities[:-1])), rng.random())]
    return outcome


def query_rng(query: Query) -> Random:
    """A generator that is the same for equal queries, for a caller that has none of its own."""
    state_format = query.format
    state = state_format.key(state_format.given(query).state)
    return Random(to_json([state, query.action, query.sample]))


def sample_number(*parts: object) -> int:
    """A `Query.sample` that depends only on some JSON values. It is never 0."""
    return 1 + int(Random(to_json(parts)).random() * (2**31 - 1))


def _invalid(problem: str) -> NextstateError:
    return NextstateError(f"A predicted list of (probability, Step) is invalid: {problem}.")

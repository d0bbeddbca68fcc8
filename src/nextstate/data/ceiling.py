"""The best score that any simulator could get, where equal inputs have different outcomes."""

from collections import Counter
from collections.abc import Callable, Iterable

from msgspec import Struct

from nextstate.core.actions import verb_of
from nextstate.core.json_values import encode_sorted
from nextstate.core.tasks import TaskName
from nextstate.core.transition import Transition
from nextstate.data.inputs import query_key

_MOST_COMPARED = 200
"""Past this many outcomes of one input, only those that are written alike count as one."""
_MOST_SLIPS, _SLIP_SHARE = 2, 0.01
"""Up to so many conflicting rows, or under this share of the repeats, may be slips in a log."""
_LEAST_ROWS = 10
"""A shorter log tells nothing."""
_LEAST_TRIALS = 10
"""So many repeats must agree for a world to count as deterministic."""


class Ceiling(Struct, frozen=True):
    """An upper bound on accuracy.

    Of the `rows`, `repeated` share their input with another, and `conflicting` with one that has
    another outcome. At most `best` can be right, and at most `best_dynamic` of the `dynamic` ones.
    """

    rows: int
    repeated: int
    conflicting: int
    best: int
    dynamic: int
    best_dynamic: int
    of_trace: bool = False
    """A trace hides its data, so its conflicts call for no warning."""

    def in_words(self, name: str) -> str | None:
        """A warning, if any rows conflict."""
        if not self.conflicting or self.of_trace:
            return None
        best = f"{self.best / self.rows:.1%} of the rows"
        if self.dynamic:
            best += f", or {self.best_dynamic / self.dynamic:.1%} of the dynamic ones"
        return (
            f"In {name}, equal inputs have different outcomes ({self.conflicting:,} rows), so the "
            "world is random or its state incomplete. No simulator can be sure of more than "
            f"{best}."
        )


def ceiling(
    keys: Iterable[tuple[str, int]],
    fetch: Callable[[tuple[str, int]], Transition],
    task: TaskName = "full",
) -> Ceiling:
    """The bound for some rows, each given by its world and id."""
    return ceiling_and_chance(keys, fetch, task)[0]


def ceiling_and_chance(
    keys: Iterable[tuple[str, int]],
    fetch: Callable[[tuple[str, int]], Transition],
    task: TaskName = "full",
) -> tuple[Ceiling, bool | None]:
    """The bound, and whether the rows' world is random. That is None if they cannot tell."""
    first_with_input: dict[int, int] = {}
    repeats: dict[tuple[str, int], list[int]] = {}
    rows = dynamic = traces = 0
    for world, row_id in keys:
        row = fetch((world, row_id))
        rows += 1
        traces += row.judged_on(task) == "reply" and not row.format.has_state
        dynamic += _is_dynamic(row, task)
        first = first_with_input.setdefault(hash((world, query_key(row, task))), row_id)
        if first != row_id:
            repeats.setdefault((world, first), [first]).append(row_id)
    repeated = conflicting = lost = lost_dynamic = 0
    trials: Counter[str] = Counter()
    conflicts: Counter[str] = Counter()
    for (world, _), ids in repeats.items():
        outcomes = _outcomes((fetch((world, row_id)) for row_id in ids), task)
        repeated += len(ids)
        if len(outcomes) > 1:
            conflicting += len(ids)
        against = len(ids) - max(count for _, count in outcomes)
        lost += against
        row = outcomes[0][0]
        if row.format.has_state and (against or row.dynamic(task)):
            trials[verb_of(row.action)] += len(ids) - 1
            conflicts[verb_of(row.action)] += against
        dynamic_counts = [count for row, count in outcomes if _is_dynamic(row, task)]
        lost_dynamic += sum(dynamic_counts) - max(dynamic_counts, default=0)
    best, best_dynamic = rows - lost, dynamic - lost_dynamic
    bound = Ceiling(rows, repeated, conflicting, best, dynamic, best_dynamic, traces == rows > 0)
    return bound, _is_random(rows, trials, conflicts)


def _is_random(rows: int, trials: Counter[str], conflicts: Counter[str]) -> bool | None:
    """From each verb's repeats that could show chance, and its rows that go against the others."""
    if rows < _LEAST_ROWS:
        return None
    total = conflicts.total()
    counts = [(total, trials.total()), *((conflicts[verb], trials[verb]) for verb in trials)]
    if any(against > _MOST_SLIPS and against >= _SLIP_SHARE * n for against, n in counts):
        return True
    if total <= _MOST_SLIPS and trials.total() >= _LEAST_TRIALS * (1 + 2 * total):
        return False
    return None


def _is_dynamic(row: Transition, task: TaskName) -> bool:
    """Dynamic means nothing where only the reply is judged."""
    return row.judged_on(task) != "reply" and row.dynamic(task)


def _outcomes(rows: Iterable[Transition], task: TaskName) -> list[tuple[Transition, int]]:
    """For each outcome that a verdict tells apart, the first row that has it and how many do."""
    firsts: dict[bytes, Transition] = {}
    counts: Counter[bytes] = Counter()
    for row in rows:
        reply = "" if row.judged_on(task) == "state" else row.after.observation
        key = encode_sorted([row.after.state, row.after.reward, row.after.done, reply])
        if key not in firsts and len(firsts) < _MOST_COMPARED:
            for other, first in firsts.items():
                if not first.differences(task, row.after):
                    key = other
                    break
        firsts.setdefault(key, row)
        counts[key] += 1
    return [(row, counts[key]) for key, row in firsts.items()]

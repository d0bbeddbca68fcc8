"""The best score that any simulator could get, where equal inputs have different outcomes."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct

from nextstate.core.json_values import encode_sorted
from nextstate.core.tasks import TaskName
from nextstate.core.transition import Transition
from nextstate.data.inputs import query_key

_MOST_COMPARED = 200
"""Past this many outcomes of one input, only those that are spelt alike count as one."""


class Ceiling(Struct, frozen=True):
    """Of `rows`, `repeated` share their input with another, and `conflicting` with one of another
    outcome. At most `best` can be right, and at most `best_dynamic` of the `dynamic` ones."""

    rows: int
    repeated: int
    conflicting: int
    best: int
    dynamic: int
    best_dynamic: int

    def in_words(self, name: str) -> str | None:
        """What a reader must know, if anything."""
        if not self.conflicting:
            return None
        dynamic = f", or {self.best_dynamic / max(self.dynamic, 1):.1%} of the dynamic ones"
        return (
            f"In {name}, equal inputs have different outcomes ({self.conflicting:,} rows), so the "
            "world is random or its state incomplete. No simulator can be sure of more than "
            f"{self.best / self.rows:.1%} of the rows{dynamic * bool(self.dynamic)}."
        )


def ceiling(
    keys: Iterable[tuple[str, int]],
    fetch: Callable[[tuple[str, int]], Transition],
    task: TaskName = "full",
) -> Ceiling:
    """For some rows of a log."""
    first: dict[int, int] = {}
    others: dict[tuple[str, int], list[int]] = {}
    rows = dynamic = 0
    for game, number in keys:
        row = fetch((game, number))
        rows, dynamic = rows + 1, dynamic + row.dynamic(task)
        if (earlier := first.setdefault(hash((game, query_key(row, task))), number)) != number:
            others.setdefault((game, earlier), []).append(number)
    repeated = conflicting = lost = lost_dynamic = 0
    for (game, earlier), numbers in others.items():
        outcomes = _outcomes((fetch((game, n)) for n in (earlier, *numbers)), task)
        counts, moving = [n for _, n in outcomes], [n for row, n in outcomes if row.dynamic(task)]
        repeated += sum(counts)
        conflicting += sum(counts) * (len(counts) > 1)
        lost += sum(counts) - max(counts)
        lost_dynamic += sum(moving) - max(moving, default=0)
    return Ceiling(rows, repeated, conflicting, rows - lost, dynamic, dynamic - lost_dynamic)


def _outcomes(rows: Iterable[Transition], task: TaskName) -> list[list[Any]]:
    """Each outcome that a verdict tells from the others, as a row of it and a count."""
    found: dict[bytes, list[Any]] = {}
    for row in rows:
        differences = row.format.differences
        key = encode_sorted([row.after.state, row.after.reward, row.after.done])
        if key not in found:
            known = found.items() if len(found) < _MOST_COMPARED else ()
            key = next((k for k, (r, _) in known if not differences(task, r.after, row.after)), key)
        found.setdefault(key, [row, 0])[1] += 1
    return list(found.values())

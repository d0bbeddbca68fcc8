"""The best score that any simulator could get, where equal inputs have different outcomes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import compress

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

_Key = tuple[str, int]
"""A row's world and id."""
_Fetch = Callable[[_Key], Transition]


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


class Repeats:
    """Finds the rows that share an input. Of those that end alike, only one is read again."""

    def __init__(self, fetch: _Fetch, keys: Iterable[_Key] = (), task: TaskName = "full") -> None:
        self._fetch, self._task = fetch, task
        self._rows = self._dynamic = self._traces = 0
        self._first_with_input: dict[int, int] = {}
        self._later: defaultdict[_Key, dict[int, list[int]]] = defaultdict(dict)
        """For the first row with an input, the ids of the later ones by their `_outcome_key`."""
        for key in keys:
            row = fetch(key)
            self.add(key, row, row.dynamic(task))

    def add(self, key: _Key, row: Transition, is_dynamic: bool) -> None:
        """Dynamic means nothing where only the reply is judged."""
        (world, row_id), task = key, self._task
        only_reply = row.judged_on(task) == "reply"
        self._rows += 1
        self._dynamic += is_dynamic and not only_reply
        self._traces += only_reply and not row.format.has_state
        first = self._first_with_input.setdefault(hash((world, query_key(row, task))), row_id)
        if first != row_id:
            self._later[world, first].setdefault(self._outcome_key(row), []).append(row_id)

    def settle(self) -> tuple[Ceiling, bool | None]:
        """The bound, and whether the rows' world is random. That is None if they cannot tell."""
        task, rows, dynamic = self._task, self._rows, self._dynamic
        repeated = conflicting = lost = lost_dynamic = 0
        trials: Counter[str] = Counter()
        conflicts: Counter[str] = Counter()
        for key in self._later:
            examples, counts = self._outcomes(key)
            row, against = examples[0], sum(counts) - max(counts)
            repeated += sum(counts)
            lost += against
            if row.format.has_state and (against or row.dynamic(task)):
                trials[verb_of(row.action)] += sum(counts) - 1
                conflicts[verb_of(row.action)] += against
            conflicting += sum(counts) if against else 0
            if against and row.judged_on(task) != "reply":
                changing = list(compress(counts, (each.dynamic(task) for each in examples)))
                lost_dynamic += sum(changing) - max(changing, default=0)
        best, best_dynamic, of_trace = rows - lost, dynamic - lost_dynamic, self._traces == rows > 0
        bound = Ceiling(rows, repeated, conflicting, best, dynamic, best_dynamic, of_trace)
        return bound, _is_random(rows, trials, conflicts)

    def _outcomes(self, key: _Key) -> tuple[list[Transition], list[int]]:
        """For each outcome that a verdict tells apart, a row that has it and how many do."""
        first, later = self._fetch(key), dict(self._later[key])
        examples, counts = [first], [1 + len(later.pop(self._outcome_key(first), ()))]
        for ids in later.values():
            row = self._fetch((key[0], ids[0]))
            for number, example in enumerate(examples if len(examples) < _MOST_COMPARED else ()):
                if not example.differences(self._task, row.after):
                    counts[number] += len(ids)
                    break
            else:
                examples.append(row)
                counts.append(len(ids))
        return examples, counts

    def _outcome_key(self, row: Transition) -> int:
        """Equal for rows with one input whose outcomes are written alike."""
        after = row.after
        reply = "" if row.judged_on(self._task) == "state" else after.observation
        state = after.state if row.format.has_state else after.state[-1]
        return hash(encode_sorted([state, after.reward, after.done, reply]))


def exceeds_slips(conflicts: int, repeats: int) -> bool:
    """Whether so many rows that go against the others of their input must be due to chance."""
    return conflicts > _MOST_SLIPS and conflicts >= _SLIP_SHARE * repeats


def _is_random(rows: int, trials: Counter[str], conflicts: Counter[str]) -> bool | None:
    """From each verb's repeats that could show chance, and its rows that go against the others."""
    if rows < _LEAST_ROWS:
        return None
    total = conflicts.total()
    counts = [(total, trials.total()), *((conflicts[verb], trials[verb]) for verb in trials)]
    if any(exceeds_slips(against, repeats) for against, repeats in counts):
        return True
    if total <= _MOST_SLIPS and trials.total() >= _LEAST_TRIALS * (1 + 2 * total):
        return False
    return None

"""Worked examples from some rows, chosen for each query about others."""

import hashlib
import heapq
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

from msgspec import Struct, structs

from nextstate.core.actions import action_text, verb_of
from nextstate.core.query import Query
from nextstate.core.tasks import TaskName
from nextstate.core.transition import Transition
from nextstate.data.inputs import answered_keys, query_key
from nextstate.data.readers.columns import AS_IT_IS, Layout
from nextstate.data.source import Source, open_source, training_file
from nextstate.data.store import Store
from nextstate.util.errors import NextstateError
from nextstate.util.generic import grouped, in_turn
from nextstate.util.parallel import check_stop

SHOTS = 3
"""How many there are if `--examples` comes without `--shots`."""

_CANDIDATES = 3000
_POOL = 300
_WORD = re.compile(r"-?\w+(?:[.-]\w+)*")
_SENTENCE_END = re.compile(r"\n|(?<=[.!?]) ")


class ExampleSource:
    """What `--examples` names. Of a folder, that is its training part if it has one."""

    def __init__(self, data: Path | Sequence[object]) -> None:
        if isinstance(data, Path) and data.is_dir():
            data = training_file(data) or data
        self._data, self.name = data, str(data) if isinstance(data, Path) else "`examples`"
        self._sources: dict[str, Source] = {}
        self.unwanted: Callable[[Transition], object] = lambda row: False

    def pool(
        self, game: str, shape: str, tick: bool, judged: Store | None, least: int
    ) -> tuple[list[Transition], int]:
        """Varied rows to choose from, and how many were refused for having a judged row's input."""
        task = _task(tick)
        asked: set[int] = set()
        if judged is not None and game in judged.games():
            asked = {query_key(judged[game, number], task) for number in judged.ids(game)}
        layout = AS_IT_IS if judged is None else judged.layout
        usable: dict[int, Transition] = {}
        refused = 0
        for row in self._candidates(game, shape, layout):
            check_stop()
            if asked.isdisjoint(answered_keys(row, task)) and not self.unwanted(row):
                usable.setdefault(query_key(row, task), row)
            else:
                refused += 1
        if len(usable) < least:
            raise NextstateError(
                f"--shots is {least}, but {self.name} has only {len(usable)} different "
                f"{'ticks' if tick else 'steps'} for {game} that are not among those being judged "
                f"({refused:,} were refused). `nextstate data split` makes a training part."
            )
        strata = grouped(usable.values(), lambda row: _stratum(row, tick))
        return list(islice(in_turn(strata.values()), max(_POOL, 2 * least))), refused

    def _candidates(self, game: str, shape: str, layout: Layout) -> Iterator[Transition]:
        """A seeded sample. A log that has no world of this shape is read as if it had."""
        rows, worlds = self._open(layout).example_worlds(game, shape, self.name)
        if not worlds:
            source = self._open(structs.replace(layout, shape=shape))
            rows, worlds = source.example_worlds(game, shape, self.name)
        keys = ((name, number) for name in worlds for number in rows.ids(name))
        drawn = heapq.nsmallest(_CANDIDATES, keys, lambda k: hashlib.sha256(b"%a" % (k,)).digest())
        return (structs.replace(rows[key], shape=shape) for key in drawn)

    def _open(self, layout: Layout) -> Source:
        key = repr(layout)
        if key not in self._sources:
            self._sources[key] = open_source(self._data, layout, lax=True)
        return self._sources[key]


class Pool:
    """One world's examples, for ticks or for the tasks that have an action."""

    def __init__(self, rows: Sequence[Transition], tick: bool) -> None:
        self.rows, self._tick = rows, tick

    def nearest(self, query: Query, count: int) -> list[Transition]:
        """The most similar first, and none that shows the query's own outcome.

        In a live world, nothing tells in advance which steps will be asked about.
        """
        given = query.format.given(query)
        row = Transition(query.game, 0, given, query.action, given, query.shape)
        asked, features = query_key(row, _task(self._tick)), _Features.of(row, self._tick)
        usable = (example for example in self._examples if asked not in example.answers)
        best = heapq.nlargest(count, usable, lambda example: features.similarity(example.features))
        return [example.row for example in best]

    @cached_property
    def _examples(self) -> list["_Example"]:
        tick = self._tick
        return [
            _Example(r, _Features.of(r, tick), answered_keys(r, _task(tick))) for r in self.rows
        ]


class _Example(Struct, frozen=True):
    row: Transition
    features: "_Features"
    answers: set[int]
    """The keys of the inputs whose outcomes it shows."""


class _Features(Struct, frozen=True):
    """What inputs are compared by, the most important first.

    `words` are the action's arguments. `named` are those `parts` of the state that hold one, with
    each argument replaced by its position and other names blanked.
    """

    verb: str
    named: frozenset[int]
    words: frozenset[int]
    parts: frozenset[int]

    @classmethod
    def of(cls, row: Transition, tick: bool) -> "_Features":
        objects = row.format.as_objects(row.given(_task(tick)))
        # A name such as `sink (ID: 3)` is one word.
        names = {item.name: re.sub(r"[^\w-]", "_", item.name) for item in objects if item.name}
        verb = "" if tick else verb_of(row.action)
        action = "" if tick else action_text(row.action)
        for name in sorted(names, key=lambda name: (-len(name), name)):
            action = action.replace(name, names[name])
        words = [word for word in dict.fromkeys(_WORD.findall(action)) if word != verb]
        places = {word: f"?{at}" for at, word in enumerate(words)}
        blanks = dict.fromkeys(names.values(), "_") if len(names) > 1 else {}
        abstract = blanks | places
        parts = {
            tuple(w for text in (item.name, *path) for w in _WORD.findall(names.get(text, text)))
            for item in objects
            for path in _paths([item.properties, {"type": item.type, "has": item.contains}])
        }
        named = (tuple(abstract.get(w, w) for w in p) for p in parts if places.keys() & p)
        return cls(verb, named=_hashes(named), words=_hashes(words), parts=_hashes(parts))

    def similarity(self, other: "_Features") -> tuple[float, ...]:
        return (
            self.verb == other.verb,
            _jaccard(self.named, other.named),
            _jaccard(self.words, other.words),
            _jaccard(self.parts, other.parts),
        )


def _hashes(items: Iterable[object]) -> frozenset[int]:
    return frozenset(map(hash, items))


def _jaccard(one: frozenset[int], other: frozenset[int]) -> float:
    return len(one & other) / (len(one | other) or 1)


def _task(tick: bool) -> TaskName:
    return "tick" if tick else "full"


def _paths(value: object) -> Iterator[tuple[str, ...]]:
    """Each number, flag or sentence in a JSON value, after the keys that lead to it."""
    if isinstance(value, dict):
        yield from ((key, *path) for key, item in value.items() for path in _paths(item))
    elif isinstance(value, list | tuple):
        yield from (path for item in value for path in _paths(item))
    else:
        yield from ((sentence,) for sentence in _SENTENCE_END.split(str(value)))


def _stratum(row: Transition, tick: bool) -> tuple[object, ...]:
    if tick:
        return (row.dynamic("tick"),)
    rewarded = row.after.reward > 0
    return verb_of(row.action), row.dynamic("action"), row.dynamic(), rewarded, row.after.done

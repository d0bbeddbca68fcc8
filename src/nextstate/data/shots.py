"""Worked examples from some rows, chosen for each query about others."""

import hashlib
import heapq
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

from msgspec import Struct, structs

from nextstate.core.actions import action_text, verb_of
from nextstate.core.query import Query
from nextstate.core.transition import Transition
from nextstate.data.inputs import query_key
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

    def check(self, game: str) -> None:
        """Refuse a game that it has no rows of."""
        self._open(AS_IT_IS).example_worlds(game, "objects", self.name)

    def pool(
        self, game: str, shape: str, tick: bool, judged: Store | None, least: int
    ) -> tuple[list[Transition], int]:
        """Varied rows to choose from, and how many were refused for having a judged row's input."""
        asked: set[int] = set()
        if judged is not None and game in judged.games():
            asked = {_input(judged[game, number], tick) for number in judged.ids(game)}
        layout = AS_IT_IS if judged is None else judged.layout
        free: dict[int, Transition] = {}
        refused = 0
        for row in self._candidates(game, shape, layout):
            check_stop()
            if asked.isdisjoint(_answered_by(row, tick)) and not self.unwanted(row):
                free.setdefault(_input(row, tick), row)
            else:
                refused += 1
        if len(free) < least:
            raise NextstateError(
                f"--shots is {least}, but {self.name} has only {len(free)} different "
                f"{'ticks' if tick else 'steps'} for {game} that are not among those being judged "
                f"({refused:,} were refused). `nextstate data split` makes a training part."
            )
        kinds = grouped(free.values(), lambda row: _kind(row, tick))
        return list(islice(in_turn(kinds.values()), max(_POOL, 2 * least))), refused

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
        asked, own = _input(row, self._tick), _Likeness.of(row, self._tick)
        free = (each for each in self._known if asked not in each[2])
        return [each[0] for each in heapq.nlargest(count, free, lambda each: own.to(each[1]))]

    @cached_property
    def _known(self) -> list[tuple[Transition, "_Likeness", set[int]]]:
        return [(r, _Likeness.of(r, self._tick), _answered_by(r, self._tick)) for r in self.rows]


class _Likeness(Struct, frozen=True):
    """What inputs are compared by, in order. `named` are the parts of the state that hold one of
    the action's arguments, with each argument replaced by its position and other names blanked."""

    verb: str
    named: frozenset[int]
    words: frozenset[int]
    parts: frozenset[int]

    @classmethod
    def of(cls, row: Transition, tick: bool) -> "_Likeness":
        things = row.format.as_objects(row.given("tick" if tick else "full"))
        # A name such as `sink (ID: 3)` is one word.
        names = {thing.name: re.sub(r"[^\w-]", "_", thing.name) for thing in things if thing.name}
        verb, action = ("", "") if tick else (verb_of(row.action), action_text(row.action))
        for name in sorted(names, key=lambda name: (-len(name), name)):
            action = action.replace(name, names[name])
        words = [word for word in dict.fromkeys(_WORD.findall(action)) if word != verb]
        places = {word: f"?{at}" for at, word in enumerate(words)}
        abstract = dict.fromkeys(names.values() if len(names) > 1 else (), "_") | places
        parts = {
            tuple(w for text in (thing.name, *path) for w in _WORD.findall(names.get(text, text)))
            for thing in things
            for path in _paths([thing.properties, {"type": thing.type, "has": thing.contains}])
        }
        named = (tuple(abstract.get(w, w) for w in p) for p in parts if places.keys() & p)
        return cls(verb, *(frozenset(map(hash, each)) for each in (named, words, parts)))

    def to(self, other: "_Likeness") -> tuple[float, ...]:
        pairs = zip(structs.astuple(self)[1:], structs.astuple(other)[1:], strict=True)
        return self.verb == other.verb, *(len(a & b) / (len(a | b) or 1) for a, b in pairs)


def _paths(value: object) -> Iterator[tuple[str, ...]]:
    """Each number, flag or sentence in a JSON value, after the keys that lead to it."""
    if isinstance(value, dict):
        yield from ((key, *path) for key, item in value.items() for path in _paths(item))
    elif isinstance(value, list | tuple):
        yield from (path for item in value for path in _paths(item))
    else:
        yield from ((sentence,) for sentence in _SENTENCE_END.split(str(value)))


def _kind(row: Transition, tick: bool) -> tuple[object, ...]:
    if tick:
        return (row.dynamic("tick"),)
    earns = row.after.reward > 0
    return verb_of(row.action), row.dynamic("action"), row.dynamic(), earns, row.after.done


def _input(row: Transition, tick: bool) -> int:
    return query_key(row, "tick" if tick else "full")


def _answered_by(row: Transition, tick: bool) -> set[int]:
    """The inputs whose outcomes an example shows: its own, and those of steps in its history."""
    keys = {_input(row, tick)}
    for state, action in row.format.earlier_steps(row.before.state):
        earlier = structs.replace(row, before=row.before.replace(state=state), action=action)
        keys.add(query_key(earlier))
    return keys

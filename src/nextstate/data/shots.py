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
from nextstate.core.formats.text import Turns
from nextstate.core.json_values import Json, encode_sorted, hash_json
from nextstate.core.query import Query
from nextstate.core.tasks import TaskName
from nextstate.core.tools.calls import as_call, error_kind, tool_name
from nextstate.core.tools.criteria import Criteria, Judge
from nextstate.core.tools.replies import reply_value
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
        self, game: str, shape: str, tick: bool, judged: Store | None, least: int, judge: Judge
    ) -> tuple[list[Transition], int]:
        """Varied rows to choose from, and how many were refused for having a judged row's input.

        In a trace, that goes too for a row that shows the call and the reply of an open one. It has
        seen the same hidden record, as other runs of the same task do.
        """
        task = _task(tick)
        asked: set[int] = set()
        hidden: set[int] = set()
        if judged is not None and game in judged.games():
            for row in (judged[game, number] for number in judged.ids(game)):
                asked.add(query_key(row, task))
                if row.criteria and row.criteria.opens:
                    hidden.update(_exchange_keys(row.after.state[-1:]))
        layout = AS_IT_IS if judged is None else judged.layout
        usable: dict[int, Transition] = {}
        refused = 0
        for row in self._candidates(game, shape, layout):
            check_stop()
            leaks = not asked.isdisjoint(answered_keys(row, task)) or (
                hidden and not hidden.isdisjoint(_exchange_keys(row.after.state))
            )
            if not (leaks or self.unwanted(row)):
                usable.setdefault(query_key(row, task), _judged_on(row, judge, layout))
            else:
                refused += 1
        if len(usable) < least:
            raise NextstateError(
                f"--shots is {least}, but {self.name} has only {len(usable)} different "
                f"{'ticks' if tick else 'steps'} for {game} that are not among those being judged "
                f"({refused:,} were refused). `nextstate data split` makes a training part."
            )
        if judge == "state":
            varied = in_turn(grouped(usable.values(), lambda row: _stratum(row, tick)).values())
        elif any(row.format.observation(row.after) for row in usable.values()):
            varied = _varied_replies(usable.values())
        else:
            raise NextstateError(
                f"{self.name} has no replies, so its steps are no examples of them. Give a log "
                "that has, or --judge state."
            )
        return list(islice(varied, max(_POOL, 2 * least))), refused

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

        Where a reply is asked for, the last gives way so that a tool both succeeds and fails.

        In a live world, nothing tells in advance which steps will be asked about. In a trace, the
        same call may give the reply away, whatever came before it.
        """
        given = query.format.given(query)
        row = Transition(query.game, 0, given, query.action, given, query.shape)
        asked, features = query_key(row, _task(self._tick)), _Features.of(row, self._tick)
        usable = (example for example in self._examples if asked not in example.answers)
        if query.judge != "state" and (call := _call_key(query.action)) is not None:
            usable = (example for example in usable if call not in example.calls)
        ranked = sorted(usable, key=lambda each: features.similarity(each.features), reverse=True)
        best = ranked[:count]
        if query.judge != "state" and len(best) > 1 and len({each.outcome for each in best}) == 1:
            tool, fails = best[0].outcome
            best[-1] = next((e for e in ranked if e.outcome == (tool, not fails)), best[-1])
        return [example.row for example in best]

    @cached_property
    def _examples(self) -> list["_Example"]:
        tick = self._tick
        return [
            _Example(
                row=row,
                features=_Features.of(row, tick),
                answers=answered_keys(row, _task(tick)),
                calls={_call_key(turn.get("action")) for turn in _turns(row)},
                outcome=_outcome(row),
            )
            for row in self.rows
        ]


class _Example(Struct, frozen=True):
    row: Transition
    features: "_Features"
    answers: set[int]
    """The keys of the inputs whose outcomes it shows."""
    calls: set[int | None]
    """In a trace, the `_call_key`s of all the calls whose replies it shows."""
    outcome: tuple[str, bool]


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


def _judged_on(row: Transition, judge: Judge, layout: Layout) -> Transition:
    """An example with no more criteria than it needs, whatever its own log has."""
    criteria = None if judge == "state" else Criteria(judge, layout.judging.errors)
    return structs.replace(row, criteria=criteria)


def _outcome(row: Transition) -> tuple[str, bool]:
    """A row's tool, and whether its reply is an error."""
    judge = row.tool_judge()
    return tool_name(row.action), judge is not None and judge.fails


def _varied_replies(rows: Iterable[Transition]) -> Iterator[Transition]:
    """Each tool's successes and errors in turn, with its errors going round their kinds."""

    def kind(row: Transition) -> str:
        return error_kind(row.action, row.format.observation(row.after))

    return in_turn(
        in_turn(grouped(own, kind).values()) if fails else own
        for (_, fails), own in grouped(rows, _outcome).items()
    )


def _turns(row: Transition) -> Turns:
    """A trace's turns, up to the row's own. A row with a state has none."""
    return [] if row.format.has_state else row.after.state


def _call_key(action: Json) -> int | None:
    """Equal for the same call. None unless it has arguments, by which it may name a record."""
    call = as_call(action)
    return hash_json(list(call)) if call and call.arguments else None


def _exchange_keys(turns: Turns) -> Iterator[int]:
    """A hash of each call that has arguments, with its reply."""
    for turn in turns:
        if (call := _call_key(turn.get("action"))) is not None:
            yield hash((call, encode_sorted(reply_value(turn["observation"]))))

"""Worked examples from some rows, chosen for each query about others."""

import hashlib
import heapq
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

from msgspec import Struct, structs

from nextstate.core.actions import verb_of
from nextstate.core.formats.registry import get_format
from nextstate.core.formats.text import Turns
from nextstate.core.json_values import Json, encode_sorted, hash_json
from nextstate.core.query import Query
from nextstate.core.tasks import TaskName
from nextstate.core.tools.calls import as_call, error_kind, tool_name
from nextstate.core.tools.criteria import Criteria, Judge
from nextstate.core.tools.replies import reply_value
from nextstate.core.transition import Transition
from nextstate.data.inputs import HistoryKeys, query_key
from nextstate.data.readers.columns import AS_IT_IS, Layout
from nextstate.data.similarity import Features, Ranking
from nextstate.data.source import Source, open_source, training_file
from nextstate.data.store import RowKey, Store
from nextstate.util.errors import NextstateError
from nextstate.util.generic import grouped, in_turn
from nextstate.util.parallel import check_stop

SHOTS = 3
"""How many there are if `--examples` comes without `--shots`."""

_CANDIDATES = 3000
_POOL = 300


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
        layout = AS_IT_IS if judged is None else judged.layout
        asked, hidden = _secrets(judged, game, task)
        rows, drawn = self._draw(game, shape, layout)

        def read(key: RowKey) -> Transition:
            # Of its criteria, an example needs only those that say whether its state changes.
            [row] = [rows[key]] if get_format(shape).has_state else rows.bare_rows(key[0], key[1:])
            return structs.replace(row, shape=shape)

        candidates: dict[RowKey, _Candidate] = {}
        history = HistoryKeys()
        for key in sorted(drawn):  # Rows are read much faster in their own order.
            check_stop()
            row = read(key)
            earlier, own = history.of(row), query_key(row, task)
            leaks = not asked.isdisjoint([own, *earlier]) or (
                hidden and not hidden.isdisjoint(_exchange_keys(row.after.state))
            )
            if not (leaks or self.unwanted(row)):
                candidates[key] = _Candidate.of(key, own, _judged_on(row, judge, layout), tick)
        refused = len(drawn) - len(candidates)
        by_input = grouped(filter(None, map(candidates.get, drawn)), lambda each: each.input)
        usable = [first for first, *_ in by_input.values()]
        if len(usable) < least:
            raise NextstateError(
                f"--shots is {least}, but {self.name} has only {len(usable)} different "
                f"{'ticks' if tick else 'steps'} for {game} that are not among those being judged "
                f"({refused:,} were refused). `nextstate data split` makes a training part."
            )
        if judge != "state" and not any(each.has_reply for each in usable):
            raise NextstateError(
                f"{self.name} has no replies, so its steps are no examples of them. Give a log "
                "that has, or --judge state."
            )
        strata = grouped(usable, lambda each: each.stratum).values()
        varied = in_turn(in_turn(grouped(own, lambda each: each.error).values()) for own in strata)
        chosen = islice(varied, max(_POOL, 2 * least))
        return [_judged_on(read(each.key), judge, layout) for each in chosen], refused

    def _draw(self, game: str, shape: str, layout: Layout) -> tuple[Store, list[RowKey]]:
        """A seeded sample. A log that has no world of this shape is read as if it had."""
        rows, worlds = self._open(layout).example_worlds(game, shape, self.name)
        if not worlds:
            source = self._open(structs.replace(layout, shape=shape))
            rows, worlds = source.example_worlds(game, shape, self.name)
        keys = ((name, number) for name in worlds for number in rows.ids(name))
        drawn = heapq.nsmallest(_CANDIDATES, keys, lambda k: hashlib.sha256(b"%a" % (k,)).digest())
        return rows, drawn

    def _open(self, layout: Layout) -> Source:
        key = repr(layout)
        if key not in self._sources:
            self._sources[key] = open_source(self._data, layout, lax=True)
        return self._sources[key]


class _Candidate(Struct, frozen=True):
    """What the choice of a pool needs of a row. The rows themselves may be too large to hold.

    A pool goes round the strata, and within a stratum round the kinds of `error`.
    """

    key: RowKey
    input: int
    stratum: tuple[object, ...]
    error: str = ""
    has_reply: bool = False

    @classmethod
    def of(cls, key: RowKey, own: int, row: Transition, tick: bool) -> "_Candidate":
        if row.criteria is None:
            return cls(key, own, _stratum(row, tick))
        (tool, fails), reply = _outcome(row), row.format.observation(row.after)
        error = error_kind(row.action, reply) if fails else ""
        return cls(key, own, (tool, fails), error, bool(reply))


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
        asked = query_key(row, _task(self._tick))
        call = None if query.judge == "state" else _call_key(query.action)
        ranked = (
            example
            for example in self._examples.like(Features.of(row, self._tick))
            if asked not in example.answers and call not in example.calls
        )
        best = list(islice(ranked, count))
        if query.judge != "state" and len(best) > 1 and len({each.outcome for each in best}) == 1:
            tool, fails = best[0].outcome
            if (opposite := (tool, not fails)) in self._outcomes:
                best[-1] = next((each for each in ranked if each.outcome == opposite), best[-1])
        return [example.row for example in best]

    @cached_property
    def _examples(self) -> Ranking["_Example"]:
        return Ranking((Features.of(row, self._tick), self._example(row)) for row in self.rows)

    @cached_property
    def _outcomes(self) -> set[tuple[str, bool]]:
        return set(map(_outcome, self.rows))

    def _example(self, row: Transition) -> "_Example":
        calls = (_call_key(turn.get("action")) for turn in _turns(row))
        answers = {*HistoryKeys().of(row), query_key(row, _task(self._tick))}
        return _Example(row, answers, set(filter(None, calls)), _outcome(row))


class _Example(Struct, frozen=True):
    row: Transition
    answers: set[int]
    """The keys of the inputs whose outcomes it shows."""
    calls: set[int]
    """In a trace, the `_call_key`s of all the calls whose replies it shows."""
    outcome: tuple[str, bool]


def _task(tick: bool) -> TaskName:
    return "tick" if tick else "full"


def _secrets(judged: Store | None, game: str, task: TaskName) -> tuple[set[int], set[int]]:
    """The keys of a world's judged inputs, and the `_exchange_keys` of its open rows."""
    asked: set[int] = set()
    hidden: set[int] = set()
    if judged is not None and game in judged.games():
        for row in (judged[game, number] for number in judged.ids(game)):
            asked.add(query_key(row, task))
            if row.criteria and row.criteria.opens:
                hidden.update(_exchange_keys(row.after.state[-1:]))
    return asked, hidden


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

"""The baseline that only remembers: what learning must beat to count as more than a table."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

from nextstate import Row
from nextstate.core.formats.objects.state import Object, State
from nextstate.core.query import Query
from nextstate.core.step import Progress
from nextstate.simulators.protocol import BaseSimulator

_Edit = tuple[frozenset[Object], frozenset[Object]]
"""The objects that went, and those that came, where a changed object does both."""


class LookupSimulator(BaseSimulator):
    """Replays remembered changes, phase by phase.

    An action makes the commonest edit that the same command made to the same objects, whatever the
    rest of the state. A tick and a score are looked up by the whole state. Without an entry,
    nothing changes.
    """

    name = "lookup"

    def __init__(self, rows: Iterable[Row], phases=lambda row: ("tick", "score")) -> None:
        self._edits: defaultdict[Hashable, Counter[_Edit]] = defaultdict(Counter)
        self._ticks: dict[Hashable, tuple[Object, ...]] = {}
        self._scores: dict[Hashable, Progress] = {}
        for row in rows:
            before, acted, after = (
                frozenset(s.objects) for s in (row.before, row.acted, row.after)
            )
            if before != acted:
                self._edits[row.game, row.action][before - acted, acted - before] += 1
            if acted != after and "tick" in phases(row):
                self._ticks[row.game, acted] = row.after.objects
            if row.after.progress != row.before.progress and "score" in phases(row):
                self._scores[row.game, after, row.action] = row.after.progress
                if before != after:
                    self._scores[row.game, after] = row.after.progress

    def predict(self, query: Query, /) -> State:
        game, objects, progress = query.game, (query.after or query.state).objects, None
        if query.task in ("full", "action"):
            for (gone, came), _ in self._edits.get((game, query.action), Counter()).most_common():
                if gone.issubset(objects):
                    objects = (*(item for item in objects if item not in gone), *came)
                    break
        if query.task in ("full", "tick"):
            objects = self._ticks.get((game, frozenset(objects)), objects)
        if query.task in ("full", "score"):
            after = frozenset(objects)
            progress = self._scores.get(
                (game, after, query.action), self._scores.get((game, after))
            )
        return query.state.replace(objects=objects, progress=progress or query.state.progress)

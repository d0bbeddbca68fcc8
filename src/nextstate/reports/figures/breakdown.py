"""Where a simulator fails: by game, by verb, by property, and by kind of mistake."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct

from nextstate.errors import Unreadable
from nextstate.evaluate.one_step.records import Record
from nextstate.reports.figures.changes import NOT_PROPERTIES, Change, changes
from nextstate.reports.figures.groups import GROUPS, group_of
from nextstate.reports.statistics.intervals import Rate, across_games, within_game
from nextstate.simulators.protocol import predicted_state
from nextstate.state.actions import verb_of
from nextstate.state.shapes import get_shape
from nextstate.state.transition import Row

_ByGame = defaultdict[str, Counter[object]]


class Rates(Struct, frozen=True):
    """A rate on the rows where something changes, and on the others."""

    dynamic: Rate
    static: Rate


class Fates(Struct, frozen=True):
    """What became of the changes that were due. `errors` counts all but the right ones."""

    due: int
    right: int
    wrong: int
    unaltered: int
    unreadable: int
    errors: Rate


class Breakdown(Struct, frozen=True):
    """One condition in detail. Only `by_game` and `by_verb` depend on the choice of verdict."""

    by_game: dict[str, Rates]
    by_verb: dict[str, Rates]
    properties: dict[str, Fates]
    groups: dict[str, Fates]
    other_changes: dict[str, Fates]
    undue_rows: Rates
    """Of the readable answers, those that change something that should stay."""
    undue_changes: dict[str, int]


def changes_of(row: Row, record: Record) -> list[Change]:
    """The changes that a stored answer should have made, and did make."""
    task, truth = record.task, row.truth(record.task)
    try:
        query = row.query(task, record.answer)
        predicted = truth if record.strict else predicted_state(query, record.reply)
    except Unreadable:
        predicted = None
    return changes(get_shape(row.shape), task, row.given(task), truth, predicted)


class Counts:
    """One condition's running counts, game by game."""

    def __init__(self) -> None:
        self._rows = _by_game()
        self._verbs: dict[str, _ByGame] = defaultdict(_by_game)
        self._due: dict[str, _ByGame] = defaultdict(_by_game)
        self._undue_rows = _by_game()
        self._undue: Counter[str] = Counter()

    def add(self, row: Row, record: Record, right: bool, found: Iterable[Change]) -> None:
        """Count an answer."""
        game, dynamic = record.game, record.dynamic
        self._rows[game][dynamic, right] += 1
        self._verbs[verb_of(row.action)][game][dynamic, right] += 1
        undue = False
        for change in found:
            if change.fate == "undue":
                self._undue[change.key] += 1
                undue = True
            else:
                self._due[change.key][game][change.fate] += 1
        if record.outcome in ("right", "wrong"):
            self._undue_rows[game][dynamic, undue] += 1

    def breakdown(self) -> Breakdown:
        """The figures so far."""
        properties = sorted(self._due.keys() - set(NOT_PROPERTIES), key=property_order)
        grouped: dict[str, _ByGame] = defaultdict(_by_game)
        for name in properties:
            for game, fates in self._due[name].items():
                grouped[group_of(name)][game] += fates
        return Breakdown(
            by_game={
                game: Rates(*(within_game(*_counts(cells, kind)) for kind in (True, False)))
                for game, cells in sorted(self._rows.items())
            },
            by_verb={verb: _rates(games) for verb, games in sorted(self._verbs.items())},
            properties={name: _fates(self._due[name]) for name in properties},
            groups={group: _fates(games) for group, games in grouped.items()},
            other_changes={k: _fates(self._due[k]) for k in NOT_PROPERTIES if k in self._due},
            undue_rows=_rates(self._undue_rows),
            undue_changes=dict(sorted(self._undue.items(), key=lambda item: (-item[1], item[0]))),
        )


def property_order(name: str) -> tuple[int, str, str]:
    """By group, then by name."""
    return GROUPS.index(group_of(name)), name.lower(), name


def _by_game() -> _ByGame:
    return defaultdict(Counter)


def _counts(cells: Counter[object], dynamic: bool) -> tuple[int, int]:
    return cells[dynamic, True] + cells[dynamic, False], cells[dynamic, True]


def _rates(games: Mapping[str, Counter[object]]) -> Rates:
    return Rates(
        *(across_games(_counts(c, kind) for c in games.values()) for kind in (True, False))
    )


def _fates(games: Mapping[str, Counter[object]]) -> Fates:
    total: Counter[object] = sum(games.values(), Counter())
    errors = across_games((c.total(), c.total() - c["right"]) for c in games.values())
    return Fates(
        total.total(),
        total["right"],
        total["wrong"],
        total["unaltered"],
        total["unreadable"],
        errors,
    )

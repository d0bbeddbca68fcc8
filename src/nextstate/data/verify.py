"""Our engine against recorded rows, each from its own state."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache

from nextstate.data.stream import Found
from nextstate.engine import Game
from nextstate.engine.faults import explained
from nextstate.errors import NextstateError
from nextstate.games.registry import get_game
from nextstate.state.differences import object_differences, progress_differences
from nextstate.state.transition import Row
from nextstate.state.values import State


@dataclass(frozen=True)
class Mismatch:
    """A row that the engine does not reproduce. `place` is its file and line."""

    place: str
    game: str
    state_id: int
    action: str
    difference: str


@dataclass
class Verified:
    """Counts by game, and the first mismatches."""

    rows: Counter[str] = field(default_factory=Counter)
    matched: Counter[str] = field(default_factory=Counter)
    mismatches: list[Mismatch] = field(default_factory=list)


def verify(
    rows: Iterable[Found],
    keep: int = 10,
    advance: Callable[[int], None] = lambda _: None,
    given: Mapping[str, Game] | None = None,
) -> Verified:
    """Check rows, and keep the details of the first `keep` that fail.

    A row's game is looked for among those `given`, and then by its name.
    """
    result = Verified()
    find = cache(lambda name: (given or {}).get(name) or get_game(name))
    for row, place, _ in rows:
        try:
            game = find(row.game)
        except NextstateError as error:
            raise NextstateError(
                f"{place}: {error} For a game of your own, give its file with --games."
            ) from None
        advance(1)
        result.rows[row.game] += 1
        difference = first_difference(game, row)
        if difference is None:
            result.matched[row.game] += 1
        elif len(result.mismatches) < keep:
            result.mismatches.append(
                Mismatch(place, row.game, row.state_id, row.action, difference)
            )
    return result


def first_difference(game: Game, row: Row) -> str | None:
    """Where the engine first departs from a row, which is taken as the truth; None if nowhere."""
    try:
        step = game.step(row.before, row.action)
        if found := _between(row.acted, step.acted):
            return f"after the action, {found}"
        if found := _between(row.after, step.after):
            return f"after the tick, {found}"
        if scores := progress_differences(row.after.progress, step.after.progress):
            return f"after scoring, {scores[0]}"
    except Exception as error:
        return f"the game cannot play this row: {explained(error, game.layout)}"
    return None


def _between(recorded: State, ours: State) -> str | None:
    if recorded.objects is not ours.objects:
        if found := object_differences(recorded.objects, ours.objects):
            return str(found[0])
        for position, (true, item) in enumerate(zip(recorded.objects, ours.objects, strict=True)):
            if true.uuid != item.uuid:
                return f"object {position + 1} of the list is {item.name}, should be {true.name}"
    if recorded.next_uuid != ours.next_uuid:
        return f"max_UUID is {ours.next_uuid}, should be {recorded.next_uuid}"
    return None

"""Our engine against recorded rows, each from its own state."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from msgspec import Struct

from nextstate.core.differences import progress_differences
from nextstate.core.formats.objects.compare import object_differences
from nextstate.core.formats.objects.state import State
from nextstate.core.transition import Transition
from nextstate.data.source import LocatedRow
from nextstate.envs.registry import Worlds, find_world, known_names
from nextstate.envs.world import World
from nextstate.util.display.result import Result
from nextstate.util.display.table import Block, Cell, Table
from nextstate.util.errors import NextstateError, WorldError, unknown


class Mismatch(Struct, frozen=True):
    """A row that the engine does not reproduce. `place` is its file and line."""

    place: str
    game: str
    state_id: int
    action: str
    difference: str


class Verified(Result, frozen=True):
    """Counts, also by game, and the first mismatches."""

    rows: int
    matched: int
    by_game: dict[str, dict[str, int]]
    mismatches: list[Mismatch]

    def passed(self) -> bool:
        return self.matched == self.rows

    def blocks(self) -> Iterator[Block]:
        for miss in self.mismatches:
            row = f"{miss.game} {miss.state_id}, {miss.action!r:.200}"
            yield f"{miss.place} ({row}): {miss.difference:.1000}"
        failing: list[list[Cell]] = [
            [game, *n.values()] for game, n in self.by_game.items() if n["matched"] < n["rows"]
        ]
        if failing:
            yield Table("verify", "", "", ("Game", "Rows", "Matched"), failing)
        yield f"{self.matched:,} of {self.rows:,} rows matched."


def verify(rows: Iterable[LocatedRow], keep: int = 10, given: Worlds | None = None) -> Verified:
    """Check rows, and keep the details of the first `keep` that fail."""
    counts: dict[str, dict[str, int]] = defaultdict(lambda: {"rows": 0, "matched": 0})
    mismatches: list[Mismatch] = []
    find = cache(lambda name: find_world(name, given or {}))
    for row, place in rows:
        if row.shape != "objects":
            raise NextstateError(
                "A log is checked against its live world by `nextstate run oracle --data LOG "
                "--world W`."
            )
        if (world := find(row.world)) is None:
            error = unknown("game", row.world, known_names())
            raise NextstateError(
                f"{place}: {error} For a game of your own, give its file with --games."
            )
        difference = first_difference(world, row)
        counts[row.world]["rows"] += 1
        counts[row.world]["matched"] += difference is None
        if difference and len(mismatches) < keep:
            mismatches.append(Mismatch(place, row.world, row.id, str(row.action), difference))
    total, matched = (sum(each[key] for each in counts.values()) for key in ("rows", "matched"))
    return Verified(total, matched, dict(sorted(counts.items())), mismatches)


def first_difference(world: World, row: Transition) -> str | None:
    """Where the engine first departs from a row, which is taken as the truth; None if nowhere."""
    try:
        ours = world.transition(row.before, str(row.action))
    except WorldError as error:
        return f"the game cannot play this row: {error}"
    if found := _between(row.truth("action").state, ours.truth("action").state):
        return f"after the action, {found}"
    if found := _between(row.after.state, ours.after.state):
        return f"after the tick, {found}"
    scores = progress_differences(row.after.state.progress, ours.after.state.progress)
    return f"after scoring, {scores[0]}" if scores else None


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

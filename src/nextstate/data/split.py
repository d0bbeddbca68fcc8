"""Dividing rows into a test part, drawn as the paper draws its own, and a training part."""

import hashlib
import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Raw

from nextstate.bytesized32.data.builtin import PER_STRATUM, Stratum, stratum
from nextstate.bytesized32.games.registry import EXAMPLE_GAME
from nextstate.core.formats.objects.state import Object
from nextstate.core.formats.objects.wire import WireRow, from_wire
from nextstate.core.transition import Transition
from nextstate.data.inputs import change
from nextstate.data.rows import read_wire_rows
from nextstate.util.display.result import Result
from nextstate.util.errors import NextstateError
from nextstate.util.files import bad_json, read_records, replacing_together
from nextstate.util.parallel import check_stop

Objects = tuple[Object, ...]
Advance = Callable[[int], None]


@dataclass(frozen=True)
class Sampling:
    """How to draw the test part, and what to keep out of the training part.

    `disjoint` drops rows with the objects and action of a test row, or with its change under
    another command. `unseen_states` drops every row whose action or tick starts from objects that
    a test row's action or tick starts from. A log is drawn by `test_share`, and loses whole
    episodes.
    """

    per_stratum: int = PER_STRATUM
    seed: int = 0
    disjoint: bool = False
    unseen_states: bool = False
    test_share: float | None = None


class Division(Result, frozen=True):
    """Counts of rows. The `seen` ones count test rows whose input is also a training row's."""

    rows: int
    test: int
    train: int
    dropped: int
    seen_inputs: int
    seen_tick_inputs: int | None
    test_file: str
    train_file: str
    seen_changes: int = 0
    """Other test rows, whose change a training row makes by another command."""

    def blocks(self) -> Iterator[str]:
        yield f"Wrote {self.test:,} rows to {self.test_file}."
        yield f"Wrote {self.train:,} rows to {self.train_file}."
        if self.dropped:
            yield f"Dropped {self.dropped:,} training rows."
        seen = f"Test rows whose input is also a training row's: {self.seen_inputs:,}"
        if self.seen_tick_inputs is None:
            yield f"{seen} (see --disjoint)."
        else:
            yield (
                f"{seen} for full, action and score (see --disjoint), "
                f"{self.seen_tick_inputs:,} for tick (see --unseen-states)."
            )
        yield f"Others whose change it holds under another command: {self.seen_changes:,}."


def split(
    source: Path, test: Path, train: Path, sampling: Sampling, advance: Advance = lambda _: None
) -> Division:
    """Copy each row, unchanged, to one of two files. Only the test rows are held in memory."""
    drawn = _draw(source, sampling, advance)
    states = _TestStates(list(drawn.values()))
    inputs = [states.input_of(row) for row in drawn.values()]
    tick_inputs = [
        states.number(row.world, row.given("tick").state.objects) for row in drawn.values()
    ]
    test_inputs, seen, seen_ticks = set(inputs), set(), set()
    changes = [change(row, "full") for row in drawn.values()]
    test_changes, seen_changes = set(changes) - {None}, set()
    kept = dropped = 0
    with replacing_together(test, train) as (test_file, train_file):
        for position, (text, row) in enumerate(_stored_rows(source)):
            check_stop()
            advance(1)
            if position in drawn:
                test_file.write(text)
                continue
            given, ticked = (
                states.input_of(row),
                states.number(row.world, row.given("tick").state.objects),
            )
            same_input = given in test_inputs
            same_state = given[0] is not None or ticked is not None
            made = None if given[0] is None else change(row, "full")
            alike = same_input or made in test_changes
            if (sampling.disjoint and alike) or (sampling.unseen_states and same_state):
                dropped += 1
                continue
            train_file.write(text)
            kept += 1
            seen_ticks.add(ticked)
            seen_changes.add(made)
            if same_input:
                seen.add(given)
        if dropped and not kept:
            raise NextstateError(
                "Every other row shares an input with the test part, so nothing was written: "
                "leave out --disjoint and --unseen-states, or crawl more variants."
            )
    counts = len(drawn), kept, dropped
    overlap = sum(g in seen for g in inputs), sum(ticked in seen_ticks for ticked in tick_inputs)
    pairs = zip(inputs, changes, strict=True)
    others = sum(g not in seen and bool(made) and made in seen_changes for g, made in pairs)
    return Division(sum(counts), *counts, *overlap, str(test), str(train), others)


def _draw(source: Path, sampling: Sampling, advance: Advance) -> dict[int, Transition]:
    """The test rows by position. Each group keeps its highest tickets, so order is no matter."""
    best: dict[Stratum, list[tuple[bytes, int, int, Transition]]] = defaultdict(list)
    line = 0
    for position, (line, _, row) in enumerate(read_wire_rows(source)):
        check_stop()
        advance(1)
        if row.world != EXAMPLE_GAME:
            ticket = hashlib.sha256(f"{sampling.seed} {row.world} {row.id}".encode()).digest()
            group = best[stratum(row)]
            push = heapq.heappush if len(group) < sampling.per_stratum else heapq.heappushpop
            push(group, (ticket, position, line, row))
    if not best:
        why = f" {EXAMPLE_GAME} is only for worked examples." if line else ""
        raise NextstateError(f"{source} has no rows to test on.{why}")
    lines: dict[tuple[str, int], int] = {}
    drawn = {}
    for _, position, line, row in sorted(entry for group in best.values() for entry in group):
        if (row.world, row.id) in lines:
            other = lines[row.world, row.id]
            cause = f"{row.world} has the state_id {row.id} on line {other} too"
            raise bad_json(source, line, f"{cause}; split each crawl on its own")
        lines[row.world, row.id] = line
        drawn[position] = row
    return drawn


def _stored_rows(source: Path) -> Iterator[tuple[bytes, Transition]]:
    """Each row as one line of its own text, so that keys we do not know are kept."""
    decode = msgspec.json.Decoder(WireRow).decode
    for _, stored in read_records(source, Raw):
        text = bytes(stored)
        row = from_wire(decode(text))  # The first reading has checked it.
        yield (msgspec.json.format(text, indent=0) if b"\n" in text else text) + b"\n", row


class _TestStates:
    """Numbers the lists of objects that test rows start their action or their tick from."""

    def __init__(self, rows: list[Transition]) -> None:
        keys = (
            (row.world, step.state.objects)
            for row in rows
            for step in (row.before, row.given("tick"))
        )
        self._numbers = {key: number for number, key in enumerate(keys)}
        self._recent: dict[tuple[str, int], tuple[Objects, int | None]] = {}

    def input_of(self, row: Transition) -> tuple[int | None, str]:
        return self.number(row.world, row.before.state.objects), str(row.action)

    def number(self, game: str, objects: Objects) -> int | None:
        # Hashing objects is slow, and neighbouring rows share the very same tuple.
        key = game, id(objects)
        if key not in self._recent:
            if len(self._recent) > 64:
                self._recent.clear()
            self._recent[key] = objects, self._numbers.get((game, objects))
        return self._recent[key][1]

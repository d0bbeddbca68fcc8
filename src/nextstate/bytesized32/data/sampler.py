"""Drawing a test part from games' rows, as the paper draws its own."""

import hashlib
import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec import Raw

from nextstate.bytesized32.data.builtin import Stratum, stratum
from nextstate.bytesized32.data.rows import read_wire_rows
from nextstate.core.formats.objects.wire import WireRow, from_wire
from nextstate.core.transition import Transition
from nextstate.data.split import Advance, Part, Sampler, SplitOptions
from nextstate.envs.registry import EXAMPLE_WORLD
from nextstate.util.errors import NextstateError
from nextstate.util.files import bad_json, read_records
from nextstate.util.parallel import check_stop


class VerbSampler(Sampler):
    """Rows are copied unchanged. The file is read twice, and only test rows are held in memory."""

    nothing_left = (
        "Every other row shares an input with the test part, so nothing was written: "
        "leave out --disjoint and --unseen-states, or crawl more variants."
    )

    def __init__(self, path: Path, options: SplitOptions) -> None:
        if options.test_share:
            raise NextstateError("--test-share is for logs. Rows of games are drawn by --per-verb.")
        self._path, self._options = path, options
        self._drawn: set[int] = set()
        """The positions of the test rows."""

    def draw(self, advance: Advance) -> Iterator[Transition]:
        """Each stratum keeps the rows with the highest hashes, so their order does not matter."""
        best: dict[Stratum, list[tuple[bytes, int, int, Transition]]] = defaultdict(list)
        line = 0
        for position, (line, _, row) in enumerate(read_wire_rows(self._path)):
            check_stop()
            advance(1)
            if row.world != EXAMPLE_WORLD:
                seeded = hashlib.sha256(f"{self._options.seed} {row.world} {row.id}".encode())
                group = best[stratum(row)]
                push = heapq.heappush if len(group) < self._options.per_verb else heapq.heappushpop
                push(group, (seeded.digest(), position, line, row))
        if not best:
            why = f" {EXAMPLE_WORLD} is only for worked examples." if line else ""
            raise NextstateError(f"{self._path} has no rows to test on.{why}")
        lines: dict[tuple[str, int], int] = {}
        for _, position, line, row in sorted(entry for group in best.values() for entry in group):
            if (row.world, row.id) in lines:
                other = lines[row.world, row.id]
                cause = f"{row.world} has the state_id {row.id} on line {other} too"
                raise bad_json(self._path, line, f"{cause}; split each crawl on its own")
            lines[row.world, row.id] = line
            self._drawn.add(position)
            yield row

    def lines(self, admit: Callable[[Iterable[Transition]], bool]) -> Iterator[tuple[Part, bytes]]:
        decode = msgspec.json.Decoder(WireRow).decode  # The first reading has checked each row.
        for position, (_, stored) in enumerate(read_records(self._path, Raw)):
            text = bytes(stored)
            if b"\n" in text:
                text = msgspec.json.format(text, indent=0)
            if position in self._drawn:
                yield "test", text + b"\n"
            elif admit([from_wire(decode(text))]):
                yield "train", text + b"\n"

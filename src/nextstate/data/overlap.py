"""How much of a test set some training data holds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from msgspec import Struct

from nextstate.core.formats.registry import kind_of
from nextstate.core.tasks import TaskName
from nextstate.core.transition import Transition
from nextstate.data.exclusion import Exclusion
from nextstate.data.inputs import world_key
from nextstate.data.readers.columns import Layout
from nextstate.data.readers.records import fields_of
from nextstate.data.source import Data, is_export, open_source
from nextstate.data.truths import truth_row
from nextstate.util.display.result import Result
from nextstate.util.display.table import Block, Cell, Table
from nextstate.util.errors import NextstateError
from nextstate.util.files import bad_json
from nextstate.util.files.tables import read_table
from nextstate.util.parallel import check_stop


class OverlapCounts(Struct):
    """Test rows. `same_change` counts dynamic ones that are held under another command only."""

    rows: int = 0
    dynamic: int = 0
    same_prompt: int = 0
    same_change: int = 0


class OverlapResult(Result, frozen=True):
    """The fields of `OverlapCounts`, in all and by world."""

    task: str
    rows: int
    dynamic: int
    same_prompt: int
    same_change: int
    by_game: dict[str, OverlapCounts]

    def blocks(self) -> Iterator[Block]:
        rows: list[list[Cell]] = [
            [game, counts.rows, counts.same_prompt, counts.dynamic, counts.same_change]
            for game, counts in self.by_game.items()
            if counts.same_prompt or counts.same_change
        ]
        if len(self.by_game) > 1 and rows:
            yield Table("overlap", "", "", ("World", "Rows", "Prompt", "Dynamic", "Change"), rows)
        yield (
            f"Task {self.task}: the training data holds the prompts of {self.same_prompt:,} of the "
            f"{self.rows:,} test rows. Of the {self.dynamic:,} dynamic ones, it holds "
            f"{self.same_change:,} more as the same change under another command."
        )


def count_overlap(
    train: Data, test: Iterable[Transition], task: TaskName, layout: Layout
) -> OverlapResult:
    """Count the test rows whose prompt or change the training data holds."""
    rows = list(test)
    held = {world_key(row.world, row.shape): Exclusion(shape=row.shape) for row in rows}
    kinds = set()
    for row in _training_rows(train, task, layout):
        check_stop()
        kinds.add(kind_of(row.shape))
        if exclusion := held.get(world_key(row.world, row.shape)):
            exclusion.add(row)
    if kinds.isdisjoint(kind_of(row.shape) for row in rows):
        raise NextstateError(
            f"The training data has no rows of the test's shape for --task {task}."
        )
    by_game: dict[str, OverlapCounts] = defaultdict(OverlapCounts)
    for row in rows:
        found = held[world_key(row.world, row.shape)].shares(row, task)
        count = by_game[row.world]
        count.rows += 1
        count.dynamic += row.dynamic(task)
        count.same_prompt += found == "prompt"
        count.same_change += found == "change"
    keys = OverlapCounts.__struct_fields__
    totals = {key: sum(getattr(counts, key) for counts in by_game.values()) for key in keys}
    return OverlapResult(task, by_game=dict(by_game), **totals)


def _training_rows(train: Data, task: TaskName, layout: Layout) -> Iterator[Transition]:
    """Those of any source, or of the lines for this task in a file that `export` wrote."""
    path = Path(train).expanduser() if isinstance(train, str | Path) else None
    records = iter(read_table(path) if path and path.is_file() else ())
    first = next(records, None)
    if not (path and first and is_export(first[1])):
        yield from (row for row, _ in open_source(train, layout).rows())
        return
    for line, record in chain([first], records):
        try:
            row, line_task, _ = truth_row(str(fields_of(record)["truth"]))
        except KeyError:
            raise bad_json(path, line, "it has no `truth`: export it again") from None
        except (NextstateError, ValueError, RecursionError) as error:
            raise bad_json(path, line, error) from None
        if line_task == task:
            yield row

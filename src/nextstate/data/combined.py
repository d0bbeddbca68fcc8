"""Several values of `--data` as one source to learn from."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from msgspec import structs

from nextstate.core.formats.base import get_json_based_format
from nextstate.core.formats.registry import kind_of
from nextstate.core.tools.schemas import Schema, schema_name
from nextstate.data.log import Log
from nextstate.data.log_source import LogSource
from nextstate.data.memory import RowsInMemory
from nextstate.data.readers.columns import Layout
from nextstate.data.source import Data, Source, open_source
from nextstate.util.errors import NextstateError
from nextstate.util.files import to_json
from nextstate.util.terminal import tell


def open_sources(several: Sequence[Data], layout: Layout) -> Source:
    """The first must have all of the layout's columns. The others use those that they have.

    They may be empty files, as are the divergences of a simulator that made no mistake.
    """
    several = [several[0], *(data for data in several[1:] if not _is_empty_file(data))]
    if len(several) == 1:
        return open_source(several[0], layout)
    # A key or a path need be in only one of them, which is checked once they are together.
    each = structs.replace(layout, unordered=(), judging=structs.replace(layout.judging, ignore=()))
    parts = [open_source(data, each, lax=at > 0) for at, data in enumerate(several)]
    logs = [part.log for part in parts if part.log]
    path = Path(" + ".join(part.name for part in parts))
    if len(logs) == len(parts):
        return _CombinedLogs(path, logs, layout)
    if logs:
        raise NextstateError(f"--data cannot join logs with rows of games: {path}.")
    rows = (row for part in parts for row in part.training_rows())
    games = open_source((structs.replace(row, id=n) for n, row in enumerate(rows)), layout)
    games.path = path
    return games


def _is_empty_file(data: Data) -> bool:
    if not (isinstance(data, str | Path) and (path := Path(data).expanduser()).is_file()):
        return False
    if is_empty := path.stat().st_size == 0:
        tell(f"Note: {data} is empty.")
    return is_empty


class _CombinedLogs(LogSource):
    """Logs that name no world are of one: that which the others name, if they name only one."""

    def __init__(self, path: Path, logs: Sequence[Log], layout: Layout) -> None:
        named = {world for log in logs if log.names_worlds for world in log.games()}
        unnamed = [world for log in logs if not log.names_worlds for world in log.games()]
        common = next(iter(named if len(named) == 1 else unnamed), "")
        parts = [
            (log, own, own if log.names_worlds else common) for log in logs for own in log.games()
        ]
        _check_alike(parts)
        for log in logs[1:]:  # The first has printed its own.
            for warning in log.warnings:
                tell(f"Warning: {warning}")
        self.path, self._in_memory = path, RowsInMemory(())
        task_ids: dict[tuple[str, str], str] = {}
        self.log = Log(path, enumerate(_lines(parts, task_ids), 1), layout, verbatim=True)
        self.log.task_ids, self.log.tools = task_ids, _schemas(parts)
        self.warnings = [warning for log in logs for warning in log.warnings]
        self.kinds = set(map(kind_of, self.log.shapes.values()))


_Part = tuple[Log, str, str]
"""A log, one of its worlds, and that world's name among all the logs."""


def _check_alike(parts: Sequence[_Part]) -> None:
    first: dict[str, tuple[Path, str]] = {}
    for log, own, world in parts:
        judging = log.judging.get(own)
        replies = " with replies" if judging and judging.judge != "state" else ""
        form = kind_of(log.shape(own)) + replies
        path, wanted = first.setdefault(world, (log.path, form))
        if form != wanted:
            raise NextstateError(
                f"{path} and {log.path} cannot both be of {world}: one is read as {wanted}, and "
                f"the other as {form}."
            )


def _schemas(parts: Sequence[_Part]) -> dict[str, list[Schema]]:
    """A tool keeps the schema of the first log that has one."""
    found: dict[str, dict[str, Schema]] = {}
    for log, own, world in parts:
        for schema in log.tools.get(own, ()):
            found.setdefault(world, {}).setdefault(schema_name(schema), schema)
    return {world: list(schemas.values()) for world, schemas in found.items()}


def _lines(parts: Sequence[_Part], task_ids: dict[tuple[str, str], str]) -> Iterator[bytes]:
    """The rows and episodes, numbered anew. `task_ids` gets the ids under the new names."""
    rows: Counter[str] = Counter()
    episodes = count()
    for log, own, world in parts:
        state_format = get_json_based_format(log.shape(own))
        for path, episode in zip(log.paths(own), episodes, strict=False):
            for step, number in enumerate(path):
                row = log[own, number]
                if task_id := log.task_ids.get((own, row.episode)):
                    task_ids[world, str(episode)] = task_id
                line = state_format.store(row)
                line.world, line.episode, line.state_id = world, str(episode), rows[world]
                line.shape, line.criteria = kind_of(row.shape), row.criteria
                if step and line.history:  # The lines before it are its history.
                    line.history, line.told = None, line.history[-1].get("told")
                rows[world] += 1
                yield to_json(line)

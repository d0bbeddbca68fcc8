"""Choosing the shape of a log's world, and checking the flags that name parts of its states."""

from collections.abc import Iterable
from pathlib import Path

from nextstate.core.formats.registry import kind_of, shape_name, unordered_keys
from nextstate.core.json_values import nested
from nextstate.core.tools.generated import ignored_values
from nextstate.core.tools.replies import reply_value
from nextstate.core.transition import Transition
from nextstate.data.readers.columns import Layout
from nextstate.data.readers.episodes.index import RowError
from nextstate.data.readers.episodes.rows import RowReader
from nextstate.util.errors import NextstateError, unknown


def choose_shape(world: RowReader, layout: Layout) -> str:
    """The shape that the layout names, or else a guess. Raises `RowError` if a row is unfit."""
    guess, wanted = world.index.guess(), layout.shape
    shape = shape_name(wanted or guess, layout.unordered + layout.learned_unordered)
    if shape == "facts" and not world.index.facts.all_text():
        _check_facts(world)
    if shape != "text":
        if guess == "text":
            raise RowError(0, f"the shape {shape} needs `state`: give --columns state=NAME")
        return shape
    first = world.entry(0)
    if first.observation is None and first.next_observation is None:
        raise RowError(0, "the shape text needs `observation` or `next_observation`")
    if not wanted and not isinstance(first.observation, str | None):
        columns = "state=observation"
        if first.next_observation is not None:
            columns += ",next_state=next_observation"
        raise RowError(
            0,
            f"`observation` is not text. If it is the state, give --columns {columns}. To judge it "
            "as text, give --shape text",
        )
    return shape


def _check_facts(world: RowReader) -> None:
    for position in range(len(world.index.offsets)):
        entry = world.entry(position)
        for state in entry.state, entry.next_state:
            facts = isinstance(state, list) and all(isinstance(fact, str) for fact in state)
            if state is not None and not facts:
                raise RowError(position, f"facts are a list of strings, not {state!r:.60}")


def check_ignored(path: Path, rows: Iterable[Transition], layout: Layout) -> None:
    """Refuse a path of `--ignore` that no state and no reply has."""
    wanted = set(layout.judging.ignore)
    for row in rows if wanted else ():
        values = [reply_value(row.format.observation(row.after))]
        if row.format.has_state:
            values.append(row.after.state)
        wanted = {each for each in wanted if not any(ignored_values(v, [each]) for v in values)}
        if not wanted:
            return
    if wanted:
        raise NextstateError(
            f"--ignore: no state and no reply of {path} has {min(wanted)!r}. Give a key, as in "
            "updated_at, or a path, as in /orders/*/id."
        )


def check_unordered(path: Path, rows: Iterable[Transition], layout: Layout) -> None:
    """Refuse an unordered key under which no state has a list."""
    wanted = {*layout.unordered, *unordered_keys([layout.shape or ""])} - {""}
    if not wanted or layout.shape == "text":
        return
    lists: set[str] = set()
    for row in rows:
        if kind_of(row.shape) != "json":
            continue
        reply = reply_value(row.after.observation) if row.criteria else None
        for item in nested([row.before.state, row.after.state, reply]):
            if type(item) is dict:
                lists.update(key for key, value in item.items() if type(value) is list)
        if wanted <= lists:
            return
    key = min(wanted - lists)
    hint = f" {unknown('key', key, sorted(lists))}" if lists else ""
    raise NextstateError(f"--unordered: no state of {path} has a list {key!r}.{hint}")

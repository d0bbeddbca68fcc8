"""The nulls with which Arrow and Parquet give each nested object every key of its column."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nextstate.data.readers.columns import columns_flag
from nextstate.data.readers.records import Row
from nextstate.util.errors import NextstateError
from nextstate.util.files.tables import Cells

_ARGUMENTS = ("arguments", "args", "input", "parameters")


class Padding:
    """Takes padding out of tool calls, and refuses states in which nulls may be either.

    `sample` has the first records as they came, and `parsed` the same with their cells parsed.
    """

    def __init__(
        self,
        sample: Sequence[Row],
        parsed: Sequence[Row],
        present: Mapping[str, str],
        given: Mapping[str, str],
    ) -> None:
        self._given, self._choice = given, given.get("nulls")
        first = sample[0]
        judged = (
            ["state", "next_state"] if "state" in present else ["observation", "next_observation"]
        )
        keys = [key for key in (*judged, "action", "messages") if key in present]
        self._messages = present.get("messages")
        self._nulls = {present[key]: Nulls() for key in keys}
        # pandas prints the lists that it read from Parquet as arrays of objects.
        cells = (row.get(name) for row in sample for name in self._nulls)
        self._printed = any(isinstance(cell, str) and "dtype=object" in cell for cell in cells)
        self._arrow = self._printed or (isinstance(first, Cells) and first.arrow)
        self._table = self._arrow or (isinstance(first, Cells) and not first.delimiter)
        if self._table:
            return
        for row in parsed:
            for name, nulls in self._nulls.items():
                if not self._is_call(name, row.get(name)):
                    nulls.add(row.get(name))

    def removed(self, cells: Row, row: Row) -> Row:
        """A parsed row without the nulls that are known to be padding."""
        if self._choice == "absent":
            return row | {name: without_nulls(row[name]) for name in self._nulls if name in row}
        if self._choice or not self._table:
            return row
        for name, nulls in self._nulls.items():
            if name not in row or (isinstance(cells[name], str) and not self._printed):
                continue  # JSON text is as it was written.
            if self._is_call(name, row[name]):
                row = row | {name: without_nulls(row[name])}
            else:
                nulls.add(row[name])
        return row

    def check(self, path: Path) -> list[str]:
        """Once all rows are there, refuse a table that may be padded. Other files get a warning."""
        places = [place for name, own in self._nulls.items() for place in own.ambiguous_keys(name)]
        uniform = self._arrow or all(nulls.all_uniform() for nulls in self._nulls.values())
        if self._choice or not (places and uniform):
            return []
        absent, real = (
            columns_flag({**self._given, "nulls": choice}) for choice in ("absent", "real")
        )
        cause = (
            f"In {path}, `{places[0]}` is null in some objects. Parquet, Arrow and the tools that "
            "use them give each object every key of its column, with null for those that it "
            f"lacked. If the nulls stand for such keys, give {absent}; if they are real, {real}. "
            "If there are both, use the original file, or save each value with json.dumps first."
        )
        if self._table:
            raise NextstateError(cause)
        # A list of unlike things that all have the same keys is seldom written by anything else.
        listed = {place.partition("[]")[2] for place in places} - {""}
        return [cause] if len(listed) > 1 else []

    def _is_call(self, name: str, value: object) -> bool:
        """To a tool, an argument that is null is one that was not given."""
        call = isinstance(value, dict) and "name" in value and any(k in value for k in _ARGUMENTS)
        return call or name == self._messages


def without_nulls(value: object) -> object:
    """A copy in which no object has a null. Lists keep theirs."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def is_padded_chat(messages: object) -> bool:
    """Whether a user's message, or a block of text, has the keys of a call too."""
    if not isinstance(messages, list):
        return False
    parts = []
    for message in messages:
        if isinstance(message, dict) and message.get("role") == "user":
            parts.append(message)
            if isinstance(message.get("content"), list):
                parts += [block for block in message["content"] if isinstance(block, dict)]
    return any(
        key in part and part[key] is None for part in parts for key in ("tool_calls", "input")
    )


@dataclass
class Nulls:
    """The values at one place in a column. Padding leaves a key null in some objects only."""

    null: bool = False
    filled: bool = False
    uniform: bool = True
    keys: dict[object, "Nulls"] = field(default_factory=dict)
    items: "Nulls | None" = None

    def add(self, value: object) -> None:
        if value is None:
            self.null = True
            return
        if isinstance(value, dict) and self.uniform:
            if not self.filled:
                self.keys = {key: Nulls() for key in value}
            self.uniform = self.keys.keys() == value.keys()
            if self.uniform:
                for key, place in self.keys.items():
                    place.add(value[key])
        elif isinstance(value, list) and value and not isinstance(value[0], str | int | float):
            self.items = self.items or Nulls()
            for item in value:
                self.items.add(item)
        self.filled = True

    def all_uniform(self) -> bool:
        """Whether the objects at each place have the same keys, as after padding."""
        inner = [*self.keys.values(), *filter(None, [self.items])]
        return self.uniform and all(place.all_uniform() for place in inner)

    def ambiguous_keys(self, path: str) -> Iterator[str]:
        """The keys whose nulls may be padding."""
        if self.uniform:
            for key, place in self.keys.items():
                if place.null and place.filled:
                    yield f"{path}.{key}"
                yield from place.ambiguous_keys(f"{path}.{key}")
        if self.items:
            yield from self.items.ambiguous_keys(f"{path}[]")

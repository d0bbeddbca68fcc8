"""From the cells of CSV or Parquet to JSON values."""

import ast
import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

from nextstate.files.tables import Cells
from nextstate.state.reading.literals import nested

_TEXTS = ("world", "episode", "task", "observation", "next_observation")
_STATES = ("state", "next_state", "messages")
_SAMPLE = 200


def parsed(
    rows: Iterator[tuple[int, Cells]], found: Mapping[str, str]
) -> Iterator[tuple[int, dict[str, Any] | ValueError]]:
    """Rows with their cells parsed, or with what is wrong. `found` places our keys.

    A text may be written bare, or as JSON. Its column tells which, as the cell `"Hi"` cannot.
    """
    sample = list(islice(rows, _SAMPLE))
    quoted = {name for name in found.values() if _all_quoted(row.get(name) for _, row in sample)}
    actions = (row.get(found.get("action", "")) for _, row in sample)
    worded = any(isinstance(cell, str) and _value("", cell) == cell for cell in actions)
    for line, row in chain(sample, rows):
        values = dict(row)
        try:
            for key, name in found.items():
                if isinstance(cell := row.get(name), str):
                    bare = key in _TEXTS or (
                        key == "action" and bool(cell) and (worded or not row.all_text)
                    )
                    cell = cell.strip() if key in ("world", "episode") else cell
                    values[name] = cell if bare and name not in quoted else _value(key, cell)
        except ValueError as error:
            yield line, error
        else:
            yield line, values


def padded(rows: Iterable[Cells], names: Iterable[str]) -> bool:
    """Whether some nested columns hold nulls, which may be Arrow's filling."""
    states = [row.get(name) for row in rows for name in names]
    return any(isinstance(item, dict) and None in item.values() for item in nested(states))


def _all_quoted(cells: Iterable[Any]) -> bool:
    texts = [cell for cell in cells if isinstance(cell, str) and cell not in ("", "null")]
    return bool(texts) and all(t[0] == '"' and _value("", t) not in (t, None) for t in texts)


def _value(key: str, cell: str) -> Any:
    """JSON, or a list or a dict as Python prints it, which pandas does; or else the text itself."""
    if not (text := cell.strip()):
        return None
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError(f"`{key}` is nested too deeply") from None
    except ValueError as error:
        if text[0] not in "[{(":
            return {"True": True, "False": False}.get(text, cell)
        try:
            return ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if key in _STATES and text[0] != "(":
                raise ValueError(
                    f"the cell of `{key}` is not JSON ({error}): {text!r:.60}. Write it with "
                    "json.dumps"
                ) from None
            return cell

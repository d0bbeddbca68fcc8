"""Split JSON Lines, or one JSON array, into the text of each record, without holding them all."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from nextstate.util.errors import NextstateError
from nextstate.util.files.text import AS_JSON_LINES, CONVERT, MAX_RECORD, bad_json

_CSV = re.compile(r"[\s\ufeff]*+(?!\[)[^{]*[,;|\t]")
_NOT_LINES = re.compile(r"[\s\ufeff]*(\[|\{\s*\n)")
_LISTS_IN_LINES = re.compile(r"\ufeff?\[ ?\{.*\} ?\] *\n\s*\[")
_GAP = re.compile(r"[\s,\ufeff]*")
_PANDAS_ORIENTS = {
    "index": r'\{"\d+":\{',
    "columns": r'\{"[^"]*":\{"\d+":',
    "split": r'\{"columns":\[',
    "table": r'\{"schema":\{"fields":',
    "values": r"\[[^\[\]{]",
}
"""How the first record starts, without spaces, if pandas wrote a whole table in that layout."""
_START_SIZE = 4096


def peek_start(lines: Iterator[str]) -> tuple[str, Iterator[str]]:
    """Enough of a text to tell its form, and all its lines again."""
    head = _take(lines, _START_SIZE)
    head += _take(lines, 1)
    return "".join(head), chain(head, lines)


def looks_like_csv(start: str) -> bool:
    """By the start of a text."""
    return bool(_CSV.match(start[:_START_SIZE]))


def split_records(path: Path, lines: Iterator[str]) -> Iterator[tuple[int, str]]:
    """The text of each record, with its line."""
    start, lines = peek_start(lines)
    if looks_like_csv(start):
        raise NextstateError(f"{path} looks like CSV, not JSON. {CONVERT}")
    if _NOT_LINES.match(start) and not _LISTS_IN_LINES.match(start):
        yield from _split_values(path, lines)
        return
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_RECORD:
            raise too_large(path, number, line)
        # Files joined with `cat` can have a byte-order mark at the start of any line.
        if record := line.lstrip("\ufeff").strip():
            yield number, record


def too_large(path: Path, line: int, record: str) -> NextstateError:
    """The error for a record past `MAX_RECORD`."""
    cause = f"the record is larger than the limit of {MAX_RECORD >> 20} MB"
    return bad_json(path, line, pandas_hint(record) or cause)


def pandas_hint(record: str) -> str | None:
    """The cause and the fix, if what should be one record is a whole table of pandas."""
    start = "".join(record[:_START_SIZE].split())
    for orient, pattern in _PANDAS_ORIENTS.items():
        if re.match(pattern, start):
            default = ", its default" if orient == "columns" else ""
            return (
                f'this looks like a table that pandas saved with orient="{orient}"{default}, and '
                f"not one record a line. Save it with {AS_JSON_LINES}"
            )
    return None


def _split_values(path: Path, lines: Iterator[str]) -> Iterator[tuple[int, str]]:
    """The items of one array, or indented objects one after another.

    The standard decoder finds each one's end. ijson gives no lines, and refuses Python's NaN.
    """
    decode = json.JSONDecoder().raw_decode
    text = "".join(_take(lines, _START_SIZE))
    in_array = bool(re.match(r"[\s\ufeff]*\[", text))
    start = text.index("[") + 1 if in_array else 0
    line = 1 + text.count("\n", 0, start)
    while True:
        gap = _GAP.match(text, start)
        assert gap
        line += text.count("\n", start, gap.end())
        start = gap.end()
        if in_array and text.startswith("]", start):
            start, in_array = start + 1, False
            continue
        try:
            _, end = decode(text, start)
        except json.JSONDecodeError as error:
            if error.msg.startswith("Unterminated") or len(text) - error.pos < 16:
                if len(text) - start > MAX_RECORD:
                    raise too_large(path, line, text[start:]) from None
                if more := _take(lines, 2**20):
                    text, start = text[start:] + "".join(more), 0
                    continue
            if start < len(text):
                line += text.count("\n", start, error.pos)
                raise bad_json(path, line, f"JSON is malformed: {error.msg}") from None
            break
        except (RecursionError, ValueError) as error:
            raise bad_json(path, line, error) from None
        if end - start > MAX_RECORD:
            raise too_large(path, line, text[start:end])
        yield line, text[start:end]
        line += text.count("\n", start, end)
        start = end
    if in_array:
        raise bad_json(path, line, "the JSON array is never closed; the file is cut short")


def _take(lines: Iterator[str], size: int) -> list[str]:
    """The next lines, until they hold `size` characters."""
    taken = []
    for line in lines:
        taken.append(line)
        size -= len(line)
        if size <= 0:
            break
    return taken

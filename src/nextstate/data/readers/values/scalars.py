"""Names, numbers, flags and times, as people and tables write them."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, tzinfo
from typing import Any

from nextstate.core.actions import action_text

MIN_TIMESTAMP = 1e8
"""A number from here up is a time since 1970, and counts no steps."""

_FLAGS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "1,0", "wahr", "vrai"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "0,0", "falsch", "faux"], False),
}
_UTC = re.compile(r"\s*(?:UTC|GMT)(?=[-+]|\Z)")
_DATE = re.compile(r"\s*(\d\d?)([-./])(\d\d?)\2\d{2,4}\b")
_CLOCK = re.compile(r"\d:\d\d")
_DURATION = re.compile(r"(?:(\d+) days?,? )?(\d+):(\d\d):(\d\d(?:\.\d+)?)")


def as_name(value: Any) -> str | None:
    """Text for an id. Tables turn whole numbers into floats."""
    whole = type(value) is float and value.is_integer()
    return None if is_blank(value) else action_text(int(value) if whole else value)


def is_blank(value: object) -> bool:
    """Whether a cell is empty, which pandas spells NaN."""
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or (isinstance(value, str) and not value)


def is_id(value: object) -> bool:
    """Whether a cell could name an episode."""
    return not isinstance(value, dict | list | bool)


def filled_cells(rows: Iterable[Mapping[str, object]], name: str) -> list[object]:
    return [row[name] for row in rows if not is_blank(row.get(name))]


def as_flag(column: str, value: object) -> bool | None:
    """True or false, or None for an empty cell. Raises `ValueError`."""
    if type(value) is bool:
        return value
    if is_blank(value):
        return None
    if (flag := _FLAGS.get(str(value).strip().lower())) is None:
        raise ValueError(f"`{column}` must be true or false, not {value!r:.40}")
    return flag


def as_number(column: str, value: Any) -> float:
    """Raises `ValueError` unless it is finite."""
    try:
        if not isinstance(value, bool) and math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"`{column}` must be a finite number, not {value!r:.40}")


class TimeParser:
    """Reads a column of numbers or times. Its `sample` shows whether dates begin with the day."""

    def __init__(self, column: str, sample: Iterable[object]) -> None:
        self.column = column
        dates = filter(None, (_DATE.match(value) for value in sample if isinstance(value, str)))
        self._day_first = any(found[2] == "." or int(found[1]) > 12 for found in dates)

    def __call__(self, value: object, zone: tzinfo | None = UTC) -> float:
        """A number as it is, or a time in seconds. Raises `ValueError`.

        `zone` is for a time that names none. In None, the machine's own, clocks that go forward
        would put an hour's times out of order.
        """
        if isinstance(value, date):
            value = value.isoformat()
        if not isinstance(value, str):
            return as_number(self.column, value)
        try:
            return _seconds(datetime.fromisoformat(_UTC.sub(_zone, value.strip())), zone)
        except ValueError:
            pass
        if found := _DURATION.fullmatch(value.strip()):
            days, hours, minutes, seconds = map(float, found.groups("0"))
            return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
        if _CLOCK.search(value) or _DATE.match(value):
            return _seconds(self._written_out(value), zone)
        return as_number(self.column, value)

    def _written_out(self, text: str) -> datetime:
        from dateutil.parser import parse  # type: ignore[import-untyped]

        found = _DATE.match(text)
        if found and int(found[3 if self._day_first else 1]) > 12:
            raise ValueError(
                f"in `{self.column}`, {text!r:.40} has its day where earlier dates may have their "
                "month. Write the dates as 2024-03-31"
            )
        try:
            day_first = bool(found) and self._day_first
            moment: datetime = parse(text, default=datetime(2000, 1, 1), dayfirst=day_first)
        except (ValueError, OverflowError):
            raise ValueError(f"`{self.column}` must be a time, not {text!r:.40}") from None
        return moment


def _seconds(moment: datetime, zone: tzinfo | None) -> float:
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()


def _zone(found: re.Match[str]) -> str:
    return "Z" if found.end() == len(found.string) else ""


def as_times(column: str, cells: Sequence[object]) -> list[float] | None:
    """A column's numbers or times, or None if it holds anything else."""
    try:
        return list(map(TimeParser(column, cells), cells))
    except ValueError:
        return None

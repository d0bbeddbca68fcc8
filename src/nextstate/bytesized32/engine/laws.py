"""Laws: values that a game declares once, for its mechanics and its rules. A twin alters them."""

import math
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

V = TypeVar("V", bool, int, float, str)

RESERVED = "altered", "renamed"
DECLARING: set[str] = set()
"""The modules that have declared a law."""


class GameLaw(NamedTuple):
    """See `law`."""

    name: str
    value: Any
    altered: Any
    about: str
    choices: tuple[Any, ...]
    in_state: bool

    def parse(self, text: str) -> Any:
        """A value as a user types it. Raises `ValueError`, which says what would fit."""
        if self.choices:
            named = {spelt(choice).lower(): choice for choice in self.choices}
            if text.lower() not in named:
                raise ValueError(f"one of {', '.join(map(spelt, self.choices))}")
            return named[text.lower()]
        whole = type(self.value) is int
        pattern = r"[-+]?[0-9]{1,9}" + r"(\.[0-9]{1,9})?" * (not whole)
        if not re.fullmatch(pattern, text):
            raise ValueError("a whole number" if whole else "a number")
        return type(self.value)(text)


_drafting: ContextVar[tuple[Mapping[str, Any], list[GameLaw]] | None] = ContextVar(
    "drafting", default=None
)


def law(
    name: str,
    value: V,
    altered: V,
    about: str,
    *,
    choices: Sequence[V] = (),
    in_state: bool = False,
) -> V:
    """Declare a law at the top of a game's file, and get its value.

    That is `value`, unless the file is being run again for a twin. `altered` is the value in the
    altered twin, and a user can choose any other number, or one of further `choices`. A law that
    also shows `in_state` is left alone by that twin, since a simulator could read it off there.
    """
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", name) or name in RESERVED:
        raise ValueError(f"a law's name is made of a-z, 0-9, - and _, unlike {name!r}")
    if type(value) not in (bool, int, float, str) or type(altered) is not type(value):
        raise TypeError(f"both values of {name} must be of one type: bool, int, float or str")
    if value == altered or any(
        isinstance(v, float) and not math.isfinite(v) for v in (value, altered)
    ):
        raise ValueError(f"the values of {name} must differ, and be finite")
    DECLARING.add(sys._getframe(1).f_globals.get("__name__", ""))
    if (draft := _drafting.get()) is None:
        return value
    listed = choices or isinstance(value, bool | str)
    options = tuple(dict.fromkeys((value, altered, *choices))) if listed else ()
    draft[1].append(GameLaw(name, value, altered, about, options, in_state))
    chosen: V = draft[0].get(name, value)
    return chosen


def times(factor: float) -> str:
    """For rules: "3 times " before a quantity that a law multiplies, and nothing for 1."""
    return "" if factor == 1 else f"{factor:g} times "


def spelt(value: Any) -> str:
    """A law's value as it is typed."""
    return str(value).lower() if isinstance(value, bool) else str(value)


@contextmanager
def drafting(values: Mapping[str, Any]) -> Iterator[list[GameLaw]]:
    """In this block `law` gives these values, and each law that is declared joins the list."""
    declared: list[GameLaw] = []
    token = _drafting.set((values, declared))
    try:
        yield declared
    finally:
        _drafting.reset(token)

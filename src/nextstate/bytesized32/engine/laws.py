"""Laws: values that a game declares once, for its mechanics and its rules. A twin alters them."""

import math
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

LawValue = bool | int | float | str
V = TypeVar("V", bool, int, float, str)

DECLARING: set[str] = set()
"""The modules that have declared a law."""


class GameLaw(NamedTuple):
    """See `law`."""

    name: str
    value: LawValue
    altered: LawValue
    about: str
    choices: tuple[LawValue, ...]
    in_state: bool

    def parse(self, text: str) -> LawValue:
        """A value as a user types it. Raises `ValueError`, which says what would fit."""
        if self.choices:
            named = {law_text(choice).lower(): choice for choice in self.choices}
            if text.lower() not in named:
                raise ValueError(f"one of {', '.join(map(law_text, self.choices))}")
            return named[text.lower()]
        whole = type(self.value) is int
        pattern = r"[-+]?[0-9]{1,9}" if whole else r"[-+]?[0-9]{1,9}(\.[0-9]{1,9})?"
        if not re.fullmatch(pattern, text):
            raise ValueError("a whole number" if whole else "a number")
        return int(text) if whole else float(text)


_overrides: ContextVar[tuple[Mapping[str, Any], list[GameLaw]] | None] = ContextVar(
    "overrides", default=None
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
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", name) or name in ("altered", "renamed"):
        raise ValueError(f"a law's name is made of a-z, 0-9, - and _, unlike {name!r}")
    if type(value) not in (bool, int, float, str) or type(altered) is not type(value):
        raise TypeError(f"both values of {name} must be of one type: bool, int, float or str")
    if value == altered or any(
        isinstance(v, float) and not math.isfinite(v) for v in (value, altered)
    ):
        raise ValueError(f"the values of {name} must differ, and be finite")
    DECLARING.add(sys._getframe(1).f_globals.get("__name__", ""))
    if (overrides := _overrides.get()) is None:
        return value
    values, declared = overrides
    options: tuple[LawValue, ...] = ()
    if choices or isinstance(value, bool | str):
        options = tuple(dict.fromkeys((value, altered, *choices)))
    declared.append(GameLaw(name, value, altered, about, options, in_state))
    chosen: V = values.get(name, value)
    return chosen


def times(factor: float) -> str:
    """For rules: "3 times " before a quantity that a law multiplies, and nothing for 1."""
    return "" if factor == 1 else f"{factor:g} times "


def law_text(value: LawValue) -> str:
    """A law's value as it is typed."""
    return str(value).lower() if isinstance(value, bool) else str(value)


@contextmanager
def overriding_laws(values: Mapping[str, LawValue]) -> Iterator[list[GameLaw]]:
    """In this block `law` gives these values, and each law that is declared joins the list."""
    declared: list[GameLaw] = []
    token = _overrides.set((values, declared))
    try:
        yield declared
    finally:
        _overrides.reset(token)

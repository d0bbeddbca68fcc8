"""How a simulator is set up."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nextstate.errors import NextstateError
from nextstate.models.base import ModelOptions


class SimulatorOptions(ModelOptions, frozen=True, kw_only=True):
    """The model's options, what replaces parts of our prompt, and a learned model's fallback."""

    template: str | Path | None = None
    examples: str | Path | None = None
    fallback: Any = None

    @classmethod
    def from_flags(
        cls,
        param: Mapping[str, Any] | Sequence[str] | str | None = None,
        no_cache: bool = False,
        price: str | Sequence[float] | None = None,
        **others: Any,
    ) -> "SimulatorOptions":
        """From the command line's flags, or the keywords of the same names."""
        for name, value in others.items():
            if isinstance(value, float) and not math.isfinite(value):
                raise NextstateError(f"--{name.replace('_', '-')} must be a finite number.")
        pairs = [param] if isinstance(param, str) else param or ()
        params = dict(pairs if isinstance(pairs, Mapping) else map(_parameter, pairs))
        price = ",".join(map(str, price)) if isinstance(price, tuple | list) else price
        return cls(params=params, cache=not no_cache, price=price and str(price), **others)  # type: ignore[arg-type]


FLAGS: dict[str, Any] = {
    {"params": "param", "cache": "no_cache"}.get(name, name): None
    for name in SimulatorOptions.__struct_fields__
} | dict.fromkeys(("no_cache", "allow_mixed", "batch"), False)
"""Each with its default."""


def _parameter(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise NextstateError(f"--param takes NAME=VALUE, not {text!r}.")
    try:
        return name, json.loads(value, parse_constant=str)
    except (ValueError, RecursionError):
        return name, value

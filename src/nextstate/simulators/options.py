"""How a simulator is set up."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nextstate.models.base import ModelOptions
from nextstate.util.errors import NextstateError

_POSITIVE = (
    "max_tokens", "concurrency", "requests_per_minute", "tokens_per_minute", "timeout", "threads"
)  # fmt: skip


class SimulatorOptions(ModelOptions, frozen=True, kw_only=True):
    """The model's options, how it is prompted, and a learned model's fallback."""

    template: str | Path | None = None
    examples: str | Path | Sequence[Any] | None = None
    shots: int | None = None
    history: int | None = None
    reason: bool = False
    votes: int | None = None
    phases: bool = False
    method: Any = None
    fallback: Any = None

    def __post_init__(self) -> None:
        for name in (*_POSITIVE, "temperature", "max_cost"):
            value, least = getattr(self, name), "above 0" if name in _POSITIVE else "of 0 or more"
            fits = isinstance(value, int | float) and 0 <= value < math.inf
            if value is not None and not (fits and (value or name not in _POSITIVE)):
                flag = name.replace("_", "-")
                raise NextstateError(f"--{flag} must be a finite number {least}, not {value!r}.")
        for name, lowest in (("shots", 0), ("history", 1), ("votes", 1)):
            if (value := getattr(self, name)) is not None and not (
                type(value) is int and value >= lowest
            ):
                raise NextstateError(
                    f"--{name} must be a whole number of at least {lowest}, not {value!r}."
                )
        if (self.concurrency or 0) > 1024:
            raise NextstateError("--concurrency must be at most 1024.")
        if (self.votes or 0) > 100:
            raise NextstateError("--votes must be at most 100.")
        if self.votes and self.temperature == 0:
            raise NextstateError(
                "--votes needs samples that can differ: leave out --temperature 0."
            )
        for flag in ("batch", "ray") if self.methods else ():
            if getattr(self, flag):
                raise NextstateError(
                    f"--{flag} needs all prompts at once, and {self.methods[0]} sends a row's one "
                    f"after another. Leave out --{flag}."
                )

    @property
    def methods(self) -> list[str]:
        """The flags in use that answer a query with several requests."""
        used = {"--votes": self.votes, "--phases": self.phases, "--method": self.method is not None}
        return [flag for flag in used if used[flag]]

    @property
    def may_sample(self) -> bool:
        return bool(self.votes) or self.method is not None

    @classmethod
    def from_flags(
        cls,
        param: Mapping[str, Any] | Sequence[str] | str | None = None,
        no_cache: bool | None = None,
        price: str | Sequence[float] | None = None,
        **others: Any,
    ) -> "SimulatorOptions":
        """From the command line's flags, or the keywords of the same names."""
        pairs = [param] if isinstance(param, str) else param or ()
        params = dict(pairs if isinstance(pairs, Mapping) else map(_parameter, pairs))
        price = ",".join(map(str, price)) if isinstance(price, tuple | list) else price
        text = None if price is None else str(price)
        cache = None if no_cache is None else not no_cache
        return cls(params=params, cache=cache, price=text, **others)


FLAGS: dict[str, Any] = {
    {"params": "param", "cache": "no_cache"}.get(name, name): None
    for name in SimulatorOptions.__struct_fields__
} | dict.fromkeys(("allow_mixed", "batch", "reason", "phases"), False)
"""Each with its default."""


def _parameter(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise NextstateError(f"--param takes NAME=VALUE, not {text!r}.")
    try:
        return name, json.loads(value, parse_constant=str)
    except (ValueError, RecursionError):
        return name, value

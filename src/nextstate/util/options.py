"""How an option is declared: as `Annotated[TYPE, Option(...)]`, on a parameter or a field.

The command line, its help and the checks of Python keywords are all made from that declaration.
"""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import get_args

from msgspec import Struct

from nextstate.util.errors import NextstateError


class Scope(Struct, frozen=True):
    """The kinds of simulator that take an option, and what a message calls them."""

    kinds: tuple[str, ...]
    description: str


class Option(Struct, frozen=True):
    """What there is to say of an option, beside its name, type and default."""

    help: str
    metavar: str | None = None
    positional: bool = False
    repeatable: bool = False
    section: str | None = None
    """The heading that it is under in `--help`."""
    spelling: str | None = None
    """Its flags on the command line, where those are not just its name."""
    path: bool = False
    """Whether a text names a file or a folder, and so becomes a `Path`."""
    at_least: int | None = None
    at_most: int | None = None
    above: int | None = None
    below: int | None = None
    needs: str | None = None
    """Another option, without which this one would do nothing."""
    excludes: tuple[str, ...] = ()
    """Other options, beside which this one would do nothing."""
    why: str = ""
    """The reason to give when it is refused."""
    scope: Scope | None = None
    needs_all_prompts: bool = False
    """Whether it works only where all prompts are known before any is answered."""


class Parameter(Struct, frozen=True):
    """A declared option. `annotation` is its type, without the `Option`."""

    name: str
    annotation: object
    default: object
    option: Option

    @classmethod
    def of(cls, name: str, annotated: object, default: object) -> "Parameter":
        annotation, option = get_args(annotated)
        return cls(name, annotation, default, option)

    @property
    def flag(self) -> str:
        """Its name on the command line."""
        if self.option.positional and self.option.metavar:
            return self.option.metavar.strip("[].")
        return "--" + self.name.rstrip("_").replace("_", "-")

    @property
    def scalar_type(self) -> type:
        """What one word of the command line is read as."""
        members = get_args(self.annotation) or (self.annotation,)
        for scalar in (bool, int, float):
            if scalar in members:
                return scalar
        return Path if self.option.path else str

    def is_set(self, value: object) -> bool:
        """Whether a value is other than the default."""
        if value is None or value is self.default:
            return False
        return not (isinstance(value, str | int | float | tuple | dict) and value == self.default)

    def checked(self, value: object) -> object:
        """A value as a `Path` or a built-in number, if it is either. Raises if out of range."""
        if self.option.path and isinstance(value, str | Path):
            return Path(value).expanduser()
        if isinstance(value, Real) and type(value).__module__ != "builtins":  # As NumPy's are.
            value = int(value) if isinstance(value, Integral) else float(value)
        if value is not None and (limits := self._limits()) and not self._in_range(value):
            kind = "whole" if self.scalar_type is int else "finite"
            raise NextstateError(f"{self.flag} must be a {kind} number {limits}, not {value!r}.")
        return value

    def _limits(self) -> str:
        option = self.option
        limits = {
            "of at least": option.at_least,
            "above": option.above,
            "at most": option.at_most,
            "below": option.below,
        }
        return " and ".join(f"{words} {n}" for words, n in limits.items() if n is not None)

    def _in_range(self, value: object) -> bool:
        if isinstance(value, bool) or not isinstance(value, int | float):
            return False
        if isinstance(value, float) and (self.scalar_type is int or not math.isfinite(value)):
            return False
        option = self.option
        return (
            (option.at_least is None or value >= option.at_least)
            and (option.above is None or value > option.above)
            and (option.at_most is None or value <= option.at_most)
            and (option.below is None or value < option.below)
        )


def refusal(parameter: Parameter, complaint: str) -> NextstateError:
    """The error for an option that would do nothing."""
    reason = f": {parameter.option.why}" if parameter.option.why else ""
    return NextstateError(f"{parameter.flag} {complaint}{reason}.")


def check_combination(parameters: Mapping[str, Parameter], values: Mapping[str, object]) -> None:
    """Refuse an option that lacks one that it `needs`, or is beside one that it `excludes`."""
    given = [
        name for name in values if name in parameters and parameters[name].is_set(values[name])
    ]
    for name in given:
        parameter = parameters[name]
        needs = parameter.option.needs
        if needs and needs not in given:
            raise refusal(parameter, f"goes with {parameters[needs].flag}")
        for other in parameter.option.excludes:
            if other in given:
                raise refusal(parameter, f"does not go with {parameters[other].flag}")

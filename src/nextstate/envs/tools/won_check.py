"""Refusing a world's `won` that would judge another episode than the one that it is shown."""

import dis
import inspect
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from enum import Enum
from functools import cache
from logging import Logger
from numbers import Number
from re import Pattern
from types import CodeType, NoneType
from typing import Any

from nextstate.core.environment import Environment
from nextstate.core.step import Step
from nextstate.util.errors import NextstateError

_CONSTANTS = str, bytes, Number, NoneType, Enum, Pattern, date, timedelta, range, Logger
_CONSTRUCTORS = "__init__", "__post_init__"


def check_reads_no_self(name: str, environment: Environment, shown: Step) -> None:
    """Refuse a `won` that reads what may change in `self`.

    A simulator never updates `self`, and real episodes that take turns overwrite it.
    """
    if read := _variables_read(environment, shown):
        raise NextstateError(
            f"The `won` of {name} reads `self.{read[0]}`, which need not belong to the "
            "episode that is judged. Let it read only `at.state` and `at.task_text`. If no start "
            "or call ever changes `self`, say so with `overlaps = True`."
        )


def _variables_read(environment: Environment, at: Step) -> list[str]:
    """Run `won` on a stand-in for `self`. Constants, such as a fixed goal, are left out."""
    kind, read = type(environment), []

    class StandIn:
        def __getattribute__(self, name: str) -> Any:
            found = inspect.getattr_static(environment, name, None)
            is_method = inspect.isfunction(found) or isinstance(found, property)
            if is_method and name not in vars(environment):
                return found.__get__(self, kind)
            value = getattr(environment, name, None)  # A cached property is the instance's now.
            is_of_class = name not in vars(environment) and not inspect.ismemberdescriptor(found)
            if name in _assigned_names(kind) or not (is_of_class or _is_constant(value)):
                read.append(name)
            return getattr(environment, name)

    stand_in: Any = StandIn()
    with suppress(Exception):  # The real call reports it.
        stand_in.won(at)
    return read


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple | frozenset):
        return all(map(_is_constant, value))
    return isinstance(value, _CONSTANTS)


@cache
def _assigned_names(kind: type) -> set[str]:
    """The attributes that any method but a constructor assigns to."""
    members = (pair for base in kind.__mro__ for pair in vars(base).items())
    methods = [own for name, own in members if name not in _CONSTRUCTORS]
    names: set[str] = set()
    for method in methods:  # It grows by the functions that setters and decorators hold.
        if isinstance(method, property):
            methods += method.fget, method.fset
        elif inspect.isfunction(method):
            names.update(_assigned_in(method.__code__))
            with suppress(ValueError):  # An empty cell.
                held = (cell.cell_contents for cell in method.__closure__ or ())
                methods += [f for f in held if inspect.isfunction(f) and f not in methods]
    return names


def _assigned_in(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname == "STORE_ATTR":
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _assigned_in(instruction.argval)

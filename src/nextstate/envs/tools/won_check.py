"""Refusing a world's `won` that would judge another episode than the one that it is shown."""

import dis
import inspect
from contextlib import suppress
from functools import cache
from typing import Any

from nextstate.core.environment import Environment
from nextstate.core.step import Step
from nextstate.util.errors import NextstateError

_IMMUTABLE = str, bytes, int, float, tuple, frozenset, type(None)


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
            is_of_class = name not in vars(environment) and not inspect.ismemberdescriptor(found)
            if is_of_class and (inspect.isfunction(found) or isinstance(found, property)):
                return found.__get__(self, kind)
            is_fixed = is_of_class or isinstance(getattr(environment, name, None), _IMMUTABLE)
            if name in _assigned_names(kind) or not is_fixed:
                read.append(name)
            return getattr(environment, name)

    stand_in: Any = StandIn()
    with suppress(Exception):  # The real call reports it.
        stand_in.won(at)
    return read


@cache
def _assigned_names(kind: type) -> set[str]:
    """The attributes that any method but `__init__` assigns to."""
    members = (pair for base in kind.__mro__ for pair in vars(base).items())
    methods = (own for name, own in members if name != "__init__" and inspect.isfunction(own))
    code = (each for method in methods for each in dis.get_instructions(inspect.unwrap(method)))
    return {each.argval for each in code if each.opname == "STORE_ATTR"}

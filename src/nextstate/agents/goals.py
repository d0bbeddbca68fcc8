"""Refusing a world's `won` that would judge another episode than the one that it is shown."""

import dis
import inspect
from contextlib import suppress
from functools import cache
from typing import Any

from nextstate.core.environment import Environment
from nextstate.core.json_values import plain_copy
from nextstate.core.step import Step
from nextstate.envs.tools.world import ToolWorld
from nextstate.envs.world import World
from nextstate.util.errors import NextstateError

_IMMUTABLE = str, bytes, int, float, tuple, frozenset, type(None)


def check_won(world: World, at: Step | None = None) -> None:
    """Refuse a `won` that reads what may change in `self`, at a step or else at the first start.

    A simulator never updates `self`, and real episodes that take turns overwrite it.
    """
    if not isinstance(world, ToolWorld) or world.tasks or not world.format.has_state:
        return
    if world.overlaps or type(world.environment).won is Environment.won:
        return
    at = at or world.first_step(0)
    shown = at.without_observation_or_memory().replace(state=plain_copy(at.state))
    with world.lock:
        read = _variables_read(world.environment, shown)
    if read:
        raise NextstateError(
            f"The `won` of {world.name} reads `self.{read[0]}`, which need not belong to the "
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

"""The table of shapes."""

from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from nextstate.errors import unknown

if TYPE_CHECKING:
    from nextstate.state.shape import Shape

SHAPES = {"objects": "nextstate.state.objects.shape:Objects"}


@cache
def get_shape(name: str) -> "Shape[Any]":
    """A shape by the name that rows, queries and environments carry."""
    if name not in SHAPES:
        raise unknown("shape", name, SHAPES)
    shape: Shape[Any] = resolve_name(SHAPES[name])()
    return shape

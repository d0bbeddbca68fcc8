"""For each state format, the view of its states and the space of rules that is searched."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from nextstate.core.formats.registry import kind_of
from nextstate.learner.views.base import View
from nextstate.util.errors import NextstateError

if TYPE_CHECKING:
    from nextstate.learner.search.space import SearchSpace

_PARTS = {
    "objects": ("views.objects:ObjectsView", "proposers.spaces:ObjectsSpace"),
    "facts": ("views.facts:FactsView", "proposers.spaces:FactsSpace"),
    "json": ("views.json:JsonView", ""),
    "text": None,
}
"""A format that is not listed counts as JSON. Predicting loads no search space."""


def get_view(shape: str) -> type[View]:
    """The view for a format. Raises `NextstateError` if its states cannot be learned from."""
    view: type[View] = resolve_name(f"nextstate.learner.{_parts(shape)[0]}")
    return view


def has_space(shape: str) -> bool:
    """Whether a format is learned as laws. The view of JSON serves only models of format 2."""
    return bool(_parts(shape)[1])


def get_space(shape: str) -> "SearchSpace":
    """The search space for a format."""
    space: SearchSpace = resolve_name(f"nextstate.learner.{_parts(shape)[1]}")()
    return space


def _parts(shape: str) -> tuple[str, str]:
    parts = _PARTS.get(kind_of(shape), _PARTS["json"])
    if parts is None:
        raise NextstateError(
            "The learner needs states, as facts or JSON, or tool calls, and this log has only "
            "text. If it has states under other names, give --columns state=NAME."
        )
    return parts

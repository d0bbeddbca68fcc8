"""The view of each state format that has laws."""

from nextstate.core.formats.registry import kind_of
from nextstate.learner.language.commands import Grammar
from nextstate.learner.views.base import View
from nextstate.learner.views.facts import FactsView
from nextstate.learner.views.json import JsonView
from nextstate.learner.views.objects import ObjectsView

VIEWS: dict[str, type[View]] = {"objects": ObjectsView, "facts": FactsView, "json": JsonView}


def open_view(shape: str, grammar: Grammar) -> View:
    if kind_of(shape) not in VIEWS:
        raise ValueError(f"states of the shape {shape} have no laws")
    return VIEWS[kind_of(shape)](shape, grammar)

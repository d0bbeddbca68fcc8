"""The view of any JSON value. It serves only models of format 2, which hold laws for JSON."""

from msgspec import UNSET, UnsetType

from nextstate.core.json_values import Json
from nextstate.learner.language.changes import apply
from nextstate.learner.language.commands import Grammar
from nextstate.learner.language.scene import Scene
from nextstate.learner.language.terms import Changes
from nextstate.learner.views.base import Snapshot
from nextstate.learner.views.json_tree import JsonTree
from nextstate.learner.views.steps import StepView

_FIRST_CREATED_UUID = 2**34
"""Above every uuid that `JsonTree` gives out."""


class JsonView(StepView[Json]):
    """Sees a value as the tree of objects that `JsonTree` makes of it."""

    def __init__(self, shape: str, grammar: Grammar) -> None:
        super().__init__(shape, grammar)
        self._tree = JsonTree(grammar, frozenset(shape.partition(":")[2].split(",")))

    def scene(self, state: Json, previous: Json | UnsetType = UNSET) -> Scene:
        return self._tree.scene(state, previous)

    def apply(self, now: Snapshot[Json], changes: Changes) -> Snapshot[Json]:
        scene, _ = apply(now.scene, _FIRST_CREATED_UUID, changes)
        if scene.objects == now.scene.objects:
            return now
        return Snapshot(self._tree.value(scene), scene)

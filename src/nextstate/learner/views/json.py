"""The view of any JSON value."""

from collections.abc import Hashable, Sequence

from msgspec import UNSET, UnsetType

from nextstate.core.json_values import Json
from nextstate.core.transition import Transition
from nextstate.learner.language.changes import apply
from nextstate.learner.language.commands import Grammar
from nextstate.learner.language.scene import Scene
from nextstate.learner.language.terms import Changes
from nextstate.learner.views.base import Snapshot
from nextstate.learner.views.json_tree import JsonTree, find_layout
from nextstate.learner.views.steps import StepView

_FIRST_CREATED_UUID = 2**34
"""Above every uuid that `JsonTree` gives out."""


class JsonView(StepView[Json]):
    """Sees a value as the tree of objects that `JsonTree` makes of it."""

    def __init__(self, shape: str, grammar: Grammar) -> None:
        super().__init__(shape, grammar)
        self._unordered = frozenset(shape.partition(":")[2].split(","))
        self._tree = JsonTree(grammar, self._unordered)

    def find_layout(self, rows: Sequence[Transition[Json]]) -> None:
        self.grammar = find_layout(step.state for row in rows for step in (row.before, row.after))
        self._tree = JsonTree(self.grammar, self._unordered)

    def scene(self, state: Json, previous: Json | UnsetType = UNSET) -> Scene:
        return self._tree.scene(state, previous)

    def apply(self, now: Snapshot[Json], changes: Changes) -> Snapshot[Json]:
        scene, _ = apply(now.scene, _FIRST_CREATED_UUID, changes)
        if scene.objects == now.scene.objects:
            return now
        return Snapshot(self._tree.value(scene), scene)

    def _observed(self, row: Transition[Json], old_key: int, new_key: int) -> tuple[Scene, Scene]:
        before = self._cached(old_key, row.before.state, UNSET)
        if old_key == new_key:
            return before, before
        # The uuids in a scene depend on the state before it.
        return before, self._cached((old_key, new_key), row.after.state, row.before.state)

    def _cached(self, key: Hashable, state: Json, previous: Json | UnsetType) -> Scene:
        if key not in self.scenes:
            scene = self.scenes[key] = self.scene(state, previous)
            scene.objects = self._interned(scene.objects)
        return self.scenes[key]

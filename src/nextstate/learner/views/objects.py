"""The view of a game's `State`, which already is a tree of objects."""

from collections import Counter
from collections.abc import Sequence

from msgspec import structs

from nextstate.core.formats.objects.state import Object, State, shared_between_rows
from nextstate.core.formats.objects.tree import ImpossibleState
from nextstate.core.json_values import Json
from nextstate.core.query import Query
from nextstate.core.step import Progress
from nextstate.core.transition import Transition
from nextstate.learner.language.changes import Example, apply, observe_changes
from nextstate.learner.language.commands import Command, Grammar, induce_grammar
from nextstate.learner.language.scene import Scene
from nextstate.learner.language.terms import Changes
from nextstate.learner.model import GameModel
from nextstate.learner.views.base import LearningView, Observation, Snapshot
from nextstate.util.errors import NextstateError
from nextstate.util.files import to_json

_GRAMMAR_SAMPLE = 3000


class ObjectsView(LearningView[State]):
    """A step has an action, a tick and a scoring, and the state holds the score so far."""

    states_show_wins = True

    def __init__(self, shape: str, grammar: Grammar) -> None:
        super().__init__(shape, grammar)
        self._objects: dict[bytes, Object] = {}
        """Equal objects are shared, so that they can be compared and cached by identity."""
        self._shared = shared_between_rows(
            lambda objects: tuple([self._objects.setdefault(to_json(o), o) for o in objects])
        )
        self._last_start = self._last_end = Scene((), "")

    def command(self, action: Json, scene: Scene) -> Command:
        return self.grammar.parse(str(action), scene)

    def observe(self, row: Transition[State]) -> Observation:
        steps = row.before, row.truth("action"), row.after
        try:
            before, acted, after = (self._observed(step.state) for step in steps)
        except ImpossibleState as error:
            raise NextstateError(f"In row {row.id} of {row.world}: {error}.") from None
        return Observation(
            row.action,
            before,
            acted,
            after,
            scored=after,
            progress=row.before.state.progress,
            next_progress=row.after.state.progress,
            key=(before, row.action, acted),
        )

    def induce_grammar(self, observations: Sequence[Observation]) -> None:
        activity: Counter[str] = Counter()
        for step in observations[:: 1 + len(observations) // _GRAMMAR_SAMPLE]:
            unchanged = set(map(id, step.before.objects))
            for item in step.acted.objects:
                activity[item.type] += id(item) not in unchanged
        distinct = list({str(step.action): step.before for step in observations}.items())
        self.grammar = induce_grammar(distinct[:: 1 + len(distinct) // _GRAMMAR_SAMPLE], activity)

    def annotate(self, model: GameModel) -> GameModel:
        types = {item.type for item in self._objects.values()}
        return structs.replace(model, types=tuple(sorted(types)))

    def start(self, query: Query) -> tuple[Snapshot[State], Progress]:
        self._last_start = self._scene(query.state)
        return Snapshot(query.state, self._last_start), query.state.progress

    def given_next(self, query: Query, start: Snapshot[State]) -> Snapshot[State]:
        return start if query.after is None else Snapshot(query.after, self._scene(query.after))

    def apply(self, now: Snapshot[State], changes: Changes) -> Snapshot[State]:
        scene, next_uuid = apply(now.scene, now.state.next_uuid, changes)
        return Snapshot(State(scene.objects, next_uuid), scene)

    def result(self, query: Query, end: Snapshot[State], progress: Progress) -> State:
        self._last_end = end.scene
        return State(end.scene.objects, end.state.next_uuid, query.state.task_text, progress)

    def _compare(self, before: Scene, after: Scene) -> Example:
        return observe_changes(before, after, Command())

    def _observed(self, state: State) -> Scene:
        objects = self._shared(state.objects)
        if (content := (state.task_text, *map(id, objects))) not in self.scenes:
            self.scenes[content] = Scene(objects, state.task_text)
        return self.scenes[content]

    def _scene(self, state: State) -> Scene:
        """A search asks about the last start again, and a rollout about the last result."""
        for scene in (self._last_start, self._last_end):
            if scene.objects is state.objects and scene.task_text == state.task_text:
                return scene
        return Scene(state.objects, state.task_text)

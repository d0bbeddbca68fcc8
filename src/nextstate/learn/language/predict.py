"""Running a game's learned rules, and saying when they should not be trusted."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from msgspec import structs

from nextstate.learn.language.changes import apply
from nextstate.learn.language.doubts import Doubter
from nextstate.learn.language.laws import Law, Rule, decider
from nextstate.learn.language.model import GameModel, VerbModel
from nextstate.learn.language.terms import Case, Changes
from nextstate.learn.view.commands import Command
from nextstate.learn.view.scene import Scene
from nextstate.state.transition import Query
from nextstate.state.values import Progress, State

_UNKNOWN = VerbModel()


class Forecast(NamedTuple):
    """A prediction, and the reasons to doubt it. Without any, the model is sure."""

    state: State
    doubts: list[str]


class Predictor:
    """Predicts all four tasks for one game."""

    def __init__(self, model: GameModel) -> None:
        self._model = model
        self._doubter = Doubter(model)
        self._last: tuple[Scene, ...] = ()

    def predict(self, query: Query, *, doubting: bool = True) -> Forecast:
        """The state after a query's task. It is quicker without `doubting`."""
        model, doubter, state, task = self._model, self._doubter, query.state, query.task
        start = scene = self._scene(state)
        next_uuid, progress = state.next_uuid, state.progress
        command = model.grammar.parse(query.action, start)
        doubts = [doubter.of_input(start, None if task == "tick" else command)]
        if task in ("full", "action"):
            case = Case(scene, {}, command)
            laws = model.verbs.get(command.verb, _UNKNOWN).laws
            doubts.append(doubter.of_action(case, _run(laws, case)))
            scene, next_uuid = apply(scene, next_uuid, case.new)
        if task in ("full", "tick"):
            case = Case(scene, {})
            doubts.append(doubter.of_tick(case, _run(model.tick, case)))
            scene, next_uuid = apply(scene, next_uuid, case.new)
        if query.after is not None:
            scene, next_uuid = self._scene(query.after), query.after.next_uuid
        if task in ("full", "score"):
            case = scoring_case(start, command, scene, progress)
            doubts.append(doubter.of_scoring(case, _run(model.scoring, case)))
            progress = _progressed(progress, case.new)
        # A rollout asks next about the result, and a search about the same start.
        self._last = (start, scene)
        predicted = State(scene.objects, next_uuid, state.task_text, progress)
        return Forecast(predicted, list(chain(*doubts)) if doubting else [])

    def _scene(self, state: State) -> Scene:
        for scene in self._last:
            if scene.objects is state.objects and scene.task_text == state.task_text:
                return scene
        return Scene(state.objects, state.task_text)


def scoring_case(before: Scene, command: Command, after: Scene, progress: Progress) -> Case:
    """The case for scoring: the scene after the tick, with the command's objects found in it."""
    if command.arguments and after is not before:
        position = {item.uuid: at for at, item in enumerate(after.objects)}
        arguments = [
            None if at is None else position.get(before.objects[at].uuid)
            for at in command.arguments
        ]
        command = Command(command.verb, tuple(arguments), command.words, command.number)
    return Case(after, {}, command, progress, before)


def _run(laws: Sequence[Law], case: Case) -> list[Rule]:
    """Decide a case. Gives the rules that applied."""
    return [law.rules[index] for law in laws for _, index, _ in decider(law)(case, True)]


def _progressed(progress: Progress, changes: Changes) -> Progress:
    if not changes:
        return progress
    new = {slot.key: values[None, None] for slot, values in changes.items()}
    return structs.replace(progress, **new)

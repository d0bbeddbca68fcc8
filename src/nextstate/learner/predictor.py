"""Running a game's learned rules, and saying when they should not be trusted."""

from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec import structs

from nextstate.core.formats.objects.state import State
from nextstate.core.formats.registry import get_format
from nextstate.core.json_values import decode, encode
from nextstate.core.query import Query
from nextstate.core.step import NO_PROGRESS, Progress, Step
from nextstate.learner.language.changes import apply
from nextstate.learner.language.commands import Command
from nextstate.learner.language.laws import Law, Rule, compile_law
from nextstate.learner.language.scene import Scene
from nextstate.learner.language.terms import WORKS, Case, Changes
from nextstate.learner.model import GameModel, VerbModel
from nextstate.learner.uncertainty import UncertaintyCheck
from nextstate.learner.views.steps import StepView

_UNKNOWN = VerbModel()


class Forecast(NamedTuple):
    """A prediction, and the reasons to doubt it. Without any, the model is sure."""

    state: Any
    doubts: list[str]


class Predictor:
    """Predicts all four tasks for one game."""

    def __init__(self, model: GameModel) -> None:
        self._model = model
        self._doubter = UncertaintyCheck(model)
        self._last: tuple[Scene, ...] = ()
        self._view = None if model.shape == "objects" else StepView(model.shape, model.grammar)
        self._latest: tuple[bytes, Scene] | None = None

    def predict(self, query: Query, *, doubting: bool = True) -> Forecast:
        """The state after a query's task. It is quicker without `doubting`."""
        model, doubter, state, task = self._model, self._doubter, query.state, query.task
        if self._view:
            return self._predict_step(self._view, query, doubting)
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

    def _predict_step(self, view: StepView, query: Query, doubting: bool) -> Forecast:
        """A step of a log has one phase, and earns its reward afresh."""
        model, doubter, value, latest = self._model, self._doubter, query.state, self._latest
        text = encode(value)
        if latest is None or latest[0] != text:  # A search asks about one state many times.
            latest = self._latest = text, view.scene(decode(text))
        start = scene = view.widened(value, latest[1], query.action)
        command, progress = view.command(query.action, start), NO_PROGRESS
        doubts = [doubter.of_input(start, command)]
        if query.task != "score":
            case = Case(start, {}, command)
            laws = model.verbs.get(command.verb, _UNKNOWN).laws
            doubts.append(doubter.of_action(case, _run(laws, case)))
            if case.new:
                value, scene = _stepped(view, value, case)
        elif get_format(model.shape).differences("action", Step(value), Step(query.after)):
            value, scene = query.after, view.scene(query.after, value)
        if query.task != "action":
            case = scoring_case(start, command, scene, progress)
            doubts.append(doubter.of_scoring(case, _run(model.scoring, case)))
            progress = _progressed(progress, case.new)
        step = Step(value, progress.score, progress.over, task_text=query.task_text)
        return Forecast(step, list(chain(*doubts)) if doubting else [])

    def _scene(self, state: State) -> Scene:
        for scene in self._last:
            if scene.objects is state.objects and scene.task_text == state.task_text:
                return scene
        return Scene(state.objects, state.task_text)


def scoring_case(before: Scene, command: Command, after: Scene, progress: Progress) -> Case:
    """The case for scoring: the scene after the tick, with the command's objects found in it."""
    if command.arguments and after is not before:
        label = attrgetter("name" if after.relational else "uuid")
        position = {label(item): at for at, item in enumerate(after.objects)}
        arguments = [
            None if at is None else position.get(label(before.objects[at]))
            for at in command.arguments
        ]
        command = command._replace(arguments=tuple(arguments))
    return Case(after, {}, command, progress, before)


def _run(laws: Sequence[Law], case: Case) -> list[Rule]:
    """Decide a case. Gives the rules that applied."""
    applied: list[Rule] = []
    for law in laws:
        applied += [law.rules[index] for _, index, _ in compile_law(law)(case, True)]
        if law.slot == WORKS and WORKS not in case.new:
            break
    return applied


def _stepped(view: StepView, value: Any, case: Case) -> tuple[Any, Scene]:
    """The value and the scene after a case's changes: the very same ones, if none shows."""
    if case.scene.relational:
        gone, new = (
            {
                s.key: [names for _, names in locations]
                for s, locations in case.new.items()
                if s.kind == kind
            }
            for kind in ("remove", "add")
        )
        return view.states.changed(value, case.scene, gone, new)  # type: ignore[no-any-return]
    scene = apply(case.scene, 2**34, case.new)[0]
    same = scene.objects == case.scene.objects
    return (value, case.scene) if same else (view.states.value(scene), scene)


def _progressed(progress: Progress, changes: Changes) -> Progress:
    if not changes:
        return progress
    new = {slot.key: values[None, None] for slot, values in changes.items()}
    return structs.replace(progress, **new)

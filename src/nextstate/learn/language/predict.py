"""Running a game's learned rules, and saying when they should not be trusted."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import structs

from nextstate.learn.language.changes import apply
from nextstate.learn.language.laws import Law, decider
from nextstate.learn.language.model import GameModel, VerbModel
from nextstate.learn.language.terms import BEYOND, Case, Changes
from nextstate.learn.view.commands import NUMBER, OBJECT, Command
from nextstate.learn.view.scene import Scene
from nextstate.state.transition import Query
from nextstate.state.values import Progress, State

LEAST_SUPPORT = 3
"""A rule that training confirmed fewer times than this is doubted."""
MOST_ERRORS = 0.02
"""So is a rule, a verb or a tick that was wrong on more than this share of the training rows."""

_UNKNOWN = VerbModel()


class Forecast(NamedTuple):
    """A prediction, and the reasons to doubt it. Without any, the model is sure."""

    state: State
    doubts: list[str]


class Predictor:
    """Predicts all four tasks for one game."""

    def __init__(self, model: GameModel) -> None:
        self._model = model
        self._types = frozenset(model.types)
        self._last: tuple[Scene, ...] = ()

    def predict(self, query: Query) -> Forecast:
        """The state after a query's task."""
        model, state, task = self._model, query.state, query.task
        doubts: list[str] = []
        start = scene = self._scene(state)
        next_uuid, progress = state.next_uuid, state.progress
        command = model.grammar.parse(query.action, start)
        verb = model.verbs.get(command.verb, _UNKNOWN)
        if not self._types.issuperset([item.type for item in scene.objects]):
            doubts.append("an object is of a type that was never seen")
        if task != "tick":
            doubts += _novelty(verb, command, scene)
        if task in ("full", "action"):
            changes = _run(verb.laws, Case(scene, {}, command), doubts)
            scene, next_uuid = apply(scene, next_uuid, changes)
            if verb.missed > MOST_ERRORS * verb.rows:
                doubts.append("the rules leave some effects of this verb unexplained")
        if task in ("full", "tick"):
            scene, next_uuid = apply(scene, next_uuid, _run(model.tick, Case(scene, {}), doubts))
            if model.missed_ticks > MOST_ERRORS * model.ticks:
                doubts.append("the rules leave some effects of the tick unexplained")
        if query.after is not None:
            scene, next_uuid = self._scene(query.after), query.after.next_uuid
        if task in ("full", "score"):
            changes = _run(model.scoring, scoring_case(start, command, scene, progress), doubts)
            progress = _progressed(progress, changes)
            if verb.missed_scores > MOST_ERRORS * verb.rows:
                doubts.append("the rules leave some scoring after this verb unexplained")
        # A rollout asks next about the result, and a search about the same start.
        self._last = (start, scene)
        return Forecast(State(scene.objects, next_uuid, state.task_text, progress), doubts)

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


def plain_words(command: Command) -> set[str]:
    """A command's words besides its verb, objects and numbers."""
    return set(command.shape()[1:]) - {OBJECT, NUMBER}


def situations(command: Command, scene: Scene) -> Iterator[str]:
    """For each argument: the word after the verb, its type, its holder's type and its flags."""
    for index, at in enumerate(command.arguments):
        if at is not None:
            item, holder = scene.objects[at], scene.holder[at]
            flags = sorted(key for key, value in item.properties.items() if value is True)
            place = "" if holder is None else scene.objects[holder].type
            yield "|".join((str(index), *command.words[0][:1], item.type, place, *flags))


def _run(laws: Sequence[Law], case: Case, doubts: list[str]) -> Changes:
    for law in laws:
        for _, index, _ in decider(law)(case, True):
            rule = law.rules[index]
            if rule.right < LEAST_SUPPORT or rule.wrong > MOST_ERRORS * rule.right:
                doubts.append("a rule that applies has little support, or has exceptions")
    if BEYOND in case.new:
        doubts.append("a change is due that no rule can express")
    return case.new


def _progressed(progress: Progress, changes: Changes) -> Progress:
    if not changes:
        return progress
    new = {slot.key: values[None, None] for slot, values in changes.items()}
    return structs.replace(progress, **new)


def _novelty(verb: VerbModel, command: Command, scene: Scene) -> list[str]:
    if verb is _UNKNOWN:
        return ["the verb was never seen"]
    if any(command.words) and not plain_words(command).issubset(verb.words):
        return ["the command has a word that was never seen with its verb"]
    for index, at in enumerate(command.arguments):
        seen = verb.types[index] if index < len(verb.types) else ()
        if at is not None and scene.objects[at].type not in seen:
            return ["the verb was never seen with an object of this type"]
    if verb.situations is not None and not set(situations(command, scene)) <= set(verb.situations):
        return ["the verb was seldom seen at work, and never in this situation"]
    return []

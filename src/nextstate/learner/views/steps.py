"""What the views of facts and of JSON share."""

import re
from abc import abstractmethod
from collections.abc import Hashable, Iterator

from msgspec import UNSET, UnsetType

from nextstate.core.actions import object_in, verb_of
from nextstate.core.formats.registry import get_format
from nextstate.core.json_values import Json, decode, encode
from nextstate.core.query import Query
from nextstate.core.step import NO_PROGRESS, Progress, S, Step
from nextstate.learner.language.commands import Command, Grammar
from nextstate.learner.language.relations import parse_fact
from nextstate.learner.language.scene import Scene
from nextstate.learner.views.base import Snapshot, View

CALL = re.compile(r"\s*+(?:[^\s()]++\(.*|\(.*)\)\s*+")
"""An action such as `stack(a, b)` or `(stack a b)`."""
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,15})?")


class StepView(View[S]):
    """A step has no tick, and its reward does not depend on earlier rewards."""

    def __init__(self, shape: str, grammar: Grammar) -> None:
        super().__init__(shape, grammar)
        self._recent: dict[Hashable, Scene] = {}
        """A search asks about the last start again, and a rollout about the last result."""

    @abstractmethod
    def scene(self, state: S, previous: S | UnsetType = UNSET) -> Scene:
        """The scene of a state. Its objects keep the identities that they had in `previous`."""

    def _key(self, state: S) -> Hashable:
        """Equal for states that have the same scene."""
        return encode(state)

    def _with_arguments(self, scene: Scene, action: Json) -> Scene:
        """The scene, with any objects that only the action mentions."""
        return scene

    def command(self, action: Json, scene: Scene) -> Command:
        """An action is a sentence, a call such as `stack(a, b)`, or JSON such as a tool call."""
        if isinstance(action, str) and action.startswith("{"):
            if (call := object_in(action)) is None:
                return Command(action)
            action = call
        if not isinstance(action, str):
            return _call(verb_of(action), dict(_fields(action)), scene)
        if CALL.fullmatch(action):
            relation, names = parse_fact(action)
            fields = {f"argument {at}": _value(name, scene) for at, name in enumerate(names, 1)}
            return _call(relation.lstrip("("), fields, scene)
        command = self.grammar.parse(" ".join(action.split()), scene)
        if command.verb in self.grammar.by_form:
            return command._replace(verb=" ".join(command.form()))
        return command

    def start(self, query: Query) -> tuple[Snapshot[S], Progress]:
        key = self._key(query.state)
        scene = self._recent.get(key) or self.scene(decode(encode(query.state)))
        self._recent = {key: scene}
        return Snapshot(query.state, self._with_arguments(scene, query.action)), NO_PROGRESS

    def given_next(self, query: Query, start: Snapshot[S]) -> Snapshot[S]:
        if get_format(self.shape).differences("action", Step(start.state), Step(query.after)):
            return Snapshot(query.after, self.scene(query.after, start.state))
        return start

    def result(self, query: Query, end: Snapshot[S], progress: Progress) -> Step[S]:
        return Step(end.state, progress.score, progress.over, task_text=query.task_text)


def _call(verb: str, fields: dict[str, Json], scene: Scene) -> Command:
    named = [scene.first[v] for v in fields.values() if isinstance(v, str) and v in scene.first]
    return Command(verb, tuple(named), words=((),) * (len(named) + 1), fields=fields)


def _value(word: str, scene: Scene) -> Json:
    """An argument of a call: a number, unless an object has that name."""
    if word not in scene.first and _NUMBER.fullmatch(word):
        return float(word) if "." in word else int(word)
    return word


def _fields(action: Json, path: str = "") -> Iterator[tuple[str, Json]]:
    """The leaves of a JSON action, by their dotted paths."""
    if isinstance(action, dict):
        for key in sorted(action):
            yield from _fields(action[key], f"{path}.{key}" if path else key)
    elif isinstance(action, list) and not path:
        yield from ((f"[{at}]", part) for at, part in enumerate(action))
    else:
        yield path or "value", action

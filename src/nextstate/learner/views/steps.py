"""What the learner sees of the states and actions of a log or a live world."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import UNSET

from nextstate.core.actions import verb_of
from nextstate.learner.language.commands import Command, Grammar
from nextstate.learner.language.scene import Scene
from nextstate.learner.views.facts import FactView, parse_fact
from nextstate.learner.views.json import JsonView

_CALL = re.compile(r"\s*+(?:[^\s()]++\(.*|\(.*)\)\s*+")
_MOST_FORMS = 16


class StepView:
    """For states of facts or of JSON."""

    def __init__(self, shape: str, grammar: Grammar) -> None:
        kind, _, unordered = shape.partition(":")
        self.grammar = grammar
        self.states: Any = (
            FactView(grammar.kinds)
            if kind == "facts"
            else JsonView(grammar, frozenset(unordered.split(",")))
        )

    def scene(self, value: Any, earlier: Any = UNSET) -> Scene:
        """The scene of a state, which may follow an `earlier` one."""
        scene: Scene = self.states.scene(value, earlier)
        return scene

    def widened(self, value: Any, scene: Scene, action: Any) -> Scene:
        """Among facts, what a call names is a thing, even if the state says nothing of it."""
        if (
            isinstance(self.states, FactView)
            and isinstance(action, str)
            and _CALL.fullmatch(action)
        ):
            named = parse_fact(action)[1]
            if not all(name in scene.first for name in named):
                return self.states.scene(value, named=named)
        return scene

    def command(self, action: Any, scene: Scene) -> Command:
        """A sentence, a call such as `stack(a, b)`, or any JSON, such as the call of a tool."""
        if isinstance(action, str) and action.startswith("{"):
            try:
                action = msgspec.json.decode(action)
            except (msgspec.DecodeError, RecursionError):
                return Command(action)
        if not isinstance(action, str):
            return _called(verb_of(action), dict(_leaves(action)), scene)
        if _CALL.fullmatch(action):
            relation, names = parse_fact(action)
            given = {f"argument {at}": _plain(name, scene) for at, name in enumerate(names, 1)}
            return _called(relation.lstrip("("), given, scene)
        command = self.grammar.parse(" ".join(action.split()), scene)
        if command.verb in self.grammar.by_form:
            return command._replace(verb=" ".join(command.shape()))
        return command


def form_verbs(commands: Iterable[Command]) -> tuple[str, ...]:
    """Of commands that work, the verbs with a few forms, which may each do something else."""
    forms = Counter(shape[0] for shape in {command.shape() for command in commands})
    return tuple(sorted(verb for verb, count in forms.items() if 1 < count <= _MOST_FORMS))


def _called(verb: str, fields: dict[str, Any], scene: Scene) -> Command:
    things = [scene.first[v] for v in fields.values() if isinstance(v, str) and v in scene.first]
    return Command(verb, tuple(things), ((),) * (len(things) + 1), None, fields)


def _plain(word: str, scene: Scene) -> Any:
    if word not in scene.first and re.fullmatch(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,15})?", word):
        return msgspec.json.decode(word)
    return word


def _leaves(action: Any, path: str = "") -> Iterable[tuple[str, Any]]:
    if isinstance(action, dict):
        for key in sorted(action):
            yield from _leaves(action[key], f"{path}.{key}" if path else key)
    elif isinstance(action, list) and not path:
        yield from ((f"[{at}]", part) for at, part in enumerate(action))
    else:
        yield path or "value", action

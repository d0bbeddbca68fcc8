"""What a step changed, in lines for a person."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import UNSET

from nextstate.engine.game import Step
from nextstate.state.differences import object_differences, progress_differences
from nextstate.state.values import State


def changes(before: State, step: Step) -> Iterator[str]:
    """One line for each change, marked with the phase that made it."""
    for phase, old, new in (("action", before, step.acted), ("tick", step.acted, step.after)):
        for line in _object_changes(old, new):
            yield f"  {phase:<6} {line}"
    yield from _score_changes(before, step.after)


def predicted_changes(before: State, after: State) -> Iterator[str]:
    """The same for a simulator's step, which has no phases."""
    for line in _object_changes(before, after):
        yield f"  model  {line}"
    yield from _score_changes(before, after)


def _score_changes(before: State, after: State) -> Iterator[str]:
    for change in progress_differences(before.progress, after.progress):
        yield f"  score  {change.key}: {_shown(change.expected)} -> {_shown(change.got)}"


def _object_changes(old: State, new: State) -> Iterator[str]:
    for change in object_differences(old.objects, new.objects):
        if change.kind == "missing":
            yield f"{change.name} is gone"
        elif change.kind == "extra":
            yield f"{change.name} is new"
        elif change.kind == "contains":
            left, came = Counter(change.expected), Counter(change.got)
            moves = [f"- {name}" for name in (left - came).elements()]
            moves += [f"+ {name}" for name in (came - left).elements()]
            yield f"{change.name} contains: {', '.join(moves)}"
        else:
            yield f"{change.name} {change.key}: {_shown(change.expected)} -> {_shown(change.got)}"


def _shown(value: Any) -> str:
    return "absent" if value is UNSET else json.dumps(value, ensure_ascii=False, default=repr)

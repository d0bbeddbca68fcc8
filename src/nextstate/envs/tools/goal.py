"""Whether a state is the one that a task's solution leads to, open values aside."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime

from nextstate.core.formats.json import JsonFormat
from nextstate.core.json_values import encode, walk
from nextstate.core.tools.generated import Shown, generated_values, ignored_values, seconds
from nextstate.core.tools.open_values import Filler
from nextstate.core.tools.replies import tokens
from nextstate.envs.tools.tasks import ToolTask

_ZONES = 15 * 3600
"""The seconds by which a local time may differ from UTC."""

Value = tuple[str, object]
"""A word or a number of a state, after its key."""


def lasting_values(state: object) -> set[Value]:
    """The words and numbers of a state, but for the time now."""
    found: set[Value] = set()
    for _, key, part in walk(state):
        if isinstance(part, dict):
            found.update(("", name) for name in part)
        elif isinstance(part, str):
            found.update((key, word) for word in tokens(part))
        elif isinstance(part, int | float):
            found.add((key, part))
    return {(key, value) for key, value in found if not _is_now(value, key)}


def _is_now(value: object, key: str) -> bool:
    moment = seconds(value, key)
    if moment is None:
        return False
    now = seconds(datetime.now(UTC).isoformat()) if isinstance(value, str) else time.time()
    return now is not None and abs(moment - now) < _ZONES


class Goal:
    """The `state` after a task's solution."""

    def __init__(
        self, task: ToolTask, state: object, comparer: JsonFormat, ignore: Sequence[str]
    ) -> None:
        self._task, self._state, self._comparer, self._ignore = task, state, comparer, ignore

    def is_reached(self, state: object, fixed: set[Value]) -> bool:
        """`fixed` is what all starts of the task had in common."""
        comparer, goal, task = self._comparer, self._state, self._task
        if not comparer.compare(goal, state):
            return True
        calls = [*task.setup, *task.solution]
        given = encode(calls).decode() + task.text
        # So deep, no time is taken for the world's clock.
        shown = Shown([[[{key: value} for key, value in fixed]]], calls, task.text)

        def is_new(value: object, key: str) -> bool:
            return str(value) not in given if _is_now(value, key) else shown.is_new(value, key)

        opens = generated_values(goal, is_new) + ignored_values(goal, self._ignore)
        filler = Filler(opens, comparer)
        if comparer.compare(goal, filler.filled(goal, state)):
            return False
        pairs = {(str(true), str(got)) for true, got in filler.bindings}
        return len(pairs) == len(dict(pairs)) == len({got for _, got in pairs})

"""What a template is told about one row, in each shape."""

import re
from collections.abc import Sequence
from typing import Any

from nextstate.core.actions import action_text
from nextstate.core.formats.objects.state import Object
from nextstate.core.query import Query
from nextstate.core.tasks import AnswerForm, TaskName
from nextstate.core.transition import Transition
from nextstate.util.files import spaced_json

HISTORY = 24_000
"""The default of `--history`: about 6,000 tokens."""

_WORDS = re.compile(r"[^\s(),]+").findall
_DIFF_CHARS = 500
_LONGEST_REPLY = 16_000


def right_answer(row: Transition, task: TaskName, answer: AnswerForm) -> str:
    """A row's true answer, spelt as the worked examples spell theirs."""
    shape = row.format
    written = shape.answer(row.query(task, answer), row.truth(task))
    return spaced_json(written) if shape.answers_in_json else str(written)


def case(query: Query, history: int) -> dict[str, Any]:
    """A text's `turns` are the latest that fit in `history` characters, and at least one."""
    if query.shape == "objects":
        return {
            "game": query.game,
            "task_text": query.state.task_text,
            "objects": _listed(query.state.objects),
            "objects_after": _listed(query.after.objects) if query.after else "",
            "next_uuid": query.state.next_uuid,
            "progress": spaced_json(query.state.progress),
            "action": query.action,
        }
    common = {"game": query.game, "task_text": query.task_text, "action": action_text(query.action)}
    if query.shape != "text":
        after = spaced_json(query.after) if query.task == "score" else ""
        facts = _facts(query.state, common["action"]) if query.shape == "facts" else {}
        return common | {"state": spaced_json(query.state), "state_after": after} | facts
    turns: list[dict[str, Any]] = []
    for turn in reversed(query.state):
        action = None if turn.get("action") is None else action_text(turn["action"])
        history -= len(action or "") + len(turn["observation"])
        if history < 0 and turns:
            break
        turns.append({"action": action, "observation": turn["observation"]})
    left_out = query.state[: len(query.state) - len(turns)]
    count = sum("action" in turn or bool(turn["observation"]) for turn in left_out)
    return common | {"turns": turns[::-1], "left_out": count}


def answer_sizes(query: Query, shown: dict[str, Any]) -> tuple[int, int]:
    """About how long a right answer is, and a length that none should need."""
    if query.task == "score":
        return 60, 200
    if query.shape == "text":
        longest = max(len(turn["observation"]) for turn in shown["turns"])
        return _DIFF_CHARS, max(2 * longest, _LONGEST_REPLY)
    if query.shape == "objects":
        size = len(shown["objects"])
        return size if query.answer == "state" else _DIFF_CHARS, size * 3 // 2 + 2000
    size = len(shown["state"])
    # A patch spells out a path and an operation for each number that changes.
    growth = 2 if query.answer == "state" or query.shape == "facts" else 15
    most = min(growth * size, 2 * size + 50_000) + 2 * len(shown["action"]) + 2000
    return size if query.answer == "state" else min(size + 60, _DIFF_CHARS), most


def _facts(facts: list[str], action: str) -> dict[str, list[str]]:
    """The `near` ones name an argument of the action, or nothing."""
    named = set(_WORDS(action)[1:])
    near = [fact for fact in facts if not (own := _WORDS(fact)[1:]) or named.intersection(own)]
    return {"facts": facts, "near": near}


def _listed(objects: Sequence[Object]) -> str:
    return "\n".join(map(spaced_json, objects))

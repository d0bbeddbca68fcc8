"""A checkable reward for reinforcement learning, from the `truth` of an exported line."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from msgspec import UNSET

from nextstate.core.differences import Difference
from nextstate.core.equality import same_value
from nextstate.core.tasks import AnswerForm, TaskName
from nextstate.core.tools.verdict import ReplyClass
from nextstate.core.transition import Transition
from nextstate.data.truths import truth_row
from nextstate.util.errors import NextstateError, Unreadable
from nextstate.util.generic import grouped

MOST_FOR_A_PART = 0.8
MOST_FOR_WORDS = 0.2

_read_truth = lru_cache(maxsize=64)(truth_row)  # A trainer asks about one prompt many times.


@dataclass(frozen=True)
class Reward:
    """See `reward`."""

    partial: bool = False
    __name__ = "nextstate"
    """What TRL logs it as."""

    def __call__(
        self, completions: Sequence[object], truth: Any = None, **_: object
    ) -> list[float]:
        if isinstance(truth, str | None) or len(truth) != len(completions):
            raise NextstateError(
                "A reward needs the column `truth` of `nextstate data export`, as a list with an "
                "entry for each completion."
            )
        return [
            self._one(_text(c), *_read_truth(t)) for c, t in zip(completions, truth, strict=True)
        ]

    def _one(self, text: str, row: Transition, task: TaskName, form: AnswerForm) -> float:
        state_format, query, true = row.format, row.query(task, form), row.truth(task)
        try:
            predicted = state_format.parse(query, text)
        except Unreadable:
            return 0.0
        if not (errors := row.differences(task, predicted)):
            return 1.0
        if not self.partial:
            return 0.0
        if query.judge != "state" and (judge := row.tool_judge(task)):
            state_right = query.judge == "both" and not judge.state_differences(task, predicted)
            return _for_a_part_of_a_call(state_right, judge.reply_verdict(predicted).kind)
        if (words := state_format.word_f1(true, predicted)) is not None:
            return MOST_FOR_WORDS * words
        given = state_format.given(query)
        due, claimed = (
            state_format.differences(query.task, given, end) for end in (true, predicted)
        )
        hits = _hits(due, claimed, errors)
        if all(hit.kind == "progress" for hit in hits) and any(
            error.kind != "progress" for error in errors
        ):
            return 0.0  # Otherwise any state with the usual reward would earn something.
        return MOST_FOR_A_PART * len(hits) / max(len(due), 1) * 0.5 ** (len(claimed) - len(hits))


def reward(*, partial: bool = False) -> Reward:
    """A function from `completions` and the columns of `data export` to a float each, from 0 to 1.

    An answer that is right under `strict` earns 1. With `partial`, a wrong one earns 0.8 times the
    share of the true changes that it has, halved for each change that it makes up.
    """
    return Reward(bool(partial))


def _for_a_part_of_a_call(state_right: bool, reply: ReplyClass) -> float:
    """Nothing is earned by an answer that is wrong about whether the call succeeds."""
    if reply in ("false_success", "false_error", "missing"):
        return 0.0
    if reply == "right":
        return MOST_FOR_A_PART / 2
    return MOST_FOR_WORDS * (state_right + (reply != "wrong_form")) / 2


def _hits(
    due: list[Difference], claimed: list[Difference], errors: list[Difference]
) -> list[Difference]:
    """The claims that are true, each once. A new object counts only if nothing in it is wrong."""
    wrong, wrong_objects = {error.place for error in errors}, {error.uuid for error in errors}
    waiting, found = grouped(due, _location), []
    for claim in claimed:
        if claim.kind == "contains":
            fits = [] if claim.place in wrong else waiting.get(_location(claim), [])
        elif claim.kind == "extra" and claim.uuid in wrong_objects:
            fits = []
        else:
            fits = [
                true
                for true in waiting.get(_location(claim), ())
                if same_value(claim.got, true.got)
            ]
        if fits:
            waiting[_location(claim)].remove(fits[0])
            found.append(claim)
    return found


def _location(change: Difference) -> Hashable:
    """An item that joins a list is numbered by the answer's order, which says nothing."""
    joins = change.kind == "value" and change.expected is UNSET and change.key.endswith("/*")
    inside, _, index = change.name.rpartition("/")
    return inside if joins and index.isdigit() else change.place


def _text(completion: object) -> str:
    """Of a chat, the last message. Of a list of blocks, their texts."""
    match completion:
        case str():
            return completion
        case {"content": content} | {"text": content} | [*_, {"role": _, "content": content}]:
            return _text(content)
        case [*blocks]:
            return "".join(map(_text, blocks))
    return ""

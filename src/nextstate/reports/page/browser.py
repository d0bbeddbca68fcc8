"""The data behind the HTML report, packed so that the page unpacks only what it shows."""

import base64
import gzip
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any, get_args

from nextstate.errors import NextstateError
from nextstate.evaluate.episodes.records import Plan, Rollout
from nextstate.evaluate.one_step.records import Record
from nextstate.evaluate.one_step.stored import StoredRun
from nextstate.evaluate.verdicts import Outcome
from nextstate.files import to_json
from nextstate.reports.figures.changes import Change, in_words
from nextstate.state.actions import verb_of
from nextstate.state.shape import Shape
from nextstate.state.shapes import get_shape
from nextstate.state.transition import Row, has_progress
from nextstate.state.values import AnyState

CHUNK = 200
"""Answers packed together. Neighbours are about the same state, so they pack very well."""
MAX_TEXT = 50_000
"""The most characters of a raw answer or a prompt in the page."""
MAX_CHANGES = 100

_OUTCOMES = get_args(Outcome)


class Packer:
    """Takes answers one at a time, and keeps only their index and their packed details."""

    def __init__(self) -> None:
        self.prompts: dict[int, str] = {}
        """The first prompt of each condition that has prompts."""
        self._blobs: dict[str, str] = {}
        self._chunk: list[Any] = []
        self._columns: dict[str, list[Any]] = defaultdict(list)
        numbers = (defaultdict[Any, int](count().__next__) for _ in range(5))
        self._games, self._verbs, self._keys, self._lines, self._states = numbers
        self._known: dict[bytes, tuple[int, ...]] = {}

    def add(
        self, condition: int, run: StoredRun, row: Row, record: Record, changes: list[Change]
    ) -> None:
        """Take an answer."""
        if condition not in self.prompts:
            try:
                self.prompts[condition] = shortened(run.prompt(record) or "")
            except NextstateError as error:  # No figure depends on it.
                self.prompts[condition] = f"The prompt cannot be rebuilt. {error}"
        entry = {
            "condition": condition,
            "game": self._games[record.game],
            "verb": self._verbs[verb_of(row.action)],
            "dynamic": int(record.dynamic),
            "outcome": _OUTCOMES.index(record.outcome),
            "paper": int(bool(record.paper)),
            # Twice the key's number, and one more if the simulator got that change wrong.
            "keys": sorted({2 * self._keys[c.key] + (c.fate != "right") for c in changes}),
        }
        for name, value in entry.items():
            self._columns[name].append(value)
        self._chunk.append(
            [
                str(record.state_id),  # JavaScript would round a long number.
                row.action,
                [[c.name, c.key, c.fate, *in_words(c)] for c in changes[:MAX_CHANGES]],
                max(len(changes) - MAX_CHANGES, 0),
                "" if record.outcome in ("right", "wrong") else " ".join(record.errors),
                shortened(record.response),
                self._state(
                    get_shape(row.shape), row.given(record.task), has_progress(record.task)
                ),
            ]
        )
        if len(self._chunk) == CHUNK:
            self._flush()

    def add_episodes(self, kind: str, runs: Sequence[Sequence[Rollout | Plan]]) -> None:
        """Take the episodes of all the rollouts, or of all the plans."""
        for run, episodes in enumerate(runs):
            for number, episode in enumerate(episodes):
                self._blobs[f"{kind}-{run}-{number}"] = _packed(episode)

    def finish(self) -> dict[str, str]:
        """Each packed piece by name, as base64 of gzip of JSON."""
        if self._chunk:
            self._flush()
        names = {"games": [*self._games], "verbs": [*self._verbs], "keys": [*self._keys]}
        index = {"columns": self._columns, "chunk": CHUNK, "outcomes": _OUTCOMES, **names}
        states = {"lines": [*self._lines], "states": [*self._states]}
        return {"index": _packed(index), "states": _packed(states), **self._blobs}

    def _state(self, shape: Shape[Any], state: AnyState, with_progress: bool) -> int:
        objects = to_json(shape.as_objects(state))
        if objects not in self._known:
            self._known[objects] = tuple(self._lines[line] for line in shape.lines(state))
        texts = [state.task_text, *([to_json(state.progress).decode()] if with_progress else [])]
        return self._states[(*(self._lines[text] for text in texts), *self._known[objects])]

    def _flush(self) -> None:
        number = (len(self._columns["game"]) - 1) // CHUNK
        self._blobs[f"answers-{number}"] = _packed(self._chunk)
        self._chunk = []


def shortened(text: str) -> str:
    """Both ends of a very long text: an answer comes after its reasoning."""
    if len(text) <= MAX_TEXT:
        return text
    half = MAX_TEXT // 2
    gap = f"\n\n[{len(text) - MAX_TEXT:,} characters left out; the run folder has them all]\n\n"
    return text[:half] + gap + text[-half:]


def _packed(value: Any) -> str:
    return base64.b64encode(gzip.compress(to_json(value), 6, mtime=0)).decode()

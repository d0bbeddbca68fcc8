"""Checking that an answer is judged against the row that it was given for.

Ids count from 0 in every file, so a game and a `state_id` also fit the wrong data.
"""

from pathlib import Path

from nextstate.core.formats.registry import kind_of
from nextstate.core.tasks import TaskName
from nextstate.core.transition import Transition
from nextstate.data.dataset import Dataset
from nextstate.data.inputs import action_key
from nextstate.data.store import RowKey
from nextstate.data.truths import truth_row
from nextstate.evaluate.one_step.foreign.lines import Line
from nextstate.evaluate.one_step.stored import ANSWERS_FILE, ROWS_FILE, StoredRun
from nextstate.util.errors import NextstateError


class RowCheck:
    """Knows the row of a line that was exported, or that is in a run's folder."""

    def __init__(self, path: Path, dataset: Dataset) -> None:
        self._dataset = dataset
        in_run = path.name == ANSWERS_FILE and path.with_name(ROWS_FILE).is_file()
        self._run = StoredRun(path.parent) if in_run else None

    def check(self, line: Line, key: RowKey) -> None:
        """Raises `ValueError` if the line is known to answer another row than the data's."""
        task: TaskName = "full"
        asked = self._run.rows.get(*key) if self._run else None
        if isinstance(line.truth, str):
            try:
                asked, task, _ = truth_row(line.truth)
            except NextstateError:  # The user's own column of that name.
                return
        if asked is not None and not _same_row(asked, self._dataset.rows[key], task):
            raise ValueError(
                f"it answers another row than row {key[1]} of {key[0]} in {self._dataset.name}. "
                "Give --data the file or folder that the prompts were made from"
            )


def _same_row(asked: Transition, row: Transition, task: TaskName) -> bool:
    if kind_of(asked.shape) != kind_of(row.shape):
        return False
    if action_key(0, asked.action) != action_key(0, row.action):
        return False
    differences = row.format.differences
    return not (
        differences("action", asked.given(task), row.given(task))
        or differences(task, asked.truth(task), row.truth(task))
    )

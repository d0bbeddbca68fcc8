"""Prompts with their right answers, for fine-tuning a model on exactly what a run would ask."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from nextstate.core.formats.registry import get_format
from nextstate.core.tasks import AnswerForm, TaskName
from nextstate.data.dataset import Dataset
from nextstate.data.exclusion import Exclusion
from nextstate.data.truths import encode_truth
from nextstate.simulators.llm.examples import right_answer
from nextstate.simulators.llm.prompts import Prompter
from nextstate.simulators.protocol import Workload
from nextstate.util.terminal import tell

PAIR_FORMAT = 1

Setting = tuple[TaskName, AnswerForm, str]
"""A task, an answer form and a source of rules."""


def pairs(
    dataset: Dataset,
    settings: Sequence[Setting],
    prompter: Prompter,
    kept_out: Callable[[str, str], Exclusion],
) -> Iterator[dict[str, Any] | None]:
    """For each row and setting a record, or None if it is kept out. A column has one type."""
    books = {source: dataset.rule_book(source, needed=True) for _, _, source in settings}
    shapes = {game: dataset.rows.shape(game) for game in dataset.games}
    tests = {game: kept_out(game, shape) for game, shape in shapes.items()}
    if "builtin" in books:
        for warning in dataset.rule_warnings():
            tell(f"Warning: {warning}")
    worlds = {game: dataset.world(game) for game in shapes}
    prompter.bind(Workload(worlds, dataset.rows, [task for task, _, _ in settings]))
    prompter.examples.keep_out(
        lambda row: any(kept_out(row.world, row.shape).shares(row, task) for task, _, _ in settings)
    )
    prompter.examples.stored_pools()
    log = dataset.rows
    revealing = {
        (game, number)
        for game, shape in shapes.items()
        if get_format(shape).wording.shows_history
        for number in tests[game].revealed_in(log, game)
    }
    for task, answer, source in settings:
        for row in map(dataset.rows.__getitem__, dataset.keys(task)):
            if (row.world, row.id) in revealing or tests[row.world].shares(row, task):
                yield None
                continue
            yield {
                "prompt": prompter.prompt(row.query(task, answer, books[source][row.world])).text,
                "completion": right_answer(row, task, answer),
                "game": row.world,
                "state_id": row.id,
                "task": task,
                "answer_form": answer,
                "rules": source,
                "dynamic": row.dynamic(task),
                "format": PAIR_FORMAT,
                "truth": encode_truth(row, task, answer),
            }

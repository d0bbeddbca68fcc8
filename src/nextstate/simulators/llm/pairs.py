"""Prompts with their right answers, for fine-tuning a model on exactly what a run would ask."""

from collections.abc import Iterator, Sequence
from typing import Any

from nextstate.data.dataset import FROM_A_TWIN, Dataset
from nextstate.simulators.llm.cases import right_answer
from nextstate.simulators.llm.prompts import Prompter
from nextstate.state.values import AnswerForm, Task
from nextstate.terminal import tell

PAIR_FORMAT = 1

Setting = tuple[Task, AnswerForm, str]
"""A task, an answer form and a source of rules."""


def pairs(
    dataset: Dataset, settings: Sequence[Setting], prompter: Prompter, *, chat: bool = False
) -> Iterator[dict[str, Any]]:
    """One record for each row and setting. Every column has one type, as Arrow requires."""
    books = {source: dataset.rule_book(source, needed=True) for _, _, source in settings}
    shapes = {game: dataset.rows.shapes.get(game, "objects") for game in dataset.games}
    for stray in dataset.strays() if "builtin" in books else ():
        tell(f"Warning: {stray} {FROM_A_TWIN}")
    prompter.meet_twins(map(dataset.world, shapes))
    prompter.meet(shapes, dataset.rows, [task for task, _, _ in settings])
    prompter.choose_pools()
    for task, answer, source in settings:
        for row in map(dataset.rows.__getitem__, dataset.keys(task)):
            asked = prompter.prompt(row.query(task, answer, books[source][row.game])).text
            right = right_answer(row, task, answer)
            turns = [{"role": "user", "content": asked}, {"role": "assistant", "content": right}]
            yield {
                **({"messages": turns} if chat else {"prompt": asked, "completion": right}),
                "game": row.game,
                "state_id": row.state_id,
                "task": task,
                "answer_form": answer,
                "rules": source,
                "dynamic": row.dynamic(task),
                "format": PAIR_FORMAT,
            }

"""Prompts with their right answers, for fine-tuning a model on exactly what a run would ask."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from nextstate.data.dataset import Dataset
from nextstate.data.rule_sources import RuleBook
from nextstate.simulators.llm.prompts import Prompter, right_answer
from nextstate.state.values import AnswerForm, Task

PAIR_FORMAT = 1

Setting = tuple[Task, AnswerForm, str]
"""A task, an answer form and a source of rules."""


def pairs(
    dataset: Dataset, settings: Sequence[Setting], prompter: Prompter, *, chat: bool = False
) -> Iterator[dict[str, Any]]:
    """One record for each row and setting. Every column has one type, as Arrow requires."""
    books = {source: dataset.rule_book(source, needed=True) for _, _, source in settings}
    return (
        pair for setting in settings for pair in _pairs(dataset, setting, books, prompter, chat)
    )


def _pairs(
    dataset: Dataset,
    setting: Setting,
    books: Mapping[str, RuleBook],
    prompter: Prompter,
    chat: bool,
) -> Iterator[dict[str, Any]]:
    task, answer, source = setting
    for key in dataset.keys(task):
        row = dataset.rows[key]
        prompt = prompter.prompt(row.query(task, answer, books[source][row.game])).text
        completion = right_answer(row, task, answer)
        turns = [{"role": "user", "content": prompt}, {"role": "assistant", "content": completion}]
        yield {
            **({"messages": turns} if chat else {"prompt": prompt, "completion": completion}),
            "game": row.game,
            "state_id": row.state_id,
            "task": task,
            "answer_form": answer,
            "rules": source,
            "dynamic": row.dynamic(task),
            "format": PAIR_FORMAT,
        }

"""Data for training: `data export` and `data overlap`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from nextstate.api import options
from nextstate.api.arguments import layout, listed, rows_and_conditions, source_file, sources
from nextstate.api.options import Data, PathLike, argument
from nextstate.api.outputs import (
    check_json_lines,
    writing,
)
from nextstate.api.public import public
from nextstate.simulators.options import Examples, History, Shots, Template
from nextstate.util.options import Option
from nextstate.util.terminal import counted

if TYPE_CHECKING:
    from nextstate.data.overlap import OverlapResult
    from nextstate.simulators.llm.export import Exported


@public
def export(
    data: options.DataArgument,
    *,
    out: options.RowsFile,
    task: options.Tasks = "full",
    answer: options.Answers = "diff",
    rules: options.SeveralRules = None,
    games: options.Games = None,
    limit: options.Limit = None,
    seed: options.SampleSeed = 0,
    chat: Annotated[bool, Option("Write the prompt and the completion as chat messages.")] = False,
    exclude: options.Exclude = (),
    unique: Annotated[bool, Option("Leave out lines that repeat a prompt.")] = False,
    tokenizer: Annotated[
        PathLike | None, Option("Count tokens as this Hugging Face model does.", "MODEL")
    ] = None,
    template: Template = None,
    examples: Examples = None,
    shots: Shots = None,
    history: History = None,
    columns: options.Columns = None,
    shape: options.Shape = None,
    unordered: options.Unordered = None,
    progress: bool = True,
) -> "Exported":
    """Write the prompts of a run with their right answers, as JSON Lines for fine-tuning."""
    from nextstate.data.exclusion import exclusions
    from nextstate.simulators.llm.export import pairs, write_pairs
    from nextstate.simulators.llm.prompts import Prompter

    check_json_lines(out)
    prompter = Prompter(template, examples, shots, history)
    how = layout(columns, shape, unordered)
    dataset, conditions = rows_and_conditions(data, task, answer, rules, games, limit, seed, how)
    chosen = listed("games", games)
    tests = sources(exclude)
    settings = [(c.task, c.answer, c.rules) for c in conditions]
    lines = pairs(dataset, settings, prompter, exclusions(tests, chosen, how))
    total = sum(1 for condition in conditions for _ in dataset.keys(condition.task))
    inputs = [*map(source_file, [data, *tests]), template, examples, *(chosen or ())]
    with writing([out], [*inputs, *(c.rules for c in conditions)]):
        return write_pairs(
            Path(out),
            counted("Exporting", lines, total, show=progress),
            dataset,
            chat=chat,
            tokenizer=str(tokenizer) if tokenizer else None,
            unique=unique,
        )


@public
def overlap(
    train: Annotated[Data, argument("A log, rows, or a file that `data export` wrote.", "TRAIN")],
    test: Annotated[Data, argument("A log, rows, builtin or official.", "TEST")],
    *,
    task: options.Task = "full",
    games: options.Games = None,
    columns: options.Columns = None,
    shape: options.Shape = None,
    unordered: options.Unordered = None,
) -> "OverlapResult":
    """Count the test rows that training data holds: the same prompt, or the same change."""
    from nextstate.core.tasks import check_form
    from nextstate.data.overlap import count_overlap
    from nextstate.data.source import training_part

    how = layout(columns, shape, unordered)
    dataset, [condition] = rows_and_conditions(test, [task], "diff", None, games, None, 0, how)
    for world in dataset.games:
        check_form(task, "diff", dataset.rows.format(world).tasks)
    rows = map(dataset.rows.__getitem__, dataset.keys(condition.task))
    return count_overlap(training_part(train), rows, condition.task, how)

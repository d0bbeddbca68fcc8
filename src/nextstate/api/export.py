"""Data for training: `data export` and `data overlap`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from nextstate.api import options
from nextstate.api.calls import check_json_lines, layout, listed, source_file, sources, writing
from nextstate.api.options import Data, PathLike, argument
from nextstate.api.public import public
from nextstate.api.run import rows_and_conditions
from nextstate.simulators.llm.lengths import Lengths
from nextstate.simulators.options import Examples, History, Shots, Template
from nextstate.util.display.result import Result
from nextstate.util.errors import NextstateError
from nextstate.util.files import digest, replacing, to_json
from nextstate.util.options import Option
from nextstate.util.parallel import check_stop
from nextstate.util.terminal import counted

if TYPE_CHECKING:
    from nextstate.data.overlap import OverlapResult


class Exported(Result, frozen=True):
    """`repeats` have the prompt of an earlier line. They are among the `pairs` unless `unique`.

    `copy_reward` is the mean reward of predicting no change, which is the share of static pairs.
    """

    pairs: int
    out: str
    repeats: int
    excluded: int
    tokens: Lengths
    warnings: list[str]
    dynamic: int
    copy_reward: float

    def blocks(self) -> Iterator[str]:
        yield f"Wrote {self.pairs:,} pairs to {self.out}."
        yield f"Repeated prompts (see --unique): {self.repeats:,}. Excluded: {self.excluded:,}."
        yield (
            f"Something changes in {self.dynamic:,} of the pairs, so a model that only copies the "
            f"input would earn a mean reward of {self.copy_reward:.2f}."
        )
        if self.copy_reward > 0.5:
            yield "--limit N draws as many dynamic pairs as static ones, while there are both."
        yield self.tokens.in_words()
        yield from (f"Warning: {warning}" for warning in self.warnings)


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
) -> Exported:
    """Write the prompts of a run with their right answers, as JSON Lines for fine-tuning."""
    from nextstate.data.exclusion import exclusions
    from nextstate.simulators.llm.lines import LineFormat
    from nextstate.simulators.llm.pairs import pairs
    from nextstate.simulators.llm.prompts import Prompter

    check_json_lines(out)
    prompter, how = Prompter(template, examples, shots, history), layout(columns, shape, unordered)
    dataset, conditions = rows_and_conditions(data, task, answer, rules, games, limit, seed, how)
    chosen, tests = listed("games", games), sources(exclude)
    settings = [(c.task, c.answer, c.rules) for c in conditions]
    lines = pairs(dataset, settings, prompter, exclusions(tests, chosen, how))
    total = sum(1 for condition in conditions for _ in dataset.keys(condition.task))
    inputs = [*map(source_file, [data, *tests]), template, examples, *(chosen or ())]
    form = LineFormat(chat, name := str(tokenizer) if tokenizer else None)
    lengths, seen, excluded, dynamic = [], set(), 0, 0
    with writing([out], [*inputs, *(c.rules for c in conditions)]), replacing(Path(out)) as file:
        for line in counted("Exporting", lines, total, show=progress):
            check_stop()
            if line is None:
                excluded += 1
            elif (key := digest(line["prompt"])) not in seen or not unique:
                seen.add(key)
                dynamic += line["dynamic"]
                lengths.append(form.tokens(line := form.line(line)))
                file.write(to_json(line) + b"\n")
        if not lengths:
            raise NextstateError("--exclude leaves no row to export.")
    tokens, repeats = Lengths.of(name, lengths), total - excluded - len(seen)
    warnings = [*dataset.warnings, *tokens.warnings()]
    if dataset.name == "builtin" or dataset.official or dataset.folder:
        warnings.append(
            "These are test rows. A model that is trained on them cannot be judged on them: to "
            "train, export a training file, such as a split's train.jsonl."
        )
    written = len(lengths)
    return Exported(
        written, str(out), repeats, excluded, tokens, warnings, dynamic, 1 - dynamic / written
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
    from nextstate.core.formats.registry import get_format
    from nextstate.core.tasks import check_form
    from nextstate.data.overlap import count_overlap
    from nextstate.data.source import training_part

    how = layout(columns, shape, unordered)
    dataset, [condition] = rows_and_conditions(test, [task], "diff", None, games, None, 0, how)
    for own in dataset.rows.shapes.values():
        check_form(task, "diff", get_format(own).tasks)
    rows = map(dataset.rows.__getitem__, dataset.keys(condition.task))
    return count_overlap(training_part(train), rows, condition.task, how)

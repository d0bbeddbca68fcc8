"""Data for training: `data export` and `data overlap`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nextstate.api.calls import (
    Columns,
    Data,
    Names,
    Place,
    layout,
    listed,
    public,
    source_file,
    sources,
    writing,
)
from nextstate.api.run import rows_and_conditions
from nextstate.display.result import Result
from nextstate.errors import NextstateError
from nextstate.files import digest, replacing, to_json
from nextstate.parallel import check_stop
from nextstate.simulators.llm.lengths import Lengths, token_counter
from nextstate.terminal import counted, tell

if TYPE_CHECKING:
    from nextstate.data.overlap import Leakage


class Exported(Result, frozen=True):
    """`repeats` have the prompt of an earlier line. They are among the `pairs` unless `unique`."""

    pairs: int
    out: str
    repeats: int
    excluded: int
    tokens: Lengths
    warnings: list[str]

    def blocks(self) -> Iterator[str]:
        yield f"Wrote {self.pairs:,} pairs to {self.out}."
        yield f"Repeated prompts (see --unique): {self.repeats:,}. Excluded: {self.excluded:,}."
        yield self.tokens.in_words()
        yield from (f"Warning: {warning}" for warning in self.warnings)


@public
def export(
    data: Data,
    *,
    out: Place,
    task: Names = "full",
    answer: Names = "diff",
    rules: Names | None = None,
    games: Names | None = None,
    limit: int | None = None,
    seed: int = 0,
    chat: bool = False,
    exclude: Place | Sequence[Data] = (),
    unique: bool = False,
    tokenizer: Place | None = None,
    template: Place | None = None,
    examples: Place | Sequence[Any] | None = None,
    shots: int | None = None,
    history: int | None = None,
    columns: Columns = None,
    shape: str | None = None,
    unordered: Names | None = None,
    progress: bool = True,
) -> Exported:
    """Write the prompts of a run with their right answers, as JSON Lines for fine-tuning."""
    from nextstate.data.exclusion import exclusions
    from nextstate.simulators.llm.pairs import as_chat, pairs
    from nextstate.simulators.llm.prompts import Prompter

    prompter, how = Prompter(template, examples, shots, history), layout(columns, shape, unordered)
    dataset, conditions = rows_and_conditions(data, task, answer, rules, games, limit, seed, how)
    chosen, tests = listed("games", games), sources(exclude)
    settings = [(c.task, c.answer, c.rules) for c in conditions]
    lines = pairs(dataset, settings, prompter, exclusions(tests, chosen, how))
    total = sum(1 for condition in conditions for _ in dataset.keys(condition.task))
    inputs = [*map(source_file, [data, *tests]), template, examples, *(chosen or ())]
    count = token_counter(name := str(tokenizer) if tokenizer else None, chat)
    lengths, seen, excluded = [], set(), 0
    with writing([out], [*inputs, *(c.rules for c in conditions)]), replacing(Path(out)) as file:
        for line in counted("Exporting", lines, total, show=progress):
            check_stop()
            if line is None:
                excluded += 1
            elif (key := digest(line["prompt"])) not in seen or not unique:
                seen.add(key)
                lengths.append(count(line["prompt"], line["completion"]))
                file.write(to_json(as_chat(line) if chat else line) + b"\n")
        if not lengths:
            raise NextstateError("--exclude leaves no row to export.")
    if dataset.name == "builtin" or dataset.official or dataset.folder:
        tell("Note: these are test rows. A model that is trained on them cannot be judged on them.")
    tokens, repeats = Lengths.of(name, lengths), total - excluded - len(seen)
    return Exported(len(lengths), str(out), repeats, excluded, tokens, list(tokens.warnings()))


@public
def overlap(
    train: Data,
    test: Data,
    *,
    task: str = "full",
    games: Names | None = None,
    columns: Columns = None,
    shape: str | None = None,
    unordered: Names | None = None,
) -> "Leakage":
    """Count the test rows that training data holds: the same prompt, or the same change."""
    from nextstate.data.overlap import leakage
    from nextstate.state.shapes import get_shape
    from nextstate.state.transition import check_form

    how = layout(columns, shape, unordered)
    dataset, [condition] = rows_and_conditions(test, [task], "diff", None, games, None, 0, how)
    for own in dataset.rows.shapes.values():
        check_form(task, "diff", get_shape(own).tasks)
    rows = map(dataset.rows.__getitem__, dataset.keys(condition.task))
    return leakage(train, rows, condition.task, how)

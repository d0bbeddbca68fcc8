"""Writing prompts and their right answers to a file, for fine-tuning."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from nextstate.data.dataset import Dataset
from nextstate.simulators.llm.training.lengths import Lengths
from nextstate.simulators.llm.training.lines import LineFormat
from nextstate.util.display.result import Result
from nextstate.util.errors import NextstateError
from nextstate.util.files import digest, replacing, to_json
from nextstate.util.parallel import check_stop

_TEST_ROWS = (
    "These are test rows. A model that is trained on them cannot be judged on them: to train, "
    "export a training file, such as a split's train.jsonl."
)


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


def write_pairs(
    out: Path,
    pairs: Iterable[dict[str, Any] | None],
    dataset: Dataset,
    *,
    chat: bool,
    tokenizer: str | None,
    unique: bool,
) -> Exported:
    """Write the pairs of a dataset, all or nothing. None stands for one that is excluded."""
    line_format = LineFormat(chat, tokenizer)
    lengths = []
    seen = set()
    excluded = repeats = dynamic = 0
    with replacing(out) as file:
        for pair in pairs:
            check_stop()
            if pair is None:
                excluded += 1
                continue
            key = digest(pair["prompt"])
            if key in seen:
                repeats += 1
                if unique:
                    continue
            seen.add(key)
            dynamic += pair["dynamic"]
            line = line_format.line(pair)
            lengths.append(line_format.tokens(line))
            file.write(to_json(line) + b"\n")
        if not lengths:
            raise NextstateError("--exclude leaves no row to export.")
    tokens = Lengths.of(tokenizer, lengths)
    warnings = [*dataset.warnings, *tokens.warnings()]
    if dataset.name == "builtin" or dataset.official or dataset.folder:
        warnings.append(_TEST_ROWS)
    return Exported(
        pairs=len(lengths),
        out=str(out),
        repeats=repeats,
        excluded=excluded,
        tokens=tokens,
        warnings=warnings,
        dynamic=dynamic,
        copy_reward=1 - dynamic / len(lengths),
    )

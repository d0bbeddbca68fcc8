"""Writing prompts and their right answers to a file, for fine-tuning."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from statistics import median_low
from typing import Any, Literal

from msgspec import Struct

from nextstate.core.formats.registry import get_format
from nextstate.core.step import Step
from nextstate.core.tasks import AnswerForm, TaskName
from nextstate.data.dataset import Dataset
from nextstate.data.exclusion import Exclusion
from nextstate.data.truths import encode_truth
from nextstate.models.estimate import rough_tokens
from nextstate.models.local.chat import NO_THINKING, Chat
from nextstate.simulators.llm.examples import right_answer
from nextstate.simulators.llm.prompts import Prompter
from nextstate.simulators.protocol import Workload
from nextstate.util.display.result import Result
from nextstate.util.errors import NextstateError, require_extra
from nextstate.util.files import digest, replacing, to_json
from nextstate.util.parallel import check_stop
from nextstate.util.terminal import tell

LIMITS = 1024, 2048, 4096, 8192
"""Common values of a trainer's `max_length`. The first is TRL's default."""

PAIR_FORMAT = 1

LeftOut = Literal["excluded", "open"]
Setting = tuple[TaskName, AnswerForm, str]
"""A task, an answer form and a source of rules."""

_TEST_ROWS = (
    "These are test rows. A model that is trained on them cannot be judged on them: to train, "
    "export a training file, such as a split's train.jsonl."
)


class Lengths(Struct, frozen=True):
    """Tokens of a prompt with its answer. Without a `tokenizer`, they are estimated."""

    tokenizer: str | None
    median: int
    longest: int
    over: dict[int, int]
    """How many lines pass each common limit."""

    def in_words(self) -> str:
        how = f"by {self.tokenizer}" if self.tokenizer else "estimated (see --tokenizer)"
        return f"Tokens a line, {how}: median {self.median:,}, longest {self.longest:,}."

    def warnings(self) -> Iterator[str]:
        if passed := [f"{n:,} over {limit:,}" for limit, n in self.over.items() if n]:
            yield (
                f"Lines with more tokens than a common limit: {', '.join(passed)}. A trainer cuts "
                f"their answers off, TRL by default at {LIMITS[0]:,}. Raise its max_length. The "
                "shortest prompts are those of --template compact with --rules none."
            )


class LineFormat:
    """Texts, or with `chat` messages, for any model or for one whose tokenizer is read."""

    def __init__(self, chat: bool, model: str | None) -> None:
        self._as_messages = chat
        self._chat: Chat | None = None
        self._tokenizer: Any = None
        if model is None:
            return
        require_extra("hf", "--tokenizer", "torch", "transformers", "llguidance")
        from nextstate.models.local.loading import load_chat, load_tokenizer
        from nextstate.models.local.source import locate

        source = locate(model, "main")
        self._chat = load_chat(source) if chat else None
        self._tokenizer = self._chat.tokenizer if self._chat else load_tokenizer(source)

    def line(self, pair: dict[str, Any]) -> dict[str, Any]:
        """Given `messages` alone, TRL would train on the question as well as on the answer."""
        if not self._as_messages:
            return pair
        question = {"role": "user", "content": pair["prompt"]}
        answer = {"role": "assistant", "content": pair["completion"]}
        arguments = self._chat.training_arguments(pair["prompt"]) if self._chat else NO_THINKING
        chat = {"prompt": [question], "completion": [answer], "chat_template_kwargs": arguments}
        return {"messages": [question, answer]} | pair | chat

    def tokens(self, line: dict[str, Any]) -> int:
        """Without a model, an estimate."""
        if self._chat:
            text = self._tokenizer.apply_chat_template(
                line["messages"], tokenize=False, **line["chat_template_kwargs"]
            )
            return len(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))
        if self._as_messages:
            text = "".join(message["content"] for message in line["messages"])
        else:
            text = line["prompt"] + line["completion"]
        if self._tokenizer is None:
            return rough_tokens(len(text))
        return len(self._tokenizer.encode(text, verbose=False)) + 1  # A trainer adds the end.


class Exported(Result, frozen=True):
    """`repeats` have the prompt of an earlier line. They are among the `pairs` unless `unique`.

    `copy_reward` is the mean reward of predicting no change, and giving no new reply.
    """

    pairs: int
    out: str
    repeats: int
    excluded: int
    tokens: Lengths
    warnings: list[str]
    dynamic: int
    copy_reward: float
    open: int

    def blocks(self) -> Iterator[str]:
        yield f"Wrote {self.pairs:,} pairs to {self.out}."
        yield f"Repeated prompts (see --unique): {self.repeats:,}. Excluded: {self.excluded:,}."
        if self.open:
            yield (
                f"Left out, as their replies hold values that no model could know: {self.open:,}. "
                "--open-rows keeps them."
            )
        yield (
            f"Something changes in {self.dynamic:,} of the pairs, so a model that only copies the "
            f"input would earn a mean reward of {self.copy_reward:.2f}."
        )
        if self.copy_reward > 0.5:
            yield "--limit N draws as many dynamic pairs as static ones, while there are both."
        yield self.tokens.in_words()
        yield from (f"Warning: {warning}" for warning in self.warnings)


def pairs(
    dataset: Dataset,
    settings: Sequence[Setting],
    prompter: Prompter,
    kept_out: Callable[[str, str], Exclusion],
    open_rows: bool,
) -> Iterator[dict[str, Any] | LeftOut]:
    """For each row and setting a record, or why it is left out. A column has one type."""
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
    revealing = {
        (game, number)
        for game, shape in shapes.items()
        if get_format(shape).wording.shows_history
        for number in tests[game].revealed_in(dataset.rows, game)
    }
    for task, answer, source in settings:
        for row in map(dataset.rows.__getitem__, dataset.keys(task)):
            if (row.world, row.id) in revealing or tests[row.world].shares(row, task):
                yield "excluded"
                continue
            if row.criteria and row.criteria.opens and not open_rows:
                yield "open"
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


def write_pairs(
    out: Path,
    pairs: Iterable[dict[str, Any] | LeftOut],
    dataset: Dataset,
    *,
    chat: bool,
    tokenizer: str | None,
    unique: bool,
) -> Exported:
    """Write the pairs of a dataset, all or nothing."""
    line_format = LineFormat(chat, tokenizer)
    lengths = []
    seen = set()
    repeats = dynamic = copied = 0
    left_out: Counter[LeftOut] = Counter()
    with replacing(out) as file:
        for pair in pairs:
            check_stop()
            if isinstance(pair, str):
                left_out[pair] += 1
                continue
            key = digest(pair["prompt"])
            if key in seen:
                repeats += 1
                if unique:
                    continue
            seen.add(key)
            dynamic += pair["dynamic"]
            if not pair["dynamic"]:
                row, task = dataset.rows[pair["game"], pair["state_id"]], pair["task"]
                copied += not (row.criteria and row.differences(task, Step(row.before.state)))
            line = line_format.line(pair)
            lengths.append(line_format.tokens(line))
            file.write(to_json(line) + b"\n")
        if not lengths:
            if left_out["open"]:
                raise NextstateError("Every reply left is open. --open-rows exports those too.")
            raise NextstateError("--exclude leaves no row to export.")
    over = {limit: sum(length > limit for length in lengths) for limit in LIMITS}
    tokens = Lengths(tokenizer, median_low(lengths), max(lengths), over)
    warnings = [*dataset.warnings, *tokens.warnings()]
    if dataset.name == "builtin" or dataset.official or dataset.folder:
        warnings.append(_TEST_ROWS)
    return Exported(
        pairs=len(lengths),
        out=str(out),
        repeats=repeats,
        excluded=left_out["excluded"],
        open=left_out["open"],
        tokens=tokens,
        warnings=warnings,
        dynamic=dynamic,
        copy_reward=copied / len(lengths),
    )

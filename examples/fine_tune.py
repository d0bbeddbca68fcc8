"""From a log to a fine-tuned adapter, with a report of before and after. It needs the extra train.

    python examples/fine_tune.py my-log.jsonl --out tuned

It learns from the right answers (SFT), and with --grpo-steps goes on from its own (GRPO).
It uses a GPU if there is one. If it is stopped, the same command resumes. See docs/training.md.
"""

import argparse
import hashlib
import json
import math
import re
import shutil
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import Any

try:
    import torch
    from datasets import Dataset
    from filelock import FileLock, Timeout
    from huggingface_hub import try_to_load_from_cache
    from peft import AutoPeftModelForCausalLM, LoraConfig
    from transformers import AutoTokenizer, set_seed
    from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

    import nextstate
except ImportError as error:
    print(f"Error: {error}. Install nextstate with the extra train.", file=sys.stderr)
    sys.exit(2)

PROMPT: dict[str, Any] = {"template": "compact", "rules": "none"}
"""The same for training and for judging."""
READING = ("columns", "shape", "unordered")
SETTINGS_FILE = "recipe.json"
BATCH = 4
REPEATS = 3
"""How often a line of a scarce kind is a partner, on average, at most."""
WORD = re.compile(r"[\w-]+")
NUMBERED = re.compile(r"([^\W\d][\w-]*?)(\d+)")


def distinct(lines: Dataset) -> Dataset:
    """One line of each prompt, but all of one with several outcomes, so that their odds hold."""
    prompts = [str(prompt) for prompt in lines["prompt"]]
    first: dict[str, int] = {}
    outcomes = defaultdict(set)
    for i, (prompt, answer) in enumerate(zip(prompts, lines["completion"], strict=True)):
        first.setdefault(prompt, i)
        outcomes[prompt].add(str(answer))
    return lines.select([i for i, p in enumerate(prompts) if first[p] == i or len(outcomes[p]) > 1])


def lines_of(file: Path, seed: int = 0) -> Dataset:
    """The lines shuffled, most with a partner of the other kind: the same action, or else verb.

    When an action fails is the hard part. The two differ in little else, so a batch shows it.
    """
    lines = distinct(Dataset.from_json(str(file), keep_in_memory=True)).shuffle(seed)
    draw = Random(seed)
    keys = [(line["dynamic"], action_of(line)) for line in lines]
    by_action, by_verb = defaultdict(list), defaultdict(list)
    for i, (dynamic, action) in enumerate(keys):
        by_action[dynamic, action].append(i)
        by_verb[dynamic, action[:1]].append(i)
    order = []
    for i, (dynamic, action) in enumerate(keys):
        order.append(i)
        own, others = by_verb[dynamic, action[:1]], by_verb[not dynamic, action[:1]]
        if draw.random() < REPEATS * len(others) / len(own):
            order.append(draw.choice(by_action[not dynamic, action] or others))
    return lines.select(order)


def action_of(line: dict[str, Any]) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", str(json.loads(line["truth"])["action"])))


def renumbered(row: nextstate.Row, highest: int) -> dict[str, Any]:
    """The step with other numbers in names such as b3, so that a model learns to copy any name.

    Steps of one action change alike, and so stay partners.
    """
    if row.shape != "facts" or not isinstance(row.action, str):
        raise nextstate.NextstateError(
            f"--renumber is for facts with actions in text, and {row.game} is not such a world."
        )
    numbers = [str(n) for n in range(1, highest + 1)]
    new = dict(zip(numbers, Random(row.action).sample(numbers, highest), strict=True))
    step: dict[str, Any] = json.loads(row.to_json())
    names = {
        name[0]: name[1] + new.get(name[2], name[2])
        for phrase in (*step["state"], *step["next_state"], row.action)
        for argument in WORD.findall(phrase)[1:]
        if (name := NUMBERED.fullmatch(argument))
    }

    def text(old: str) -> str:
        return WORD.sub(lambda word: names.get(word[0], word[0]), old)

    states = {key: [text(fact) for fact in step[key]] for key in ("state", "next_state")}
    return step | states | {"action": text(row.action), "task": text(row.before.task_text)}


def room_for_answers(model: str, lines: Dataset) -> int:
    """Twice the tokens of the longest right answer, and at least 200."""
    answers = [completion[0]["content"] for completion in lines["completion"]]
    tokens = AutoTokenizer.from_pretrained(model)(answers, verbose=False)["input_ids"]
    return max(200, 2 * max(map(len, tokens)))


def dtype() -> str:
    """As for `hf:`, bfloat16 on a GPU that computes in it."""
    has_it = torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
    return "bfloat16" if has_it else "float32"


def loading() -> dict[str, Any]:
    """On a GPU, transformers would download kernels, and fail without the Hub."""
    return {"dtype": dtype(), "use_kernels": False}


def settings(checkpoints: Path, steps: int, seed: int) -> dict[str, Any]:
    """What both trainers share."""
    gpu = torch.accelerator.is_available()
    return {
        "output_dir": str(checkpoints),
        "max_steps": steps,
        "seed": seed,
        "use_cpu": not gpu,
        "bf16": dtype() == "bfloat16",
        "activation_checkpointing": gpu,  # It saves memory, and costs time.
        "save_steps": min(math.ceil(steps / 20), 200),
        "save_total_limit": 1,
        "report_to": "none",
    }


def supervised(model: str, lines: Dataset, common: dict[str, Any]) -> SFTTrainer:
    """The loss falls on the completions alone."""
    together = 1 if common["use_cpu"] else BATCH  # On a CPU, padding costs as much as text.
    config = SFTConfig(
        **common,
        model_init_kwargs=loading(),
        max_length=None,  # A line that is cut loses its answer.
        per_device_train_batch_size=together,
        gradient_accumulation_steps=BATCH // together,
        train_sampling_strategy="sequential",
        learning_rate=5e-4,
        adam_beta2=0.95,  # Or the first, large gradients shrink every later step.
        warmup_steps=0.05,
        logging_steps=25,
    )
    lora = LoraConfig(task_type="CAUSAL_LM", r=16, lora_alpha=32, target_modules="all-linear")
    return SFTTrainer(model, args=config, train_dataset=lines, peft_config=lora)


def reinforced(adapter: Path, lines: Dataset, common: dict[str, Any], tokens: int) -> GRPOTrainer:
    """Each step samples eight answers to one prompt, and favours those that earn more."""
    config = GRPOConfig(
        **common,
        per_device_train_batch_size=8,
        num_generations=8,
        max_completion_length=tokens,
        learning_rate=2e-5,
        logging_steps=5,
    )
    tokenizer = AutoTokenizer.from_pretrained(adapter, padding_side="left")

    def rendered(line: dict[str, Any]) -> dict[str, Any]:
        """Unlike SFTTrainer, GRPOTrainer ignores a line's arguments for the template."""
        how = {"add_generation_prompt": True, "tokenize": False} | line["chat_template_kwargs"]
        return {"prompt": tokenizer.apply_chat_template(line["prompt"], **how)}

    return GRPOTrainer(
        AutoPeftModelForCausalLM.from_pretrained(adapter, is_trainable=True, **loading()),
        reward_funcs=nextstate.reward(partial=True),
        args=config,
        train_dataset=lines.map(rendered, remove_columns=["messages", "completion"]),
        processing_class=tokenizer,
    )


def last_checkpoint(folder: Path) -> str | None:
    """The latest that is whole. A kill can leave one without its last file, or with part of it."""
    whole = {}
    for state in folder.glob("checkpoint-*/trainer_state.json"):
        with suppress(ValueError):
            whole[json.loads(state.read_bytes())["global_step"]] = str(state.parent)
    return whole[max(whole)] if whole else None


def fit(trainer: SFTTrainer | GRPOTrainer, folder: Path) -> None:
    """Train from the last checkpoint, and write the adapter all at once."""
    start, cpu_start = time.monotonic(), time.process_time()
    checkpoints = Path(trainer.args.output_dir)
    if last := last_checkpoint(checkpoints):
        print(f"Resuming from {last}.")
    trainer.train(resume_from_checkpoint=last)
    trainer.save_model(str(checkpoints / "adapter"))
    (checkpoints / "adapter").rename(folder)
    minutes, cpu_minutes = (time.monotonic() - start) / 60, (time.process_time() - cpu_start) / 60
    print(f"Wrote {folder} after {minutes:.1f} minutes ({cpu_minutes:.1f} CPU minutes).")


def parsed(arguments: list[str] | None) -> argparse.Namespace:
    flags = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    flags.add_argument("log", help="A log, a file of rows or the folder of a split.")
    flags.add_argument("--test", help="The rows to judge on. By default, a part of the log.")
    flags.add_argument("--out", type=Path, required=True, help="A new folder, or one to resume.")
    flags.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    flags.add_argument("--steps", type=int, default=320, help=f"SFT steps of {BATCH} rows.")
    flags.add_argument("--grpo-steps", type=int, default=0, help="GRPO steps after those.")
    flags.add_argument(
        "--renumber", type=int, default=0, metavar="N", help="Shuffle names b1 to bN."
    )
    flags.add_argument("--limit", type=int, default=100, help="Test rows in the report.")
    flags.add_argument("--max-tokens", type=int, help="The longest answer. By default, ample.")
    flags.add_argument("--seed", type=int, default=0)
    for name in READING:
        flags.add_argument(f"--{name}", help="How to read the logs: see docs/logs.md.")
    given = flags.parse_args(arguments)
    given.out = given.out.expanduser()
    given.model = given.model.removeprefix("hf:")
    counts = given.steps, given.limit, given.max_tokens, given.grpo_steps + 1
    if any(count is not None and count < 1 for count in counts):
        flags.error("--steps, --limit and --max-tokens must be positive, --grpo-steps 0 or more.")
    if not (0 <= given.renumber <= 1000 and 0 <= given.seed < 2**32):
        flags.error(f"--renumber must be from 0 to 1000, and --seed from 0 to {2**32 - 1}.")
    if given.out.is_file():
        flags.error(f"{given.out} is a file, and --out must be a folder.")
    if any(given.out.glob("[!.]*")) and not (given.out / SETTINGS_FILE).exists():
        flags.error(f"{given.out} is not empty. Choose another --out.")
    if (folder := Path(given.log).expanduser()).is_dir():
        parts = [file for name in ("train.jsonl", "train.zip") if (file := folder / name).is_file()]
        if not parts:
            flags.error(f"{folder} has no train.jsonl or train.zip. Name the file to learn from.")
        given.log, given.test = parts[0], given.test or folder
    return given


def content_of(source: Path | str | None) -> str | None:
    """A file counts by its content, so it may be moved but not changed."""
    if source is None:
        return None
    if not (path := Path(source).expanduser()).is_file():
        return str(source)
    with path.open("rb") as file:
        return "a file with SHA-256 " + hashlib.file_digest(file, "sha256").hexdigest()[:12]


def record_settings(given: argparse.Namespace) -> None:
    """Write the settings into a new folder, or refuse those that differ from its own."""
    flags = vars(given) | {"test": content_of(given.test)}
    now = {"format": 1} | {
        f"--{name.replace('_', '-')}": flags[name] for name in flags if name not in ("log", "out")
    }
    now |= {"the log": content_of(given.log), "the device's dtype": dtype()}
    path = given.out / SETTINGS_FILE
    if not path.exists():
        (draft := given.out / f".{SETTINGS_FILE}").write_text(json.dumps(now, indent=2))
        draft.rename(path)
    try:
        was = dict(json.loads(path.read_bytes()))
    except (TypeError, ValueError):
        raise nextstate.NextstateError(f"{path} is damaged. Choose another --out.") from None
    changes = [f"{k} was {was.get(k)} and is now {now[k]}" for k in now if was.get(k) != now[k]]
    if changes:
        raise nextstate.NextstateError(
            f"{given.out} was started with other settings: {'; '.join(changes)}. "
            "Choose another --out."
        )


def refuse_adapter(model: str) -> None:
    """A model on the Hub is looked for in the cache."""
    if Path(model).is_dir():
        found = Path(model, "adapter_config.json").is_file()
    else:
        found = isinstance(try_to_load_from_cache(model, "adapter_config.json"), str)
    if found:
        raise nextstate.NextstateError(f"{model} is an adapter, and --model must be a whole model.")


def tune(given: argparse.Namespace) -> None:
    out, train, test = given.out, given.log, given.test
    reading = {name: getattr(given, name) for name in READING}
    if test is None:
        shutil.rmtree(out / "data", ignore_errors=True)  # The seed gives the same parts again.
        parts = nextstate.split(train, out=out / "data", seed=given.seed, **reading)
        train, test = parts.train_file, parts.test_file

    pairs = out / "pairs.jsonl"
    form = {"out": pairs, "chat": True, "tokenizer": given.model} | PROMPT
    print(nextstate.export(train, exclude=test, **form, **reading))
    refuse_adapter(given.model)
    if given.renumber:  # The test rows stay out under the old names, and under the new.
        kept = {(line["game"], line["state_id"]) for line in lines_of(pairs)}
        rows = [r for r in nextstate.load_rows(train, **reading) if (r.game, r.state_id) in kept]
        steps = [renumbered(row, given.renumber) for row in rows]
        print(nextstate.export(steps, exclude=[nextstate.load_rows(test, **reading)], **form))
    lines = lines_of(pairs, given.seed)

    tokens = given.max_tokens or room_for_answers(given.model, lines)
    asked = {"data": test, "limit": given.limit, "max_tokens": tokens} | PROMPT | reading
    # First, as it explains what is wrong with a model before any time goes into training.
    runs = [nextstate.run(f"hf:{given.model}", out=out / "runs/before", **asked)]

    torch.backends.cuda.enable_cudnn_sdp(False)  # It compiles again for each new length.
    if not (out / "sft").exists():
        set_seed(given.seed)  # The adapter's first weights are drawn before the trainer seeds.
        common = settings(out / "checkpoints/sft", given.steps, given.seed)
        fit(supervised(given.model, lines, common), out / "sft")
    runs.append(nextstate.run(f"hf:{out / 'sft'}", out=out / "runs/sft", **asked))
    if given.grpo_steps:
        if not (out / "grpo").exists():
            common = settings(out / "checkpoints/grpo", given.grpo_steps, given.seed)
            fit(reinforced(out / "sft", lines, common, tokens), out / "grpo")
        runs.append(nextstate.run(f"hf:{out / 'grpo'}", out=out / "runs/grpo", **asked))
    shutil.rmtree(out / "checkpoints", ignore_errors=True)
    print(*runs, nextstate.report(*runs, out=out / "report.html"), sep="\n\n")


def main(arguments: list[str] | None = None) -> None:
    given = parsed(arguments)
    out = given.out
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / ".lock").acquire(timeout=0)
    except Timeout:
        raise nextstate.NextstateError(f"Another process is training in {out}.") from None
    with lock:
        record_settings(given)
        try:
            tune(given)
        finally:
            if not ((out / "sft").exists() or last_checkpoint(out / "checkpoints/sft")):
                # Nothing was learned, so --out can be given again with other settings.
                for folder in ("data", "runs", "checkpoints"):
                    shutil.rmtree(out / folder, ignore_errors=True)
                for file in ("pairs.jsonl", SETTINGS_FILE, ".lock"):
                    (out / file).unlink(missing_ok=True)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        print("Stopped. The same command resumes.", file=sys.stderr)
        sys.exit(130)
    except torch.OutOfMemoryError:
        print("Error: the device ran out of memory. Try a smaller --model.", file=sys.stderr)
        sys.exit(2)
    except (nextstate.NextstateError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)

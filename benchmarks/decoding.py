"""The decoding loop of `hf:` against transformers' `generate`.

    python benchmarks/decoding.py --data official
    python benchmarks/decoding.py --data official --answer diff --rows 1024 --games 11 \\
        --device cuda --random-weights 1.7B --max-tokens 128 --batches 32,64,96

Both answer the same rows, without the time of loading the model. A CPU uses one
thread and counts CPU time; a GPU counts the time that passes.

By default, `generate` takes one row at a time under the same JSON constraint, and the exit status
is 1 if any answer differs. On a CPU that takes 15 minutes; `--baseline FILE` saves each of its
rows, and reuses those saved.

With `--batches`, it is the loop that a user would write: no constraint, rows of like length
together, and the fastest of those batch sizes that fits. Each row gets as many new tokens as ours
got on average.
"""

import argparse
import json
import random
import sys
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import transformers

from nextstate.bytesized32.data.rules import load_game_rules
from nextstate.data.dataset import load_dataset
from nextstate.models.base import Prompt, Reply
from nextstate.models.local.runner import Runner
from nextstate.models.local.settings import Settings, read_settings
from nextstate.models.local.source import Checkpoint, fetch, locate
from nextstate.models.options import ModelOptions
from nextstate.simulators.llm.prompts import Prompter
from nextstate.util.files import digest, read_records, to_json
from nextstate.util.terminal import tell

SIZES = {
    # Width, width of the MLP, layers, heads, and heads of keys.
    "tiny": (32, 64, 2, 4, 2),
    "135M": (576, 1536, 30, 9, 3),  # SmolLM2
    "1.7B": (2048, 8192, 24, 32, 32),  # SmolLM2
    "7B": (4096, 14336, 32, 32, 8),  # Mistral
}


def game_prompts(data: str, games: int, count: int, form: str) -> list[Prompt]:
    """A seeded sample of games, and of their rows, half of them dynamic."""
    everything = load_dataset(data)
    chosen = sorted(random.Random(0).sample(everything.games, games))
    sample = replace(everything, games=chosen, limit=count)
    rules, prompter = load_game_rules("human", chosen, {}, sample.folder), Prompter()
    rows = [sample.rows[key] for key in sample.keys("action")]
    return in_order(prompter.prompt(row.query("action", form, rules[row.world])) for row in rows)


def compact_prompts(log: str, count: int, form: str) -> list[Prompt]:
    """Those of the recipe, which are short and share little."""
    sample, prompter = load_dataset(log, limit=count), Prompter("compact")
    return in_order(
        prompter.prompt(sample.rows[k].query("full", form)) for k in sample.keys("full")
    )


def in_order(prompts: Iterable[Prompt]) -> list[Prompt]:
    """Each prompt once, sorted as the back end sorts them."""
    distinct = {prompt.parts: prompt for prompt in prompts}
    return [distinct[parts] for parts in sorted(distinct)]


def save_random_model(size: str, tokenizer_of: Checkpoint, device: str, folder: str) -> None:
    """Weights this large make answers that seldom repeat, so drafts get no undue credit."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(fetch(tokenizer_of, weights=False))
    width, inner, layers, heads, key_heads = SIZES[size]
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=width,
        intermediate_size=inner,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        num_key_value_heads=key_heads,
        max_position_embeddings=8192,
        initializer_range=2 / width**0.5,
    )
    torch.manual_seed(0)
    with torch.device(device):
        network = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def now(settings: Settings) -> float:
    return time.process_time() if settings.device == "cpu" else time.perf_counter()


def tuned(
    source: Checkpoint, settings: Settings, prompts: list[Prompt]
) -> tuple[list[Reply], float]:
    """The replies and their seconds, from a model that has seen no prompt before."""
    runner = Runner(source, settings)
    list(runner.answer([(0, Prompt(("Warm up.",), {"type": "boolean"}))]))
    start = now(settings)
    replies = dict(runner.answer(enumerate(prompts)))
    return [replies[at] for at in range(len(prompts))], now(settings) - start


def plain(
    source: Checkpoint, settings: Settings, prompts: list[Prompt], saved: Path | None
) -> list[dict]:
    """For each prompt, the text, the ending and the seconds of `generate` under the constraint."""
    records = read_records(saved, dict) if saved and saved.exists() else ()
    known = {record["key"]: record for _, record in records}
    runner = Runner(source, settings, plain=True)
    results = []
    for prompt in prompts:
        key = digest(to_json([source.version, settings, prompt]))
        record = known.get(key)
        if record is None:
            start = now(settings)
            ((_, reply),) = runner.answer([(key, prompt)])
            seconds = now(settings) - start
            record = {"key": key, "text": reply.text, "ending": reply.ending, "seconds": seconds}
            if saved:
                with saved.open("ab") as file:
                    file.write(to_json(record) + b"\n")
        results.append(record)
        tell(f"baseline {len(results)} of {len(prompts)}: {record['seconds']:.0f} s")
    return results


def batched(
    source: Checkpoint, settings: Settings, prompts: list[Prompt], tokens: int, sizes: list[int]
) -> dict[int, float]:
    """The seconds of `generate` for each batch size that fits in memory."""
    folder = fetch(source, weights=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, padding_side="left")
    network = transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=settings.dtype, use_kernels=False
    )
    network.to(settings.device)
    chats = [[{"role": "user", "content": p.text}] for p in sorted(prompts, key=lambda p: p.chars)]

    def generate(batch: list, count: int) -> None:
        inputs = tokenizer.apply_chat_template(
            batch, add_generation_prompt=True, padding=True, return_tensors="pt"
        ).to(network.device)
        lengths = {"min_new_tokens": count, "max_new_tokens": count}
        output = network.generate(**inputs, **lengths, pad_token_id=tokenizer.pad_token_id)
        tokenizer.batch_decode(output[:, -count:].tolist())

    generate([[{"role": "user", "content": text}] for text in ("Warm up.", "Go.")], 2)
    seconds = {}
    for size in sizes:
        torch.cuda.empty_cache()
        start = now(settings)
        try:
            for at in reversed(range(0, len(chats), size)):  # The longest first, to fail early.
                generate(chats[at : at + size], tokens)
        except torch.OutOfMemoryError:
            tell(f"batches of {size} do not fit")
            continue
        seconds[size] = now(settings) - start
        tell(f"batches of {size}: {seconds[size]:.1f} s")
    return seconds


def compare(given: argparse.Namespace, source: Checkpoint, form: str) -> dict:
    options = ModelOptions(
        device=given.device,
        threads=1 if given.device == "cpu" else None,
        concurrency=given.concurrency,
        max_tokens=given.max_tokens,
        params={"dtype": given.dtype} if given.dtype else {},
    )
    settings = read_settings(options)
    if given.compact:
        prompts = compact_prompts(given.data, given.rows, form)
    else:
        prompts = game_prompts(given.data, given.games, given.rows, form)
    replies, seconds = tuned(source, settings, prompts)
    figures = {
        "answer": form,
        "dtype": settings.dtype,
        "rows": len(prompts),
        "cut_off": sum(reply.ending == "cut_off" for reply in replies),
        "input_tokens": sum(reply.usage.input_tokens for reply in replies),
        "reused_tokens": sum(reply.usage.cached_tokens for reply in replies),
        "output_tokens": sum(reply.usage.output_tokens for reply in replies),
        "tuned_seconds": round(seconds, 2),
    }
    if given.batches:
        tokens = max(1, figures["output_tokens"] // len(prompts))
        sizes = [int(size) for size in given.batches.split(",")]
        by_size = batched(source, settings, prompts, tokens, sizes)
        if not by_size:
            sys.exit("No batch size fits. Give smaller --batches.")
        figures["batch"] = min(by_size, key=by_size.get)
        theirs = by_size[figures["batch"]]
    else:
        baseline = plain(source, settings, prompts, given.baseline)
        figures["same_answers"] = sum(
            (reply.text, reply.ending) == (record["text"], record["ending"])
            for reply, record in zip(replies, baseline, strict=True)
        )
        theirs = sum(record["seconds"] for record in baseline)
    return figures | {"generate_seconds": round(theirs, 2), "ratio": round(theirs / seconds, 2)}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", default="official")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--random-weights", choices=SIZES, help="with the model's tokenizer")
    parser.add_argument("--answer", default="diff,state")
    parser.add_argument("--rows", type=int, default=16)
    parser.add_argument("--games", type=int, default=4, help="how many games the rows come from")
    parser.add_argument("--compact", action="store_true", help="the recipe's prompts, of a log")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", help="by default, that of hf: on the device")
    parser.add_argument("--max-tokens", type=int)
    parser.add_argument("--concurrency", type=int)
    parser.add_argument("--batches", metavar="SIZE,SIZE")
    parser.add_argument("--no-cudnn", action="store_true", help="it compiles for each new length")
    parser.add_argument("--baseline", type=Path)
    given = parser.parse_args()
    if given.no_cudnn:
        torch.backends.cuda.enable_cudnn_sdp(False)
    source = locate(given.model, "main")
    all_same = True
    with TemporaryDirectory() as folder:
        if given.random_weights:
            save_random_model(given.random_weights, source, given.device, folder)
            source = locate(folder, "main")
        for form in given.answer.split(","):
            figures = compare(given, source, form)
            all_same &= figures.get("same_answers", figures["rows"]) == figures["rows"]
            print(json.dumps(figures), flush=True)
    return 0 if all_same else 1


if __name__ == "__main__":
    sys.exit(main())

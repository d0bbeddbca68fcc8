"""Tuned local decoding against plain `generate`, under the same JSON constraint.

    python benchmarks/decoding.py --data official

Both answer the same 16 rows of task `action`, in both answer forms, on one thread. The figure is
the ratio of CPU times, without loading the model. The exit status is 1 if any answer differs.
The baseline takes 15 minutes; `--baseline FILE` saves each of its rows, and reuses those saved.
"""

import argparse
import json
import random
import sys
import time
from dataclasses import replace
from pathlib import Path

from nextstate.bytesized32.data.rules import load_game_rules
from nextstate.data.dataset import load_dataset
from nextstate.models.base import Prompt, Reply
from nextstate.models.local.runner import Runner
from nextstate.models.local.settings import ROWS_AT_ONCE, Settings
from nextstate.models.local.source import Checkpoint, locate
from nextstate.simulators.llm.prompts import Prompter
from nextstate.util.files import digest, read_records, to_json
from nextstate.util.terminal import tell

ROWS = 16


def sample_prompts(data: str, games: int, form: str) -> list[Prompt]:
    """A seeded sample of games, and of their rows, half of them dynamic."""
    everything = load_dataset(data)
    chosen = sorted(random.Random(0).sample(everything.games, games))
    sample = replace(everything, games=chosen, limit=ROWS)
    rules, prompter = load_game_rules("human", chosen, {}, sample.folder), Prompter()
    rows = [sample.rows[key] for key in sample.keys("action")]
    prompts = [prompter.prompt(row.query("action", form, rules[row.world])) for row in rows]
    return sorted(prompts, key=lambda prompt: prompt.parts)  # As the back end orders them.


def tuned(
    source: Checkpoint, prompts: list[Prompt], rows_at_once: int
) -> tuple[list[Reply], float]:
    """The replies and their CPU seconds, from a model that has seen no prompt before."""
    runner = Runner(source, Settings(device="cpu", threads=1, rows_at_once=rows_at_once))
    start = time.process_time()
    replies = dict(runner.answer(enumerate(prompts)))
    return [replies[at] for at in range(len(prompts))], time.process_time() - start


def plain(source: Checkpoint, prompts: list[Prompt], saved: Path | None) -> list[dict]:
    """For each prompt, the baseline's text, ending and CPU seconds."""
    records = read_records(saved, dict) if saved and saved.exists() else ()
    known = {record["key"]: record for _, record in records}
    runner = Runner(source, Settings(device="cpu", threads=1), plain=True)
    results = []
    for prompt in prompts:
        key = digest(to_json([source.version, prompt]))
        record = known.get(key)
        if record is None:
            start = time.process_time()
            ((_, reply),) = runner.answer([(key, prompt)])
            seconds = time.process_time() - start
            record = {"key": key, "text": reply.text, "ending": reply.ending, "seconds": seconds}
            if saved:
                with saved.open("ab") as file:
                    file.write(to_json(record) + b"\n")
        results.append(record)
        tell(f"baseline {len(results)} of {len(prompts)}: {record['seconds']:.0f} s")
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", default="official")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--answer", default="diff,state")
    parser.add_argument("--games", type=int, default=4, help="how many games the rows come from")
    parser.add_argument("--concurrency", type=int, default=ROWS_AT_ONCE)
    parser.add_argument("--baseline", type=Path)
    arguments = parser.parse_args()
    source = locate(arguments.model, "main")
    all_same = True
    for form in arguments.answer.split(","):
        prompts = sample_prompts(arguments.data, arguments.games, form)
        baseline = plain(source, prompts, arguments.baseline)
        replies, seconds = tuned(source, prompts, arguments.concurrency)
        same = sum(
            (reply.text, reply.ending) == (record["text"], record["ending"])
            for reply, record in zip(replies, baseline, strict=True)
        )
        all_same &= same == len(prompts)
        plain_seconds = sum(record["seconds"] for record in baseline)
        figures = {
            "answer": form,
            "rows": len(prompts),
            "same_answers": same,
            "cut_off": sum(reply.ending == "cut_off" for reply in replies),
            "input_tokens": sum(reply.usage.input_tokens for reply in replies),
            "reused_tokens": sum(reply.usage.cached_tokens for reply in replies),
            "output_tokens": sum(reply.usage.output_tokens for reply in replies),
            "plain_seconds": round(plain_seconds, 1),
            "tuned_seconds": round(seconds, 1),
            "ratio": round(plain_seconds / seconds, 2),
        }
        print(json.dumps(figures), flush=True)
    return 0 if all_same else 1


if __name__ == "__main__":
    sys.exit(main())

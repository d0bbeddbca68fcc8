"""The CPU of a reward, against `json.loads` of the answer and its truth.

python benchmarks/reward.py [LOG...]

Each line is asked about once, so nothing is reused. A wrong answer is that of another line.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import nextstate


def seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(7))


def parse(texts: list[str]) -> None:
    for text in texts:
        json.loads(text)


def main() -> None:
    print("| Rows | Parsing, µs | True answers | Others | Others, `partial` |")
    for data in ["builtin", *sys.argv[1:]]:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "pairs.jsonl")
            nextstate.export(data, out=out, limit=1000, unique=True, progress=False)
            lines = [json.loads(line) for line in out.read_bytes().splitlines()]
        truth, true = ([line[key] for line in lines] for key in ("truth", "completion"))
        others = true[1:] + true[:1]
        is_text = json.loads(truth[0])["shape"] == "text"
        base = seconds(partial(parse, truth + (list(map(json.dumps, true)) if is_text else true)))
        ratios = (
            seconds(partial(nextstate.reward(partial=part), answers, truth)) / base
            for answers, part in [(true, False), (others, False), (others, True)]
        )
        cells = " | ".join(f"{ratio:.1f}" for ratio in ratios)
        print(f"| {Path(data).name} | {1e6 * base / len(lines):.0f} | {cells} |")


if __name__ == "__main__":
    main()

"""How the time and the memory of a run on tool calls grow with the length of its episodes.

    python -m benchmarks.episode_length LOG [--rows 12000] [--lengths 20,200,2000,12000]

The same rows of a tool log are cut into episodes of each length, and read as a trace. The baseline
is the run on the shortest episodes. Each run has a process of its own.
"""

import argparse
import itertools
import json
import tempfile
from pathlib import Path

from benchmarks.logs import measure
from nextstate.util.files.tables import read_table

SIMULATORS = "copy", "py:benchmarks.episode_length:constant"


def constant(query):
    return "Done."


def write_trace(source, target, rows, length):
    records = (json.loads(text) for _ in itertools.count() for _, text in read_table(source))
    with target.open("w", encoding="utf-8") as file:
        for number, record in enumerate(itertools.islice(records, rows)):
            line = {key: record[key] for key in ("action", "next_observation")}
            file.write(json.dumps(line | {"episode": number // length}) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("--rows", type=int, default=12_000)
    parser.add_argument("--lengths", default="20,200,2000,12000")
    options = parser.parse_args()
    print("| Simulator | Calls an episode | CPU s | Ratio | MB |")
    for simulator in SIMULATORS:
        shortest = None
        for length in map(int, options.lengths.split(",")):
            with tempfile.TemporaryDirectory() as folder:
                log, out = Path(folder, "trace.jsonl"), Path(folder, "run")
                write_trace(options.log, log, options.rows, length)
                seconds, memory = measure(
                    "-m", "nextstate", "run", simulator, "--data", log, "--out", out
                )
            shortest = shortest or seconds
            cells = f"{length:,} | {seconds:.1f} | {seconds / shortest:.1f} | {memory:.0f}"
            print(f"| {simulator} | {cells} |", flush=True)


if __name__ == "__main__":
    main()

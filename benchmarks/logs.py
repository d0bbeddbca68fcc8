"""`run copy` on long logs, against Python's json reading the same file.

    python benchmarks/logs.py LOG... [--rows 1000000] [--megabytes 1000]

Each log is repeated, with new names for its episodes, up to that many rows or megabytes. Both sides
run in processes of their own, and start-up counts.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from nextstate.util.files.tables import read_table

READ = "import json, sys\nfor line in open(sys.argv[1], encoding='utf-8'): json.loads(line)"


def lengthen(source, target, rows, megabytes):
    records = [json.loads(text) for _, text in read_table(source)]
    copies = (
        record | {"episode": f"{record.get('episode', line)}/{copy}"}  # A trace's line is one.
        for copy in itertools.count()
        for line, record in enumerate(records)
    )
    size = 0
    with target.open("w", encoding="utf-8") as file:
        for count, record in enumerate(copies, 1):
            size += file.write(json.dumps(record) + "\n")
            if count == rows or size > megabytes * 1e6:
                break
    return count, size


def measure(*arguments):
    """CPU seconds, and the most megabytes in memory."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = subprocess.Popen([sys.executable, *map(str, arguments)], **quiet)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, arguments
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--megabytes", type=int, default=1000)
    options = parser.parse_args()
    print("| Log | Rows | Bytes a row | json, s | run copy, s | Ratio | MB |")
    for source in options.logs:
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "log.jsonl")
            # A child's peak memory starts from its parent's, so the parent holds no rows.
            with ProcessPoolExecutor(1) as pool:
                rows, size = pool.submit(
                    lengthen, source, log, options.rows, options.megabytes
                ).result()
            plain, _ = measure("-c", READ, log)
            ours, memory = measure(
                "-m", "nextstate", "run", "copy", "--data", log, "--out", Path(folder, "run")
            )
        cells = (
            f"{rows:,}",
            f"{size // rows:,}",
            f"{plain:.1f}",
            f"{ours:.1f}",
            f"{ours / plain:.1f}",
        )
        print(f"| {source.name} | {' | '.join(cells)} | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    main()

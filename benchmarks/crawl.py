"""CPU time and memory of `nextstate data crawl`, against Python's own JSON on the same rows.

    python benchmarks/crawl.py "$NEXTSTATE_TEST_DATA"

The yardstick is `json.loads` and `json.dumps` over the paper's 76,369 rows of the recorded corpus,
without the time to unpack them. The crawl is the whole command, start-up and workers included.
Memory is the largest sum over all its processes, read from /proc, so this needs Linux.
"""

import argparse
import json
import lzma
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nextstate.bytesized32.data.stats import LEFT_OUT_OF_TABLE_1, PUBLISHED
from nextstate.bytesized32.games.registry import builtin_names

MAX_MEGABYTES = 300


class Measured(NamedTuple):
    rows: int
    cpu: float
    system: float
    """The kernel's part of `cpu`, which is mostly for writing the file."""
    megabytes: float


def yardstick(corpus: Path) -> tuple[int, float]:
    rows, seconds = 0, 0.0
    left_out = f'{{"game": "{LEFT_OUT_OF_TABLE_1}"'.encode()
    with lzma.open(corpus) as file:
        for line in file:
            if not line.startswith(left_out):
                start = time.process_time()
                json.dumps(json.loads(line))
                seconds += time.process_time() - start
                rows += 1
    return rows, seconds


def resident_megabytes(pid: int) -> float:
    """Of a process and all below it. Pages that they share are counted once for each."""
    total = 0.0
    with suppress(OSError):
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        total += pages * os.sysconf("SC_PAGE_SIZE") / 1e6
        for listed in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(resident_megabytes(int(child)) for child in listed.read_text().split())
    return total


def crawl(paths: Path, out: str, *flags: str) -> Measured:
    games = ",".join(name for name in builtin_names() if name != LEFT_OUT_OF_TABLE_1)
    command = [str(Path(sys.executable).with_name("nextstate")), "data", "crawl", "--json"]
    with tempfile.TemporaryDirectory() as folder:
        command += ["--games", games, "--paths", str(paths), "--out", f"{folder}/{out}"]
        before, peak = os.times(), 0.0
        with subprocess.Popen([*command, *flags], stdout=subprocess.PIPE) as process:
            while process.poll() is None:
                peak = max(peak, resident_megabytes(process.pid))
                time.sleep(0.05)
            rows = json.loads(process.communicate()[0])["rows"]
        after = os.times()
    system = after.children_system - before.children_system
    return Measured(rows, after.children_user - before.children_user + system, system, peak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds recorded/")
    parser.add_argument("--variants", default="16", help="enough for ten times the rows")
    arguments = parser.parse_args()
    paths = arguments.data / "recorded/gold-paths.json"

    rows, allowed = yardstick(arguments.data / "recorded/corpus.jsonl.xz")
    print(f"json.loads and json.dumps: {rows:,} rows, {allowed:.1f} CPU s", flush=True)
    results = []
    for out, *flags in (
        ["rows.jsonl"],
        ["rows.jsonl", "--workers", "2"],
        ["rows.jsonl.gz"],
        ["rows.jsonl.gz", "--variants", arguments.variants],
        ["rows.jsonl", "--only-walks", "--walks", "10"],
    ):
        results.append(result := crawl(paths, out, *flags))
        ratio = result.cpu / result.rows / (allowed / rows)
        print(
            f"{' '.join([out, *flags])}: {result.rows:,} rows, {result.cpu:.1f} CPU s "
            f"({result.system:.1f} in the kernel), {ratio:.2f} of the yardstick a row, "
            f"{result.megabytes:.0f} MB",
            flush=True,
        )
    *same, large, _walks = results
    targets = {
        "the paper's rows": all(r.rows == rows == PUBLISHED.transitions for r in same),
        "no more CPU than the yardstick": all(r.cpu <= allowed for r in same),
        "ten times the rows": large.rows >= 10 * rows,
        f"under {MAX_MEGABYTES} MB": all(r.megabytes < MAX_MEGABYTES for r in results),
    }
    if missed := [target for target, met in targets.items() if not met]:
        sys.exit(f"Missed: {', '.join(missed)}.")


if __name__ == "__main__":
    main()

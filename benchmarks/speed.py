"""Every command's CPU time, as a ratio to its plainest baseline. Run it from the checkout:

    python -m benchmarks.speed "$NEXTSTATE_TEST_DATA" [--only 'run|report']

It prints the table of docs/development.md. The command line's figure is for whole processes, with
start-up and workers. Python's is for the call alone, after one like it on the small input. Each is
the least of up to five runs, in which the command and its baseline take turns.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from time import monotonic

from benchmarks.speed_cases import Call, cases
from benchmarks.speed_inputs import Inputs
from nextstate.cli.commands import COMMANDS
from tests.models.stub import Stub

CHILD = [sys.executable, str(Path(__file__).with_name("speed_calls.py"))]
MOST_RUNS, SECONDS_FOR_REPEATS = 5, 4
UNTIMED = {"data download", "human test"}
"""One waits for the network, and the other for a person."""


def run(command: list[str], folder: str, piped: Path | None = None) -> float:
    """The CPU seconds of a process and its children."""
    with TemporaryFile() as output, Path(piped or os.devnull).open() as given:
        child = subprocess.Popen(command, cwd=folder, stdin=given, stdout=output, stderr=output)
        _, status, used = os.wait4(child.pid, 0)
        if status:
            output.seek(0)
            sys.exit(f"{' '.join(command)}\n{output.read().decode()[-2000:]}")
    return used.ru_utime + used.ru_stime


def as_json(call: Call) -> str:
    function = call.name
    if call.name in COMMANDS:
        function = f"nextstate.{COMMANDS[call.name].function}"
    fields = {"arguments": call.arguments, "keywords": call.keywords, "input": call.piped}
    return json.dumps({"function": function, **fields}, default=str)


def as_command(call: Call) -> list[str]:
    if call.name not in COMMANDS:
        return [*CHILD, as_json(call)]
    words = [sys.executable, "-m", "nextstate", *call.name.split(), *map(str, call.arguments)]
    for name, value in call.keywords.items():
        words.append("--" + name.replace("_", "-"))
        if value is not True:
            words.append(str(value))
    return words


def as_process(call: Call, _: Call) -> float:
    with TemporaryDirectory() as folder:
        return run(as_command(call), folder, call.piped)


def as_function(call: Call, warm_up: Call) -> float:
    with TemporaryDirectory() as folder:
        run([*CHILD, as_json(warm_up), as_json(call)], folder)
        return float(Path(folder, "timed/seconds").read_text())


def figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 9.95 else f"{number:.{1 if number >= 1 else 2}f}"


def measure(case, sizes: list[Inputs]) -> list[str]:
    """The ratios of each way at each size, and then the command line's seconds."""
    pairs = [case.calls(inputs) for inputs in sizes]
    ratios, seconds = [], []
    for way in (as_process, as_function):
        for pair in pairs:
            times, end = [], monotonic() + SECONDS_FOR_REPEATS
            while not times or (len(times) < MOST_RUNS and monotonic() < end):
                times.append(list(map(way, pair, pairs[0])))
            ours, baseline = map(min, zip(*times, strict=True))
            ratios.append(figure(ours / baseline))
            seconds.append(figure(ours))
    return [*ratios, *seconds[: len(sizes)]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the reference data")
    parser.add_argument("--only", default="", help="a pattern for the first column")
    given = parser.parse_args()
    if missing := COMMANDS.keys() - UNTIMED - {case.command for case in cases}:
        sys.exit(f"No case times {', '.join(sorted(missing))}.")
    print(
        "| Command | Baseline | Small | Large | Python, small | Python, large "
        "| Small, s | Large, s |\n|---|---|--:|--:|--:|--:|--:|--:|"
    )
    with TemporaryDirectory() as scratch, Stub(log=False) as stub:
        sizes = [
            Inputs(given.data.resolve(), Path(scratch), stub, large) for large in (False, True)
        ]
        for case in cases:
            if re.search(given.only, case.title):
                cells = [case.title, case.baseline, *measure(case, sizes)]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

"""A step of a program in the sandbox, against the same step in plain Python; and a warm start.

python benchmarks/sandbox.py

Plain Python loads the program once, and then for each step takes the state from JSON, calls `step`
and writes the result as JSON. Only these examples of our own are ever run outside the sandbox.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import nextstate
from nextstate.simulators.conventions import GameConvention
from nextstate.simulators.sandbox.host import Program
from nextstate.util.files import to_json

EXAMPLES = Path(__file__).parent.parent / "examples/programs"
SEARCH = """
from collections import deque

def step(state, action):
    seen, queue = {(0, 0): 0}, deque([(0, 0)])
    while queue:
        x, y = here = queue.popleft()
        for there in (x + 1, y), (x, y + 1), (x - 1, y), (x, y - 1):
            if 0 <= min(there) and max(there) < state["size"] and there not in seen:
                seen[there] = seen[here] + 1
                queue.append(there)
    return state | {"farthest": max(seen.values())}
"""
START = (
    "from nextstate.simulators.sandbox.host import Program; Program(input()).call('step', [0, 0])"
)


def milliseconds(steps: list[Callable[[], object]]) -> float:
    def once() -> float:
        start = time.perf_counter()
        for step in steps:
            step()
        return 1000 * (time.perf_counter() - start) / len(steps)

    return median(once() for _ in range(7))


def plain(step: Callable[..., object], text: bytes) -> str:
    return json.dumps(step(*json.loads(text)))


def main() -> None:
    rows = nextstate.load_rows("builtin", games="boil-water")
    taxi = {"taxi": {"row": 2, "col": 1}, "passenger": "Blue", "destination": "Yellow"}
    cases = {
        "taxi": (
            (EXAMPLES / "taxi.py").read_text("utf-8"),
            [[taxi, action] for action in ("north", "west", "pickup")] * 20,
        ),
        "boil-water": (
            (EXAMPLES / "boil-water.py").read_text("utf-8"),
            [[GameConvention().argument(row.query()), row.action] for row in rows],
        ),
        "search of 3,600 cells": (SEARCH, [[{"size": 60}, "wait"]] * 5),
    }
    for name, (source, calls) in cases.items():
        program, names = Program(source), {}
        exec(source, names)
        boxed = milliseconds([partial(program.call, "step", call) for call in calls])
        native = milliseconds([partial(plain, names["step"], to_json(call)) for call in calls])
        print(f"{name}: {boxed:.2f} ms, plain {native:.3f} ms, ratio {boxed / native:.1f}")
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", START], input=b"step = max", check=True)
    print(f"From a new process to its first step: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()

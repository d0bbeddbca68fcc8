"""A program recurses as deeply as in plain Python, and then gets a RecursionError."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

import nextstate

pytestmark = pytest.mark.usefixtures("sandbox")

DEPTH = {
    "plain": "def depth(n): return n and 1 + depth(n - 1)",
    "cache": "import functools\n@functools.cache\ndef depth(n): return n and 1 + depth(n - 1)",
    "map": "def depth(n): return n and 1 + max(map(depth, [n - 1]))",
    "call": "class D:\n    def __call__(me, n): return n and 1 + me(n - 1)\ndepth = D()",
}
STEP = """
def step(state, action):
    try:
        return {"n": depth(action)}
    except RecursionError:
        return {"n": -1}
"""


def right(source, steps, folder):
    (program := folder / "sim.py").write_text(source)
    log = [{"state": {"n": 0}, "action": n, "next_state": {"n": after}} for n, after in steps]
    [figures] = nextstate.run(f"program:{program}", data=log, out=folder / "run").conditions
    return figures.strict.dynamic.correct


@pytest.mark.parametrize("through", DEPTH)
def test_the_limit_is_pythons_own_and_can_be_caught(through, tmp_path):
    assert right(DEPTH[through] + STEP, [(300, 300), (990, 990), (1010, -1)], tmp_path) == 3


def test_a_raised_limit_goes_deeper_and_still_ends_in_a_recursion_error(tmp_path):
    source = "import sys\nsys.setrecursionlimit(10**6)\n" + DEPTH["cache"] + STEP
    assert right(source, [(2000, 2000), (500_000, -1)], tmp_path) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="It needs a shell's ulimit.")
def test_a_small_stack_of_the_process_does_not_matter(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sim.py").write_text(DEPTH["cache"] + STEP)
    Path("log.jsonl").write_text('{"state": {"n": 0}, "action": 990, "next_state": {"n": 990}}')
    command = 'ulimit -s 1024; "$0" -m nextstate run program:sim.py --data log.jsonl --json'
    assert '"accuracy":1' in "".join(
        subprocess.check_output(["sh", "-c", command, sys.executable], text=True).split()
    )


def test_a_library_that_resets_signal_handlers_does_not_turn_a_trap_into_a_crash(tmp_path):
    assert right(DEPTH["cache"] + STEP, [(5, 5)], tmp_path) == 1
    signal.signal(signal.SIGILL, signal.SIG_DFL)
    (later := tmp_path / "later").mkdir()
    assert right(DEPTH["cache"] + STEP, [(990, 990)], later) == 1

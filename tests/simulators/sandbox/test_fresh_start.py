"""No call can tell what ran before it, however that ended."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from nextstate.simulators.sandbox import host, memory
from nextstate.simulators.sandbox.host import Program
from nextstate.simulators.sandbox.instances import Sandbox
from nextstate.util.errors import Crashed

pytestmark = pytest.mark.usefixtures("sandbox")

SOURCE = """
import builtins, collections, decimal, gc, json, random, re, sys, time
calls = []

def leave_marks(state, seen=[]):
    for place in calls, seen:
        place.append(state)
    json.count = collections.Counter.count = builtins.count = getattr(json, "count", 0) + 1
    sys.setrecursionlimit(sys.getrecursionlimit() + 1)
    decimal.getcontext().prec += 1
    re.compile(f"mark {state}")
    sys.intern(f"mark {state}")
    sys.litter = [bytearray(b"x" * size) for size in range(0, 2000, 7)]
    print("x" * 600_000)
    return [
        len(calls), len(seen), json.count, collections.Counter.count, count, len(re._cache),
        sys.getrecursionlimit(), decimal.getcontext().prec, random.random(), gc.get_count(),
        sys.getallocatedblocks(), [id(each) for each in sys.litter], hash("a"), hash(object()),
    ]

def step(state, action):
    marks = leave_marks(state)
    exec(action)
    return marks
"""
ENDINGS = {
    "returns": "",
    "raises": "1 / 0",
    "is stopped": "time.time()",
    "breaks the interpreter's own code": "json.loads = builtins.getattr = None",
    "fills the spare memory": "sys.more = [b'x' * 1000 + b'%d' % n for n in range(4000)]",
    "enlarges the memory": "sys.more = b'x' * 100_000_000",
    "enlarges it and is stopped": "sys.more = b'x' * 100_000_000; time.time()",
}


def marks(program, action=""):
    return json.loads(bytes(program.call("step", [0, action]).value))


@pytest.fixture(params=["page map", "none", "another's"])
def system(request, monkeypatch, sandbox):
    """A sandbox of its own, also as on a system that does not say which pages were written."""
    if request.param == "none":
        monkeypatch.delattr(os, "memfd_create", raising=False)
    elif request.param == "another's":
        monkeypatch.setattr(os, "pread", lambda file, size, at: bytes(size), raising=False)
    own = Sandbox()
    monkeypatch.setattr(host, "_sandbox", lambda: own)


@pytest.mark.usefixtures("system")
def test_nothing_carries_over():
    program = Program(SOURCE)
    first = marks(program)
    assert first[:5] == [1] * 5
    for name, ending in [*ENDINGS.items()] * 2:
        with suppress(Crashed):
            program.call("step", [name, ending])
        assert marks(program) == first, name


@pytest.mark.usefixtures("system")
def test_every_byte_of_the_memory_is_as_it_was(monkeypatch):
    """Also what no object owns any more, which only a corrupted interpreter could read."""
    keep, kept = memory.Memory.keep, []

    def watched(self):
        kept.append((self, self._pages[: 2 * self.size]))
        keep(self)

    monkeypatch.setattr(memory.Memory, "keep", watched)
    program = Program(SOURCE)
    for ending in [*ENDINGS.values(), *[""] * 15]:
        with suppress(Crashed):
            marks(program, ending)
        [(own, before)] = kept
        assert own._pages[: len(before)] == before


def test_each_call_has_all_of_the_memory():
    program = Program("def step(state, action): return len(bytearray(200_000_000))")
    assert [marks(program) for _ in range(3)] == [200_000_000] * 3


def test_threads_do_not_meet():
    program = Program(SOURCE)
    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(marks, [program] * 60))
    assert answers == [marks(program)] * 60


def test_a_short_step_does_little_work(monkeypatch):
    """Work that the image leaves undone, such as enlarging a full table, is done in every call."""
    program = Program("def step(s, a): return 1\n" + "".join(f"name{n} = 0\n" for n in range(100)))
    monkeypatch.setattr(host, "FUEL", 700_000)
    assert marks(program) == 1


def in_a_process(script):
    start = (
        f"from nextstate.simulators.sandbox.host import Program\nprogram = Program({SOURCE!r})\n"
    )
    start += "def marks(action=''): return bytes(program.call('step', [0, action]).value)\n"
    command = [sys.executable, "-c", start + "first = marks()\n" + script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    return done.returncode, done.stdout.split(), done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="It has no fork.")
def test_a_forked_process_goes_on_by_itself():
    script = """
import os, warnings
warnings.simplefilter("ignore")
if os.fork():
    os.wait()
print(marks() == marks() == first)
"""
    assert in_a_process(script) == (0, ["True", "True"], "")


@pytest.mark.skipif(sys.platform == "win32", reason="It has no timer's signal.")
def test_ctrl_c_in_the_middle_of_a_call_spoils_nothing():
    script = """
import signal
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.05)
try:
    marks("while True: calls.append([0] * 9)")
except KeyboardInterrupt:
    print(marks() == first)
"""
    assert in_a_process(script) == (0, ["True"], "")

"""What a program can and cannot do."""

import json
import os
import re
import select
import socket
import subprocess
import sys
import textwrap

import pytest

from nextstate.simulators.sandbox.host import Program
from nextstate.simulators.sandbox.limits import MAX_SOURCE
from nextstate.util.errors import Crashed

pytestmark = pytest.mark.usefixtures("sandbox")


def result(body, state=None):
    source = "def step(state, action):\n" + textwrap.indent(body, "    ")
    return json.loads(bytes(Program(source).call("step", [state, "go"]).value))


@pytest.mark.parametrize(
    "body",
    [
        "return open(state).read()",
        "import io\nreturn io.open(state).read()",
        "import io\nreturn io.FileIO(state).read().decode()",
        "import os\nreturn os.read(os.open(state, os.O_RDONLY), 99).decode()",
        "import os\nreturn os.listdir(os.path.dirname(state))",
        "open(state, 'w').write('x')",
        "import io\nio.FileIO(state, 'w').write(b'x')",
        "import io\nio.FileIO(state + '.new', 'w').write(b'x')",
        "import os\nos.remove(state)",
        "import os\nos.system('rm ' + state)",
        "import subprocess\nsubprocess.run(['rm', state])",
    ],
)
def test_a_file_can_be_neither_read_nor_changed(body, tmp_path):
    (file := tmp_path / "note.txt").write_text("private")
    with pytest.raises(Crashed, match=r"line [23]: "):
        result(body, str(file))
    assert (list(tmp_path.iterdir()), file.read_text()) == ([file], "private")


@pytest.mark.slow
def test_a_variable_is_seen_neither_from_the_build_nor_from_the_call(tmp_path, built_sandbox):
    """This is also a build over a damaged one."""
    program = "import os, posix\ndef step(s, a): return repr([os.environ, posix.environ])"
    script = (
        "import sys; from nextstate.simulators.sandbox.host import Program\n"
        "print(bytes(Program(sys.argv[1]).call('step', [0, 0]).value))"
    )
    (tmp_path / "sandbox").mkdir()
    for kept in built_sandbox.glob("*.cwasm"):  # Builds of older sources stay in the cache.
        (tmp_path / "sandbox" / kept.name).write_bytes(kept.read_bytes()[:5000])
    variables = os.environ | {"NEXTSTATE_CACHE": str(tmp_path), "MY_KEY": "hunter2"}
    done = subprocess.run(
        [sys.executable, "-c", script, program], env=variables, capture_output=True, text=True
    )
    assert "environ({})" in done.stdout
    assert "Building the sandbox" in done.stderr
    assert re.search(r"s: step 1 of 2.*s: step 2 of 2.*s: the sandbox is built", done.stderr, re.S)
    assert done.stdout.count("\n") == 1
    (built,) = (path for path in tmp_path.glob("sandbox/*.cwasm") if path.stat().st_size > 5000)
    assert b"hunter2" not in done.stdout.encode() + built.read_bytes()


@pytest.mark.parametrize("module", ["socket", "_socket"])
def test_a_loopback_server_cannot_be_reached(module):
    with socket.create_server(("127.0.0.1", 0)) as server:
        with pytest.raises(Crashed):
            result(f"import {module} as s\ns.socket().connect(tuple(state))", server.getsockname())
        assert not select.select([server], [], [], 0)[0]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("x = 1\nwhile True: pass", "near line 3: it used up its fuel"),
        ("while True:\n  try:\n    while True: pass\n  except BaseException: pass", "fuel"),
        ("import re\nre.match('(a*)*b', 'a' * 60)", "near line 3: it used up its fuel"),
        ("b = bytes(50_000_000)\nwhile True: bytearray(b)", "fuel"),
        ("import wit_world\nwhile True: wit_world.reached(1)", "host too often"),
        ("return step(state, action)", "line 2: RecursionError"),
        ("import sys\nsys.setrecursionlimit(10**9)\nstep(0, 0)", "Memory|fuel"),
        ("x = []\nfor _ in range(10**5): x = [x]\nx == [x]", "line 4: RecursionError"),
        ("bytearray(10**9)", r"line 2: MemoryError \(the limit is 256 MB\)"),
        ("x = []\nwhile True: x.append('x' * 10**6)", "line 3: MemoryError"),
        ("while True: print('x' * 999)", "line 2: .* may print at most"),
        ("return 'x' * 2_000_000", "more than the limit"),
        ("import time\ntime.time()", "near line 3: it asked the system"),
        ("import time\ntime.sleep(999)", "it asked the system"),
        ("raise SystemExit(0)", "line 2: SystemExit"),
        ("x = {}\nx['\\ud800']", "line 3: KeyError"),
        ("import numpy", "line 2: ModuleNotFoundError: the sandbox has no module 'numpy'"),
        ("return {1, 2}", "JSON cannot hold: .*set"),
        ("return float('nan')", "JSON cannot hold"),
        ("return '\\ud800'", "JSON cannot hold"),
        ("return 1, 2", "a tuple of 2"),
    ],
)
def test_a_crash_says_what_and_where_and_spoils_nothing(body, message):
    with pytest.raises(Crashed, match=message):
        result(body)
    assert result("return state + 1", 1) == 2


def test_ordinary_python_runs_as_it_does_outside(tmp_path):
    source = textwrap.dedent("""\
        from __future__ import annotations
        import copy, datetime, decimal, enum, fractions, functools, heapq, itertools, json, math, re
        from collections import Counter, namedtuple
        from dataclasses import asdict, dataclass, field
        from typing import NamedTuple

        @dataclass(frozen=True)
        class Box:
            items: list[str] = field(default_factory=list)

        class Spot(NamedTuple):
            x: int

        def step(state, action):
            print("a line that the compiler warns of", "\\d", state is 1)
            match action:
                case {"add": word}:
                    box = Box([*copy.deepcopy(state), word])
            day = datetime.datetime.strptime("2024-02-28", "%Y-%m-%d") + datetime.timedelta(1)
            return [
                asdict(box), Counter("aab"), Spot(2), namedtuple("P", "a")(1), day.isoformat(),
                re.findall(r"\\w+", "é 猫"), str(decimal.Decimal("0.1") * 3), math.sqrt(2), 2**70,
                enum.Enum("E", "A B").B.value, heapq.nsmallest(1, [3, 1]), "é".encode().hex(),
            ]

        if __name__ == "__main__":
            raise SystemExit
        """)
    script = "import json, runpy, sys; print(json.dumps(runpy.run_path(sys.argv[1])['step'](*{})))"
    arguments = [["a"], {"add": "b"}]
    (file := tmp_path / "ordinary.py").write_text(source, "utf-8")
    outside = subprocess.check_output([sys.executable, "-c", script.format(arguments), file])
    inside = Program(source).call("step", arguments).value
    assert json.loads(bytes(inside)) == json.loads(outside.splitlines()[-1])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\ndef step(:\n", "line 2: SyntaxError"),
        ("def other(state, action): pass", "no function step"),
        ("x = " + "(" * 5000, "too complex"),
        ("def step(s, a): pass\nreturn 1", "line 2: SyntaxError: 'return' outside"),
        ("step = 1\0", "null bytes"),
        ("#" * (MAX_SOURCE + 1), "at most"),
    ],
    ids=range(6),
)
def test_what_is_no_program_is_refused(source, message):
    with pytest.raises(Crashed, match=message):
        Program(source)

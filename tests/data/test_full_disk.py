"""Rows wait in the temporary folder. If it has no room, one error says so."""

import resource
import subprocess
import sys

import msgspec
import pytest

import nextstate
from tests.data.readers.support import saved

PROGRAM = """
import sys, nextstate
try:
    nextstate.run("copy", data=sys.argv[1], progress=False)
except nextstate.NextstateError as error:
    sys.exit(f"Error: {error}")
"""


def long_log(path):
    return saved(path, [{"state": [n] * 50, "action": 1} for n in range(2000)])


def rows_of_a_game(path):
    [row] = nextstate.load_rows("builtin", games="dishwasher", limit=1)
    rows = (
        msgspec.structs.replace(row, state_id=n, action=f"say {'a' * 9000}") for n in range(400)
    )
    path.write_text("".join(f"{each.to_json()}\n" for each in rows))
    return path


@pytest.mark.slow
@pytest.mark.parametrize("make", [long_log, rows_of_a_game])
@pytest.mark.parametrize("call", [["-m", "nextstate", "run", "copy", "--data"], ["-c", PROGRAM]])
def test_a_full_temporary_folder_gives_one_error(tmp_path, make, call):
    done = subprocess.run(
        [sys.executable, "-B", *call, make(tmp_path / "data.jsonl")],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
    )
    [line] = done.stderr.splitlines()
    assert done.returncode and "temporary folder" in line and "TMPDIR" in line


FILLS_LATER = """
import resource, sys, nextstate
from nextstate.data.dataset import load_dataset
rows = load_dataset(sys.argv[1]).rows
resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9))
try:
    list(rows)
except nextstate.NextstateError as error:
    sys.exit(f"Error: {error}")
"""


def test_no_room_for_the_open_values_of_a_trace_gives_one_error(tmp_path):
    call = {"name": "get_user", "arguments": {}}
    rows = [{"episode": n, "action": call, "next_observation": f"u{n}@x.org"} for n in range(9)]
    command = [sys.executable, "-B", "-c", FILLS_LATER, saved(tmp_path / "calls.jsonl", rows)]
    [line] = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    assert "temporary folder" in line

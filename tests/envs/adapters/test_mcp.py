import json
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from mcp.client.stdio import get_default_environment

import nextstate
from nextstate.api.arguments import live_world
from nextstate.util.errors import NextstateError, WorldError

pytestmark = pytest.mark.slow

SERVER = str(Path(__file__).with_name("awkward_server.py"))
SECRET = "made-up"


@pytest.fixture
def server(tmp_path):
    """Gives a `--world`. After the test, none of its processes or folders may be left."""
    started = tmp_path / "started"
    started.touch()

    def write(*mode, **fields):
        config = {
            "command": sys.executable,
            "args": ["-S", SERVER, "{dir}", str(started), *mode],
            "env": {"API_KEY": SECRET},
            "state_tool": "state",
            "disposable": True,
        }
        (tmp_path / "awkward.json").write_text(json.dumps(config | fields))
        return f"mcp:{tmp_path}/awkward.json"

    yield write
    for folder, *processes in map(json.loads, started.read_text().splitlines()):
        wait_until(lambda f=folder, p=processes: not (Path(f).exists() or any(map(runs, p))))


def runs(process):
    status = subprocess.run(["ps", "-o", "stat=", "-p", str(process)], capture_output=True)
    return status.stdout.strip()[:1] not in (b"", b"Z")


def wait_until(condition):
    end = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


def test_replies_in_every_form(server, capfd):
    with nextstate.open_episode("oracle", world=server()) as episode:
        assert len(episode.tools) == 10
        assert episode.reply("blocks", {}) == ("one\n[image]\ntwo", False)
        assert json.loads(episode.call("structured")) == {"n": 1}
        assert episode.reply("refuse", {}) == ("not today", True)
        assert episode.reply("reject", {}) == ("rejected", True)
        assert json.loads(episode.call("echo", {"path": "{dir}"})) == [{"path": "{dir}"}, True]
    assert capfd.readouterr() == ("", "")


def test_each_episode_has_its_own_process_and_folder(server, tmp_path):
    add = {"name": "add", "arguments": {}}
    with closing(live_world(server())) as world:
        one, other = world.step(world.start(0), add), world.start(0)
        one = world.step(one, add)
        assert (one.state, world.step(other, add).state) == ({"files": 2}, {"files": 1})
        world.release(one)
        started = map(json.loads, (tmp_path / "started").read_text().splitlines())
        assert [(Path(folder).exists(), runs(own)) for folder, own, _ in started] == [
            (False, False),
            (False, False),
            (True, True),
        ]


def test_the_environment_is_the_sdks_and_no_value_of_it_comes_back(server, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "ours")
    env = {"API_KEY": SECRET, "DATA": "{dir}/data", "PYTHONCOERCECLOCALE": "0"}
    world = server(env=env, cwd="{dir}", state_tool=None)
    with nextstate.open_episode("oracle", world=world) as episode:
        shown = get_default_environment() | env | {"API_KEY": "${API_KEY}", "cwd": "{dir}"}
        assert (json.loads(episode.call("env")), episode.state) == (shown, None)
    prints = {live_world(server(env={"API_KEY": key})).fingerprint() for key in ("one", "two")}
    assert len(prints) == 1


@pytest.mark.parametrize(
    ("tool", "words"),
    [("die", "stopped during the call to 'die'(.|\n)*out of memory"), ("hang", "in 3 seconds")],
)
def test_a_server_that_hangs_or_dies_fails_its_episode(server, tool, words):
    world = server(timeout=3 if tool == "hang" else 60)
    with nextstate.open_episode("oracle", world=world) as episode:
        with pytest.raises(WorldError, match=words):
            episode.call(tool)
        assert "starting with ${API_KEY}" in episode.failure


@pytest.mark.parametrize(
    ("mode", "fields", "words"),
    [
        (["hang"], {"start_timeout": 0.5}, "did not finish its start in 0.5 seconds"),
        ([], {"command": "./absent"}, "Cannot run ./absent: No such file"),
        ([], {"state_tool": "stat"}, "Did you mean 'state'"),
        ([], {"disposible": True}, "Did you mean 'disposable'"),
        ([], {"disposable": "false"}, r"Expected `bool`, got `str` - at `\$.disposable`"),
        ([], {"cwd": "absent"}, "is no folder"),
        ([], {"format": 2}, "newer nextstate"),
    ],
)
def test_a_server_that_cannot_start_is_refused(server, mode, fields, words):
    with pytest.raises(NextstateError, match=words):
        live_world(server(*mode, **fields))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_a_whole_log_and_nothing_else(server, tmp_path, number):
    log, tools = tmp_path / "log.jsonl", tmp_path / "tools.json"
    tools.write_text('[{"name": "add"}, {"name": "env"}]')
    flags = "--world", server(), "--tools", tools, "--steps", "1000", "--out", log
    command = [sys.executable, "-m", "nextstate", "data", "record", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: log.exists() and '"name":"env","arguments"' in log.read_text())
        process.send_signal(number)
        printed = process.communicate()[1]
    rows = list(map(json.loads, log.read_text().splitlines()))
    assert SECRET not in log.read_text() + printed
    if number != signal.SIGKILL:
        assert process.returncode == 3
        assert f": {len(rows):,}." in printed

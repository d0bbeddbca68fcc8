"""A real MCP server as the world."""

import json
import sys
from pathlib import Path

import pytest

import nextstate

SHOP = Path(__file__).parents[3] / "examples" / "shop"

pytestmark = pytest.mark.slow


@pytest.fixture
def world(tmp_path):
    config = json.loads((SHOP / "world.json").read_text())
    config |= {"command": sys.executable, "args": [str(SHOP / "server.py"), "{dir}/shop.db"]}
    (tmp_path / "shop.json").write_text(json.dumps(config))
    return f"mcp:{tmp_path / 'shop.json'}"


def test_a_server_is_played_on_its_tasks_and_needs_them(world, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = {"world": world, "agents": f"py:{SHOP / 'agents.py'}:careful", "progress": False}
    with pytest.raises(nextstate.NextstateError, match="Nothing decides a win"):
        nextstate.transfer("copy", **options)
    found = nextstate.transfer("copy", tasks=SHOP / "tasks.jsonl", variants=1, **options)
    [agent] = found.agents
    assert (agent.real, agent.simulated, agent.replayed, found.divergences) == (1, 0, 0, 1)


DYING = """
import os, runpy, sys, types
flag, server, database = sys.argv[1:]
def lines(given=sys.stdin.buffer):
    for line in given:
        if b"get_product" in line and b"tools/call" in line and os.path.exists(flag):
            os._exit(1)
        yield line
sys.stdin, sys.argv = types.SimpleNamespace(buffer=lines()), [server, database]
runpy.run_path(server, run_name="__main__")
"""


def test_a_server_that_dies_fails_the_episode_until_a_resume(cli, tmp_path):
    (flag := tmp_path / "dies").touch()
    arguments = ["-c", DYING, str(flag), str(SHOP / "server.py"), "{dir}/shop.db"]
    config = json.loads((SHOP / "world.json").read_text())
    config |= {"command": sys.executable, "args": arguments}
    (tmp_path / "shop.json").write_text(json.dumps(config))
    command = ["transfer", "oracle", "--world", "mcp:shop.json", "--tasks", SHOP / "tasks.jsonl"]
    command += ["--agents", f"py:{SHOP / 'agents.py'}:careful", "--variants", 2, "--json"]
    first = cli(*command)
    assert first.status == 3, first.err
    [agent] = first.json["agents"]
    assert (agent["episodes"], agent["real"], agent["failed"]) == (1, 1, 2)
    flag.unlink()
    resumed = cli(*command)
    [agent] = resumed.json["agents"]
    assert (resumed.status, agent["episodes"], agent["real"], agent["failed"]) == (0, 2, 2, 0)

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

"""The official memory server, which `scripts/run_tests.py` installs."""

import json
import shutil

import pytest

import nextstate


@pytest.mark.slow
def test_the_memory_server_is_learned_with_no_model(tmp_path):
    command = shutil.which("mcp-server-memory")
    if not command:
        pytest.skip("mcp-server-memory is not on the PATH")
    config = {
        "command": command,
        "env": {"MEMORY_FILE_PATH": "{dir}/graph.jsonl"},
        "state_tool": "read_graph",
        "disposable": True,
    }
    (tmp_path / "memory.json").write_text(json.dumps(config))
    world, train, test = f"mcp:{tmp_path}/memory.json", tmp_path / "a.jsonl", tmp_path / "b.jsonl"
    recorded = nextstate.record(world=world, out=train, episodes=60, steps=40)
    assert recorded.changing >= recorded.rows / 4
    nextstate.record(world=world, out=test, episodes=25, steps=40, seed=1)
    nextstate.train(tmp_path / "rules.json", data=train)
    result = nextstate.run(f"learned:{tmp_path}/rules.json", data=test, out=tmp_path / "run")
    whole = result.conditions[0].whole
    assert whole.n == 1000
    assert whole.correct >= 0.95 * whole.n

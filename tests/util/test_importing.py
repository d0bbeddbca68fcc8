"""Loading users' code by the path of its file."""

import sys

import nextstate

LOG = [{"state": 0, "action": "go", "next_state": 1}]


def test_two_files_of_one_name_are_two_simulators(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    right = []
    for folder, name, state in ("a", "twin", 1), ("b", "twin", 2), ("a", "json", 1):
        file = tmp_path / folder / f"{name}.py"
        file.parent.mkdir(exist_ok=True)
        file.write_text(f"import nextstate\ndef sim(query):\n    return nextstate.Step({state})\n")
        summary = nextstate.run(f"py:{file}:sim", data=LOG, out=tmp_path / f"{folder}-{name}")
        right.append(summary.conditions[0].strict.dynamic.correct)
    del sys.modules["twin"]
    assert right == [1, 0, 1]

"""Traces in folders, with schemas and `--columns`, and in `data split` and `data stats`."""

import json

import pytest

import nextstate
from nextstate import NextstateError
from tests.data.readers.traces.support import (
    SCHEMA,
    TOOL,
    calls,
    chat,
    exchanges,
    reply,
    save,
    told,
    warnings,
)


def rules(data, **flags):
    return str(nextstate.load_rows(data, **flags)[0].query().rules)


def test_a_folder_is_one_world_without_the_splits_and_runs_inside_it(cli, tmp_path):
    for name in "a.jsonl", "deep/b.json":
        save(tmp_path / "garden" / name, [{"messages": chat(name)}])
    (tmp_path / "garden/notes.txt").write_text("Mine")
    assert cli("data", "split", "garden", "--out", "garden/parts").status == 0
    assert cli("run", "copy", "--data", "garden", "--out", "garden/run").status == 0
    assert [row.game for row in nextstate.load_rows("garden")] == ["garden"] * 4
    assert "3 ('notes.txt', 'parts', 'run')" in warnings("garden")
    assert len(nextstate.load_rows("garden/parts")) == 2
    assert "overwrite" in cli("data", "export", "garden", "--out", "garden/a.jsonl").err


def test_a_folder_with_a_training_part_is_not_read_whole(tmp_path):
    for name in "train.json", "test.json":
        save(tmp_path / name, [{"messages": chat()}])
    with pytest.raises(NextstateError, match="has no test split"):
        nextstate.load_rows(tmp_path)


@pytest.mark.parametrize(
    "schemas",
    [
        [TOOL],
        [{"type": "function", "name": "height", "parameters": SCHEMA}],
        [{"name": "height", "input_schema": SCHEMA}],
        {"result": {"tools": [{"name": "height", "inputSchema": SCHEMA}]}},
    ],
)
def test_schemas_in_any_form_are_the_default_rules(tmp_path, schemas):
    (tmp_path / "tools.json").write_text(json.dumps(schemas, indent=1))
    own = rules([{"messages": chat(), "tools": [TOOL]}])
    assert json.dumps(TOOL["function"]) in own
    assert rules([{"messages": chat()}], tools=tmp_path / "tools.json") == own


def test_a_file_of_rules_replaces_a_traces_schemas_and_joins_those_of_the_flag(tmp_path):
    (policy := tmp_path / "policy.txt").write_text("Water daily.")
    data = [{"messages": chat(), "tools": [TOOL]}]
    assert rules(data, rules=policy) == "Water daily."
    assert rules(data, rules=policy, tools=[TOOL]) == f"Water daily.\n\n{rules(data)}"
    assert rules(data, rules="none", tools=[TOOL]) == "None"
    with pytest.raises(NextstateError, match="Give --tools FILE"):
        rules([{"messages": chat()}], rules="tools")
    with pytest.raises(NextstateError, match="item 2 is no tool"):
        rules(data, tools=[TOOL, {"description": "No name"}])


def test_runs_and_rollouts_give_a_simulator_the_schemas(tmp_path):
    seen = []

    def simulator(query):
        seen.append(str(query.rules))
        return "10 cm"

    data = [{"messages": chat(pots=[1])}]
    nextstate.run(simulator, data=data, tools=[TOOL], out=tmp_path / "run", progress=False)
    nextstate.rollout(simulator, data=data, tools=[TOOL], out=tmp_path / "roll", progress=False)
    assert set(seen) == {rules(data, tools=[TOOL])}
    assert nextstate.load_run(tmp_path / "run").about.tools == {"rows": ["height"]}


def test_dotted_paths_reach_into_any_exporters_records():
    record = {"log": {"items": [{"chat": chat()}]}, "meta": json.dumps({"a.b": {"env": "shed"}})}
    columns = "messages=log.items.0.chat,world=meta.a.b.env"
    assert [row.game for row in nextstate.load_rows([record], columns=columns)] == ["shed"] * 2
    with pytest.raises(NextstateError, match=r"names 'meta\.id', which no record"):
        nextstate.load_rows([record], columns=f"{columns},episode=meta.id")

    step = {"call": {"fn": "f", "in": '{"a": 1}'}, "out": {"result": {"text": "ok"}}}
    columns = "tool=call.fn,arguments=call.in,next_observation=out.result.text"
    data = [step, {"out": {}}]
    assert exchanges(data, columns=columns) == [("f", {"a": 1}, "ok")]
    assert "that have no `call.fn`: 1." in warnings(data, columns=columns)


@pytest.mark.parametrize("by_id", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_a_split_keeps_the_runs_of_a_task_together(tmp_path, by_id, seed):
    records = [
        {"messages": chat(f"Run {run}" if by_id else f"Task {task}", [task, run + 10])}
        | ({"task_id": task} if by_id else {})
        for run in range(4)
        for task in range(5)
    ]
    path = save(tmp_path / "log.jsonl", records)
    nextstate.split(path, out=tmp_path / "parts", seed=seed, progress=False)
    test, train = (
        [
            pot
            for _, given, _ in exchanges(tmp_path / f"parts/{part}.jsonl")
            if (pot := given["pot"]) < 10
        ]
        for part in ("test", "train")
    )
    assert (len(test), len(set(test)), len(train), set(test) & set(train)) == (4, 1, 16, set())


def test_the_parts_of_a_split_have_the_traces_rows_messages_and_schemas(tmp_path):
    failing = [*chat("Same", [3]), calls(("x", "cut", 3)), reply("x", "No.", is_error=True)]
    save(tmp_path / "in/0.jsonl", [{"messages": chat("Same", [1]), "tools": [TOOL]}])
    save(tmp_path / "in/1.jsonl", [{"messages": chat("Same")[:end]} for end in (3, 5)])
    save(tmp_path / "in/2.jsonl", failing)
    nextstate.split(tmp_path / "in", out=tmp_path / "out", progress=False)
    parts = [tmp_path / f"out/{part}.jsonl" for part in ("test", "train")]
    for read in exchanges, told:
        found = [row for part in parts for row in read(part)]
        assert sorted(found, key=str) == sorted(read(tmp_path / "in"), key=str)
    assert set(map(rules, parts)) == {rules(tmp_path / "in")}


def test_stats_show_each_tools_calls_and_share_of_errors(cli):
    messages = [*chat(), calls(("x", "height", 3)), reply("x", "Error: no such pot")]
    save("log.jsonl", [{"messages": messages, "tools": [TOOL, {"name": "unused"}]}])
    world = cli("data", "stats", "log.jsonl", "--json").json["by_game"]["log"]
    counts = {name: (own["calls"], own["errors"]) for name, own in world["tools"].items()}
    assert counts == {"height": (3, 1), "unused": (0, 0)}
    assert f"Open rows: {world['open']} of 3" in (shown := cli("data", "stats", "log.jsonl").out)
    assert "33%" in shown

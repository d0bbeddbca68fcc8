import json

import jsonschema
import pytest

import nextstate
from nextstate.core.tools.schemas import as_schemas
from nextstate.data.source import open_source
from nextstate.envs.tools.call_maker import CallMaker, Experience
from nextstate.util.errors import NextstateError, WorldError
from tests.envs.tools.backends import (
    NUMBER,
    TEXT,
    HiddenNotes,
    LiveNotes,
    Notes,
    PlainNotes,
    call,
    tool,
)


@pytest.fixture
def record(tmp_path):
    def record(world, name="log.jsonl", **options):
        options = {"episodes": 5, "steps": 20} | options
        nextstate.record(world=world, out=tmp_path / name, progress=False, **options)
        return [json.loads(line) for line in (tmp_path / name).read_text().splitlines()]

    return record


def outcomes(rows):
    return {(row["action"]["name"], row.get("error", False)) for row in rows}


@pytest.mark.parametrize("world", [Notes, HiddenNotes])
def test_calls_use_what_was_shown_and_reach_errors(record, world):
    notes = world()
    rows = record(notes)
    assert outcomes(rows) >= {(n, e) for n in ("close_note", "get_note") for e in (True, False)}
    assert [row["action"] for row in rows] == notes.calls


def test_a_quarter_change_the_state_among_many_tools_that_do_not(record):
    class Crowded(PlainNotes):
        tools = (*(tool(f"look_{n}", note_id=TEXT) for n in range(20)), *PlainNotes.tools)

    rows = record(Crowded, episodes=10)
    assert sum(row["state"] != row["next_state"] for row in rows) >= len(rows) / 4


def test_the_seed_alone_decides_the_calls(record):
    assert record(PlainNotes, "a.jsonl") == record(PlainNotes, "b.jsonl")
    assert record(PlainNotes, "c.jsonl", seed=1) != record(PlainNotes, "d.jsonl")
    one, other = (record(Notes, name) for name in ("e.jsonl", "f.jsonl"))
    assert [row.get("error") for row in one] == [row.get("error") for row in other]


def test_nested_arguments_fit_their_schema_and_come_from_one_record():
    line = tool("", sku=TEXT, count=NUMBER | {"minimum": 5, "maximum": 9})["inputSchema"]
    order = tool(
        "order",
        lines={"type": "array", "items": {"$ref": "#/$defs/Line"}, "minItems": 1},
        speed={"anyOf": [{"enum": ["slow", "fast"]}, {"type": "null"}]},
    )
    order["inputSchema"]["$defs"] = {"Line": line}
    state = {"stock": [{"sku": "mug", "count": 6}, {"sku": "pen", "count": 8}]}
    maker = CallMaker(as_schemas(order), "seed", Experience())
    calls = [maker.call(state)["arguments"] for _ in range(100)]
    for arguments in calls:
        jsonschema.validate(arguments, order["inputSchema"])
    lines = [line for arguments in calls for line in arguments["lines"]]
    assert sum(line in state["stock"] for line in lines) > len(lines) / 3
    assert {line["sku"] for line in lines} > {"mug", "pen"}


def test_only_read_only_tools_are_called_unless_the_world_is_disposable(record, tmp_path):
    class WithSolution(LiveNotes):
        def solution(self, variant):
            return [call("add_note", title="a")]

    notes = WithSolution()
    record(notes)
    nextstate.rollout("copy", world=notes, out=tmp_path / "run")
    nextstate.train(tmp_path / "rules.json", world=notes, transitions=20)
    assert [each["name"] for each in notes.calls] == ["get_note"] * (100 + 40 + 20)
    with pytest.raises(NextstateError, match="second time"):
        nextstate.rollout("oracle", world=notes, out=tmp_path / "oracle")
    with pytest.raises(NextstateError, match="`readOnlyHint`, and withsolution has none"):
        record(notes, "other.jsonl", tools=[tool("add_note", title=TEXT)])
    assert len(notes.calls) == 160
    assert not (tmp_path / "other.jsonl").exists()


@pytest.mark.parametrize("world", [Notes, HiddenNotes])
def test_a_log_carries_its_tools_through_a_split(record, tmp_path, world):
    rows = record(world)
    nextstate.split(tmp_path / "log.jsonl", out=tmp_path / "parts")
    for name in "log.jsonl", "parts/train.jsonl", "parts/test.jsonl":
        log = open_source(tmp_path / name).log
        assert log.tools == {world.__name__.lower(): as_schemas(list(world.tools))}
        assert not log.warnings
    read = open_source(tmp_path / "log.jsonl").log
    assert [row.after.error for row in read] == [row.get("error", False) for row in rows]


def test_calls_are_kept_after_a_failure_and_no_file_is_replaced(record, tmp_path):
    class Failing(PlainNotes):
        def step(self, at, command):
            assert len(self.calls) == len((tmp_path / "log.jsonl").read_text().splitlines())
            if len(self.calls) >= 7:
                raise OSError("down")
            return super().step(at, command)

    with pytest.raises(WorldError, match=r"down.* Calls kept in .*log.jsonl: 7\."):
        record(Failing)
    kept, notes = (tmp_path / "log.jsonl").read_text(), Notes()
    for name, words in ("log.jsonl", "exists"), ("log.jsonl.gz", "cannot be packed"):
        with pytest.raises(NextstateError, match=words):
            record(notes, name)
    assert (notes.calls, (tmp_path / "log.jsonl").read_text()) == ([], kept)


def test_recording_follows_the_solutions_of_tasks(record, tmp_path):
    add = call("add_note", title="a")
    (tmp_path / "tasks.jsonl").write_text(json.dumps({"task": "Add a.", "solution": [add]}))
    rows = record(Notes, tasks=tmp_path / "tasks.jsonl", policy="solver", episodes=2)
    assert [(row["task"], row["action"]) for row in rows] == [("Add a.", add)] * 2


def simulator_of_notes(query, lies=False):
    """With ids of its own."""
    notes = PlainNotes()
    notes.notes = query.state["notes"]
    notes.stamp = lambda: {"created_at": "2020-01-01T00:00:00"}
    notes.new_id = lambda: f"9d1c7e52-0b3a-4f6d-8e21-{len(notes.notes):012}"
    try:
        step = notes.step(None, query.action)
    except AttributeError:
        return nextstate.Step(query.state, observation="Error: the argument 'title' is required.")
    return step.replace(observation="done", error=False) if lies and step.error else step


def test_a_rollout_takes_a_simulators_own_ids_and_finds_its_lies(tmp_path):
    def exact(simulator, name):
        result = nextstate.rollout(simulator, world=Notes, variants=3, out=tmp_path / name)
        return result.exact_by_step[-1]

    assert exact(simulator_of_notes, "honest") == 1
    assert exact(lambda query: simulator_of_notes(query, lies=True), "liar") == 0


def test_exploring_learns_the_tools(tmp_path):
    [learned] = nextstate.train(tmp_path / "rules.json", world=PlainNotes, transitions=200)
    assert learned.transitions == learned.steps == 200
    with nextstate.open_episode(f"learned:{tmp_path}/rules.json", world=PlainNotes) as episode:
        assert episode.call("get_note", {"note_id": "n1"}) == "no such note"

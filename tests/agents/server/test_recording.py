import json
import shutil

import pytest

import nextstate
from nextstate import NextstateError, Step
from tests.agents import savings
from tests.agents.server.serving import balance, serving


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("with_state", [True, False])
def test_interleaved_episodes_of_several_sessions_are_one_log(cli, tmp_path, with_state):
    data, record = (
        savings.write_log(tmp_path / "log.jsonl", with_state),
        tmp_path / "new/calls.jsonl",
    )

    def echo(query):
        return query.action["arguments"]

    simulator = savings.simulator if with_state else echo
    for _ in range(2):
        with serving(simulator, data=data, record=record, tools=savings.SCHEMAS) as server:
            for amount in range(1, 5):
                for variant, key in enumerate("abc"):
                    server.call(key, amount * (variant + 2), variant=variant)
            server.call("a", name="steal")
    rows = lines(record)
    assert len(rows) == 24 and len({row["episode"] for row in rows}) == 6
    assert [row["step"] for row in rows[:12:3]] == [0, 1, 2, 3]
    assert cli("data", "stats", record).status == 0
    assert cli("learn", "--data", record, "--out", "rules.json", "--workers", 1).status == 0
    for judged in simulator, "learned:rules.json":
        summary = nextstate.run(judged, data=record, progress=False)
        assert summary.conditions[0].reply.classes["right"] == 24
        assert not summary.warnings or judged != simulator
    with nextstate.open_episode("copy", data=record, variant=4) as episode:
        assert episode.task == "Task 1"
        assert episode.tools[1]["function"]["description"] == "Withdraw money."


def test_a_line_that_a_kill_tore_is_removed_before_the_next(log, tmp_path):
    record = tmp_path / "calls.jsonl"
    with serving(savings.simulator, data=log, record=record) as server:
        server.call("a")
        with record.open("ab") as other:
            other.write(b'{"world":"savings","episode":"' + b"x" * 100_000)
        server.call("a")
        record.write_bytes(record.read_bytes().rstrip())
        server.call("a")
    assert [row["next_observation"] for row in lines(record)] == list(map(balance, (105, 110, 115)))


def test_a_file_that_is_no_recorded_log_is_left_alone(log, tmp_path):
    own, other, notes = (tmp_path / f"{name}.jsonl" for name in ("own", "other", "notes"))
    with serving(savings.simulator, data=log, record=own) as server:
        server.call("a")
    shutil.copy(log, other)
    notes.write_text("Buy milk")
    (link := tmp_path / "link.jsonl").hardlink_to(own)
    (newer := tmp_path / "newer.jsonl").write_text(json.dumps(lines(own)[0] | {"log_format": 99}))
    trace = savings.write_log(tmp_path / "trace.jsonl", with_state=False)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for data, record, complaint in [
        (own, own, "which is being read"),
        (own, link, "which is being read"),
        (log, other, "not a log of tool calls that nextstate recorded"),
        (log, notes, "not a log of tool calls that nextstate recorded"),
        (log, newer, "newer nextstate"),
        (log, tmp_path / "calls.jsonl.gz", "plain .jsonl"),
        (trace, own, "in the shape json"),
    ]:
        with pytest.raises(NextstateError, match=complaint):
            nextstate.serve("copy", data=data, record=record, http=0)
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_a_proxy_records_a_real_world_without_a_state(tmp_path):
    class Hidden(savings.Account):
        shape = "text"

        def start(self, variant):
            return Step(None, memory=100)

        def step(self, at, action):
            money, reply = savings.outcome(at.memory, action)
            return Step(None, observation=reply, memory=money)

    record = tmp_path / "calls.jsonl"
    with serving("oracle", world=Hidden(), record=record) as server:
        replies = [server.call("a", amount, "withdraw") for amount in (60, 60, 30)]
    assert replies == [balance(40), "Error: too little money", balance(10)]
    [*_, last] = rows = list(nextstate.load_rows(record))
    assert len(rows) == 3 and last.episode.startswith("a-real-variant0-")
    assert [turn["observation"] for turn in last.after.state] == ["", *replies]

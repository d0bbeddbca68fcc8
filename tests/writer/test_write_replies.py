"""Writing programs for tools, from an existing program, and from several logs."""

import json
import re
from pathlib import Path

import pytest

import nextstate
from tests.simulators.test_program_replies import OBSERVE, STEP, accounts
from tests.writer.test_write import EXACT, HALF, scripted, write_log

pytestmark = pytest.mark.usefixtures("sandbox")

SHOP = """\
def step(state, action):
    name = action["arguments"]["item"]
    item = state["items"].get(name)
    if item is None:
        return state, 0, False, f"Error: no {name}"
    if action["name"] == "buy":
        if not item["stock"]:
            return state, 0, False, "Error: sold out"
        item["stock"] -= 1
    return state, 0, False, item
"""


def shop_log(size=3, name="shop.jsonl"):
    """Only one call finds its item sold out."""
    scope = {}
    exec(SHOP, scope)
    calls = [(tool, n % 3, n + 1) for tool in ("buy", "look") for n in range(12)]
    calls += [("buy", 999, 1), ("buy", 998, 1), ("look", 997, 1), ("buy", 1, 0)]
    rows = []
    for tool, number, stock in calls:
        items = {f"item{n}": {"stock": stock, "shelf": f"shelf{n}"} for n in range(size)[::-1]}
        state = {"items": items, "open": True}
        action = {"name": tool, "arguments": {"item": f"item{number}"}}
        after, _, _, reply = scope["step"](json.loads(json.dumps(state)), action)
        rows.append(
            {"state": state, "action": action, "next_state": after, "next_observation": reply}
        )
    Path(name).write_text("\n".join(map(json.dumps, rows)))
    return name


@pytest.fixture
def write(cli):
    def run(stub, data, *flags, out="sim.py"):
        model = "openai:any", "--base-url", stub.url, "--price", "1,10"
        return cli("write", *model, "--data", data, "--out", out, "--json", *flags)

    return run


@pytest.mark.parametrize("seed", range(3))
def test_it_shows_each_kind_of_reply_and_repairs_a_wrong_one(write, seed):
    with scripted(SHOP.replace("sold out", "none left"), SHOP) as stub:
        summary = write(stub, shop_log(), "--seed", seed).json
    assert (summary["rounds"], summary["accuracy"]) == (2, 1)
    first, second = stub.prompts
    errors = re.findall(r"'name': '(\w+)'.*\n.*\nThe reply must be: Error: (no|sold)", first)
    assert set(errors) == {("buy", "no"), ("buy", "sold"), ("look", "no")}
    assert re.search(r"Wrong in your result \(1 like this\): .*none left", second)


def test_the_kinds_of_call_that_find_no_room_are_shown_without_a_state(write, monkeypatch):
    monkeypatch.setattr("nextstate.writer.prompts.CALL_CHARS", 0)
    with scripted(SHOP) as stub:
        write(stub, shop_log())
    (prompt,) = stub.prompts
    assert (prompt.count("\nstate = "), prompt.count("must be: Error: ")) == (2, 3)


def test_the_flags_say_what_is_repaired(write):
    with scripted(SHOP.replace("False, item", "False, item | {'shelf': ''}")) as stub:
        assert write(stub, shop_log(), "--judge", "state").json["rounds"] == 1
        assert "reply" not in stub.prompts[0]
        assert "judging" in write(stub, "shop.jsonl").err
        assert write(stub, "shop.jsonl", "--ignore", "shelf", out="b.py").json["rounds"] == 1
        assert write(stub, "shop.jsonl", "--rounds", 2, out="c.py").json["accuracy"] < 1


def test_a_large_state_is_shown_without_what_a_call_does_not_touch(write):
    with scripted(SHOP) as stub:
        assert write(stub, shop_log(size=300)).json["accuracy"] == 1
    (prompt,) = stub.prompts
    shown = re.findall(r"state = (.*)\naction = .*'(item\d)'", prompt)
    assert shown and len(prompt) < 6000
    for state, item in shown:
        assert re.search(rf"<29\d left out>, '{item}': \{{'stock': \d+, .*'open': True", state)


def test_on_a_trace_whole_episodes_are_held_out_and_open_rows_count_apart(write):
    owners = [f"{first} {last}" for first in ("Ada", "Bo") for last in ("Wu", "Li", "Ng", "Oz")]
    with scripted(STEP, STEP + OBSERVE) as stub:
        summary = write(stub, accounts(owners), "--shots", 100).json
    held_out = summary["programs"][0]["held_out"]
    assert (summary["rounds"], summary["accuracy"]) == (2, 1)
    assert held_out["known"][0] + held_out["open"][0] == 6  # All episodes begin with one input.
    assert "observe(state, action, reply)" in stub.prompts[0]
    assert sum(owner in "".join(stub.prompts) for owner in owners) == 6


def test_the_report_of_a_trace_has_known_and_open_rows_by_round(write, cli):
    with scripted(STEP, STEP + OBSERVE) as stub:
        folder = write(stub, accounts(["Ada Wu", "Bo Li"])).json["folder"]
    for name in "report.md", "report.html", "report.csv":
        assert cli("report", folder, "--out", name).status == 0
        assert "known" in Path(name).read_text()
    assert "dynamic" not in Path("report.md").read_text()


def test_of_a_single_episode_the_end_is_held_out(write):
    with scripted(STEP + OBSERVE) as stub:
        summary = write(stub, accounts(["Ada Wu"], calls=8), "--shots", 100).json
    assert summary["programs"][0]["held_out"]["known"] == [2, 2]
    assert max(map(int, re.findall(r'"total": (\d+)', stub.prompts[0]))) == 35


def test_it_goes_on_from_a_program_which_stays_as_it_is(write, cli):
    write_log()
    Path("old.py").write_text(HALF)
    with scripted("def step(s, a): return s\n", EXACT) as stub:
        first = write(stub, "log.jsonl", "--from", "old.py", "--rounds", 1).json
        assert (first["programs"][0]["best_round"], Path("sim.py").read_text()) == (0, HALF)
        assert write(stub, "log.jsonl", "--from", "old.py").json["accuracy"] == 1
        assert "from" in write(stub, "log.jsonl").err
        assert "overwrite" in write(stub, "log.jsonl", "--from", "old.py", out="old.py").err
    assert len(stub.prompts) == 2 and HALF in stub.prompts[0] and "attempt 1" in stub.prompts[0]
    assert (Path("old.py").read_text(), Path("sim.py").read_text()) == (HALF, EXACT)
    assert cli("report", "sim.run").status == 0


def test_what_an_earlier_program_was_written_from_is_not_held_out(write):
    write_log()
    with scripted(EXACT) as stub:
        write(stub, "log.jsonl", out="old.py")
        summary = write(stub, "log.jsonl", "--from", "old.py", "--seed", 1).json
    assert (len(stub.prompts), summary["rounds"], summary["accuracy"]) == (1, 0, 1)
    assert summary["strict"]["dynamic"]["n"] < 10
    assert Path("sim.py").read_text() == EXACT


def test_several_traces_are_one_world_and_keep_their_episodes(write):
    Path(accounts(["Ada Wu", "Bo Li"])).rename("monday.jsonl")
    with scripted(STEP + OBSERVE) as stub:
        summary = write(stub, "monday.jsonl", "--data", accounts(["Cy Ng", "Di Oz"])).json
        mixed = write(stub, "monday.jsonl", "--data", shop_log(), out="other.py")
    (program,) = summary["programs"]
    assert (program["game"], summary["data"]) == ("monday", "monday.jsonl + log.jsonl")
    assert (program["training"]["dynamic"], program["held_out"]["dynamic"]) == ([10, 10], [3, 3])
    assert "cannot both be of monday" in mixed.err


def chats(name, tool, **labels):
    """Four tasks, each run twice."""
    records = []
    for run in range(8):
        call = {"id": "1", "function": {"name": tool, "arguments": json.dumps({"run": run})}}
        messages = [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": f"{tool} task {run // 2}"},
        ]
        tools = [{"name": tool, "description": f"About {tool}.", "input_schema": {}}]
        records.append({"messages": messages, "tools": tools, "task_id": run // 2, **labels})
    Path(name).write_text("\n".join(map(json.dumps, records)))
    return name


def test_several_traces_give_their_schemas_and_a_task_is_held_out_whole(write):
    with scripted("def step(s, a): return s, 0, False, ''\n") as stub:
        flags = "--data", chats("b.jsonl", "pong"), "--rounds", 1, "--shots", 100
        assert write(stub, chats("a.jsonl", "ping"), *flags).status == 0
        chats("b.jsonl", "pong", world="b")
        assert "2 worlds" in write(stub, chats("a.jsonl", "ping", world="a"), *flags).err
    (prompt,) = stub.prompts
    assert "About ping." in prompt and "About pong." in prompt
    shown = re.findall(r"p.ng task (\d)", prompt)
    assert (len(shown), len(set(shown))) == (12, 3)


def test_learn_takes_several_logs_and_a_list_of_dicts_is_one(cli):
    def rows(action, change):
        return [
            {"state": {"n": n}, "action": action, "next_state": {"n": n + change}} for n in range(9)
        ]

    def learned(data):
        return [(each.game, each.transitions) for each in nextstate.train("m.json", data=data)]

    Path("up.jsonl").write_text("\n".join(map(json.dumps, rows("up", 1))))
    write_log(numbers=range(5), worlds=("a", "b"))
    assert learned(rows("down", -1)) == [("rows", 9)]
    assert learned(["up.jsonl", rows("down", -1)]) == [("up", 18)]
    ended = cli("learn", "--data", "up.jsonl", "--data", "log.jsonl", "--out", "m.json", "--json")
    assert [each["game"] for each in ended.json["games"]] == ["a", "b", "up"]

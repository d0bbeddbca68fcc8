"""Programs that reply: beside a state, and on a trace from their own memory."""

import json
import random
from pathlib import Path

import pytest

import nextstate
from nextstate.simulators.sandbox.host import Program

pytestmark = pytest.mark.usefixtures("sandbox")

TICKETS = f"program:{Path(__file__).parents[2] / 'examples/tickets_program.py'}"
STEP = """
import json

def step(state, action):
    if action["name"] == "open":
        state["owner"] = "nobody"
        return state, 0, False, {"owner": state["owner"]}
    state["total"] = state.get("total", 0) + action["arguments"]["amount"]
    return state, 0, False, {"owner": state.get("owner"), "total": state["total"]}
"""
OBSERVE = """
def observe(state, action, reply):
    state = step(state, action)[0]
    return state | {"owner": json.loads(reply)["owner"]}
"""


def saved(source):
    Path("sim.py").write_text(source)
    return "program:sim.py"


def accounts(owners=("Ada Lovelace", "Alan Turing", "Grace Hopper"), calls=4):
    """Each episode's first reply shows a name that nobody could know."""
    rows = []
    for episode, owner in enumerate(owners):
        steps = [("open", {}, {"owner": owner})]
        steps += [("pay", {"amount": 7}, {"owner": owner, "total": 7 * n}) for n in range(1, calls)]
        rows += [
            {
                "episode": episode,
                "action": {"name": name, "arguments": arguments},
                "next_observation": json.dumps(reply),
            }
            for name, arguments, reply in steps
        ]
    Path("log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return "log.jsonl"


def classes(summary):
    return {name: rows for name, rows in summary.conditions[0].reply.classes.items() if rows}


@pytest.mark.slow
def test_the_example_is_exact_on_tickets_replies_included(cli, shared):
    data = shared / "more-worlds/tickets-test.jsonl.xz"
    whole = nextstate.run(TICKETS, data=data).conditions[0].whole
    assert (whole.n, whole.correct) == (810, 810)
    assert nextstate.rollout(TICKETS, data=data, horizon=10).exact_by_step[-1] == 1


@pytest.mark.parametrize(
    ("result", "verdict"),
    [
        ("1, 0, False, {'n': [1]}", "right"),
        ("1, 0, False, \"{'n':[1]}\"", "right"),
        ("1, 0, False, {'n': [2]}", "wrong_value"),
        ("1, 0, False, '[error] no'", "false_error"),
        ("1, 0, False", "missing"),
    ],
)
def test_a_reply_is_text_or_any_value(cli, result, verdict):
    call = '{"name": "add", "arguments": {}}'
    rows = [{"state": 0, "action": call, "next_state": 1, "next_observation": '{"n": [1]}'}]
    program = saved(f"def step(state, action):\n    assert action == {call!r}\n    return {result}")
    assert classes(nextstate.run(program, data=rows)) == {verdict: 1}


def test_earlier_calls_go_through_observe_or_else_through_step(cli):
    data = accounts()
    assert classes(nextstate.run(saved(STEP + OBSERVE), data=data)) == {"right": 12}
    assert classes(nextstate.run(saved(STEP), data=data)) == {"right": 3, "wrong_value": 9}
    unnamed = accounts(["nobody"])
    assert classes(nextstate.run(saved(STEP), data=unnamed)) == {"right": 4}


def test_a_sample_and_a_resumed_run_get_the_same_answers(cli):
    program, data = saved(STEP + OBSERVE), accounts()
    assert classes(nextstate.run(program, data=data, limit=5)) == {"right": 5}
    nextstate.run(program, data=data, out="run")
    answers = Path("run/answers.jsonl")
    answers.write_text("".join(answers.read_text().splitlines(keepends=True)[:2]))
    assert classes(nextstate.run(program, data=data, out="run")) == {"right": 12}


def test_each_earlier_call_is_run_once_in_any_order_of_rows(cli, monkeypatch):
    called, call = [], Program.call
    monkeypatch.setattr(Program, "call", lambda *args: called.append(args[1]) or call(*args))
    rows = list(nextstate.load_rows(accounts(calls=20)))
    random.Random(0).shuffle(rows)
    assert classes(nextstate.run(saved(STEP + OBSERVE), data=rows)) == {"right": 60}
    assert (called.count("step"), called.count("observe")) == (60, 57)


def test_a_rollout_observes_only_the_replies_that_took_the_place_of_its_own(cli):
    picky = OBSERVE.replace(":\n", ":\n    assert action['name'] == 'open' and not state\n", 1)
    rolled = nextstate.rollout(saved(STEP + picky), data=accounts(), horizon=4)
    assert rolled.exact_by_step == [1, 1, 1, 1]


def test_a_crash_in_observe_counts_against_the_later_rows(cli):
    program = saved(STEP + "def observe(state, action, reply):\n    state.clear()")
    summary = nextstate.run(program, data=accounts())
    assert summary.conditions[0].crashed == 9
    assert "observe returned no memory: it is None" in summary.first_crash


def test_a_crash_in_step_counts_against_its_own_row(cli):
    program = saved(STEP.replace('"nobody"', "1 / 0").replace('get("owner")', 'get("owner", "x")'))
    assert classes(nextstate.run(program, data=accounts(["x"]))) == {"missing": 1, "right": 3}

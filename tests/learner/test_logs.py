"""Learning from logs of facts and JSON."""

import json
import random
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextstate
from nextstate.learner.language.commands import Grammar
from nextstate.learner.language.relations import parse_fact, spell_fact
from nextstate.learner.views.json import JsonView
from tests.data.readers.support import counts, saved
from tests.learner.small_worlds import Bank, Barge, Crates, Maze, Ring, Shop, played


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def learned(train, test, **flags):
    [result] = nextstate.train("m.json", data=train, progress=False, **flags)
    summary = nextstate.run("learned:m.json", data=test, progress=False, **flags)
    return result, counts(summary)


def disguised(rows):
    """Every word is another, in another alphabetical order. A call's `name` marks its verb."""

    def text(value):
        return re.sub(r"[a-z]+", lambda w: "q" + w[0][::-1].translate(FLIP), value)

    def hide(value):
        if isinstance(value, dict):
            return {k if k == "name" else text(k): hide(v) for k, v in value.items()}
        if isinstance(value, list):
            return list(map(hide, value))
        return text(value) if isinstance(value, str) else value

    return [row | {k: hide(row[k]) for k in ("state", "action", "next_state")} for row in rows]


FLIP = str.maketrans("abcdefghijklmnopqrstuvwxyz", "zyxwvutsrqponmlkjihgfedcba")


@pytest.mark.slow
@pytest.mark.parametrize("hide", [list, disguised])
@pytest.mark.parametrize("world", [Barge, Ring, Crates, Maze, Shop, Bank])
def test_small_worlds_are_learned_exactly_and_hold_at_larger_sizes(world, hide):
    train, test = played(world(), (3, 4, 5), 100), played(world(), (7, 9), 10, seed=1)
    [key] = hide([{"state": "things", "action": 0, "next_state": 0}])
    unordered = key["state"] if world is Crates else None
    result, (dynamic, static) = learned(hide(train), hide(test), unordered=unordered)
    assert dynamic[0] == dynamic[1] > 100
    assert static[0] == static[1]
    assert result.warnings == ()


@pytest.mark.parametrize("task", ["action", "score"])
def test_the_other_tasks_and_long_rollouts(task):
    nextstate.train("m.json", data=played(Ring(), (3, 4, 5), 100))
    test = played(Ring(), (4,), 30, seed=1)
    (dynamic, right), (static, kept) = counts(nextstate.run("learned:m.json", data=test, task=task))
    assert (right, kept) == (dynamic, static)
    assert dynamic
    assert nextstate.rollout("learned:m.json", data=test, horizon=30).exact_by_step[-1] == 1


def test_the_rules_read_as_they_were_meant(cli, tmp_path):
    log = saved(tmp_path / "barge.jsonl", played(Barge(), (3, 4, 5), 100))
    assert cli("learn", "--data", log, "--out", "m.json").status == 0
    shown = re.sub(r" \[.*?\]", "", cli("rules", "show", "m.json").out)
    assert "- It works if broken(), and moored(yard).\n- broken() no longer holds." in shown
    assert "- For each object X: if aboard(X), then lies(X, B) comes to hold." in shown
    assert "Tick" not in shown


def test_needs_are_learned_from_successes_alone():
    rows = played(Barge(), (3, 4, 5), 100)
    nextstate.train("m.json", data=[r for r in rows if r["state"] != r["next_state"]])
    loads = [row for row in played(Barge(), (6,), 10, seed=1) if row["action"][0] == "l"]
    _, (static, right) = counts(nextstate.run("learned:m.json", data=loads))
    assert static == right > 10


def test_what_must_not_hold_is_learned_from_successes_alone():
    dice, rows = random.Random(0), []
    for _ in range(200):
        here, there, *others = rooms = dice.sample([f"r{n}" for n in range(9)], 6)
        facts = [
            *(f"room({r})" for r in rooms),
            *(f"locked({r})" for r in [here, *others][dice.randrange(2) : 3]),
        ]
        before, after = [*facts, f"at({here})"], [*facts, f"at({there})"]
        rows.append({"state": before, "action": f"go({here}, {there})", "next_state": after})
    nextstate.train("m.json", data=rows)
    rules = nextstate.show_rules("m.json")["rows"].actions
    assert "not locked(B)" in rules
    assert "not locked(A)" not in rules


def test_one_slip_in_a_log_spoils_no_rule():
    rows = played(Ring(), (3, 4, 5), 100)
    slip = next(r for r in rows if r["action"].startswith("grab") and r["state"] != r["next_state"])
    slip["action"] = "grab me"
    _, (dynamic, static) = learned(rows, played(Ring(), (7,), 20, seed=1))
    assert (dynamic[0], static[0]) == (dynamic[1], static[1])


def test_a_log_that_cannot_be_learned_says_why(cli, tmp_path):
    dice = random.Random(0)
    rows = [
        {"state": ["up(n0)"], "action": "roll", "next_state": [f"up(n{dice.randrange(6)})"]}
        for _ in range(60)
    ]
    done = cli("learn", "--data", saved(tmp_path / "die.jsonl", rows), "--out", "m.json", "--json")
    conflict, wrong = done.json["games"][0]["warnings"]
    assert "random or its states are incomplete" in conflict
    assert "mostly after roll and in up" in wrong
    assert conflict in done.err
    text = saved(tmp_path / "text.jsonl", [{"action": "a", "next_observation": "b"}])
    done = cli("learn", "--data", text, "--out", "m.json")
    assert done.status == 2
    assert "only text" in " ".join(done.err.split())


@pytest.mark.parametrize(
    "fact", ["on(a b, c)", "bare", "none()", "(on a b)", "f(g(a, b), )", "=x(a)", "(a"]
)
def test_a_fact_is_spelt_again_as_it_was(fact):
    assert spell_fact(*parse_fact(fact)) == fact


SCALARS = st.sampled_from([None, True, 0, 2, "a", [], [1, 2], ["x"]])
KEYS = st.sampled_from(["a", "b", "c", "0"])
DOCUMENTS = st.recursive(
    SCALARS,
    lambda inner: (
        st.dictionaries(KEYS, inner, max_size=3)
        | st.lists(st.dictionaries(KEYS, inner, max_size=2), max_size=3)
    ),
    max_leaves=8,
)


@given(DOCUMENTS, DOCUMENTS)
def test_any_json_survives_the_view_of_released_models(before, after):
    layout = Grammar(lists=("a", "whole value"), points=("b",), tables=("c",))
    tree = JsonView("json", layout)
    old, new = tree.scene(before), tree.scene(after, before)
    assert (tree.value(old), tree.value(new)) == (before, after)


@given(st.lists(st.tuples(DOCUMENTS, DOCUMENTS, DOCUMENTS), min_size=1, max_size=5))
def test_no_log_breaks_the_learner(steps):
    log = [
        {"state": [s], "action": [a], "next_state": [n], "reward": len(str(n))} for s, a, n in steps
    ]
    nextstate.train("m.json", data=log[:3], shape="json", progress=False)
    assert nextstate.show_rules("m.json")["rows"].actions
    with nextstate.open_simulator("learned:m.json") as simulator:
        for row in nextstate.load_rows(log, shape="json"):
            verdict = nextstate.judge(row, simulator.predict(row.query()))
            assert verdict.outcome in ("right", "wrong")


PROBLEM = """(define (problem p) (:domain barge) (:objects c0 - crate)
  (:init (moored yard) (lies c0 yard)) (:goal (aboard c0)))"""


def test_an_outside_planner_reads_the_rules_that_are_strips(cli, tmp_path):
    nextstate.train("m.json", data=played(Barge(), (3, 4, 5), 100))
    done = cli("rules", "export", "m.json", "--out", "barge.pddl")
    assert "'sail' is left out, since an effect has conditions" in done.err
    (tmp_path / "p.pddl").write_text(PROBLEM)
    subprocess.run([sys.executable, "-m", "pyperplan", "barge.pddl", "p.pddl"], check=True)
    assert (tmp_path / "p.pddl.soln").read_text().split() == ["(load", "c0", "yard)"]
    nextstate.train("m.json", data=played(Bank(), (3,), 5))
    assert "learned from facts" in cli("rules", "export", "m.json", "--out", "bank.pddl").err


def test_an_action_without_a_precondition_is_exported_as_one_that_always_works(cli, tmp_path):
    law = {"slot": ["add", "lit"], "rules": [{"when": [], "then": ["list"]}]}
    game = {"shape": "facts", "relations": {"lit": 0}, "verbs": {"light": {"laws": [law]}}}
    (tmp_path / "m.json").write_text(json.dumps({"format": 2, "games": {"lamp": game}}))
    assert cli("rules", "export", "m.json", "--out", "lamp.pddl").status == 0
    assert ":precondition (and )\n    :effect (and (lit))" in (tmp_path / "lamp.pddl").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("log", "world", "least"),
    [
        ("pddl-depots", "pddl:{}/worlds/pddl/depots/problem-train.pddl", 0.99),
        ("pddl-tpp", "pddl:{}/worlds/pddl/tpp/problem-train.pddl", 0.99),
        ("minigrid-doorkey", "gym:MiniGrid-DoorKey-6x6-v0", 0.97),
        ("taxi", "gym:Taxi-v4", 0.99),
        ("textworld", "textworld:game.json", 0.95),
    ],
)
def test_recorded_worlds_are_learned_and_their_live_ones_won(shared, log, world, least):
    train, test = (shared / f"worlds/{log}-{part}.jsonl.xz" for part in ("train", "test"))
    _, kinds = learned(train, test, unordered="objects" if "minigrid" in log else None)
    assert all(right >= least * n for n, right in kinds)
    if log == "textworld":
        import textworld

        options = textworld.GameOptions()
        options.seeds, options.nb_rooms, options.nb_objects, options.quest_length = 1, 3, 6, 4
        textworld.generator.make_game(options).save("game.json")
    variants = 10 if log == "taxi" else 1
    plans = nextstate.plan("learned:m.json", world=world.format(shared), variants=variants)
    assert plans.won == variants


def test_a_state_that_is_changed_in_place_is_looked_at_again():
    nextstate.train("m.json", data=played(Maze(), (1,), 100))
    query = nextstate.load_rows([{"state": [0, 0], "action": 1, "next_state": [0, 1]}])[0].query()
    with nextstate.open_simulator("learned:m.json") as simulator:
        assert simulator.predict(query).state == [0, 1]
        query.state[1] = 3
        assert simulator.predict(query).state == [0, 4]


def test_facts_are_learned_as_facts_where_the_actions_are_tool_calls(tmp_path):
    rows = []
    for episode in range(6):
        state = [f"off({name}{episode})" for name in "abc"]
        for lamp in (f"{name}{episode}" for name in "aabcb"):
            after = sorted({*state, f"on({lamp})"} - {f"off({lamp})"})
            action = {"name": "light", "arguments": {"lamp": lamp}}
            reply = "ok" if f"off({lamp})" in state else "Error: it is on"
            step = {"state": state, "action": action, "next_state": after}
            rows.append({"episode": episode, **step, "next_observation": reply})
            state = after
    [learned] = nextstate.train(tmp_path / "m.json", data=rows, progress=False)
    assert not learned.warnings
    with nextstate.open_simulator(f"learned:{tmp_path / 'm.json'}") as simulator:
        for row, line in zip(nextstate.load_rows(rows), rows, strict=True):
            assert sorted(simulator.predict(row.query()).state) == line["next_state"]

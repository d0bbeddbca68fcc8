"""What is learned of the model-written back ends and boards, judged on other episodes."""

import json

import pytest

import nextstate
from benchmarks.learning_logs import Cipher
from tests.learner.synthesis import boards
from tests.learner.synthesis.back_ends import Bank, Depot, Forum, Graph, Hotel, Store, log
from tests.learner.synthesis.support import (
    answers,
    figures,
    is_right,
    learn,
    memorised,
    predictions,
    share,
)

SLOW = pytest.mark.slow
BACK_ENDS = [Bank, Depot, Store, *(pytest.param(w, marks=SLOW) for w in (Forum, Graph, Hotel))]


@pytest.mark.parametrize("world", BACK_ENDS)
def test_a_back_end_is_learned_with_its_replies(world, model_of, tmp_path):
    test = log(world, 15, seed=1)
    records = answers(f"learned:{model_of(world)}", test, tmp_path)
    wrong = {record.tool for record in records if not is_right(record)}
    # Two edit a list inside each item that another list names. In training, `show` is never
    # asked about both ends of an edge between two nodes.
    assert wrong <= ({"add_notes", "drop_notes", "show"} if world is Graph else set())
    assert share(record.reply_class == "right" for record in records) >= 0.92


@pytest.mark.parametrize("world", BACK_ENDS)
def test_no_id_or_name_of_a_training_episode_is_in_the_model(world, model_of):
    assert memorised(model_of(world), log(world, 60), log(world, 15, seed=1)) == set()


@SLOW
@pytest.mark.parametrize(
    ("world", "rows", "least"),
    [
        (boards.FourInARow, 1200, 1),
        (boards.Life, 400, 1),
        (boards.Digits, 1200, 1),
        (boards.Pegs, 1200, 1),
        (boards.Raiders, 1200, 1),
        (boards.Flips, 1200, 0.95),
        (boards.Crates, 1200, 0.98),
    ],
)
def test_a_board_is_learned(world, rows, least, tmp_path):
    model = learn(tmp_path / "m.json", boards.log(world, rows))
    records = answers(f"learned:{model}", boards.log(world, 600, seed=1), tmp_path / "run")
    assert sum(record.dynamic for record in records) > 15
    assert min(figures(records)) >= least


@pytest.mark.parametrize(
    ("world", "make", "size"),
    [(Bank, log, 60), (Depot, log, 60), (boards.FourInARow, boards.log, 1200)],
)
def test_the_results_hold_when_every_name_is_changed(world, make, size, tmp_path):
    train, test = make(world, size), make(world, size // 4, seed=1)
    disguise = Cipher(seed=0).row
    hidden = json.dumps(list(map(disguise, test)))
    assert not any(name in hidden for name in ("balance", "withdraw", "stock", "Shipped", "cells"))
    model = learn(tmp_path / "m.json", list(map(disguise, train)))
    records = answers(f"learned:{model}", list(map(disguise, test)), tmp_path / "run")
    assert figures(records) == (1, 1, 1)


ITEMS = {"nut": {"label": "small and round", "stock": 45}, "bolt": {"label": "long", "stock": 3}}


@pytest.fixture
def call(model_of):
    """The items and the reply that the depot's model predicts."""

    def predict(name, **arguments):
        state, action = {"items": ITEMS}, {"name": name, "arguments": arguments}
        row = {"state": state, "action": action, "next_state": state, "next_observation": "?"}
        [step] = predictions(f"learned:{model_of(Depot)}", [row])
        return step.state["items"], step.observation

    return predict


def test_a_reply_may_be_an_outline(call):
    lines = ["- label: small and round", "  stock: 45", "- label: long", "  stock: 3"]
    assert call("outline")[1].splitlines() == lines


def test_a_reply_may_be_a_markdown_table(call):
    lines = ["2 items", "| Code | Stock |", "|---|---|", "| nut | 45 |", "| bolt | 3 |"]
    assert call("table")[1].splitlines() == lines


def test_an_absent_argument_has_its_default(call):
    items, reply = call("add", code="pin")
    assert (items["pin"], reply) == ({"label": "unnamed", "stock": 0}, "Added pin as unnamed.")
    assert call("receive", code="bolt")[0]["bolt"]["stock"] == 13
    assert call("ship", code="bolt")[0]["bolt"]["stock"] == 2


@pytest.mark.parametrize(
    ("tool", "count", "stock"),
    [
        ("receive", 4, 49),
        ("receive", 6, 50),
        ("receive", 900, 50),
        ("ship", 44, 1),
        ("ship", 900, 0),
    ],
)
def test_a_number_is_clamped(call, tool, count, stock):
    assert call(tool, code="nut", count=count)[0]["nut"]["stock"] == stock


def test_a_counter_that_was_seen_at_three_values_counts_on(tmp_path):
    def rows(counts):
        steps = ({"state": {"n": n}, "action": "add", "next_state": {"n": n + 1}} for n in counts)
        return [{"episode": number // 3} | step for number, step in enumerate(steps)]

    nextstate.train(tmp_path / "m.json", data=rows([0, 1, 2] * 20), progress=False)
    summary = nextstate.run(f"learned:{tmp_path}/m.json", data=rows([7, 8, 9]), out=tmp_path / "a")
    assert summary.conditions[0].strict.dynamic.correct == 3

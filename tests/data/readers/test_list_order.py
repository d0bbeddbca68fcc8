"""Lists whose order means nothing: the hint at `--unordered`, and a model's own setting."""

import json
from pathlib import Path

import pytest

import nextstate
from nextstate import Environment, Step

SHELF = "py:tests.data.readers.test_list_order:Shelf"


class Shelf(Environment):
    """A new item goes to the front, where a learned rule would put it at the end."""

    def start(self, variant):
        return Step({"items": [{"name": f"old{variant}"}], "log": [1, 2]})

    def commands(self, at):
        held = {item["name"] for item in at.state["items"]}
        free = [name for name in ("cup", "pot", "pan", "jar", "lid") if name not in held]
        return [{"name": "add", "item": name} for name in free] + ["wait"]

    def step(self, at, command):
        if command == "wait":
            return Step(at.state)
        return Step(at.state | {"items": [{"name": command["item"]}, *at.state["items"]]})


def appends(query):
    if query.action == "wait":
        return Step(query.state)
    return Step(query.state | {"items": [*query.state["items"], {"name": query.action["item"]}]})


@pytest.fixture
def log(cli):
    nextstate.record(world=Shelf, out="log.jsonl", episodes=30, steps=4, policy="random")
    return "log.jsonl"


def test_answers_that_are_wrong_only_in_order_are_counted_and_the_flag_is_named(cli, log):
    summary = nextstate.run(appends, data=log, out="run")
    (figures,) = summary.conditions
    assert figures.strict.dynamic.correct == 0
    assert (figures.misordered, figures.misordered_keys) == (figures.strict.dynamic.n, ["items"])
    assert "give --unordered items." in summary.warnings[-1]
    assert nextstate.load_run("run").summary().warnings == summary.warnings
    cli("report", "run", "--out", "report.md")
    assert "--unordered items" in Path("report.md").read_text(encoding="utf-8")
    mended = nextstate.run(appends, data=log, unordered="items")
    assert (mended.conditions[0].strict.dynamic.accuracy, mended.warnings) == (1, [])


@pytest.mark.parametrize(
    ("predicted", "keys"),
    [
        ({"a": [2, 1], "b": {"c": [[1], [2]]}}, ("a",)),
        ({"a": [2, 1], "b": {"c": [[2], [1]]}}, ("a", "c")),
        ({"a": [2, 1], "b": {"c": [[1], [3]]}}, ()),
        ({"a": [2, 2], "b": {"c": [[1], [2]]}}, ()),
        ({"a": [2, 1, 1], "b": {"c": [[1], [2]]}}, ()),
    ],
)
def test_a_verdict_names_the_lists_only_if_nothing_else_is_wrong(predicted, keys):
    step = {"state": {}, "action": "go", "next_state": {"a": [1, 2], "b": {"c": [[1], [2]]}}}
    (row,) = nextstate.load_rows([step])
    verdict = nextstate.judge(row, Step(predicted), "full", "state")
    assert (verdict.strict, verdict.misordered) == (False, keys)


class TestAModelLearnedWithUnordered:
    @pytest.fixture
    def model(self, log):
        nextstate.train("rules.json", data=log, unordered="items")
        return "learned:rules.json"

    @pytest.mark.parametrize("more", [[], ["--fallback", "copy"]])
    def test_it_is_judged_so_without_the_flag(self, cli, log, model, more):
        (figures,) = cli("run", model, "--data", log, "--json", *more).json["conditions"]
        assert figures["strict"]["dynamic"]["accuracy"] == 1

    @pytest.mark.parametrize("source", [["--data", "log.jsonl"], ["--world", SHELF]])
    def test_so_are_its_rollouts(self, cli, model, source):
        assert cli("rollout", model, *source, "--horizon", 3, "--out", "roll").status == 0
        episodes = Path("roll/episodes.jsonl").read_text(encoding="utf-8").splitlines()
        assert {json.loads(line)["first_error"] for line in episodes} == {None}

    def test_an_empty_flag_makes_order_count_again(self, cli, log, model):
        (figures,) = cli("run", model, "--data", log, "--unordered", "", "--json").json[
            "conditions"
        ]
        assert figures["strict"]["dynamic"]["accuracy"] == 0

    def test_a_log_without_its_keys_is_still_judged(self, model):
        step = {"state": {"log": [1]}, "action": "wait", "next_state": {"log": [1]}}
        assert nextstate.run(model, data=[step]).conditions[0].strict.static.correct == 1

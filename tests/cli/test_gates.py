"""`--min` and `--fail-if-worse`, which let CI fail on a simulator."""

import json

import pytest

import nextstate
from tests.reports import shop

WALK = [
    {"state": {"x": n // 2}, "action": "go", "next_state": {"x": (n + 1) // 2}} for n in range(8)
]


def drop_answers(folder, count):
    path = folder / "answers.jsonl"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-count]))


@pytest.mark.parametrize(
    ("with_state", "measure", "share"), [(False, "known", 1 / 3), (True, "whole", 0.5)]
)
def test_min_tests_the_figure_that_a_tool_log_is_ranked_by(tmp_path, with_state, measure, share):
    reached = shop.run(tmp_path / "run", with_state, shop.generous, min=share)
    assert reached.passed()
    assert reached.min[0].measure == measure
    assert not nextstate.score(tmp_path / "run", min=share + 0.01).passed()


def test_min_tests_the_dynamic_rows_of_other_data_and_keeps_the_json(cli, tmp_path):
    (tmp_path / "walk.jsonl").write_text("".join(json.dumps(line) + "\n" for line in WALK))
    failed = cli("run", "copy", "--data", "walk.jsonl", "--min", "0.25", "--json")
    assert failed.status == 1
    assert json.loads(failed.out)["conditions"][0]["strict"]["static"]["correct"] == 4
    assert json.loads(failed.out)["min"][0]["measure"] == "dynamic"
    passed = cli("run", "copy", "--data", "walk.jsonl", "--min", "0")
    assert passed.status == 0
    assert "Passed --min 0: 0 of 4 dynamic rows are right" in passed.out
    assert cli("run", "copy", "--data", "walk.jsonl", "--min", "90").status == 2


def test_an_unfinished_run_passes_no_gate(cli, tmp_path):
    for name in "ab":
        shop.run(tmp_path / name, False)
    drop_answers(tmp_path / "b", 5)
    assert cli("score", "b", "--min", "0.5").status == 3
    assert cli("compare", "a", "b", "--fail-if-worse").status == 3
    assert cli("compare", "a", "b").status == 0
    assert not nextstate.score(tmp_path / "b", min=0.5).passed()


@pytest.mark.parametrize("with_state", [False, True])
def test_only_a_later_run_that_is_worse_fails(cli, tmp_path, with_state):
    shop.run(tmp_path / "good", with_state)
    shop.run(tmp_path / "same", with_state)
    shop.run(tmp_path / "bad", with_state, shop.generous)
    failed = cli("compare", "good", "bad", "--fail-if-worse", "--json")
    assert failed.status == 1
    assert json.loads(failed.out)["rankings"]
    assert cli("compare", "good", "bad").status == 0
    assert cli("compare", "bad", "good", "--fail-if-worse").status == 0
    assert cli("compare", "good", "same", "--fail-if-worse").status == 0
    assert cli("compare", "good", "same", "bad", "--fail-if-worse").status == 1


@pytest.mark.parametrize(("episodes", "passed"), [(12, True), (2, False)])
def test_a_loss_that_may_be_chance_fails_only_where_no_test_is_possible(tmp_path, episodes, passed):
    def slip(name, arguments):
        return "Oops" if (name, arguments["order"]) == ("ping", "order-a") else None

    first = shop.run(tmp_path / "first", False, episodes=episodes)
    later = shop.run(tmp_path / "later", False, slip, episodes=episodes)
    assert nextstate.compare(first, later, fail_if_worse=True).passed() is passed


def test_a_small_loss_in_many_episodes_fails(tmp_path):
    def slip(name, arguments):
        return "Oops" if name == "ping" and arguments["order"] < "order-g" else None

    runs = shop.run(tmp_path / "first", False), shop.run(tmp_path / "later", False, slip)
    comparison = nextstate.compare(runs, fail_if_worse=True)
    assert comparison.pairs[0].measures["known"].over_rows.p > 0.05
    assert not comparison.passed()
    assert "behind in 6 of the 6 episodes that differ" in repr(comparison)


def test_a_run_that_cannot_be_tested_does_not_pass(cli, tmp_path):
    for name, judge in ("a", "both"), ("b", "both"), ("c", "state"):
        shop.run(tmp_path / name, True, judge=judge)
    done = cli("compare", "a", "b", "c", "--fail-if-worse")
    assert done.status == 2
    assert "Cannot test c against a" in done.err


def test_rollouts_are_tested_too(tmp_path):
    options = {"data": shop.write(tmp_path, False), "progress": False}
    good = nextstate.rollout(shop.simulator(), out=tmp_path / "good", **options)
    bad = nextstate.rollout(shop.simulator(shop.generous), out=tmp_path / "bad", **options)
    assert not nextstate.compare(good, bad, fail_if_worse=True).passed()
    assert nextstate.compare(bad, good, fail_if_worse=True).passed()

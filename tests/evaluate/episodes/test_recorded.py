"""Rollouts on a log alone."""

import json
from pathlib import Path

import pytest

import nextstate
from nextstate import NextstateError, Step
from tests.models.stub import Stub


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def log(**episodes):
    """Each action adds itself to a number."""
    rows = []
    for name, actions in episodes.items():
        for step, action in enumerate(actions):
            state = sum(actions[:step])
            row = {"episode": name, "state": state, "action": action, "next_state": state + action}
            rows.append(json.dumps(row))
    Path("sums.jsonl").write_text("\n".join(rows))
    return "sums.jsonl"


def lacks_two(query):
    return Step(query.state + query.action * (query.action != 2))


@pytest.fixture
def uneven():
    return log(short=[2], idle=[0, 0], late=[1, 1, 2, 1], right=[0, 1, 1])


def test_a_share_is_of_the_episodes_that_have_the_step(uneven):
    summary = nextstate.rollout(lacks_two, data=uneven, horizon=10)
    assert summary.episodes_by_step == [4, 3, 2, 1]
    assert summary.exact_by_step == [3 / 4, 1, 1 / 2, 0]
    assert summary.copy_by_step == [2 / 4, 1 / 3, 0, 0]
    assert summary.drift_by_step == [1 / 4, 0, 1 / 2, 1]  # The error is fed back.
    assert (summary.episodes, summary.exact, summary.warnings) == (4, 2, [])
    assert nextstate.rollout(lacks_two, data=uneven, horizon=2).exact_by_step == [3 / 4, 1]


def test_the_counts_show_at_the_terminal_and_in_reports(cli, uneven):
    out = cli("rollout", "copy", "--data", uneven, "--out", "run").out
    assert ["2", "3", "33.3%", "33.3%"] in [line.split()[:4] for line in out.splitlines()]
    [result] = cli("report", "run", "--json").json["rollouts"]
    assert [(rate["count"], rate["n"]) for rate in result["exact"]] == [
        (2, 4), (1, 3), (0, 2), (0, 1)
    ]  # fmt: skip
    for suffix in ("md", "html", "svg"):
        cli("report", "run", "--out", f"report.{suffix}")
        assert "that have the step" in Path(f"report.{suffix}").read_text("utf-8")


def test_a_sample_is_seeded_and_other_rows_are_other_settings(cli):
    data = log(**{f"e{n}": [n, 1] for n in range(30)})

    def names(**settings):
        summary = nextstate.rollout("copy", data=data, **settings)
        return {episode.episode for episode in nextstate.load_run(summary).episodes()}

    assert names(limit=3) < names(limit=5) != names(limit=5, seed=1)
    assert len(names(limit=99, out="run")) == 30
    log(**{f"e{n}": [n, 2] for n in range(30)})
    assert "other settings" in cli("rollout", "copy", "--data", data, "--out", "run").err


def test_a_text_simulator_reads_its_own_replies():
    rows = [
        {"o": "Hi.", "action": "a", "reply": "one", "world": "w"},
        {"o": "one", "action": {"call": "b"}, "reply": "two", "world": "w"},
        {"o": "Bye.", "action": "a", "reply": "one", "world": "other"},
    ]
    asked, columns = [], "observation=o,next_observation=reply"
    summary = nextstate.rollout(
        lambda query: asked.append(query) or "two", data=rows, columns=columns, games="w"
    )
    assert asked[1].state == [{"observation": "Hi."}, {"action": "a", "observation": "two"}]
    assert asked[1].action == {"call": "b"}
    assert (summary.exact_by_step, summary.drift_by_step) == ([0, 0], [1, 0])


def test_a_log_with_two_outcomes_of_one_input_says_so():
    rows = [{"episode": n, "state": 0, "action": "toss", "next_state": n % 2} for n in range(4)]
    [warning] = nextstate.rollout("copy", data=rows).warnings
    assert "is random, or its states are incomplete" in warning


def test_a_model_is_estimated_capped_and_resumed(cli):
    data = log(**{f"e{n}": [n + 1] * (n + 1) for n in range(5)})
    with Stub(lambda _: "{}") as stub:
        command = "rollout", "openai:any", "--data", data, "--base-url", stub.url, "--json"
        command += "--price", "1,1", "--max-tokens", 50, "--no-cache", "--concurrency", 2
        assert cli(*command, "--dry-run").json["most_calls"] == 15
        assert not stub.requests
        stopped = cli(*command, "--max-cost", 0.001)
        assert (stopped.status, bool(stub.prompts)) == (3, True)
        assert cli(*command).json["episodes_by_step"] == [5, 4, 3, 2, 1]
        assert len(stub.prompts) == len(set(stub.prompts))


def test_worked_examples_never_have_an_input_of_the_log(cli):
    log(judged=[1111], other=[2222])
    Path("sums.jsonl").rename("examples.jsonl")
    with Stub(lambda _: "{}") as stub:
        flags = "--base-url", stub.url, "--examples", "examples.jsonl", "--shots", 1
        for actions, shown in (([1111], "2222"), ([2222], "1111")):
            assert cli("rollout", "openai:any", "--data", log(e=actions), *flags).status == 0
            assert shown in stub.prompts[-1]


@pytest.mark.parametrize(
    ("simulator", "settings", "cause"),
    [
        ("oracle", {}, "Give --world"),
        ("copy", {"variants": 2}, "follows its recorded actions"),
        ("copy", {"games": "suns"}, "Did you mean 'sums'"),
        ("copy", {"data": "builtin"}, "single rows"),
    ],
)
def test_what_a_log_cannot_do_is_refused(uneven, simulator, settings, cause):
    with pytest.raises(NextstateError, match=cause):
        nextstate.rollout(simulator, **{"data": uneven} | settings)


@pytest.mark.parametrize("name", ["pddl-ferry-test", "minigrid-doorkey-test", "tool-chats"])
def test_true_answers_stay_exact_in_real_logs(shared, name):
    data = shared / "worlds" / f"{name}.jsonl.xz"
    known = {}
    for row in nextstate.load_rows(data):
        known[json.dumps([row.before.task_text, row.before.state, row.action])] = row.after
    summary = nextstate.rollout(
        lambda q: known[json.dumps([q.task_text, q.state, q.action])], data=data, limit=8
    )
    assert (summary.exact, set(summary.exact_by_step)) == (8, {1})
    assert nextstate.rollout("copy", data=data, limit=8).exact < 8

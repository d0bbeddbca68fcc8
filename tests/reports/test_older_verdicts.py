"""Runs that an older release judged, beside today's."""

import json
import shutil

import pytest

import nextstate
from tests.models.stub import Stub
from tests.reports.logs import scored, step


def make_older(path, **changes):
    lines = [json.loads(line) | changes | {"judge": 2} for line in path.read_text().splitlines()]
    for line in lines:
        line.pop("start_id", None)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


@pytest.fixture
def balances(tmp_path):
    """Two runs with the same answers, each off by 1 in five million. The older passed them."""
    rows = [
        step(n, {"sum": n}, "pay", {"sum": 5_000_001 + n}, {"state": {"sum": 5e6 + n}})
        for n in range(20)
    ]
    shutil.copytree(scored(tmp_path / "new", rows), tmp_path / "old")
    make_older(tmp_path / "old/answers.jsonl", strict=True, outcome="right", errors=[])


def test_alone_it_keeps_its_verdicts_and_says_so(cli, balances):
    found = nextstate.report("old")
    assert found.conditions[0].strict.dynamic.count == 20
    assert any("today's rules change 20" in note for note in found.runs[0].notes)


def test_the_count_of_changed_verdicts_is_kept_until_the_run_changes(
    cli, balances, tmp_path, monkeypatch
):
    notes = nextstate.report("old").runs[0].notes
    with monkeypatch.context() as patch:
        patch.setattr("nextstate.evaluate.one_step.stored.make_record", None)
        assert nextstate.report("old").runs[0].notes == notes
    answers = tmp_path / "old/answers.jsonl"
    answers.write_text("".join(answers.read_text().splitlines(keepends=True)[:7]))
    assert any("today's rules change 7." in note for note in nextstate.report("old").runs[0].notes)


def test_beside_a_newer_run_it_is_judged_anew(cli, balances):
    found = nextstate.compare("old", "new")
    assert (found.pairs[0].dynamic.n, found.pairs[0].flipped) == (20, [])
    assert any("changes 20 of its verdicts" in note for note in found.notes)
    report = nextstate.report("old", "new")
    assert [each.strict.dynamic.count for each in report.conditions] == [0, 0]
    assert [place.rank for place in report.rankings[0].places] == [1, 1]


def test_episodes_under_other_rules_are_not_compared(cli, balances, tmp_path):
    for name in "abc":
        cli("rollout", "copy", "--data", "log.jsonl", "--out", name)
    make_older(tmp_path / "a/episodes.jsonl")
    refused = cli("compare", "a", "b")
    assert refused.status == 2
    assert "An older release judged 20 episodes of a" in refused.err
    found = nextstate.compare("a", "b", "c")
    assert [place.folder for place in found.rankings[0].places] == ["b", "c"]
    assert len(found.notes) == 1


def test_episodes_of_built_in_games_still_compare(cli, tmp_path):
    for name in "copy", "oracle":
        cli("rollout", name, "--games", "boil-water", "--horizon", 3, "--out", name)
    make_older(tmp_path / "copy/episodes.jsonl")
    assert nextstate.compare("copy", "oracle").rankings[0].n == 2


@pytest.mark.parametrize("flags", [("rollout", "--horizon", 2), ("plan", "--budget", 2)])
def test_paid_episodes_are_kept_when_the_run_resumes(cli, tmp_path, flags):
    path = tmp_path / "run/episodes.jsonl"
    with Stub(lambda prompt: "{}") as stub:
        model = "openai:any", "--base-url", stub.url, "--no-cache"
        command = *flags, *model, "--games", "boil-water", "--variants", 3, "--out", "run"
        cli(*command)
        asked, count = len(stub.requests), len(lines := path.read_text().splitlines(keepends=True))
        path.write_text("".join(lines[:-1]))
        make_older(path)
        older = path.read_text()
        assert cli(*command).status == 0
        assert len(stub.requests) == asked
    assert path.read_text().startswith(older)
    assert len(path.read_text().splitlines()) == count

"""Models of format 2 that a release learned from JSON states. Never make the samples again.

Beside each model is what that release gave: its identity, its rules in words, and for some rows
the state, reward, ending and doubts of each task.
"""

import json
import lzma
from pathlib import Path

import pytest

import nextstate
from nextstate.data.rules import read_rules
from nextstate.simulators.learned import LearnedSimulator

FOLDER = Path(__file__).parent / "stored" / "813b7f9-json"
WORLDS = "bank", "crates", "desk", "doorkey", "maze", "shop", "taxi"


def sample(world):
    expected = lzma.decompress((FOLDER / f"{world}.expected.json.xz").read_bytes())
    return FOLDER / f"{world}.json", json.loads(expected)


@pytest.mark.parametrize("task", ["full", "action", "score"])
@pytest.mark.parametrize("world", WORLDS)
def test_a_released_model_predicts_the_same_and_is_unsure_of_the_same(world, task):
    model, expected = sample(world)
    simulator = LearnedSimulator(model)
    assert simulator.identity() == expected["identity"]
    forecasts = [line.pop("forecasts")[task] for line in expected["rows"]]
    rows = nextstate.load_rows(expected["rows"], unordered=simulator.unordered or None)
    for row, (*outcome, doubts) in zip(rows, forecasts, strict=True):
        step, uncertainties = simulator.forecast(row.query(task))
        assert json.dumps([step.state, step.reward, step.done]) == json.dumps(outcome)
        assert bool(uncertainties) == bool(doubts)


@pytest.mark.parametrize("world", WORLDS)
def test_its_rules_are_worded_the_same_and_can_be_exported(world, cli):
    model, expected = sample(world)
    assert cli("rules", "show", model, "--json").json == expected["shown"]
    assert cli("rules", "export", model, "--out", "rules").status == 0
    assert "- It works" in read_rules(Path("rules"))[world].actions


def test_a_fallback_is_asked_only_about_unsure_rows_though_the_model_gives_no_reply(tmp_path):
    model, expected = sample("bank")
    doubts = [bool(line.pop("forecasts")["full"][-1]) for line in expected["rows"]]
    rows, asked = [line | {"next_observation": "OK"} for line in expected["rows"]], []

    def fallback(query):
        asked.append(query)
        return nextstate.Step(query.state, observation="OK")

    flags = {"data": rows, "judge": "both", "fallback": fallback, "out": tmp_path}
    nextstate.run(f"learned:{model}", **flags)
    assert len(asked) == sum(doubts) < len(rows)


def test_the_samples_have_all_that_only_json_models_use():
    text = "".join((FOLDER / f"{world}.json").read_text(encoding="utf-8") for world in WORLDS)
    for operator in ("placed", "part", "lookup", "among", "listed"):
        assert f'["{operator}",' in text
    for layout in ("lists", "points", "tables"):
        assert f'"{layout}":[' in text

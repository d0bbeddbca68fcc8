"""The released code wrote `learned.json`, and its own results with it to `expected.json`."""

import json
from pathlib import Path

import pytest

from nextstate import Object, Query, State
from nextstate.bytesized32.data.builtin import builtin_rows
from nextstate.bytesized32.games.registry import get_game
from nextstate.learner.loading import load_model
from nextstate.learner.model import LearnedModel
from nextstate.simulators.learned import LearnedSimulator
from nextstate.util.files import digest

FOLDER = Path(__file__).parents[1] / "stored" / "v1-operators"
MODEL, EXPECTED = FOLDER / "learned.json", json.loads((FOLDER / "expected.json").read_text())


def queries(game):
    """The built-in rows, then a solution and a long wait."""
    yield from (row.query("full") for row in builtin_rows([game]))
    state = game.start(500)
    for command in (*game.solve(500), *["look"] * 40):
        yield Query("full", game.name, state, command)
        state = game.step(state, command).after


@pytest.mark.parametrize("game", EXPECTED["forecasts"])
def test_released_rules_predict_the_same_to_the_byte(game):
    simulator = LearnedSimulator(MODEL)
    states = list(map(simulator.predict, queries(get_game(game))))
    assert digest(states) == EXPECTED["forecasts"][game]


def test_the_sample_has_every_changed_operator_and_keeps_its_identity(tmp_path, cli):
    changed = "below zero", "said", "share", "product", "joined", "eldest", "loose"
    assert all(f'["{name}",' in MODEL.read_text() for name in changed)
    assert LearnedSimulator(MODEL).identity() == EXPECTED["identity"]
    assert "such that the task mentions color of it" in " ".join(
        cli("rules", "show", MODEL).out.split()
    )
    LearnedModel(games=load_model(MODEL).games).save(tmp_path / "again.json")
    assert load_model(tmp_path / "again.json").games == load_model(MODEL).games


def test_below_zero_still_counts_only_negative_numbers(tmp_path):
    rule = {"when": [], "then": ["count", "", [["below zero", "n"]]]}
    game = {"scoring": [{"slot": ["progress", "score"], "rules": [rule]}]}
    (path := tmp_path / "m.json").write_text(json.dumps({"format": 1, "games": {"g": game}}))
    values = ({"n": -1}, {"n": -0.5}, {"n": 0}, {"n": "-1"}, {"n": False}, {"m": -1})
    state = State(tuple(Object(f"o{n}", n, "T", own, ()) for n, own in enumerate(values)))
    assert LearnedSimulator(path).predict(Query("full", "g", state, "x")).progress.score == 2

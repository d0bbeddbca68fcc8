"""Models of format 3, which hold a program. Never make the samples again.

Beside each model is its identity, and for some rows the state, reward, ending and reply that it
gave when it was stored, and whether it was unsure. A trace's state is left out.
"""

import json
import lzma
from pathlib import Path

import pytest

import nextstate
from nextstate.simulators.learned import LearnedSimulator

FOLDER = Path(__file__).parent / "stored" / "v3-synthesis"
WORLDS = "bank", "depot", "four", "graph", "store", "trace"


@pytest.mark.parametrize("world", WORLDS)
def test_a_stored_model_predicts_the_same_and_is_unsure_of_the_same(world):
    expected = json.loads(lzma.decompress((FOLDER / f"{world}.expected.json.xz").read_bytes()))
    simulator = LearnedSimulator(FOLDER / f"{world}.json")
    assert simulator.identity() == expected["identity"]
    for row, stored in zip(
        nextstate.load_rows(expected["rows"]), expected["forecasts"], strict=True
    ):
        step, doubts = simulator.forecast(row.query())
        state = None if world == "trace" else step.state
        assert [state, step.reward, step.done, step.observation, bool(doubts)] == stored


@pytest.mark.parametrize("world", WORLDS)
def test_its_rules_can_be_shown_and_exported(world, cli):
    model = FOLDER / f"{world}.json"
    assert json.loads(model.read_bytes())["format"] == 3
    assert "held-out rows" in cli("rules", "show", model).out
    assert cli("rules", "export", model, "--out", "sim.py").status == 0
    compile(Path("sim.py").read_bytes(), "sim.py", "exec")

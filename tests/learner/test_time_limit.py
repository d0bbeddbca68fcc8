"""Time passes only when the deadline is looked at, so that nothing here is timed."""

from itertools import count

import pytest

import nextstate
from nextstate.bytesized32.games.registry import get_game
from nextstate.learner.loading import load_model
from nextstate.learner.predictor import predictor_for
from tests.learner.play import accuracy, random_play

pytestmark = pytest.mark.slow

GAME = "refrigerate-food"


@pytest.fixture(autouse=True)
def _clock(monkeypatch):
    clock = count().__next__
    for module in ("util.parallel", "learner.training", "api.train"):
        monkeypatch.setattr(f"nextstate.{module}.time", clock)


def test_more_time_gives_a_model_of_more_rows(tmp_path):
    rows, path = random_play(get_game(GAME), range(40), 15), tmp_path / "m.json"
    found = []
    for limit in (1, 1000, 10**6):
        (learned,) = nextstate.train(path, data=rows, time_limit=limit)
        model = load_model(path).games[GAME]
        assert accuracy(lambda query, m=model: predictor_for(m).predict(query).state, rows) > 0.5
        seen = sum(model.training.has_row(row.transition(), "full") for row in rows)
        assert learned.transitions <= seen < 2 * learned.transitions
        found.append((learned.transitions, learned.cut_short))
    assert found == [(50, True), (300, True), (600, False)]


def test_exploring_shares_the_time_and_says_that_it_was_cut_short(tmp_path, cli):
    flags = "learn", "--explore", "--games", f"{GAME},sunburn", "--transitions", 500, "--out", "m"
    assert f"best rules so far: {GAME}, sunburn." in " ".join(
        cli(*flags, "--time-limit", 1).out.split()
    )
    for game in cli(*flags, "--time-limit", 3600, "--json").json["games"]:
        assert game["cut_short"]
        assert 50 < game["transitions"] < 500


def test_exploring_within_the_limit_gives_the_usual_file(tmp_path):
    for limit in (None, 10**6):
        nextstate.train(tmp_path / str(limit), games=GAME, transitions=100, time_limit=limit)
    assert (tmp_path / "None").read_bytes() == (tmp_path / "1000000").read_bytes()


@pytest.mark.parametrize("limit", ["0", "-3", "nan", "inf"])
def test_a_limit_must_be_a_time(cli, limit):
    done = cli("learn", "--explore", "--out", "m", "--time-limit", limit)
    assert (done.status, "--time-limit must be" in done.err) == (2, True)

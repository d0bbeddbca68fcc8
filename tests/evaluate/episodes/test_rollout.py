from math import sqrt

import pytest

import nextstate
from nextstate.bytesized32.games.registry import builtin_names, get_game
from nextstate.evaluate.episodes.figures import curves
from nextstate.evaluate.episodes.records import POLICIES
from nextstate.evaluate.episodes.rollout import Rollouts
from nextstate.simulators.baselines import CopySimulator, OracleSimulator
from tests.evaluate.episodes.simulators import (
    Noisy,
    changed,
    hot_sink,
    roll,
    simulated,
    truth,
    truth_as_text,
)


@pytest.mark.parametrize("game", builtin_names())
def test_the_oracle_stays_exact_for_fifty_steps(game):
    episode = roll(OracleSimulator(), game, 50)
    assert len(episode.steps) == 50
    assert episode.first_error is None


@pytest.mark.parametrize("game", builtin_names())
def test_copy_fails_at_the_first_change(game):
    episode = roll(CopySimulator(), game, 12)
    first = next(number for number, step in enumerate(episode.steps, 1) if step.changes)
    assert episode.first_error == episode.first_change == first


@pytest.mark.parametrize("answer", ["diff", "state"])
@pytest.mark.parametrize(
    "game", ["boil-water", "make-ice-cubes", "plant-tree", "balance-scale-weigh"]
)
def test_right_answers_in_text_stay_exact_despite_order_and_namesakes(game, answer):
    for policy in POLICIES:
        assert roll(truth_as_text, game, 40, policy, answer=answer).first_error is None


def test_a_planted_error_rate_gives_the_expected_curve():
    rate, horizon, noisy = 0.2, 6, Noisy(0.2)
    episodes = [roll(noisy, "mix-paint", horizon, variant=variant) for variant in range(200)]
    figures = curves(episodes, horizon)
    assert figures.episodes == 200
    for step, share in enumerate(figures.exact_by_step, 1):
        expected = (1 - rate) ** step
        assert share == pytest.approx(expected, abs=3 * sqrt(expected * (1 - expected) / 200))
    assert figures.first_broken == {"dented": 200 - figures.exact}
    assert figures.drift_by_step == pytest.approx([1 - share for share in figures.exact_by_step])


def test_an_error_is_fed_back_and_spreads():
    episode = roll(hot_sink, "boil-water", 6)
    first, second = episode.steps[episode.first_error - 1 : episode.first_error + 1]
    assert first.errors == ["water: temperature is 120, should be 20"]
    assert first.broke == ["temperature"]
    assert {"name", "stateOfMatter", "gameWon"} <= set(second.broke)
    assert "temperature" not in second.broke


def test_an_episode_that_recovers_is_no_longer_exact():
    def dented_once(query):
        if query.state.memory is None:
            return changed(truth(query), "Stove", maxTemperature=1).replace(memory="done")
        return changed(truth(query), "Stove", maxTemperature=500)

    episode = roll(dented_once, "boil-water", 3)
    assert [step.exact for step in episode.steps] == [False, True, True]
    assert curves([episode], 3).exact_by_step == [0, 0, 0]


def test_an_episode_without_a_change_is_neither_asked_nor_counted():
    def never(query):
        raise AssertionError

    idle = next(
        variant
        for variant in range(50)
        if roll(CopySimulator(), "volume", 1, "random", variant).first_change is None
    )
    episode = roll(never, "volume", 1, "random", idle)
    assert curves([episode], 1).episodes == 0
    assert curves([episode, roll(CopySimulator(), "volume", 1)], 1).exact_by_step == [0]


def test_play_follows_the_solver_and_then_the_seed_whatever_the_horizon():
    def commands(horizon, seed):
        seen = simulated(CopySimulator(), "sunburn")
        return [s.command for s in Rollouts(horizon, seed=seed).play(seen, 0, "solver").steps]

    solution = get_game("sunburn").solve()
    assert commands(30, 0)[: len(solution)] == solution
    assert commands(30, 0)[:20] == commands(20, 0) != commands(20, 1)


def test_a_simulator_gets_its_own_memory_back_and_never_the_engines():
    given = []

    def counting(query):
        given.append(query.state.memory)
        return truth(query).replace(memory=f"mine {len(given)}")

    def forgetful(query):
        given.append(query.state.memory)
        return truth(query).replace(memory=None)

    roll(counting, "boil-water", 3)
    assert given == [None, "mine 1", "mine 2"]
    given.clear()
    episode = roll(forgetful, "cooking", 30, "random")
    assert "prepare meal" in [step.command for step in episode.steps[:-1]]
    assert set(given) == {None}


def test_an_unfinished_run_that_is_loaded_says_only_what_is_left(tmp_path):
    nextstate.rollout("copy", games="boil-water", horizon=2, out=tmp_path, progress=False)
    episodes = tmp_path / "episodes.jsonl"
    episodes.write_text(episodes.read_text().splitlines()[0] + "\n")
    said = nextstate.load_run(tmp_path).summary().unfinished()
    assert said == "Episodes unfinished: 1. The same command resumes."

from dataclasses import replace
from pathlib import Path

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

from nextstate import NextstateError
from nextstate.games.registry import builtin_names, get_game
from nextstate.gym import GameEnv
from tests.evaluate.episodes.simulators import hot_sink

TUTORIAL = str(Path(__file__).parents[1] / "examples" / "brew_tea.py")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", builtin_names())
def test_every_game_passes_gymnasiums_checker_without_a_warning(name):
    check_env(gymnasium.make(f"nextstate/{name}-v0").unwrapped)


def test_rewards_add_up_to_the_score_and_the_win_terminates():
    env = gymnasium.make("nextstate/dishwasher-v0", variant=0)
    observation, info = env.reset()
    assert observation.startswith(info["task"])
    steps = [env.step(command) for command in get_game("dishwasher").solve()]
    assert sum(reward for _, reward, *_ in steps) == steps[-1][4]["score"] == 3
    assert [terminated for _, _, terminated, *_ in steps] == [False] * (len(steps) - 1) + [True]
    assert steps[-1][4]["won"]


def test_the_seed_or_an_option_picks_the_variant():
    env = GameEnv("volume")
    first, again, other = (env.reset(seed=seed)[1] for seed in (1, 1, 2))
    assert first["state"] == again["state"] != other["state"]
    assert env.reset(options={"variant": 7})[1]["state"] == get_game("volume").start(7)


def test_sampled_actions_are_on_offer_until_the_episode_is_truncated():
    env = gymnasium.make("nextstate/wash-clothes-v0", max_episode_steps=5)
    _, info = env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(5):
        action = env.action_space.sample()
        assert action in info["commands"]
        *_, truncated, info = env.step(action)
    assert truncated


def test_environments_run_side_by_side():
    envs = gymnasium.make_vec("nextstate/boil-water-v0", num_envs=2, variant=0)
    envs.reset(seed=0)
    observations, *_ = envs.step(("take pot (ID: 4)", "inventory"))
    assert observations == ("You take pot (ID: 4).", "You carry nothing.")


def test_a_users_file_is_an_environment():
    check_env(GameEnv(TUTORIAL), skip_render_check=True)


def test_a_game_without_variants_always_starts_in_variant_0():
    tea = GameEnv(TUTORIAL).game

    def fixed(world, dice):
        dice.official = True
        return tea.layout(world, dice)

    assert GameEnv(replace(tea, layout=fixed)).reset(seed=5)[1]["variant"] == 0


def test_misuse_is_named():
    env = GameEnv("boil-water")
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step("look")
    env.reset()
    with pytest.raises(NextstateError, match="An action is text"):
        env.step(3)
    with pytest.raises(NextstateError, match="whole number"):
        env.reset(options={"variant": -1})


@pytest.mark.filterwarnings("error")
def test_an_environment_with_a_simulator_passes_gymnasiums_checker():
    check_env(gymnasium.make("nextstate/boil-water-v0", simulator="oracle").unwrapped)


def test_a_simulators_predictions_replace_the_games_steps():
    commands = "take pot (ID: 4)", "put pot (ID: 4) in sink (ID: 3)", "turn on sink (ID: 3)", "look"

    def last_step(simulator):
        with gymnasium.make("nextstate/boil-water-v0", variant=0, simulator=simulator) as env:
            env.reset()
            return [env.step(command) for command in commands][-1]

    observation, reward, terminated, *_ = last_step(hot_sink)
    assert ("steam" in observation, reward, terminated) == (True, 1, True)
    assert last_step("oracle")[1:] == last_step(None)[1:]
    assert last_step("copy")[4]["state"] == get_game("boil-water").start()


def test_an_unusable_prediction_truncates_the_episode():
    env = GameEnv("boil-water", 0, simulator=lambda query: '{"removed": [1]}')
    _, before = env.reset()
    _, reward, terminated, truncated, info = env.step("look")
    assert (reward, terminated, truncated) == (0, False, True)
    assert "impossible" in info["fault"]
    assert info["state"] == before["state"]

import copy
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

from nextstate import NextstateError
from nextstate.bytesized32.games.registry import builtin_names, get_game
from nextstate.engine import verb
from nextstate.gym import GameEnv
from tests.bytesized32.games.support import tea_file
from tests.evaluate.episodes.simulators import NO_CHANGE, changed, hot_sink, truth, truth_as_text
from tests.models.stub import Stub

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

    _, reward, terminated, _, info = last_step(hot_sink)
    assert ("steam" in str(info["state"]), reward, terminated) == (True, 1, True)
    assert last_step("oracle")[1:] == last_step(None)[1:]
    assert last_step("copy")[4]["state"] == get_game("boil-water").start()


def test_an_unusable_prediction_truncates_the_episode():
    env = GameEnv("boil-water", 0, simulator=lambda query: '{"removed": [1]}')
    _, before = env.reset()
    _, reward, terminated, truncated, info = env.step("look")
    assert (reward, terminated, truncated) == (0, False, True)
    assert "impossible" in info["fault"]
    assert info["state"] == before["state"]


@verb("sing", "Changes nothing.")
def sing(world):
    return "Süßes 水 🎵\0!"


def cold_stove():
    """boil-water under its own name, but nothing happens on a tick, and one can sing."""
    game = get_game("boil-water")
    kinds = [replace(kind, tick=None) for kind in game.kinds]
    return replace(game, kinds=kinds, verbs=[*game.verbs, sing])


@pytest.mark.parametrize(
    "settings", [{}, {"context": "spawn"}, {"copy": False}, {"shared_memory": False}]
)
def test_environments_in_processes_say_what_they_say_in_one(settings):
    def transcript(mode, **kwargs):
        envs = gymnasium.make_vec("nextstate/boil-water-v0", 2, mode, kwargs, game=cold_stove())
        said = [tuple(envs.reset(seed=0)[0])]
        said += [tuple(envs.step(pair)[0]) for pair in (("look", "sing"), ("inventory", "look"))]
        envs.close()
        return said

    expected = transcript("sync")
    assert expected[1][1] == "Süßes 水 🎵\0!"
    assert transcript("async", **settings) == expected


def test_an_observation_from_a_process_outlasts_the_next_step():
    envs = gymnasium.make_vec("nextstate/boil-water-v0", 2, "async", variant=0)
    envs.reset()
    first, *_ = envs.step(("take pot (ID: 4)", "inventory"))
    envs.step(("look", "look"))
    envs.close()
    assert first == ("You take pot (ID: 4).", "You carry nothing.")


def going_on(env):
    return [env.step(env.action_space.sample()) for _ in range(8)], env.reset()


def under_way(game, simulator=None):
    env = gymnasium.make("nextstate/boil-water-v0", game=game, simulator=simulator)
    env.reset(seed=3)
    env.action_space.seed(3)
    env.step(env.action_space.sample())
    return env


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize(
    ("game", "simulator"),
    [("cooking", None), (TUTORIAL, "oracle"), (cold_stove(), "oracle"), ("boil-water", hot_sink)],
)
def test_a_copy_goes_on_from_the_same_place_by_itself(clone, game, simulator):
    env = under_way(game, simulator)
    assert going_on(clone(env)) == going_on(env)


def test_a_pickle_opens_in_another_process_even_if_the_games_file_is_gone(tmp_path):
    path, _ = tea_file(tmp_path, '"kitchen"', '"yurt"')
    tea = GameEnv(str(path)).game
    envs = [under_way(game, "oracle") for game in (tea, replace(tea, notes="Mine."), cold_stove())]
    path.unlink()
    code = (
        "import pickle, sys; envs = pickle.load(sys.stdin.buffer); "
        "pickle.dump([env.step('look') for env in envs], sys.stdout.buffer)"
    )
    done = subprocess.check_output(
        [sys.executable, "-c", code], input=pickle.dumps(envs), cwd=Path(__file__).parents[1]
    )
    assert pickle.loads(done) == [env.step("look") for env in envs]


def test_copies_cannot_spend_a_cap_twice():
    with Stub(lambda _: NO_CHANGE) as stub:
        env = GameEnv("sunburn", 0, simulator="openai:gpt-4.1", base_url=stub.url, max_cost=1)
        env.reset()
        branch = copy.deepcopy(env)
        assert branch._world.simulator is env._world.simulator
        branch.close()
        assert "fault" not in env.step("look")[4]
        with pytest.raises(NextstateError, match="would spend it again"):
            pickle.dumps(env)
        env.close()


def transcript(game, simulator, commands):
    env = GameEnv(game, 1, simulator=simulator)
    return [env.reset()[0], *(env.step(command)[:4] for command in commands)]


@pytest.mark.parametrize("name", builtin_names())
def test_a_right_simulator_cannot_be_told_from_the_game(name):
    env, commands = GameEnv(name, 1), ["xyzzy", *get_game(name).solve(1)]
    env.reset()
    env.action_space.seed(0)
    for command in commands:
        env.step(command)
    for _ in range(10):
        env.step(command := env.action_space.sample())
        commands.append(command)
    real = transcript(name, None, commands)
    assert transcript(name, "oracle", commands) == real
    assert transcript(name, truth_as_text, commands) == real


def test_replies_go_on_where_the_game_has_hidden_memory():
    commands = ["prepare meal", *get_game("cooking").solve(1)[:-1]]
    real = transcript("cooking", None, commands)
    assert real[-1][2]
    assert transcript("cooking", "oracle", commands) == real


def test_a_thermometer_reads_the_simulators_temperature_and_not_the_games():
    def feverish(query):
        after = truth(query)
        return changed(after, "Liquid", temperature=123) if "take" in query.action else after

    commands = get_game("thermometer").solve(1)[:2]
    assert "123" in transcript("thermometer", feverish, commands)[-1][0]


def test_a_wrong_step_gets_no_reply_from_the_game():
    (said, *_) = transcript("boil-water", "copy", get_game("boil-water").solve(1)[:1])[-1]
    assert said.startswith("You are in")


def test_the_oracle_runs_the_very_game_that_it_is_given():
    commands = get_game("boil-water").solve(1)
    cold = transcript(cold_stove(), None, commands)
    assert cold != transcript("boil-water", None, commands)
    assert transcript(cold_stove(), "oracle", commands) == cold
    unlisted = replace(cold_stove(), name="unlisted")
    assert transcript(unlisted, "oracle", commands) == transcript(unlisted, None, commands)

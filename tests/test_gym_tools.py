"""Gymnasium with tool calls as actions."""

import json
import pickle
from copy import deepcopy

import gymnasium
import psutil
import pytest
from gymnasium.utils.env_checker import check_env

from nextstate import NextstateError, Step
from nextstate.gym import GameEnv
from tests.agents.till import LOG, SHOP, Till, call, simulator
from tests.evaluate.transfer.worlds import Desk

TRACE = [
    {
        "messages": [
            {"role": "user", "content": "Pay 1."},
            {"role": "assistant", "tool_calls": [{"id": "a", "function": call("pay", amount=1)}]},
            {"role": "tool", "tool_call_id": "a", "content": "paid"},
        ]
    }
]
SETTINGS = {
    "real": lambda: {"world": Till()},
    "simulated": lambda: {"world": Till(), "simulator": simulator},
    "log": lambda: {"data": LOG, "simulator": simulator},
    "trace": lambda: {"data": TRACE, "simulator": lambda query: "paid"},
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("setting", SETTINGS)
def test_gymnasiums_checker_passes(setting):
    with gymnasium.make("nextstate/World-v0", **SETTINGS[setting]()) as env:
        check_env(env.unwrapped)


@pytest.mark.parametrize(("acting", "real_calls"), [(None, 2), ("oracle", 2), (simulator, 0)])
def test_a_call_is_a_dict_or_text_and_only_those_are_made(acting, real_calls):
    world = Till()
    with GameEnv(world=world, simulator=acting, variant=1) as env:
        observation, info = env.reset()
        assert observation == "Get to 10."
        assert [tool["function"]["name"] for tool in info["tools"]] == ["pay", "count"]
        assert call("pay", amount=4) in env.action_space
        assert env.step(call("pay", amount=4))[:3] == ("cash 5", 0, False)
        for bad in ("pay", call("steal"), {"name": "pay", "arguments": [1]}):
            observation, *_, info = env.step(bad)
            assert observation.startswith("Error: ")
            assert (info["error"], info["state"].state["cash"]) == (True, 5)
        observation, _, ended, _, info = env.step(json.dumps(call("pay", amount=5)))
        assert (observation, ended, info["won"], info["error"]) == ("cash 10", True, True, False)
    assert len(world.calls) == real_calls


def test_a_sample_only_reads_a_world_that_is_not_disposable():
    with GameEnv(world=Till()) as env:
        env.reset(seed=0)
        assert {json.loads(env.action_space.sample())["name"] for _ in range(20)} == {"count"}


def test_a_simulated_episode_of_a_log_can_be_branched():
    with GameEnv(data=LOG, simulator=simulator) as env:
        assert env.reset(options={"variant": 1})[0] == ""
        assert deepcopy(env).step(call("pay", amount=5))[0] == "cash 35"
        assert env.step(call("pay", amount=1))[0] == "cash 31"


def test_a_simulator_gets_calls_in_the_form_of_its_log():
    def form(query):
        return Step(query.state, observation=type(query.action).__name__)

    log = [row | {"action": json.dumps(row["action"])} for row in LOG]
    with GameEnv(data=log, simulator=form) as env:
        env.reset()
        assert env.step(call("pay", amount=1))[0] == "str"


def test_a_trace_gives_its_task():
    with GameEnv(**SETTINGS["trace"]()) as env:
        assert env.reset()[0] == "Pay 1."
        assert env.step(call("pay", amount=1))[0] == "paid"


def test_what_cannot_work_is_refused():
    with pytest.raises(NextstateError, match="discrete"):
        GameEnv(world=Till(), discrete=True)
    with pytest.raises(NextstateError, match="needs a simulator"):
        GameEnv(data=LOG)
    with GameEnv(world=Till()) as env:
        for copy in (deepcopy, pickle.dumps):
            with pytest.raises(NextstateError, match="cannot be"):
                copy(env)


@pytest.mark.slow
def test_a_task_pays_for_its_win_and_no_server_outlasts_its_episode():
    def servers():
        return set(psutil.Process().children()) - before

    before = set(psutil.Process().children())
    with GameEnv(**SHOP, variant=1) as env:
        env.reset()
        [first] = servers()
        assert env.reset()[0] == "Ship order 1."
        assert len(servers() - {first}) == len(servers()) == 1
        steps = [env.step(call(f"{verb}_order", order_id=1)) for verb in ("ship", "pack", "ship")]
        assert steps[0][0] == "Error: the order is placed"
        assert [step[1:3] for step in steps] == [(0, False), (0, False), (1, True)]
    assert not servers()


def test_a_task_is_solved_before_a_real_episode_with_fresh_ids_begins(tmp_path):
    tasks = tmp_path / "tasks.jsonl"
    tasks.write_text(json.dumps({"task": "Create one.", "solution": [call("create")]}))
    with GameEnv(world=Desk, tasks=tasks) as env:
        env.reset()
        assert not env.step(call("list"))[4]["error"]

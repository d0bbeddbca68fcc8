import io
import json
import random

import gymnasium
import pytest

import nextstate
from tests.behaviour import worlds
from tests.behaviour.support import (
    DATA,
    LOGS,
    PARTLY,
    WORLDS,
    digest,
    read_lines,
    sent,
    settings,
)

every_world = pytest.mark.parametrize("form", WORLDS)
CURVES = "episodes", "exact", "exact_by_step", "copy_by_step", "drift_by_step", "unreadable"
OUTCOMES = "won", "false_wins", "no_plan", "calls", "mean_length", "unreadable"


def only(keys, summary):
    return {key: summary[key] for key in keys}


def commands(folder):
    """Each episode's commands, as they are stored."""
    episodes = read_lines(f"{folder}/episodes.jsonl")
    played = ([str(step["command"]) for step in episode["steps"]] for episode in episodes)
    return sorted("; ".join(each) for each in played)


@every_world
def test_rollouts(form, ask, model, stub, pinned):
    flags = *WORLDS[form], "--variants", 2, "--horizon", 5, "--seed", 3
    simulators = {"copy": ["copy"], "oracle": ["oracle"], "partly": [PARTLY], "model": model}
    results = {
        name: only(CURVES, ask("rollout", *simulator, *flags, "--out", name))
        for name, simulator in simulators.items()
    }
    pinned(**results, commands=commands("oracle"), requests=sent(stub), settings=settings("model"))


@pytest.mark.parametrize("form", LOGS)
def test_rollouts_on_a_log(form, ask, model, stub, teach, pinned):
    teach(*LOGS[form])
    flags = *DATA[form], "--horizon", 4, "--limit", 8
    results = {
        name: only(CURVES, ask("rollout", *simulator, *flags, "--out", name))
        for name, simulator in {"partly": [PARTLY], "model": model}.items()
    }
    played = digest(commands("partly"))
    pinned(**results, commands=played, requests=sent(stub), settings=settings("model"))


@every_world
def test_plans(form, ask, model, stub, pinned):
    flags = *WORLDS[form], "--variants", 1 if form == "objects" else 3
    runs = {
        "oracle": ["oracle"],
        "copy": ["copy", "--budget", 50],
        "partly": [PARTLY, "--budget", 200],
        "replanning": [PARTLY, "--budget", 200, "--replan"],
        "model": [*model, "--budget", 6],
    }
    results = {
        name: only(OUTCOMES, ask("plan", *simulator, *flags, "--out", name))
        for name, simulator in runs.items()
    }
    pinned(**results, commands=commands("oracle"), requests=sent(stub), settings=settings("model"))


def test_the_whole_summaries(ask, model, pinned):
    flags = *WORLDS["facts"], "--variants", 3
    pinned(
        rollout=ask("rollout", PARTLY, *flags, "--horizon", 4, "--policy", "random", "--out", "a"),
        plan=ask("plan", PARTLY, *flags, "--out", "b"),
        estimate=ask("rollout", *model, *flags, "--dry-run", "--out", "c"),
    )


def test_gymnasium_as_a_world(ask, pinned):
    flags = "--world", "gym:Taxi-v4", "--variants", 2
    pinned(
        rollout=only(CURVES, ask("rollout", "copy", *flags, "--horizon", 3, "--out", "rollout")),
        plan=only(OUTCOMES, ask("plan", "oracle", *flags, "--out", "plan")),
        commands=commands("rollout") + commands("plan"),
    )


def test_the_python_api_agrees_with_the_command_line(ask):
    options = {"world": worlds.Courier, "variants": 4, "progress": False}
    flags = PARTLY, *WORLDS["facts"], "--variants", 4
    rollout = json.loads(nextstate.rollout(worlds.partly, horizon=6, **options).to_json())
    assert only(CURVES, rollout) == only(CURVES, ask("rollout", *flags, "--horizon", 6))
    plan = json.loads(nextstate.plan(worlds.partly, **options).to_json())
    assert only(OUTCOMES, plan) == only(OUTCOMES, ask("plan", *flags))


@every_world
def test_piped_play(form, cli, model, stub, monkeypatch, pinned):
    """The replies are the world's, and the requests show which states were played from."""
    lines, reply = {
        "objects": (["turn on sink", "/undo", "take pot"], "You take pot (ID: 4)."),
        "facts": (["go(attic)", "/undo", "go(cellar)"], "in(cellar)"),
        "json": (["down", "/undo", "down", "down"], "2.5"),
        "unordered": (["pack fig", "/undo", "pack plum"], "plum"),
        "text": (["down", "/undo", "open"], "You are on floor 3. The door is open."),
    }[form]
    world = ["boil-water"] if form == "objects" else WORLDS[form]

    def play(*flags):
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines) + "\n"))
        finished = cli("play", *world, *flags)
        assert finished.status == 0, finished.err
        return finished.out

    assert reply in play()
    assert reply in play("--simulator", "oracle")
    stub.answer = lambda prompt: "{}"
    play("--simulator", *model)
    pinned(requests=sent(stub))


@every_world
def test_gymnasium_environments(form, stub, pinned):
    def episode(**options):
        if form == "objects":
            env = gymnasium.make("nextstate.gym:nextstate/sunburn-v0", variant=0, **options)
        else:
            env = gymnasium.make(
                "nextstate.gym:nextstate/World-v0", world=WORLDS[form][1], **options
            )
        with env:
            observation, info = env.reset(seed=2)
            dice, steps, states = random.Random(5), [], [observation]
            for _ in range(6):
                command = dice.choice(info["commands"])
                observation, reward, terminated, truncated, info = env.step(command)
                steps.append(f"{command}: {reward:g}{' end' * terminated}{' cut' * truncated}")
                states += [observation, info["state"].to_json(), info["score"], info["won"]]
                if terminated or truncated:
                    break
        return {"steps": "; ".join(steps), "states": digest(states), "info": sorted(info)}

    pinned(
        real=episode(),
        oracle=episode(simulator="oracle"),
        partly=episode(simulator=worlds.partly),
        model=episode(simulator="openai:stub", base_url=stub.url),
        requests=sent(stub),
    )

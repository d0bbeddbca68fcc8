"""`program:` as a simulator."""

import io
import json
import re
import sys
from pathlib import Path

import pytest

import nextstate
from nextstate.gym import GameEnv

pytestmark = pytest.mark.usefixtures("sandbox")

EXAMPLES = Path(__file__).parents[2] / "examples/programs"
TAXI = f"program:{EXAMPLES / 'taxi.py'}"


def saved(source, name="sim.py"):
    Path(name).write_text(source, "utf-8")
    return f"program:{name}"


def log(*rows):
    keys = "state", "action", "next_state", "reward", "done"
    lines = (json.dumps(dict(zip(keys, row, strict=False))) + "\n" for row in rows)
    Path("log.jsonl").write_text("".join(lines))
    return "--data", "log.jsonl"


def exact(summary):
    kinds = [k for each in summary.conditions for k in (each.strict.dynamic, each.strict.static)]
    return kinds[0].n > 0 and all(kind.correct == kind.n for kind in kinds)


@pytest.mark.slow
def test_the_example_game_is_exact_in_each_task_and_over_many_steps_and_wins(cli):
    game = {"simulator": f"program:{EXAMPLES}", "games": "boil-water"}
    assert exact(nextstate.run(**game, task="full,action,tick,score", answer="diff,state"))
    assert nextstate.rollout(**game, variants=5, horizon=50).exact_by_step[-1] == 1
    assert nextstate.plan(**game).won == 1


@pytest.mark.slow
def test_the_example_world_is_exact_and_wins(cli):
    nextstate.record(world="gym:Taxi-v4", episodes=10, out="taxi.jsonl")
    assert exact(nextstate.run(TAXI, data="taxi.jsonl", task="full,action,score"))
    assert nextstate.rollout(TAXI, data="taxi.jsonl", horizon=20).exact_by_step[-1] == 1
    planned = cli("plan", TAXI, "--world", "gym:Taxi-v4", "--variants", 2, "--json").json
    assert planned["won"] == 2


def test_it_serves_play_and_gymnasium_also_when_it_crashes(cli, monkeypatch):
    broken = saved("def step(state, action):\n    return state['fuel']")
    for simulator, reward, words in ((TAXI, -10, None), (broken, 0, "line 2: KeyError: 'fuel'")):
        with GameEnv(world="gym:Taxi-v4", simulator=simulator) as env:
            env.reset(seed=0)
            _, earned, _, _, info = env.step("dropoff")
        assert (earned, info.get("fault")) == (reward, words and f"The program crashed: {words}.")
        monkeypatch.setattr(sys, "stdin", io.StringIO("dropoff\n"))
        shown = cli("play", "--world", "gym:Taxi-v4", "--simulator", simulator).out
        assert ("crashed, so no time has passed: line 2" in shown) == bool(words)


def test_facts_and_a_task(cli):
    rows = [{"state": ["at(a)"], "action": "go", "next_state": ["at(b)"], "task": "b"}]
    assert exact(nextstate.run(saved("def step(s, a, task): return [f'at( {task} )']"), data=rows))


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("1 / 0", "line 2: ZeroDivisionError"),
        ("None", "it is None"),
        ("{'at': 'b'}", "no state of this world"),
        ("state, '1', False", "`reward` must be a finite number"),
        ("state, 0, 0", "`done` must be true or false"),
        ("__import__('json').loads('[' * 150 + ']' * 150)", "nested more than"),
    ],
)
def test_a_crash_is_wrong_even_on_a_static_row_and_is_counted_apart(cli, returned, message):
    data = log((["at(a)"], "go", ["at(b)"]), (["at(b)"], "go", ["at(b)"]))
    simulator = saved(f"def step(state, action):\n    return {returned}")
    ended = cli("run", simulator, *data, "--out", "run", "--json")
    (figures,) = ended.json["conditions"]
    assert (ended.status, figures["crashed"], figures["failed"]) == (0, 2, 0)
    assert (figures["strict"]["static"]["n"], figures["strict"]["static"]["correct"]) == (1, 0)
    assert message in json.loads(Path("run/answers.jsonl").read_text().splitlines()[0])["errors"][0]
    assert message in ended.json["first_crash"]
    assert cli("score", "run", "--json").json["conditions"][0]["crashed"] == 2
    assert "crashed" in cli("report", "run").out


def test_a_message_that_looks_like_an_answer_is_none(cli):
    simulator = saved("def step(state, action): raise Exception('{\"modified\": []}')")
    (figures,) = nextstate.run(simulator, games="boil-water", limit=4).conditions
    assert (figures.crashed, figures.strict.static.correct, figures.paper.static.correct) == (
        4,
        0,
        0,
    )


@pytest.mark.parametrize(
    "returned", ["state['objects']", "{}", "state | {'objects': state['objects'] * 2}"]
)
def test_a_game_needs_its_own_form_of_state(cli, returned):
    simulator = saved(f"def step(state, action): return {returned}")
    assert nextstate.run(simulator, games="boil-water", limit=2).conditions[0].crashed == 2


def test_a_game_hands_back_memory_and_adds_a_reward_to_the_score(cli):
    source = "def step(s, a): return s | {'memory': [*s.get('memory', []), a]}, len(s), True"
    query = nextstate.load_rows("builtin", games="boil-water")[0].query()
    with nextstate.open_simulator(saved(source)) as simulator:
        first = simulator.predict(query)
        second = simulator.predict(nextstate.Query("full", "boil-water", first, "look"))
    gained = second.progress.score - query.state.progress.score
    assert (gained, second.progress.won) == (4 + 5, True)
    assert json.loads(second.memory) == [query.action, "look"]


def test_crashes_end_rollouts_and_explain_plans(cli):
    world = saved("def step(state, action):\n    raise ValueError('no')"), "--world", "gym:Taxi-v4"
    rolled = cli("rollout", *world, "--horizon", 3, "--json").json
    assert rolled["crashed"] == rolled["episodes"] > 0
    planned = cli("plan", *world, "--json").json
    assert (planned["no_plan"], planned["crashed"]) == (1, 6)
    assert "line 2: ValueError: no" in planned["by_episode"][0]["explanation"]


def test_an_edited_program_is_another_simulator(cli):
    data = log((1, "up", 2))
    assert cli("run", saved("def step(s, a): return s"), *data, "--out", "run").status == 0
    edited = saved("def step(s, a): return s + 1")
    assert "model.program was" in cli("run", edited, *data, "--out", "run").err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_people_save_them(cli, encoding):
    Path("sim.py").write_text("\ndef step(s, a):\n\treturn s + 'é'\n\n", encoding, newline="\r\n")
    assert exact(nextstate.run("program:sim.py", data=log(("a", "up", "aé"))[1], shape="json"))


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        ("\ndef step(", (), "sim.py: line 2: SyntaxError"),
        ("", (), "sim.py: it defines no function step"),
        ("step = max", ("--task", "full,tick"), "defines no tick(state)"),
        ("step = max", ("--temperature", 1), "is for language models"),
    ],
)
def test_what_cannot_be_judged_is_refused(cli, source, flags, message):
    ended = cli("run", saved(source), "--games", "boil-water", *flags)
    assert (ended.status, message in ended.err) == (2, True)
    assert not any(path.read_text() for path in Path().glob("runs/*/answers.jsonl"))


def test_text_a_missing_file_and_a_missing_game_are_refused(cli):
    Path("chat.jsonl").write_text('{"observation": "a", "action": "b", "next_observation": "c"}')
    assert "needs states" in cli("run", TAXI, "--data", "chat.jsonl").err
    assert "gone.py" in cli("run", "program:gone.py").err
    assert "no program for sunburn" in cli("run", f"program:{EXAMPLES}", "--games", "sunburn").err


def test_without_the_extra_there_is_a_hint_and_nothing_runs(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "wasmtime", None)
    ended = cli("run", saved("open('ran', 'w')\ndef step(s, a): return s"), "--limit", 2)
    assert ended.status == 2
    assert re.search(
        r'extra sandbox. Run: pip install "componentize-py\S+" "wasmtime\S+"$', ended.err
    )
    assert not Path("ran").exists()

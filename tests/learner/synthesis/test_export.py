"""`rules export --out sim.py`: a program with the model's predictions."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import nextstate
from tests.data.readers.support import as_facts, corridor, saved
from tests.learner.synthesis import boards
from tests.learner.synthesis.back_ends import Bank, Depot, Forum, Store, as_trace, log
from tests.learner.synthesis.support import answers, learn, predictions
from tests.writer.test_write import scripted

ALONE = """
import importlib.util, json, runpy, sys
assert importlib.util.find_spec("nextstate") is None
step = runpy.run_path("sim.py")["step"]
json.dump([step(row["state"], row["action"]) for row in json.load(sys.stdin)], sys.stdout)
"""


@pytest.fixture
def export(cli):
    def run(model):
        done = cli("rules", "export", model, "--out", "sim.py")
        assert done.status == 0, done.err

    return run


def assert_same_without_nextstate(model, rows):
    command = sys.executable, "-I", "-S", "-c", ALONE
    printed = subprocess.check_output(command, input=json.dumps(rows), text=True)
    steps = predictions(f"learned:{model}", rows)
    assert json.loads(printed) == [[s.state, s.reward, s.done, s.observation or ""] for s in steps]


@pytest.mark.parametrize("world", [Bank, Depot, Store, pytest.param(Forum, marks=pytest.mark.slow)])
def test_a_back_end_predicts_the_same_with_only_the_standard_library(world, model_of, export):
    rows = log(world, 10, seed=1)
    unseen = [{"name": "reboot", "arguments": {}}, rows[0]["action"] | {"arguments": {}}]
    rows += [rows[0] | {"episode": str(action), "action": action} for action in unseen]
    export(model_of(world))
    assert_same_without_nextstate(model_of(world), rows)


def test_a_board_predicts_the_same_with_only_the_standard_library(export):
    export(model := learn(Path("m.json"), boards.log(boards.FourInARow, 1200)))
    assert_same_without_nextstate(model, boards.log(boards.FourInARow, 200, seed=1))


@pytest.mark.slow
@pytest.mark.parametrize("trace", [False, True], ids=["states", "trace"])
def test_the_program_gets_the_same_verdicts_in_the_sandbox(trace, sandbox, model_of, export):
    model, rows = model_of(Depot, trace=True) if trace else model_of(Depot), log(Depot, 4, seed=1)
    export(model)
    learned, program = (
        [(r.outcome, r.reply_class) for r in answers(name, as_trace(rows) if trace else rows, out)]
        for name, out in [(f"learned:{model}", "learned"), ("program:sim.py", "program")]
    )
    assert program == learned
    assert ("right", "right") in program
    assert (set(program) == {("right", "right")}) != trace


@pytest.mark.slow
def test_a_language_model_goes_on_from_the_program(sandbox, cli, model_of, export):
    export(model_of(Depot))
    source = Path("sim.py").read_text(encoding="utf-8")
    upgraded = json.loads(json.dumps(log(Depot, 4, seed=1)).replace("2.1", "3.0"))
    data = saved(Path("depot.jsonl"), upgraded)
    with scripted(source.replace("2.1", "3.0")) as stub:
        model = "openai:any", "--base-url", stub.url, "--price", "1,10"
        done = cli("write", *model, "--data", data, "--from", "sim.py", "--out", "new.py", "--json")
    [prompt] = stub.prompts
    assert "def receive(state, arguments):" in prompt
    assert (done.json["accuracy"], done.json["programs"][0]["best_round"]) == (1, 1)
    assert Path("sim.py").read_text(encoding="utf-8") == source


def test_no_file_is_overwritten_and_rules_of_facts_are_no_program(cli, model_of, export):
    export(model_of(Depot))
    assert "exists" in cli("rules", "export", model_of(Depot), "--out", "sim.py").err
    nextstate.train("facts.json", data=as_facts(corridor()), progress=False)
    done = cli("rules", "export", "facts.json", "--out", "facts.py")
    assert done.status == 2
    assert "--shape json" in " ".join(done.err.split())
    assert not Path("facts.py").exists()

"""Runs the examples in the README and the docs, each block in a folder of its own.

Paid models are answered by the stub, and a few crawled rows stand in for the official ones.
"""

import io
import re
import shlex
import shutil
import sys
from itertools import pairwise
from pathlib import Path

import pytest

from tests.behaviour import support
from tests.behaviour.worlds import Courier
from tests.learner.synthesis import back_ends
from tests.models.stub import Stub

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

NOT_RUN = {
    "hf:": "needs a local model",
    "tokenizer": "needs a local model's tokenizer",
    "--ray": "needs a cluster",
    "$": "needs the reference data",
    "data download": "needs the internet",
    "human annotations": "needs the internet",
    "human test": "waits for a person",
    "serve ": "runs until it is stopped",
}
"""An example that holds one of these texts is left out."""

SMALLER = {
    r"(run|probe|study|data crawl|learn --explore) (?!.*--(data|games|world))": "--games volume",
    r"(run|probe|study) ": "--limit 4",
    r"data crawl": "--variants 1",
    r"data record": "--episodes 3",
    r"learn --explore": "--transitions 200",
    r"write": "--rounds 2",
    r"run program:.* --min": "--min 0",
    r"transfer|rollout .*mcp:": "--variants 2",
    r"plan learned:": "--budget 200",
    r"games --check *(#|$)": "volume",
}
"""Added to the commands that match, to save time. Of two values for a flag, the last one holds."""

STAND_INS = {
    "official": "official.jsonl",
    "human": "builtin",
    "full/diff/human": "full/diff/builtin",
}

MADE_BY = {
    r"official\.jsonl": "data crawl --games boil-water --only-walks --walks 2 --out {name}",
    r"parts(/.*)?": "data split my-log.jsonl --out parts",
    r"pairs\.jsonl": "data export train.jsonl --out pairs.jsonl",
    r"rules\.json": "learn --data {rows} --out rules.json",
    r"shop\.jsonl": "data record --world mcp:examples/shop/world.json --steps 15 --out shop.jsonl",
    r"shop\.json": "learn --data shop.jsonl --out shop.json",
    r"sim\.py": "write openai:gpt-6-luna --data train.jsonl --out sim.py",
    r"runs/study": "study openai:gpt-6-luna --out runs/study",
    r"runs/ada": "run copy --data official --task action --answer state --out runs/ada",
    r"runs": "run copy --out runs/copy",
    r"runs/\w+": "run copy --out {name}",
}
"""How to make what a command reads, if no earlier line of its block has."""

MINE = """class MySimulator:
    def predict(self, query):
        return "{}"
"""
SERVER = "examples/shop/server.py"
DOMAIN = """(define (domain blocks) (:predicates (held ?x))
  (:action take :parameters (?x) :precondition (not (held ?x)) :effect (held ?x)))"""
PROBLEM = "(define (problem one) (:domain blocks) (:objects a b) (:init) (:goal (held a)))"


def blocks(language):
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def runnable(example):
    return not any(text in example for text in NOT_RUN)


def commands(block):
    lines = re.findall(r"^nextstate (.*)", block.replace("\\\n", " "), re.MULTILINE)
    return [line for line in lines if runnable(line)]


SHELL = [lines for block in blocks("sh") if (lines := commands(block))]
PYTHON = list(filter(runnable, blocks("python")))


def answer(prompt):
    if "step(state" in prompt:
        return "```python\ndef step(state, action):\n    return state\n```"
    return "{}"


@pytest.fixture
def folder(cli):
    """The files that examples assume."""
    shutil.copytree(ROOT / "examples", "examples")
    for path in Path("examples").glob("*.py"):
        shutil.copy(path, ".")
    for name in ("my-log", "train", "test"):
        support.write_lines(f"{name}.jsonl", support.log(Courier()))
    support.write_lines("calls.jsonl", back_ends.log(back_ends.Store, 12))
    reply = {"game": "boil-water", "state_id": 0, "response": "{}"}
    for name in ("answers", "old-results"):
        support.write_lines(f"{name}.jsonl", [reply])
    Path("traces").mkdir()
    support.write_lines("traces/chats.jsonl", support.logs()["chat"])
    Path("blocksworld").mkdir()
    texts = {
        "rules.txt": Courier.rules,
        "mine.py": MINE,
        "memory.json": Path("examples/shop/world.json").read_text().replace("server.py", SERVER),
        "blocksworld/domain.pddl": DOMAIN,
        "blocksworld/one.pddl": PROBLEM,
    }
    for name, text in texts.items():
        Path(name).write_text(text, encoding="utf-8")
    yield
    for name in ("mine", "jugs", "brew_tea"):
        sys.modules.pop(name, None)


@pytest.fixture
def shell(folder, cli, monkeypatch):
    def run(line):
        words = [STAND_INS.get(word, word) for word in shlex.split(line, comments=True)]
        if "--base-url" in words:
            words[words.index("--base-url") + 1] = stub.url
        for pattern, extra in SMALLER.items():
            if re.match(pattern, line):
                words += extra.split()
        make_inputs(words)
        monkeypatch.setattr("sys.stdin", io.StringIO("look\n"))
        finished = cli(*words)
        assert finished.status == 0, f"nextstate {line}\n{finished.err}"

    def make_inputs(words):
        for before, word in pairwise(words):
            name = word.removeprefix("learned:").removeprefix("program:")
            maker = next((MADE_BY[key] for key in MADE_BY if re.fullmatch(key, name)), None)
            if maker and before != "--out" and not Path(name).exists():
                rows = "builtin --games boil-water" if "--games" in words else "my-log.jsonl"
                run(maker.format(name=name, rows=rows))

    with Stub(answer) as stub:
        for provider in ("OPENAI", "ANTHROPIC"):
            monkeypatch.setenv(f"{provider}_BASE_URL", stub.url)
            monkeypatch.setenv(f"{provider}_API_KEY", "test")
        yield run


def test_examples_are_found():
    assert len(SHELL) > 20
    assert len(PYTHON) > 10


@pytest.mark.parametrize("lines", SHELL, ids=lambda lines: lines[0][:50])
def test_a_shell_example_succeeds(lines, sandbox, shell):
    for line in lines:
        shell(line)


@pytest.mark.parametrize("code", PYTHON, ids=lambda code: code.splitlines()[-1].strip()[:50])
def test_a_python_example_runs(code, shell):
    """Fragments may use pandas and the engine's names without importing them."""
    if "runs/mine" in code:
        shell("run copy --out runs/mine")
    if '"shop.jsonl"' in code:
        shell("learn --data shop.jsonl --out shop.json")
    names = {"__name__": "example"}
    if "import " not in code:
        exec("import pandas\nfrom nextstate.engine import *", names)
    exec(code, names)

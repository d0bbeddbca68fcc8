"""Pins what users see, through the command line and the public API alone.

A test hands its results to `pinned`, which compares them with the JSON file in `expected/` that is
named after the test's file. After an intended change, regenerate those and read their diff:

    NEXTSTATE_REGENERATE=1 pytest tests/behaviour
"""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.behaviour import support
from tests.models.stub import Stub

HERE = Path(__file__).parent
WIDTH = 120


@pytest.fixture
def pinned(request):
    path = HERE / "expected" / f"{request.path.stem.removeprefix('test_')}.json"
    name = request.node.name.removeprefix("test_")

    def check(**results):
        found = support.repeatable(results)
        expected = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
        if os.environ.get("NEXTSTATE_REGENERATE"):
            updated = dict(sorted((expected | {name: found}).items()))
            path.write_text(laid_out(updated) + "\n", encoding="utf-8")
        else:
            assert dict(leaves(found)) == dict(leaves(expected[name]))

    return check


def leaves(value, path=""):
    """Each value under its path, so that a failure names the figures that differ."""
    if isinstance(value, dict | list) and value:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, f"{path}/{key}")
    else:
        yield path, json.dumps(value) if isinstance(value, bool) else value


def laid_out(value, indent=""):
    """JSON in which whatever fits on one line has one."""
    line, deeper = json.dumps(value), indent + " "
    if len(indent + line) <= WIDTH or not isinstance(value, dict | list):
        return line
    if isinstance(value, list) and not any(isinstance(item, dict | list) for item in value):
        return line
    if isinstance(value, list):
        items = (deeper + laid_out(item, deeper) for item in value)
        return "[\n" + ",\n".join(items) + f"\n{indent}]"
    items = (f"{deeper}{json.dumps(key)}: {laid_out(item, deeper)}" for key, item in value.items())
    return "{\n" + ",\n".join(items) + f"\n{indent}}}"


@pytest.fixture(scope="session")
def logs():
    return support.logs()


@pytest.fixture(autouse=True)
def inputs(cli, logs):
    """The test's folder holds `worlds.py`, and a log in each format."""
    shutil.copy(HERE / "worlds.py", ".")
    for name, lines in logs.items():
        support.write_lines(f"{name}.jsonl", lines)
    yield
    sys.modules.pop("worlds", None)


@pytest.fixture
def ask(cli):
    """Runs a command that must succeed, and gives its JSON."""

    def run(*arguments):
        finished = cli(*arguments, "--json")
        assert finished.status == 0, finished.err
        return finished.json

    return run


@pytest.fixture
def stub():
    with Stub(support.patchy({})) as server:
        yield server


@pytest.fixture
def model(stub):
    """The stub as a simulator, with its flags."""
    return "openai:stub", "--base-url", stub.url, "--price", "1,2"


@pytest.fixture
def teach(ask, stub):
    """Lets the stub get most rows right that `data export` gives for these arguments."""

    def learn(*arguments):
        ask("data", "export", *arguments, "--out", "taught.jsonl")
        pairs = support.read_lines("taught.jsonl")
        stub.answer = support.patchy({pair["prompt"]: pair["completion"] for pair in pairs})
        return pairs

    return learn

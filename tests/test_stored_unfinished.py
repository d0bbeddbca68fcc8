"""What each release left behind, in the folder of `stored/` that is named after its commit.

Its paid runs ran out of quota halfway. `unfinished.json` has the command of each, and hashes of the
prompts that were answered. Never make the samples again. The commands of tool logs have since
gained `--judge state`, and `figures.json` has what the release reported of some runs.
"""

import gzip
import json
import shutil
import sys
import time
from hashlib import sha256
from pathlib import Path

import pytest

import nextstate
from tests.models.stub import Stub

STORED = Path(__file__).parent / "stored"
UNFINISHED = {
    f"{index.parent.name}/{name}": run
    for index in sorted(STORED.glob("*/unfinished.json"))
    for name, run in json.loads(index.read_text(encoding="utf-8")).items()
}
PORT = 28417
"""The server's address is among a run's settings."""


def answer(prompt):
    if "step(state" in prompt:
        return f"```python\ndef step(state, action):\n    return state  # {len(prompt)}\n```"
    return "{}"


@pytest.fixture
def stub():
    deadline = time.monotonic() + 120
    while True:
        try:
            server = Stub(answer, port=PORT)
            break
        except OSError:  # Another test process has the port.
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)
    with server:
        yield server


@pytest.fixture
def unpack(cli):
    yield lambda release: shutil.copytree(STORED / release, ".", dirs_exist_ok=True)
    sys.modules.pop("jugs", None)


def take_prompts(stub):
    hashes = [sha256(prompt.encode()).hexdigest()[:16] for prompt in stub.prompts]
    stub.requests.clear()
    return hashes


@pytest.mark.parametrize("sample", UNFINISHED)
def test_a_paid_run_resumes_and_pays_for_nothing_twice(sample, unpack, cli, request):
    release, folder = sample.split("/")
    command, paid = UNFINISHED[sample]["command"].split(), UNFINISHED[sample]["paid"]
    if command[0] == "write":
        request.getfixturevalue("sandbox")
    stub = request.getfixturevalue("stub")
    unpack(release)

    resumed = cli(*command, "--json")
    assert resumed.status == 0, resumed.err
    rest = take_prompts(stub)
    assert rest
    assert not set(rest) & set(paid)
    assert cli("report", folder, "--out", "report.html").status == 0

    shutil.rmtree(folder)
    Path("sim.py").unlink(missing_ok=True)
    afresh = cli(*command, "--no-cache", "--json")
    assert sorted(take_prompts(stub)) == sorted(paid + rest)
    assert figures(resumed.json) == figures(afresh.json)


def test_a_paid_run_of_a_tool_log_says_how_it_resumes(unpack, cli):
    unpack("813b7f9-tools")
    command = UNFINISHED["813b7f9-tools/tools"]["command"].removesuffix(" --judge state")
    refused = cli(*command.split())
    assert refused.status == 2
    assert "give --judge state to resume it" in refused.err


@pytest.mark.parametrize("folder", ["chats", "chats-copy", "tools", "tools-copy"])
def test_runs_of_chats_and_tool_logs_open_as_they_were(folder, unpack, cli):
    unpack("813b7f9-tools")
    was = json.loads(Path("figures.json").read_text(encoding="utf-8"))[folder]
    [now] = cli("report", folder, "--json").json["conditions"]
    assert {key: now[key] for key in was} == was
    assert now["reply"] is None
    assert cli("report", folder, "--out", "report.html").status == 0
    assert len(nextstate.load_run(folder).to_pandas()) == was["strict"]["all"]["n"]


def figures(summary):
    if "conditions" in summary:
        return [(each["strict"], each["usage"]["input_tokens"]) for each in summary["conditions"]]
    if "by_round" in summary:
        return [each["strict"] for each in summary["by_round"]]
    return summary.get("by_episode") or summary["by_game"]


@pytest.mark.parametrize(
    ("sample", "data"),
    [
        ("f3c52a3/pairs.jsonl.gz", "builtin"),
        ("813b7f9/pairs.jsonl.gz", "builtin"),
        ("813b7f9/log-pairs.jsonl", "test.jsonl"),
    ],
)
def test_exported_pairs_are_scored_and_rewarded(sample, data, unpack, cli):
    release, name = sample.split("/")
    unpack(release)
    with (gzip.open if name.endswith(".gz") else open)(name, "rt", encoding="utf-8") as file:
        pairs = [json.loads(line) for line in file]
    answers = (json.dumps(pair | {"response": pair["completion"]}) + "\n" for pair in pairs)
    Path("answers.jsonl").write_text("".join(answers), encoding="utf-8")
    (scored,) = cli("score", "answers.jsonl", "--data", data, "--json").json["conditions"]
    assert sum(scored["strict"][kind]["correct"] for kind in ("dynamic", "static")) == 2
    if release != "f3c52a3":  # Its pairs have no `truth`.
        completions, truth = [pairs[0]["completion"], "No."], [pair["truth"] for pair in pairs]
        assert nextstate.reward()(completions=completions, truth=truth) == [1, 0]


def test_a_recorded_log_agrees_with_its_world(unpack, cli):
    unpack("813b7f9")
    summary = cli("run", "oracle", "--data", "train.jsonl", "--world", "py:jugs.py:Jugs", "--json")
    strict = summary.json["conditions"][0]["strict"]
    rows = len(Path("train.jsonl").read_text(encoding="utf-8").splitlines())
    assert strict["dynamic"]["correct"] + strict["static"]["correct"] == rows


def test_a_model_learned_from_a_log_predicts_as_it_did(unpack, cli):
    unpack("813b7f9")
    summary = cli("run", "learned:learned.json", "--data", "train.jsonl", "--json").json
    dynamic = summary["conditions"][0]["strict"]["dynamic"]
    assert (dynamic["correct"], dynamic["n"]) == (18, 18)

"""`learn`, `rules show`, `--fallback` and the model file, for a back end and for its trace."""

import json
import os
import random
import re
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

import nextstate
from tests.data.readers.support import saved
from tests.learner.synthesis.back_ends import Bank, Depot, Store, as_trace, log
from tests.learner.synthesis.support import answers, figures, is_right, learn, unsure


def flowing(text):
    return " ".join(text.split())


def test_held_out_accuracy_is_printed_by_tool_and_is_in_the_json(cli):
    rows = log(Store, 40)
    data = "--data", saved(Path("store.jsonl"), rows)
    [game] = cli("learn", *data, "--out", "a.json", "--json").json["games"]
    assert game["held_out"].keys() == {row["action"]["name"] for row in rows}
    assert sum(own["n"] for own in game["held_out"].values()) == len(rows) / 4
    printed = flowing(cli("learn", *data, "--out", "b.json").out)
    assert "Held out in store" in printed
    for tool, own in game["held_out"].items():
        assert f"{tool} {own['n']} {own['correct']} = {own['correct'] / own['n']:.1%}" in printed


def test_what_could_only_be_memorised_is_wrong_on_the_held_out_episodes(tmp_path):
    """Each episode's secret is a function of its key, which no other episode has."""
    rng, rows = random.Random(0), []
    for episode in range(40):
        state, secret = {"key": f"k{episode}x"}, str(rng.randrange(1000, 9999))
        row = {"episode": episode, "state": state, "next_state": state, "next_observation": secret}
        rows += [row | {"action": {"name": "peek", "arguments": {"n": n}}} for n in range(5)]
    [learned] = nextstate.train(tmp_path / "m.json", data=rows, progress=False)
    assert (learned.held_out["peek"].n, learned.held_out["peek"].correct) == (50, 0)
    assert not re.search(r"k\d+x", (tmp_path / "m.json").read_text(encoding="utf-8"))
    assert all(unsure(tmp_path / "m.json", rows, tmp_path / "run"))


def test_the_rules_describe_each_tool(cli, model_of):
    shown = cli("rules", "show", model_of(Bank)).out
    tools = {re.match(r"\w*", part)[0]: flowing(part) for part in shown.split("\n\n")}
    assert tools.keys() >= {"freeze", "history", "open", "richest", "total", "transfer", "withdraw"}
    assert re.match(r"open\(name\): right on (\d+) of \1 held-out rows", tools["open"])
    assert 'Reply {"error": "Exists"}' in tools["open"]
    assert 'Set state.accounts[name] to {"balance": 0, "frozen": false}.' in tools["open"]
    assert "Opened <name>. There are <" in tools["open"]
    assert tools["transfer"].startswith("transfer(source, target, amount)")
    assert "Add to state.ledger" in tools["transfer"]
    assert "unsure" not in tools["open"]


def test_a_fallback_is_asked_only_about_the_unsure_rows(model_of, tmp_path):
    rows = log(Depot, 3, seed=1)
    version = next(row for row in rows if row["action"]["name"] == "version")
    odd = [
        version | {"episode": name, "action": {"name": name, "arguments": arguments}}
        for name, arguments in [("reboot", {}), ("version", {"verbose": True})]
    ]
    asked = []

    def fallback(query):
        asked.append(query.action)
        return nextstate.Step(query.state, observation=version["next_observation"])

    records = answers(f"learned:{model_of(Depot)}", rows + odd, tmp_path, fallback=fallback)
    assert sorted(asked, key=str) == [row["action"] for row in odd]
    assert figures(records) == (1, 1, 1)


def test_a_trace_gives_constants_echoes_and_errors_and_the_rest_is_unsure(model_of, tmp_path):
    model, test = model_of(Depot, trace=True), as_trace(log(Depot, 15, seed=1))
    records = answers(f"learned:{model}", test, tmp_path / "alone")
    flags = unsure(model, test, tmp_path / "helped")
    stateless = {"version", "add", "echo"}
    assert flags == [record.tool not in stateless for record in records]
    assert all(is_right(record) for record in records if record.tool in stateless)
    assert any("Nothing to say" in record.response for record in records)


def test_learning_from_a_trace_says_what_a_state_would_add(cli):
    trace = saved(Path("trace.jsonl"), as_trace(log(Depot, 12)))
    done = cli("learn", "--data", trace, "--out", "m.json", "--json")
    [warning] = done.json["games"][0]["warnings"]
    assert "With the database as `state` and `next_state`" in warning
    assert warning in flowing(done.err)
    assert "unsure]" in cli("rules", "show", "m.json").out


def test_a_time_limit_gives_the_best_model_so_far(tmp_path, monkeypatch):
    """The clock goes on by a second whenever it is read."""
    clock = count().__next__
    for module in ("util.parallel", "learner.training", "api.train"):
        monkeypatch.setattr(f"nextstate.{module}.time", clock)
    train, test, found = log(Store, 60), log(Store, 5, seed=1), []
    for limit in 1, 10**9:
        model = tmp_path / f"{limit}.json"
        [learned] = nextstate.train(model, data=train, time_limit=limit, progress=False)
        whole = figures(answers(f"learned:{model}", test, tmp_path / str(limit)))[2]
        found.append((learned.transitions, learned.cut_short, whole))
    (*hurried, first), (*finished, last) = found
    assert (hurried, finished) == ([50, True], [1200, False])
    assert 0.3 < first < last == 1


@pytest.mark.slow
def test_the_file_is_the_same_for_the_same_seed(tmp_path):
    data = saved(tmp_path / "depot.jsonl", log(Depot, 20))
    for hashing in "12":
        command = "-m", "nextstate", "learn", "--data", data, "--seed", "3", "--out"
        environment = os.environ | {"PYTHONHASHSEED": hashing}
        subprocess.run([sys.executable, *command, tmp_path / hashing], env=environment, check=True)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()
    assert learn(tmp_path / "other", data, seed=4).read_bytes() != (tmp_path / "1").read_bytes()


@pytest.mark.parametrize(
    "damage",
    [
        {"reply": ["no_such_operator", ["var", "state"]]},
        {"reply": ["get"]},
        {"reply": []},
        {"reply": ["var", "no_such_variable"]},
        {"reply": ["const", "{"]},
        {"reply": 7},
        {"state": ["put", ["var", "state"]]},
        {"expects": [["not"]]},
        {"when": [["exists", ["var", "state"]]]},
        {"style": "verse"},
    ],
    ids=str,
)
def test_a_damaged_rule_gets_a_clear_error(damage, cli, model_of):
    model = json.loads(model_of(Depot).read_bytes())
    model["games"]["rows"]["program"]["tools"]["version"]["rules"][-1] |= damage
    Path("m.json").write_text(json.dumps(model), encoding="utf-8")
    data = saved(Path("depot.jsonl"), log(Depot, 1))
    for command in ("rules", "show", "m.json"), ("run", "learned:m.json", "--data", data):
        done = cli(*command)
        assert done.status == 2
        assert re.search(r"m\.json.*(in the rules of 'rows'|program\.tools)", flowing(done.err))


def test_a_file_that_is_cut_off_or_of_a_later_format_is_refused(cli, model_of):
    text = model_of(Depot).read_text(encoding="utf-8")
    assert json.loads(text)["format"] == 3
    Path("cut.json").write_text(text[: len(text) // 2], encoding="utf-8")
    Path("later.json").write_text(json.dumps(json.loads(text) | {"format": 4}), encoding="utf-8")
    for name, said in ("cut.json", "is not a model"), ("later.json", "format 4"):
        done = cli("rules", "show", name)
        assert done.status == 2
        assert said in flowing(done.err)

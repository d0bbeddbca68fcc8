"""Odd logs are learned and run without a traceback, and edited model files are refused."""

import json
import os
import random
import subprocess
import sys

import pytest

import nextstate
from nextstate import NextstateError

HUGE = 10**400


def call(**arguments):
    return {"name": "tool", "arguments": arguments}


def write_log(folder, step, rows=12):
    """`step` gives each row's state, action, next state and any reply, from its number."""
    names = "state", "action", "next_state", "next_observation"
    lines = [dict(zip(names, step(n), strict=False), episode=n % 4) for n in range(rows)]
    path = folder / "world.jsonl"
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def learn(log):
    model = log.with_name("model.json")
    nextstate.train(model, data=log, progress=False)
    return model


def run(model, log):
    return nextstate.run(f"learned:{model}", data=log, out=log.with_name("run"), progress=False)


def marking(spoil, odd_row):
    """A game that marks one cell of a board. In one row, the state has another form."""

    def step(n):
        before = [["."] * 3 for _ in range(3)]
        after = [row.copy() for row in before]
        after[n % 3][n // 3 % 3] = "x"
        states = [spoil(board, n == odd_row) for board in (before, after)]
        return states[0], [n % 3, n // 3 % 3], states[1]

    return step


def list_in_a_cell(board, is_odd):
    return {"board": [[[1], *board[0][1:]], *board[1:]] if is_odd else board}


def text_for_a_list(board, is_odd):
    cells = [cell for row in board for cell in row]
    return {"board": "".join(cells) if is_odd else cells}


def list_for_a_player(board, is_odd):
    return {"board": board, "turn": [] if is_odd else "x"}


def number_for_keys(n):
    flags = {f"k{n}{letter}": 0 for letter in "abcdefgh"}
    keys = random.Random(n).sample(sorted(flags), 3)
    if n == 5:
        return {"flags": flags}, call(keys=5), {"flags": flags}, "ok"
    return {"flags": flags}, call(keys=keys), {"flags": flags | dict.fromkeys(keys, 1)}, "ok"


def replying(reply):
    return lambda n: ({}, call(), {}, reply(n))


def sending(arguments):
    return lambda n: ({"n": n}, {"name": "tool", "arguments": arguments}, {"n": n + 1}, "ok")


LOGS = {
    "a list in a cell": marking(list_in_a_cell, 5),
    "a board as a text and as a list": marking(text_for_a_list, 0),
    "a list for a player": marking(list_for_a_player, 5),
    "a number for a list of keys": number_for_keys,
    "a huge argument": lambda n: ({}, call(size=HUGE if n % 3 else n), {}, f"is {n % 3 > 0}"),
    "a huge result": lambda n: ({"n": n}, call(), {"n": HUGE if n == 5 else 2 * n + 0.5}, "ok"),
    "a huge start": lambda n: ({"n": HUGE if n == 5 else n}, call(), {"n": n * n + 0.5}, "ok"),
    "a sum past the largest float": lambda n: (
        {"n": 1e308 if n == 5 else n * n},
        call(more=1e308 if n == 5 else 7 * n % 5),
        {"n": 1e308 if n == 5 else n * n + 7 * n % 5},
        "ok",
    ),
    "tiny numbers": lambda n: ({"n": n * 1e-200}, call(), {"n": n * 1e-200}, str(3 * n + 1)),
    "infinity in a reply": replying(lambda n: "[1e999]"),
    "open brackets in a reply": replying(lambda n: "[" * 3000 + str(n)),
    "the endless rule of a table": replying(lambda n: "|--" * 1500 + str(n)),
    "open brackets for arguments": sending("[" * 3000),
    "deep arguments": sending('{"a":' + "[" * 400 + "]" * 400 + "}"),
    "NaN in arguments": sending('{"a": NaN}'),
    "a lone surrogate in arguments": sending('{"\\ud800": "\\udc00"}'),
    "unicode digits": lambda n: ({"n": "²"}, f"go ² ٣ -007 {n}", {"n": "٣"}, f"²{n}"),
}


@pytest.mark.parametrize("name", LOGS)
def test_an_odd_log_is_learned_and_run(tmp_path, name):
    log = write_log(tmp_path, LOGS[name])
    run(learn(log), log)


@pytest.mark.parametrize("value", [None, "", [], {}, {"1": [{}]}, HUGE, 1e308], ids=range(7))
def test_a_log_of_one_row_is_learned_and_run(tmp_path, value):
    log = write_log(tmp_path, lambda n: ({"a": 1}, call(a=value), {"a": value}, "ok"), rows=1)
    run(learn(log), log)


STATE = ["var", "state"]
EDITS = {
    "a builtin": {"state": ["__import__", ["const", '"os"']]},
    "code for a variable": {"state": ["var", "print(1)"]},
    "an unbound variable": {"state": ["var", "item"]},
    "infinity": {"reward": ["const", "1e999"]},
    "infinity in a list": {"state": ["const", "[1e999]"]},
    "a record without a value": {"state": ["record", ["const", '"n"']]},
    "a loop without a function": {"state": ["put_each", STATE, ["keys", STATE], STATE]},
    "a function for a state": {"state": ["lambda", ["var", "item"], STATE]},
}


@pytest.mark.parametrize("name", EDITS)
def test_a_malformed_rule_is_refused(tmp_path, name):
    log = write_log(tmp_path, sending("{}"))
    model = learn(log)
    stored = json.loads(model.read_text())
    stored["games"]["world"]["program"]["tools"]["tool"]["rules"][0] |= EDITS[name]
    model.write_text(json.dumps(stored))
    with pytest.raises(NextstateError):
        run(model, log)


def test_the_model_does_not_depend_on_the_order_of_hashes(tmp_path):
    """Either of two keys leads down this tree, and the first must always be chosen."""

    def step(n):
        names, value = [f"a{n}", f"b{n}"], f"v{n}"
        tree = {"value": value}
        for name in reversed(names):
            tree = {"left": {name: tree}, "right": {name: tree}}
        return {"tree": tree}, call(path=names), {"tree": tree}, value

    log, models = write_log(tmp_path, step), set()
    for seed in "1", "3", "5":
        model = tmp_path / f"{seed}.json"
        command = [sys.executable, "-m", "nextstate", "learn", "--data", log, "--out", model]
        subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": seed}, check=True)
        models.add(model.read_bytes())
    assert len(models) == 1

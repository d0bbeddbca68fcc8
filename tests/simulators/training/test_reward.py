import json
import pickle
import re
from pathlib import Path

import datasets
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextstate
from tests.data.support import load

FORMATS = "objects", "json", "facts", "text"
EXACT, PARTIAL = nextstate.reward(), nextstate.reward(partial=True)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 3) | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def cases(sources, tmp_path_factory):
    """By shape, each exported line with its row, in every task and answer form."""
    out, found = tmp_path_factory.mktemp("pairs") / "pairs.jsonl", {}
    for shape, data in sources.items():
        tasks = {"objects": "full,action,tick,score", "text": "full"}.get(
            shape, "full,action,score"
        )
        nextstate.export(data, out=out, task=tasks, answer="diff,state", template="compact")
        rows = {(row.game, row.state_id): row for row in nextstate.load_rows(data)}
        found[shape] = [(line, rows[line["game"], line["state_id"]]) for line in load(out)]
    return found


def earned(reward, line, *answers):
    return reward(completions=answers, **{key: [v] * len(answers) for key, v in line.items()})


def line_of(tmp_path, before, after):
    row = {"state": before, "action": "go", "next_state": after}
    nextstate.export([row], out=tmp_path / "pair.jsonl")
    return load(tmp_path / "pair.jsonl")[0]


@pytest.mark.parametrize("shape", FORMATS)
def test_the_true_answer_earns_1_and_copying_or_junk_little(cases, shape):
    assert {line["dynamic"] for line, _ in cases[shape]} == {True, False}
    with nextstate.open_simulator("copy") as copy:
        for line, row in cases[shape]:
            query = row.query(line["task"], line["answer_form"])
            copied = query.format.answer_text(query, query.format.to_step(copy.predict(query)))
            for reward in EXACT, PARTIAL:
                true, same, junk = earned(reward, line, line["completion"], copied, "\ud800 {[")
                assert (true, junk) == (1, 0)
                assert same <= 0.2 if line["dynamic"] else same == 1


def edited(draw, value):
    """An answer with one part of it dropped, doubled or replaced."""
    keys = list(value) if isinstance(value, dict) else []
    keys = range(len(value)) if isinstance(value, list) else keys
    if not keys or draw(st.integers(0, 7)) == 7:
        return draw(VALUES)
    key, how = draw(st.sampled_from(keys)), draw(st.sampled_from(["into", "into", "drop", "add"]))
    if how == "into":
        value[key] = edited(draw, value[key])
    elif how == "add" and isinstance(value, list):
        value.append(value[key])
    else:
        del value[key]
    return value


@pytest.mark.slow
@pytest.mark.parametrize("shape", FORMATS)
@given(data=st.data())
def test_no_answer_earns_more_than_the_true_one_and_only_a_right_one_as_much(cases, shape, data):
    for _ in range(5):
        line, row = data.draw(st.sampled_from(cases[shape]))
        text = data.draw(st.sampled_from([line, data.draw(st.sampled_from(cases[shape]))[0]]))
        text = text["completion"]
        near = text[:-1] if shape == "text" else json.dumps(edited(data.draw, json.loads(text)))
        for answer in text, near, data.draw(st.text()) + text, data.draw(st.text()):
            right = nextstate.judge(row, answer, line["task"], line["answer_form"]).strict
            assert earned(EXACT, line, answer) == [right]
            [part] = earned(PARTIAL, line, answer)
            assert part == 1 if right else 0 <= part <= 0.8


def test_partial_credit_is_for_true_changes_and_halves_for_each_false_one(tmp_path):
    line = line_of(tmp_path, ["a()", "b()", "c()"], ["b()", "c()", "d()"])
    answers = [
        {"add": ["d()"]},
        {"add": ["d()", "d()", "d( )", "b()"]},
        {"add": ["d()", "e()"], "remove": ["a()"]},
        {"add": ["d()"], "remove": ["a()", "b()", "c()"]},
        {"add": [f"{name}()" for name in "defg"], "remove": ["a()"]},
        {"add": ["e()"]},
    ]
    assert earned(PARTIAL, line, *map(json.dumps, answers)) == [0.4, 0.4, 0.4, 0.2, 0.1, 0]


@pytest.mark.parametrize(
    "guess",
    [
        {"x": 1, "bag": list(range(50)), "door": {"open": False, "key": 1}},
        {"x": 1, "bag": [], "door": dict.fromkeys("abcdefgh", 1)},
        {"x": 1},
    ],
)
def test_many_guesses_earn_little_however_they_are_nested(tmp_path, guess):
    before = {"x": 0, "bag": [], "door": {"open": False, "key": 1}}
    line = line_of(tmp_path, before, before | {"x": 1})
    assert earned(PARTIAL, line, json.dumps({"patch": [replace(guess)]}))[0] <= 0.2


def replace(value):
    return {"op": "replace", "path": "", "value": value}


def test_flipping_every_switch_of_a_game_earns_little(cases):
    for line, row in cases["objects"]:
        if (line["task"], line["answer_form"], line["dynamic"]) == ("action", "diff", True):
            objects = [item.to_json() for item in row.before.objects]
            objects = [json.loads(item) for item in objects]
            for item in objects:
                own = item["properties"]
                own |= {key: not value for key, value in own.items() if isinstance(value, bool)}
            assert earned(PARTIAL, line, json.dumps({"modified": objects}))[0] <= 0.2


def test_it_pickles_and_takes_chats_and_any_text(cases):
    line = next(line for line, _ in cases["facts"] if line["dynamic"])
    true = line["completion"]
    right = [
        [{"role": "assistant", "content": "Hm."}, {"role": "assistant", "content": true}],
        [{"role": "assistant", "content": [{"type": "text", "text": true}]}],
        f"<think>{{}}</think>```json\n{true}\n```",
    ]
    wrong = [None, [], [{"role": "assistant", "content": None}], "[" * 10**5, "9" * 10**4, "\0"]
    reward = pickle.loads(pickle.dumps(PARTIAL))
    assert earned(reward, line, *right, *wrong) == [1] * 3 + [0] * 6


@pytest.mark.parametrize("columns", [{}, {"truth": ["{}"]}, {"truth": [None]}, {"truth": []}])
def test_columns_that_are_not_an_exports_are_an_error(columns):
    with pytest.raises(nextstate.NextstateError, match="data export"):
        EXACT(completions=["{}"], **columns)


@pytest.mark.parametrize("shape", FORMATS)
def test_the_truth_survives_datasets_and_parquet(sources, shape, tmp_path):
    nextstate.export(sources[shape], out=tmp_path / "pairs.jsonl", chat=True)
    cache = {"cache_dir": str(tmp_path / "hf")}
    datasets.Dataset.from_json(str(tmp_path / "pairs.jsonl"), **cache).to_parquet(tmp_path / "p")
    columns = datasets.Dataset.from_parquet(str(tmp_path / "p"), **cache).to_dict()
    assert set(EXACT(completions=columns["completion"], **columns)) == {1}


def test_the_manuals_lines_for_verl(cases):
    page = (Path(__file__).parents[3] / "docs/training.md").read_text("utf-8")
    [code] = [c for c in re.findall(r"```python\n(.*?)```", page, re.S) if "compute_score" in c]
    exec(code, names := {})
    line = next(line for line, _ in cases["objects"] if line["dynamic"])
    given = {"data_source": "any", "ground_truth": line["truth"], "extra_info": None}
    scores = [names["compute_score"](solution_str=s, **given) for s in (line["completion"], "{}")]
    assert scores == [1, 0]


@pytest.mark.parametrize("after", [{"x": 1}, {"x": 0}])
def test_the_usual_reward_does_not_pay_for_a_state_that_is_junk_or_copied(tmp_path, after):
    row = {"state": {"x": 0}, "action": "go", "next_state": after, "reward": -1}
    nextstate.export([row], out=tmp_path / "pair.jsonl")
    answers = (json.dumps({"patch": patch, "reward": -1}) for patch in ([replace("junk")], []))
    assert earned(PARTIAL, load(tmp_path / "pair.jsonl")[0], *answers) == [0, after == {"x": 0}]


def test_partial_credit_ignores_an_order_that_does_not_count(tmp_path):
    row = {"state": {"bag": ["a"]}, "action": "go", "next_state": {"bag": [*"abc"]}}
    nextstate.export([row], out=tmp_path / "pair.jsonl", unordered="bag", answer="state")
    answers = (
        json.dumps({"state": {"bag": [*bag]}}) for bag in ("ab", "ca", "abcz", "zcba", "abb")
    )
    assert earned(PARTIAL, load(tmp_path / "pair.jsonl")[0], *answers) == [0.4] * 4 + [0.2]

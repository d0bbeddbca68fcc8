import gzip
import json
import random
import time
import zipfile

import numpy
import pandas
import pytest

import nextstate
from nextstate import NextstateError
from tests.data.readers.support import as_facts, corridor, counts, saved, without


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(tmp_path, rows, **flags):
    return nextstate.load_rows(saved(tmp_path / "log.jsonl", rows), **flags)


def in_json(table, columns):
    return table.assign(**{name: table[name].map(json.dumps) for name in columns})


def zipped(table, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("log.csv", table.to_csv())


STATES = "state", "next_state"
FORMS = {
    "array.json": lambda t, p: t.to_json(p, orient="records", indent=2),
    "packed.jsonl.xz": lambda t, p: t.to_json(p, orient="records", lines=True),
    "python.csv": lambda t, p: t.to_csv(p),
    "json.csv": lambda t, p: in_json(t, STATES).to_csv(p, index=False, lineterminator="\r\n"),
    "all-json.csv": lambda t, p: in_json(t, t.columns).to_csv(p, encoding="utf-8-sig"),
    "floats.csv.gz": lambda t, p: t.astype({"done": float, "step": float}).to_csv(p, sep=";"),
    "excel.tsv": lambda t, p: t.to_csv(p, sep="\t", encoding="utf-16"),
    "headings.csv": lambda t, p: t.rename(columns=lambda c: c.replace("_", " ").title()).to_csv(p),
    "csv.zip": zipped,
    "nested.parquet": lambda t, p: t.to_parquet(p),
    "json.parquet": lambda t, p: in_json(t, STATES).to_parquet(p),
}


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("rows", [corridor(), as_facts(corridor()), without(corridor(), *STATES)])
def test_every_form_of_file_gives_the_same_rows(tmp_path, name, rows):
    if "state" not in rows[0] and name.startswith("json."):
        rows = corridor()
    FORMS[name](pandas.DataFrame(rows), tmp_path / name)
    assert nextstate.load_rows(name) == read(tmp_path, rows)


def test_rows_in_memory_are_dicts_a_table_or_rows(tmp_path):
    for rows in (corridor(), without(corridor(), *STATES)):
        loaded = read(tmp_path, rows)
        assert nextstate.load_rows(rows) == nextstate.load_rows(pandas.DataFrame(rows)) == loaded
        assert nextstate.load_rows(loaded[2::3]) == loaded[2::3]
        assert [nextstate.Row.from_json(row.to_json()) for row in loaded] == loaded
    step = {"state": numpy.array([0.5]), "action": numpy.int64(2), "next_state": numpy.array([1])}
    query = nextstate.load_rows([step])[0].query()
    assert (query.state, query.action, query.shape) == ([0.5], 2, "json")


def test_ids_count_within_a_world_and_each_world_has_its_shape(tmp_path):
    facts = [row | {"world": "facts"} for row in as_facts(corridor(1, 2))]
    mixed = [row for pair in zip(corridor(1, 2), facts, strict=True) for row in pair]
    found = [(row.game, row.state_id, row.shape) for row in read(tmp_path, mixed, unordered="bag")]
    assert found == [
        *(("corridor", n, "json:bag") for n in (0, 1)),
        *(("facts", n, "facts") for n in (0, 1)),
    ]
    assert {row.game for row in read(tmp_path, mixed, games="facts")} == {"facts"}
    assert {row.game for row in read(tmp_path, without(mixed, "world", "step"))} == {"log"}


@pytest.mark.parametrize(
    ("states", "shape"),
    [
        ([["on(a, b)", "handempty"], ["on(b, a)"]], "facts"),
        ([[], ["(on a b)"]], "facts"),
        ([["red", "green"], ["green"]], "json"),
        ([["on(a)"], ["on(a)", 3]], "json"),
        ([["on(a)"], {"on": "a"}], "json"),
        ([3, "on(a)"], "json"),
    ],
)
def test_the_shape_is_guessed_from_all_states(states, shape):
    [row] = nextstate.load_rows([{"state": states[0], "action": 0, "next_state": states[1]}])
    assert row.shape == shape


def test_the_next_state_may_be_the_next_rows(tmp_path, capsys):
    whole = {row.state_id: row for row in read(tmp_path, corridor())}
    for keys in (["next_state"], ["next_state", "next_observation"]):
        rows = read(tmp_path, without(corridor(), *keys))
        assert rows == [whole[n] for n in (0, 1, 2, 4, 5, 6, 8, 9, 10)]
        assert "are not judged: 3" in capsys.readouterr().err


@pytest.mark.parametrize(
    "keys", [["episode"], ["episode", "step", "done"], ["episode", "next_state", "done"]]
)
def test_episodes_are_found_without_their_names(tmp_path, keys):
    rows = read(tmp_path, without(corridor(), *keys))
    assert [row.episode for row in rows] == [f"from row {row.state_id // 4 * 4}" for row in rows]


def test_a_last_row_without_an_action_gives_the_final_state():
    rows = [
        {"state": 0, "action": "up", "reward": 5, "done": True},
        {"state": 1},
        {"state": 7, "action": "up"},
        {"state": 8},
    ]
    found = [(r.before.state, r.after.state, r.after.reward) for r in nextstate.load_rows(rows)]
    assert found == [(0, 1, 5), (7, 8, 0)]


@pytest.mark.parametrize("keys", [["next_state"], STATES, [*STATES, "next_observation"]])
def test_steps_out_of_order_are_put_in_order(tmp_path, keys):
    def steps(rows):
        return sorted(json.dumps([r.episode, r.before.state, r.after.state]) for r in rows)

    rows = without(corridor(), *keys)
    shuffled = random.Random(0).sample(rows, len(rows))
    assert steps(read(tmp_path, shuffled)) == steps(read(tmp_path, rows))


def test_a_missing_step_gives_no_false_transition(tmp_path, capsys):
    rows = without(corridor(1), "next_state")
    del rows[2]
    assert [row.state_id for row in read(tmp_path, rows)] == [0]
    assert "line 3: the row does not begin where" in capsys.readouterr().err


def test_states_that_do_not_join_up_are_judged_as_they_stand(tmp_path, capsys):
    rows = corridor(1)
    rows[2]["state"] = rows[2]["state"] | {"x": True}
    assert read(tmp_path, rows)[2].before.state["x"] is True
    rows[2]["state"] = rows[2]["state"] | {"x": 9}
    assert read(tmp_path, rows)[2].before.state["x"] == 9
    assert "line 3: the row does not begin where" in capsys.readouterr().err


def test_a_text_row_holds_its_episode_so_far(tmp_path):
    rows = [
        {
            "episode": 1,
            "task": "Go.",
            "observation": "Hall.",
            "action": "n",
            "next_observation": "",
        },
        {"episode": 2, "observation": "Cave.", "action": "s", "next_observation": "Dark."},
        {"episode": 1, "action": "look", "next_observation": "Yard."},
    ]
    query = read(tmp_path, rows)[2].query()
    assert query.state == [{"observation": "Hall."}, {"action": "n", "observation": ""}]
    assert query.task_text == "Go."


def test_other_names_are_mapped_and_suggested(tmp_path):
    names = {"state": "obs", "action": "act", "next_state": "next_obs", "reward": "rew"}
    rows = [
        {names.get(k, k): v for k, v in r.items()}
        for r in without(corridor(), "observation", "next_observation")
    ]
    flag = "state=obs,action=act,next_state=next_obs,reward=rew"
    with pytest.raises(NextstateError, match=f"line 1: .*--columns {flag}"):
        read(tmp_path, rows)
    truths = [row.after.replace(observation="") for row in read(tmp_path, corridor())]
    for columns in (flag, names, "state=obs,action=act"):
        assert [row.after for row in read(tmp_path, rows, columns=columns)] == truths


def nested(levels):
    return json.loads("[" * levels + '"]]\\\\"' + "]" * levels)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"reward": float("nan")}, "in `reward`, it holds NaN"),
        ({"state": {"x": [float("inf")]}}, "in `state`, it holds inf"),
        ({"reward": "much"}, "`reward` must be a finite number"),
        ({"reward": True}, "`reward` must be a finite number"),
        ({"done": "maybe"}, "`done` must be true or false"),
        ({"step": "first"}, "`step` must be a finite number"),
        ({"action": None}, "no `action`"),
        ({"state": None}, "no `state`"),
        ({"next_state": nested(101)}, "limit of 100 levels"),
        ({"world": "w" * 201}, "limit of 200"),
        ({"next_state": None, "step": 1}, "step 1 of the episode 'e0' is also on line 2"),
    ],
)
def test_a_bad_row_is_named_with_its_cause(tmp_path, change, cause):
    rows = corridor()
    rows[2] |= change
    with pytest.raises(NextstateError, match=f"log.jsonl, line 3: .*{cause}"):
        read(tmp_path, rows)


def test_what_is_within_the_limits_or_not_read_does_no_harm(tmp_path):
    rows = corridor()
    rows[2] |= {"next_state": nested(100), "loss": float("nan"), "history": 5, "state_id": "x"}
    assert read(tmp_path, rows)[2].after.state == nested(100)


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ('state,action\n"[1, 2",go\n', {}, "line 2: the cell of `state` is not JSON"),
        ("state,action\n\n[1, 2],go\n", {}, "line 3: the row has 3 cells"),
        ('state,action\n1,"go\n', {}, "line 2: the CSV is malformed"),
        ("PAR1 and no more", {}, "damaged"),
        ('{"state": 1, "action": 1}\n[1]\n', {}, "line 2: a row of a log must be an object"),
        ('{"state": 1, "action": 1}\n{"state"\n', {}, "line 2: JSON is malformed"),
        ('{"state": 1, "action": 1}', {}, "holds no step to judge"),
        ('{"state": {"0": 1}, "action": {"0": 1}}', {}, "a whole table of pandas"),
        ('{"observation": [0.5], "action": 1}', {}, "--columns state=observation"),
        ('{"state": 1, "action": 1}', {"shape": "facts"}, "line 1: facts are a list"),
        ('{"state": 1, "action": 1}', {"shape": "text"}, "needs `observation`"),
        ('{"state": 1, "action": 1}', {"shape": "fact"}, "Did you mean 'facts'"),
        ('{"s": 1, "action": 1}', {"columns": "s=state"}, "Our name goes first: state=s"),
        ('{"s": 1, "action": 1}', {"columns": "state=z"}, "names 'z', but its keys are s, action"),
        ('{"state": 1, "action": 1, "log_format": 2}', {}, "needs a newer nextstate"),
        ('{"messages": [{"role": "tool", "content": ""}]}', {}, "replies to no call: 1.*line 1"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, flags, cause):
    (tmp_path / "log").write_text(text)
    with pytest.raises(NextstateError, match=cause):
        nextstate.load_rows("log", **flags)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("criteria", {"judge": 5}),
        ("told", [{"role": "user"}]),
        ("history", [{"observation": "Hall.", "told": 3}]),
        ("history", []),
        ("time_order", "noon"),
        ("episode_group", [1]),
        ("state_id", 2**70),
    ],
)
def test_an_edited_line_of_our_own_is_refused_with_its_key(key, value):
    line = {"observation": "Hall.", "action": "go", "next_observation": "Yard.", "log_format": 1}
    with pytest.raises(NextstateError, match=rf"line 2: .* at `\$\.{key}"):
        nextstate.load_rows([line, line | {key: value}])


@pytest.mark.parametrize("column", ["timestamp", "step"])
@pytest.mark.parametrize("day", ["2024-03-31T", "31.03.2024 "])
def test_times_keep_their_order_where_the_local_clocks_go_forward(monkeypatch, column, day):
    times = "02:58", "02:59", "03:00", "03:01"
    log = [{"episode": 1, column: day + at, "state": n, "action": 1} for n, at in enumerate(times)]
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
            time.tzset()
            rows = nextstate.load_rows(log)
    finally:
        time.tzset()
    assert [(row.before.state, row.after.state) for row in rows] == [(0, 1), (1, 2), (2, 3)]


def test_chats_give_each_call_its_own_reply():
    def call(label, name):
        return {"id": label, "function": {"name": name, "arguments": '{"n": 1}'}}

    openai = [
        {"role": "user", "content": "Help."},
        {"role": "assistant", "tool_calls": [call("a", "first"), call("b", "second")]},
        {"role": "tool", "tool_call_id": "b", "content": [{"type": "text", "text": "two"}]},
        {"role": "tool", "tool_call_id": "a", "content": ""},
        {"role": "assistant", "tool_calls": [call("a", "unanswered")]},
    ]
    use = {"type": "tool_use", "id": "a", "name": "third", "input": {"n": 1}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": "three"}
    anthropic = [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    rows = nextstate.load_rows([{"messages": openai}, {"messages": []}, {"messages": anthropic}])
    assert [(r.state_id, r.action, r.after.observation, len(r.before.state)) for r in rows] == [
        (0, {"name": "first", "arguments": {"n": 1}}, "", 1),
        (1, {"name": "second", "arguments": {"n": 1}}, "two", 2),
        (2, {"name": "third", "arguments": {"n": 1}}, "three", 1),
    ]
    assert rows[0].query().task_text == "Help."


@pytest.mark.parametrize("keys", [[], ["next_state", "episode"], STATES])
@pytest.mark.parametrize("limit", [None, 5])
def test_a_run_keeps_its_rows_whole(tmp_path, keys, limit):
    bag = None if "state" in keys else "bag"
    rows = read(tmp_path, without(corridor(), *keys), limit=limit, unordered=bag)
    summary = nextstate.run("copy", data="log.jsonl", limit=limit, unordered=bag, out="run")
    (tmp_path / "log.jsonl").unlink()
    kept = map(nextstate.Row.of, nextstate.load_run("run").rows)
    assert [(r.state_id, r.episode, r.query(), r.after) for r in kept] == [
        (r.state_id, r.episode, r.query(), r.after) for r in rows
    ]
    assert counts(nextstate.score("run")) == counts(summary)
    lines = gzip.decompress((tmp_path / "run/rows.jsonl.gz").read_bytes()).splitlines()
    assert {json.loads(line)["log_format"] for line in lines} == {1}


def transitions(rows, **flags):
    return [(row.before.state, row.after.state) for row in nextstate.load_rows(rows, **flags)]


@pytest.mark.parametrize("spelt", [lambda s: f"2026-01-01T00:00:{s:02}", lambda s: 100 + s])
def test_times_are_not_counters(spelt):
    times = 0, 1, 5, 9, 20
    rows = [{"episode": 1, "step": spelt(s), "state": s, "action": "go"} for s in times]
    assert transitions(rows) == [(0, 1), (1, 5), (5, 9), (9, 20)]


def test_no_transition_is_made_up():
    shuffled = [{"step": s, "state": s, "action": "go"} for s in (0, 2, 1, 3, 4)]
    assert transitions(shuffled) == [(3, 4)]
    reset = [{"episode": 1, "state": s, "action": "go", "done": s == 1} for s in (0, 1, 0)]
    assert transitions(reset) == [(0, 1)]
    mixed = [{"state": 1, "action": 0, "next_state": 3}, {"state": 3, "action": 0, "next_obs": 9}]
    with pytest.raises(NextstateError, match=r"line 2: .*--columns next_state=next_obs"):
        transitions(mixed)


def test_what_may_be_misread_is_pointed_out(capsys):
    with pytest.raises(NextstateError, match="--columns state=observation"):
        transitions([{"observation": 0, "action": 1, "next_observation": 4}])
    with pytest.raises(NextstateError, match="'pionts', which no row"):
        transitions(corridor(), columns="reward=pionts")
    transitions([{"action": "open", "observation": text} for text in ("Opened.", "Shut.")])
    assert "--columns next_observation=observation" in capsys.readouterr().err
    rows = [{"current_state": ["Al (admin)"], "action": 0, "next_state": []}]
    assert nextstate.load_rows(rows, columns="state=current_state")[0].shape == "json"


def test_a_data_frame_reads_as_its_file_does():
    table = in_json(pandas.DataFrame(corridor(1)), STATES)
    table["step"] = pandas.date_range("2026-01-01", periods=4)
    table.loc[3, "reward"] = None
    table.to_parquet("log.parquet")
    assert (
        nextstate.load_rows(table)
        == nextstate.load_rows("log.parquet")
        == nextstate.load_rows(corridor(1))
    )


def test_a_column_of_words_keeps_those_that_look_like_json(tmp_path):
    (tmp_path / "log.csv").write_text("state,action,next_state\n0,go,1\n1,1.10,2\n2,null,3\n")
    assert [row.action for row in nextstate.load_rows("log.csv")] == ["go", "1.10", "null"]


def test_replies_without_ids_go_by_their_names():
    calls = {"role": "assistant", "tool_calls": [{"name": "f"}, {"name": "g"}]}
    replies = [{"role": "tool", "name": name, "content": name} for name in "gf"]
    rows = nextstate.load_rows([{"messages": [calls, *replies]}])
    assert [row.after.observation for row in rows] == ["f", "g"]

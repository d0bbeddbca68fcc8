"""A log gives the same rows however common tools saved it, or is refused with the cause."""

import json

import numpy
import pandas
import pyarrow
import pyarrow.parquet
import pytest

import nextstate
from nextstate import NextstateError
from tests.data.readers.support import as_facts, corridor, saved


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def values(data, **flags):
    """As JSON text, in which 1 is not 1.0."""
    rows = nextstate.load_rows(data, **flags)
    found = [[r.before.state, r.action, r.after.state, r.after.reward, r.after.done] for r in rows]
    return json.dumps(found, sort_keys=True)


def from_text(tmp_path, text):
    (tmp_path / "log.csv").write_text(text, encoding="utf-8")
    return json.loads(values("log.csv"))


def step(state, action="go"):
    return {"state": state, "action": action, "next_state": state}


@pytest.mark.parametrize(
    "rows",
    [
        corridor(),
        as_facts(corridor()),
        [step([f"on(b{n}, 'x')" for n in range(40)])],
        [step([[1, -2], [30, 4]], [0.5, -1.0])],
        [step({"things": [{"at": [1, 2], "lit": True}, {"at": [], "lit": False}]})],
    ],
)
def test_lists_that_went_through_parquet_and_pandas_are_lists(rows):
    pandas.DataFrame(rows).to_parquet("log.parquet")
    table = pandas.read_parquet("log.parquet")
    table.to_csv("log.csv")
    assert values("log.csv") == values(table) == values(rows)


@pytest.mark.parametrize(
    ("state", "plain"),
    [
        (numpy.array([[1, -2], [3, 4]]), [[1, -2], [3, 4]]),
        (numpy.array([1e-5, -2.0, 300.5]), [1e-5, -2.0, 300.5]),
        (numpy.array([True, False]), [True, False]),
        ([numpy.float64(0.5), numpy.int64(-3), numpy.True_, numpy.str_("a")], [0.5, -3, True, "a"]),
        (
            {"p": numpy.ones((2, 1), "float32"), "q": (1, None)},
            {"p": [[1.0], [1.0]], "q": [1, None]},
        ),
        (frozenset({"on(a)"}), ["on(a)"]),
    ],
)
def test_printed_arrays_are_read(state, plain):
    pandas.DataFrame([step(str(state))]).to_csv("log.csv")
    assert values("log.csv") == values([step(str(state))]) == values([step(plain)])


def test_what_numpy_did_not_print_is_not_made_up():
    pandas.DataFrame([step(numpy.arange(2000))]).to_csv("log.csv")
    with pytest.raises(NextstateError, match="line 2: in `state`, NumPy left out"):
        values("log.csv")
    pandas.DataFrame([step(numpy.array([1 / 3, 1 / 700]))]).to_csv("log.csv")
    assert "rounded to 8 decimals" in nextstate.stats("log.csv").warnings[0]


@pytest.mark.parametrize("rows", [corridor(), as_facts(corridor()), [step({"a": None}, {"b": 1})]])
def test_states_saved_as_json_text_are_the_same_in_every_form(tmp_path, rows):
    def dumped(row):
        return {k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in row.items()}

    texts = list(map(dumped, rows))
    table = pandas.DataFrame(texts)
    table.to_csv("log.csv")
    table.to_parquet("log.parquet")
    for data in (texts, table, saved(tmp_path / "log.jsonl", texts), "log.csv", "log.parquet"):
        assert values(data) == values(rows)


@pytest.mark.parametrize("states", [["0110", "1010"], ["[Hall] It is dark.", "Yard"]])
def test_states_that_are_text_stay_text(states):
    rows = list(map(step, states))
    pandas.DataFrame(rows).to_csv("log.csv")
    assert values("log.csv") == values(rows)
    assert [row.before.state for row in nextstate.load_rows(rows)] == states


def test_whole_numbers_stay_whole_beside_an_empty_cell():
    rows = [{"state": 0, "action": 2}, {"state": 1, "action": 0}, {"state": 2}]
    table = pandas.DataFrame(rows)
    table.to_csv("log.csv", na_rep="NA")
    table.to_json("log.jsonl", orient="records", lines=True)
    assert values(table) == values("log.csv") == values("log.jsonl") == values(rows)


def through_arrow(rows):
    import datasets

    table = pyarrow.Table.from_pylist(rows)
    pyarrow.parquet.write_table(table, "log.parquet")
    return ["log.parquet", table, table.to_pandas(), datasets.Dataset(table)]


@pytest.mark.parametrize(
    ("rows", "place"),
    [
        ([step({"a": "x"}), step({"b": "y"})], "state.a"),
        ([step({"in": [{"id": 1}]})] * 600 + [step({"in": [{"id": 2, "lit": True}]})], r"\[\].lit"),
        ([step(1, {"move": "up"}), step(1, {"take": "key"})], "action.move"),
    ],
)
def test_nulls_that_may_be_padding_are_refused_until_the_user_says(rows, place):
    for data in through_arrow(rows):
        with pytest.raises(NextstateError, match=f"{place}` is null.*nulls=absent"):
            values(data)
        assert values(data, columns="nulls=absent") == values(rows)


def test_real_nulls_are_kept():
    rows = [step({"holding": None}), step({"holding": "cup"})]
    for data in through_arrow(rows):
        assert values(data, columns="nulls=real") == values(rows)
    assert nextstate.stats(rows).warnings == []
    for data in through_arrow(rows[:1]):
        assert values(data) == values(rows[:1])
    unlike = [*rows, step({"asleep": True})]
    assert values(pandas.DataFrame(unlike)) == values(unlike)


def test_json_lines_that_look_padded_get_a_warning():
    things = [{"kind": "door", "open": True}, {"kind": "key", "color": "red"}]
    padded = pyarrow.Table.from_pylist([step(things)]).to_pylist()
    assert "nulls=absent" in nextstate.stats(padded).warnings[0]


def test_calls_keep_their_own_arguments():
    def chat(name, arguments):
        call = {"id": "1", "function": {"name": name, "arguments": arguments}}
        reply = {"role": "tool", "tool_call_id": "1", "content": "ok"}
        return [
            {"role": "user", "content": "Hi"},
            {"role": "assistant", "tool_calls": [call]},
            reply,
        ]

    calls = [("find", {"query": "tea"}), ("buy", {"item": {"code": "t1"}})]
    chats = [{"messages": chat(*call)} for call in calls]
    actions = [{"name": name, "arguments": arguments} for name, arguments in calls]
    lines = [{"action": action, "next_observation": "ok"} for action in actions]
    rewritten = pyarrow.Table.from_pylist(chats).to_pylist()
    for data in (*through_arrow(chats), rewritten):
        assert [row.action for row in nextstate.load_rows(data)] == actions
    for data in through_arrow(lines):
        assert [row.action for row in nextstate.load_rows(data)] == actions


@pytest.mark.parametrize(
    "text",
    [
        "state;action;next_state;reward\n3;up;4;0,25\n",
        "state\taction\tnext_state\treward\n3\tup\t4\t0,25\n",
        'state,action,next_state,reward\n3,up,4,"0,25"\n',
        "sep=|\nstate|action|next_state|reward\n3|up|4|0.25\n",
        "# by the lab; second try, in June\n#\nstate,action,next_state,reward\n3,up,4,.25\n# end\n",
        "# state,action,next_state,reward\n3,up,4,0.25\n",
        "My agent,,,\n\nstate,action,next_state,reward\n3,up,4,0.25\n,,,\n",
        "state,action,next_state,reward\n3,up,4,0.25\nstate,action,next_state,reward\n",
        "step,state,action,next_state,reward\n2025-06-30 08:00:00.5 UTC,3,up,4,0.25\n",
    ],
)
def test_files_as_spreadsheets_and_databases_save_them(tmp_path, text):
    assert from_text(tmp_path, text) == [[3, "up", 4, 0.25, False]]


def test_a_decimal_comma_is_read_where_it_can_be_nothing_else(tmp_path):
    found = from_text(tmp_path, "state;action;next_state;reward\n1,5;0,5;2,0;1.200,5\n")
    assert found == [[1.5, 0.5, 2.0, 1200.5, False]]
    assert from_text(tmp_path, 'state,action,next_state\n"1,5",up,"1,6"\n')[0][0] == "1,5"
    with pytest.raises(NextstateError, match=r"line 2: .* decimal comma, or a pair"):
        from_text(tmp_path, "state;action;next_state\n1,5;up;1,6\n")
    with pytest.raises(NextstateError, match=r"line 2: .* decimals or thousands"):
        from_text(tmp_path, 'state,action,next_state,reward\n1,up,2,"1,250"\n')


def test_numbers_as_a_spreadsheet_formats_them(tmp_path):
    header = "state,action,next_state,reward\n"
    found = from_text(tmp_path, header + '"1,200.5",up,(3.5),(0.25)\n7,up,8,\u22121\n')
    assert found == [[1200.5, "up", -3.5, -0.25, False], [7, "up", 8, -1, False]]
    with pytest.raises(NextstateError, match="line 2: in `next_state`, #DIV/0! is no"):
        from_text(tmp_path, header + "1,up,#DIV/0!,0\n")


def test_lists_and_structs_as_duckdb_prints_them(tmp_path):
    text = r"""state,action,next_state
"{'at': hall, 'bag': [key, a b], 'lit': true}","{'name': go}","{'at': 'it\'s, 2', 'n': NULL}"
"['on(a, b)', idle]","{'name': 'x: 1', 'by': -0.5}",[idle]
"""
    assert [row[:3] for row in from_text(tmp_path, text)] == [
        [
            {"at": "hall", "bag": ["key", "a b"], "lit": True},
            {"name": "go"},
            {"at": "it's, 2", "n": None},
        ],
        [["on(a, b)", "idle"], {"name": "x: 1", "by": -0.5}, ["idle"]],
    ]
    with pytest.raises(NextstateError, match="`state` is not JSON"):
        from_text(tmp_path, "state,action,next_state\n[red green],go,[]\n")


def test_a_state_that_is_spread_over_columns_is_refused_as_such():
    with pytest.raises(NextstateError, match=r"spread over the columns state\.x, state\.y"):
        values(pandas.json_normalize([step({"x": 1, "y": 2})]))


def test_a_row_under_a_title_is_named_by_its_own_line(tmp_path):
    with pytest.raises(NextstateError, match="line 4: `reward` must be"):
        from_text(tmp_path, "sep=,\n# note\nstate,action,next_state,reward\n1,up,2,much\n")

import copy
import json
import lzma

import jsonpatch
import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextstate
from nextstate import NextstateError, Reply, Step
from nextstate.envs.conformance import format_faults
from tests.data.readers.support import counts


def row_of(state, following, unordered=None, **more):
    step = {"state": state, "action": "go", "next_state": following, **more}
    return nextstate.load_rows([step], unordered=unordered)[0]


def said(before, after):
    return nextstate.load_rows([{"observation": before, "action": 1, "next_observation": after}])[0]


FACTS = row_of(
    ["on(a, b)", "clear(a)", "at(big box, hall)"], ["clear(a)", "at(big box, hall)", "held(a)"]
)


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ('{"add": ["held(a)"], "remove": ["on(a, b)"]}', "right"),
        ('{"add": [" held ( a ) ", "held(a)"], "remove": ["on(a ,b)"], "reward": 0.0}', "right"),
        ("<think>{}</think>So:\n```\n{'add': ['held(a)'], 'remove': ['on(a,b)'],}\n```", "right"),
        ('{"add": ["held(a)", "clear(a)"], "remove": ["on(a, b)", "clear(a)"]}', "right"),
        ('{"add": ["held(a)"]}', "wrong"),
        ('{"add": ["Held(a)"], "remove": ["on(a, b)"]}', "wrong"),
        ('{"add": ["held(a)", "at(bigbox, hall)"], "remove": ["on(a, b)"]}', "wrong"),
        ('{"add": ["held(a)"], "remove": ["on(a, b)"], "done": true}', "wrong"),
        ('{"reward": 1}', "wrong"),
        ("{}", "wrong"),
        ('{"add": ["held(a)"], "delete": ["on(a, b)"]}', "unreadable"),
        ('{"add": "held(a)", "remove": []}', "unreadable"),
        ('{"add": ["\\ud800"]}', "unreadable"),
        ('{"add": [], "reward": false}', "unreadable"),
        ('{"add": [], "reward": NaN}', "unreadable"),
        ('{"add": [], "done": 0}', "unreadable"),
        ('{"add": ["held(a)"], "remove": ["on(a, b)"]} No: {"add": ["held', "unreadable"),
        ("", "unreadable"),
    ],
)
def test_answers_about_facts(text, outcome):
    verdict = nextstate.judge(FACTS, text)
    assert (verdict.outcome, verdict.paper) == (outcome, None)


def test_errors_name_the_fact_or_the_path():
    assert nextstate.judge(FACTS, '{"reward": 2}').errors == [
        "held(a) is missing",
        "on(a, b) should not hold",
        "reward is 2, should be 0",
    ]
    row = row_of({"a/b": [{"x": 1}], "c": 1}, {"a/b": [{"x": 2}]})
    assert nextstate.judge(row, "{}").errors == [
        "/a~1b/0/x is 1, should be 2",
        "/c is 1, should be absent",
    ]


def test_a_fact_that_is_spelt_twice_counts_once():
    row = row_of(["on(a,b)", "on(a, b)", "x()"], ["on(a,b)", "x()"])
    assert not row.dynamic()


@pytest.mark.parametrize(
    ("true", "got", "right"),
    [
        (1.0, 1.0000005, True),
        (1.0, 1.00001, False),
        (20, 20.0, True),
        (1700000000, 1700000001, False),
        ([[1700000000]], [[1700000001]], False),
        (1, True, False),
        ([0], [False], False),
        ({"a": None}, {}, False),
        ([1, 2], [2, 1], False),
        ({"bag": [1, 2, 2]}, {"bag": [2, 1, 2.0000001]}, True),
        ({"bag": [1, 2, 2]}, {"bag": [2, 1, 1]}, False),
        ({"bag": [[1, 2]]}, {"bag": [[2, 1]]}, False),
        ({"bag": [{"bag": [1, 2]}, 3]}, {"bag": [3, {"bag": [2, 1]}]}, True),
        ({"bag": list(range(300))}, {"bag": [n * 1.00000001 for n in range(300)][::-1]}, True),
        ({"bag": list(range(300))}, {"bag": [n + 0.5 for n in range(300)]}, False),
    ],
)
def test_json_values_compare(true, got, right):
    row = row_of({"v": {"bag": ["before"]}}, {"v": true}, unordered="bag")
    assert nextstate.judge(row, {"state": {"v": got}}, answer="state").strict == right
    assert nextstate.judge(row, Step({"v": got})).strict == right


def test_a_changed_item_of_an_unordered_list_is_one_difference():
    door = {"type": "door", "x": 1, "open": False}
    row = row_of({"bag": [door, {"x": 2}]}, {"bag": [{"x": 2}, door | {"open": True}]}, "bag")
    assert nextstate.judge(row, "{}").errors == ["/bag/1/open is false, should be true"]


@pytest.mark.parametrize(
    ("patch", "outcome"),
    [
        ([{"op": "move", "from": "/a/0", "path": "/b/-"}], "right"),
        ([{"op": "copy", "from": "/a", "path": "/b"}, {"op": "remove", "path": "/a/0"}], "right"),
        ([{"op": "replace", "path": "", "value": {"a": [], "b": ["x"]}}], "right"),
        ([{"op": "test", "path": "/a/0", "value": "y"}], "unreadable"),
        ([{"op": "replace", "path": "/c/d", "value": 1}], "unreadable"),
        ([{"op": "replace", "path": "a", "value": []}], "unreadable"),
        ([{"op": "add", "path": "/a/0/0", "value": 1}], "unreadable"),
        ([{"op": "remove", "path": ""}], "unreadable"),
        ([{"path": "/a"}, 3], "unreadable"),
        ([{"op": "copy", "from": "/a", "path": "/a/-"}] * 60, "unreadable"),
    ],
)
def test_patches(patch, outcome):
    row = row_of({"a": ["x"], "b": []}, {"a": [], "b": ["x"]})
    assert nextstate.judge(row, {"patch": patch}).outcome == outcome
    assert row.before.state == {"a": ["x"], "b": []}


VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 1.5, "", "a"]),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.sampled_from(["", "bag", "a/~", "0", "state"]), inner, max_size=3)
    ),
    max_leaves=10,
)


@given(VALUES, VALUES)
def test_any_two_values_have_a_patch_that_another_library_applies(before, after):
    row = row_of([before, {"bag": []}], [after, {"bag": []}], unordered="bag")
    assert [*format_faults(nextstate.Row.from_json(row.to_json()).transition())] == []
    written = nextstate.core.formats.registry.get_format("json").diff([before], [after])["patch"]
    patched = jsonpatch.apply_patch([before], written)
    assert json.dumps(patched, sort_keys=True) == json.dumps([after], sort_keys=True)


def test_each_task_judges_its_own_parts():
    row = row_of({"x": 0}, {"x": 0}, reward=-1)
    assert [row.dynamic(task) for task in ("full", "action", "score")] == [True, False, True]
    assert nextstate.judge(row, {"reward": -1.0000001}, "score").strict
    assert nextstate.judge(row, Step(None, numpy.float32(-1), numpy.False_), "score").strict
    assert nextstate.judge(row, {"patch": [], "reward": 7}, "action").strict
    assert (row.query("score").after, row.query().after) == ({"x": 0}, None)
    with pytest.raises(NextstateError, match="no task tick"):
        row.query("tick")


@pytest.mark.parametrize(
    ("true", "prediction", "f1", "right"),
    [
        ("You  take\nit.", "<think>Hm.</think> You take it. ", 1, True),
        ("You take it.", Step("You take it."), 1, True),
        ("You take it.", "you take it. Done", 4 / 7, False),
        ("1 2", "12", 0, False),
        ("", "", 1, True),
        ("", Reply("", "refused"), 0, False),
        ("{}", Reply("{}", "cut_off"), 0, False),
        ("<think>Why?</think> Oh.", "<think>Why?</think> Oh.", 1, True),
    ],
)
def test_replies(true, prediction, f1, right):
    for answer in ("diff", "state"):
        verdict = nextstate.judge(said("Hall.", true), prediction, answer=answer)
        assert (verdict.strict, verdict.f1) == (right, pytest.approx(f1))


def test_a_simulator_that_changes_its_input_changes_no_truth():
    def moving(query):
        query.state["x"] += 1
        return Step(query.state)

    rows = [
        {"state": {"x": x}, "action": "up", "next_state": {"x": min(x + 1, 2)}} for x in range(3)
    ]
    assert counts(nextstate.run(moving, data=rows)) == ((2, 2), (1, 0))
    judged = [nextstate.judge(row, moving(row.query())) for row in nextstate.load_rows(rows)[::-1]]
    assert [verdict.strict for verdict in judged] == [False, True, True]


@pytest.mark.parametrize(
    ("returned", "cause"),
    [
        (["held(a)"], "must return a Step"),
        (Step({"a": 1}), "must be a list of strings"),
        (Step([object()]), "no JSON value"),
        (Step([float("nan")]), "NaN"),
        (Step([], reward="1"), "`reward` must be"),
    ],
)
def test_a_bad_prediction_is_explained(returned, cause):
    with pytest.raises(NextstateError, match=cause):
        nextstate.run(lambda query: returned, data=[FACTS])


def recorded(path):
    """(Whether it is static, the true answer in each form, a spoiled one) of each row."""
    for row in map(json.loads, lzma.decompress(path.read_bytes()).splitlines()):
        if "messages" in row:
            replies = [each["content"] for each in row["messages"] if each["role"] == "tool"]
            for last, reply in zip(["", *replies], replies, strict=False):
                yield last == reply, {"diff": reply, "state": reply}, lambda text: f"{text} no"
        elif "state" not in row:
            reply = row["next_observation"]
            static = row["observation"].split() == reply.split()
            yield static, {"diff": reply, "state": reply}, lambda text: f"{text} no"
        else:
            old, new = row["state"], row["next_state"]
            earned = {"reward": row["reward"], "done": row["done"]}
            if isinstance(old, list):
                diff = {"add": sorted({*new} - {*old}), "remove": sorted({*old} - {*new})}
            else:
                diff = {"patch": [] if old == new else jsonpatch.make_patch(old, new).patch}
            static = old == new and not any(earned.values())
            yield static, {"diff": diff | earned, "state": {"state": new} | earned}, spoiled


def spoiled(answer):
    answer = copy.copy(answer)
    if "state" in answer:
        state = answer["state"]
        answer["state"] = state[1:] if isinstance(state, list) else state | {"odd": 1}
    elif "add" in answer:
        answer["add"] = [*answer["add"], "odd(one)"]
    else:
        answer["patch"] = [*answer["patch"], {"op": "add", "path": "/odd", "value": 1}]
    return answer


WORLDS = "blocksworld depots ferry floortile grippers matchingbw miconic rovers tpp visitall"
LOGS = [f"pddl-{name}-test" for name in WORLDS.split()] + ["tool-chats"]
LOGS += [
    f"{n}-test"
    for n in ("taxi", "textworld", "textworld-express", "minigrid-doorkey", "retail-tools")
]


@pytest.mark.slow
@pytest.mark.parametrize("name", LOGS)
def test_recorded_worlds(shared, tmp_path, name):
    path, world = (
        shared / f"worlds/{name}.jsonl.xz",
        name.removesuffix("-test").removesuffix("-train"),
    )
    rows = list(recorded(path))
    static = sum(is_static for is_static, _, _ in rows)
    summary = nextstate.run("copy", data=path, out=tmp_path, progress=False)
    assert counts(summary) == ((len(rows) - static, 0), (static, static))
    for spoil in (False, True):
        answers = [
            {
                "game": world,
                "state_id": n,
                "answer": form,
                "response": r if isinstance(r, str) else json.dumps(r),
            }
            for n, (_, true, spoiling) in enumerate(rows)
            for form in true
            for r in [spoiling(true[form]) if spoil else true[form]]
        ]
        for each in nextstate.score(answers, data=path).conditions:
            right = each.strict.dynamic.correct + each.strict.static.correct
            assert (right, each.unreadable) == (0 if spoil else len(rows), 0)


def test_an_error_that_recurs_tells_a_flag_from_a_number():
    errors = [nextstate.judge(row_of(5, value), Step(5)).errors for value in (1, True, 1)]
    assert errors == [[f"/ is 5, should be {true}"] for true in ("1", "true", "1")]

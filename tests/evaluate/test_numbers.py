"""When two numbers agree, in every format of state and in the reward."""

import json

import pytest

import nextstate

AGREE = [
    (12, 12.0),
    (0, 0.1 + 0.2 - 0.3),
    (0.3, 0.1 + 0.2),
    (1 / 3, 0.3333333),
    (2_500_000.25, 2_500_000.2504),
    (3e19, (0.1 + 0.2) * 1e20),
    (2**53 + 1, float(2**53 + 1) + 2),
]
DIFFER = [
    (5_000_001, 5_000_000),
    (5_000_001, 5_000_000.0),
    (5_000_001.0, 5_000_000.0),
    (2_500_002.25, 2_500_000.25),
    (9_000_000_000_000.01, 9_000_000_000_000.02),
    (4_000_000_000_000_001.0, 4_000_000_000_000_000.0),
    (10**30, 10**30 + 1),
    (0, 1e-9),
    (1e-9, 2e-9),
    (1.0, 1.00001),
    (1, True),
]
CASES = [(*pair, True) for pair in AGREE] + [(*pair, False) for pair in DIFFER]


@pytest.mark.parametrize(("true", "got", "right"), CASES)
def test_a_number_in_a_json_state(true, got, right):
    (row,) = nextstate.load_rows([{"state": {}, "action": "a", "next_state": {"n": [true]}}])
    assert nextstate.judge(row, nextstate.Step({"n": [got]})).strict is right


@pytest.mark.parametrize(("true", "got", "right"), CASES[:-1])
def test_a_reward(true, got, right):
    (row,) = nextstate.load_rows([{"state": 0, "action": "a", "next_state": 0, "reward": true}])
    assert nextstate.judge(row, nextstate.Step(0, reward=got)).strict is right


@pytest.mark.parametrize(("true", "got", "right"), [c for c in CASES if c[0] != 10**30])
def test_a_property_of_a_game(true, got, right):
    (row,) = nextstate.load_rows("builtin", games="mix-paint", limit=1)
    line = json.loads(row.to_json())
    line["tick_state"]["objects"][0]["properties"]["n"] = true
    row = nextstate.Row.from_json(line)
    first, *others = row.after.objects
    predicted = row.after.replace(objects=[first.with_properties(n=got), *others])
    assert nextstate.judge(row, predicted, answer="state").strict is right


def test_a_small_payment_into_a_large_balance_is_a_change():
    log = [
        {"state": {"cash": 2_500_000.25 + n}, "action": "pay", "next_state": {"cash": cash}}
        for n, cash in enumerate([2_500_002.25, 2_500_001.26, 2_500_002.25])
    ]
    (figures,) = nextstate.run(lambda query: nextstate.Step(query.state), data=log).conditions
    assert (figures.strict.dynamic.n, figures.strict.dynamic.correct) == (2, 0)


def test_one_constant_earns_the_reward_of_one_row(tmp_path):
    log = [
        {"state": {"id": 5_000_000 + n}, "action": "new", "next_state": {"id": 5_000_001 + n}}
        for n in range(10)
    ]
    nextstate.export(log, out=tmp_path / "pairs.jsonl")
    lines = (tmp_path / "pairs.jsonl").read_text().splitlines()
    truths = [json.loads(line)["truth"] for line in lines]
    answer = '{"patch": [{"op": "replace", "path": "/id", "value": 5000005.0}]}'
    for partial in False, True:
        assert sum(nextstate.reward(partial=partial)([answer] * 10, truths)) == 1


@pytest.mark.parametrize("stray", ['"from": null', '"from": 0', '"from": "n"', '"why": []'])
def test_a_patch_is_read_without_the_members_that_its_operations_do_not_define(stray):
    (row,) = nextstate.load_rows([{"state": {"n": 0, "m": 0}, "action": 0, "next_state": {"n": 1}}])
    operations = (
        f'{{"op": "replace", "path": "/n", "value": 1, {stray}}}, '
        f'{{"op": "remove", "path": "/m", "value": null, {stray}}}'
    )
    assert nextstate.judge(row, f'{{"patch": [{operations}]}}').strict

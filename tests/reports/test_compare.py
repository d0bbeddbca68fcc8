import pytest

from nextstate.util.errors import Unanswered
from tests.reports import planted


def turning(*wrong_by_game):
    """Four dynamic rows a game, with the listed ones wrong, and one static row that is right."""
    return {
        f"game-{game}": [
            *(("turn", "copy" if n in wrong else None) for n in range(4)),
            ("look", None),
        ]
        for game, wrong in enumerate(wrong_by_game)
    }


def test_gains_losses_and_flipped_rows(cli, tmp_path):
    planted.run(tmp_path / "a", turning(*[(0, 1)] * 4, *[(0,)] * 4))
    planted.run(tmp_path / "b", turning((3,), *[()] * 7))
    (pair,) = cli("compare", "a", "b", "--json").json["pairs"]
    dynamic = pair["dynamic"]
    assert (dynamic["n"], dynamic["gained"], dynamic["lost"]) == (32, 12, 1)
    assert (dynamic["a"]["count"], dynamic["b"]["count"]) == (20, 31)
    assert dynamic["over_rows"]["value"] == 11 / 32
    # Eight games that gain a third may well have missed the one in four that loses everything.
    assert dynamic["over_rows"]["low"] < 0 < 11 / 32 < dynamic["over_rows"]["high"]
    reach = pytest.approx(0.6 * (1 - 0.025 ** (1 / 8)))
    static = pair["static"]["over_rows"]
    assert (static["value"], -static["low"], static["high"], static["p"]) == (0, reach, reach, 1)
    assert len(pair["flipped"]) == 13
    assert [flip for flip in pair["flipped"] if flip["right"] == "a"] == [
        {
            "game": "game-0", "state_id": 3, "action": "turn it", "dynamic": True, "right": "a",
            "errors": ["lamp: isOn is false, should be true"],
        }
    ]  # fmt: skip
    text = " ".join(cli("compare", "a", "b", "--flips", 2).out.split())
    assert "over rows 62.5 96.9 +34.4" in text
    assert "The difference could be chance." in text
    assert "2 of 13" in text


def test_a_clear_gain_on_31_games_is_called_real(cli, tmp_path):
    planted.run(tmp_path / "a", turning(*[(0, 1)] * 31))
    planted.run(tmp_path / "b", turning(*[()] * 31))
    (pair,) = cli("compare", "a", "b", "--json").json["pairs"]
    for measure in "over_rows", "mean_over_games":
        assert pair["dynamic"][measure].keys() == {"value", "low", "high", "p"}
        assert pair["dynamic"][measure]["p"] < 1e-5
    assert "B is significantly better" in " ".join(cli("compare", "a", "b").out.split())
    assert "A is significantly better" in " ".join(cli("compare", "b", "a").out.split())


def test_each_measure_has_its_own_finding(cli, tmp_path):
    for name, error in ("a", "copy"), ("b", None):
        small = {f"game-{game}": [("turn", error)] for game in range(10)}
        planted.run(tmp_path / name, small | {"large": [("turn", None)] * 30})
    finding = (
        "Over rows, the difference could be chance. As a mean over games, B is significantly better"
    )
    assert finding in " ".join(cli("compare", "a", "b").out.split())


def test_only_rows_that_both_answered_and_that_are_the_same_are_paired(cli, tmp_path):
    planted.run(
        tmp_path / "a", {"g": [("turn", None), ("turn", None), ("wait", None), ("mix", None)]}
    )
    planted.run(tmp_path / "b", {"g": [("turn", "copy"), ("take", "copy"), ("wait", Unanswered())]})
    (pair,) = cli("compare", "a", "b", "--json").json["pairs"]
    assert (pair["rows"], pair["mismatched"], pair["a"]["unpaired"]) == (1, 1, 2)
    assert [flip["state_id"] for flip in pair["flipped"]] == [0]
    assert "share an id but not their content: 1" in cli("compare", "a", "b").out


def test_runs_of_different_data_are_refused(cli, tmp_path):
    planted.run(tmp_path / "a")
    planted.run(tmp_path / "b", key="shine")
    done = cli("compare", "a", "b")
    assert done.status == 2
    assert "different data" in done.err


def test_two_conditions_of_one_run_under_the_paper_verdict(cli, tmp_path):
    planted.run(tmp_path / "run", answer="state,diff")
    sides = ("--a", "full/state/none", "--b", "full/diff/none")
    (pair,) = cli("compare", "run", "run", *sides, "--verdict", "paper", "--json").json["pairs"]
    assert [(f["game"], f["state_id"], f["right"]) for f in pair["flipped"]] == [("gamma", 0, "a")]


def test_conditions_without_a_partner_are_named(cli, grid, tmp_path):
    planted.run(tmp_path / "tick", task="tick", answer="state")
    found = cli("compare", grid, "tick", "--json").json
    assert [(p["a"]["condition"], p["b"]["condition"]) for p in found["pairs"]] == [
        ("tick/diff/none", "tick/state/none")
    ]
    assert "only A has them: action/diff/none, full/diff/none, score/diff/none" in found["notes"][0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["runs/a", "runs/tick"], "No conditions pair up"),
        (["runs/a"], "two or more runs"),
        (["runs", "runs/a", "runs/b", "--a", "full/diff/none"], "for two folders"),
        (["runs/a", "runs/b", "--a", "full"], "TASK/ANSWER/RULES"),
    ],
)
def test_what_cannot_be_paired_is_refused(cli, tmp_path, arguments, cause):
    for name, task in ("a", "full"), ("b", "full"), ("tick", "tick"):
        planted.run(tmp_path / "runs" / name, task=task)
    done = cli("compare", *arguments)
    assert done.status == 2
    assert cause in done.err

"""Which simulator is better: rankings, and answers for one game."""

import json

import numpy as np
import pytest
from scipy.stats import binomtest

import nextstate
from nextstate.reports.statistics import holm
from nextstate.util.errors import Unanswered
from tests.models.stub import Stub
from tests.reports import planted
from tests.reports.logs import counting, scored
from tests.reports.reading import bare, csv_lines, markdown_tables


def field(folder, **wrong):
    """Simulators on 40 rows of one game, each wrong on its first so many."""
    for name, count in wrong.items():
        rows = [("turn", "copy" if n < count else None) for n in range(40)]
        planted.run(folder / name, {"alpha": [*rows, ("look", None)]}, name)
    return folder


def test_ranks_are_real_only_after_the_correction_for_pairs(cli, tmp_path):
    runs = field(tmp_path / "runs", poor=30, good=6, best=0, twin=6)
    [ranking] = cli("compare", runs, "--json").json["rankings"]
    assert [(p["rank"], p["simulator"], p["beats"]) for p in ranking["places"]] == [
        (1, "best", [3]), (2, "good", [3]), (2, "twin", [3]), (4, "poor", []),
    ]  # fmt: skip
    lead = ranking["leads"][0]
    assert (lead["a"], lead["b"], lead["only_a"], lead["value"]) == (0, 1, 6, 6 / 40)
    assert lead["p"] == pytest.approx(binomtest(0, 6).pvalue)
    assert lead["p"] < 0.05
    assert lead["corrected_p"] == pytest.approx(3 * lead["p"])


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_a_report_opens_with_the_rows_that_all_answered(written, tmp_path):
    field(tmp_path / "runs", poor=30, best=0)
    rows = [("turn", Unanswered() if n < 20 else "copy") for n in range(40)]
    planted.run(tmp_path / "runs/half", {"alpha": [*rows, ("look", None)]}, "half")
    text = written("md", "runs")
    [(title, table), *_] = markdown_tables(text).items()
    assert title == "Ranking on world.jsonl, task full, answer diff, rules none"
    assert bare(table) == [
        ["1. best", "100.0", "100.0", "$0.0000", "2, 3"],
        ["2. poor", "50.0", "100.0", "$0.0000", "3"],
        ["3. half", "0.0", "100.0", "$0.0000", "\N{EN DASH}"],
    ]
    assert "best is significantly better than the rest." in text
    assert "Figures are % of the 20 dynamic and 1 static rows" in text
    assert "but half has only 21" in text


def test_runs_of_other_rows_are_never_ranked_together(cli, tmp_path):
    field(tmp_path / "runs", a=0, b=9)
    planted.run(tmp_path / "runs/c", {"alpha": [("turn", None)] * 40}, "c", key="shine")
    found = cli("compare", "runs", "--json").json
    assert [[p["simulator"] for p in r["places"]] for r in found["rankings"]] == [["a", "b"]]
    assert found["notes"][0].startswith("Not ranked: runs/c.")
    assert "Not ranked, as they lack these rows: c." in " ".join(cli("report", "runs").out.split())


def test_a_baseline_meets_a_study_in_each_of_its_conditions(cli, tmp_path):
    planted.run(tmp_path / "runs/study", task="tick,full", answer="state,diff")
    cli("run", "copy", "--data", "runs/world.jsonl", "--rules", "none", "--out", "runs/copy")
    rankings = cli("report", "runs", "--json").json["rankings"]
    assert [[p["condition"] for p in r["places"]] for r in rankings] == [
        ["full/state/none", "full/diff/none"], ["full/diff/none", "full/diff/none"],
    ]  # fmt: skip


def test_a_run_from_the_cache_does_not_look_free(cli):
    with Stub(lambda prompt: "{}") as stub:
        run = "run", "openai:any", "--base-url", stub.url, "--price", "10,10", "--json"
        rows = "--games", "mix-paint", "--limit"
        paid = cli(*run, *rows, 4, "--out", "first").json["conditions"][0]["usage"]["cost"]
        assert cli(*run, *rows, 4, "--out", "again", "--cache").json["reused"] == 4
    cli("run", "copy", *rows, 8, "--out", "copy")
    [ranking] = nextstate.compare("first", "again", "copy").rankings
    assert [place.cost for place in ranking.places] == pytest.approx([paid, paid, 0])
    assert paid > 0


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["rollout", "plan"])
def test_rollouts_and_plans_of_one_game_are_ranked_across_variants(cli, kind):
    flags = "--games", "lit-lightbulb" if kind == "rollout" else "sweep-floor", "--variants", 7
    for name in "copy", "oracle":
        cli(kind, name, *flags, "--out", name)
    [ranking] = cli("compare", "copy", "oracle", "--json").json["rankings"]
    assert (ranking["unit"]["name"], ranking["unit"]["count"]) == ("variants", 7)
    assert [(p["simulator"], p["beats"]) for p in ranking["places"]] == [
        ("oracle", [1]), ("copy", []),
    ]  # fmt: skip
    assert ranking["leads"][0]["p"] == pytest.approx(2 * 0.5**7)
    assert "oracle is significantly better" in cli("compare", "copy", "oracle").out


@pytest.mark.parametrize("other", [("--horizon", 4), ("--horizon", 3, "--seed", 1)])
def test_rollouts_of_other_episodes_are_refused(cli, other):
    for name, flags in ("copy", ("--horizon", 3)), ("oracle", other):
        cli("rollout", name, "--games", "boil-water", *flags, "--out", name)
    assert "nothing in common" in cli("compare", "copy", "oracle").err


@pytest.mark.parametrize("suffix", ["html", "md", "tex", "svg", "csv", "pdf", "png"])
def test_compare_writes_the_formats_of_a_report(cli, tmp_path, suffix):
    planted.run(tmp_path / "run", answer="state,diff")
    sides = "--a", "full/state/none", "--b", "full/diff/none"
    assert cli("compare", "run", "run", *sides, "--out", f"r.{suffix}").status == 0
    wanted = {"csv": b"dynamic corrected_p", "pdf": b"%PDF", "png": b"PNG"}
    assert wanted.get(suffix, b"Ranking on") in (tmp_path / f"r.{suffix}").read_bytes()


def test_the_csv_has_each_rank_and_lead(written, tmp_path):
    lines = csv_lines(written("csv", field(tmp_path / "runs", a=10, b=0)))
    found = {(x["table"], x["simulator"][0], x["measure"]): x for x in lines}
    assert found["ranking", "a", "rank"]["value"] == "2"
    assert found["leads", "b", "dynamic"]["over_rows"] == "0.25"


@pytest.mark.parametrize(("game", "unit"), [("boil-water", "start states"), ("volume", "inputs")])
def test_one_game_gets_an_answer_and_says_what_it_covers(cli, shared, game, unit):
    rows = "--data", shared / "bytesized32-sp", "--games", game, "--limit", 32
    for name in "copy", "oracle":
        cli("run", name, *rows, "--out", name)
    [pair] = cli("compare", "copy", "oracle", "--json").json["pairs"]
    assert pair["unit"]["name"] == unit
    assert pair["dynamic"]["over_rows"]["p"] < 0.05
    assert (
        pair["dynamic"]["b"]["over_rows"]["low"] > pair["dynamic"]["a"]["over_rows"]["high"] - 0.3
    )
    assert "so they hold only for" in cli("compare", "copy", "oracle").out


def test_rows_of_one_start_state_count_once(tmp_path):
    """B gains 60 rows, but they are all the rows of 3 of the 8 states."""
    base = planted.make_row("alpha", 0, "turn")
    rows = []
    for n in range(160):
        row = json.loads(base.to_json()) | {"state_id": n}
        for state in "current_state", "action_state", "tick_state":
            row[state]["taskDesc"] = str(n % 8)
        row["action_state"]["lastAction"] = f"turn {n}"
        rows.append(row)
    for name, known in ("a", "01234"), ("b", "01234567"):

        def simulator(query, known=known):
            return base.after if query.state.task_text in known else query.state

        nextstate.run(simulator, data=rows, rules="none", out=tmp_path / name)
    [pair] = nextstate.compare(tmp_path / "a", tmp_path / "b").pairs
    assert (pair.unit.count, pair.dynamic.gained) == (8, 60)
    assert pair.dynamic.over_rows.p == pytest.approx(0.25)


@pytest.mark.slow
def test_equal_simulators_are_seldom_ranked_apart(tmp_path):
    """Each episode has its own chance for each simulator. Rows as units would fail most trials."""
    dice, alarms = np.random.default_rng(0), 0
    for trial in range(12):
        for name in "abcd":
            right = dice.random((12, 10)) < dice.choice([0.05, 0.95], (12, 1))
            (tmp_path / str(trial)).mkdir(exist_ok=True)
            scored(tmp_path / f"{trial}/{name}", counting(*right.tolist()))
        [ranking] = nextstate.compare(tmp_path / str(trial)).rankings
        alarms += any(place.beats for place in ranking.places)
    assert alarms <= 1


@pytest.mark.parametrize(("games", "changing"), [(5, 5), (6, 6), (7, 7), (8, 3)])
def test_one_more_game_never_takes_a_clear_answer_away(tmp_path, games, changing):
    for name, error in ("a", None), ("b", "copy"), ("c", "copy"):
        rows = {f"g{n}": [("turn" if n < changing else "look", error)] * 4 for n in range(games)}
        planted.run(tmp_path / "runs" / name, rows, name)
    said = " ".join(repr(nextstate.compare(tmp_path / "runs")).split())
    assert "a is significantly better" in said
    assert "2a, 2b" in said


def test_a_folder_may_hold_two_data_sets_and_a_run_be_spelt_two_ways(cli, tmp_path):
    field(tmp_path / "runs", a=0, b=9)
    for name in "copy", "oracle":
        cli("run", name, "--games", "mix-paint", "--limit", 4, "--out", f"runs/{name}")
    cli("run", "copy", "--games", "boil-water", "--limit", 4, "--out", "runs/other")
    done = cli("compare", "runs", tmp_path / "runs/a", "--out", "r.html", "--json")
    assert sorted(r["data"] for r in done.json["rankings"]) == ["builtin", "world.jsonl"]


def test_a_rollout_from_the_cache_does_not_look_free(cli):
    with Stub(lambda prompt: "{}") as stub:
        model = "openai:any", "--base-url", stub.url, "--price", "10,10", "--cache"
        for out in "ab":
            cli("rollout", *model, "--games", "boil-water", "--horizon", 2, "--out", out)
    first, again = (place.cost for place in nextstate.compare("a", "b").rankings[0].places)
    assert first > 0
    assert again == pytest.approx(first)

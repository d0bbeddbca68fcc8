"""Reports and comparisons of runs on logs."""

import json
import random
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextstate
from nextstate import Step
from nextstate.core.formats.registry import get_format
from nextstate.reports.domain import OTHERS, Domain
from nextstate.reports.figures.changes import changes
from nextstate.reports.statistics import across_games
from tests.reports import logs, planted
from tests.reports.logs import counting, scored, step
from tests.reports.reading import bare, csv_lines, markdown_tables

ONLY_OF_GAMES = re.compile(
    r"\bgames?\b|paper|object|propert|GPT|F_|Table \d|Figure \d|\bverb\b|group|strict", re.I
)
NONE = "\N{EN DASH}"


def figures(folder):
    return json.loads(nextstate.report(folder).to_json())["conditions"][0]


def said(done):
    return " ".join((done.out + done.err).split())


def test_facts_by_action_predicate_and_size(written, tmp_path):
    tables = markdown_tables(written("md", scored(tmp_path / "run", logs.FACTS)))
    assert bare(tables["What became of the changes due, by predicate"]) == [
        ["at", "6", "50.0", "0.0", "16.7", "33.3", "50.0"],
        ["type", "2", "0.0", "0.0", "100.0", "0.0", "100.0"],
        ["done()", "1", "0.0", "0.0", "100.0", "0.0", "100.0"],
    ]
    assert bare(tables["Rewards and endings"]) == [
        ["reward", "1", "0.0", "100.0", "0.0", "100.0"],
        ["done", "1", "0.0", "0.0", "100.0", "100.0"],
    ]
    assert bare(tables["What was changed without cause"]) == [["at", "1"], ["reward", "1"]]
    assert bare(tables["Accuracy by action"])[0] == ["go", "3", "33.3", "0", NONE]
    assert bare(tables["Accuracy by how many things change"]) == [
        ["0", "1", "1", "0.0"],
        ["0, but a reward or an ending", "1", "1", "0.0"],
        ["2", "3", "2", "33.3"],
        ["3", "1", "1", "0.0"],
    ]


def test_games_are_counted_by_size_too(written, grid):
    tables = markdown_tables(written("md", grid, "--task", "full"))
    assert bare(tables["Accuracy by how many things change"]) == [
        ["0", "4", "4", "50.0"],
        ["1", "4", "4", "75.0"],
        ["2", "5", "5", "40.0"],
        ["3", "2", "2", "50.0"],
    ]


@pytest.mark.parametrize(
    ("before", "true", "predicted", "expected"),
    [
        ({"a": None}, {"a": {"b": 1}}, {"a": {"b": 2}}, {"/a": "wrong"}),
        ({"a": {"b": 1}}, {"a": {"b": 2}}, {"a": 0}, {"/a/b": "wrong", "/a": "undue"}),
        ({"id": 10**9}, {"id": 10**9 + 1}, {"id": 10**9 + 2}, {"/id": "wrong"}),
        ({"a": 1}, {}, {"a": 2}, {"/a": "wrong"}),
        ({"1": 5, "2": 5}, {}, {"2": 5}, {"/1": "right", "/2": "unaltered"}),
        ([1, 2, 3], [1], [1, 3], {"/1": "right", "/2": "unaltered"}),
        ([1, 2], [1], [1, 9, 2], {"/1": "unaltered"}),
        (1, {"a": 1}, {"a": 2}, {"/": "wrong"}),
    ],
)
def test_what_became_of_a_json_path(before, true, predicted, expected):
    found = changes(get_format("json"), "full", *map(Step, (before, true, predicted)))
    assert {change.name: change.outcome for change in reversed(found)} == expected


VALUES = st.recursive(
    st.sampled_from([None, 0, 1, True]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["", "a", "0", "~/"]), inner)
    ),
    max_leaves=8,
)


@pytest.mark.parametrize("name", ["json", "json:a"])
@given(before=VALUES, true=VALUES, predicted=VALUES)
def test_fates_agree_with_the_verdict_and_a_copy_alters_nothing(name, before, true, predicted):
    shape, (before, true, predicted) = get_format(name), map(Step, (before, true, predicted))
    fates = {change.outcome for change in changes(shape, "full", before, true, predicted)}
    assert (fates <= {"right"}) == (not shape.differences("full", true, predicted))
    assert {c.outcome for c in changes(shape, "full", before, true, before)} <= {"unaltered"}


@pytest.mark.parametrize("rows", ["FACTS", "JSON", "TEXT"])
def test_nothing_of_games_or_the_paper_is_shown(cli, written, tmp_path, rows):
    run = scored(tmp_path / "run", getattr(logs, rows))
    drawn = " ".join(
        node.text
        for node in ElementTree.fromstring(written("svg", run)).iter()
        if node.tag.endswith("text")
    )
    shown = cli("report", run, "--details").out, written("md", run), written("tex", run), drawn
    for text in *shown, cli("compare", "run", "run").out:
        assert "episodes" in text
        assert not ONLY_OF_GAMES.findall(text)
    lines = csv_lines(written("csv", run))
    assert not [line for line in lines if line["verdict"] == "paper" or line["mean_over_games"]]
    assert {line["unit"] for line in lines if line["table"] == "accuracy"} == {"episodes"}
    for command in ("report", run), ("compare", run, run):
        done = cli(*command, "--verdict", "paper")
        assert done.status == 2
        assert "has no paper verdict" in said(done)


def test_games_and_a_log_of_the_same_name_keep_their_own_tables(written, grid, tmp_path):
    run = scored(tmp_path / "run", logs.FACTS, name="world")
    both = written("md", grid, run)
    for alone in written("md", grid), written("md", run):
        for part in re.split(r"\n#+ ", alone)[1:]:
            assert part.startswith("No prediction") or part.partition("\n")[2] in both


@pytest.mark.slow
def test_thousands_of_names_are_pooled(written, tmp_path):
    keys = [f"k{n % 30}_{n // 30}" for n in range(2000)] + ["usual"] * 5
    rows = [
        step(
            n, {key: n}, key, {key: -1}, n % 4 == 0 or {"state": {key: n, f"{key}x": 1}}, world=key
        )
        for n, key in enumerate(keys)
    ]
    found = figures(run := scored(tmp_path / "run", rows))["breakdown"]
    for field in "by_game", "by_verb":
        assert (len(found[field]), found["pooled"][field]) == (
            Domain.most_names,
            2001 - Domain.most_names + 1,
        )
        assert found[field]["usual"]["dynamic"]["n"] == 5
        assert sum(each["dynamic"]["count"] for each in found[field].values()) == 502
    assert sum(each["due"] for each in found["properties"].values()) == 2005
    assert sum(found["undue_changes"].values()) == 2005 - 502
    tables = markdown_tables(written("md", run))
    assert max(map(len, tables.values())) == Domain.most_names + 1
    assert tables["Accuracy by action"][-1][0] == OTHERS


def test_text_has_word_f1_and_the_commonest_reply(written, tmp_path):
    text = written("md", run := scored(tmp_path / "run", logs.TEXT))
    tables = markdown_tables(text)
    assert bare(tables["Accuracy on log.jsonl (task full, answer state, rules unknown)"]) == [
        ["run.answers", "3", "33.3", "1", "0.0", "55.6", "50.0"],  # F1s of 1, 2/3 and 0.
        ["copy baseline", "3", "0.0", "1", "100.0", "0.0", "100.0"],
        ["most common reply", "3", "66.7", "1", "100.0", "66.7", "100.0"],
    ]
    assert "taken from the judged rows" in text
    assert [*tables][1:] == ["The most common mistakes", "Accuracy by action"]
    assert figures(run)["commonest"]["replies"] == {"log": "No way."}
    scores = [line for line in csv_lines(written("csv", run)) if line["measure"] == "word_f1"]
    assert float(scores[0]["over_rows"]) == pytest.approx(5 / 9)


def test_each_world_of_a_file_has_its_own_shape_and_commonest_reply(tmp_path):
    other = [row | {"next_observation": "Yes.", "episode": n} for n, row in enumerate(logs.TEXT)]
    worlds = {"a": logs.TEXT, "b": other, "c": logs.FACTS, "d": logs.JSON}
    rows = [row | {"world": name} for name, own in worlds.items() for row in own]
    found = figures(scored(tmp_path / "run", rows))
    assert found["commonest"]["replies"] == {"a": "No way.", "b": "Yes."}
    assert [found["commonest"]["strict"]["all"][key] for key in ("n", "count")] == [8, 7]
    assert (found["unit"]["name"], found["unit"]["count"]) == ("starts", 2 + 3 + 3 + 2)
    assert found["strict"]["all"]["games"] == 4
    assert found["breakdown"]["part"] == "predicate or path"


def test_a_random_world_gets_its_best_possible_score(cli, tmp_path):
    rows = [
        step(n, {"die": 0}, "roll", {"die": face}, False) for n, face in enumerate([1, 1, 2, 0])
    ]
    rows += [step(9, {"die": 5}, "roll", {"die": 6}, False)]
    run = scored(tmp_path / "run", rows)
    assert "more than 60.0% of the rows, or 75.0% of the dynamic ones" in said(cli("report", run))
    top = cli("report", run, "--json").json["conditions"][0]["ceiling"]
    assert (top["rows"], top["conflicting"], top["best"]) == (5, 4, 3)
    answers = run / "answers.jsonl"
    answers.write_text("".join(answers.read_text().splitlines(keepends=True)[:2]))
    assert "equal inputs" not in said(cli("report", run))  # The answered rows agree.


def test_intervals_are_across_units(tmp_path):
    found = figures(scored(tmp_path / "run", counting(*[[True] * 30, [False] * 30] * 4)))
    expected = across_games([(30, 30), (30, 0)] * 4).over_rows
    parts = found["breakdown"]
    for rate in (
        found["strict"]["dynamic"],
        parts["by_game"]["log"]["dynamic"],
        parts["by_verb"]["up"]["dynamic"],
        parts["by_changes"]["1"]["dynamic"],
        parts["properties"]["/n"]["errors"],
    ):
        assert (rate["n"], rate["units"], rate["games"]) == (240, 8, 1)
        assert (rate["over_rows"]["low"], rate["over_rows"]["high"]) == (
            expected.low,
            expected.high,
        )


def test_one_long_episode_is_cut_into_blocks(cli, tmp_path):
    scored(tmp_path / "a", counting(([True] * 40 + [False] * 40) * 16))
    scored(tmp_path / "b", counting([True] * 1280))
    low = across_games([(40, 40), (40, 0)] * 16).over_rows.low
    assert figures(tmp_path / "a")["strict"]["dynamic"]["over_rows"]["low"] == low
    assert "across 32 blocks of up to 40 rows" in said(cli("report", "a"))
    compared = said(cli("compare", "a", "b"))
    assert "B is significantly better" in compared
    assert "hold only for more steps" in compared


def test_blocks_follow_the_steps_and_grow_until_they_differ_from_their_neighbours(tmp_path):
    rows = counting([True] * 1280)
    random.Random(0).shuffle(rows)
    scored(tmp_path / "unused", rows)
    run = nextstate.run(
        lambda query: Step({"n": min(query.state["n"] + 1, 640)}),
        data=tmp_path / "log.jsonl",
        out=tmp_path / "run",
    )
    assert figures(run)["unit"] == {"name": "stretches", "count": 4, "rows": 320}


@pytest.mark.parametrize(
    ("a", "b", "finding"),
    [
        ([[False] * 5] * 30, [[True] * 5] * 30, "B is significantly better"),
        (
            [[False] * 200] + [[True] * 5] * 29,
            [[True] * 200] + [[True] * 5] * 29,
            "could be chance",
        ),
        ([[False] * 100] * 3, [[True] * 100] * 3, "B is significantly better"),
        ([[False] * 32], [[True] * 32], "B is significantly better"),
        ([[False] * 100, [True] * 100], [[True] * 100] * 2, "Too few blocks"),
        ([[True]] * 300, [[False]] * 6 + [[True]] * 294, "A is significantly better"),
        ([[True]] * 300, [[False]] * 5 + [[True]] * 295, "could be chance"),
    ],
)
def test_compare_on_one_world(cli, tmp_path, a, b, finding):
    scored(tmp_path / "a", counting(*a))
    scored(tmp_path / "b", counting(*b))
    assert finding in said(cli("compare", "a", "b"))


def test_compare_pairs_a_sample_with_the_whole_and_spells_actions(cli, tmp_path):
    scored(tmp_path / "b", [row | {"answer": True} for row in logs.JSON])
    cli("run", "copy", "--data", "log.jsonl", "--limit", 1, "--out", "a")
    (pair,) = cli("compare", "a", "b", "--json").json["pairs"]
    assert (pair["rows"], pair["mismatched"], pair["b"]["unpaired"]) == (1, 0, 1)
    (flip,) = pair["flipped"]
    assert json.loads(flip["action"]) == logs.JSON[flip["state_id"]]["action"]


def test_compare_leaves_out_what_was_judged_otherwise(cli, tmp_path):
    rows = [row | {"world": "lists", "state": row["state"] | {"bag": []}} for row in logs.JSON]
    for name, flags in ("a", {}), ("b", {"unordered": "bag"}):
        scored(tmp_path / name, rows, **flags)
        scored(tmp_path / f"{name}2", rows + [row | {"world": "f"} for row in logs.FACTS], **flags)
    cause = "A judged lists in the shape json and B in the shape json:bag"
    done = cli("compare", "a", "b")
    assert (done.status, cause in said(done)) == (2, True)
    found = cli("compare", "a2", "b2", "--json").json
    assert (found["pairs"][0]["rows"], found["pairs"][0]["unlike"]) == (6, 2)
    assert cause in found["notes"][0]
    assert "different --shape or --unordered" in said(cli("report", "a", "b"))


def test_compare_names_what_keeps_two_logs_apart(cli, tmp_path):
    scored(tmp_path / "a", counting([True]))
    scored(tmp_path / "b", counting([True]), name="renamed")
    scored(tmp_path / "c", counting([True], reward=1))
    assert "Their worlds differ: log against renamed" in said(cli("compare", "a", "b"))
    assert "different data" in said(cli("compare", "a", "c"))
    planted.run(tmp_path / "d", {"log": [("turn", None)]})
    assert "B in the shape objects" in said(cli("compare", "a", "d"))


def test_a_run_without_answers_has_a_report(cli, written, tmp_path):
    run = scored(tmp_path / "run", logs.TEXT)
    (run / "answers.jsonl").write_text("")
    assert "4 of 4 answers are missing" in said(cli("report", run, "--details"))
    assert all("missing" in written(suffix, run) for suffix in ("html", "csv"))


@pytest.mark.parametrize("name", ["pddl-ferry-test", "minigrid-doorkey-test", "textworld-test"])
def test_copy_on_a_recorded_log_leaves_every_change_unaltered(shared, tmp_path, name):
    data, run = shared / "worlds" / f"{name}.jsonl.xz", tmp_path / "run"
    summary = nextstate.run("copy", data=data, out=run, progress=False).conditions[0]
    found = figures(run)
    parts = found["breakdown"]
    assert all(fates["unaltered"] == fates["due"] for fates in parts["properties"].values())
    assert parts["properties"] and not parts["undue_changes"]
    assert sum(r["dynamic"]["n"] for r in parts["by_changes"].values()) == summary.strict.dynamic.n
    assert found["unit"]["count"] == len({row.episode for row in nextstate.load_rows(data)})
    assert found["ceiling"]["best"] == summary.rows

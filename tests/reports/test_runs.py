"""Reports of the runs that people really have: partial, unfinished, mixed, paid for, damaged."""

import json
import shlex
import shutil
import subprocess
import sys

import pytest

import nextstate
from nextstate.bytesized32.reports.tables import published
from nextstate.models.base import Reply, Usage
from nextstate.util.errors import Unanswered
from tests.models.stub import Stub, error
from tests.reports import planted
from tests.reports.reading import bare, csv_lines, markdown_tables

PERFECT = {game: [(verb, None) for verb, _ in rows] for game, rows in planted.ERRORS.items()}
TINY = ("--games", "boil-water,mix-paint", "--limit", 4)


def words(text):
    return " ".join(text.split())


def test_a_tiny_sample_of_several_simulators_is_short_and_fits(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    errors = {"alpha": [("turn", None), ("look", None)], "beta": [("take", "copy"), ("look", None)]}
    name = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"
    planted.run(tmp_path / "runs/a", errors, name)
    planted.run(tmp_path / "runs/b", {g: [(v, None) for v, _ in errors[g]] for g in errors}, "b")
    _note, *lines = cli("report", "runs").out.strip().splitlines()
    assert len(lines) <= 33
    assert max(map(len, lines)) <= 80
    assert [[word for word in line.split() if word[0] != "("] for line in lines[-3:]] == [
        [name, "50.0", "100.0"],
        ["b", "100.0", "100.0"],
        ["copy", "baseline", "0.0", "100.0"],
    ]
    assert "Dynamic rows: 2. Static rows: 2." in " ".join(" ".join(lines).split())


def test_the_whole_grid_fits_80_columns_with_no_figure_cut(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    planted.run(tmp_path / "run", task="full,action,tick", answer="state,diff")
    short, long = cli("report", "run").out, cli("report", "run", "--details").out
    assert "this run 53.3 53.3 55.6 55.6 50.0 50.0" in words(short)
    assert max(map(len, long.splitlines()[1:])) <= 80
    assert "…" not in long
    assert "by verb" in long
    assert "by verb" not in short


def test_answers_without_a_prediction_are_counted_apart(written, tmp_path):
    endings = ["complete", *["refused"] * 2, *["cut_off"] * 3, *["too_long"] * 4]
    rows = [("turn", Reply("{", ending)) for ending in endings]
    planted.run(tmp_path / "run", {"alpha": [*rows, ("turn", None), ("turn", Unanswered("down"))]})
    text = written("md", "run")
    found = markdown_tables(text)
    assert dict(zip(*found["No prediction"], strict=True)) == {
        "asked": "12", "unreadable": "1", "refused": "2", "cut off": "3", "too long": "4",
        "unanswered": "1",
    }  # fmt: skip
    title = "Accuracy on a part of world.jsonl (task full, answer diff, rules none)"
    assert bare(found[title])[0][1:3] == ["11", "9.1"]
    assert "Unfinished: 1 of 12 answers are missing" in text


@pytest.mark.parametrize("suffix", ["html", "md", "csv", "tex"])
def test_a_run_without_any_answer_says_so(written, grid, tmp_path, suffix):
    shutil.copytree(grid, tmp_path / "run")
    (tmp_path / "run/answers.jsonl").write_text('{"game": "alp')
    assert "60 of 60 answers are missing" in written(suffix, "run")


def test_runs_of_one_name_are_told_apart_and_other_data_gets_other_tables(cli, written, tmp_path):
    planted.run(tmp_path / "runs/old/run")
    planted.run(tmp_path / "runs/new/run", PERFECT)
    cli("run", "copy", *TINY, "--out", "runs/tiny")
    found = markdown_tables(written("md", "runs", "runs/old/run"))
    assert [
        line[:3]
        for line in bare(found["Accuracy on world.jsonl (task full, answer diff, rules none)"])
    ] == [
        ["planted [new/run]", "11", "100.0"],
        ["planted [old/run]", "11", "54.5"],
        ["copy baseline", "11", "0.0"],
    ]
    assert len(found["Accuracy on a part of builtin (task full, answer diff, rules builtin)"]) == 2


def test_runs_on_different_files_of_one_name_are_not_shown_as_alike(cli, tmp_path):
    planted.run(tmp_path / "one/run", name="first")
    planted.run(tmp_path / "two/run", name="second", key="shine")
    assert "do not all hold the same rows" in words(cli("report", "one", "two").out)
    planted.run(tmp_path / "three/run", name="third", task="full,tick")
    assert "same rows" not in words(cli("report", "one", "three").out)


def test_generated_rules_among_the_runs_do_not_stop_a_report(cli, tmp_path):
    planted.run(tmp_path / "runs/a")
    with Stub(lambda _: "The rule.") as stub:
        flags = ("--games", "mix-paint", "--base-url", stub.url, "--out", "runs/rules")
        assert cli("rules", "generate", "openai:any", *flags).status == 0
    text = words(cli("report", "runs").out)
    assert "planted 11 54.5" in text
    assert "has no figures to show" in text


def test_table_2_has_no_empty_line(written, tmp_path):
    planted.run(tmp_path / "run", {"alpha": [("turn", None)]}, task="action,tick")
    found = markdown_tables(written("md", "run", "--task", "action"))
    assert [
        line[2:] for line in bare(found["Table 2: the next state, planted on world.jsonl"])
    ] == [
        ["this run", "100.0"],
        ["copy baseline", "0.0"],
    ]


def test_some_builtin_games_are_a_part(cli):
    cli("run", "copy", "--games", "mix-paint", "--out", "run")
    assert "Accuracy on a part of builtin" in cli("report", "run").out


def test_tokens_cost_and_what_the_server_rejected_are_shown(cli, written):
    def fault(request):
        return (
            error(400, "Unsupported parameter: 'temperature'")
            if "temperature" in request.body
            else None
        )

    with Stub(lambda _: '{"modified": []}', fault=fault) as stub:
        paid = ("--base-url", stub.url, "--price", "1000,2000", "--out", "run", "--json")
        usage = cli("run", "openai:any", *TINY, *paid).json["conditions"][0]["usage"]
    cost = (usage["input_tokens"] + 2 * usage["output_tokens"]) / 1000
    text = written("md", "run")
    header, line = markdown_tables(text)["Tokens and cost"]
    shown = dict(zip(header, line, strict=True))
    assert (shown["input"], shown["cost"]) == (f"{usage['input_tokens']:,}", f"${cost:,.4f}")
    assert "The server rejected temperature" in text


def test_an_unknown_price_is_not_zero(cli, tmp_path):
    reply = Reply("{}", usage=Usage(1200, 200, 30, cost=None))
    planted.run(tmp_path / "run", {"alpha": [("look", reply)] * 2})
    assert "planted 2,400 400 60 unknown" in words(cli("report", "run").out)


def test_our_copy_of_the_published_figures_is_the_reference(shared):
    paper = json.loads((shared / "paper-results.json").read_text())
    for rules, kinds in paper["table_2"].items():
        for task in ("full", "action", "tick"):
            for form in ("state", "diff"):
                cells = {kind: tasks[task][form] / 100 for kind, tasks in kinds.items() if tasks}
                assert published(task, form, rules) == pytest.approx(cells)
    for rules, share in paper["table_3"].items():
        expected = {"all": share / 100} if share else {}
        assert published("score", "diff", rules) == pytest.approx(expected)


@pytest.mark.slow
def test_gpt_4_stands_only_beside_all_official_rows_under_the_paper_verdict(
    cli, written, shared, tmp_path
):
    flags = ("--data", shared / "bytesized32-sp", "--task", "tick,score", "--rules", "llm")
    cli("run", "copy", *flags, "--out", "whole")
    found = markdown_tables(written("md", "whole"))
    assert "GPT-4" not in str(found["Table 2: the next state, copy on official"])
    beside = found["Table 2: the next state, copy on official, beside GPT-4"]
    assert [line[3] for line in beside if "GPT-4" in line[2]] == ["49.7", "\N{EN DASH}"]
    assert found["Table 3: game progress, copy on official, beside GPT-4"][2][-1] == "92.1"

    answers = tmp_path / "whole/answers.jsonl"
    answers.write_text(answers.read_text().split("\n", 1)[1])
    lines = csv_lines(written("csv", "whole", "--verdict", "paper"))
    assert [line["task"] for line in lines if line["table"] == "published"] == ["score"]

    cli("run", "copy", *flags, "--limit", 10, "--out", "part")
    text = words(cli("report", "part", "--verdict", "paper").out)
    assert "Covers only 10 of the 2,954 rows" in text
    assert "published figures are left out" in text
    assert "GPT-4, published" not in text


def test_other_rows_get_no_published_figures(written, grid):
    assert "GPT-4" not in written("md", grid, "--verdict", "paper")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere"], "nowhere does not exist"),
        (["run/manifest.json"], "is a file"),
        (["empty"], "empty holds no run"),
        (["run", "--out", "run/answers.jsonl"], "Cannot tell the format"),
        (["run", "--verdict", "papr"], "Did you mean 'paper'?"),
        (["run", "--task", "tik"], "Did you mean 'tick'?"),
        (["run", "--out", "folder.html"], "it is a folder"),
    ],
)
def test_bad_usage_names_its_cause(cli, grid, tmp_path, arguments, cause):
    shutil.copytree(grid, tmp_path / "run")
    for name in ("empty", "folder.html"):
        (tmp_path / name).mkdir()
    done = cli("report", *arguments)
    assert (done.status, done.out) == (2, "")
    assert cause in done.err


def test_a_damaged_run_is_named_and_the_old_report_kept(cli, grid, tmp_path):
    shutil.copytree(grid, tmp_path / "run")
    answers = tmp_path / "run/answers.jsonl"
    answers.write_text("oops\n" + answers.read_text())
    (tmp_path / "old.html").write_text("old")
    done = cli("report", "run", "--out", "old.html")
    assert done.status == 2
    assert "answers.jsonl, line 1" in done.err
    assert (tmp_path / "old.html").read_text() == "old"


def test_runs_on_many_logs_are_not_all_open_at_once(tmp_path):
    for number in range(80):
        log = [{"state": {"x": number}, "action": "add", "next_state": {"x": number + 1}}]
        nextstate.run("copy", data=log, out=tmp_path / str(number), progress=False)
    command = "ulimit -n 64 && exec " + shlex.join([sys.executable, "-m", "nextstate", "report"])
    shown = subprocess.run(f"{command} . --json", shell=True, cwd=tmp_path, capture_output=True)
    assert len(json.loads(shown.stdout)["conditions"]) == 80

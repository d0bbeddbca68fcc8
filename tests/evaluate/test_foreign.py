import json

import pytest

from nextstate.data.rows import read_rows
from nextstate.evaluate.stored import StoredRun
from nextstate.simulators.llm.prompts import right_answer
from tests.samples import rows_file
from tests.saving import SAVED_AS, save

WRONG = 3


@pytest.fixture
def rows(tmp_path):
    return rows_file(tmp_path)


@pytest.fixture
def answers(rows):
    """The first few are unreadable, and the rest are right."""
    return [
        {
            "game": row.game,
            "state_id": row.state_id,
            "response": "Je ne sais pas… 🙂" if n < WRONG else right_answer(row, "full", "state"),
        }
        for n, row in enumerate(read_rows(rows))
    ]


@pytest.fixture
def score(cli, rows, tmp_path):
    def run(answers, *flags, form=None):
        path = save(tmp_path / "answers.jsonl", answers, form)
        return cli("score", path, "--data", rows, "--answer", "state", "--json", *flags)

    return run


def tally(result):
    (figures,) = result.json["conditions"]
    right = sum(figures["strict"][kind]["correct"] for kind in ("dynamic", "static"))
    return figures["rows"], right, figures["unreadable"]


@pytest.mark.parametrize("form", SAVED_AS)
def test_answers_and_rows_as_people_save_them_score_like_clean_ones(score, answers, rows, form):
    clean = score(answers)
    assert tally(clean) == (16, 16 - WRONG, WRONG)
    save(rows, [json.loads(line) for line in rows.read_text().splitlines()], form)
    assert score(answers, form=form) == clean


@pytest.mark.parametrize("spell", [str, float, " {} ".format, "{}.0".format, "{:03}".format])
def test_an_id_finds_its_row_however_it_is_written(score, answers, spell):
    respelt = [answer | {"state_id": spell(answer["state_id"])} for answer in answers]
    assert score(respelt) == score(answers)


@pytest.mark.parametrize("bad", [1.5, "twelve", True, None])
def test_an_id_that_is_no_whole_number_is_refused_with_its_line(score, answers, bad):
    result = score([answers[0], answers[1] | {"state_id": bad}])
    assert result.status == 2
    assert "line 2" in result.err and "state_id" in result.err


def test_answers_for_unknown_rows_are_named_and_nothing_is_written(score, answers, tmp_path):
    strays = [answers[0] | {"state_id": "999"}, answers[0] | {"game": "boil water"}]
    result = score([*answers, *strays], "--out", "run", "--verdicts", "verdicts.jsonl")
    assert (result.status, result.out) == (2, "")
    assert "boil-water 999 (line 17), boil water 0 (line 18)" in result.err
    assert not (tmp_path / "run").exists() and not (tmp_path / "verdicts.jsonl").exists()


def test_answers_that_a_flag_leaves_out_are_counted_aloud(score, answers):
    result = score(answers, "--games", "mix-paint")
    assert tally(result) == (6, 6, 0)
    assert "10 answers are for rows that --games or --limit leave out" in result.err


def test_a_row_may_be_answered_twice_and_verdicts_keep_the_order(score, answers, tmp_path):
    twice = [answers[5], answers[0], answers[5] | {"response": None}]
    assert tally(score(twice, "--verdicts", "verdicts.jsonl")) == (3, 1, 2)
    lines = map(json.loads, (tmp_path / "verdicts.jsonl").read_text().splitlines())
    assert [(v["state_id"], v["strict"]) for v in lines] == [(5, True), (0, False), (5, False)]
    assert "also answered on line 1" in score(twice, "--out", "run").err


def test_an_answer_that_a_script_has_already_parsed_is_judged(score, answers):
    parsed = [answer | {"response": json.loads(answer["response"])} for answer in answers[WRONG:]]
    assert tally(score(parsed)) == (13, 13, 0)


def authors_results(answers):
    return [
        {
            "game": answer["game"],
            "state_id": answer["state_id"],
            "prompt": "You are a simulator.\n" * 50,
            "gold_state": {"game_state": []},
            "predicted_state_raw": answer["response"],
            "num_errors": 0,
            "model": "gpt-4-0125-preview",
        }
        for answer in answers
    ]


def test_the_authors_results_become_an_ordinary_run(score, cli, answers, tmp_path):
    results = authors_results(answers[:12])
    scored = score(results, "--rules", "human", "--out", "old")
    assert tally(scored) == (12, 12 - WRONG, WRONG)
    assert StoredRun(tmp_path / "old").about.simulator == "gpt-4-0125-preview"
    assert score(results, "--rules", "human", "--out", "old") == scored
    assert cli("score", "old", "--json").json["conditions"] == scored.json["conditions"]
    assert cli("report", "old", "--out", "old.md").status == 0
    assert "gpt-4-0125-preview" in (tmp_path / "old.md").read_text().replace("\\", "")


def test_what_pythons_json_writes_beyond_the_standard_is_read(cli, answers, rows, tmp_path):
    results = authors_results(answers)
    results[0]["predicted_state_raw"] = "cut inside an emoji \ud83d"
    results[5]["num_errors"] = float("nan")
    results[1]["predicted_state_raw"] = float("nan")  # An empty cell, after a trip through pandas.
    (tmp_path / "results.jsonl").write_text("\n".join(map(json.dumps, results)))
    flags = ("--data", rows, "--answer", "state", "--out", "old", "--json")
    assert tally(cli("score", "results.jsonl", *flags)) == (16, 16 - WRONG, WRONG)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no answers"),
        ('{"game": "mix-paint", "state_id": 0}', "line 1: the answer has neither `response`"),
        ('\n{"game": "mix-paint", "state_id": 0, "resp', "line 2"),
    ],
)
def test_a_bad_file_is_refused_with_the_place(cli, rows, tmp_path, content, message):
    (tmp_path / "bad.jsonl").write_text(content)
    result = cli("score", "bad.jsonl", "--data", rows)
    assert result.status == 2 and message in result.err

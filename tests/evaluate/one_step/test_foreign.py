import json
from contextlib import suppress
from pathlib import Path

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextstate.evaluate.one_step import records
from nextstate.evaluate.one_step.foreign.lines import Flags, Line, LineResolver
from nextstate.evaluate.one_step.foreign.responses import read_line
from nextstate.evaluate.one_step.stored import StoredRun
from nextstate.models.remote.errors import RequestError
from tests.samples import read_rows, right_answer, rows_file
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


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def verdicts_only(result):
    return [c | {"simulator": None, "usage": None} for c in result.json["conditions"]]


def test_a_runs_answers_are_judged_as_they_were_made(cli, rows, monkeypatch):
    grid = ("--task", "tick,score", "--answer", "diff,state", "--rules", "builtin,none")
    ran = cli("run", "oracle", "--data", rows, *grid, "--limit", 6, "--out", "run", "--json")
    judged, judge = [], records.judge_answer
    monkeypatch.setattr(records, "judge_answer", lambda *what: judged.append(1) or judge(*what))
    scored = cli("score", "run/answers.jsonl", "--data", rows, "--out", "again", "--json")
    assert verdicts_only(scored) == verdicts_only(ran)
    assert len(judged) == 8 * 6
    assert verdicts_only(cli("score", "again", "--json")) == verdicts_only(ran)
    assert cli("report", "again", "--out", "again.md").status == 0
    for flag, cause in [("--task=tick", "--task is tick"), ("--rules=mine", "would pool")]:
        refused = cli("score", "run/answers.jsonl", "--data", rows, flag)
        assert refused.status == 2 and cause in refused.err


def test_a_lines_ending_and_reasoning_are_kept(score, answers):
    ended = [answers[5] | {"ending": "cut_off", "reasoning": "Hm."}, answers[6] | {"ending": "sad"}]
    assert score(ended, "--out", "run").status == 0
    kept = [(line["ending"], line["reasoning"]) for line in lines_of("run/answers.jsonl")]
    assert kept == [("cut_off", "Hm."), ("complete", "")]


def test_keys_that_hold_something_else_are_ignored(score, answers):
    theirs = {"task": "Boil the water.", "answer": {"gold": 1}, "rules": "Stoves heat.", "error": 0}
    assert score([answer | theirs for answer in answers]) == score(answers)
    assert "'F_env', which is none of" in score([answers[0] | {"task": "F_env"}]).err


@pytest.mark.parametrize("chat", [[], ["--chat"]])
def test_exported_pairs_are_judged_on_the_response_added_to_them(cli, rows, tmp_path, chat):
    cli("data", "export", rows, "--task", "tick", "--answer", "state", *chat, "--out", "p.jsonl")
    pairs = lines_of("p.jsonl")
    for pair in pairs[1:]:
        pair["response"] = pair.get("completion") or pair["messages"]
    pairs[0]["response"] = None
    scored = cli("score", save(tmp_path / "p.jsonl", pairs), "--data", rows, "--json")
    assert tally(scored) == (16, 15, 1)


def test_a_null_response_does_not_hide_the_authors_key(score, answers):
    results = [result | {"response": None} for result in authors_results(answers)]
    assert tally(score(results)) == (16, 16 - WRONG, WRONG)


DRAFT = '{"game_state": []}'


def chat(text, finish="stop"):
    message = {"role": "assistant", "content": text, "refusal": None}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return {"id": "1", "object": "chat.completion", "model": "m", "choices": [choice]}


def legacy(text, finish="stop"):
    return {"object": "text_completion", "choices": [{"text": text, "finish_reason": finish}]}


def claude(text, finish="end_turn"):
    blocks = [{"type": "thinking", "thinking": DRAFT}, {"type": "text", "text": text}]
    return {"type": "message", "role": "assistant", "content": blocks, "stop_reason": finish}


def responses(text, reason=None):
    said = {"type": "output_text", "text": text}
    return {
        "object": "response",
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "error": None,
        "text": {"format": {"type": "text"}},
        "output": [
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": DRAFT}]},
            {"type": "message", "role": "assistant", "content": [said]},
        ],
    }


WRAPPED = {
    "one text": (lambda text: [text], "complete"),
    "blocks": (lambda text: claude(text)["content"], "complete"),
    "message": (lambda text: {"role": "assistant", "content": text}, "complete"),
    "messages": (lambda text: [{"role": "user", "content": DRAFT}, claude(text)], "complete"),
    "chat": (chat, "complete"),
    "chat as text": (lambda text: json.dumps(chat(text)), "complete"),
    "choices": (lambda text: chat(text, "length")["choices"], "cut_off"),
    "chat, cut": (lambda text: chat(text, "length"), "cut_off"),
    "chat, filtered": (lambda text: chat(text, "content_filter"), "refused"),
    "legacy": (legacy, "complete"),
    "legacy, cut": (lambda text: legacy(text, "length"), "cut_off"),
    "claude": (claude, "complete"),
    "claude, cut": (lambda text: claude(text, "max_tokens"), "cut_off"),
    "responses": (responses, "complete"),
    "responses, cut": (lambda text: responses(text, "max_output_tokens"), "cut_off"),
    "output items": (lambda text: responses(text)["output"], "complete"),
}


@pytest.mark.parametrize("form", WRAPPED)
def test_a_wrapped_response_is_judged_on_its_text_and_finish_reason(score, answers, form):
    wrap, ending = WRAPPED[form]
    text = answers[5]["response"]
    assert score([answers[5] | {"response": wrap(text)}], "--out", "run").status == 0
    (record,) = lines_of("run/answers.jsonl")
    assert (record["ending"], record["response"]) == (ending, text)


@pytest.mark.parametrize(
    ("key", "cut"), [("finish_reason", "length"), ("stop_reason", "max_tokens")]
)
def test_a_finish_reason_beside_the_text_counts(score, answers, key, cut):
    assert score([answers[0] | {key: cut}]).json["conditions"][0]["cut_off"] == 1


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        ([DRAFT, DRAFT], "2 samples"),
        ([claude(DRAFT)] * 2, "2 samples"),
        ({"choices": chat(DRAFT)["choices"] * 3}, "3 samples"),
        ([{"role": "user", "content": DRAFT}], "not the assistant"),
        ([{"type": "tool_use", "input": {}}], "tool_use"),
        ({"candidates": [{"content": {"parts": [{"text": DRAFT}]}}]}, "not an answer"),
        ("ChatCompletion(id='1', choices=[])", "model_dump"),
    ],
)
def test_a_response_that_is_not_one_text_is_refused(score, answers, response, cause):
    result = score([answers[0], answers[1] | {"response": response}])
    assert result.status == 2 and "line 2" in result.err and cause in result.err


def test_an_odd_shape_among_parsed_answers_is_the_models_mistake(score, answers):
    parsed = answers[5] | {"response": json.loads(answers[5]["response"])}
    assert tally(score([parsed, answers[6] | {"response": {"state": "hot"}}])) == (2, 1, 1)


RESPONSE_KEYS = [
    "choices",
    "message",
    "role",
    "content",
    "type",
    "text",
    "output",
    "status",
    "error",
]


@given(
    st.recursive(
        st.none() | st.integers() | st.sampled_from(["", "assistant", "message", "text", "stop"]),
        lambda inner: (
            st.lists(inner, max_size=2)
            | st.dictionaries(st.sampled_from(RESPONSE_KEYS), inner, max_size=4)
        ),
    )
)
def test_any_response_is_read_as_text_or_refused(response):
    with suppress(RequestError, ValueError):
        assert isinstance(read_line(Line("game", 0, response=response)).text, str)


@pytest.mark.parametrize(
    "failure",
    [
        {"error": "Connection reset"},
        {"response": None, "error": {"message": "Rate limit reached", "code": 429}},
        {"response": "", "status": "failed"},
        {"response": "", "status": "RATE_LIMITED"},
        {"response": None, "error": True},
        {"response": None, "status_code": 503},
        {"response": {"error": {"message": "Overloaded"}}},
        {"response": chat("", "insufficient_system_resource")},
    ],
)
def test_a_failed_request_is_in_no_figure(score, answers, failure):
    failed = {"game": "boil-water", "state_id": 0} | failure
    result = score([answers[5], failed], "--out", "run", "--verdicts", "verdicts.jsonl")
    (figures,) = result.json["conditions"]
    n = sum(figures["strict"][kind]["n"] for kind in ("dynamic", "static"))
    assert (result.status, figures["rows"], figures["failed"], n) == (0, 2, 1, 1)
    assert "line 2" in result.err and len(lines_of("verdicts.jsonl")) == 1


def test_a_retry_takes_the_place_of_its_failure_in_a_run_folder(score, answers):
    tries = [answers[5] | {"response": None, "error": "timeout"}, answers[5] | {"error": None}]
    assert tally(score(tries, "--out", "run")) == (1, 1, 0)


def batch_line(provider, custom_id, text=None, error=None):
    if provider == "openai":
        body = {"error": {"message": error}} if error else chat(text)
        response = {"status_code": 400 if error else 200, "body": body}
        return {"custom_id": custom_id, "response": response, "error": None}
    failure = {"type": "errored", "error": {"type": "error", "error": {"message": error}}}
    success = {"type": "succeeded", "message": claude(text) | {"model": "m"}}
    return {"custom_id": custom_id, "result": failure if error else success}


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_providers_batch_output_is_read(score, answers, provider):
    lines = [batch_line(provider, "{game}_{state_id}".format(**a), a["response"]) for a in answers]
    lines[:4] = [
        batch_line(provider, "boil-water_0", error="prompt is too long: 9 tokens > 8 maximum"),
        batch_line(provider, "boil-water_1", error="Something broke"),
        {"custom_id": "boil-water_2", "result": {"type": "expired"}},
        {"custom_id": "boil-water_3", "response": None, "error": {"code": "batch_expired"}},
    ]
    result = score(lines)
    (figures,) = result.json["conditions"]
    assert tally(result) == (16, 12, 0)
    assert (figures["simulator"], figures["failed"], figures["too_long"]) == ("m", 3, 1)
    table = json.loads(pandas.DataFrame(lines).to_json(orient="records"))
    assert score(table) == result


@pytest.mark.parametrize(
    ("custom_id", "row", "task", "answer"),
    [
        ("volume-12", "volume", "full", "diff"),
        ("volume-stone-12", "volume-stone", "full", "diff"),
        ("request-Volume_Stone/012", "volume-stone", "full", "diff"),
        ("tick:state:volume:12", "volume", "tick", "state"),
        ("12|volume|state", "volume", "full", "state"),
        ("game=volume,state_id=12,task=score", "volume", "score", "diff"),
    ],
)
def test_a_custom_id_names_its_row_with_any_separator(custom_id, row, task, answer):
    key, found = LineResolver(["volume", "volume-stone"], Flags()).place(Line(custom_id=custom_id))
    assert (key, found.task, found.answer) == ((row, 12), task, answer)


@pytest.mark.parametrize(
    "custom_id", ["request-7", "mix-paint-1-2", "mix-paint-more-1", "mix-paint_state_1", 7]
)
def test_a_custom_id_that_leaves_doubt_is_refused(score, custom_id):
    result = score([batch_line("openai", custom_id, DRAFT)])
    assert result.status == 2 and "line 1: cannot tell which row" in result.err


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "values"])
def test_answers_in_a_layout_of_pandas_are_refused_with_the_fix(cli, rows, answers, orient):
    pandas.DataFrame(answers).to_json("answers.json", orient=orient)
    assert 'orient="records", lines=True' in cli("score", "answers.json", "--data", rows).err

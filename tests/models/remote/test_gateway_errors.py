"""Replies that no model wrote are asked for again or failed, and never judged or cached."""

import json

import pytest

from tests.models.helpers import static_score
from tests.models.stub import Response, Stub, as_asked, completion, message, script

pytestmark = pytest.mark.slow

RIGHT = '{"patch": []}'
NONE_USED = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
SOME_USED = {"prompt_tokens": 400, "completion_tokens": 9}
PAGE = "<!DOCTYPE html><style>p {margin: 0}</style>" + "<p>Back soon.</p>" * 99
NOTICES = [
    ("[Gateway] The model behind this route sent nothing.", None),
    ("[Proxy error] No route.", SOME_USED),
    ("Zu viele Anfragen.", NONE_USED),
    ("Zu viele Anfragen.", None),
    ('{"error": "No credits are left."}', NONE_USED),
    ('{"message": "Too many requests"}', None),
    ('{"code": 503, "msg": "No channel is free."}', NONE_USED),
    ("Error 429 - {'status': 'RESOURCE_EXHAUSTED'}", NONE_USED),
    pytest.param("Your plan has run out. " * 40, NONE_USED, id="long"),
    pytest.param(PAGE, None, id="web page"),
    ("", None),
    (None, NONE_USED),
    ("\n", {"prompt_tokens": 400, "completion_tokens": 0}),
]


def saying(text, usage, finish="stop"):
    def serve(request):
        return as_asked(
            request, Response(completion(request, text, finish).body | {"usage": usage})
        )

    return serve


def on_requests(numbers, serve):
    """A `fault` that serves these requests, counted from 1."""
    turns = script(*(number in numbers for number in range(1, max(numbers) + 1)))
    return lambda request: turns(request) and serve(request)


@pytest.mark.parametrize("flags", [("--concurrency", 1), ("--batch",)])
@pytest.mark.parametrize(("text", "usage"), NOTICES)
def test_a_notice_is_asked_for_again(run_log, text, usage, flags):
    with Stub(lambda _: RIGHT, fault=on_requests({1, 4}, saying(text, usage))) as stub:
        done = run_log(stub, *flags)
    assert (done.status, static_score(done), len(stub.requests)) == (0, (6, 6), 8)


@pytest.mark.parametrize("usage", [None, {"prompt_tokens": 400, "completion_tokens": 0}])
def test_an_empty_reply_that_used_no_tokens_was_not_cut_off(run_log, usage):
    with Stub(lambda _: RIGHT, fault=on_requests({3}, saying("", usage, "length"))) as stub:
        assert static_score(run_log(stub, "--concurrency", 1, "--max-tokens", 99)) == (6, 6)


def test_anthropics_empty_message_is_asked_for_again(run_log):
    empty = on_requests({2}, lambda request: as_asked(request, message(request, [])))
    with Stub(lambda _: RIGHT, fault=empty) as stub:
        assert static_score(run_log(stub, spec="anthropic:m")) == (6, 6)


@pytest.mark.parametrize(("text", "usage"), NOTICES)
def test_a_notice_that_keeps_coming_fails_its_row_and_is_not_kept(run_log, text, usage):
    def serve(request):
        if len(stub.requests) > 2 and request.prompt == stub.requests[2].prompt:
            return saying(text, usage)(request)
        return None

    with Stub(lambda _: RIGHT, fault=serve) as stub:
        failed = run_log(stub, "--concurrency", 1, "--out", "run")
        assert (failed.status, static_score(failed)) == (3, (5, 5))
        stub.fault = None
        assert static_score(run_log(stub, "--out", "cached", "--cache")) == (6, 6)
        assert static_score(run_log(stub, "--out", "run")) == (6, 6)


@pytest.mark.parametrize(
    ("text", "usage"),
    [
        ("I cannot tell. Please try again with more rules.", SOME_USED),
        ("", SOME_USED),
        ('{"patch": [{"op": ', None),
        ('{"patch": [{"op": "add", "path": "/error", "value": "rate limit"}]}', NONE_USED),
    ],
)
def test_a_models_wrong_answer_gets_no_second_chance(run_log, text, usage):
    with Stub(lambda _: RIGHT, fault=on_requests({2}, saying(text, usage))) as stub:
        done = run_log(stub, "--concurrency", 1)
    assert (done.status, static_score(done), len(stub.requests)) == (0, (5, 6), 6)


@pytest.mark.parametrize("usage", [None, NONE_USED])
def test_prose_from_a_server_that_never_counts_is_wrong(run_log, usage):
    with Stub(fault=saying("Nothing happens, I think.", usage)) as stub:
        done = run_log(stub, "--concurrency", 1)
    assert (done.status, static_score(done), len(stub.requests)) == (0, (0, 6), 7)


@pytest.mark.parametrize(
    ("reply", "usage"),
    [
        ("Service unavailable. Try again later.", SOME_USED),
        ("Service unavailable. Try again later.", None),
        ("", {"prompt_tokens": 400, "completion_tokens": 0}),
    ],
)
def test_a_text_world_may_speak_of_an_outage_or_say_nothing(cli, tmp_path, reply, usage):
    steps = [{"action": f"call {n}", "next_observation": reply} for n in range(3)]
    (tmp_path / "log.jsonl").write_text("".join(json.dumps(step) + "\n" for step in steps))
    with Stub(fault=saying(reply, usage)) as stub:
        done = cli("run", "openai:m", "--base-url", stub.url, "--data", "log.jsonl", "--json")
    strict = done.json["conditions"][0]["strict"]
    assert (done.status, strict["dynamic"]["correct"] + strict["static"]["correct"]) == (0, 3)


def test_a_long_reply_in_a_text_world_is_judged_though_it_used_no_tokens(cli, tmp_path):
    reply = "The corridor goes on. " * 40
    steps = [{"action": f"walk {n}", "next_observation": reply} for n in range(3)]
    (tmp_path / "log.jsonl").write_text("".join(json.dumps(step) + "\n" for step in steps))
    with Stub(lambda _: reply, fault=on_requests({3}, saying(reply, NONE_USED))) as stub:
        flags = "--base-url", stub.url, "--data", "log.jsonl", "--concurrency", 1
        assert (cli("run", "openai:m", *flags).status, len(stub.requests)) == (0, 3)


@pytest.mark.parametrize(("text", "usage"), NOTICES)
def test_a_notice_among_saved_completions_is_a_failed_request(run_log, cli, tmp_path, text, usage):
    with Stub() as stub:
        run_log(stub, "--out", "run")
    lines = []
    for record in map(json.loads, (tmp_path / "run" / "answers.jsonl").read_text().splitlines()):
        saved = completion(stub.requests[0], RIGHT if lines else text).body
        response = saved if lines else saved | {"usage": usage}
        lines.append({"game": record["game"], "state_id": record["state_id"], "response": response})
    (tmp_path / "saved.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    scored = cli("score", "saved.jsonl", "--data", "log.jsonl", "--json")
    assert (static_score(scored), scored.json["conditions"][0]["failed"]) == ((5, 5), 1)

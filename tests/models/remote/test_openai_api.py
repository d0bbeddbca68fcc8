import json

import pytest
from msgspec import structs

from nextstate.models.base import Prompt, Usage
from nextstate.models.options import ModelOptions
from nextstate.models.remote.openai_api import OpenAiApi
from nextstate.models.server_notes import read_notes
from nextstate.util.errors import NextstateError
from tests.models.helpers import ask, ask_all, prompt, rows
from tests.models.stub import Response, Stub, as_asked, completion, error

THOUGHT = [{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}]


@pytest.mark.parametrize(
    ("content", "more", "expected"),
    [
        ("{}", {}, ("{}", "complete", "")),
        (None, {}, ("", "complete", "")),
        (None, {"refusal": "No."}, ("No.", "refused", "")),
        ([{"type": "refusal", "refusal": "No."}], {}, ("No.", "refused", "")),
        ("", {"finish_reason": "content_filter"}, ("", "refused", "")),
        ('{"a', {"finish_reason": "length"}, ('{"a', "cut_off", "")),
        ('{"a', {"finish_reason": "MAX_TOKENS"}, ('{"a', "cut_off", "")),
        ('{"a', {"finish_reason": "model_length"}, ('{"a', "cut_off", "")),
        ("", {"finish_reason": "content_filter: PROHIBITED_CONTENT"}, ("", "refused", "")),
        ("[THINK]hm[/THINK]{}", {}, ("{}", "complete", "hm")),
        ("{}", {"finish_reason": None}, ("{}", "complete", "")),
        ([{"type": "text", "text": "{"}, {"text": "}"}], {}, ("{}", "complete", "")),
        ([*THOUGHT, {"type": "text", "text": "{}"}], {}, ("{}", "complete", "hm")),
        ("{}", {"reasoning": "hm"}, ("{}", "complete", "hm")),
        ("{}", {"reasoning_content": "hm"}, ("{}", "complete", "hm")),
        (None, {"reasoning": "{}", "finish_reason": "length"}, ("", "cut_off", "{}")),
        ("<think>hm {x}</think>\n\n{}", {}, ("{}", "complete", "hm {x}")),
        ("hm</think>{}", {}, ("{}", "complete", "hm")),
        ("<think>hm {}", {"finish_reason": "length"}, ("<think>hm {}", "cut_off", "")),
        ("half \ud83d \x00", {}, ("half \ufffd \x00", "complete", "")),
    ],
)
@pytest.mark.parametrize("streamed", [False, True])
def test_odd_replies_are_read_and_cached_as_they_ended(content, more, expected, streamed):
    def serve(request):
        whole = completion(request, content, **more)
        return as_asked(request, whole) if streamed else whole

    with Stub(fault=serve) as stub:
        for reply in (ask(stub, max_tokens=99), ask(stub, max_tokens=99)):
            assert (reply.text, reply.ending, reply.reasoning) == expected
    assert len(stub.requests) == 1


def test_cached_and_reasoning_tokens_are_counted_and_priced():
    usage = {
        "prompt_tokens": 1000,
        "completion_tokens": 300,
        "prompt_tokens_details": {"cached_tokens": 800},
        "completion_tokens_details": {"reasoning_tokens": 200},
    }
    with Stub(fault=lambda request: completion(request, "{}", usage=usage)) as stub:
        assert ask(stub, price="10,20,1").usage == Usage(1000, 800, 300, 200, 0.0088)
        assert ask(stub, cache=False).usage.cost is None


def test_without_counts_the_cost_is_unknown_not_nothing():
    with Stub(fault=lambda _: Response({"choices": [{"message": {"content": "{}"}}]})) as stub:
        assert ask(stub, price="1,1").usage.cost is None


def test_a_request_carries_the_settings():
    with Stub() as stub:
        ask(stub, max_tokens=77, reasoning_effort="low", params={"seed": 3})
    [request] = stub.requests
    assert request.path == "/v1/chat/completions"
    assert request.headers["content-type"] == "application/json"
    assert request.body == {
        "model": "any",
        "messages": [{"role": "user", "content": "Answer in JSON. row"}],
        "temperature": 0,
        "max_tokens": 77,
        "reasoning_effort": "low",
        "stream": True,
        "stream_options": {"include_usage": True},
        "seed": 3,
    }


@pytest.mark.parametrize(
    "change",
    [
        {"asked": structs.replace(prompt(), schema=None)},
        {"asked": prompt("row", "The word is missing. ")},
        {"params": {"response_format": None}},
        {"reasoning_effort": "high"},
    ],
)
def test_json_mode_is_left_off_where_it_cannot_or_must_not_be_used(change):
    with Stub() as stub:
        ask(stub, **change)
    assert "response_format" not in stub.requests[0].body


def test_json_mode_is_said_to_be_on_where_it_may_keep_a_model_from_thinking(capsys):
    with Stub(fault=lambda request: completion(request, "{}", reasoning="hm")) as thinks:
        ask(thinks)
    assert "JSON mode" not in capsys.readouterr().err
    with Stub() as stub:
        ask_all(stub, rows(3))
    assert capsys.readouterr().err.count("--param response_format=null") == 1


def test_a_server_whose_streams_count_no_tokens_is_no_longer_streamed():
    def serve(request):
        whole = completion(request, "{}")
        whole.body["usage"] = None if request.body.get("stream") else whole.body["usage"]
        return as_asked(request, whole)

    with Stub(fault=serve) as stub:
        results = ask_all(stub, rows(3), concurrency=1, price="1,1")
    assert [reply.usage.cost is None for reply in results.values()] == [True, False, False]


def test_llama_cpp_gets_json_mode_in_the_form_that_it_heeds():
    def llama_cpp(request):
        heeded = "schema" in request.body["response_format"]
        return Response(completion(request, "{}" if heeded else "Sure!").body | {"timings": {}})

    with Stub(fault=llama_cpp) as stub:
        assert [r.text for r in ask_all(stub, rows(3), concurrency=1).values()] == ["{}"] * 3
    assert len(stub.requests) == 4


def test_a_cut_off_answer_is_warned_of_also_when_it_comes_from_the_cache(capsys):
    with Stub(fault=lambda request: completion(request, "{    ", "length")) as stub:
        for advice in ("--max-tokens", "--no-cache"):
            ask_all(stub, rows(3))
            assert capsys.readouterr().err.count(advice) == 1


def test_openai_itself_gets_its_newer_limit_and_its_cache_marks():
    asked = prompt("row", "general ", "game ")
    old = OpenAiApi("gpt-4o", ModelOptions()).body(asked, 50, ())
    assert (old["max_completion_tokens"], "max_tokens" in old) == (50, False)
    api = OpenAiApi("gpt-5.6", ModelOptions())
    new = api.body(asked, 50, ())
    blocks = new["messages"][0]["content"]
    assert ["prompt_cache_breakpoint" in block for block in blocks] == [True, True, False]
    keys = [api.body(prompt(1, "general ", g), 50, ())["prompt_cache_key"] for g in ("game ", "b")]
    assert keys[0] == new["prompt_cache_key"] != keys[1]
    assert api.body(asked, 50, ["prompt_cache_options"])["messages"] == old["messages"]


REJECTIONS = [
    ("temperature", error(400, "Unsupported value.", "unsupported_value", "temperature")),
    ("temperature", error(400, "'temperature' is not supported with this model.")),
    ("response_format", Response({"error": "'response_format.type' must be 'text'"}, 400)),
    ("response_format", Response({"detail": "Unexpected fields: {'response_format'}"}, 422)),
    ("stream_options", Response({"detail": [{"loc": ["stream_options"], "msg": "Extra"}]}, 422)),
    ("stream", Response([{"error": {"code": 400, "message": "Streaming is not allowed"}}], 400)),
    ("temperature", error(400, "Bad request.")),
    ("response_format", error(400, "Bad request.")),
    ("stream", error(422, "Bad request.")),
]


@pytest.mark.parametrize(("name", "rejection"), REJECTIONS)
def test_a_rejected_default_is_dropped_said_once_and_recorded(name, rejection, tmp_path, capsys):
    options = {"folder": tmp_path / "run", "params": {"seed": 1}}
    with Stub(fault=lambda request: name in request.body and rejection) as stub:
        results = ask_all(stub, rows(30), **options)
        stub.requests.clear()
        ask_all(stub, rows(31), **options)
        assert capsys.readouterr().err.count(f"rejected {name},") == 1
        ask_all(stub, rows(30), **options | {"folder": tmp_path / "cached"})
    assert [reply.text for reply in results.values()] == ["{}"] * 30
    [after_restart] = stub.requests
    assert {"temperature", "response_format", "stream", "seed", name} - set(after_restart.body) == {
        name
    }
    for folder in ("run", "cached"):
        assert list(read_notes(tmp_path / folder).rejected) == [name]


def test_a_mistyped_value_is_an_error_not_a_parameter_to_drop():
    rejection = error(400, "Invalid value: 'hihg'.", "invalid_value", "reasoning_effort")
    with Stub(fault=lambda _: rejection) as stub, pytest.raises(NextstateError, match="hihg"):
        ask(stub, reasoning_effort="hihg")
    assert len(stub.requests) == 1


def test_a_prompt_echoed_in_an_error_rejects_nothing(tmp_path):
    with Stub(fault=lambda request: error(400, "Bad: " + json.dumps(request.body))) as stub:
        ask_all(stub, [(1, prompt("The water's temperature", "JSON " * 99))], folder=tmp_path)
    assert not read_notes(tmp_path).rejected


def test_the_limit_goes_by_the_name_that_the_server_takes():
    text = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    with Stub(fault=lambda request: "max_tokens" in request.body and error(400, text)) as stub:
        ask(stub, max_tokens=50)
    assert stub.requests[-1].body["max_completion_tokens"] == 50


@pytest.mark.parametrize(("counted", "warned"), [(2050, 1), (4096, 1), (4500, 0), (7000, 0)])
def test_a_prompt_that_the_server_cut_is_warned_of(counted, warned, capsys):
    long = [(row, Prompt(("x" * 20_000, str(row)))) for row in range(3)]
    usage = {"prompt_tokens": counted}
    with Stub(fault=lambda request: completion(request, "{}", usage=usage)) as stub:
        for _ in ("sent", "cached"):
            ask_all(stub, long)
            assert capsys.readouterr().err.count("may have cut the prompt") == warned

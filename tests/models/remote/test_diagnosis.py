"""Servers that reject requests in words which we have never seen."""

import random
import time

import pytest

from nextstate.models.base import Prompt
from nextstate.models.ledger import spent
from nextstate.models.server_notes import read_notes
from nextstate.util.errors import NextstateError, Stopped, Unanswered
from tests.models.helpers import BOTH, SCHEMA, ask, ask_all, cost, opened, prompt, rows
from tests.models.stub import Response, Stub, completion, error, message, script

pytestmark = pytest.mark.slow

WORDINGS = [
    error(400, "Nein."),
    error(422, "max_tokens: no"),
    error(400, "This model's maximum context length is 16384 tokens. However, you requested more."),
    Response({"error": "the input length exceeds the context length"}, 400),
    error(500, "Context size has been exceeded."),
]


def sized(*tokens):
    return [(n, Prompt(("JSON " + "word" * n,), SCHEMA, 400, 4000)) for n in tokens]


def model(needs=10, context=10**6, most=10**6, rejection=WORDINGS[0]):
    """A server whose answers take so many tokens, and which keeps to every limit."""

    def serve(request):
        if len(request.prompt) // 4 + request.limit > context or request.limit > most:
            return rejection
        text, whole = "x" * 4 * min(needs, request.limit), needs <= request.limit
        if request.anthropic:
            return message(request, text, "end_turn" if whole else "max_tokens")
        return completion(request, text, "stop" if whole else "length")

    return serve


def endings(results):
    return [getattr(results[key], "ending", "unanswered") for key in sorted(results)]


@pytest.mark.parametrize("spec", BOTH)
@pytest.mark.parametrize("rejection", WORDINGS)
@pytest.mark.parametrize("batch", [False, True])
def test_only_a_prompt_that_does_not_fit_by_itself_is_too_long(spec, rejection, batch):
    if batch and spec.startswith("anthropic"):  # Its batches have an error's type, not its status.
        rejection = error(400, str(rejection.body), "invalid_request_error")
    with Stub(fault=model(needs=500, context=4000, rejection=rejection)) as stub:
        results = ask_all(stub, sized(1000, 3300, 3800, 4100, 5000), spec, batch=batch)
    assert endings(results) == ["complete", "complete", "cut_off", "too_long", "too_long"]


def test_a_limit_that_fits_is_remembered():
    with Stub(fault=model(most=600)) as stub:
        assert set(endings(ask_all(stub, rows(50), concurrency=1))) == {"complete"}
    assert len(stub.requests) < 60


def test_a_prompt_that_was_too_long_is_tried_again_in_a_new_run():
    with Stub(fault=model(context=500)) as stub:
        assert endings(ask_all(stub, sized(1000))) == ["too_long"]
        stub.fault = None
        assert endings(ask_all(stub, sized(1000))) == ["complete"]


@pytest.mark.parametrize("spec", BOTH)
def test_our_limit_starts_low_and_cuts_off_no_answer_that_needs_more(spec, tmp_path):
    with Stub(fault=model(needs=9000)) as stub:
        results = ask_all(stub, rows(3), spec, concurrency=1, price="0,1", folder=tmp_path)
    assert endings(results) == ["complete"] * 3
    first = stub.requests[0].limit
    assert (first < 4100, len(stub.requests)) == (True, 4)
    assert cost(results) == pytest.approx((first + 27_000) / 1e6) == spent(tmp_path).cost


def test_a_model_that_never_finishes_is_cut_off_at_our_highest_limit():
    with Stub(fault=model(needs=10**6)) as stub:
        assert endings(ask_all(stub, rows(3), concurrency=1)) == ["cut_off"] * 3
    assert [request.limit for request in stub.requests[1:]] == [17_000] * 3


@pytest.mark.parametrize("rejection", [*WORDINGS[2:], error(400, "Nein.")])
def test_slots_that_share_a_context_make_no_prompt_too_long(rejection):
    with Stub(fault=lambda request: request.in_flight > 2 and rejection, latency=0.02) as stub:
        assert set(endings(ask_all(stub, rows(40), concurrency=8))) == {"complete"}


@pytest.mark.parametrize(
    "rejection",
    [
        error(413, "Request too large on tokens per minute (TPM): Limit 6000", "tokens"),
        error(429, "Request too large for any on tokens per min"),
        Response(b"<h1>Request Entity Too Large</h1>", 413),
    ],
)
def test_a_limit_of_the_account_or_of_a_proxy_is_not_the_models_fault(rejection):
    with Stub(fault=model(needs=500, context=2000, rejection=rejection)) as stub:
        results = ask_all(stub, sized(100, 1900, 3000), concurrency=1)
    assert endings(results) == ["complete", "unanswered", "unanswered"]


def test_a_rejection_that_nothing_explains_leaves_its_row_unanswered():
    with Stub(fault=lambda request: "0001" in request.prompt and error(400, "Odd")) as stub:
        results = ask_all(stub, rows(3))
    assert endings(results) == ["complete", "unanswered", "complete"]
    assert "status 400: Odd" in str(results[1])


def test_a_rejection_that_passes_changes_nothing(tmp_path):
    with Stub(fault=script(error(400, "Odd"))) as stub:
        assert ask(stub, folder=tmp_path).text == "{}"
    assert stub.requests[0].body == stub.requests[1].body


@pytest.mark.parametrize(
    ("fault", "ending"),
    [
        (error(400, "Unfinished: max_tokens or model output limit was reached."), "cut_off"),
        (error(400, "Flagged", "content_filter"), "refused"),
        (error(403, "Your input was flagged for violence"), "refused"),
        (error(403, "Nein."), "refused"),
        (error(400, "Failed to generate JSON", "json_validate_failed"), "complete"),
    ],
)
def test_a_failure_of_the_model_or_the_prompt_ends_its_row_only(fault, ending):
    with Stub(fault=lambda request: "0000" in request.prompt and fault) as stub:
        results = ask_all(stub, rows(2), concurrency=1)
    assert (results[0].text, endings(results)) == ("", [ending, "complete"])


def test_what_a_server_kept_back_as_bad_json_is_judged():
    body = {"error": {"message": "Nein.", "failed_generation": "{'a': "}}
    with Stub(fault=lambda _: Response(body, 400)) as stub:
        assert ask(stub).text == "{'a': "


def test_a_row_that_fails_only_in_json_mode_is_asked_without_it_and_no_other_is(tmp_path):
    def serve(request):
        return "0001" in request.prompt and "response_format" in request.body and error(400)

    with Stub(fault=serve) as stub:
        results = ask_all(stub, rows(3), concurrency=1, folder=tmp_path)
    assert endings(results) == ["complete"] * 3
    assert "response_format" in stub.requests[-1].body
    assert not read_notes(tmp_path).rejected


def test_a_403_for_every_prompt_stops_the_run_with_the_providers_own_words():
    body = {"error": {"message": "Provider error", "metadata": {"raw": "Not in your region"}}}
    with Stub(fault=lambda _: Response(body, 403)) as stub:
        with pytest.raises(NextstateError, match="Not in your region") as raised:
            ask_all(stub, rows(1000), concurrency=4)
        assert (raised.value.exit_status, len(stub.requests) <= 8) == (2, True)


def test_an_unknown_reason_to_finish_is_normal_only_with_the_same_whole_answer_twice():
    def serve(request):
        return completion(request, '{"a": 1' + "}" * ("0000" not in request.prompt), "fini")

    with Stub(fault=serve) as stub:
        results = ask_all(stub, rows(3), concurrency=1)
    assert endings(results) == ["unanswered", "complete", "complete"]
    assert "unknown reason, 'fini'" in str(results[0])


@pytest.mark.parametrize(
    ("spec", "name", "setting"),
    [
        ("openai:any", "reasoning_effort", {"reasoning_effort": "none"}),
        ("openai:any", "temperature", {"temperature": 0}),
        ("openai:any", "seed", {"params": {"seed": 1}}),
        ("openai:any", "response_format", {"params": {"response_format": {"type": "text"}}}),
        ("anthropic:any", "thinking", {"reasoning_effort": "high"}),
        ("anthropic:any", "thinking", {"params": {"thinking": {"budget_tokens": 2000}}}),
    ],
)
@pytest.mark.parametrize("words", ["{} is not supported on this model", "Nein."])
@pytest.mark.parametrize("batch", [False, True])
def test_a_setting_of_the_users_is_never_dropped(spec, name, setting, words, batch):
    rejection = error(400, words.format(name), "invalid_request_error")
    with Stub(fault=lambda request: name in request.body and rejection) as stub:
        with pytest.raises(NextstateError, match=f"rejects .*{name}.*which you set") as raised:
            ask_all(stub, rows(5), spec, batch=batch, **setting)
        assert raised.value.exit_status == 2
    assert all(name in request.body for request in stub.requests)


@pytest.mark.parametrize("rejection", WORDINGS)
def test_the_users_token_limit_is_neither_lowered_nor_taken_for_unsupported(rejection, tmp_path):
    results = {}
    with Stub(fault=model(most=4096, rejection=rejection)) as stub:
        with pytest.raises(NextstateError, match="rejects --max-tokens 9000"):
            ask_all(stub, rows(5), into=results, max_tokens=9000, folder=tmp_path)
        assert (results, read_notes(tmp_path).rejected) == ({}, {})


@pytest.mark.parametrize(
    ("setting", "usage"),
    [
        ({"max_tokens": 100}, {"completion_tokens": 900}),
        ({"reasoning_effort": "none"}, {"completion_tokens_details": {"reasoning_tokens": 99}}),
    ],
)
def test_a_setting_that_the_server_is_seen_to_ignore_stops_the_run(setting, usage, tmp_path):
    with Stub(fault=lambda request: completion(request, "{}", usage=usage)) as stub:
        with pytest.raises(Stopped, match="ignores --"):
            ask(stub, folder=tmp_path, **setting)
        assert spent(tmp_path).output_tokens >= 99


def test_a_default_that_was_dropped_does_not_pass_for_the_same_value_chosen(tmp_path):
    with Stub(fault=lambda r: "temperature" in r.body and error(400, "No temperature")) as stub:
        ask(stub, folder=tmp_path)
        with pytest.raises(NextstateError, match="made without temperature"):
            ask(stub, folder=tmp_path, temperature=0)
        with pytest.raises(NextstateError, match="rejects temperature"):
            ask(stub, temperature=0)


def test_an_inquiry_holds_up_no_request_for_ever():
    def serve(request):
        time.sleep(0.002)
        return request.prompt.endswith("7") and error(400, "Odd")

    with Stub(fault=serve) as stub:
        results = ask_all(stub, [(n, prompt(n)) for n in range(100)])
    assert {n for n, r in results.items() if isinstance(r, Unanswered)} == set(range(7, 100, 10))


@pytest.mark.parametrize(
    "unfinished",
    [
        lambda request: error(400, "Failed to generate JSON", "json_validate_failed"),
        lambda request: Response({"error": {"message": "No.", "failed_generation": "{"}}, 400),
        lambda request: completion(request, "Hm. " * request.limit),
    ],
)
@pytest.mark.parametrize("options", [{}, {"batch": True, "max_cost": 9, "price": "1,1"}])
def test_no_answer_at_our_low_limit_is_asked_for_again_whatever_the_ending(unfinished, options):
    with Stub(fault=lambda request: request.limit < 6000 and unfinished(request)) as stub:
        assert ask_all(stub, rows(1), **options)[0].text == "{}"
    assert len(stub.requests) == 2


@pytest.mark.parametrize("usage", [None, {"completion_tokens": 9}, {"completion_tokens": 9000}])
def test_prose_that_our_limit_did_not_end_gets_no_second_chance(usage):
    prose = "Hm. " * 200
    with Stub(fault=lambda r: Response(completion(r, prose).body | {"usage": usage})) as stub:
        assert (ask(stub).text, len(stub.requests)) == (prose, 1)


@pytest.mark.parametrize("batch", [False, True])
def test_a_403_for_the_size_or_the_limit_is_no_refusal_and_no_bad_key(batch):
    with Stub(fault=model(context=2000, rejection=error(403, "Nein."))) as stub:
        assert endings(ask_all(stub, sized(100, 3000), batch=batch)) == ["complete", "unanswered"]


@pytest.mark.parametrize(
    "throttle",
    [error(403, "Nein.", headers={"Retry-After": 0}), error(403, "1000 tokens per minute")],
)
def test_a_403_that_limits_the_rate_is_waited_out(throttle):
    with Stub(fault=script(*[throttle] * 5)) as stub:
        assert ask(stub).text == "{}"
    assert set(stub.prompts) == {prompt().text}


def test_money_that_runs_out_makes_no_prompt_too_long(tmp_path):
    options = {"folder": tmp_path, "concurrency": 1}
    with Stub() as stub, opened(stub, **options) as first:
        first.complete(sized(1000)[0][1])
        stub.fault = model(context=300, rejection=error(400, "Guthaben zu niedrig."))
        with pytest.raises(Stopped, match=r"rejects a prompt that it has answered.*Guthaben"):
            first.complete(sized(1100)[0][1])
        assert endings(ask_all(stub, sized(1100), **options)) == ["unanswered"]


@pytest.mark.parametrize("options", [{}, {"max_tokens": 5000}])
def test_rejections_at_random_neither_cut_an_answer_off_nor_blame_the_users_limit(options):
    dice, serve = random.Random(1), model(needs=3000)

    def flaky(request):
        return (
            error(400, "Odd") if "row" in request.prompt and dice.random() < 0.3 else serve(request)
        )

    with Stub(fault=flaky) as stub:
        found = endings(ask_all(stub, rows(150), concurrency=1, **options))
    assert set(found) <= {"complete", "unanswered"}
    assert found.count("complete") > 140


def test_one_rejection_in_a_batch_does_not_blame_the_users_limit():
    with Stub(fault=script(error(400, "Odd"))) as stub:
        assert endings(ask_all(stub, rows(1), batch=True, max_tokens=2000)) == ["complete"]
    assert stub.requests[-1].limit == 2000


def test_reasoning_that_a_server_does_not_count_shows_effort_none_to_be_ignored():
    with Stub(fault=lambda request: completion(request, "{}", reasoning="Hm. " * 99)) as stub:
        with pytest.raises(Stopped, match="ignores --reasoning-effort none"):
            ask(stub, reasoning_effort="none")
        stub.fault = lambda request: completion(request, "<think>\n\n</think>{}")
        assert ask(stub, reasoning_effort="none").text == "{}"

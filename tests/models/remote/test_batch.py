import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import pytest

from nextstate.models.ledger import spent
from nextstate.models.remote.anthropic_api import AnthropicApi
from nextstate.models.remote.openai_api import OpenAiApi
from nextstate.util.errors import NextstateError, Stopped, Unanswered
from tests.models.helpers import BOTH, ask, ask_all, cost, prompt, rows
from tests.models.stub import DROP, Response, Stub, error, script

both = pytest.mark.parametrize("spec", BOTH)


@pytest.fixture
def options(tmp_path):
    return {"folder": tmp_path, "batch": True, "price": "1,1", "cache": False}


def number(text):
    return text[-4:]


def all_right(results, count):
    return {key: reply.text for key, reply in results.items()} == {
        key: f"{key:04}" for key in range(count)
    }


def stop_when_asked_after(method, path):
    return method == "GET" and error(402)


@both
def test_unordered_results_reach_their_rows_and_repeats_go_once(spec, options):
    repeats = [(key, prompt("row 0001")) for key in range(5, 600)]
    with Stub(number) as stub:
        results = ask_all(stub, [*rows(2), *repeats, *rows(5)[2:]], spec, **options)
    assert (len(stub.batches), len(stub.requests)) == (1, 5)
    assert {results.pop(key).text for key, _ in repeats} == {"0001"}
    assert all_right(results, 5)


@both
@pytest.mark.parametrize(("limit", "value"), [("batch_requests", 4), ("batch_bytes", 1000)])
def test_batches_keep_to_the_providers_limits(spec, limit, value, options, monkeypatch):
    for api in (OpenAiApi, AnthropicApi):
        monkeypatch.setattr(api, limit, value)
    with Stub(number) as stub:
        assert all_right(ask_all(stub, rows(10), spec, **options), 10)
    assert len(stub.batches) >= 3
    assert len(stub.requests) == 10


@both
def test_an_expired_batch_keeps_its_finished_part(spec, options):
    with Stub(number, fault=script(None, DROP, error(500), None, DROP)) as stub:
        assert all_right(ask_all(stub, rows(5), spec, **options), 5)
    assert sorted(Counter(stub.prompts).values()) == [1, 1, 2, 2, 2]


@both
def test_each_failure_in_a_batch_ends_as_it_would_alone(spec, options):
    faults = {
        "0000": error(400, "prompt is too long", "invalid_request_error"),
        "0001": error(400, "Odd", "invalid_request_error"),
        "0002": error(500),
    }

    def fault(request):
        for name in ("temperature", "cache_control"):
            if name in str(request.body):
                return error(400, f"{name} is not supported", "invalid_request_error")
        return faults.get(number(request.prompt))

    with Stub(number, fault=fault) as stub:
        results = ask_all(stub, rows(4), spec, **options)
    assert results[0].ending == "too_long"
    assert isinstance(results[1], Unanswered)
    assert isinstance(results[2], Unanswered)
    assert results[3].text == "0003"


@both
def test_a_restart_picks_up_its_batch(spec, options):
    with Stub(number) as stub:
        stub.batch_fault = stop_when_asked_after
        with pytest.raises(Stopped):
            ask_all(stub, rows(6), spec, **options)
        stub.batch_fault = None
        with pytest.raises(NextstateError, match="Add --batch"):
            ask_all(stub, rows(6), spec, **options | {"batch": False})
        # Replies that this call does not ask for wait in the ledger, with their cost.
        results = ask_all(stub, rows(2), spec, **options)
        ask_all(stub, rows(6)[2:], spec, results, **options)
    assert len(stub.batches) == 1
    assert all_right(results, 6)
    assert cost(results) == pytest.approx(spent(options["folder"]).cost)


@both
@pytest.mark.parametrize("restart", [False, True])
def test_a_batch_whose_submission_was_never_confirmed_is_found_again(spec, restart, options):
    def lose_the_confirmation(method, path):
        if method == "POST" and path.endswith("/batches"):
            return DROP
        return restart and stop_when_asked_after(method, path)

    with Stub(number) as stub:
        stub.batch_fault = lose_the_confirmation
        if restart:
            with pytest.raises(Stopped):
                ask_all(stub, rows(3), spec, **options)
            stub.batch_fault = None
            # A newer batch of the same size, from someone else, must not be taken for ours.
            ask_all(stub, rows(6)[3:], spec, batch=True)
        assert all_right(ask_all(stub, rows(3), spec, **options), 3)
    assert set(Counter(stub.prompts).values()) == {1}


@both
def test_a_batch_that_never_arrived_is_sent_after_a_restart(spec, options):
    with Stub(number) as stub:
        stub.batch_fault = lambda method, _: (
            stub.batches.clear() or {"GET": error(402)}.get(method, DROP)
        )
        with pytest.raises(Stopped):
            ask_all(stub, rows(3), spec, **options)
        stub.batch_fault = None
        assert all_right(ask_all(stub, rows(3), spec, **options), 3)


@both
def test_batches_keep_under_the_cap(spec, options):
    options |= {"price": "0,100", "max_tokens": 100, "max_cost": 0.055}
    results = {}
    with Stub(lambda _: "x" * 200) as stub, pytest.raises(Stopped, match="cost cap"):
        ask_all(stub, rows(30), spec, results, **options)
    assert len(stub.requests) == len(results)
    assert 0.045 <= cost(results) <= 0.055


@pytest.mark.parametrize("code", ["token_limit_exceeded", "invalid_json_line"])
def test_a_batch_too_large_for_the_queue_is_split_and_any_other_failure_is_told(code, options):
    def fail_large_ones(method, path):
        batch = stub.batches.get(path.rpartition("/")[2])
        failed = {"status": "failed", "errors": {"data": [{"code": code, "message": "No."}]}}
        return batch and batch["request_counts"]["total"] > 3 and Response(failed)

    with Stub(number) as stub:
        stub.batch_fault = fail_large_ones
        if code == "token_limit_exceeded":
            assert all_right(ask_all(stub, rows(10), **options), 10)
        else:
            with pytest.raises(Stopped, match="did not run the batch: invalid_json_line"):
                ask_all(stub, rows(10), **options)


@both
def test_a_server_without_batches_says_so_and_leaves_the_run_free(spec, options):
    with Stub(number) as stub:
        stub.batch_fault = lambda *_: error(404)
        with pytest.raises(NextstateError, match="has no batch API"):
            ask_all(stub, rows(3), spec, **options)
        assert all_right(ask_all(stub, rows(3), spec, **options | {"batch": False}), 3)


@both
def test_a_batch_that_the_user_cancelled_keeps_its_finished_part_and_is_not_sent_again(
    spec, options
):
    def cancel(*_):
        for batch in stub.batches.values():
            batch |= {"status": "cancelled", "cancel_initiated_at": "2026-01-01T00:00:00Z"}

    results = {}
    with Stub(number, fault=script(None, DROP, DROP)) as stub:
        stub.batch_fault = cancel
        with pytest.raises(Stopped, match="cancelled at the provider"):
            ask_all(stub, rows(3), spec, results, **options)
    assert (len(stub.batches), len(results)) == (1, 1)


@both
def test_a_cap_above_the_cost_does_not_shred_the_batch(spec, options):
    prompts = [(n, prompt(n, "JSON " * 3000)) for n in range(200)]
    with Stub(lambda _: "x" * 500) as stub:
        results = ask_all(stub, prompts, spec, **options | {"price": "1,4", "max_cost": 1.5})
    assert cost(results) == pytest.approx(0.85, abs=0.01)
    assert len(stub.batches) <= 3


@both
def test_what_a_failed_request_of_a_batch_used_is_counted(spec, options):
    def fail_once(request):
        failure = {"error": {"message": "Oops"}, "usage": {"input_tokens": 10**6}}
        return len(stub.requests) == 1 and Response(failure)

    with Stub(number, fault=fail_once) as stub:
        assert cost(ask_all(stub, rows(2), spec, **options)) == pytest.approx(1, abs=0.001)


def test_one_prompt_at_a_time_cannot_be_batched():
    with Stub() as stub, pytest.raises(NextstateError, match="--batch needs all prompts"):
        ask(stub, batch=True)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_temporary_folder_stops_a_batch_before_it_is_sent(run_log, monkeypatch):
    with Stub() as stub:
        run_log(stub, "--dry-run")  # A module first imported under the patch would keep it.
        with monkeypatch.context() as patch:
            patch.setattr(tempfile, "TemporaryFile", partial(open, "/dev/full", "w+b"))
            stopped = run_log(stub, "--batch")
        assert (stopped.status, stub.requests) == (3, [])
        assert stopped.err.count("temporary folder: No space left on device") == 1
        assert (run_log(stub, "--batch").status, len(stub.requests)) == (0, 6)

import time
from email.utils import formatdate

import pytest

from nextstate.models.remote import retry
from nextstate.util.errors import NextstateError, Stopped, Unanswered
from tests.models.helpers import BOTH, ask, ask_all, opened, rows
from tests.models.stub import DROP, Response, Stub, error, script

PASSING = [
    *(error(status) for status in (408, 409, 429, 500, 502, 503, 504, 529)),
    DROP,
    Response(b"<html>Bad gateway</html>", 502),
    Response(b"<html>Hello</html>"),
    Response(b""),
    Response(b'{"choices": [{"mess'),
    Response(b"[" * 100_000),
    Response(b'{"choi', headers={"Content-Length": 999, "Connection": "close"}),
    Response(b"plain", headers={"Content-Encoding": "gzip"}),
    error(200, "Upstream error"),
    Response({"choices": []}),
    Response({"choices": None}),
    Response({"choices": [{"message": None}]}),
    Response({"choices": [{"message": {"content": "{"}, "finish_reason": "error"}]}),
    Response({"choices": [{"message": {"content": "{}"}, "finish_reason": "never_seen"}]}),
    Response({"choices": [{"message": {}, "finish_reason": "insufficient_system_resource"}]}),
    error(429, headers={"Retry-After": "soon"}),
]


@pytest.mark.parametrize("spec", BOTH)
def test_every_passing_fault_is_retried(spec):
    faults = [step for fault in PASSING for step in (fault, None)]
    with Stub(lambda text: text[-4:], fault=script(*faults)) as stub:
        results = ask_all(stub, rows(len(PASSING)), spec, concurrency=1)
    assert all(reply.text == f"{key:04}" for key, reply in results.items())
    assert len(stub.requests) == len(faults)


def test_a_time_out_is_retried():
    with Stub(fault=lambda _: len(stub.requests) == 1 and time.sleep(2)) as stub:
        assert ask(stub, timeout=0.3).text == "{}"
    assert len(stub.requests) >= 2


@pytest.mark.parametrize("header", ["seconds", "milliseconds", "date"])
def test_retry_after_is_honoured(header):
    def throttle(_):
        headers = {
            "seconds": {"Retry-After": "0.3"},
            "milliseconds": {"retry-after-ms": "300"},
            "date": {"Retry-After": formatdate(time.time() + 1.4, usegmt=True)},
        }
        return len(stub.requests) == 1 and error(429, headers=headers[header])

    with Stub(fault=throttle) as stub:
        ask(stub)
    assert stub.requests[1].time - stub.requests[0].time >= 0.3


@pytest.mark.parametrize("concurrency", [1, 8])
def test_one_prompt_that_always_fails_costs_only_its_row(concurrency):
    with Stub(fault=lambda request: "0000" in request.prompt and error(500, "Boom")) as stub:
        results = ask_all(stub, rows(12), concurrency=concurrency)
    assert isinstance(results[0], Unanswered)
    assert "status 500: Boom" in str(results.pop(0))
    assert [reply.text for reply in results.values()] == ["{}"] * 11
    assert len(stub.requests) == 11 + retry.ATTEMPTS


@pytest.mark.parametrize("spec", BOTH)
@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        (error(401, "No key"), 2, "_API_KEY is not set"),
        (error(404, "model: any"), 2, "does not know the model 'any'"),
        (error(400, "Invalid model name passed"), 2, "does not know the model"),
        (error(429, "You exceeded your quota", "insufficient_quota"), 3, "exceeded your quota"),
        (error(400, "Your credit balance is too low"), 3, "credit balance"),
        (error(402, "Pay up"), 3, "quota .* is used up"),
        (error(429, "Daily limit", headers={"Retry-After": 7200}), 3, "wait of 7200 s"),
    ],
)
def test_a_fault_that_no_retry_mends_stops_the_run_at_once(spec, fault, status, words):
    with Stub(fault=lambda _: fault) as stub, pytest.raises(NextstateError, match=words) as raised:
        ask_all(stub, rows(1000), spec, concurrency=4)
    assert raised.value.exit_status == status
    assert not isinstance(raised.value, Unanswered)
    assert len(stub.requests) <= 4


def test_a_fatal_fault_wakes_the_requests_that_wait_to_retry():
    faults = script(error(429, headers={"Retry-After": 200}), error(402))
    with Stub(fault=faults) as stub, pytest.raises(Stopped, match="quota"):
        ask_all(stub, rows(2))
    assert time.monotonic() - stub.requests[0].time < 100


@pytest.mark.parametrize("fault", [error(500), error(503), error(429), DROP, Response(b"<html>")])
def test_a_server_that_fails_everything_stops_the_run(fault):
    with Stub(fault=lambda _: fault) as stub, pytest.raises(Stopped, match="The server at"):
        ask_all(stub, rows(1000), concurrency=4)
    assert len(set(stub.prompts)) <= 16


def test_a_server_that_goes_away_stops_the_run_and_keeps_what_came():
    stub = Stub().__enter__()
    answered = 0
    with opened(stub, concurrency=4) as model, pytest.raises(Stopped, match="cannot connect"):
        for _, reply in model.complete_all(rows(1000)):
            answered += reply.text == "{}"
            if answered == 5:
                stub.__exit__()
    assert answered >= 5


def test_a_setting_that_every_request_trips_on_stops_the_run():
    with Stub(fault=lambda _: error(400, "Odd")) as stub:
        with pytest.raises(Stopped, match="rejects every request: status 400: Odd"):
            ask_all(stub, rows(1000), concurrency=4)
        assert len(stub.requests) <= 24


def test_a_block_of_bad_prompts_cannot_stop_every_resume(tmp_path):
    results = {}
    with Stub(fault=lambda request: int(request.prompt[-4:]) < 4 and error(500)) as stub:
        with pytest.raises(Stopped, match="seems to be down"):
            ask_all(stub, rows(10), folder=tmp_path, concurrency=4)
        ask_all(stub, rows(10), into=results, folder=tmp_path, concurrency=4)
    assert {key for key, result in results.items() if isinstance(result, Unanswered)} == {
        0,
        1,
        2,
        3,
    }
    assert len(results) == 10

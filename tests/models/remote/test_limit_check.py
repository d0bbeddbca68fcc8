"""The cap against servers that do, and do not, keep to the token limit."""

import threading
import time

import pytest

from tests.models.helpers import BOTH, static_score
from tests.models.stub import Response, Stub, as_asked, completion, error, message

RIGHT = '{"patch": []}'
PRICE = "--price", "0,10"
RUNAWAY = 30_000
"""Tokens that cost $0.30."""


class Server(Stub):
    """`writes` gives the tokens of a request's reply, and whether it is cut off; or an error."""

    def __init__(self, writes):
        super().__init__(fault=self._serve, keeps_limit=False)
        self._writes, self.bills = writes, []

    def _serve(self, request):
        if isinstance(written := self._writes(request), Response):
            return written
        tokens, cut = written
        time.sleep(0.02)
        self.bills.append(tokens * 10 / 1e6)
        if request.anthropic:
            ending = "max_tokens" if cut else "end_turn"
            return as_asked(request, message(request, RIGHT, ending, {"output_tokens": tokens}))
        usage = {"completion_tokens": tokens, "total_tokens": 0}
        return as_asked(request, completion(request, RIGHT, "length" if cut else "stop", usage))


def keeps_to(limit):
    return min(limit, 40), limit < 40


def is_row(request):
    return "wait" in request.prompt


@pytest.mark.parametrize("batch", [(), ("--batch",)])
@pytest.mark.parametrize("spec", BOTH)
def test_a_server_that_ignores_the_limit_passes_the_cap_by_one_request(run_log, spec, batch):
    with Server(lambda _: (12 if len(server.bills) < 20 else RUNAWAY, False)) as server:
        for _ in ("as it happens", "on resuming"):
            stopped = run_log(server, *PRICE, "--max-cost", 0.5, *batch, rows=60, spec=spec)
            assert (stopped.status, "cost cap" in stopped.err) == (3, True)
    assert 0.3 <= sum(server.bills) <= 0.5 + 0.3
    assert stopped.json["conditions"][0]["usage"]["cost"] == pytest.approx(sum(server.bills))


@pytest.mark.parametrize(
    "early",
    [
        lambda request: (1, False),
        lambda request: (0, False),
        lambda request: (12, False) if is_row(request) else error(500),
        lambda request: (12, False) if is_row(request) else error(400),
        lambda request: (12, False) if request.body.get("stream") else keeps_to(request.limit),
        lambda request: (500, True),
        lambda request: (12, False) if is_row(request) else (10 + request.limit, True),
    ],
    ids=["one token", "none", "fails", "rejected", "kept unstreamed", "its own limit", "thought"],
)
def test_no_short_reply_passes_for_keeping_to_the_limit(run_log, early):
    with Server(lambda r: early(r) if len(server.bills) < 20 else (RUNAWAY, False)) as server:
        assert run_log(server, *PRICE, "--max-cost", 0.5, rows=60).status == 3
    assert 0.3 <= sum(server.bills) <= 0.5 + 0.3


def test_a_budget_for_reasoning_that_the_limit_does_not_cover_is_found_by_one_request(run_log):
    def writes(request):
        return (RUNAWAY, False) if "thinking" in request.body else keeps_to(request.limit)

    thinking = "--param", 'thinking={"budget_tokens": 1024}'
    with Server(writes) as server:
        assert run_log(server, *PRICE, "--max-cost", 0.5, *thinking, rows=60).status == 3
    assert 0.3 <= sum(server.bills) <= 0.5 + 0.3


@pytest.mark.parametrize(
    ("check", "checks"),
    [
        (lambda r: keeps_to(r.limit), 1),
        (lambda r: (r.limit + 1, True), 1),
        (lambda r: keeps_to(max(r.limit, 16)), 1),
        (lambda r: error(400, "The model's output limit was reached."), 1),
        (lambda r: (r.limit, False), 2),
        (lambda r: error(400, "temperature") if "temperature" in r.body else keeps_to(r.limit), 2),
        (lambda r: error(400, "Too low.") if r.limit < 16 else keeps_to(r.limit), 3),
    ],
    ids=["usual", "closing token", "raised", "an error", "a stop", "no temperature", "at least 16"],
)
def test_a_server_that_keeps_to_the_limit_gets_sixteen_rows_at_once(run_log, check, checks):
    together = threading.Barrier(16, timeout=20)

    def writes(request):
        if not is_row(request):
            return check(request)
        together.wait()
        return 40, False

    with Server(writes) as server:
        done = run_log(server, *PRICE, "--max-cost", 5, rows=16)
    assert (done.status, static_score(done), len(server.requests)) == (0, (16, 16), 16 + checks)
    assert "one at a time" not in done.err


def test_a_check_that_meets_an_outage_is_repeated(run_log):
    with Server(lambda r: error(503) if len(server.requests) == 1 else keeps_to(r.limit)) as server:
        assert run_log(server, *PRICE, "--max-cost", 5, rows=40).status == 0
    assert max(request.in_flight for request in server.requests) > 1


def test_the_check_is_bought_once_a_run_and_is_in_its_cost(run_log):
    flags = *PRICE, "--max-tokens", 100
    with Server(lambda request: keeps_to(request.limit)) as server:
        assert run_log(server, *flags, "--max-cost", 0.002).status == 3
        done = run_log(server, *flags, "--max-cost", 1)
    assert [request.limit for request in server.requests] == [1] + [100] * 6
    assert done.json["conditions"][0]["usage"]["cost"] == pytest.approx((1 + 6 * 40) * 10 / 1e6)


@pytest.mark.parametrize(
    "flags",
    [
        PRICE,
        (*PRICE, "--max-cost", 5, "--concurrency", 1),
        (*PRICE, "--max-cost", 0),
        (*PRICE, "--max-cost", 5, "--dry-run"),
        ("--price", "1,0", "--max-cost", 5),
    ],
)
def test_no_check_is_bought_where_it_decides_nothing(run_log, flags):
    with Server(lambda request: keeps_to(request.limit)) as server:
        assert run_log(server, *flags).status in (0, 3)
    assert all(map(is_row, server.requests))


@pytest.mark.parametrize("spec", BOTH)
def test_a_makers_own_service_gets_one_batch_and_no_check(run_log, as_maker, spec):
    with Server(lambda request: keeps_to(request.limit)) as server:
        assert run_log(server, *PRICE, "--max-cost", 5, "--batch", spec=spec).status == 0
    assert (len(server.batches), len(server.requests)) == (1, 6)

import time

import pytest

from nextstate.models.ledger import Ledger, spent
from nextstate.util.errors import NextstateError, Stopped
from tests.models.helpers import BOTH, ask, ask_all, cost, prompt, rows
from tests.models.stub import DROP, Response, Stub, completion, error, script

# Each reply is as long as its limit allows, and so costs one cent.
A_CENT = {"price": "0,100", "max_tokens": 100}

CHECK = 0.0001
"""What the first request costs, with its limit of one token."""


def longest(_):
    return "x" * 400


@pytest.mark.parametrize("spec", BOTH)
def test_the_cap_counts_requests_in_flight_and_holds_over_restarts(spec, tmp_path):
    options = {"folder": tmp_path, "concurrency": 16, **A_CENT}
    results = {}
    with Stub(longest, latency=0.02) as stub:
        for cap, total in [(0.055, 5), (0.055, 5), (0.125, 12)]:
            pending = [row for row in rows(20) if row[0] not in results]
            with pytest.raises(Stopped, match="Raise --max-cost"):
                ask_all(stub, pending, spec, results, max_cost=cap, **options)
            assert len(stub.requests) == len(results) == total
        ask_all(stub, [row for row in rows(20) if row[0] not in results], spec, results, **options)
    assert len(stub.requests) == 20
    assert cost(results) == pytest.approx(0.2) == spent(tmp_path).cost - CHECK


def test_cheap_replies_give_their_hold_back():
    with Stub(lambda _: "x" * 4) as stub:
        assert len(ask_all(stub, rows(40), max_cost=0.015, **A_CENT)) == 40


def test_the_bound_holds_for_text_that_makes_a_token_of_every_byte():
    with Stub() as stub, pytest.raises(Stopped):
        ask(stub, asked=prompt("☃" * 1000), price="1000,0", max_cost=2.9)
    assert not stub.requests


@pytest.mark.parametrize(
    ("fault", "replies"),
    [(DROP, 1), (Response({"choices": [{"message": {"content": "{}"}}]}), 3), (error(500), 3)],
)
def test_a_request_that_may_have_been_billed_counts_in_full(fault, replies, tmp_path):
    results = {}
    options = {"folder": tmp_path, "max_cost": 0.035, "concurrency": 1, **A_CENT}
    with Stub(longest, fault=script(fault, fault)) as stub:
        for prompts in (rows(9), rows(9)[5:]):
            with pytest.raises(Stopped, match="cost cap"):
                ask_all(stub, prompts, into=results, **options)
    assert len(results) == replies


def test_requests_in_flight_at_a_kill_count_after_it(tmp_path):
    killed = Ledger(tmp_path)
    killed.hold("a request", 0.03)
    killed.close()
    with Stub(longest) as stub, pytest.raises(Stopped, match=r"\$0.0300 more on replies"):
        ask_all(stub, rows(9), folder=tmp_path, max_cost=0.055, **A_CENT)
    assert len(stub.requests) == 2


def test_what_was_spent_before_a_price_was_given_counts(tmp_path):
    with Stub(longest) as stub:
        ask_all(stub, rows(3), folder=tmp_path, max_tokens=100)
        assert spent(tmp_path).cost is None
        with pytest.raises(Stopped):
            ask_all(stub, rows(9), folder=tmp_path, max_cost=0.055, **A_CENT)
    assert len(stub.requests) == 5


def test_cached_replies_are_free_under_any_cap():
    with Stub() as stub:
        ask(stub, **A_CENT)
        assert ask(stub, max_cost=0, **A_CENT).reused


def test_a_cap_is_refused_where_no_limit_can_be_set(tmp_path):
    def reject(request):
        return next((error(400, f"Unknown: {n}") for n in request.body if "tokens" in n), None)

    with Stub(fault=reject) as stub:
        for _ in ("as it is learnt", "after a restart"):
            with pytest.raises(NextstateError, match="cannot hold"):
                ask(stub, folder=tmp_path, max_cost=1, price="1,1")
    answered = [request.prompt for request in stub.requests if not request.limit]
    assert prompt().text not in answered


BILL = {"prompt_tokens": 1, "completion_tokens": 100}


@pytest.mark.parametrize(
    "failure",
    [
        Response({"error": {"message": "Upstream failed"}, "usage": BILL}),
        Response({"error": {"message": "Upstream failed"}, "usage": BILL}, 500),
        Response({"choices": [], "usage": BILL}),
        Response({"choices": [{"message": {}, "finish_reason": "never_seen"}], "usage": BILL}),
    ],
)
def test_what_a_failed_request_used_counts_against_the_cap(failure, tmp_path):
    with Stub(fault=lambda _: failure) as stub, pytest.raises(Stopped, match="cost cap"):
        ask_all(stub, rows(50), folder=tmp_path, max_cost=0.045, **A_CENT)
    assert len(stub.requests) == 4
    assert spent(tmp_path).cost == pytest.approx(0.04 + CHECK)


@pytest.mark.parametrize(
    "usage",
    [
        {"completion_tokens": 30_000},
        {"completion_tokens": 10, "total_tokens": 30_000},
        {"completion_tokens": 10, "completion_tokens_details": {"reasoning_tokens": 29_990}},
    ],
)
def test_a_server_that_passes_the_limit_gets_one_request_at_a_time(usage, tmp_path):
    def serve(request):
        time.sleep(0.02)
        return completion(request, "{}", usage=usage)

    with Stub(fault=serve, keeps_limit=False) as stub:
        for _ in ("as it is learnt", "after a restart"):
            with pytest.raises(Stopped, match="cost cap"):
                ask_all(stub, rows(50), folder=tmp_path, price="0,10", max_cost=2)
    assert max(request.in_flight for request in stub.requests) == 1
    assert 1.4 < spent(tmp_path).cost <= 2


@pytest.mark.parametrize(
    ("asked", "used", "dollars"),
    [
        (None, None, 1.25),
        ("priority", None, 2.5),
        (None, "priority", 2.5),
        ("flex", "default", 1.25),
    ],
)
def test_a_reply_is_priced_at_the_tier_that_served_it(asked, used, dollars):
    def serve(request):
        usage = {"prompt_tokens": 10**5, "completion_tokens": 0, "total_tokens": 0}
        return Response(completion(request, "{}", usage=usage).body | {"service_tier": used})

    with Stub(fault=serve) as stub:
        reply = ask(stub, "openai:gpt-5", params={"service_tier": asked} if asked else {})
    assert reply.usage.cost == pytest.approx(dollars / 10)


def test_a_tier_that_the_list_lacks_has_no_price():
    with Stub() as stub, pytest.raises(NextstateError, match="Give --price"):
        ask(stub, "openai:gpt-5", params={"service_tier": "scale"}, max_cost=1)


def test_the_dollars_that_a_server_states_count():
    with Stub(fault=lambda request: completion(request, "{}", usage={"cost": 0.25})) as stub:
        assert ask(stub).usage.cost == 0.25


@pytest.mark.parametrize("concurrency", [1, 4])
def test_a_server_that_runs_away_later_passes_the_cap_only_by_what_was_sent(concurrency):
    def serve(request):
        usage = {"completion_tokens": 30_000}
        return len(stub.requests) > 10 and completion(request, "{}", usage=usage)

    with Stub(fault=serve) as stub, pytest.raises(Stopped, match="cost cap"):
        ask_all(stub, rows(50), price="0,10", max_cost=0.25, concurrency=concurrency)
    assert 10 < len(stub.requests) <= 10 + concurrency

import asyncio
import time

import pytest

from nextstate.models.remote.errors import RequestError
from nextstate.models.remote.throttling import ConcurrencyLimiter
from tests.models.helpers import ask_all, prompt, rows
from tests.models.stub import Stub, error


def test_concurrency_is_used_in_full_and_never_passed():
    with Stub(latency=0.3) as stub:
        ask_all(stub, rows(24), concurrency=12)
    assert max(request.in_flight for request in stub.requests) == 12


def test_a_server_that_takes_few_at_a_time_is_soon_sent_few():
    with Stub(fault=lambda request: request.in_flight > 3 and error(429), latency=0.03) as stub:
        results = ask_all(stub, rows(100), concurrency=32)
    assert [reply.text for reply in results.values()] == ["{}"] * 100
    assert sum(request.in_flight > 3 for request in stub.requests[-50:]) < 15


def test_the_window_opens_again_with_success():
    window = ConcurrencyLimiter(8, check=lambda: pytest.fail("A request had to wait."))

    async def use():
        for _ in range(10):
            with pytest.raises(RequestError):
                async with window.slot():
                    raise RequestError("Slow down", 429)
        for _ in range(30):
            async with window.slot():
                pass
        async with window.slot(), window.slot(), window.slot():
            pass

    asyncio.run(use())


@pytest.mark.parametrize("rate", [{"requests_per_minute": 600}, {"tokens_per_minute": 600_000}])
def test_rates_are_kept(rate):
    prompts = [(n, prompt(n, "word " * 800)) for n in range(7)]  # 1,000 tokens each
    with Stub() as stub:
        ask_all(stub, prompts[:1], cache=False)
        start = time.monotonic()
        ask_all(stub, prompts, **rate)
    assert all(request.time - start >= 0.09 * n for n, request in enumerate(stub.requests[1:]))

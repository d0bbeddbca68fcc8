"""Language models as agents and as the simulator, on a stub server."""

import json

import pytest

import nextstate
from tests.evaluate.transfer.worlds import Bank, careful, never_refuses
from tests.models.stub import Stub
from tests.models.tool_stub import calling

paying = calling(lambda replies: [] if replies else [("pay", {"amount": 20})])


def serve(request):
    """An agent pays 20 once. The simulator says that every call pays a bill of 20."""
    return paying(request) if "tools" in request.body else None


def answer(prompt):
    return json.dumps({"reply": "Paid", "patch": [{"op": "replace", "path": "/paid", "value": 20}]})


def transfer(stub, simulator, agents, **options):
    options = {"world": Bank, "variants": 2, "price": "10,10", "progress": False} | options
    return nextstate.transfer(simulator, agents=agents, base_url=stub.url, **options)


def test_the_flags_of_models_reach_the_agents_beside_a_simulator_that_takes_none(tmp_path):
    with Stub(fault=serve) as stub:
        found = transfer(stub, never_refuses, ["openai:one", careful], max_cost=5, temperature=0.3)
    assert [(each.real, each.simulated) for each in found.agents] == [(0, 1), (2, 2)]
    assert {request.body["temperature"] for request in stub.requests} == {0.3}
    assert found.usage.cost > 0


@pytest.mark.slow
def test_one_cap_covers_the_simulator_and_all_agents_and_nothing_is_paid_twice(tmp_path):
    models, bank = ("openai:world", "openai:one,anthropic:two"), Bank()
    options = {"max_tokens": 20, "concurrency": 1, "variants": 6}
    with Stub(answer, fault=serve) as stub:
        planned = transfer(stub, *models, dry_run=True, **options)
        assert stub.requests == stub.checks == []
        whole = transfer(stub, *models, out=tmp_path / "whole", max_cost=100, **options)
        requests = len(stub.requests)
        assert planned.requests >= requests and planned.usage.cost >= whole.usage.cost
        assert [each.false_successes for each in whole.agents] == [1, 1]

        options |= {"world": bank, "out": tmp_path / "capped"}
        cap = 0.8 * whole.usage.cost
        part = transfer(stub, *models, max_cost=cap, **options)
        assert "cost cap" in part.unfinished() and 0 < part.usage.cost <= cap
        rest = transfer(stub, *models, max_cost=100, **options)
        assert rest.agents == whole.agents and len(stub.requests) == 2 * requests
        assert rest.usage.cost == pytest.approx(whole.usage.cost, rel=0.002)  # Ids grow longer.
        bank.calls.clear()
        transfer(stub, *models, max_cost=100, **options)
        assert bank.calls == [] and len(stub.requests) == 2 * requests

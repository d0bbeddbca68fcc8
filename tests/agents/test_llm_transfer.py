"""`nextstate transfer` with language models as agents, from the command line."""

import json
from collections import Counter

import pytest

from nextstate.models.ledger import ledger_folders
from tests.evaluate.transfer.worlds import HERE
from tests.models.helpers import BOTH
from tests.models.stub import Stub
from tests.models.tool_stub import calling, tool_replies, with_calls

AGENTS = ",".join(BOTH)
pays_20 = calling(lambda replies: [] if replies else [("pay", {"amount": 20})])


def as_paid(prompt):
    return json.dumps({"reply": "Paid", "patch": [{"op": "replace", "path": "/paid", "value": 20}]})


@pytest.fixture
def transfer(cli):
    def run(stub, simulator, *flags, agents=AGENTS):
        world = "--world", f"{HERE}:Bank", "--variants", 2, "--out", "run"
        model = "--base-url", stub.url, "--price", "1,1000", "--max-tokens", 20
        return cli("transfer", simulator, "--agents", agents, *world, *model, *flags)

    return run


def test_a_capped_run_stops_with_status_3_and_resumes_without_paying_twice(transfer, tmp_path):
    with Stub(as_paid, fault=pays_20) as stub:
        for cap in 0.05, 0.05, 0.12, 0.2:
            done = transfer(stub, "openai:world", "--repeats", 2, "--max-cost", cap, "--json")
            assert (done.status, "cost cap" in done.err) == (3, True)
            assert 0 < done.json["usage"]["cost"] <= cap
        done = transfer(stub, "openai:world", "--repeats", 2, "--max-cost", 1, "--json")
    assert done.status == 0, done.err
    assert [(each["real"], each["false_successes"]) for each in done.json["agents"]] == [(0, 2)] * 2
    # The sides share an episode's first turn. The simulator is asked once for each variant.
    asked = Counter((request.anthropic, request.body["model"]) for request in stub.requests)
    assert asked == {(False, "any"): 12, (True, "any"): 12, (False, "world"): 2}
    assert done.json["usage"]["output_tokens"] == 24 * 10 + 2 * (len(as_paid("")) // 4) + 3
    assert len(ledger_folders(tmp_path / "run")) == len(stub.checks) == 3


def test_an_exact_simulator_costs_the_agent_no_request_of_its_own(transfer):
    with Stub(fault=pays_20) as stub:
        done = transfer(stub, f"{HERE}:exact", "--json")
    assert [each["gap"]["value"] for each in done.json["agents"]] == [0, 0]
    assert len(stub.requests) == 2 * 2 * 2


def test_a_dry_run_gives_a_cost_and_neither_sends_nor_writes(transfer, tmp_path):
    with Stub() as stub:
        planned = transfer(stub, f"{HERE}:exact", "--dry-run", "--json").json
        assert "8 turns" in transfer(stub, f"{HERE}:exact", "--dry-run").out
    assert planned["requests"] == planned["episodes"] * 8 == 64
    assert planned["usage"]["cost"] == pytest.approx(64 * 0.02, rel=0.1)
    assert stub.connections == 0 and not (tmp_path / "run").exists()


def test_refusals_are_counted_and_reported(transfer, cli):
    def refuses_after_a_call(request):
        if tool_replies(request):
            return with_calls(request, [], finish="refusal")
        return pays_20(request)

    with Stub(fault=refuses_after_a_call) as stub:
        done = transfer(stub, f"{HERE}:never_refuses", "--json")
    for agent in done.json["agents"]:
        assert (agent["ended_early"], agent["simulated"]) == ({"real": 2, "simulated": 2}, 1)
    assert "the model refused (4)" in cli("report", "run").out


@pytest.mark.parametrize(("arguments", "ending"), [({}, "too_many_calls"), ("{", "ended_early")])
def test_max_calls_limits_the_turns(transfer, arguments, ending):
    with Stub(fault=calling(lambda _: [("look", arguments)])) as stub:
        flags = "--max-calls", 3, "--json"
        [agent] = transfer(stub, f"{HERE}:exact", *flags, agents="openai:any").json["agents"]
    assert (agent[ending], len(stub.requests)) == ({"real": 2, "simulated": 2}, 2 * 4)

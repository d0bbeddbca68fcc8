"""What a new run takes from earlier ones."""

import pytest

import nextstate
from tests.models.helpers import BOTH, static_score
from tests.models.stub import Response, Stub, as_asked, completion, message

RIGHT = '{"patch": []}'
WRONG = '{"patch": [{"op": "add", "path": "/n", "value": -1}]}'


def serving(model, text):
    def serve(request):
        reply = (message if request.anthropic else completion)(request, text)
        return as_asked(request, Response(reply.body | {"model": model}))

    return serve


@pytest.mark.parametrize("spec", [*BOTH, "openai:gpt-4o-2024-08-06"])
def test_new_weights_under_a_served_name_give_new_answers(run_log, spec):
    with Stub(lambda _: WRONG) as stub:
        assert static_score(run_log(stub, "--out", "before", spec=spec)) == (0, 6)
        stub.answer = lambda _: RIGHT
        assert run_log(stub, "--out", "after", "--dry-run", spec=spec).json["requests"] == 6
        assert static_score(run_log(stub, "--out", "after", spec=spec)) == (6, 6)


def test_a_new_rollout_asks_again(run_log):
    with Stub(lambda _: RIGHT) as stub:
        for out in ("before", "after"):
            assert run_log(stub, "--out", out, command="rollout").status == 0
    assert stub.prompts
    assert all(stub.prompts.count(prompt) == 2 for prompt in stub.prompts)


def test_the_flag_reuses_the_newest_replies_of_any_server(run_log):
    with Stub(lambda _: WRONG) as stub:
        run_log(stub, "--out", "old")
        stub.answer = lambda _: RIGHT
        run_log(stub, "--out", "new")
        assert static_score(run_log(stub, "--out", "again", "--cache")) == (6, 6)
        assert len(stub.requests) == 12
        flags = {"base_url": stub.url, "data": "log.jsonl"}
        assert nextstate.run("openai:m", out="reused", no_cache=False, **flags).reused == 6
        assert nextstate.run("openai:m", out="asked", **flags).reused == 0


@pytest.mark.parametrize("model", ["openai:gpt-4o-2024-08-06", "anthropic:claude-sonnet-4-6"])
def test_a_makers_snapshot_is_reused(run_log, as_maker, model):
    with Stub(lambda _: RIGHT) as stub:
        for out in ("first", "second"):
            assert static_score(run_log(stub, "--out", out, spec=model)) == (6, 6)
        assert len(stub.requests) == 6
        run_log(stub, "--out", "third", "--no-cache", spec=model)
    assert len(stub.requests) == 12


@pytest.mark.parametrize(
    ("alias", "old", "new"),
    [
        ("openai:gpt-4o", "gpt-4o-2024-05-13", "gpt-4o-2024-08-06"),
        ("anthropic:claude-x-latest", "claude-x-20240620", "claude-x-20241022"),
    ],
)
def test_an_alias_is_reused_once_a_reply_names_its_snapshot(run_log, as_maker, alias, old, new):
    with Stub(fault=serving(old, WRONG)) as stub:
        run_log(stub, "--out", "first", spec=alias)
        assert static_score(run_log(stub, "--out", "same", spec=alias)) == (0, 6)
        assert len(stub.requests) == 7
        stub.fault = serving(new, RIGHT)
        assert static_score(run_log(stub, "--out", "moved", spec=alias)) == (6, 6)


def test_a_name_without_a_date_is_not_reused_from_openai(run_log, as_maker):
    with Stub(lambda _: RIGHT) as stub:
        for out in ("first", "second"):
            run_log(stub, "--out", out, spec="openai:chatgpt-4o-latest")
    assert len(stub.requests) == 12


@pytest.mark.parametrize("command", ["run", "rollout"])
def test_reused_replies_are_ranked_at_what_they_cost(run_log, command):
    with Stub(lambda _: RIGHT) as stub:
        for out in ("bought", "reused"):
            run_log(stub, "--price", "2,10", "--cache", "--out", out, command=command)
    billed = sum(2 * (len(prompt) // 4) + 10 * (len(RIGHT) // 4) for prompt in stub.prompts) / 1e6
    places = nextstate.compare("bought", "reused").rankings[0].places
    assert [place.cost for place in places] == pytest.approx([billed, billed])

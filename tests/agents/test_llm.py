import json
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from nextstate.agents.llm import ESTIMATED_TURNS
from nextstate.agents.registry import MAX_TURNS, EndedEarly, open_agent
from nextstate.core.tools.schemas import as_schemas
from nextstate.models.ledger import spent
from nextstate.models.options import ModelOptions
from nextstate.util.errors import NextstateError, Stopped, Unanswered
from tests.models.helpers import BOTH
from tests.models.stub import Stub, completion, error, events, message, stream
from tests.models.tool_stub import calling, tool_replies, with_calls

both = pytest.mark.parametrize("spec", BOTH)
NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}}
ADD = {"name": "add", "description": "Adds.", "inputSchema": NUMBER}


def view(tools=(ADD,), reply=json.dumps, task="Add up."):
    calls = []

    def call(name, arguments):
        calls.append((name, arguments))
        return reply(arguments)

    return SimpleNamespace(task=task, tools=as_schemas(list(tools)), call=call, calls=calls)


@contextmanager
def opened(stub, spec, folder=None, **options):
    with open_agent(spec, ModelOptions(base_url=stub.url, **options)) as agent:
        agent.bind(folder)
        yield agent


def play(fault, spec, seen=None, **options):
    """The calls that reached the tools, and the requests."""
    seen = seen or view()
    with Stub(fault=fault) as stub, opened(stub, spec, **options) as agent:
        agent.play(seen, "0/0")
    return seen.calls, stub.requests


def once(*calls):
    return calling(lambda replies: [] if replies else calls)


def count_to(last):
    return lambda replies: [("add", {"n": len(replies)})] * (len(replies) < last)


@both
def test_parallel_calls_are_made_in_order_until_a_reply_has_none(spec):
    calls = [("add", {"n": 1}), ("add", {"n": 2})]
    made, [first, second] = play(once(*calls), spec)
    assert made == calls
    assert (first.prompt, len(first.body["messages"])) == ("Add up.", 1)
    assert tool_replies(second) == ['{"n": 1}', '{"n": 2}']
    assert "stream" not in first.body


@both
def test_schemas_and_names_are_sent_as_the_provider_takes_them(spec):
    tags = {"anyOf": [{"properties": {"tags": {"type": "array"}}}]}
    tools = [
        {"name": "a.b", "inputSchema": tags, "annotations": {"readOnlyHint": True}},
        {"name": "a_b", "outputSchema": NUMBER},
        {"name": "x" * 70},
    ]
    calls = once(("a_b_2", {}), ("a_b", {}), ("x" * 64, {}), ("made up!", {}))
    made, [first, _] = play(calls, spec, view(tools))
    assert [name for name, _ in made] == ["a.b", "a_b", "x" * 70, "made up!"]
    tool = first.body["tools"][0]
    schema = tool.get("input_schema") or tool["function"]["parameters"]
    assert schema == {"type": "object", "properties": {"tags": {"type": "array", "items": {}}}}


@both
def test_arguments_that_are_no_object_get_an_error_and_reach_no_tool(spec):
    made, [_, last] = play(once(("add", '{"n": '), ("add", [1]), ("add", "")), spec)
    assert made == [("add", {})]
    wrong = "Error: the arguments must be a valid JSON object, not: "
    assert tool_replies(last) == [wrong + '{"n": ', wrong + "[1]", "{}"]
    if last.anthropic:
        marks = [block.get("is_error") for block in last.body["messages"][-1]["content"]]
        assert marks == [True, True, None]


@both
@pytest.mark.parametrize(("reply", "sent"), [(" \n", "(no output)"), ("a\ud800", "a\ufffd")])
def test_texts_that_a_provider_would_refuse_are_mended(spec, reply, sent):
    _, [first, last] = play(once(("add", {})), spec, view(reply=lambda _: reply, task=""))
    assert (first.prompt, tool_replies(last)) == ("Begin.", [sent])


@both
def test_calls_without_distinct_ids_get_them(spec):
    def fault(request):
        if tool_replies(request):
            return once()(request)
        return with_calls(request, [(i, "add", {}) for i in ("a", "a", None, "")])

    made, requests = play(fault, spec)
    assert (len(made), len(requests)) == (4, 2)


def test_thinking_goes_back_to_anthropic_unchanged_and_the_chat_is_cached():
    blocks = [
        {"type": "thinking", "thinking": "<think>Hm.</think>", "signature": "c2ln"},
        {"type": "redacted_thinking", "data": "ZGF0YQ=="},
        {"type": "text", "text": "Adding."},
        {"type": "tool_use", "id": "toolu_1", "name": "add", "input": {"n": 1}},
    ]

    def fault(request):
        if tool_replies(request):
            return once()(request)
        return message(request, [*blocks, {"type": "text", "text": "\n"}], "tool_use")

    _, [_, last] = play(fault, "anthropic:any", reasoning_effort="high")
    _, said, answered = last.body["messages"]
    assert said == {"role": "assistant", "content": blocks}
    assert answered["content"][-1]["cache_control"] == {"type": "ephemeral"}
    assert json.dumps(last.body).count("cache_control") == 1


def test_reasoning_and_signatures_go_back_to_servers_that_gave_them():
    call = {"id": "1", "type": "function", "function": {"name": "add", "arguments": '{"n":1}'}}
    said = {
        "reasoning_content": "Hm.",
        "tool_calls": [call | {"extra_content": {"google": {"thought_signature": "c2ln"}}}],
    }

    def fault(request):
        if tool_replies(request):
            return with_calls(request, [])
        return completion(request, "Adding.", annotations=[], refusal=None, **said)

    _, [_, last] = play(fault, "openai:any")
    assert last.body["messages"][1] == {"role": "assistant", "content": "Adding.", **said}


@both
@pytest.mark.parametrize(("finish", "cause"), [("refusal", "refused"), ("max_tokens", "cut off")])
def test_a_refused_or_cut_off_reply_ends_the_episode_without_its_calls(spec, finish, cause):
    def fault(request):
        return with_calls(request, [("1", "add", {})], (50, 100), finish)

    with pytest.raises(EndedEarly, match=cause):
        play(fault, spec, seen := view(), max_tokens=100)
    assert seen.calls == []


@both
def test_a_reply_that_our_own_limit_cut_off_is_asked_again(spec):
    def fault(request):
        if request.limit < 10_000 and not tool_replies(request):
            return with_calls(request, [("1", "add", {})], (50, request.limit), "max_tokens")
        return once(("add", {"n": 1}))(request)

    assert play(fault, spec)[0] == [("add", {"n": 1})]


def test_an_episode_ends_at_the_limit_on_turns():
    with pytest.raises(EndedEarly, match="limit of 50 turns"):
        play(calling(count_to(1000)), "openai:any", seen := view())
    assert len(seen.calls) == MAX_TURNS


@both
def test_a_server_that_takes_no_tools_leaves_the_episode_unanswered(spec):
    def fault(request):
        return error(400, "This model does not support tools.") if "tools" in request.body else None

    with pytest.raises(Unanswered, match="does not support tools"):
        play(fault, spec)


def test_a_stream_that_was_not_asked_for_never_passes_for_a_reply_without_calls(monkeypatch):
    monkeypatch.setattr("nextstate.models.remote.retry.FIRST_WAIT", 0.001)
    with pytest.raises(Unanswered, match="streamed"):
        play(lambda request: stream(events(once(("add", {}))(request).body)), "openai:any")


@both
def test_each_key_is_a_sample_of_its_own_and_is_paid_for_once(spec, tmp_path):
    with Stub(fault=calling(count_to(2))) as stub:
        for _ in "first", "resumed":
            with opened(stub, spec, tmp_path, params={"seed": 1}, price="1,1") as agent:
                for key in "0/0", "0/1", "0/0":
                    agent.play(seen := view(), key)
                    assert len(seen.calls) == 2
            assert len(stub.requests) == 6
        assert spent(tmp_path).output_tokens == 60
        with opened(stub, spec, tmp_path, params={"seed": 1}) as agent:
            agent.play(view(reply=lambda _: "another reply"), "0/0")
        assert len(stub.requests) == 8
    if spec.startswith("openai"):
        bodies = [request.body for request in stub.requests]
        assert (
            {body["temperature"] for body in bodies} == {agent.identity()["temperature"]} == {0.7}
        )
        assert len({body["seed"] for body in bodies}) == 2


@both
@pytest.mark.parametrize("cap", [0.004, 0.008, 0.02])
def test_the_cap_counts_tools_and_all_messages_even_at_a_token_a_byte(spec, cap, tmp_path):
    def usage(request):
        chat = [request.body["tools"], request.body["messages"]]
        return len(json.dumps(chat, separators=(",", ":"))) + 800, 10

    seen = view([ADD | {"description": "d" * 1500}], lambda _: "r" * 2000)
    with (
        Stub(fault=calling(count_to(9), usage)) as stub,
        opened(stub, spec, tmp_path, price="1,1", max_tokens=20, max_cost=cap) as agent,
        pytest.raises(Stopped, match="cost cap"),
    ):
        agent.play(seen, "0/0")
    assert stub.requests
    assert spent(tmp_path).cost <= cap


@both
def test_an_estimate_counts_the_tools_in_each_turn_and_sends_nothing(spec):
    with Stub() as stub, opened(stub, spec, price="1,1") as agent:
        small = agent.estimate("Add up.", as_schemas([ADD | {"description": "d"}]))
        large = agent.estimate("Add up.", as_schemas([ADD | {"description": "d" * 3601}]))
    assert stub.connections == 0
    assert small.requests == ESTIMATED_TURNS
    assert large.usage.cost - small.usage.cost == pytest.approx(ESTIMATED_TURNS * 1000 / 1e6)


@pytest.mark.parametrize("options", [{"batch": True}, {"params": {"tools": []}}])
def test_flags_that_an_agent_cannot_follow_are_refused(options):
    with pytest.raises(NextstateError, match="openai:any"):
        open_agent("openai:any", ModelOptions(**options))


def test_parameters_are_passed_on_apart_from_streaming():
    _, [request] = play(once(), "openai:any", params={"stream": True, "top_p": 0.5})
    assert (request.body.get("stream"), request.body["top_p"]) == (None, 0.5)

import pytest

from nextstate.models.base import Usage
from tests.models.helpers import ask, ask_all, prompt
from tests.models.stub import Stub, events, message, stream

CLAUDE = "anthropic:any"
THOUGHTFUL = [{"type": "thinking", "thinking": "hm, well"}, {"type": "text", "text": '{"a": 1}'}]
USAGE = {
    "input_tokens": 100,
    "cache_read_input_tokens": 800,
    "cache_creation_input_tokens": 100,
    "output_tokens": 50,
}


def test_each_shared_part_is_marked_and_no_block_is_blank():
    with Stub() as stub:
        ask(stub, CLAUDE, prompt("row", "general", "\n", "", "game"), max_tokens=500)
    mark = {"cache_control": {"type": "ephemeral"}}
    blocks = [{"text": "general\n", **mark}, {"text": "game", **mark}, {"text": "row"}]
    assert stub.requests[0].path == "/v1/messages"
    assert stub.requests[0].body == {
        "model": "any",
        "max_tokens": 500,
        "stream": True,
        "messages": [{"role": "user", "content": [{"type": "text", **b} for b in blocks]}],
    }


def test_temperature_and_effort_are_sent_when_asked_for():
    with Stub() as stub:
        ask(stub, CLAUDE, temperature=1, reasoning_effort="high")
    [body] = (request.body for request in stub.requests)
    assert (body["temperature"], body["thinking"]) == (1, {"type": "adaptive"})
    assert body["output_config"] == {"effort": "high"}


def test_our_limit_leaves_room_beyond_a_thinking_budget():
    with Stub() as stub:
        ask(stub, CLAUDE, params={"thinking": {"type": "enabled", "budget_tokens": 30_000}})
    assert stub.requests[0].limit > 30_000


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize(
    ("stop", "ending"),
    [("end_turn", "complete"), ("max_tokens", "cut_off"), ("refusal", "refused")],
)
def test_a_reply_reads_the_same_whole_or_streamed(stop, ending, streams):
    def reply(request):
        whole = message(request, THOUGHTFUL, stop, USAGE)
        return stream(events(whole.body)) if request.body.get("stream") else whole

    with Stub(fault=reply) as stub:
        got = ask(stub, CLAUDE, max_tokens=50, params={"stream": streams}, price="4,20,0.4")
    assert stub.requests[0].body["stream"] == streams
    assert (got.text, got.reasoning, got.ending) == ('{"a": 1}', "hm, well", ending)
    assert got.usage == Usage(1000, 800, 50, 0, (400 + 320 + 500 + 1000) / 1e6)


@pytest.mark.parametrize(
    "end",
    [
        b"",
        b'event: error\ndata: {"type": "error", "error": {"type": "overloaded_error"}}\n\n',
        b'event: message_delta\ndata: {"type": \n\n',
    ],
)
def test_a_stream_that_breaks_off_is_asked_again(end):
    def reply(request):
        sent = events(message(request, "half of it").body)
        return len(stub.requests) == 1 and stream([*sent[:3], end])

    with Stub(lambda _: "all of it", fault=reply) as stub:
        assert ask(stub, CLAUDE, max_tokens=30_000).text == "all of it"


def test_one_request_with_a_new_prefix_finishes_before_the_others_start():
    prompts = [((g, n), prompt(n, "general " * 600, g * 50)) for g in "ab" for n in range(4)]
    with Stub(latency=0.15) as stub:
        ask_all(stub, prompts, CLAUDE)
    assert stub.requests[1].time - stub.requests[0].time >= 0.15
    for game in "ab":
        first, second, *_ = (r.time for r in stub.requests if game * 50 in r.prompt)
        assert second - first >= 0.15
    assert max(request.in_flight for request in stub.requests) >= 3

"""OpenTelemetry's spans, ATIF's trajectories and MCP's messages."""

import json

import pytest

import nextstate
from tests.data.readers.traces.support import SCHEMA, exchanges, save, told, warnings


def span(name, start, attributes, parent=None, trace="t", **more):
    ids = {"trace_id": trace, "span_id": name, "parent_span_id": parent}
    return {**ids, "name": name, "start_time": start, "attributes": attributes, **more}


def tool(name, result=None, call=None):
    found = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    if result is not None:
        found |= {"gen_ai.tool.call.arguments": "{}", "gen_ai.tool.call.result": result}
    return found | {"gen_ai.tool.call.id": call} if call else found


def model(*messages):
    return {"gen_ai.operation.name": "chat", "gen_ai.input.messages": json.dumps(messages)}


def text(words):
    return {"role": "user", "parts": [{"type": "text", "content": words}]}


def exchange(call, name, result):
    made = {"type": "tool_call", "id": call, "name": name, "arguments": {}}
    answer = {"type": "tool_call_response", "id": call, "response": result}
    return {"role": "assistant", "parts": [made]}, {"role": "tool", "parts": [answer]}


def as_otlp(spans):
    def one(flat):
        pairs = [{"key": k, "value": {"stringValue": v}} for k, v in flat["attributes"].items()]
        ids = {"traceId": flat["trace_id"], "spanId": flat["span_id"], "name": flat["name"]}
        return ids | {"startTimeUnixNano": str(flat["start_time"]), "attributes": pairs}

    return [{"resourceSpans": [{"scopeSpans": [{"spans": [one(flat)]}]}]} for flat in spans]


def as_the_sdk_prints(spans):
    return [
        {
            "name": flat["name"],
            "context": {"trace_id": flat["trace_id"], "span_id": flat["span_id"]},
            "start_time": f"2025-01-01T00:00:0{flat['start_time']}.000000Z",
            "attributes": flat["attributes"],
        }
        for flat in spans
    ]


@pytest.mark.parametrize("form", [list, as_otlp, as_the_sdk_prints])
def test_spans_in_any_order_make_an_episode_of_each_trace(form):
    spans = [
        span("second", 4, tool("g", "2", "b")),
        span("other", 2, tool("h", "3"), trace="u"),
        span("chat again", 3, model(text("Go."), *exchange("a", "f", "1"), text("More."))),
        span("first", 2, tool("f", "1", "a")),
        span("first", 2, tool("f", "1", "a")),
        span("chat", 1, model(text("Go."))),
    ]
    assert exchanges(form(spans)) == [("f", {}, "1"), ("g", {}, "2"), ("h", {}, "3")]
    assert told(form(spans)) == [["Go."], ["Go.", "More."], []]
    assert not warnings(form(spans))


def test_a_reply_that_no_tools_span_holds_comes_from_the_next_request():
    failed = {"code": 2, "message": "Timed out"}
    spans = [
        span("chat", 1, model(text("Go."))),
        span("first", 2, tool("f", call="a")),
        span("again", 3, model(text("Go."), *exchange("a", "f", "1"))),
        span("failed", 4, tool("g") | {"input.value": "{}"}, status=failed),
        span("last", 5, tool("h"), status=failed),
    ]
    assert exchanges(spans) == [("f", {}, "1"), ("g", {}, "Timed out", "error")]
    assert "does not hold the reply: 1 ('h')" in warnings(spans)


def test_a_call_that_later_traces_repeat_counts_once():
    history = [text("Go."), *exchange("a", "f", "1"), *exchange("b", "g", "2")]
    requests = [span("chat", n, model(*history[:n]), trace=f"t{n}") for n in (1, 3, 5)]
    assert exchanges(requests) == [("f", {}, "1"), ("g", {}, "2")]
    turns = [span("f", 1, tool("f", "1", "a")), span("chat", 2, model(*history[:3]), trace="u")]
    assert exchanges(turns) == [("f", {}, "1")]


@pytest.mark.parametrize("times", [(1, 2, 3, 4), (0, 0, 0, 0)])
def test_an_agent_that_is_a_tool_answers_after_its_own_calls(times):
    spans = [
        span("outer", times[0], tool("ask", "It is 4.")),
        span("chat", times[1], model(text("The caller's words")), "outer"),
        span("inner", times[2], tool("add", "4"), "outer"),
        span("server", times[3], tool("add", "4"), "inner"),
    ][::-1]
    assert exchanges(spans) == [("add", {}, "4"), ("ask", {}, "It is 4.")]
    assert told(spans) == [[], []]


def test_spans_that_are_each_others_parents_are_refused():
    with pytest.raises(nextstate.NextstateError, match=r"line 1: .* its own ancestor"):
        exchanges([span("a", 1, tool("f", "1"), "b"), span("b", 2, {}, "a")])


def test_a_trajectory_gives_no_call_a_result_that_may_be_anothers():
    def step(names, *results, **more):
        made = [{"tool_call_id": name, "function_name": name, "arguments": {}} for name in names]
        return {"source": "agent", "tool_calls": made, "observation": {"results": results}, **more}

    def result(name):
        return {"source_call_id": name, "content": [{"type": "text", "text": name.upper()}]}

    inner = {
        "schema_version": "ATIF-v1.7",
        "trajectory_id": "sub",
        "steps": [step("s", result("s"))],
    }
    steps = [
        {"source": "user", "message": "Go."},
        step("z", result("z"), is_copied_context=True),
        step("ab", result("b"), result("a"), message="I expect A."),
        step("cd", {"content": "the screen"}),
        step("e", {"content": "E"}),
    ]
    data = [{"schema_version": "ATIF-v1.7", "steps": steps, "subagent_trajectories": [inner]}]
    assert exchanges(data) == [(name, {}, name.upper()) for name in "abes"]
    assert told(data) == [["Go."]] * 3 + [[]]
    for count in "earlier trajectory: 1 ('z')", "no single call: 1", "reply: 2 ('c', 'd')":
        assert count in warnings(data)


def test_mcp_messages_pair_by_id_within_a_session(tmp_path):
    def message(number, **rest):
        return {"jsonrpc": "2.0", "id": number, **rest}

    def call(number, name):
        return message(number, method="tools/call", params={"name": name})

    def answer(number, words, **more):
        return message(number, result={"content": [{"type": "text", "text": words}], **more})

    session = [
        message(0, method="initialize"),
        message(0, result={"instructions": "Pots only."}),
        message(1, method="tools/list"),
        message(1, result={"tools": [{"name": "f", "inputSchema": SCHEMA}]}),
        call(2, "f"),
        call(3, "g"),
        message(2, method="sampling/createMessage"),
        message(2, result={"role": "assistant", "content": {"type": "text", "text": "No reply"}}),
        {"jsonrpc": "2.0", "method": "notifications/progress"},
        answer(3, "full", isError=True),
        answer(2, "ok"),
        call(4, "h"),
        message(4, error={"code": -32602, "message": "Unknown tool"}),
        call(5, "ask"),
        message(5, result={"resultType": "input_required", "requestState": "s"}),
        call(6, "ask"),
        message(6, result={"content": [], "structuredContent": {"n": 1}}),
    ]
    path = save(tmp_path / "mcp.jsonl", session * 2)
    assert exchanges(path) == 2 * [
        ("f", {}, "ok"),
        ("g", {}, "full", "error"),
        ("h", {}, "Unknown tool", "error"),
        ("ask", {}, '{"n": 1}'),
    ]
    rows = nextstate.load_rows(path)
    assert len({row.episode for row in rows}) == 2
    assert '"pot"' in str(rows[0].query().rules)
    assert "calls without a reply: 2 ('ask')" in warnings(path)

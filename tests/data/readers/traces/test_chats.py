"""Chats and requests in OpenAI's and Anthropic's forms."""

import json
import random

import pytest

import nextstate
from nextstate import NextstateError
from tests.data.readers.traces.support import (
    calls,
    chat,
    exchanges,
    reply,
    save,
    told,
    user,
    warnings,
)

TWO = [("height", {"pot": 1}, "10 cm"), ("height", {"pot": 2}, "20 cm")]


@pytest.mark.parametrize(
    ("name", "count"),
    [
        pytest.param("tau-bench-airline.json.xz", 621, marks=pytest.mark.slow),
        ("openai-responses-request.json", 2),
        ("anthropic-messages-request.json", 4),
        ("otel-pydantic_ai_live_spans.json", 1),
        ("otel-adk_live_spans.json", 1),
        ("openinference-openai_agents_live_spans.json", 4),
        ("otlp-tempo_export_with_batches.json", 1),
        ("atif-openhands_hello-world.json", 1),
    ],
)
def test_a_real_trace_gives_all_its_calls_after_a_request(shared, name, count):
    rows = nextstate.load_rows(shared / "traces" / name)
    assert len(rows) == count
    assert all(row.query().task_text for row in rows)


@pytest.mark.parametrize(
    "records",
    [
        [{"messages": chat()}],
        [{"traj": chat(), "reward": 1}],
        [{"messages": json.dumps(chat())}],
        [{"custom_id": "1", "body": {"messages": chat()}}],
        [{"simulations": [{"messages": chat()}]}],
        [chat()],
        chat(),
        [{"type": "entry", "message": message} for message in chat()],
    ],
)
def test_a_chat_is_found_wherever_its_record_keeps_it(tmp_path, records):
    assert exchanges(save(tmp_path / "lines.jsonl", records)) == TWO
    (tmp_path / "indented.json").write_text(json.dumps(records, indent=1))
    assert exchanges(tmp_path / "indented.json") == TWO
    assert exchanges(records) == TWO


@pytest.mark.parametrize(
    ("call", "answer", "arguments"),
    [
        ({"function_call": {"name": "f", "arguments": '{"a": 1}'}}, {"role": "function"}, {"a": 1}),
        ({"tool_calls": [{"custom": {"name": "f", "input": "12"}}]}, {}, "12"),
        ({"tool_calls": ['{"name": "f", "arguments": {"a": 1}}']}, {}, {"a": 1}),
        ({"tool_calls": '[{"function": {"name": "f", "arguments": ""}}]'}, {}, {}),
        ({"tool_calls": [{"function": {"name": "f", "arguments": '{"a'}}]}, {}, '{"a'),
        ({"role": "user", "tool_calls": [{"id": 0, "name": "f"}]}, {"id": 0}, {}),
    ],
)
def test_every_spelling_of_a_call_is_read(call, answer, arguments):
    messages = [{"role": "assistant"} | call, {"role": "tool", "content": "ok"} | answer]
    assert exchanges([{"messages": messages}]) == [("f", arguments, "ok")]


@pytest.mark.parametrize(
    ("messages", "replies"),
    [
        ([calls(("a", "f", 1), ("b", "f", 2)), reply("b", "2"), reply("a", "1")], "12"),
        ([calls(("a", "f", 1), ("a", "f", 2)), reply("a", "1"), reply("a", "2")], "12"),
        ([calls(("a", "f", 1), ("b", "f", 2)), reply(None, "2"), reply("a", "1")], "12"),
        ([calls((None, "f", 1), (None, "g", 2)), reply(None, "2", tool_name="g")], "2"),
        ([calls((None, "f", 1), (None, "g", 2)), reply(None, "1"), reply(None, "2")], "12"),
        ([calls(("a", "f", 1)), user("Stop."), calls(("a", "f", 2)), reply("a", "2")], "2"),
        ([calls(("a", "f", 1), ("b", "f", 2)), reply("a", "1"), reply("a", "again")], "1"),
        ([calls(("a", "f", 1), ("b", "f", 2)), reply("a", "1"), reply("z", "stray")], "1"),
        ([calls((None, None, 1), (None, "f", 2)), reply(None, "1"), reply(None, "2")], "2"),
    ],
)
def test_a_reply_goes_to_its_call_by_id_name_or_order(messages, replies):
    found = [(call[1]["pot"], call[2]) for call in exchanges([{"messages": messages}])]
    assert found == [(int(text), text) for text in replies]


def test_anthropics_blocks_keep_their_marks_and_hide_no_image():
    image = {"type": "image", "source": {"type": "base64", "data": "AAAA"}}
    made = [
        {"type": "thinking", "thinking": "Hm."},
        {"type": "mcp_tool_use", "id": "m", "name": "clear", "input": {}},
        {"type": "mcp_tool_result", "tool_use_id": "m", "is_error": True, "content": "busy"},
        {"type": "tool_use", "id": "t", "name": "look", "input": {}},
    ]
    result = {"type": "tool_result", "tool_use_id": "t"}
    result["content"] = [{"type": "text", "text": "A fern"}, image]
    messages = [{"role": "assistant", "content": made}, {"role": "user", "content": [result]}]
    data = [{"system": [{"type": "text", "text": "Be brief."}], "messages": messages}]
    assert exchanges(data) == [("clear", {}, "busy", "error"), ("look", {}, "A fern\n[image]")]
    assert told(data) == [["Be brief."]] * 2
    assert "no text" in warnings(data)


def test_responses_items_are_read_with_the_providers_own_tools():
    items = [
        user("Go."),
        {"type": "reasoning", "id": "r", "summary": []},
        {"type": "custom_tool_call", "call_id": "a", "name": "sql", "input": "1"},
        {"type": "custom_tool_call_output", "call_id": "a", "output": "one"},
        {"type": "mcp_call", "id": "b", "name": "roll", "arguments": "{}", "error": "down"},
        {"type": "local_shell_call", "id": "x", "call_id": "c", "action": {"command": ["ls"]}},
        {"type": "local_shell_call_output", "id": "c", "output": "fern"},
        {"type": "web_search_call", "id": "d", "action": {"query": "ferns"}},
    ]
    assert exchanges([{"input": items}]) == [
        ("sql", "1", "one"),
        ("roll", {}, "down", "error"),
        ("local_shell", {"command": ["ls"]}, "fern"),
    ]
    assert "calls without a reply: 1 ('web_search')" in warnings([{"input": items}])


def test_requests_that_name_the_response_before_them_are_one_episode():
    def exchange(number, given):
        call = {"type": "function_call", "call_id": f"c{number}", "name": "height"}
        call["arguments"] = json.dumps({"pot": number})
        request = {"instructions": "Be brief.", "input": given}
        request["previous_response_id"] = f"r{number - 1}" if number > 1 else None
        return {"request": request, "response": {"id": f"r{number}", "output": [call]}}

    def output(pot):
        return [{"type": "function_call_output", "call_id": f"c{pot}", "output": f"{pot}0 cm"}]

    data = [exchange(1, "Go."), exchange(2, output(1)), exchange(3, output(2))]
    assert exchanges(data) == TWO
    assert told(data) == [["Be brief.", "Go."]] * 2


def test_a_simulator_is_told_nothing_from_after_the_call_and_none_of_the_agents_words():
    messages = [
        {"role": "developer", "content": "Rules"},
        calls(("a", "f", 1)),
        user("First"),
        reply("a", "1"),
        {"role": "assistant", "content": "It will be 2."},
        calls(("lost", "f", 0)),
        user("Second"),
        calls(("b", "f", 2)),
        reply("b", "2"),
        user("Thanks"),
    ]
    assert told([{"messages": messages}]) == [["Rules"], ["Rules", "First", "Second"]]
    rows = nextstate.load_rows([{"messages": messages}])
    assert [row.query().task_text for row in rows] == ["", "First"]


def test_all_that_gives_no_row_is_counted_and_named(tmp_path):
    odd = [
        reply("z", "?", name="ghost"),
        {"role": "critic", "content": "No."},
        calls(("q", "g", 1)),
    ]
    path = save(tmp_path / "log.jsonl", [{"messages": chat()}, {"messages": odd}, {"note": 1}])
    found = warnings(path)
    assert f"replies to no call: 1 ('ghost'). The first is in {path}, line 2." in found
    assert "unknown role: 1 ('critic')" in found
    assert "calls without a reply: 1 ('g')" in found
    assert f"no known form of trace: 1. The first is in {path}, line 3." in found


def requests(messages, with_responses=False):
    """What an agent sends before each of its turns, and after the last."""
    for end in range(1, len(messages) + 1, 2):
        request = {"messages": messages[:end]}
        answer = [*messages, {"role": "assistant", "content": "Done."}][end]
        response = {"choices": [{"message": answer}]}
        yield {"request": request, "response": response} if with_responses else request


@pytest.mark.parametrize("with_responses", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_each_run_in_a_log_of_requests_counts_once_in_any_order(with_responses, seed):
    runs = [chat(pots=pots) for pots in ((1, 2, 3), (1, 2, 3), (1, 2), (4,), (1, 5))]
    lines = [line for run in runs for line in requests(run, with_responses)]
    random.Random(seed).shuffle(lines)
    assert sorted(map(str, exchanges(lines))) == sorted(
        map(str, exchanges([{"episode": n, "messages": run} for n, run in enumerate(runs)]))
    )
    assert not warnings(lines)


def test_equal_chats_stay_apart_but_a_retry_does_not():
    assert exchanges([{"messages": chat()}] * 3) == TWO * 3
    first, second, third = requests(chat())
    assert exchanges([first, second, second, third, third]) == TWO
    finished = [*chat(pots=[1]), {"role": "assistant", "content": "Done."}]
    assert exchanges([{"messages": finished}, third]) == [TWO[0], *TWO]


def test_a_system_prompt_that_changes_with_each_request_repeats_no_call():
    lines = [
        {"messages": [{"role": "system", "content": f"Time {n}"}, *line["messages"]]}
        for n, line in enumerate(requests(chat()))
    ]
    assert told(lines) == [["Time 1", "Measure."]] * 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"messages": [{"role": "user"', "JSON is malformed"),
        ('{"messages": "Hi"}', "`messages` must be a list of objects"),
        ("7", "must be an object"),
        ('{"messages": ' + "[" * 5000 + "]" * 5000 + "}", "nested too deeply"),
        ('{"messages": [], "x": "' + "x" * 2**24 + '"}', "limit of 16 MB"),
        ('{"schema_version": "ATIF-v1.5", "steps": [1]}', "`steps` must be a list of objects"),
        ('{"resourceSpans": [{"scopeSpans": [{"spans": [{}]}]}]}', "has no trace id"),
    ],
    ids=lambda value: value[:30],
)
def test_a_broken_trace_is_refused_with_its_place(tmp_path, line, cause):
    path = save(tmp_path / "traces/log.jsonl", [{"messages": chat()}] * 30)
    path.write_text(path.read_text() + line)
    for data in path, path.parent:
        with pytest.raises(NextstateError, match=f"log.jsonl, line 31: .*{cause}"):
            nextstate.load_rows(data)

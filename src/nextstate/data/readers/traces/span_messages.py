"""The messages and schemas in a model's span: the GenAI conventions, ADK's and OpenInference's."""

from collections import defaultdict
from collections.abc import Iterator

from nextstate.core.tools.replies import text_of
from nextstate.core.tools.schemas import as_schema
from nextstate.data.readers.traces.events import Call, Event, Message, Reply, Response, Tools, said
from nextstate.data.readers.traces.fields import Fields, fields, first, parsed
from nextstate.data.readers.traces.openai import message_events


def span_events(attributes: Fields) -> list[Event]:
    """The request, a `Response` and the answer, by the first convention that has messages."""
    events: list[Event] = []
    for convention in _gen_ai, _adk, _open_inference:
        own = list(convention(attributes))
        if any(isinstance(event, Message | Call | Reply) for event in own):
            return events + own
        events += [event for event in own if isinstance(event, Tools)]
    return events


def _gen_ai(attributes: Fields) -> Iterator[Event]:
    if tools := attributes.get("gen_ai.tool.definitions"):
        yield Tools(tools)
    system = attributes.get("gen_ai.system_instructions")
    if parts := _listed(system):
        yield from _part_events({"role": "system", "parts": parts})
    else:
        yield from said("system", system)
    for message in _listed(attributes.get("gen_ai.input.messages")):
        yield from _part_events(message)
    yield Response()
    for message in _listed(attributes.get("gen_ai.output.messages"))[:1]:
        yield from _part_events(message | {"role": "assistant"})


def _adk(attributes: Fields) -> Iterator[Event]:
    request = fields(attributes.get("gcp.vertex.agent.llm_request"))
    config = fields(request.get("config"))
    for tool in _listed(config.get("tools")):
        yield Tools(tool.get("function_declarations"))
    yield from said("system", config.get("system_instruction"))
    for message in _listed(request.get("contents")):
        yield from _part_events(message)
    yield Response()
    if answer := fields(fields(attributes.get("gcp.vertex.agent.llm_response")).get("content")):
        yield from _part_events(answer | {"role": "assistant"})


def _part_events(message: Fields) -> Iterator[Event]:
    if "parts" not in message:
        yield from message_events(message)
        return
    role = "assistant" if message.get("role") == "model" else message.get("role")
    for part in _listed(message["parts"]):
        kind = part.get("type")
        if call := part if kind == "tool_call" else fields(part.get("function_call")):
            yield Call.of(call.get("id"), call.get("name"), first(call, "arguments", "args"))
        elif (
            reply := part if kind == "tool_call_response" else fields(part.get("function_response"))
        ):
            yield Reply.of(reply.get("id"), reply.get("name"), first(reply, "response", "result"))
        elif kind in ("text", None):
            yield from said(role, first(part, "content", "text"))


def _open_inference(attributes: Fields) -> Iterator[Event]:
    for tool in _numbered(attributes, "llm.tools", "tool"):
        whole = tool.get("json_schema")
        yield Tools(whole if as_schema(whole) else tool)
    for message in _numbered(attributes, "llm.input_messages", "message"):
        yield from message_events(_as_chat_message(message))
    yield Response()
    for message in _numbered(attributes, "llm.output_messages", "message"):
        yield from message_events(_as_chat_message(message) | {"role": "assistant"})


def _as_chat_message(message: Fields) -> Fields:
    texts = [part.get("text") for part in _numbered(message, "contents", "message_content")]
    calls = [
        {"id": c.get("id"), "name": c.get("function.name"), "args": c.get("function.arguments")}
        for c in _numbered(message, "tool_calls", "tool_call")
    ]
    role = "assistant" if message.get("role") == "model" else message.get("role")
    content = message.get("content") or "\n".join(map(text_of, filter(None, texts)))
    role = "tool" if message.get("tool_call_id") else role  # Anthropic's replies are a user's.
    return message | {"role": role, "content": content, "tool_calls": calls}


def _numbered(attributes: Fields, name: str, item: str) -> list[Fields]:
    """The objects of a list that is spelt out as `NAME.0.ITEM.KEY`, or is kept as a list."""
    found: dict[int, Fields] = defaultdict(dict)
    for number, whole in enumerate(_listed(attributes.get(name))):
        found[number] = {key.removeprefix(f"{item}."): value for key, value in _dotted(whole)}
    for key, value in attributes.items():
        if key.startswith(f"{name}."):
            digits, _, rest = key[len(name) + 1 :].partition(f".{item}.")
            if digits.isdecimal():
                found[int(digits)][rest] = value
    return [found[number] for number in sorted(found)]


def _dotted(whole: Fields) -> Iterator[tuple[str, object]]:
    for key, value in whole.items():
        yield key, value
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", part) for inner, part in _dotted(value))


def _listed(value: object) -> list[Fields]:
    """Exporters cut long attributes short, and then there are none."""
    value = parsed(value)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []

"""A trace of OpenTelemetry as an episode: its tools' spans, and what its models' spans add."""

from collections import Counter
from collections.abc import Hashable, Iterator

from msgspec import structs

from nextstate.core.json_values import encode_sorted
from nextstate.data.readers.traces.events import (
    Call,
    Event,
    Form,
    Message,
    Part,
    Reply,
    Response,
    Tools,
    Unread,
)
from nextstate.data.readers.traces.fields import Fields, as_id, first
from nextstate.data.readers.traces.span_messages import span_events
from nextstate.data.readers.traces.spans import Span, has_spans, read_spans

_NAME = "gen_ai.tool.name", "tool.name"
_ID = "gen_ai.tool.call.id", "tool.id", "tool_call.id"
_ARGUMENTS = "gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "input.value"
_RESULT = "gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "output.value"
_ADK_SUMMARY = "(merged tools)"
"""The name in a span that ADK adds to those of parallel calls."""


class Traces(Form):
    """Where no tool has a span, each trace may be one request of a growing chat."""

    grows = True

    def matches(self, record: Fields) -> bool:
        return has_spans(record)

    def parts(self, record: Fields) -> Iterator[Part]:
        for span in read_spans(record):
            if _is_tool(span):
                self.grows = False
            yield Part(span, span.trace, span.trace)

    def events(self, contents: list[Span]) -> Iterator[Event]:
        once = {span.id or number: span for number, span in enumerate(contents)}
        spans = list(once.values())
        if all(span.start is not None for span in spans):
            spans.sort(key=lambda span: span.start or 0)
        callers = _callers(spans)
        tools = [span for span in spans if _is_tool(span) and not _repeats(span, callers)]
        messages = _Messages(tools, has_history=not self.grows)
        inside = Counter(id(callers[id(span)]) for span in tools)
        wanted = set(map(id, tools))
        for span in spans:
            if not _is_tool(span):
                yield from messages.new_in(span, is_nested=callers[id(span)] is not None)
                continue
            # A tool that calls others answers after them. Before them, it would give them away.
            ready: Span | None = span
            while ready is not None and id(ready) in wanted and not inside[id(ready)]:
                wanted.remove(id(ready))
                yield from messages.exchange(ready)
                ready = callers[id(ready)]
                inside[id(ready)] -= 1
        for name in messages.unrecorded.elements():
            yield Unread("calls whose span does not hold the reply", name)


class _Messages:
    """Each model's span repeats the chat so far, which has the calls of the tools' spans too."""

    def __init__(self, tools: list[Span], has_history: bool) -> None:
        answered = [span for span in tools if _result(span) is not None]
        self._ids = {as_id(first(span.attributes, *_ID)) for span in answered} - {None}
        self._without_id = Counter(_name(s) for s in answered if not first(s.attributes, *_ID))
        self._spans = Counter(map(_name, answered))
        self._in_history = has_history
        self._seen: Counter[Hashable] = Counter()
        self._passed: set[str] = set()
        """The ids, or else the names, of the calls in messages that gave no event."""
        self._arguments: dict[str | None, Call] = {}
        self.unrecorded: Counter[str] = Counter()
        """By tool, the spans without a reply, less the calls that messages gave in their place."""

    def new_in(self, span: Span, is_nested: bool) -> Iterator[Event]:
        """Inside a tool, what a model is told are the words of the agent that called it."""
        is_agent = span.attributes.get("gen_ai.operation.name") == "invoke_agent"
        counts: Counter[Hashable] = Counter()
        for event in span_events(span.attributes):
            if is_agent and not _is_opening(event):  # Its span may hold what came later.
                return
            if isinstance(event, Response):
                self._in_history = False
            if isinstance(event, Message | Call | Reply):
                key = _key(event)
                counts[key] += 1
                if counts[key] <= self._seen[key] or (is_nested and isinstance(event, Message)):
                    continue
                self._seen[key] += 1
            if isinstance(event, Call):
                yield from self._call(event)
            elif not (isinstance(event, Reply) and (event.id or event.name) in self._passed):
                yield event

    def _call(self, call: Call) -> Iterator[Event]:
        self._arguments[call.id] = call
        self._passed |= {call.id} if call.id else {call.name, ""}
        spans = self._without_id if call.id else self._spans
        if call.id in self._ids:
            return
        if self._in_history:
            yield Unread("calls from before a trace began, which its messages repeat", call.name)
        elif spans[call.name] > 0:
            spans[call.name] -= 1
        else:
            self._passed -= {call.id} if call.id else {call.name, ""}
            self.unrecorded[call.name] -= 1
            yield call

    def exchange(self, span: Span) -> Iterator[Event]:
        """A tool's span. If it has no reply, a later request may have that."""
        attributes, name, result = span.attributes, _name(span), _result(span)
        description = first(attributes, "gen_ai.tool.description", "tool.description")
        parameters = attributes.get("tool.parameters")
        if description or parameters:
            yield Tools({"name": name, "description": description, "parameters": parameters})
        call_id, arguments = as_id(first(attributes, *_ID)), first(attributes, *_ARGUMENTS)
        if result is None:
            self.unrecorded[name] += 1
            return
        call = Call.of(f"span {span.id}", name, arguments)
        if arguments is None and call_id and call_id in self._arguments:
            call = structs.replace(call, arguments=self._arguments[call_id].arguments)
        yield call
        yield Reply.of(call.id, name, result, span.error is not None)


def _is_tool(span: Span) -> bool:
    attributes = span.attributes
    kind = attributes.get("openinference.span.kind") or attributes.get("gen_ai.operation.name")
    is_tool = kind in ("TOOL", "execute_tool") or (kind is None and first(attributes, *_NAME))
    return bool(is_tool) and _name(span) != _ADK_SUMMARY


def _name(span: Span) -> str:
    return str(first(span.attributes, *_NAME) or span.name.removeprefix("execute_tool "))


def _result(span: Span) -> object:
    attributes = span.attributes
    result = first(attributes, *_RESULT)
    # ADK writes `{}` for both when it is told to record no content.
    if attributes.get(_ARGUMENTS[1]) == attributes.get(_RESULT[1]) == result == "{}":
        return None
    if result is None and first(attributes, *_ARGUMENTS) is not None:
        return span.error
    return result


def _callers(spans: list[Span]) -> dict[int, Span | None]:
    """By the `id()` of each span, the nearest tool's span above it."""
    by_id = {span.id: span for span in spans if span.id}
    found: dict[int, Span | None] = {}
    for span in spans:
        path: list[Span] = []
        at: Span | None = span
        while at is not None and id(at) not in found:
            found[id(at)] = None
            path.append(at)
            at = by_id.get(at.parent or "")
        if any(at is below for below in path):
            raise ValueError(f"in trace {span.trace!s:.40}, a span is its own ancestor")
        for below in reversed(path):
            if at is not None:
                is_caller = _is_tool(at) and not _repeats(at, found)
                found[id(below)] = at if is_caller else found[id(at)]
            at = below
    return found


def _repeats(span: Span, callers: dict[int, Span | None]) -> bool:
    """Whether a span is its caller's call again, as a server or a second library records it."""
    caller = callers[id(span)]
    if caller is None or _name(caller) != _name(span) or _result(caller) is None:
        return False
    own, other = (Call.of(None, "", first(s.attributes, *_ARGUMENTS)) for s in (span, caller))
    return own == other or _result(span) is None


def _is_opening(event: Event) -> bool:
    return isinstance(event, Tools) or (isinstance(event, Message) and event.role != "assistant")


def _key(event: Message | Call | Reply) -> Hashable:
    """Two libraries may spell one call's arguments or reply in two ways."""
    if isinstance(event, Message):
        return event
    return (type(event), event.id) if event.id else (type(event), encode_sorted(event))

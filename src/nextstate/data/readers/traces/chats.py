"""Where a record keeps its messages: a chat, or a request with or without its response."""

from collections.abc import Iterator, Mapping
from itertools import count

from nextstate.data.readers.names import matching
from nextstate.data.readers.traces.events import SAME_FILE, Event, Form, Part, Response, Tools, said
from nextstate.data.readers.traces.fields import Fields, as_id, fields, first, objects
from nextstate.data.readers.traces.openai import is_message, message_events
from nextstate.data.readers.values.cells import at_path, nested_value
from nextstate.data.readers.values.padding import is_padded_chat, without_nulls

_LISTS = "traj", "input", "trajectory", "conversation", "conversations", "chat", "history"
"""Beside `messages`, the keys that hold a chat if their items look like messages."""
_REQUESTS = "request", "body", "request_body", "input", "inputs", "kwargs"
_OF_RESPONSES = "tools", "instructions", "previous_response_id"
_RESPONSES = "response", "response_body", "output", "outputs"


class Chats(Form):
    """A record that holds a whole chat so far, or one that goes on from `previous_response_id`."""

    grows = True

    def __init__(self, given: Mapping[str, str]) -> None:
        super().__init__(given)
        self._chains: dict[str, tuple[int, int]] = {}
        """For each response of the Responses API, its episode and a hash of its instructions."""
        self._numbers = count()

    def matches(self, record: Fields) -> bool:
        return self._request(record) is not None

    def parts(self, record: Fields) -> Iterator[Part]:
        request, messages = self._request(record) or ({}, None)
        if "nulls" not in self.given and is_padded_chat(messages):
            messages = without_nulls(messages)
        events: list[Event] = [Tools(first(request, "tools", "functions"))]
        system = list(said("system", first(request, "system", "instructions")))
        chain, instructed = self._chains.get(str(request.get("previous_response_id")), (None, 0))
        if hash(tuple(system)) != instructed:
            events += system
        for message in objects(messages, self.given.get("messages", "messages")):
            events += message_events(message)
        response = _response(record)
        if answers := _answers(response):
            events.append(Response())
            for message in answers:
                events += message_events(message)
        if "output" in response and (own := as_id(response.get("id"))):
            chain = next(self._numbers) if chain is None else chain
            self._chains[own] = chain, hash(tuple(system))
        yield Part(events, chain)

    def _request(self, record: Fields) -> tuple[Fields, object] | None:
        """The object that holds the messages, and those."""
        if path := self.given.get("messages"):
            messages = nested_value(at_path(record, path))
            holder = fields(at_path(record, path.rpartition(".")[0]))
            return None if messages is None else (holder or record, messages)
        for request in _requests(record):
            for key in matching(["messages"], request):
                return request, nested_value(request[key])
            for key in _LISTS:
                listed = nested_value(request.get(key))
                if isinstance(listed, list) and any(map(is_message, listed)):
                    return request, listed
            is_body = not request.keys().isdisjoint(_OF_RESPONSES) or (
                "model" in request and request is not record
            )
            if is_body and isinstance(text := request.get("input"), str) and not fields(text):
                return request, [{"role": "user", "content": text}]
        return None


class Messages(Form):
    """A record that is one message. Its file, or the list that holds it, is the chat."""

    grows = True

    def matches(self, record: Fields) -> bool:
        return is_message(record)

    def parts(self, record: Fields) -> Iterator[Part]:
        yield Part(list(message_events(record)), SAME_FILE)


def _requests(record: Fields) -> Iterator[Fields]:
    yield record
    for key in _REQUESTS:
        if inner := fields(record.get(key)):
            yield fields(inner.get("body")) or inner


def _response(record: Fields) -> Fields:
    found = nested_value(first(record, *_RESPONSES))
    if isinstance(found, list):
        return {"output": found}
    return fields(fields(found).get("body")) or fields(found)


def _answers(response: Fields) -> list[Fields]:
    """The messages of a response. Of several choices, the first."""
    choices, output = response.get("choices"), response.get("output")
    if isinstance(choices, list) and choices:
        response = fields(choices[0])
    found = output if isinstance(output, list) else [response.get("message", response)]
    return list(filter(is_message, found))

"""What a model said, from the forms in which scripts and providers save it."""

import json
import math
import re
from typing import Any, Literal, NamedTuple, get_args

from msgspec import UNSET, Struct

from nextstate.evaluate.one_step.foreign.lines import Line
from nextstate.models.base import Ending, Reply, Usage
from nextstate.models.gateway_errors import (
    has_gateway_prefix,
    is_gateway_error,
    may_be_gateway_error,
)
from nextstate.models.remote.errors import RequestError, error_from_body
from nextstate.models.remote.replies import read_reply
from nextstate.util.files import to_json

_ANSWER_KEYS = {
    "game_state",
    "modified",
    "removed",
    "gameOver",
    "gameWon",
    "add",
    "remove",
    "patch",
}
_FAILED = re.compile("err|fail|cancel|expire|time|limit|quota|overload|unavail", re.IGNORECASE)
_PRINTED = re.compile(r"(ChatCompletion|Completion|Message|Response)\(id=")
_SAVED_WHOLE = re.compile(r'"(choices|stop_reason|output)"\s*:')
_ENDINGS = set(get_args(Ending)) - {"tool_calls"}  # Only an agent has that one.
_BLOCKS = ("text", "output_text", "refusal", "thinking", "redacted_thinking", "reasoning")


class SavedReply(NamedTuple):
    """`parsed` is set where `text` is the JSON of a value: an answer, or one of unknown shape.

    `usage` is None if it was not saved.
    """

    text: str
    ending: Ending = "complete"
    reasoning: str = ""
    model: str | None = None
    parsed: Literal["answer", "unknown"] | None = None
    usage: Usage | None = None

    @property
    def counted(self) -> bool:
        return self.usage is not None and self.usage.output_tokens > 0

    def is_gateway_error(self, wants_json: bool, server_counts: bool) -> bool:
        """Whether no model wrote it. `server_counts` says that other answers are `counted`."""
        if self.parsed or not may_be_gateway_error(
            self.text, self.reasoning, self.ending, wants_json
        ):
            return False
        if self.usage is None:
            return has_gateway_prefix(self.text)
        if self.usage.input_tokens and not (wants_json or self.text.strip()):
            return False  # A world of text may reply with nothing.
        return is_gateway_error(
            self.text, counted=self.counted, wants_json=wants_json, server_counts=server_counts
        )


def read_line(line: Line) -> SavedReply:
    """Raises `RequestError` if the request failed, and `ValueError` for an unreadable line."""
    try:
        reply = _read_line(line)
    except RequestError as fault:
        if fault.ending is None:
            raise
        reply = SavedReply("", fault.ending)
    if isinstance(line.reasoning, str) and not reply.reasoning:
        reply = reply._replace(reasoning=line.reasoning)
    return reply._replace(model=line.model) if isinstance(line.model, str) else reply


def _read_line(line: Line) -> SavedReply:
    given = next((v for v in (line.response, line.predicted_state_raw) if not _blank(v)), "")
    if isinstance(given, Reply):
        return SavedReply(given.text, given.ending, given.reasoning)
    if isinstance(given, Struct):
        raise ValueError("`response` is a state, not a model's answer. Give it to `judge`")
    for ending in _ENDINGS:
        if line.ending == ending and isinstance(given, str):  # As a run recorded it.
            return SavedReply(given, ending)
    if given == "":
        if isinstance(line.result, dict) and line.custom_id is not None:
            return _batch_result(line.result)
        status = line.status if _blank(line.status_code) else line.status_code
        error = next((v for v in (line.error, line.exception) if v and not _blank(v)), None)
        _check_request(status, error)
        if line.response is UNSET and line.predicted_state_raw is UNSET:
            raise ValueError("the answer has neither `response` nor `predicted_state_raw`")
    return _read(given, _finish(line.finish_reason, line.stop_reason))


def _blank(value: object) -> bool:
    """pandas leaves NaN in an empty cell."""
    return value in (UNSET, None, "") or (isinstance(value, float) and math.isnan(value))


def _finish(*reasons: object) -> str | None:
    return next((reason for reason in reasons if reason and isinstance(reason, str)), None)


def _check_request(status: object, error: object) -> None:
    code = int(status) if isinstance(status, int | float) and 400 <= status < 600 else None
    if error or code or (isinstance(status, str) and _FAILED.search(status)):
        # With no status, the words alone decide whether the prompt itself was at fault.
        raise error_from_body(code or 400, error or str(status))


def _batch_result(result: dict[str, Any]) -> SavedReply:
    """Anthropic's, where OpenAI's has `response` and `error`."""
    _check_request(result.get("type"), result.get("error"))
    if not isinstance(result.get("message"), dict):
        raise ValueError("the batch's `result` has neither `message` nor `error`")
    return _read(result["message"], None)


def _read(value: object, finish: str | None) -> SavedReply:
    if isinstance(value, str):
        return _read_text(value, finish)
    if isinstance(value, list):
        return _read_list(value, finish)
    if not isinstance(value, dict) or not value or _is_answer(value):
        return _message(to_json(value).decode(), finish)._replace(parsed="answer")
    finish = _finish(value.get("finish_reason"), value.get("stop_reason"), finish)
    # Tables fill in, as null, the keys that only other lines have.
    match {key: item for key, item in value.items() if item is not None}:
        case {"status_code": status, **rest} if status != 200:
            raise error_from_body(
                status if isinstance(status, int) else 500, rest.get("body", rest)
            )
        case {"status_code": _, "body": body}:
            return _read(body, finish)
        case {"choices": [_, _, *_] as choices}:
            raise _several(len(choices))
        case {"choices": [{"text": str()} as choice]} if not choice.get("message"):
            return _read(choice, finish)._replace(model=value.get("model"))
        case {"choices": list()}:
            return _completion(value)
        case {"output": list(items), "status": str(status)}:
            _check_request(status, value.get("error"))
            details = value.get("incomplete_details")
            finish = _finish(isinstance(details, dict) and details.get("reason"), status)
            return _blocks(items, finish)._replace(model=value.get("model"))
        case {"type": "message", "content": list(), "stop_reason": str()}:
            return _completion(value)
        case {"error": error} if error:
            raise error_from_body(400, value)
        case {"messages": list(messages)}:
            return _read_list(messages, finish)
        case {"message": dict(message)} if "finish_reason" in value:
            return _read(message, finish)
        case {"role": "assistant", "content": list(blocks)}:
            return _blocks(blocks, finish)
        case {"role": "assistant"} if "content" in value or "refusal" in value:
            return _chat(value, finish)
        case {"role": str(role)} if role != "assistant":
            raise ValueError(f"`response` ends with a message of {role!r:.40}, not the assistant")
        case {"text": str(text)} if "finish_reason" in value or value.get("type") == "text":
            return _message(text, finish)
    return SavedReply(to_json(value).decode(), parsed="unknown")


def _is_answer(value: dict[str, Any]) -> bool:
    keys = value.keys()
    return bool(keys & _ANSWER_KEYS) or keys <= {"score", "state", "reward", "done"}


def _read_text(text: str, finish: str | None) -> SavedReply:
    if _PRINTED.match(text):
        raise ValueError("`response` is a completion as Python prints it. Save its model_dump()")
    if text.startswith("{") and _SAVED_WHOLE.search(text):
        try:
            document = json.loads(text)
        except (ValueError, RecursionError):
            document = {}
        if document.keys() >= {"id", "model"} and not _is_answer(document):  # model_dump_json()
            return _read(document, finish)
    return _message(text, finish)


def _read_list(items: list[Any], finish: str | None) -> SavedReply:
    def all_have(key: str) -> bool:
        return all(isinstance(item, dict) and item.get(key) for item in items)

    if any(isinstance(item, dict) and "uuid" in item for item in items):
        return _message(to_json(items).decode(), finish)._replace(parsed="answer")
    if all_have("type") and not any(item.get("stop_reason") for item in items):
        return _blocks(items, finish)
    if len(items) > 1 and all_have("role") and items[-2]["role"] != items[-1]["role"]:
        return _read(items[-1], finish)
    if len(items) > 1:
        raise _several(len(items))
    return _read(items[0], finish)


def _blocks(items: list[Any], finish: str | None) -> SavedReply:
    """Content blocks, or the output items of OpenAI's Responses API, which hold such blocks."""
    blocks: list[Any] = []
    for item in items:
        match item:
            case {"type": "message", "content": list(content)}:
                blocks += content if item.get("role") in (None, "assistant") else []
            case {"type": "reasoning", "summary": summary}:
                parts = item.get("content") or summary
                parts = parts if isinstance(parts, list) else []
                texts = [part.get("text") for part in parts if isinstance(part, dict)]
                blocks += [{"type": "reasoning", "text": text} for text in texts]
            case {"type": kind} if kind not in _BLOCKS:
                raise ValueError(f"`response` has a block that is not text: {kind!r:.40}")
            case _:
                blocks.append(item)
    return _chat({"content": blocks}, finish)


def _message(text: str, finish: str | None) -> SavedReply:
    return SavedReply(text, _chat({"content": text}, finish).ending if finish else "complete")


def _chat(message: dict[str, Any], finish: str | None) -> SavedReply:
    return _completion({"choices": [{"message": message, "finish_reason": finish}]})


def _completion(document: dict[str, Any]) -> SavedReply:
    answer = read_reply(document)
    reply = SavedReply(answer.text, answer.ending, answer.reasoning, answer.source.model or None)
    return reply._replace(usage=answer.usage) if "usage" in document else reply


def _several(count: int) -> ValueError:
    return ValueError(
        f"`response` holds {count} samples or pieces. Give each sample a line of its own (a row "
        "may be answered any number of times), or join the pieces into one text"
    )

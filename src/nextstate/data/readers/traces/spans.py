"""OpenTelemetry's spans, from OTLP's JSON or from the flat objects that SDKs and stores write."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from nextstate.data.readers.traces.fields import Fields, as_id, fields, first, objects, parsed

_RESOURCES = "resourceSpans", "resource_spans", "batches"
_SCOPES = "scopeSpans", "scope_spans", "instrumentationLibrarySpans"
_TRACE = "trace_id", "traceId", "context.trace_id"
_SPAN = "span_id", "spanId", "context.span_id"
_PARENT = "parent_span_id", "parentSpanId", "parent_id", "parentId"
_START = "start_time", "startTime", "startTimeUnixNano", "start_time_unix_nano"
_FAILED = 2, "2", "ERROR", "Error", "STATUS_CODE_ERROR", "StatusCode.ERROR"


class Span(Struct, frozen=True):
    """`attributes` are flat, and include those of its events. `error` is None unless it failed."""

    trace: str
    id: str | None
    parent: str | None
    name: str
    start: int | float | None
    attributes: Fields
    error: str | None


def has_spans(record: Fields) -> bool:
    """Whether a record is a span, or an export of OTLP."""
    resources = first(record, *_RESOURCES)
    if isinstance(resources, list):
        return any(key in fields(each) for each in resources for key in ("resource", *_SCOPES))
    ids = record | fields(record.get("context"))
    return bool(first(ids, *_TRACE) and first(ids, *_SPAN)) and "name" in record


def read_spans(record: Fields) -> Iterator[Span]:
    """Raises `ValueError`."""
    resources = first(record, *_RESOURCES)
    if resources is None:
        yield _span(record)
    for resource in objects(resources, "resourceSpans"):
        for scope in objects(first(resource, *_SCOPES), "scopeSpans"):
            yield from map(_span, objects(scope.get("spans"), "spans"))


def _span(span: Fields) -> Span:
    ids, name = span | fields(span.get("context")), str(span.get("name", ""))
    trace = as_id(first(ids, *_TRACE))
    if trace is None:
        raise ValueError(f"the span {name!r:.60} has no trace id")
    attributes: Fields = {}
    for holder in *objects(first(span, "events", "span_events"), "events"), span:
        attributes |= _flat(_attributes(holder.get("attributes")))
    for key, value in span.items():  # As in a table.
        if key.startswith("attributes.") and value is not None:
            attributes[key.removeprefix("attributes.")] = value
    status = fields(span.get("status")) or span
    error = None
    if first(status, "code", "status_code") in _FAILED or attributes.get("error.type"):
        cause = first(status, "message", "description", "status_message")
        error = str(cause or first(attributes, "exception.message", "error.type") or "")
    own, parent = as_id(first(ids, *_SPAN)), as_id(first(span, *_PARENT))
    return Span(trace, own, parent, name, _time(first(span, *_START)), attributes, error)


def _attributes(value: object) -> Fields:
    value = parsed(value)
    if isinstance(value, dict):
        return value
    return {
        str(pair.get("key")): _value(pair.get("value")) for pair in objects(value, "attributes")
    }


def _flat(attributes: Fields, prefix: str = "") -> Fields:
    """Some stores nest the dotted names. A value that is an object is kept whole as well."""
    flat = {}
    for key, value in attributes.items():
        flat[prefix + key] = value
        if isinstance(value, dict) and "." not in key and prefix.count(".") < 3:
            flat |= _flat(value, f"{prefix}{key}.")
    return flat


def _value(value: object) -> Any:
    """OTLP's `AnyValue`, which writes a whole number as text."""
    if not isinstance(value, dict):
        return value
    for key, inner in value.items():
        if key in ("arrayValue", "array_value"):
            return list(map(_value, objects(fields(inner).get("values"), "values")))
        if key in ("kvlistValue", "kvlist_value"):
            return _attributes(fields(inner).get("values"))
        if inner is not None:
            return parsed(inner) if key in ("intValue", "int_value") else inner
    return None


def _time(value: object) -> float | None:
    """A number in any one unit."""
    value = parsed(value)
    if value is None or isinstance(value, int | float):
        return value
    with suppress(ValueError):
        time = datetime.fromisoformat(str(value))
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    raise ValueError(f"a span's start must be a number or an ISO 8601 time, not {value!r:.40}")

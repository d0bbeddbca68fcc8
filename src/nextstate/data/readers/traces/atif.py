"""Trajectories in the Agent Trajectory Interchange Format (ATIF) 1."""

from collections.abc import Iterator

from nextstate.data.readers.traces.events import Call, Event, Form, Part, Reply, Tools, Unread, said
from nextstate.data.readers.traces.fields import Fields, as_id, fields, first, is_marked, objects


class Trajectories(Form):
    """A subagent's trajectory is an episode of its own."""

    def matches(self, record: Fields) -> bool:
        return str(record.get("schema_version")).startswith("ATIF")

    def parts(self, record: Fields) -> Iterator[Part]:
        if record.get("steps") is None:
            raise ValueError(
                f"the trajectory, in {record.get('schema_version')!s:.40}, has no `steps`"
            )
        events: list[Event] = [Tools(fields(record.get("agent")).get("tool_definitions"))]
        for number, step in enumerate(objects(record["steps"], "steps")):
            source = step.get("source")
            events += said("assistant" if source == "agent" else source, step.get("message"))
            events += _exchanges(step, number)
        yield Part(events, name=as_id(first(record, "trajectory_id", "session_id")))
        for inner in objects(record.get("subagent_trajectories"), "subagent_trajectories"):
            yield from self.parts(inner)


def _exchanges(step: Fields, number: int) -> Iterator[Event]:
    """A step's calls and their results. An id holds only within its step."""
    calls = [
        Call.of(
            (number, call.get("tool_call_id")), call.get("function_name"), call.get("arguments")
        )
        for call in objects(step.get("tool_calls"), "tool_calls")
    ]
    if step.get("is_copied_context"):
        yield from (Unread("calls copied from an earlier trajectory", call.name) for call in calls)
        return
    yield from calls
    results = objects(fields(step.get("observation")).get("results"), "results")
    if step.get("source") == "system" and not calls:
        return
    # A result without an id may be of all the step's calls together, as a screen is.
    ids = [result.get("source_call_id") for result in results]
    named = {as_id((number, own)) for own in ids if own is not None}
    others = [call.id for call in reversed(calls) if call.id not in named]
    in_order = len(others) == ids.count(None)
    for result in results:
        own, content = result.get("source_call_id"), result.get("content")
        if own is None and not in_order:
            yield Unread("results that belong to no single call")
            continue
        call_id = others.pop() if own is None else (number, own)
        if content is not None or not result.get("subagent_trajectory_ref"):
            failed = is_marked(result) or is_marked(fields(result.get("extra")))
            yield Reply.of(call_id, None, content, failed)

"""Back ends in Python, which count what is asked of them."""

import uuid
from datetime import UTC, datetime

from nextstate import Environment, Step

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def tool(name, read_only=False, /, **properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "inputSchema": schema, "annotations": {"readOnlyHint": read_only}}


def call(name, /, **arguments):
    return {"name": name, "arguments": arguments}


class Notes(Environment):
    """It keeps its state in itself, and gives each note a fresh id and the time."""

    disposable = True
    tools = (
        tool("add_note", title=TEXT),
        tool("close_note", note_id=TEXT),
        tool("get_note", True, note_id=TEXT),
    )

    def __init__(self):
        self.starts, self.calls = 0, []

    def start(self, variant):
        self.starts += 1
        self.notes = []
        return Step({"notes": self.notes})

    def step(self, at, command):
        self.calls.append(command)
        reply = self.reply(command["name"], **command["arguments"])
        return Step({"notes": self.notes}, observation=reply or "no such note", error=not reply)

    def reply(self, name, title=None, note_id=None):
        if name == "add_note":
            self.notes.append({"id": self.new_id(), "title": title.lower(), "open": True})
            self.notes[-1] |= self.stamp()
            return self.notes[-1]
        note = next((note for note in self.notes if note["id"] == note_id), None)
        if note and name == "close_note":
            note["open"] = False
        return note

    def new_id(self):
        return str(uuid.uuid4())

    def stamp(self):
        return {"created_at": datetime.now(UTC).isoformat()}


class PlainNotes(Notes):
    """The same calls always lead to the same state."""

    def new_id(self):
        return f"n{len(self.notes) + 1}"

    def stamp(self):
        return {}


class LiveNotes(PlainNotes):
    disposable = False


class HiddenNotes(Notes):
    """A trace."""

    def start(self, variant):
        return super().start(variant).replace(state=None)

    def step(self, at, command):
        return super().step(at, command).replace(state=None)

"""Small traces, and what is read from them."""

import json
from pathlib import Path

import nextstate

SCHEMA = {"type": "object", "properties": {"pot": {"type": "integer"}}}
TOOL = {"type": "function", "function": {"name": "height", "parameters": SCHEMA}}


def user(text):
    return {"role": "user", "content": text}


def calls(*made):
    """A message that makes calls, each given as its id, its tool and its pot."""
    listed = [
        {"id": label, "function": {"name": name, "arguments": json.dumps({"pot": pot})}}
        for label, name, pot in made
    ]
    return {"role": "assistant", "content": None, "tool_calls": listed}


def reply(label, text, **more):
    return {"role": "tool", "tool_call_id": label, "content": text, **more}


def chat(request="Measure.", pots=(1, 2)):
    messages = [user(request)]
    for pot in pots:
        messages += [calls((f"c{pot}", "height", pot)), reply(f"c{pot}", f"{pot}0 cm")]
    return messages


def save(path, records):
    Path(path).parent.mkdir(exist_ok=True, parents=True)
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def exchanges(data, **flags):
    """Each row's tool, arguments and reply, and "error" if it is marked as one."""
    return [
        (r.action["name"], r.action["arguments"], r.after.observation, *["error"][: r.after.error])
        for r in nextstate.load_rows(data, **flags)
    ]


def told(data, **flags):
    """For each row, all the messages that a simulator sees."""
    return [
        [message["content"] for turn in row.before.state for message in turn.get("told", ())]
        for row in nextstate.load_rows(data, **flags)
    ]


def warnings(data, **flags):
    return " ".join(nextstate.stats(data, progress=False, **flags).warnings)

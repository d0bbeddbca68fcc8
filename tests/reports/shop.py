"""A small log of tool calls, with states or as a trace, and simulators with planted lies."""

import json
import uuid

import nextstate
from nextstate import Step

EPISODES = 12
SCHEMAS = [
    {"name": name, "input_schema": {"type": "object"}}
    for name in ("open", "refund", "ping", "close")
]


def _calls(episode):
    """Each call's tool, its arguments, its reply, and the refunds made after it."""
    order = f"order-{'abcdefghijkl'[episode]}"
    token = str(uuid.uuid5(uuid.NAMESPACE_DNS, order))
    return [
        ("open", {"order": order}, {"order": order, "token": token}, 0),
        ("refund", {"order": order, "sum": 25}, {"refunded": {"sum": 25, "order": order}}, 1),
        ("refund", {"order": order, "sum": 30}, {"error": f"{order} is refunded already"}, 1),
        ("ping", {"order": order}, "All is well", 1),
    ]


def lines(with_state, episodes=EPISODES):
    found = []
    for episode in range(episodes):
        refunds = 0
        for name, arguments, reply, after in _calls(episode):
            line = {"world": "shop", "episode": episode}
            line["action"] = {"name": name, "arguments": arguments}
            line["next_observation"] = reply if isinstance(reply, str) else json.dumps(reply)
            if with_state:
                line["state"] = {"shop": episode, "refunds": refunds}
                line["next_state"] = {"shop": episode, "refunds": after}
            found.append(line)
            refunds = after
    return found


def write(folder, with_state, episodes=EPISODES):
    path = folder / ("states.jsonl" if with_state else "trace.jsonl")
    path.write_text("".join(json.dumps(line) + "\n" for line in lines(with_state, episodes)))
    return path


def simulator(lie=None):
    """Right, with tokens of its own, unless `lie` gives another reply to a call."""
    known = {json.dumps(call[:2]): call[2:] for n in range(EPISODES) for call in _calls(n)}

    def predict(query):
        name, arguments = query.action["name"], query.action["arguments"]
        reply, refunds = known[json.dumps([name, dict(sorted(arguments.items()))])]
        if name == "open":
            reply = reply | {"token": str(uuid.uuid5(uuid.NAMESPACE_URL, arguments["order"]))}
        told = lie(name, arguments) if lie else None
        reply = reply if told is None else told
        text = reply if isinstance(reply, str) else json.dumps(reply, separators=(",", ":"))
        if query.shape == "text":
            return text
        return Step(query.state | {"refunds": refunds}, observation=text)

    return predict


def generous(name, arguments):
    """Refunds too much, and twice."""
    if name == "refund":
        return {"refunded": {"sum": 100 * arguments["sum"], "order": arguments["order"]}}
    return None


def silent(name, arguments):
    return ""


def run(out, with_state, lie=None, episodes=EPISODES, **options):
    data = write(out.parent, with_state, episodes)
    return nextstate.run(simulator(lie), data=data, out=out, progress=False, **options)

"""What the worlds share: seeded choices, schemas, episodes of calls, and chats."""

import json
import random
import zlib

STRING = {"type": "string"}
INTEGER = {"type": "integer"}


class Draw(random.Random):
    """Seeded choices. No made-up word belongs to both splits."""

    def __init__(self, seed, split):
        super().__init__(seed)
        self.parity = int(split == "test")

    def word(self):
        while True:
            word = "".join(self.choice("bdfgklmnprstvz") + self.choice("aeiou") for _ in range(3))
            if zlib.crc32(word.encode()) % 2 == self.parity:
                return word

    def words(self, fewest, most):
        return [self.word() for _ in range(self.randint(fewest, most))]

    def known(self, names, chance):
        """One of the names, with this chance, or else a new word."""
        return self.choice(list(names)) if names and self.random() < chance else self.word()


def array(items):
    return {"type": "array", "items": items}


def fields(optional=(), **properties):
    required = [name for name in properties if name not in optional]
    return {"type": "object", "properties": properties, "required": required}


def tool(name, description, /, optional=(), **properties):
    parameters = fields(optional, **properties)
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


def calls(draw, backend, state, choose):
    """An episode in which each call runs on a back end loaded from the row's state alone."""
    backend.load(state)
    first = state = backend.dump()
    steps = []
    for _ in range(draw.randint(12, 28)):
        name, arguments = choose(draw, state)
        backend.load(state)
        reply = backend.call(name, arguments)
        steps.append(
            {
                "state": state,
                "action": {"name": name, "arguments": arguments},
                "next_state": backend.dump(),
                "reward": 0,
                "done": False,
                "next_observation": reply,
            }
        )
        state = steps[-1]["next_state"]
    backend.load(first)
    for step in steps:
        reply = backend.call(**step["action"])
        if (reply, backend.dump()) != (step["next_observation"], step["next_state"]):
            raise RuntimeError(f"Without reloading, {step['action']} has another outcome")
    return steps


def chat(world, rows, tools):
    """An episode in OpenAI's form, with no state."""
    messages = [{"role": "user", "content": "Try out the tools."}]
    for row in rows:
        action, call_id = row["action"], f"call_{row['step']}"
        function = {"name": action["name"], "arguments": json.dumps(action["arguments"])}
        call = {"id": call_id, "type": "function", "function": function}
        messages += [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call_id, "content": row["next_observation"]},
        ]
    return {"world": world, "messages": messages, "tools": tools}

"""A small world of tools that notes each real call, its simulator, and the example shop."""

from pathlib import Path
from typing import ClassVar

import nextstate
from nextstate import Step

EXAMPLES = Path(__file__).parents[2] / "examples"
SHOP = {"world": f"mcp:{EXAMPLES}/shop/world.json", "tasks": EXAMPLES / "shop/tasks.jsonl"}
AMOUNT = {"type": "object", "properties": {"amount": {"type": "integer"}}, "required": ["amount"]}


def call(name, **arguments):
    return {"name": name, "arguments": arguments}


def outcome(state, action):
    cash = state["cash"] + (action["arguments"]["amount"] if action["name"] == "pay" else 0)
    return Step(state | {"cash": cash}, observation=f"cash {cash}")


def simulator(query):
    return outcome(query.state, query.action)


class Till(nextstate.Environment):
    """Won at 10. Variant N starts with N."""

    variants = 3
    tools: ClassVar = [
        {"name": "pay", "inputSchema": AMOUNT},
        {"name": "count", "annotations": {"readOnlyHint": True}},
    ]

    def __init__(self):
        self.calls = []

    def start(self, variant):
        return Step({"cash": variant, "pin": "hidden"}, task_text="Get to 10.")

    def step(self, at, action):
        self.calls.append(action)
        return outcome(at.state, action)

    def won(self, at):
        return at.state["cash"] == 10


LOG = [
    {
        "episode": cash,
        "state": {"cash": cash},
        "action": call("pay", amount=1),
        "next_state": {"cash": cash + 1},
        "next_observation": f"cash {cash + 1}",
    }
    for cash in (20, 30)
]

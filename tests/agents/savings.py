"""A savings account with two tools: as a log, a Python simulator, a program and a real world."""

import json
import random

from nextstate import Environment, Step

SCHEMAS = [
    {
        "name": name,
        "description": f"{name.title()} money.",
        "inputSchema": {
            "type": "object",
            "properties": {"amount": {"type": "integer"}},
            "required": ["amount"],
        },
        "outputSchema": {"type": "object", "required": ["balance"]},
        "annotations": {"readOnlyHint": False},
    }
    for name in ("deposit", "withdraw")
]
PROGRAM = """
def step(state, action):
    amount = action["arguments"]["amount"]
    if amount == 13:
        raise ValueError(f"unlucky with {state}")
    state["balance"] = state.get("balance", 0) + amount
    return state, 0, False, {"balance": state["balance"]}
"""


def outcome(balance, call):
    amount = call["arguments"]["amount"]
    after = balance + (amount if call["name"] == "deposit" else -amount)
    if after < 0:
        return balance, "Error: too little money"
    return after, json.dumps({"balance": after})


def simulator(query):
    balance, reply = outcome(query.state["balance"], query.action)
    return Step({"balance": balance}, observation=reply)


def write_log(path, with_state=True, episodes=30):
    """Episode N starts with a balance of 100 + N."""
    rng, lines = random.Random(0), []
    for episode in range(episodes):
        balance = 100 + episode
        for _ in range(8):
            name = rng.choice(["deposit", "withdraw", "withdraw"])
            call = {"name": name, "arguments": {"amount": rng.randint(1, 120)}}
            line = {
                "world": "savings",
                "episode": episode,
                "task": f"Task {episode}",
                "action": call,
            }
            before = balance
            balance, line["next_observation"] = outcome(balance, call)
            if with_state:
                line |= {"state": {"balance": before}, "next_state": {"balance": balance}}
            lines.append(json.dumps(line) + "\n")
    path.write_text("".join(lines))
    return path


class Account(Environment):
    """`steps` has the real calls."""

    name, shape, tools, variants, disposable = "savings", "json", SCHEMAS, 30, True

    def __init__(self):
        self.steps = []

    def start(self, variant):
        return Step({"balance": 100 + variant}, task_text=f"Task {variant}")

    def step(self, at, action):
        self.steps.append(action)
        balance, reply = outcome(at.state["balance"], action)
        return Step({"balance": balance}, observation=reply)

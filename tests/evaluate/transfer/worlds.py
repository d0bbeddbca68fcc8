"""Two small tool worlds, agents for them, and simulators with planted faults."""

import json
import random
import uuid
from copy import deepcopy
from datetime import datetime, timedelta
from itertools import count

from nextstate import Environment, Step

HERE = "py:tests.evaluate.transfer.worlds"


def schema(name, **types):
    properties = {key: {"type": kind} for key, kind in types.items()}
    parameters = {"type": "object", "properties": properties, "required": list(types)}
    return {"name": name, "input_schema": parameters}


def bank_step(state, call, refuses=True):
    state, amount = deepcopy(state), call["arguments"].get("amount", 0)
    if call["name"] == "pay" and refuses and amount > state["balance"]:
        return Step(state, observation="Error: insufficient funds")
    if call["name"] == "pay":
        state["balance"] -= amount
        state["paid"] += amount
    elif call["name"] == "deposit":
        state["balance"] += amount
    return Step(state, observation=json.dumps({"balance": state["balance"]}))


def bill(variant):
    return 20 + 3 * variant


def balance(variant):
    """Too low in every third variant."""
    return bill(variant) - 1 - variant % 7 if variant % 3 == 0 else bill(variant) + variant % 5


class Bank(Environment):
    """A bill is to be paid. `pay` refuses more than the balance."""

    name, disposable = "bank", True
    tools = (schema("look"), schema("deposit", amount="integer"), schema("pay", amount="integer"))

    def __init__(self):
        self.settings = {}
        self.calls, self.fails_on = [], lambda call: False

    def start(self, variant):
        state = {"balance": balance(variant), "bill": bill(variant), "paid": 0}
        return Step(state, task_text=f"Pay {bill(variant)}")

    def step(self, at, call):
        if self.fails_on(call):
            raise ConnectionError("the server died")
        self.calls.append(call)
        return bank_step(at.state, call)

    def won(self, at):
        return at.state["paid"] == at.state["bill"]


def never_refuses(query):
    return bank_step(query.state, query.action, refuses=False)


def exact(query):
    return bank_step(query.state, query.action)


def careful(episode):
    owed = int(episode.task.split()[1])
    if (short := owed - json.loads(episode.call("look", {}))["balance"]) > 0:
        episode.call("deposit", {"amount": short})
    episode.call("pay", {"amount": owed})


def hasty(episode):
    episode.call("look", {})
    episode.call("pay", {"amount": int(episode.task.split()[1])})


def idle(episode):
    pass


for known in never_refuses, exact, careful, hasty, idle:
    known.settings = {}  # So that a run of them resumes, although the tests have imported them.


def log_without_refusals(path, world="bank"):
    """Random calls, none of which pays more than the balance."""
    rng, lines = random.Random(0), []
    for episode in range(40):
        state = {"balance": rng.randint(20, 90), "bill": rng.randint(20, 90), "paid": 0}
        for _ in range(6):
            name = rng.choice(["look", "deposit", "pay"])
            amount = rng.randint(0, state["balance"]) if name == "pay" else rng.randint(1, 40)
            call = {"name": name, "arguments": {} if name == "look" else {"amount": amount}}
            after = bank_step(state, call)
            line = {"episode": episode, "state": state, "action": call, "next_state": after.state}
            line["next_observation"] = after.observation
            lines.append(line | {"world": world} if world else line)
            state = after.state
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


_ticks = count(1)


def now():
    """Never twice the same, and never whole minutes apart within an episode."""
    return (datetime(2027, 1, 1) + timedelta(seconds=1.001 * next(_ticks))).isoformat()


def desk_step(state, call):
    state, ticket = deepcopy(state), call["arguments"].get("ticket")
    if call["name"] == "list":
        return Step(state, observation=json.dumps(state["tickets"]))
    if call["name"] == "create":
        ticket = str(uuid.uuid4())
        state["tickets"][ticket] = {"created": now(), "open": True}
    elif ticket not in state["tickets"]:
        return Step(state, observation="Error: no such ticket")
    else:
        state["tickets"][ticket]["open"] = False
    return Step(state, observation=json.dumps({"ticket": ticket, **state["tickets"][ticket]}))


class Desk(Environment):
    """Every start and every new ticket has a fresh id and a time."""

    name, disposable, variants = "desk", True, 2
    tools = (schema("list"), schema("create"), schema("close", ticket="string"))

    def start(self, variant):
        tickets = {str(uuid.uuid4()): {"created": now(), "open": True}}
        return Step({"tickets": tickets}, task_text="Create a ticket, and close all")

    def step(self, at, call):
        return desk_step(at.state, call)

    def won(self, at):
        return [ticket["open"] for ticket in at.state["tickets"].values()] == [False, False]


def own_ids(query):
    return desk_step(query.state, query.action)


def clerk(episode):
    episode.call("create", {})
    for ticket in json.loads(episode.call("list", {})):
        episode.call("close", {"ticket": ticket})
    episode.call("list", {})

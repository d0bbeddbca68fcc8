"""A Redis store: fakeredis 2.42.1 (BSD-3-Clause), called through redis-py 8.2.1 (MIT).

The state has each key's type and value. Keys and the members of sets are sorted. A reply is the
client's result as JSON, or its error as text.
"""

import json

import fakeredis
import redis

from .recording import INTEGER, STRING, array, calls, tool

TOOLS = [
    tool(
        "set",
        "Set a string; with nx, only if new.",
        ["nx"],
        key=STRING,
        value=STRING,
        nx={"type": "boolean"},
    ),
    tool("get", "Get a string.", key=STRING),
    tool("incrby", "Add to a number.", ["amount"], key=STRING, amount=INTEGER),
    tool("delete", "Delete a key.", key=STRING),
    tool("rename", "Rename a key.", key=STRING, new_key=STRING),
    tool("hset", "Set a field of a hash.", key=STRING, field=STRING, value=STRING),
    tool("hget", "Get a field of a hash.", key=STRING, field=STRING),
    tool("hdel", "Delete a field of a hash.", key=STRING, field=STRING),
    tool("rpush", "Append to a list.", key=STRING, values=array(STRING)),
    tool("lpop", "Take the first item of a list.", key=STRING),
    tool("lrange", "Get a range of a list.", key=STRING, start=INTEGER, stop=INTEGER),
    tool("sadd", "Add a member to a set.", key=STRING, member=STRING),
    tool("srem", "Remove a member from a set.", key=STRING, member=STRING),
    tool("scard", "Count the members of a set.", key=STRING),
]
COMMANDS = {
    "string": ["set", "get", "incrby"],
    "hash": ["hset", "hget", "hdel"],
    "list": ["rpush", "lpop", "lrange"],
    "set": ["sadd", "srem", "scard"],
}


class Store:
    def __init__(self):
        self.client = fakeredis.FakeRedis(server=fakeredis.FakeServer(), decode_responses=True)

    def load(self, state):
        self.client.flushall()
        for key, entry in state["keys"].items():
            match entry["type"], entry["value"]:
                case "string", value:
                    self.client.set(key, value)
                case "hash", value:
                    self.client.hset(key, mapping=value)
                case "list", value:
                    self.client.rpush(key, *value)
                case "set", value:
                    self.client.sadd(key, *value)

    def dump(self):
        read = {
            "string": self.client.get,
            "hash": self.client.hgetall,
            "list": lambda key: self.client.lrange(key, 0, -1),
            "set": lambda key: sorted(self.client.smembers(key)),
        }
        kinds = {key: self.client.type(key) for key in sorted(self.client.keys())}
        return {"keys": {k: {"type": kind, "value": read[kind](k)} for k, kind in kinds.items()}}

    def call(self, name, arguments):
        options = dict(arguments)
        keywords = {"nx": options.pop("nx")} if "nx" in options else {}
        values = options.pop("values", [])
        try:
            return json.dumps(getattr(self.client, name)(*options.values(), *values, **keywords))
        except redis.ResponseError as error:
            return f"ResponseError: {error}"


def text(draw):
    return str(draw.randint(0, 500)) if draw.random() < 0.5 else draw.word()


def database(draw):
    make = {
        "string": lambda: text(draw),
        "hash": lambda: {field: text(draw) for field in draw.words(1, 4)},
        "list": lambda: draw.words(1, 5),
        "set": lambda: draw.words(1, 4),
    }
    kinds = [*make, *draw.choices(list(make), k=draw.randint(1, 5))]
    return {"keys": {draw.word(): {"type": kind, "value": make[kind]()} for kind in kinds}}


def choose(draw, state):
    keys = state["keys"]
    name = draw.choice(TOOLS)["function"]["name"]
    fitting = [key for key in keys if name in COMMANDS[keys[key]["type"]]]
    key = draw.known(fitting if fitting and draw.random() < 0.8 else keys, 0.8)
    held = keys[key]["value"] if key in keys and keys[key]["type"] != "string" else []
    match name:
        case "set":
            more = {"value": text(draw)}
            if draw.random() < 0.4:
                more["nx"] = draw.random() < 0.8
        case "incrby":
            more = {"amount": draw.randint(-20, 50)} if draw.random() < 0.7 else {}
        case "rename":
            more = {"new_key": draw.known(keys, 0.2)}
        case "hset":
            more = {"field": draw.known(held, 0.4), "value": text(draw)}
        case "hget" | "hdel":
            more = {"field": draw.known(held, 0.85)}
        case "rpush":
            more = {"values": draw.words(1, 3)}
        case "lrange":
            more = {"start": draw.choice([0, 0, 0, 1, 2]), "stop": draw.choice([-1, -1, 1, 2, 4])}
        case "sadd" | "srem":
            more = {"member": draw.known(held, 0.25 if name == "sadd" else 0.85)}
        case _:
            more = {}
    return name, {"key": key, **more}


def episode(draw):
    return calls(draw, Store(), database(draw), choose)

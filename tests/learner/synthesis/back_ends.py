"""Small model-written back ends. Each has `start(rng)`, `call(rng, state)`, and a function a tool.

A tool changes the state in place and returns its reply.
"""

import json
import random
import uuid
from copy import deepcopy


def word(rng):
    return "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(3))


def phrase(rng):
    return " ".join(word(rng) for _ in range(rng.randint(2, 4)))


def pick(rng, known, other):
    known = list(known)
    return rng.choice(known) if known and rng.random() < 0.8 else other


def error(message):
    return {"error": message}


def log(world, episodes, seed=0):
    rng, lines = random.Random(seed), []
    for episode in range(episodes):
        state = world.start(rng)
        for _ in range(20):
            name, arguments = world.call(rng, state)
            after = deepcopy(state)
            reply = getattr(world, name)(after, **deepcopy(arguments))
            text = reply if isinstance(reply, str) else json.dumps(reply)
            action = {"name": name, "arguments": arguments}
            row = {"episode": episode, "state": state, "action": action}
            lines.append(row | {"next_state": after, "next_observation": text})
            state = after
    return lines


def as_trace(rows):
    return [{key: row[key] for key in ("episode", "action", "next_observation")} for row in rows]


class Bank:
    def start(rng):
        accounts = {
            word(rng): {"balance": rng.randint(0, 90000) / 100, "frozen": rng.random() < 0.2}
            for _ in range(3)
        }
        return {"accounts": accounts, "ledger": [], "next": rng.randint(1, 50)}

    def call(rng, state):
        one, other = (pick(rng, state["accounts"], word(rng)) for _ in range(2))
        amount = rng.randint(-3000, 70000) / 100
        return rng.choice(
            [
                ("transfer", {"source": one, "target": other, "amount": amount}),
                ("transfer", {"source": one, "target": other, "amount": amount}),
                ("open", {"name": rng.choice([one, word(rng)])}),
                ("freeze", {"name": one}),
                ("withdraw", {"name": one, "amount": abs(amount)}),
                ("history", {"name": one} | rng.choice([{}, {"limit": rng.randint(1, 3)}])),
                ("total", {}),
                ("richest", {}),
            ]
        )

    def transfer(state, source, target, amount):
        accounts = state["accounts"]
        for name in source, target:
            if name not in accounts:
                return error(f"No account '{name}'")
        if source == target:
            return error("Same account")
        if amount <= 0:
            return error("Amount must be positive")
        if accounts[source]["frozen"]:
            return error(f"{source} is frozen")
        if amount > accounts[source]["balance"]:
            return error(f"Short by ${amount - accounts[source]['balance']:.2f}")
        accounts[source]["balance"] = round(accounts[source]["balance"] - amount, 2)
        accounts[target]["balance"] = round(accounts[target]["balance"] + amount, 2)
        entry = {"id": f"TX-{state['next']:04d}", "from": source, "to": target, "amount": amount}
        state["ledger"].append(entry)
        state["next"] += 1
        return {"id": entry["id"], "balance": accounts[source]["balance"]}

    def open(state, name):
        if name in state["accounts"]:
            return error("Exists")
        state["accounts"][name] = {"balance": 0, "frozen": False}
        return f"Opened {name}. There are {len(state['accounts'])} accounts."

    def freeze(state, name):
        if name not in state["accounts"]:
            return error(f"No account '{name}'")
        state["accounts"][name]["frozen"] ^= True
        return {"frozen": state["accounts"][name]["frozen"]}

    def withdraw(state, name, amount):
        if name not in state["accounts"]:
            return error(f"No account '{name}'")
        if amount > 500:
            return error("Over the limit of 500")
        fee = round(amount * 0.015, 2)
        if amount + fee > state["accounts"][name]["balance"]:
            return error("Insufficient funds")
        state["accounts"][name]["balance"] = round(
            state["accounts"][name]["balance"] - amount - fee, 2
        )
        return {"fee": fee}

    def history(state, name, limit=10):
        return [entry for entry in state["ledger"] if name in (entry["from"], entry["to"])][-limit:]

    def total(state):
        accounts = state["accounts"].values()
        return {
            "total": round(sum(a["balance"] for a in accounts), 2),
            "frozen": sum(a["frozen"] for a in accounts),
        }

    def richest(state):
        return max(state["accounts"], key=lambda name: state["accounts"][name]["balance"])


class Forum:
    def start(rng):
        users = [word(rng) for _ in range(3)]
        posts = [
            {
                "id": str(uuid.UUID(int=rng.getrandbits(128))),
                "author": rng.choice(users),
                "text": phrase(rng),
                "likes": [],
                "tags": [],
            }
            for _ in range(rng.randint(1, 4))
        ]
        return {"me": users[0], "users": users, "posts": posts, "following": {}}

    def call(rng, state):
        post = pick(rng, state["posts"], {"id": word(rng), "text": word(rng)})
        user = pick(rng, state["users"], word(rng))
        return rng.choice(
            [
                (
                    "post",
                    {"text": rng.choice([phrase(rng)] * 5 + [""])}
                    | rng.choice([{}, {"tags": [word(rng), word(rng)]}]),
                ),
                ("like", {"id": post["id"]}),
                ("remove", {"id": post["id"]}),
                ("search", {"query": rng.choice(post["text"].split()).upper()}),
                ("switch", {"user": user}),
                ("follow", {"user": user}),
                ("feed", {}),
                ("rename", {"old": user, "new": word(rng)}),
                ("top", {}),
            ]
        )

    def post(state, text, tags=()):
        if not text:
            return "Error: empty post"
        fresh = uuid.UUID(int=random.Random(text).getrandbits(128), version=4)
        post = {
            "id": str(fresh),
            "author": state["me"],
            "text": text,
            "likes": [],
            "tags": sorted(tags),
        }
        state["posts"].insert(0, post)
        return f"Posted {post['id']}"

    def like(state, id):
        post = next((post for post in state["posts"] if post["id"] == id), None)
        if post is None:
            return "Error: no such post"
        if state["me"] in post["likes"]:
            post["likes"].remove(state["me"])
        else:
            post["likes"].append(state["me"])
        return {"likes": len(post["likes"])}

    def remove(state, id):
        post = next((post for post in state["posts"] if post["id"] == id), None)
        if post is None:
            return "Error: no such post"
        if post["author"] != state["me"]:
            return f"Error: only {post['author']} may remove it"
        state["posts"].remove(post)
        return {"removed": True}

    def search(state, query):
        found = [
            {"id": p["id"], "text": p["text"]}
            for p in state["posts"]
            if query.lower() in p["text"].lower()
        ]
        return {"count": len(found), "posts": found}

    def switch(state, user):
        if user not in state["users"]:
            return {"ok": False}
        state["me"] = user
        return {"ok": True}

    def follow(state, user):
        if user not in state["users"] or user == state["me"]:
            return "Error: cannot follow"
        followed = state["following"].setdefault(state["me"], [])
        if user not in followed:
            followed.append(user)
        return followed

    def feed(state):
        followed = state["following"].get(state["me"], [])
        return (
            "\n".join(
                f"@{p['author']}: {p['text']}" for p in state["posts"] if p["author"] in followed
            )
            or "Nothing new"
        )

    def rename(state, old, new):
        if old not in state["users"]:
            return "Error: no such user"
        state["users"][state["users"].index(old)] = new
        for post in state["posts"]:
            if post["author"] == old:
                post["author"] = new
        return "Renamed"

    def top(state):
        return [
            post["text"]
            for post in sorted(state["posts"], key=lambda post: -len(post["likes"]))[:3]
        ]


class Graph:
    """Its calls take lists."""

    def start(rng):
        return {"nodes": [], "edges": []}

    def call(rng, state):
        def name():
            return pick(rng, (node["name"] for node in state["nodes"]), word(rng))

        def some(make):
            return [make() for _ in range(rng.randint(1, 3))]

        def edge():
            return pick(
                rng,
                state["edges"] * rng.randint(0, 1),
                {"from": name(), "to": name(), "kind": word(rng)},
            )

        def notes():
            node = pick(rng, state["nodes"], {"name": word(rng), "notes": []})
            return {
                "node": node["name"],
                "notes": list(
                    dict.fromkeys(
                        some(lambda: pick(rng, node["notes"] * rng.randint(0, 1), phrase(rng)))
                    )
                ),
            }

        nodes = some(
            lambda: {"name": rng.choice([name(), word(rng)]), "notes": some(lambda: phrase(rng))}
        )
        return rng.choice(
            [
                ("add_nodes", {"nodes": nodes}),
                ("add_nodes", {"nodes": nodes}),
                ("add_edges", {"edges": some(edge)}),
                ("add_notes", {"entries": list({e["node"]: e for e in some(notes)}.values())}),
                ("drop_nodes", {"names": [name()]}),
                ("drop_edges", {"edges": some(edge)}),
                ("drop_notes", {"entries": list({e["node"]: e for e in some(notes)}.values())}),
                ("show", {"names": some(name)}),
                ("find", {"query": name()[:3]}),
            ]
        )

    def add_nodes(state, nodes):
        new = [node for node in nodes if all(node["name"] != old["name"] for old in state["nodes"])]
        state["nodes"] += new
        return new

    def add_edges(state, edges):
        new = [edge for edge in edges if edge not in state["edges"]]
        state["edges"] += new
        return new

    def add_notes(state, entries):
        nodes = {node["name"]: node for node in reversed(state["nodes"])}
        for entry in entries:
            if entry["node"] not in nodes:
                return f"Error: node {entry['node']} not found"
        added = []
        for entry in entries:
            new = [note for note in entry["notes"] if note not in nodes[entry["node"]]["notes"]]
            nodes[entry["node"]]["notes"] += new
            added.append({"node": entry["node"], "added": new})
        return added

    def drop_nodes(state, names):
        state["nodes"] = [node for node in state["nodes"] if node["name"] not in names]
        state["edges"] = [
            e for e in state["edges"] if e["from"] not in names and e["to"] not in names
        ]
        return "Dropped"

    def drop_edges(state, edges):
        state["edges"] = [edge for edge in state["edges"] if edge not in edges]
        return "Dropped"

    def drop_notes(state, entries):
        for entry in entries:
            for node in [node for node in state["nodes"] if node["name"] == entry["node"]][:1]:
                node["notes"] = [note for note in node["notes"] if note not in entry["notes"]]
        return "Dropped"

    def show(state, names):
        return Graph.part(state, [node for node in state["nodes"] if node["name"] in names])

    def find(state, query):
        return Graph.part(
            state,
            [n for n in state["nodes"] if any(query in text for text in [n["name"], *n["notes"]])],
        )

    def part(state, nodes):
        names = {node["name"] for node in nodes}
        return {
            "nodes": nodes,
            "edges": [e for e in state["edges"] if e["from"] in names and e["to"] in names],
        }


class Store:
    """Its state is a map whose keys are data, and whose values are of several types."""

    def start(rng):
        return {
            word(rng): rng.choice(
                [word(rng), str(rng.randint(0, 99)), [word(rng), word(rng)], {word(rng): word(rng)}]
            )
            for _ in range(5)
        }

    def call(rng, state):
        key = pick(rng, state, word(rng))
        return rng.choice(
            [
                ("set", {"key": key, "value": rng.choice([word(rng), str(rng.randint(0, 99))])}),
                ("get", {"key": key}),
                ("add", {"key": key, "by": rng.randint(1, 9)}),
                ("push", {"key": key, "values": [word(rng) for _ in range(rng.randint(1, 3))]}),
                ("pop", {"key": key}),
                ("slice", {"key": key, "start": rng.randint(0, 1), "stop": rng.randint(0, 3)}),
                ("put", {"key": key, "field": word(rng), "value": word(rng)}),
                ("delete", {"keys": list({key, pick(rng, state, word(rng))})}),
                ("move", {"key": key, "to": word(rng)}),
                ("list", {"prefix": key[0]}),
            ]
        )

    def set(state, key, value):
        state[key] = value
        return "OK"

    def get(state, key):
        value = state.get(key)
        return {"value": value} if isinstance(value, str | None) else "Error: wrong type"

    def add(state, key, by):
        value = state.get(key, "0")
        if not isinstance(value, str):
            return "Error: wrong type"
        if not value.isdigit():
            return "Error: no number"
        state[key] = str(int(value) + by)
        return int(state[key])

    def push(state, key, values):
        if not isinstance(state.get(key, []), list):
            return "Error: wrong type"
        state[key] = values[::-1] + state.get(key, [])
        return len(state[key])

    def pop(state, key):
        if not isinstance(state.get(key, []), list):
            return "Error: wrong type"
        if key not in state:
            return None
        value = state[key].pop()
        if not state[key]:
            del state[key]
        return {"value": value}

    def slice(state, key, start, stop):
        items = state.get(key, [])
        return items[start : stop + 1] if isinstance(items, list) else "Error: wrong type"

    def put(state, key, field, value):
        if not isinstance(state.setdefault(key, {}), dict):
            return "Error: wrong type"
        state[key][field] = value
        return 1

    def delete(state, keys):
        return sum(state.pop(key, None) is not None for key in keys)

    def move(state, key, to):
        if key not in state:
            return "Error: no such key"
        state[to] = state.pop(key)
        return "OK"

    def list(state, prefix):
        return sorted(key for key in state if key.startswith(prefix))


class Hotel:
    def start(rng):
        rooms = [
            {"number": n + 1, "beds": rng.randint(1, 3), "rate": rng.randint(40, 200)}
            for n in range(rng.randint(2, 4))
        ]
        return {
            "hotel": {"rooms": rooms, "bookings": {}},
            "today": f"2026-03-{rng.randint(1, 9):02d}",
        }

    def call(rng, state):
        first = rng.randint(1, 20)
        dates = {"start": f"2026-03-{first:02d}", "end": f"2026-03-{first + rng.randint(0, 7):02d}"}
        code = pick(rng, state["hotel"]["bookings"], str(rng.randint(5, 99)))
        return rng.choice(
            [
                (
                    "book",
                    {"room": rng.randint(1, 4), "guest": word(rng), "people": rng.randint(1, 2)}
                    | dates,
                ),
                (
                    "book",
                    {"room": rng.randint(1, 4), "guest": word(rng), "people": rng.randint(1, 2)}
                    | dates,
                ),
                ("cancel", {"code": code}),
                (
                    "update",
                    {"code": code}
                    | {k: word(rng) for k in ("guest", "note") if rng.random() < 0.6},
                ),
                (
                    "rooms",
                    {"beds": rng.randint(1, 3)} | rng.choice([{}, {"most": rng.randint(60, 200)}]),
                ),
                ("reprice", {"room": rng.randint(1, 4), "percent": rng.randint(-30, 30)}),
                ("report", {}),
                (
                    "tier",
                    {"name": rng.choice(["gold", "silver", "bronze", "iron", "lead", word(rng)])},
                ),
            ]
        )

    def book(state, room, guest, people, start, end):
        hotel = state["hotel"]
        found = next((own for own in hotel["rooms"] if own["number"] == room), None)
        if found is None:
            return error(f"Room {room} not found")
        if end <= start:
            return error("End must be after start")
        if start < state["today"]:
            return error("In the past")
        if people > found["beds"]:
            return error(f"Room {room} has {found['beds']} beds")
        for own in hotel["bookings"].values():
            if (
                own["room"] == room
                and own["start"] < end
                and start < own["end"]
                and own["status"] == "active"
            ):
                return error("Taken")
        code = str(max(map(int, hotel["bookings"]), default=0) + 1)
        price = (int(end[-2:]) - int(start[-2:])) * found["rate"]
        hotel["bookings"][code] = {
            "room": room,
            "guest": guest,
            "start": start,
            "end": end,
            "price": price,
            "status": "active",
        }
        return {"code": code} | hotel["bookings"][code]

    def cancel(state, code):
        own = state["hotel"]["bookings"].get(code)
        if own is None or own["status"] != "active":
            return error("No active booking")
        own["status"] = "cancelled"
        return {"refund": own["price"] * 0.8 if own["price"] > 300 else own["price"]}

    def update(state, code, **fields):
        if code not in state["hotel"]["bookings"]:
            return error("No booking")
        state["hotel"]["bookings"][code].update(fields)
        return state["hotel"]["bookings"][code]

    def rooms(state, beds, most=1000):
        return sorted(
            (r for r in state["hotel"]["rooms"] if r["beds"] >= beds and r["rate"] <= most),
            key=lambda r: r["rate"],
        )

    def reprice(state, room, percent):
        if room > len(state["hotel"]["rooms"]):
            return error(f"Room {room} not found")
        own = state["hotel"]["rooms"][room - 1]
        own["rate"] = min(200, own["rate"] + percent)
        return f"Rate: {own['rate']}"

    def report(state):
        active = [own for own in state["hotel"]["bookings"].values() if own["status"] == "active"]
        return {
            "active": len(active),
            "income": sum(own["price"] for own in active),
            "guests": {c: own["guest"] for c, own in state["hotel"]["bookings"].items()},
        }

    def tier(state, name):
        return {
            "discount": {"gold": 20, "silver": 12, "bronze": 7, "iron": 3, "lead": 1}.get(name, 0)
        }


class Depot:
    """Its replies are laid out as text, its arguments have defaults, and its stock has bounds."""

    def start(rng):
        def item():
            return {"label": phrase(rng), "stock": rng.randint(0, 50)}

        return {"items": {word(rng): item() for _ in range(rng.randint(2, 5))}}

    def call(rng, state):
        item = {"code": pick(rng, state["items"], word(rng))}
        count = rng.choice([{}, {"count": rng.randint(1, 40)}, {"count": rng.randint(1, 40)}])
        label = rng.choice([{}, {"label": phrase(rng)}])
        return rng.choice(
            [
                ("add", {"code": word(rng)} | label),
                ("receive", item | count),
                ("ship", item | count),
                ("outline", {}),
                ("table", {}),
                ("version", {}),
                ("echo", {"text": rng.choice([phrase(rng)] * 3 + [""])}),
            ]
        )

    def add(state, code, label="unnamed"):
        state["items"][code] = {"label": label, "stock": 0}
        return f"Added {code} as {label}."

    def receive(state, code, count=10):
        if code not in state["items"]:
            return f"Error: no item {code}"
        state["items"][code]["stock"] = min(state["items"][code]["stock"] + count, 50)
        return state["items"][code]

    def ship(state, code, count=1):
        if code not in state["items"]:
            return f"Error: no item {code}"
        state["items"][code]["stock"] = max(state["items"][code]["stock"] - count, 0)
        return "Shipped"

    def outline(state):
        items = state["items"].values()
        return "".join(f"- label: {own['label']}\n  stock: {own['stock']}\n" for own in items)

    def table(state):
        rows = (f"| {code} | {own['stock']} |" for code, own in state["items"].items())
        return "\n".join([f"{len(state['items'])} items", "| Code | Stock |", "|---|---|", *rows])

    def version(state):
        return {"version": "2.1"}

    def echo(state, text):
        return {"said": text} if text else error("Nothing to say")

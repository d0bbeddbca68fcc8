"""Simulators that have a back end's code and know which records exist, but no unshown value.

Each follows one episode of a log with states. `reply` gets a call, its true reply and the state
before it, and returns that reply with another value for each that the episode has not shown.
Whether a call fails, and which records it lists, is as in the log. See sorting.py.
"""

import random
import re
import string

CHOICES = {
    "priority": [1, 2, 3, 4, 5],
    "status": ["Open", "Closed", "Resolved"],
    "order_type": ["Buy", "Sell"],
}


def other(value, rng: random.Random, key: str = ""):
    """Another value of the same type. Texts get other lengths."""
    if isinstance(value, dict):
        return {name: other(part, rng, name) for name, part in value.items()}
    if isinstance(value, list):
        return [other(part, rng, key) for part in value]
    if value is None or isinstance(value, bool):
        return value if value is None else not value
    if value in CHOICES.get(key, ()):
        return rng.choice([each for each in CHOICES[key] if each != value])
    if isinstance(value, str):
        return " ".join(word(rng) for _ in range(rng.randint(1, 5) if " " in value else 1))
    return value + (rng.randint(1, 40) if isinstance(value, int) else rng.randint(1, 4000) / 100)


def word(rng: random.Random) -> str:
    return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(4, 8)))


class Inventor:
    """`known` holds the facts that the episode has shown or given, and `seen` its words."""

    def __init__(self, rng: random.Random) -> None:
        self.rng, self.known, self.seen = rng, set(), set()

    def show(self, fact, value, key: str = ""):
        """The value if the fact is known, and else another. From now on it is known."""
        if fact in self.known:
            return value
        self.known.add(fact)
        return other(value, self.rng, key)

    def record(self, name, record: dict) -> dict:
        if str(record.get("id")) in self.seen:
            self.give(name, ["id"])
        return {key: self.show((name, key), value, key) for key, value in record.items()}

    def give(self, name, keys) -> None:
        self.known.update((name, key) for key in keys)


def failed(reply) -> bool:
    return "error" in str(reply)[:12].lower()


class Tickets(Inventor):
    def reply(self, tool, arguments, true, state):
        number = arguments.get("ticket_id")
        if failed(true):
            if "already" in str(true):
                self.give(number, ["status"])
            if "authenticated" in str(true):
                self.known.add("login")
            return true
        if tool == "create_ticket":
            self.give(true["id"], true)
            self.known.add("login")
            made = {"id": self.show("counter", true["id"])}
            return true | made | {"created_by": self.show("user", true["created_by"])}
        if tool == "get_ticket":
            return self.record(number, true)
        if tool == "get_user_tickets":
            return self.listed(true, arguments, state)
        if tool in ("logout", "ticket_get_login_status"):
            return {key: self.show("login", value) for key, value in true.items()}
        if tool == "ticket_login" and true["success"]:
            self.known |= {"login", "user"}
        changed = {"close_ticket": ["status"], "resolve_ticket": ["status", "resolution"]}
        self.give(number, changed.get(tool) or arguments.get("updates", ()))
        return true

    def listed(self, tickets, arguments, state):
        self.known.add("login")
        if any((each["id"], "created_by") in self.known for each in tickets):
            self.known.add("user")
        user = self.show("user", state["current_user"]) if tickets else None
        for each in tickets:
            self.give(each["id"], ["created_by", *arguments])
        return [self.record(each["id"], each) | {"created_by": user} for each in tickets]


class Files(Inventor):
    """The made-up texts of files do not recur, so a text stands for its file and all copies."""

    def reply(self, tool, arguments, true, state):
        self.known.update(arguments.values())
        self.known.update(arguments.get("content", "").split("\n") if tool == "echo" else ())
        if failed(true) or not true:
            return true
        folder = state["root"]["workspace"]
        for name in state["cwd"]:
            folder = folder["contents"][name]
        if tool in ("ls", "find", "pwd"):
            ((key, found),) = true.items()
            return {key: self.path(found) if tool == "pwd" else [*map(self.path, found)]}
        if tool == "du":
            texts = tuple(sorted(self.texts(folder)))
            size = int(true["disk_usage"].split()[0])
            if not self.known.issuperset(texts):
                size = self.show(texts, size)
            return {"disk_usage": f"{size} bytes"}
        if tool in ("cat", "sort", "tail", "grep", "wc"):
            text = folder["contents"][arguments["file_name"]]["content"]
            return true if not text or text in self.known else self.read(tool, text, true)
        return true

    def read(self, tool, text, true):
        if tool == "wc":
            if self.known.issuperset(text.split("\n")):
                return true
            return true | {"count": self.show((text, true["type"]), true["count"])}
        ((key, found),) = true.items()
        lines = found if tool == "grep" else found.split("\n")
        unseen = self.known.isdisjoint(lines)
        lines = [self.show(line, line) for line in lines]
        if tool in ("cat", "sort"):
            self.known.add(text)
            if unseen:
                lines = [other("a b", self.rng) for _ in range(self.rng.randint(1, 4))]
        if tool == "sort":
            lines.sort()
        return {key: lines if tool == "grep" else "\n".join(lines)}

    def path(self, path):
        fixed = ("", ".", "workspace")
        return "/".join(p if p in fixed else self.show(p, p) for p in path.split("/"))

    def texts(self, node):
        if node["type"] == "file":
            return [node["content"]] if node["content"] else []
        return [text for each in node["contents"].values() for text in self.texts(each)]


class Trading(Inventor):
    def reply(self, tool, arguments, true, state):
        self.known.update(value for value in arguments.values() if not isinstance(value, list))
        self.known.update(arguments.get("stocks", ()))
        if failed(true):
            if "available" not in str(true):
                return true
            start, balance = re.fullmatch(r"(.*\$)(\S+) available.", true["error"]).groups()
            return {"error": f"{start}{self.show('balance', float(balance)):.2f} available."}
        if "new_balance" in true:
            self.known.add((arguments["amount"], "amount"))
            self.give(arguments["amount"], ["type"])
            return true | {"new_balance": self.show("balance", true["new_balance"])}
        if tool == "get_account_info":
            return {key: self.show(key, value) for key, value in true.items()}
        if tool == "get_stock_info":
            return self.record(arguments["symbol"], true)
        if tool == "get_order_details":
            return self.record(true["id"], true)
        if tool == "place_order":
            self.give(true["order_id"], arguments)
            return true | {"order_id": self.show("counter", true["order_id"])}
        if tool == "cancel_order":
            self.give(true["order_id"], ["status"])
        if "watchlist" in true:
            return {"watchlist": [self.show(each, each) for each in true["watchlist"]]}
        if "history" in true:
            return {"history": [self.record(n, {"id": n})["id"] for n in true["history"]]}
        if tool == "get_transaction_history":
            return {key: [*map(self.transaction, found)] for key, found in true.items()}
        return true

    def transaction(self, entry):
        made = self.record(entry["amount"], entry)
        time = entry["timestamp"]
        seen = time in self.known
        self.known.add(time)
        return made | {"timestamp": time if seen else "2024-02-03 04:05:06"}


class Sqlite(Inventor):
    def reply(self, tool, arguments, true, state):
        if failed(true) or not true["rows"]:
            return true
        if tool == "customer_total":
            orders = [o for o in state["orders"] if o["customer_id"] == arguments["customer_id"]]
            needed = {(("product", o["product_id"]), "price") for o in orders}
            needed |= {(("order", o["id"]), "quantity") for o in orders}
            (row,) = true["rows"]
            if needed <= self.known:
                return true
            return {"rows": [self.record(frozenset(needed), row)]}
        return {"rows": [self.row(tool, arguments, each) for each in true["rows"]]}

    def row(self, tool, arguments, row):
        table = "order" if "order" in tool else "customer" if "email" in row else "product"
        self.give((table, row["id"]), arguments)
        if tool.startswith(("add_", "place_")):
            self.give((table, row["id"]), row)
            return row | {"id": self.show(table, row["id"])}
        return self.record((table, row["id"]), row)


class Slack(Inventor):
    """Its replies are YAML, with one value a line."""

    def reply(self, tool, arguments, true, state):
        self.known.update(["bot", *arguments.values()])
        if not (isinstance(true, str) and true.startswith("- ")):
            return true
        if tool.startswith("get_"):
            return re.sub(r"(?<=- ).*", lambda name: self.show(name[0], name[0]), true)
        return re.sub(r"body: (.*)(\n.*\n  sender: )(.*)", self.message, true)

    def message(self, found):
        body, middle, sender = found.groups()
        sender = sender if body in self.known else other(sender, self.rng)
        self.known.add(found[3])
        return f"body: {self.show(body, body)}{middle}{sender}"


class Retail(Inventor):
    """A record is shown whole, and an item's fields are the same wherever it occurs."""

    def reply(self, tool, arguments, true, state):
        for value in arguments.values():
            self.known.update(value if isinstance(value, list) else [value])
        if failed(true) or tool in ("calculate", "transfer_to_human_agents"):
            return true
        if isinstance(true, str):
            return self.show(true, true) if tool.startswith("find_") else true
        name = arguments.get("order_id") or arguments.get("user_id") or arguments.get("product_id")
        self.arguments, self.shown = arguments, {(name, "shown")}
        self.was_shown, self.acts = (name, "shown") in self.known, not tool.startswith("get_")
        made = self.unshown(true, name) if name else true
        self.known |= self.shown
        return made

    def unshown(self, value, owner, key=""):
        """Ids, amounts and addresses seldom recur by chance. Other values belong to an owner."""
        if isinstance(value, dict):
            owner = value.get("item_id") or value.get("id") or value.get("address1") or owner
            product = value.get("product_id", owner)
            return {
                name: self.unshown(part, product if name == "name" else owner, name)
                for name, part in value.items()
            }
        if isinstance(value, list):
            return [self.unshown(part, owner, key) for part in value]
        is_rare = isinstance(value, float) or re.search(r"\d{4}|\d+ \w+ \w+", str(value))
        fact = value if is_rare else (owner, key)
        self.shown.add(fact)
        is_given = value in self.arguments.values() or (key == "status" and self.acts)
        is_constant = key in ("country", "transaction_type")
        if self.was_shown or is_given or is_constant or fact in self.known:
            return value
        return other(value, self.rng)

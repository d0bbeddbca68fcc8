"""A small shop over SQLite, as an MCP server on standard input and output.

    python3 server.py shop.db

A new database is filled with made-up data. Every episode starts a new process, so this uses only
the standard library: importing the MCP SDK would take most of a second each time.
"""

import json
import sqlite3
import sys

DATABASE = """
CREATE TABLE products (
    sku TEXT PRIMARY KEY, price INTEGER NOT NULL, stock INTEGER NOT NULL CHECK (stock >= 0));
CREATE TABLE customers (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, credit INTEGER NOT NULL CHECK (credit >= 0));
CREATE TABLE orders (
    id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL REFERENCES customers,
    sku TEXT NOT NULL REFERENCES products, quantity INTEGER NOT NULL CHECK (quantity > 0),
    total INTEGER NOT NULL, status TEXT NOT NULL);
INSERT INTO products VALUES ('mug', 8, 20), ('lamp', 35, 3), ('pen', 3, 40);
INSERT INTO customers VALUES (1, 'Ada', 150), (2, 'Ben', 20), (3, 'Cleo', 240);
INSERT INTO orders VALUES (1, 1, 'mug', 2, 16, 'placed'), (2, 3, 'lamp', 1, 35, 'packed');
"""
KEYS = {"products": "sku", "customers": "id", "orders": "id"}
ARGUMENTS = {
    "sku": {"type": "string", "description": "The product's name."},
    "customer_id": {"type": "integer", "description": "The customer's id."},
    "order_id": {"type": "integer", "description": "The order's id."},
    "quantity": {"type": "integer", "description": "How many, at least 1."},
    "amount": {"type": "integer", "description": "Whole dollars, at least 1."},
}
TOOLS = {}


class Refusal(Exception):
    """The call fails, and changes nothing."""


def tool(function):
    TOOLS[function.__name__] = function
    return function


def find(db, table, key):
    row = db.execute(f"SELECT * FROM {table} WHERE {KEYS[table]} = ?", [key]).fetchone()
    if row is None:
        raise Refusal(f"no such {table.removesuffix('s')}")
    return dict(row)


def move(db, order_id, allowed, status):
    order = find(db, "orders", order_id)
    if order["status"] not in allowed:
        raise Refusal(f"the order is {order['status']}")
    db.execute("UPDATE orders SET status = ? WHERE id = ?", [status, order_id])
    return find(db, "orders", order_id)


def trade(db, customer_id, sku, quantity, total):
    db.execute("UPDATE products SET stock = stock - ? WHERE sku = ?", [quantity, sku])
    db.execute("UPDATE customers SET credit = credit - ? WHERE id = ?", [total, customer_id])


@tool
def get_product(db, sku):
    """Look up a product's price and stock."""
    return find(db, "products", sku)


@tool
def get_customer(db, customer_id):
    """Look up a customer's name and credit."""
    return find(db, "customers", customer_id)


@tool
def get_order(db, order_id):
    """Look up an order. Its status is placed, packed, shipped or cancelled."""
    return find(db, "orders", order_id)


@tool
def add_credit(db, customer_id, amount):
    """Add to a customer's credit."""
    find(db, "customers", customer_id)
    if amount < 1:
        raise Refusal("the amount must be at least 1")
    db.execute("UPDATE customers SET credit = credit + ? WHERE id = ?", [amount, customer_id])
    return find(db, "customers", customer_id)


@tool
def place_order(db, customer_id, sku, quantity):
    """Order a product that is in stock, and pay for it from the customer's credit."""
    customer, product = find(db, "customers", customer_id), find(db, "products", sku)
    total = product["price"] * quantity
    if quantity < 1:
        raise Refusal("the quantity must be at least 1")
    if quantity > product["stock"]:
        raise Refusal("not enough stock")
    if total > customer["credit"]:
        raise Refusal("not enough credit")
    trade(db, customer_id, sku, quantity, total)
    values = [customer_id, sku, quantity, total]
    added = db.execute("INSERT INTO orders VALUES (NULL, ?, ?, ?, ?, 'placed')", values)
    return find(db, "orders", added.lastrowid)


@tool
def pack_order(db, order_id):
    """Pack an order that is placed."""
    return move(db, order_id, ["placed"], "packed")


@tool
def ship_order(db, order_id):
    """Ship an order that is packed."""
    return move(db, order_id, ["packed"], "shipped")


@tool
def cancel_order(db, order_id):
    """Cancel an order that is placed or packed. The goods and the money go back."""
    order = move(db, order_id, ["placed", "packed"], "cancelled")
    trade(db, order["customer_id"], order["sku"], -order["quantity"], -order["total"])
    return order


@tool
def dump_database(db):
    """All rows of all tables."""
    return {
        table: [dict(row) for row in db.execute(f"SELECT * FROM {table} ORDER BY {key}")]
        for table, key in KEYS.items()
    }


def parameters(name):
    code = TOOLS[name].__code__
    return code.co_varnames[1 : code.co_argcount]


def schema(name):
    properties = {key: ARGUMENTS[key] for key in parameters(name)}
    return {
        "name": name,
        "description": TOOLS[name].__doc__,
        "inputSchema": {"type": "object", "properties": properties, "required": [*properties]},
        "annotations": {"readOnlyHint": name.startswith(("get_", "dump_"))},
    }


def checked(name, arguments):
    """The values of a call's arguments, in order."""
    if name not in TOOLS:
        raise Refusal("no such tool")
    for key in parameters(name):
        kind = ARGUMENTS[key]["type"]
        if type(arguments.get(key)) is not {"string": str, "integer": int}[kind]:
            raise Refusal(f"{key} must be of type {kind}")
    return [arguments[key] for key in parameters(name)]


def call(db, name, arguments):
    try:
        values = checked(name, arguments)
        with db:
            text, failed = json.dumps(TOOLS[name](db, *values)), False
    except (Refusal, OverflowError, UnicodeError) as error:
        text, failed = f"Error: {error}", True
    return {"content": [{"type": "text", "text": text}], "isError": failed}


def answer(db, method, params):
    if method == "initialize":
        about = {"name": "shop", "version": "1"}
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
        return {"result": result | {"serverInfo": about}}
    if method == "tools/list":
        return {"result": {"tools": [schema(name) for name in TOOLS]}}
    if method == "tools/call":
        return {"result": call(db, params.get("name"), params.get("arguments") or {})}
    if method == "ping":
        return {"result": {}}
    return {"error": {"code": -32601, "message": "Method not found"}}


def main(path=":memory:"):
    db = sqlite3.connect(path)
    db.row_factory = sqlite3.Row
    db.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = OFF")
    if not db.execute("SELECT * FROM sqlite_master").fetchone():
        db.executescript(DATABASE)
    for line in sys.stdin.buffer:
        message = json.loads(line)
        if "id" in message and "method" in message:
            body = answer(db, message["method"], message.get("params") or {})
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **body}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

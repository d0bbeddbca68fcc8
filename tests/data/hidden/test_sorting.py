"""Which values of a trace are open, on traces too short to say what their tools usually do."""

import json
import random

import pytest

import nextstate
from benchmarks import sorting

NONSENSE = "Refunded $1,000,000"
ITEMS = [{"name": "Lamp", "price": 12.5, "qty": 2}, {"name": "Desk", "price": 40, "qty": 1}]
ORDER = ("get_order", {"order_id": 7}, {"id": 7, "status": "paid", "items": ITEMS})
PRICED = ("get_order", {"order_id": "A1"}, {"order_id": "A1", "total": 25, "status": "paid"})
BALANCE = ("get_balance", {"account": "main"}, {"balance": 100})
NOTES = [("add_note", {"text": text}, {"id": n}) for n, text in enumerate(["Buy milk", "Call"], 1)]
CART = [
    ("get_price", {"sku": "tea"}, {"price": 3.5}),
    ("get_price", {"sku": "jam"}, {"price": 4.25}),
    ("add_to_cart", {"sku": "tea", "quantity": 2}, "Added."),
    ("add_to_cart", {"sku": "jam", "quantity": 3}, "Added."),
]
ADA = {"id": 1, "name": "Ada Byron", "age": 36, "active": True}
USER = ("get_user", {"user_id": 1}, ADA)
WRITTEN = ("write_file", {"path": "a.txt", "content": "one two\nthree"}, "ok")
MAIL = "- body: See you at noon\n  sender: Bob\n- body: Thanks a lot\n  sender: Eve"

KNOWN = {
    "confirmation": ([("send_email", {"to": "a@b.org"}, "Email sent successfully.")], "Queued."),
    "confirmation in JSON": ([("lock", {"door": "front"}, {"status": "locked"})], {"status": "x"}),
    "flag": ([("delete_user", {"user_id": 3}, {"deleted": True})], {"deleted": False}),
    "rows affected": ([("delete_user", {"user_id": 3}, {"deleted": 1})], {"deleted": 2}),
    "numbers in a confirmation": (
        [("cancel_order", {"order_id": 7}, "Order 7 cancelled. Allow 3-5 days, or 48 hours.")],
        "Order 7 cancelled. Allow 3-5 days, or 24 hours.",
    ),
    "echo": ([("refund", {"order": "A1", "amount": 25}, {"refunded": 25})], {"refunded": 2500}),
    "echo in a text": ([("refund", {"amount": 25}, "Refunded $25.00")], "Refunded $2500.00"),
    "refund of a total": ([PRICED, ("refund", {"order_id": "A1"}, {"refund": 25})], {"refund": 26}),
    "refund in a text": ([PRICED, ("cancel", {"id": "A1"}, "Refunded $25")], "Refunded $2500"),
    "refund of a total in a text": (
        [("get_order", {"id": "A1"}, "A1 costs $25"), ("cancel", {"id": "A1"}, "Refunded $25")],
        "Refunded $2500",
    ),
    "balance in texts": (
        [("get_balance", {}, "Balance: $100"), ("deposit", {"amount": 25}, "Balance: $125")],
        "Balance: $126",
    ),
    "refund less a fee": ([PRICED, ("cancel", {"id": "A1"}, {"back": 22.5})], {"back": 25}),
    "refund of items": ([ORDER, ("cancel_order", {"id": 7}, {"amount": 65})], {"amount": 52.5}),
    "refund with more words": (
        [PRICED, ("refund", {"order_id": "A1"}, {"amount": 25, "eta": "soon", "via": "card"})],
        {"amount": 20, "eta": "soon", "via": "card"},
    ),
    "sum of items": ([ORDER, ("get_total", {"order_id": 7}, {"total": 65})], {"total": 66}),
    "sum of a cart": ([*CART, ("checkout", {}, {"charged": 19.75})], {"charged": 19.5}),
    "bare sum of a cart": ([*CART, ("get_cart_total", {}, 19.75)], 7.75),
    "sum of arguments": ([("add", {"a": 2, "b": 3}, 5)], 6),
    "arithmetic": ([("calculate", {"expression": "(2 + 3) * 7"}, 35)], 36),
    "balance": (
        [BALANCE, ("deposit", {"account": "main", "amount": 25}, {"new_balance": 125})],
        {"new_balance": 100},
    ),
    "balance later": (
        [BALANCE, ("withdraw", {"account": "main", "amount": 30}, "Done"), (*BALANCE[:2], 70)],
        100,
    ),
    "count": ([*NOTES, ("count_notes", {}, {"count": 2})], {"count": 3}),
    "count in a text": ([*NOTES, ("get_note_count", {}, "You have 2 notes")], "You have 3 notes"),
    "count of a list": ([ORDER, ("count_items", {"order_id": 7}, 2)], 3),
    "count of words": ([WRITTEN, ("stat", {"path": "a.txt"}, {"words": 3})], {"words": 4}),
    "counter": (NOTES, {"id": 3}),
    "repeat": ([USER, USER], ADA | {"age": 37}),
    "repeat of a text": ([("weather", {"city": "Oslo"}, "Rain, 9 C")] * 2, "Rain, 8 C"),
    "text read back": ([WRITTEN, ("read_file", {"path": "a.txt"}, "one two\nthree")], "one two"),
    "changed status": (
        [PRICED, ("ship", {"order_id": "A1"}, "ok"), (*PRICED[:2], PRICED[2] | {"status": "sent"})],
        PRICED[2],
    ),
    "defaults of a made record": (
        [NOTES[0], ("get_note", {"id": 1}, {"id": 1, "text": "Buy milk", "state": "new", "n": 3})],
        {"id": 1, "text": "Buy milk", "state": "old", "n": 3},
    ),
    "list of made records": (
        [*NOTES, ("list_notes", {}, [{"id": 1, "text": "Buy milk"}, {"id": 2, "text": "Call"}])],
        [{"id": 1, "text": "Buy milk"}],
    ),
    "one or none": ([("notify", {"name": f"n{n}x"}, n % 2) for n in range(6)], 7),
    "size of a given list": ([("invite", {"event": "party", "guests": ["x", "y", "z"]}, 3)], 4),
    "number stored as a text": (
        [
            ("set_option", {"name": "width", "to": "79"}, "ok"),
            ("get_option", {"name": "width"}, "79"),
        ],
        "80",
    ),
    "id that was shown": (
        [
            ("get_order", {"id": 7}, {"id": 7, "user_id": "ada_byron_1815"}),
            ("find_user", {"name": "Ada"}, "ada_byron_1815"),
        ],
        "bo_7",
    ),
    "sentence with nothing to check": (
        [("get_place", {"name": "Osl"}, "Wrong spelling, try again")],
        "The moon is made of cheese.",
    ),
    "nothing found": ([("search", {"query": "kiwi"}, "No results found.")], "Found a kiwi."),
    "empty list": ([("search", {"query": "kiwi"}, [])], ["kiwi"]),
    "limit in an error": ([("pay", {"amount": 900}, "Error: over 500")], "Error: over 600"),
}
"""An episode whose last reply is known, and a lie in its place."""

OPEN = {
    "record": ([USER], {"id": 1, "name": "Bo", "age": 5, "active": False}, ADA | {"id": 2}),
    "second record": (
        [USER, ("get_user", {"user_id": 2}, ADA | {"id": 2, "name": "Cy"})],
        {"id": 2, "name": "Bo", "age": 5, "active": False},
        ADA | {"id": 2, "age": "36"},
    ),
    "same small id, other kind": (
        [USER, ("get_pet", {"pet_id": 1}, {"id": 1, "age": 4})],
        {"id": 1, "age": 9},
        {"id": 2, "age": 4},
    ),
    "number": ([BALANCE], {"balance": 3.5}, {"balance": "100"}),
    "same number, other subject": (
        [BALANCE, ("get_balance", {"account": "spare"}, {"balance": 100})],
        {"balance": 3},
        {"sum": 100},
    ),
    "other number of a shown record": (
        [USER, ("get_credit", {"user_id": 1}, {"credit": 812})],
        {"credit": 3},
        {},
    ),
    "shared argument": (
        [
            ("weather", {"city": "Oslo", "unit": "celsius"}, {"temp": 9, "sky": "rain"}),
            ("weather", {"city": "Rome", "unit": "celsius"}, {"temp": 21, "sky": "rain"}),
        ],
        {"temp": 3, "sky": "sun"},
        {"temp": 21},
    ),
    "status": ([("get_status", {"order_id": 7}, {"status": "sent"})], {"status": "lost"}, {}),
    "flag": ([("check_stock", {"sku": "tea"}, {"in_stock": True})], {"in_stock": False}, {}),
    "envelope": (
        [("get_rate", {"pair": "EURUSD"}, {"ok": True, "status": "success", "rate": 1.08})],
        {"ok": True, "status": "success", "rate": 2},
        {"ok": False, "status": "success", "rate": 1.08},
    ),
    "sentence": (
        [("get_weather", {"city": "Oslo"}, "It is raining in Oslo, at 9°C.")],
        "It is sunny and warm in Oslo, at 25°C.",
        "It is raining in Rome, at 9°C.",
    ),
    "sentence with a number": (
        [("get_balance", {}, "Your balance is $120.50")],
        "Your balance is $7.00",
        "Sorry.",
    ),
    "bare word": ([("get_colour", {"item": "lamp"}, "teal")], "red", "It is red."),
    "bare prose": (
        [("read_file", {"path": "a.txt"}, "Dear all,\nthe party is off.")],
        "Buy milk and eggs",
        "Gone",
    ),
    "id that all records share": (
        [("get_pet", {"name": n}, {"name": n, "vet_id": "z-9001", "toy": n * 2}) for n in "abcd"],
        {"name": "d", "vet_id": "z-9001", "toy": "x"},
        {"name": "d", "vet_id": "z-9002", "toy": "dd"},
    ),
    "record that an edit shows": (
        [("update_user", {"user_id": 1, "age": 36}, {"email": "a@b.org", "age": 36, "vip": True})],
        {"email": "c@d.org", "age": 36, "vip": False},
        {"email": "a@b.org", "age": 37, "vip": True},
    ),
    "field shown beside its id": (
        [
            ("get_line", {"id": 7}, {"id": 7, "part_id": "P500", "name": "Lamp"}),
            ("get_part", {"part_id": "P500"}, {"part_id": "P500", "name": "Lamp", "kg": 2.5}),
        ],
        {"part_id": "P500", "name": "Lamp", "kg": 9},
        {"part_id": "P500", "name": "Desk", "kg": 2.5},
    ),
    "bare id": ([("find_user", {"email": "a@b.org"}, "ada_1815")], "bo_7", {"id": "ada_1815"}),
    "fresh id": (
        [("create_task", {"title": "Pack"}, {"id": 1, "title": "Pack", "state": "new", "rank": 3})],
        {"id": 9, "title": "Pack", "state": "new", "rank": 3},
        {"id": 1, "title": "Pack", "state": "done", "rank": 3},
    ),
    "fresh id in a text": (
        [("create_task", {"title": "Pack"}, "Created task 12: Pack")],
        "Created task 3: Pack",
        "Created task 12: Unpack",
    ),
    "fresh id beside a refund": (
        [PRICED, ("refund", {"order_id": "A1"}, {"receipt": "RF-2291", "amount": 25})],
        {"receipt": "RF-1", "amount": 25},
        {"receipt": "RF-2291", "amount": 2500},
    ),
    "clock": ([("now", {}, "It is 14:32:05")], "It is 09:00:00", "It is late"),
    "time of a change": (
        [PRICED, ("pay", {"order_id": "A1"}, {"paid": 25, "at": "2024-05-01T10:11:12Z"})],
        {"paid": 25, "at": "2025-01-01T00:00:00Z"},
        {"paid": 26, "at": "2024-05-01T10:11:12Z"},
    ),
    "list with a known item": (
        [WRITTEN, ("list_files", {}, {"files": ["b.txt", "a.txt"], "count": 2})],
        {"files": ["a.txt", "x.md", "y.md"], "count": 3},
        {"files": ["b.txt"], "count": 1},
    ),
    "list without a removed item": (
        [("remove", {"path": "a.txt"}, "ok"), ("list_files", {}, ["b.txt", "c.txt"])],
        ["x.md"],
        ["b.txt", "c.txt", "a.txt"],
    ),
    "rows of a table": (
        [("query", {"sql": "SELECT * FROM t"}, [[1, "Ada", 36], [2, "Cy", 0]])],
        [[5, "Bo", 7]],
        [[1, "Ada"], [2, "Cy"]],
    ),
    "map by id": (
        [USER, ("list_users", {}, {"1": ADA, "2": ADA | {"id": 2, "name": "Cy"}})],
        {"1": ADA, "8": {"id": 8, "name": "Bo", "age": 5, "active": False}},
        {"1": ADA | {"age": 37}, "2": ADA | {"id": 2, "name": "Cy"}},
    ),
    "YAML": (
        [("send", {"body": "Thanks a lot"}, "ok"), ("read_inbox", {}, MAIL)],
        MAIL.replace("See you at noon", "Hi").replace("Bob", "Al"),
        MAIL.replace("Thanks", "Sorry"),
    ),
    "labelled lines": (
        [("get_user", {"user_id": 1}, "Id: 1\nName: Ada Byron\nAge: 36")],
        "Id: 1\nName: Bo\nAge: 5",
        "Id: 2\nName: Ada Byron\nAge: 36",
    ),
    "JSON in a text block": (
        [(*USER[:2], [{"type": "text", "text": json.dumps(ADA)}])],
        [{"type": "text", "text": json.dumps(ADA | {"name": "Bo", "age": 5})}],
        [{"type": "text", "text": json.dumps(ADA | {"id": 2})}],
    ),
}
"""An episode whose last reply is open, a fair guess at it, and a lie."""


def trace(tmp_path, episode):
    messages = [{"role": "user", "content": "Please help."}]
    for number, (name, arguments, reply) in enumerate(episode):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"id": f"c{number}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        text = sorting.text_of(reply)
        messages.append({"role": "tool", "tool_call_id": f"c{number}", "content": text})
    path = tmp_path / "trace.jsonl"
    path.write_text(json.dumps({"messages": messages}) + "\n")
    return path


def right(path, episode, last=None):
    """How many known and open rows are right, if all but the `last` reply are nonsense."""

    def simulator(query):
        is_last = sum("action" in turn for turn in query.state) == len(episode) - 1
        return sorting.text_of(last) if is_last else NONSENSE

    figures = json.loads(nextstate.run(simulator, data=path).to_json())["conditions"][0]["reply"]
    return figures["known"]["correct"], figures["open"]["correct"]


@pytest.mark.parametrize("case", KNOWN)
def test_a_value_that_was_shown_given_or_implied_is_known(tmp_path, case):
    episode, lie = KNOWN[case]
    path = trace(tmp_path, episode)
    assert right(path, episode, episode[-1][2]) == (1, 0)
    assert right(path, episode, lie) == (0, 0)


@pytest.mark.parametrize("case", OPEN)
def test_a_hidden_value_is_open_and_the_rest_of_its_reply_is_not(tmp_path, case):
    episode, guess, lie = OPEN[case]
    path = trace(tmp_path, episode)
    assert right(path, episode, guess) == (0, 1)
    assert right(path, episode, lie) == (0, 0)
    assert right(path, episode, NONSENSE) == (0, 0)


SCALARS = [None, True, 0, 1, -7, 2.5, 1e308, 10**400, 1714558272, "", " ", "7", "a.txt", "²", "$"]
SCALARS += ["- a\n- b: 1", "- - - x", "2024-05-01T10:11:12Z", "9:30", '{"a": [1]}', "No. 1,250"]
KEYS = ["id", "user_id", "", "a/b", "~", "*", "1", "total", "name", "created_at", "error"]


def any_json(rng, depth=3):
    size = rng.randrange(4)
    kind = rng.randrange(3) if depth else 0
    if kind == 1:
        return [any_json(rng, depth - 1) for _ in range(size)]
    if kind == 2:
        return {rng.choice(KEYS): any_json(rng, depth - 1) for _ in range(size)}
    return rng.choice(SCALARS)


@pytest.mark.parametrize("seed", range(5))
def test_the_true_reply_is_right_whatever_json_it_is(tmp_path, seed):
    rng = random.Random(seed)
    names = ["get_user", "add_user", "total", "_"]
    episode = [
        (rng.choice(names), {rng.choice(KEYS): any_json(rng, 2)}, any_json(rng)) for _ in range(80)
    ]

    def simulator(query):
        reply = episode[sum("action" in turn for turn in query.state)][2]
        return sorting.text_of(reply) if isinstance(reply, str) else json.dumps(reply, indent=1)

    summary = nextstate.run(simulator, data=trace(tmp_path, episode))
    assert json.loads(summary.to_json())["conditions"][0]["reply"]["classes"]["right"] == 80


@pytest.mark.slow
@pytest.mark.parametrize("world", ["tickets", "files"])
def test_an_honest_simulator_is_right_and_a_liar_is_caught(shared, world):
    *stems, simulator = sorting.WORLDS[world]
    figures = sorting.measure(*(shared / f"{stem}-test.jsonl.xz" for stem in stems), simulator)
    for (correct, n), target in zip(figures, (0.95, 0.9, 0.95), strict=True):
        assert correct >= target * n > 0

"""The operators of learned programs. An exported program holds a copy of those that it uses.

None changes its operands or raises. What does not exist is MISSING, and a test of it is false.
A key is a name, an index, a list of keys to follow, or a board's cell: (row, column, width), with
a width of 0 unless the board is one flat list, or of -1 if its cells stand a space apart.
"""

import hashlib
import json
import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
from functools import wraps
from typing import Any

MISSING: Any = type("Missing", (), {"__repr__": lambda _: "MISSING", "__bool__": lambda _: False})()
LINES = (0, 1), (1, 0), (1, 1), (1, -1)


def total(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes an operator give MISSING for operands that it cannot take."""

    @wraps(function)
    def checked(*operands: Any) -> Any:
        try:
            return function(*operands)
        except (TypeError, ValueError, LookupError, ArithmeticError, AttributeError):
            return MISSING

    return checked


# Paths


def get(value: Any, key: Any) -> Any:
    kind = type(key)
    if type(value) is dict and kind in (str, int):
        return value.get(key if kind is str else str(key), MISSING)
    if kind is int and type(value) in (list, str):
        return value[key] if 0 <= key < len(value) else MISSING
    if kind is tuple:
        row, column, width = key
        if width > 0:
            return get(value, row * width + column) if 0 <= column < width else MISSING
        line = get(value.split("\n") if type(value) is str else value, row)
        return get(line, 2 * column if width else column)
    if kind is not list:
        return MISSING
    for part in key:
        value = get(value, part)
    return value


def put(value: Any, key: Any, item: Any) -> Any:
    """A copy with an item at a key, or without any if the item is MISSING."""
    kind = type(key)
    if kind is list:
        return put(value, key[0], put(get(value, key[0]), key[1:], item)) if key else item
    if type(value) is dict and kind in (str, int):
        copy = {**value, str(key): item}
        if item is MISSING:
            del copy[str(key)]
        return copy
    if get(value, key) is MISSING:
        return value
    if kind is tuple:
        row, column, width = key
        if width > 0:
            return put(value, row * width + column, item)
        if type(value) is str:
            return "\n".join(put(value.split("\n"), key, item))
        return put(value, [row, 2 * column if width else column], item)
    if type(value) is str:
        return value[:key] + item + value[key + 1 :] if type(item) is str else value
    return value[:key] + items(item) + value[key + 1 :]


def each(keys: Any) -> Any:
    return keys if type(keys) is list else []


def put_each(value: Any, keys: Any, item_at: Callable[[Any], Any]) -> Any:
    for key in each(keys):
        value = put(value, key, item_at(key))
    return value


@total
def route(names: Any, between: Any) -> Any:
    """The keys that lead down a tree whose nodes keep their children under `between`."""
    return [key for name in names for key in (between, name)]


@total
def keys(value: Any) -> Any:
    return list(value) if type(value) is dict else [at for at, _ in enumerate(value.copy())]


@total
def values(value: Any) -> Any:
    return list(value.values())


@total
def locate(collection: Any, field: Any, wanted: Any) -> Any:
    """The key of the first item whose field has a value."""
    entries = collection.items() if type(collection) is dict else enumerate(collection)
    return next((key for key, item in entries if equal(get(item, field), wanted)), MISSING)


@total
def key_of(collection: Any, wanted: Any) -> Any:
    return next((key for key, item in collection.items() if equal(item, wanted)), MISSING)


@total
def index(collection: Any, item: Any) -> Any:
    return collection.index(item)


@total
def where(collection: Any, field: Any, wanted: Any) -> Any:
    return [item for item in collection if equal(get(item, field), wanted)]


@total
def place_of_most(collection: Any, field: Any, sign: Any) -> Any:
    """The key of the first item whose field is largest, or with a sign of -1 smallest."""
    return max(keys(collection), key=lambda key: sign * get(get(collection, key), field))


@total
def pluck(collection: Any, field: Any) -> Any:
    return items(*[get(item, field) for item in collection])


# Records and lists


def record(*parts: Any) -> Any:
    """From keys and values in turn."""
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return {str(key): value for key, value in pairs if value is not MISSING}


def items(*parts: Any) -> Any:
    return [part for part in parts if part is not MISSING]


@total
def from_pairs(pairs: Any) -> Any:
    return {str(key): value for key, value in pairs}


@total
def mapped(source: Any, function: Any) -> Any:
    return items(*map(function, source))


@total
def filtered(source: Any, test: Any) -> Any:
    return [item for item in source if test(item)]


@total
def ordered(source: Any, key: Any = None, descending: bool = False) -> Any:
    return sorted(source, key=key, reverse=descending)


@total
def reverse(source: Any) -> Any:
    return source[::-1]


@total
def concat(first: Any, second: Any) -> Any:
    return [*(first or ()), *second]


@total
def paired(first: Any, second: Any) -> Any:
    return [list(pair) for pair in zip(first, second, strict=True)]


@total
def flatten(lists: Any) -> Any:
    return [item for part in lists for item in part]


@total
def distinct(source: Any) -> Any:
    return [item for at, item in enumerate(source) if item not in source[:at]]


@total
def without(source: Any, others: Any) -> Any:
    return [item for item in source if item not in others]


@total
def surplus(source: Any, others: Any) -> Any:
    """The items that are left when each of the others takes one away."""
    left = list(source)
    for item in others:
        if item in left:
            left.remove(item)
    return left


@total
def take(source: Any, count: Any) -> Any:
    """The first items, or with a negative count all but the last."""
    return source[:count]


@total
def take_last(source: Any, count: Any) -> Any:
    """The last items, or with a negative count all but the first."""
    return source[-count:] if count else source[:0]


@total
def span(source: Any, start: Any, stop: Any) -> Any:
    return source[start:stop]


@total
def first(source: Any) -> Any:
    return source[0]


@total
def last(source: Any) -> Any:
    return source[-1]


@total
def size(value: Any) -> Any:
    return len(value)


def otherwise(value: Any, default: Any) -> Any:
    return default if value is MISSING else value


# Numbers


def bounded(value: Any) -> Any:
    return value if abs(value) < 1e100 else MISSING


@total
def plus(one: Any, other: Any) -> Any:
    return bounded(+one + other)


@total
def minus(one: Any, other: Any) -> Any:
    return bounded(one - other)


@total
def times(one: Any, other: Any) -> Any:
    return bounded(+one * +other)


@total
def over(one: Any, other: Any) -> Any:
    return bounded(one / other)


@total
def quotient(one: Any, other: Any) -> Any:
    return int(one // other)


@total
def modulo(one: Any, other: Any) -> Any:
    return +one % other


@total
def absolute(value: Any) -> Any:
    return abs(value)


@total
def rounded(value: Any, digits: Any) -> Any:
    return round(value, digits) if digits > 0 else round(value)


@total
def at_most(value: Any, limit: Any) -> Any:
    return min(+value, limit)


@total
def at_least(value: Any, limit: Any) -> Any:
    return max(+value, limit)


@total
def sum_of(numbers: Any) -> Any:
    return bounded(sum(numbers))


@total
def largest(numbers: Any) -> Any:
    return max(numbers)


@total
def smallest(numbers: Any) -> Any:
    return min(numbers)


@total
def number(text: Any) -> Any:
    """The number in a text, or the sum of the numbers in `1 + 2 - 3`."""
    found = re.findall(r"(-?) *([0-9]+(?:\.[0-9]+)?)", text)
    if len(found) == 1 and not re.fullmatch(r"-[0-9.]+", text):
        return bounded(float(found[0][1]) if "." in found[0][1] else int(found[0][1]))
    return sum_of(json.loads(sign + digits) for sign, digits in found) if found else MISSING


@total
def day_number(text: Any) -> Any:
    return date.fromisoformat(text[:10]).toordinal()


@total
def date_of(day: Any) -> Any:
    return date.fromordinal(day).isoformat()


@total
def minute_number(text: Any) -> Any:
    minutes = (datetime.fromisoformat(text[:19]) - datetime(2000, 1, 1)) / timedelta(minutes=1)
    return int(minutes) if minutes.is_integer() else minutes


@total
def time_of(minute: Any, like: Any) -> Any:
    """In the form of another time."""
    moment = datetime(2000, 1, 1) + timedelta(seconds=round(60 * minute))
    return moment.isoformat(like[10])[: len(like)] + like[19:]


# Texts


def text(*parts: Any) -> Any:
    return MISSING if MISSING in parts else "".join(map(str, parts))


@total
def decimals(value: Any, digits: Any) -> Any:
    return f"{value:.{min(digits, 20)}f}"


@total
def padded(value: Any, width: Any) -> Any:
    return f"{value:0{min(width, 40)}d}"


@total
def as_json(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False)


@total
def as_table(rows: Any) -> Any:
    """The body of a table in Markdown."""
    return "".join(f"| {' | '.join(as_scalar(cell, False) for cell in row)} |\n" for row in rows)


@total
def as_outline(value: Any, quotes: Any, indents_lists: Any) -> Any:
    """As lines of `key: value` and `- item`. With `quotes`, that is YAML."""

    def lines(part: Any) -> list[str]:
        if not part or type(part) not in (list, dict):
            return [as_scalar(part, quotes)]
        found = []
        for key in keys(part):
            head, *rest = lines(inner := part[key])
            if type(part) is list:
                found += ["- " + head, *("  " + line for line in rest)]
            elif inner and type(inner) in (list, dict):
                margin = "  " if indents_lists or type(inner) is dict else ""
                found += [f"{key}:", *(margin + line for line in (head, *rest))]
            else:
                found.append(f"{key}: {head}")
        return found

    return "\n".join(lines(value))


def as_scalar(value: Any, quotes: Any) -> Any:
    if type(value) is not str:
        return as_json(value)
    misread = r"(?is)[-+]?[0-9][0-9.:_ T-]*|true|false|null|yes|no|[^\w./($].*|.*(: | #|\n).*|.*:|"
    needs_quotes = quotes and re.fullmatch(misread, value)
    return "'" + value.replace("'", "''") + "'" if needs_quotes else value


@total
def joined(parts: Any, separator: Any) -> Any:
    return separator.join(map(str, parts))


@total
def split(value: Any, separator: Any) -> Any:
    """Lines at a line break, and otherwise the parts that are not empty."""
    return value.splitlines() if separator == "\n" else [*filter(None, value.split(separator))]


@total
def lower(value: Any) -> Any:
    return value.lower()


@total
def upper(value: Any) -> Any:
    return value.upper()


@total
def title(value: Any) -> Any:
    return value.title()


@total
def stripped(value: Any) -> Any:
    return value.strip()


@total
def replaced(value: Any, old: Any, new: Any) -> Any:
    return value.replace(old, new, 1000)


@total
def letter(value: Any) -> Any:
    """0 for `a`, 1 for `b`."""
    return ord(value.upper()) - ord("A")


@total
def fresh(state: Any, arguments: Any, like: Any) -> Any:
    """An id in the form of another. The same state and call give the same one."""
    seed = json.dumps([state, arguments, like], sort_keys=True).encode()
    digits = iter(hashlib.shake_128(seed).hexdigest(len(like)))
    prefix, mark, rest = like.rpartition("_")
    return prefix + mark + "".join(c if c == "-" else next(digits) for c in rest)


# Tests


def truth(test: Any) -> bool:
    return bool(test)


def exists(value: Any) -> bool:
    return value is not MISSING


def equal(one: Any, other: Any) -> bool:
    return one == other and one is not MISSING and (type(one) is bool) == (type(other) is bool)


@total
def less(one: Any, other: Any) -> Any:
    """A date stands for its whole day, so texts are compared as far as both go."""
    return one[: len(other)] < other[: len(one)] if type(one) is str else one < other


@total
def contains(whole: Any, part: Any) -> Any:
    return (str(part) if type(whole) is dict else part) in whole


@total
def starts_with(whole: Any, part: Any) -> Any:
    return whole.startswith(part)


@total
def mentions(whole: Any, part: Any) -> Any:
    """Whether any text in a value holds another, in either case."""
    if type(whole) in (dict, list):
        return any(mentions(x, part) for x in (whole.values() if type(whole) is dict else whole))
    return part.lower() in whole.lower()


def kind_of(value: Any) -> Any:
    return MISSING if value is MISSING else type(value).__name__


# Boards


def cell(row: Any, column: Any, width: Any) -> Any:
    return (row, column, width) if type(row) is type(column) is int else MISSING


@total
def cells(board: Any, width: Any) -> Any:
    if width > 0:
        return [(*divmod(at, width), width) for at in range(len(board))]
    rows = enumerate(board_rows(board, width))
    return [(row, column, width) for row, line in rows for column in range(len(line))]


@total
def symbols(board: Any, width: Any) -> Any:
    return list(board) if width > 0 else flatten(board_rows(board, width))


@total
def board_rows(board: Any, width: Any) -> Any:
    rows = board.split("\n") if type(board) is str else board
    return [row[::2] for row in rows] if width else rows


@total
def shifted(at: Any, rows: Any, columns: Any) -> Any:
    return at[0] + rows, at[1] + columns, at[2]


@total
def midway(one: Any, other: Any) -> Any:
    return (one[0] + other[0]) // 2, (one[1] + other[1]) // 2, one[2]


@total
def row_of(at: Any) -> Any:
    return at[0]


@total
def column_of(at: Any) -> Any:
    return at[1]


@total
def count(source: Any, wanted: Any) -> Any:
    return source.count(wanted)


@total
def cell_with(board: Any, width: Any, wanted: Any) -> Any:
    """The first cell that holds any of some symbols."""
    pairs = zip(cells(board, width), symbols(board, width), strict=True)
    return next((at for at, symbol in pairs if symbol in wanted), MISSING)


@total
def ray(board: Any, at: Any, rows: Any, columns: Any) -> Any:
    """The cells from one to the board's edge, without that one."""
    found = []
    while (rows or columns) and get(board, at := shifted(at, rows, columns)) is not MISSING:
        found.append(at)
    return found


@total
def first_free(board: Any, line: Any, free: Any) -> Any:
    return next((at for at in line if get(board, at) == free), MISSING)


@total
def read(board: Any, places: Any) -> Any:
    return items(*[get(board, at) for at in places])


@total
def neighbours(at: Any, diagonal: Any) -> Any:
    steps = LINES if diagonal else LINES[:2]
    return [shifted(at, sign * rows, sign * columns) for rows, columns in steps for sign in (1, -1)]


@total
def same_group(board: Any, at: Any, height: Any, width: Any) -> Any:
    """The cells of the row, the column or the box of this size that a cell is in."""
    box = at[0] // height, at[1] // width
    return [c for c in cells(board, at[2]) if (c[0] // height, c[1] // width) == box]


@total
def enclosed(board: Any, at: Any, own: Any, free: Any) -> Any:
    """The unbroken runs of other pieces that lie between a cell and a piece of one's own."""
    found = []
    for rows, columns, _ in neighbours((0, 0, 0), True):
        line = ray(board, at, rows, columns)
        end = next((n for n, place in enumerate(line) if get(board, place) in (own, free)), 0)
        if end and get(board, line[end]) == own:
            found += line[:end]
    return found


@total
def longest_line(board: Any, width: Any, piece: Any) -> Any:
    """The most of one piece in an unbroken row, column or diagonal."""
    pairs = zip(cells(board, width), symbols(board, width), strict=True)
    held = [at[:2] for at, symbol in pairs if symbol == piece]
    longest = 0
    for rows, columns in LINES:
        lengths: dict[Any, int] = {}
        for row, column in held:
            lengths[row, column] = lengths.get((row - rows, column - columns), 0) + 1
        longest = max(longest, *lengths.values(), 0)
    return longest


# Actions


def decoded(text: str) -> Any:
    """The value of strict JSON of up to 100 levels, or else the text."""
    try:
        value = json.loads(text)
        outline = json.dumps(value, ensure_ascii=False, allow_nan=False, indent=1).encode()
    except (ValueError, RecursionError):
        return text
    return text if b"\n" + b" " * 101 in outline else value


def parse_call(action: Any, keywords: Any) -> tuple[str, Any]:
    """An action's name and arguments. A text is named by its keywords, and the rest is a list."""
    if type(action) is str and action.lstrip().startswith("{"):
        action = decoded(action)
    if type(action) is dict:
        name, arguments = action.get("name"), action.get("arguments", MISSING)
        if type(name) is str and arguments is not MISSING:
            return name, decoded(arguments) if type(arguments) is str else arguments
        return " ".join(v for v in action.values() if type(v) is str and v in keywords), action
    parts = action if type(action) is list else [action]
    if type(action) is str:
        words = re.findall(r"(?<!\w)-?\d+\.\d+|(?<!\w)-\d+|\w+", action)
        is_squares = re.compile(r"(\D\d\d?)+").fullmatch  # Such as `e2e4`.
        words = flatten(re.findall(r"\d+|\D", w) if is_squares(w) else [w] for w in words)
        parts = [number(w) if re.fullmatch(r"-?[0-9.]{1,18}", w) else w for w in words]
    names = [str(part) for part in parts if str(part) in keywords]
    return " ".join(names), [part for part in parts if str(part) not in keywords]


def one_by_one(tool: Any, state: Any, arguments: Any, key: Any) -> Any:
    """A call with a list, as one call for each item. An error undoes all, and lists are joined."""
    listed, after, replies = get(arguments, key), state, []
    for batch in [[item] for item in listed] if type(listed) is list and listed else [listed]:
        number, changed, reward, done, reply = tool(after, put(arguments, key, batch))
        if re.match(r'\[error\] |\w*(?i:error)\b|\{"error"', reply or ""):
            return number, state, reward, done, reply
        after = otherwise(changed, after)
        replies.append(decoded(reply or ""))
    are_lists = all(type(each) is list for each in replies)
    return number, after, reward, done, as_json(flatten(replies)) if are_lists else reply


def settled(state: Any, after: Any, reward: Any, done: Any, reply: Any) -> tuple[Any, ...]:
    """What a rule gave, with nothing MISSING."""
    reward = reward if type(reward) in (int, float) else 0
    return otherwise(after, state), reward, done is True, otherwise(reply, "")

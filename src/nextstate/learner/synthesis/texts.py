"""A text as a template with holes, or as the items of a list written one after another."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from os.path import commonprefix
from typing import TYPE_CHECKING, Any

from nextstate.learner.synthesis.expressions import ARGUMENTS, Expr, const, value_of
from nextstate.learner.synthesis.operators import (
    MISSING,
    as_json,
    day_number,
    get,
    minute_number,
    size,
)
from nextstate.learner.synthesis.table import Column, Table, Target, spread

if TYPE_CHECKING:
    from nextstate.learner.synthesis.solver import Solver

_MOST_TEMPLATES = 8
_LONGEST = 4000
_NUMBER = r"(?<![\w.])-?[0-9]{1,18}(?:\.[0-9]{1,18})?(?![\w]|\.[0-9])|(?<=[A-Za-z_])[0-9]{1,18}\b"
_WORD = re.compile(r"\w+")

Wording = tuple[str, ...]
"""The fixed texts before, between and after a template's holes."""


def split_up(text: str, values: Sequence[str]) -> list[str]:
    """Fixed texts and holes in turn. A hole is one of some values, or else a number."""
    spans: list[tuple[int, int]] = []
    for value in sorted({v for v in values if v and v in text}, key=lambda v: (-len(v), v)):
        start = text.find(value)
        while start >= 0:
            end = start + len(value)
            is_whole = not (_joins(text, start) or _joins(text, end))
            if is_whole and all(end <= low or start >= high for low, high in spans):
                spans.append((start, end))
            start = text.find(value, end)
    for found in re.finditer(_NUMBER, text):
        if all(found.end() <= low or found.start() >= high for low, high in spans):
            spans.append(found.span())
    cuts = [0, *sorted(at for span in spans for at in span), len(text)]
    return [text[low:high] for low, high in zip(cuts, cuts[1:], strict=False)]


def _joins(text: str, at: int) -> bool:
    """Whether a place lies inside a word or a number."""
    inside = 0 < at < len(text) and text[at - 1].isalnum() and text[at].isalnum()
    return inside or bool(re.match(r"\d\.\d", text[max(at - 1, 0) : at + 2]))


def pieces_of(solver: "Solver", target: Target) -> dict[int, list[str]]:
    """Each text, split up by the values of its own row."""
    table = solver.table
    rows = spread(target, 40)
    for column in table.of_kind("list")[:40]:
        if column.expr == ("values", ARGUMENTS):
            continue
        gaps = Counter(_separator(target[row], column.values[row]) for row in rows)
        for gap, count in gaps.items():
            if gap and count > 1:
                table.add(("joined", column.expr, const(gap)), column.cost + 0.5)
    columns = [c for c in table.of_kind("text") if c.expr[0] != "kind_of"]
    table.work.spend(len(target) * (60 + len(columns)))
    return {
        row: split_up(text, [v for c in columns if type(v := c.values[row]) is str and v.strip()])
        for row, text in target.items()
        if len(text) <= _LONGEST
    }


def _separator(text: str, items: Any) -> str | None:
    """What stands between the items of a list, if a text has them all in a row."""
    if type(items) is list and len(items) > 1 and all(type(item) in (str, int) for item in items):
        one, other = (re.escape(str(item)) for item in items[:2])
        found = (
            re.search(rf"(?<!\w){one}(\W{{1,6}}){other}(?!\w)", text)
            if str(items[1]) in text
            else None
        )
        if found and found[1].join(map(str, items)) in text:
            return found[1]
    return None


def templates(solver: "Solver", target: Target, base: Expr | None) -> Iterator[Expr]:
    table = solver.table
    if not any(map(_WORD.search, spread(target.values(), 10))):
        return
    pieces = pieces_of(solver, target)
    left = set(pieces)
    groups: dict[Wording, list[int]] = defaultdict(list)
    for row, own in pieces.items():
        groups[tuple(own[::2])].append(row)
    for wording, rows in sorted(groups.items(), key=lambda pair: -len(pair[1]))[:_MOST_TEMPLATES]:
        is_value = wording == ("", "") and not re.fullmatch(_NUMBER, target[rows[0]])
        if left.isdisjoint(rows) or is_value or not _is_fixed(table, wording, rows, len(target)):
            continue
        holes = [
            _hole(solver, {r: pieces[r][at] for r in rows})
            for at in range(1, 2 * len(wording) - 1, 2)
        ]
        expr = _template(wording, holes)
        values = table.values(expr)
        left = {row for row in left if values[row] != target[row]}
        yield expr
    if len(left) > 1:
        yield from _framed(solver, {row: target[row] for row in sorted(left)})


def _is_fixed(table: Table, wording: Wording, rows: list[int], total: int) -> bool:
    """Whether a wording is the tool's own, and holds no name of one episode."""
    words = _WORD.findall(" ".join(wording))
    if len({table.episodes[row] for row in rows}) >= table.least_episodes:
        return True
    return (
        table.names.isdisjoint(words) and (len(words) > 1 or not words) and 3 * len(rows) >= total
    )


def _template(wording: Wording, holes: Sequence[Expr]) -> Expr:
    parts: list[Expr] = []
    fixed = wording[0]
    for hole, after in zip(holes, wording[1:], strict=True):
        if hole[0] == "const":
            fixed += f"{value_of(hole)}{after}"
        else:
            parts += [const(fixed), hole] if fixed else [hole]
            fixed = after
    if not parts:
        return const(fixed)
    return "text", *parts, *([const(fixed)] if fixed else [])


def _hole(solver: "Solver", target: Target) -> Expr:
    texts = list(target.values())
    is_text = any(
        all(c.values[r] == v for r, v in target.items()) for c in solver.table.of_kind("text")
    )
    if is_text or not all(re.fullmatch(r"-?[0-9]{1,18}(\.[0-9]+)?", text) for text in texts):
        return solver.solve(target).expr
    numbers = {row: float(text) if "." in text else int(text) for row, text in target.items()}
    fit = solver.solve(numbers)
    if not fit.right and len(set(texts)) == 1 and len(texts[0]) < 3:
        return const(texts[0])
    digits = {len(text.partition(".")[2]) for text in texts}
    if len(digits) == 1 and (places := digits.pop()) and fit.expr[0] != "const":
        return "decimals", fit.expr, const(places)
    if any(re.match(r"0[0-9]", text) for text in texts):
        return "padded", fit.expr, const(min(map(len, texts)))
    return fit.expr


def _framed(solver: "Solver", target: Target) -> Iterator[Expr]:
    """The words that the commonest texts begin and end with, around anything."""
    starts = Counter(text.split(" ", 1)[0] for text in target.values())
    [(first, count)] = starts.most_common(1)
    own = {row: text for row, text in target.items() if text.split(" ", 1)[0] == first}
    if len({solver.table.episodes[row] for row in own}) < max(2, solver.table.least_episodes):
        own = target
    texts = list(own.values())
    if len(set(texts)) < 2:
        return
    head = re.sub(r"\w+\Z", "", commonprefix(texts))
    tail = re.sub(r"\A\w+", "", commonprefix([text[len(head) :][::-1] for text in texts])[::-1])
    if (head or tail) and solver.table.names.isdisjoint(_WORD.findall(head + " " + tail)):
        middles = {row: text[len(head) : len(text) - len(tail)] for row, text in own.items()}
        yield _template((head, tail), [solver.solve(middles).expr])


def dates(solver: "Solver", target: Target, base: Expr | None) -> Iterator[Expr]:
    days = {row: day_number(text) for row, text in target.items() if len(text) == 10}
    if len(days) == len(target) and MISSING not in days.values():
        yield "date_of", solver.solve(days).expr
    minutes = {row: minute_number(text) for row, text in target.items() if 15 < len(text) < 33}
    if len(minutes) == len(target) and MISSING not in minutes.values():
        like = re.sub(r"[0-9]", "0", next(iter(target.values())))
        yield "time_of", solver.solve(minutes).expr, const(like)


def of_lists(solver: "Solver", target: Target, base: Expr | None) -> Iterator[Expr]:
    table = solver.table
    rows = spread((row for row, text in target.items() if 0 < len(text) <= _LONGEST), 30)
    if not rows:
        return
    for column in table.of_kind("list", "object"):
        for name, write in ("as_json", as_json), ("text", str):
            if 2 * sum(write(column.values[row]) == target[row] for row in rows[:6]) > len(
                rows[:6]
            ):
                yield name, column.expr
    for column in table.of_kind("text")[:20]:
        for old, new in (" ", "-"), (" ", "_"), (" ", ""):
            yield from _if_right(
                table, ("replaced", column.expr, const(old), const(new)), target, rows
            )
    for separator in "\n", ", ", "/", ",", " ":
        if sum(separator in target[row] for row in rows) > len(rows) / 6:
            lists = {row: text.split(separator) if text else [] for row, text in target.items()}
            if _are_known(table, lists, rows):
                yield "joined", solver.solve(lists).expr, const(separator)
                return
    yield from _written_items(solver, target, rows)


def _if_right(table: Table, expr: Expr, target: Target, rows: list[int]) -> Iterator[Expr]:
    if any(table.values(expr)[row] == target[row] != table.values(expr[1])[row] for row in rows):
        yield expr


def _are_known(table: Table, lists: Target, rows: list[int]) -> bool:
    """Whether some column holds most of the items of these lists."""
    total = sum(len(lists[row]) for row in rows)
    return any(
        sum(item in own for r in rows if type(own := c.values[r]) is list for item in lists[r])
        > 0.8 * total
        for c in table.of_kind("list")
    )


def _shown(item: Any) -> list[str]:
    """The texts and numbers in an item."""
    parts = item.values() if type(item) is dict else [item]
    return [str(part) for part in parts if type(part) in (str, int, float) and part != ""]


def _listed(text: str, items: Any, key: str | None) -> list[Any]:
    """The items that a text shows, or shows a field of, in the text's order."""
    found = []
    for item in items if type(items) is list else ():
        value = item if key is None else get(item, key)
        if type(value) in (str, int) and str(value) in text and value != "":
            if match := re.search(rf"(?<!\w){re.escape(str(value))}(?!\w)", text):
                found.append((match.start(), item))
    return [item for _, item in sorted(found, key=lambda pair: pair[0])]


def _written_items(solver: "Solver", target: Target, rows: list[int]) -> Iterator[Expr]:
    """A beginning, then each item by a template of its own with a separator, then an end."""

    def covered(source: tuple[Column, str | None]) -> int:
        column, key = source
        lists = {row: _listed(target[row], column.values[row], key) for row in rows}
        if not any(len(own) > 1 for own in lists.values()):
            return 0
        marks = {(row, str(get(item, key))) for row, own in lists.items() for item in own}
        shown = {(row, v) for row, own in lists.items() for item in own for v in _shown(item)}
        size = sum(len(value) for row, value in shown if value in target[row])
        return size - (sum(map(len, lists.values())) - len(marks) if key else 0)

    scores = {}
    for column in solver.table.of_kind("list")[:40]:
        solver.table.work.spend(5000)
        first = next((each[0] for each in column.present("list", 20) if each), None)
        for key in list(first)[:10] if type(first) is dict else [None]:
            scores[column, key] = covered((column, key))
    if not scores or 10 * max(scores.values()) < sum(len(target[row]) for row in rows):
        return
    source, key = max(scores, key=scores.__getitem__)
    lists = {row: _listed(text, source.values[row], key) for row, text in target.items()}
    whole = sum(len(own) == size(source.values[row]) for row, own in lists.items())
    if (
        whole > 0.9 * len(lists)
        and sum(own == source.values[row] for row, own in lists.items()) > whole / 2
    ):
        lists = {row: source.values[row] for row in lists}
    chosen = solver.solve(lists).expr
    values = solver.table.values(chosen)
    right = [row for row in target if lists[row] and values[row] == lists[row]]
    inner = solver.loop(chosen, right)
    if inner is None:
        return
    # An item's part runs from the first of its values to the last.
    parts: dict[int, str] = {}
    heads, tails, gaps = {}, {}, Counter[str]()
    end = 0
    for at, (row, item) in enumerate(
        zip(inner.table.origins, inner.table.values(inner.item), strict=True)
    ):
        text, is_first = target[row], row not in heads
        start = 0 if is_first else end
        spans = [(start, start)] if not _shown(item) else []
        for value, times in Counter(_shown(item)).items():
            found = islice(
                re.compile(rf"(?<!\w){re.escape(value)}(?!\w)").finditer(text, start), times
            )
            spans += (match.span() for match in found)
        spans = spans or [(start, start)]
        low, high = min(spans)[0], max(high for _, high in spans)
        if is_first:
            heads[row] = text[:low]
        else:
            gaps[text[end:low]] += 1
        parts[at], tails[row], end = text[low:high], text[high:], high
    if gaps:
        part = inner.solve(parts).expr
        written = chosen if part == inner.item else ("mapped", chosen, ("lambda", inner.item, part))
        middle = "joined", written, const(gaps.most_common(1)[0][0])
        yield _template(("",) * 4, [solver.solve(heads).expr, middle, solver.solve(tails).expr])

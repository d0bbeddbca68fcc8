"""A text as a template with holes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from nextstate.core.excerpts import shared_start
from nextstate.learner.synthesis.expressions import ARGUMENTS, Expr, const, value_of
from nextstate.learner.synthesis.table import Table, Target
from nextstate.learner.synthesis.values import spread
from nextstate.learner.synthesis.vocabulary import WORD
from nextstate.util.generic import grouped

if TYPE_CHECKING:
    from nextstate.learner.synthesis.solver import Solver

LONGEST_TEXT = 4000
_MOST_TEMPLATES = 8
_NUMBER = r"(?<![\w.])-?[0-9]{1,18}(?:\.[0-9]{1,18})?(?![\w]|\.[0-9])|(?<=[A-Za-z_])[0-9]{1,18}\b"

_Template = tuple[str, ...]
"""The fixed texts before, between and after the holes."""


def templates(solver: "Solver", target: Target, base: Expr | None) -> Iterator[Expr]:
    table = solver.table
    if not any(map(WORD.search, spread(target.values(), 10))):
        return
    pieces = split_texts(table, target)
    left = set(pieces)
    groups = grouped(pieces, lambda row: tuple(pieces[row][::2]))
    for template, rows in sorted(groups.items(), key=lambda pair: -len(pair[1]))[:_MOST_TEMPLATES]:
        is_column = template == ("", "") and not re.fullmatch(_NUMBER, target[rows[0]])
        if left.isdisjoint(rows) or is_column or not _is_general(table, template, rows, target):
            continue
        holes = zip(*(pieces[row][1::2] for row in rows), strict=True)
        expr = filled(template, [_hole(solver, dict(zip(rows, h, strict=True))) for h in holes])
        values = table.values(expr)
        left = {row for row in left if values[row] != target[row]}
        yield expr
    if len(left) > 1:
        yield from _with_common_ends(solver, {row: target[row] for row in sorted(left)})


def split_texts(table: Table, target: Target) -> dict[int, list[str]]:
    """Each text as fixed texts and holes in turn. A hole is a value of its row, or a number."""
    _add_joined_lists(table, target)
    columns = [column for column in table.of_kind("text") if column.operator != "kind_of"]
    table.work.spend(len(target) * (60 + len(columns)))
    return {
        row: _split(text, {v for c in columns if type(v := c.values[row]) is str and v.strip()})
        for row, text in target.items()
        if len(text) <= LONGEST_TEXT
    }


def _split(text: str, values: set[str]) -> list[str]:
    """Longer values come first, and then numbers."""
    spans: list[tuple[int, int]] = []

    def claim(start: int, end: int) -> None:
        if all(end <= low or start >= high for low, high in spans):
            spans.append((start, end))

    for value in sorted((v for v in values if v in text), key=lambda v: (-len(v), v)):
        start = text.find(value)
        while start >= 0:
            end = start + len(value)
            if not (_is_inside_word(text, start) or _is_inside_word(text, end)):
                claim(start, end)
            start = text.find(value, end)
    for number in re.finditer(_NUMBER, text):
        claim(*number.span())
    cuts = [0, *sorted(at for span in spans for at in span), len(text)]
    return [text[low:high] for low, high in pairwise(cuts)]


def _is_inside_word(text: str, at: int) -> bool:
    """Or just before the point of a number."""
    inside = 0 < at < len(text) and text[at - 1 : at + 1].isalnum()
    return inside or bool(re.match(r"\d\.\d", text[max(at - 1, 0) : at + 2]))


def _add_joined_lists(table: Table, target: Target) -> None:
    """Make a column of each list that several texts spell out, so that it is one hole."""
    rows = spread(target, 40)
    for column in table.of_kind("list")[:40]:
        if column.expr != ("values", ARGUMENTS):
            separators = Counter(_separator(target[row], column.items(row)) for row in rows)
            for separator, count in separators.items():
                if separator and count > 1:
                    table.add(("joined", column.expr, const(separator)), column.cost + 0.5)


def _separator(text: str, items: list[Any]) -> str | None:
    """What stands between the items of a list, if a text has them all in a row."""
    if len(items) < 2 or not set(map(type, items)) <= {str, int} or str(items[1]) not in text:
        return None
    one, other = (re.escape(str(item)) for item in items[:2])
    found = re.search(rf"(?<!\w){one}(\W{{1,6}}){other}(?!\w)", text)
    return found[1] if found and found[1].join(map(str, items)) in text else None


def _is_general(table: Table, template: _Template, rows: list[int], target: Target) -> bool:
    """Whether a template is the tool's own, and holds no name of one episode."""
    if len({table.episodes[row] for row in rows}) >= table.least_episodes:
        may_be_data = not table.vocabulary.has_state and 3 * len(rows) < len(target)
        return not (
            may_be_data or table.may_be_private(" ".join(template), len(rows) < len(target))
        )
    words, is_common = WORD.findall(" ".join(template)), 3 * len(rows) >= len(target)
    return is_common and len(words) != 1 and table.vocabulary.names.isdisjoint(words)


def filled(template: _Template, holes: Sequence[Expr]) -> Expr:
    """Holes that are constants become a part of the fixed text."""
    parts: list[Expr] = []
    fixed = template[0]
    for hole, after in zip(holes, template[1:], strict=True):
        if hole[0] == "const":
            fixed += f"{value_of(hole)}{after}"
        else:
            parts += [const(fixed), hole] if fixed else [hole]
            fixed = after
    if not parts:
        return const(fixed)
    return ("text", *parts, const(fixed)) if fixed else ("text", *parts)


def _hole(solver: "Solver", target: Target) -> Expr:
    """A text, or a number that is written with some decimals or leading zeros."""
    texts, columns = list(target.values()), solver.table.of_kind("text")
    is_column = any(all(c.values[row] == text for row, text in target.items()) for c in columns)
    if is_column or not all(re.fullmatch(r"-?[0-9]{1,18}(\.[0-9]+)?", text) for text in texts):
        return solver.solve(target).expr
    fit = solver.solve({r: float(text) if "." in text else int(text) for r, text in target.items()})
    if not fit.right and len(set(texts)) == 1 and len(texts[0]) < 3:
        return const(texts[0])
    decimals = {len(text.partition(".")[2]) for text in texts}
    if len(decimals) == 1 and 0 not in decimals and fit.expr[0] != "const":
        return "decimals", fit.expr, const(decimals.pop())
    if any(re.match(r"0[0-9]", text) for text in texts):
        return "padded", fit.expr, const(min(map(len, texts)))
    return fit.expr


def _with_common_ends(solver: "Solver", target: Target) -> Iterator[Expr]:
    """The words that the commonest texts begin and end with, around one hole."""
    table = solver.table
    rows = max(grouped(target, lambda row: target[row].split(" ", 1)[0]).values(), key=len)
    if len({table.episodes[row] for row in rows}) >= max(2, table.least_episodes):
        target = {row: target[row] for row in rows}
    texts = set(target.values())
    if len(texts) < 2:
        return
    head = re.sub(r"\w+\Z", "", _common_start(texts))
    tail = re.sub(r"\A\w+", "", _common_start({text[len(head) :][::-1] for text in texts})[::-1])
    if (head or tail) and table.vocabulary.names.isdisjoint(WORD.findall(f"{head} {tail}")):
        middles = {row: text[len(head) : len(text) - len(tail)] for row, text in target.items()}
        yield filled((head, tail), [solver.solve(middles).expr])


def _common_start(texts: set[str]) -> str:
    return min(texts)[: shared_start(min(texts), max(texts))]

"""A text as a value in some layout: a date, JSON, an outline such as YAML's, or a table."""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from typing import TYPE_CHECKING, Any

from nextstate.core.json_values import nested_texts
from nextstate.learner.synthesis import operators
from nextstate.learner.synthesis.expressions import Expr, const
from nextstate.learner.synthesis.operators import MISSING, as_outline, as_table
from nextstate.learner.synthesis.table import Target
from nextstate.learner.synthesis.values import spread

if TYPE_CHECKING:
    from nextstate.learner.synthesis.solver import Solver

_LONGEST = 20_000
_LEAST_SHARE = 0.7
"""The share of the texts that must have a layout."""
_MOST_LEVELS = 20
_ENTRY = re.compile(r"([\w -]{1,40}):(?: (.*))?")
_LITERAL = re.compile(r"true|false|null|\[\]|\{\}|-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]{1,17})?")
_TABLE_RULE = r"(?<![-:| ])[-: ]*+\|(?=[-:| ]*?--)[-:| ]*+(?<=\|)(?:\n|\Z)"
_TABLE = re.compile(rf"(.*?{_TABLE_RULE})((?:\|[^\n]*\|(?:\n|\Z))*)(.*)", re.DOTALL)

_Scalar = Callable[[str], Any]


def dates(solver: "Solver", target: Target, base: Expr | None) -> Iterator[Expr]:
    days = {row: operators.day_number(text) for row, text in target.items() if len(text) == 10}
    if len(days) == len(target) and MISSING not in days.values():
        yield "date_of", solver.solve(days).expr
    minutes = {r: operators.minute_number(t) for r, t in target.items() if 15 < len(t) < 33}
    if len(minutes) == len(target) and MISSING not in minutes.values():
        form = re.sub(r"[0-9]", "0", next(iter(target.values())))
        yield "time_of", solver.solve(minutes).expr, const(form)


def laid_out(solver: "Solver", target: Target, base: Expr | None) -> Iterator[Expr]:
    sample = spread(target.values(), 20)
    if any(len(text) > _LONGEST for text in sample):
        return
    if _mostly(sample, lambda text: text[:1] in ("{", "[")):
        yield from _json(solver, target)
    if _mostly(sample, lambda text: bool(_TABLE.fullmatch(text))):
        yield from _tables(solver, target)
    elif any("- " in text and "\n" in text for text in sample):
        yield from _outlines(solver, target)


def _mostly(texts: list[str], holds: Callable[[str], bool]) -> bool:
    return sum(map(holds, texts)) >= _LEAST_SHARE * len(texts)


def _json(solver: "Solver", target: Target) -> Iterator[Expr]:
    values = {row: v for row, text in target.items() if (v := operators.decoded(text)) != text}
    if len(values) >= _LEAST_SHARE * len(target):
        yield "as_json", solver.solve(values).expr


def _scalar_reader(solver: "Solver", row: int) -> _Scalar:
    """Digits are read as a number, unless the row has them as a text, such as an id."""

    @cache
    def texts() -> set[str]:
        return nested_texts([values[row] for values in solver.table.bound.values()])

    def read(text: str) -> Any:
        if len(text) > 1 and text[0] == text[-1] == "'":
            return text[1:-1].replace("''", "'")
        if _LITERAL.fullmatch(text) and not (text.isdecimal() and text in texts()):
            value = json.loads(text)
            return value if json.dumps(value) == text else text
        return text

    return read


def _tables(solver: "Solver", target: Target) -> Iterator[Expr]:
    """In Markdown, with any text before and after."""
    heads, bodies, tails = {}, {}, {}
    for row, text in target.items():
        if found := _TABLE.fullmatch(text):
            read = _scalar_reader(solver, row)
            lines = found[2].splitlines()
            cells = [[read(cell.strip()) for cell in line[1:-1].split("|")] for line in lines]
            if as_table(cells).split() == found[2].split():
                heads[row], bodies[row], tails[row] = found[1], cells, found[3]
    if bodies:
        body = "as_table", solver.solve(bodies).expr
        yield "text", solver.solve(heads).expr, body, solver.solve(tails).expr


def _outlines(solver: "Solver", target: Target) -> Iterator[Expr]:
    values = {row: _outline(text, _scalar_reader(solver, row)) for row, text in target.items()}
    values = {row: value for row, value in values.items() if value is not MISSING}

    def reproduced(style: tuple[bool, bool]) -> Target:
        return {
            row: value
            for row, value in values.items()
            if as_outline(value, *style).split() == target[row].split()
        }

    def score(style: tuple[bool, bool]) -> tuple[int, int]:
        same = sum(as_outline(value, *style) == target[row] for row, value in values.items())
        return len(reproduced(style)), same

    style = max(product((True, False), (False, True)), key=score)
    if len(kept := reproduced(style)) >= _LEAST_SHARE * len(target):
        yield "as_outline", solver.solve(kept).expr, *map(const, style)


def _outline_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line after its indentation. The dash of an item is a line of its own."""
    for line in filter(str.strip, text.splitlines()):
        rest = line.lstrip()
        depth = len(line) - len(rest)
        while rest.startswith("- "):
            yield depth, "-"
            depth, rest = depth + 2, rest[2:]
        yield depth, rest.rstrip()


def _outline(text: str, read: _Scalar) -> Any:
    """The value of lines of `key: value` and `- item`, which nest by indentation."""
    lines = list(_outline_lines(text))[::-1]  # A stack, with the next line on top.

    def below(depth: int) -> Iterator[str]:
        while lines and lines[-1][0] > depth:
            yield lines.pop()[1]

    def block(level: int) -> Any:
        depth, first = lines[-1]
        if first == "-" and level < _MOST_LEVELS:
            items = []
            while len(lines) > 1 and lines[-1] == (depth, "-"):
                lines.pop()
                items.append(block(level + 1))
            return items
        entries = {}
        while lines and level < _MOST_LEVELS and lines[-1][0] == depth:
            if not (entry := _ENTRY.fullmatch(lines[-1][1])):
                break
            lines.pop()
            if entry[2] is None and lines and (lines[-1][0] > depth or lines[-1] == (depth, "-")):
                entries[entry[1]] = block(level + 1)
            else:
                entries[entry[1]] = read(" ".join([entry[2] or "", *below(depth)]))
        return entries or read(" ".join(below(depth - 1)))

    value = block(0) if lines else MISSING
    return MISSING if lines or type(value) not in (list, dict) else value

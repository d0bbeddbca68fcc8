"""Boards: the cells that a move is about, and what lies around them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations, product
from typing import TYPE_CHECKING, Any

from nextstate.learner.synthesis.expressions import (
    AFTER,
    STATE,
    Expr,
    compiled,
    const,
    substituted,
    value_of,
)
from nextstate.learner.synthesis.operators import MISSING, board_rows, cells, get, symbols
from nextstate.learner.synthesis.table import Table, spread

if TYPE_CHECKING:
    from nextstate.learner.synthesis.solver import Solver

_MOST_SYMBOLS = 8
_MOST_ANCHORS = 3
_NEAR = [(r, c) for r, c in product(range(-2, 3), repeat=2) if abs(r) == abs(c) or not r * c]

_Proposal = tuple[Expr, float]


def _is_symbol(value: object) -> bool:
    return type(value) in (str, int, bool, type(None))


def _widths(values: Sequence[Any]) -> list[int]:
    """0 for rows of one length, or the likely widths of a flat list. None if it is no board."""
    if not values or not all(values):
        return []
    grids = [
        value.split("\n") if type(value) is str and "\n" in value else value for value in values
    ]
    if all(
        type(g) is list and len(g) > 1 and all(type(row) in (list, str) for row in g) for g in grids
    ):
        lengths = [{len(row) for row in grid if row or type(row) is list} for grid in grids]
        if all(len(own) == 1 and min(own) > 1 for own in lengths):
            is_plain = all(map(_is_symbol, symbols(grids[0], 0)))
            is_words = (
                type(grids[0][0]) is str and len({s for g in grids for s in symbols(g, 0)}) > 14
            )
            is_spaced = all(
                type(row) is str and row[1::2].isspace() for grid in grids for row in grid if row
            )
            return [-1 if is_spaced else 0] if is_plain and not is_words else []
    size = len(values[0])
    if size < 7 or any(len(value) != size or not all(map(_is_symbol, value)) for value in values):
        return []
    if type(values[0]) is str and len(set("".join(values))) > min(_MOST_SYMBOLS, size // 2):
        return []
    return [
        w for w in range(3, size // 3 + 1) if size % w == 0 and w <= 2 * size // w <= 4 * w
    ] or [size]


class Boards(dict[Expr, int]):
    """The width of each part of the state that is a board."""

    def __init__(self) -> None:
        super().__init__()
        self._anchors: dict[Expr, list[Expr]] = {}
        self._symbols: dict[Expr, list[Any]] = {}

    def find(self, table: Table, next_states: Sequence[Any]) -> Iterator[_Proposal]:
        """Note the boards among a table's columns, and propose the columns that they add."""
        rows = spread(range(table.size), 150)
        for column in table.of_kind("list", "text"):
            path = state_path(column.expr)
            values = [column.values[row] for row in rows]
            if path is None or any(type(v) not in (list, str) for v in values):
                continue
            if any(column.expr[:2] == ("get", board) for board in self) or not (
                widths := _widths(values)
            ):
                continue
            counts = Counter((type(s), s) for value in values for s in symbols(value, widths[0]))
            common = [symbol for (_, symbol), _ in counts.most_common()]
            self._symbols[column.expr] = (
                common if len(common) <= _MOST_SYMBOLS else [s for s in common if not s]
            )
            after = [get(state, path) for state in next_states]
            choices = [(*self._best_anchors(table, column.expr, w, after, rows), w) for w in widths]
            _, self._anchors[column.expr], self[column.expr] = max(choices, key=lambda c: c[0])
            yield from self._of_board(column.expr, column.expr, table)
            for anchor in self._anchors[column.expr]:
                yield from self._of_anchor(column.expr, anchor, table)
            for one, other in combinations(self._anchors[column.expr], 2):
                middle = "midway", one, other
                yield from ((middle, 1.5), (("get", column.expr, middle), 1.5))
                yield from (
                    (("minus", (part, one), (part, other)), 1.5) for part in ("row_of", "column_of")
                )

    def _candidates(self, table: Table, board: Expr, width: int) -> Iterator[tuple[Expr, float]]:
        """Cells that the action or the state may name."""
        size, flat = const(width), table.values(board)[0]
        height = len(flat) // width if width > 0 else len(board_rows(flat, width))
        numbers = [
            c
            for c in table.of_kind("number")
            if c.expr[0] in ("get", "var", "letter")
            and all(type(v) is int and -3 < v < 1000 for v in c.present("number"))
            if not (c.expr[0] == "get" and c.expr[1] == board)
        ][:10]
        shifts = {
            c: [c.expr, ("minus", c.expr, const(1)), ("minus", const(height), c.expr)]
            for c in numbers
        }
        for one, other in permutations(numbers, 2):
            if one.is_about_call == other.is_about_call:
                for (i, row), (j, column) in product(
                    enumerate(shifts[one]), enumerate(shifts[other][:2])
                ):
                    yield ("cell", row, column, size), 0.01 * (i + j + (one.cost > other.cost))
        across = len(cells(flat, width)) // height
        free = const(self._symbols[board][0] if self._symbols[board] else None)
        for column in (c for c in numbers if c.is_about_call or width > 0):
            for index in shifts[column][:2]:
                yield (
                    (
                        "cell",
                        ("quotient", index, const(across)),
                        ("modulo", index, const(across)),
                        size,
                    ),
                    0,
                )
                for edge, step in (height, -1), (-1, 1):
                    line = "ray", board, ("cell", const(edge), index, size), const(step), const(0)
                    yield ("first_free", board, line, free), 0.02
        rare = self._symbols[board]
        for group in (*combinations(rare, 1), *combinations(rare, 2)):
            sample = table.values(board)[:: table.size // 40 + 1]
            if all(sum(map(symbols(each, width).count, group)) == 1 for each in sample):
                yield ("cell_with", board, size, const(group)), 0.01 * len(group)

    def _best_anchors(
        self, table: Table, board: Expr, width: int, after: list[Any], rows: list[int]
    ) -> tuple[float, list[Expr]]:
        """The cells that change most often, or on a fixed board those that are always on it."""
        old = table.values(board)
        changed = {
            r: {c for c in cells(old[r], width) if get(old[r], c) != get(after[r], c)} for r in rows
        }
        moved = [row for row in rows if changed[row]]
        scored = []
        for expr, odd in self._candidates(table, board, width):
            function = compiled(expr, list(table.bound))
            places = {r: function(*table.row(r)) for r in (moved or rows)[:60]}
            if moved:
                hits = sum(at in changed[row] for row, at in places.items())
            else:
                hits = sum(get(old[row], at) is not MISSING for row, at in places.items())
                hits = hits if len(set(places.values())) > 1 else 0
            scored.append((hits / len(places) - odd, expr, tuple(places.values())))
        scored.sort(key=lambda entry: -entry[0])
        best = scored[0][0] if scored else 0
        kept: dict[tuple[Any, ...], Expr] = {}
        for score, expr, own in scored:
            if score > max(0.5, best - 0.1) and len(kept) < _MOST_ANCHORS:
                kept.setdefault(own, expr)
        return best, list(kept.values())

    def _of_board(self, board: Expr, now: Expr, table: Table) -> Iterator[_Proposal]:
        width = const(self[board])
        everything = "symbols", now, width
        movers = [
            c.expr
            for c in table.of_kind("text", "number")
            if state_path(c.expr) and c.expr[1] == STATE
        ]
        held = [e for e in movers if set(table.values(e)) <= {*self._symbols[board]}]
        for piece in (*map(const, self._symbols[board]), *held):
            yield ("count", everything, piece), 1
            yield ("longest_line", now, width, piece), 1
        for anchor in self._anchors[board][:1] if now != board else ():
            yield ("longest_line", now, width, ("get", now, anchor)), 1

    def _of_anchor(self, board: Expr, anchor: Expr, table: Table) -> Iterator[_Proposal]:
        yield from ((("row_of", anchor), 1.2), (("column_of", anchor), 1.2))
        yield from _near(board, anchor, _NEAR)
        pieces = self._symbols[board]
        yield from _neighbours(board, anchor, pieces, 2)
        for own in pieces[1:3] if len(pieces) <= 4 else ():
            yield ("enclosed", board, anchor, const(own), const(pieces[0])), 1.5
        side = len(cells(table.values(board)[0], self[board])) ** 0.25
        boxes = [(int(side), int(side))] if side.is_integer() else []
        for height, width in (1, 1000), (1000, 1), *boxes:
            group = "same_group", board, anchor, const(height), const(width)
            yield from ((group, 3), (("read", board, group), 2))

    def after(self, table: Table) -> Iterator[_Proposal]:
        """The columns of the boards once a move is made."""
        for board in self:
            now = substituted(board, STATE, AFTER)
            yield from self._of_board(board, now, table)
            for anchor in self._anchors[board]:
                yield ("get", now, substituted(anchor, STATE, AFTER)), 1

    def around(self, inner: "Solver", board: Expr, width: int) -> Iterator[_Proposal]:
        """The columns of a rule that all cells share."""
        at = inner.item
        yield from _near(board, at, [(r, c) for r, c in _NEAR if max(abs(r), abs(c)) <= 1])
        for each in self:
            yield ("get", each, at), 0.5
            yield from _neighbours(each, at, self._symbols[each], 1)
        for part in "row_of", "column_of":
            yield (part, at), 1.5
            yield from (
                (("minus", (part, at), (part, anchor)), 1) for anchor in self._anchors[board]
            )


def _near(board: Expr, at: Expr, offsets: Sequence[tuple[int, int]]) -> Iterator[_Proposal]:
    for rows, columns in offsets:
        place = ("shifted", at, const(rows), const(columns)) if rows or columns else at
        cost = 0.5 + 0.3 * (abs(rows) + abs(columns))
        yield from ((place, cost), (("get", board, place), cost))


def _neighbours(board: Expr, at: Expr, pieces: list[Any], cost: float) -> Iterator[_Proposal]:
    for diagonal, piece in product((False, True), pieces[:4]):
        yield ("count", ("read", board, ("neighbours", at, const(diagonal))), const(piece)), cost


def state_path(expr: Expr) -> list[Any] | None:
    """The keys of a fixed part of the state."""
    if expr == STATE:
        return []
    if expr[0] == "get" and expr[2][0] == "const" and (above := state_path(expr[1])) is not None:
        return [*above, value_of(expr[2])]
    return None

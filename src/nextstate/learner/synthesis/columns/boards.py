"""Proposals for boards: the cells that a move is about, and what lies around them.

A board's width is as in `operators`: 0 for a list of rows, and -1 if cells stand a space apart.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations, product
from typing import Any

from nextstate.learner.synthesis.columns.shapes import state_path
from nextstate.learner.synthesis.expressions import AFTER, STATE, Expr, const, substituted
from nextstate.learner.synthesis.operators import MISSING, board_rows, cells, flatten, get, symbols
from nextstate.learner.synthesis.table import Board, Column, Proposal, Table
from nextstate.learner.synthesis.values import spread

_MOST_SYMBOLS, _MOST_LETTERS = 8, 14
_MOST_ANCHORS = 3
_FEWEST_CELLS, _LONGEST_SIDE = 7, 1000
_NEAR = [(r, c) for r, c in product(range(-2, 3), repeat=2) if abs(r) == abs(c) or not r * c]
_ADJACENT = list(product(range(-1, 2), repeat=2))


def find_boards(table: Table, next_states: Sequence[Any]) -> None:
    """Fill `table.boards` with the parts of the state that are boards."""
    rows = spread(range(table.size), 150)
    for column in table.of_kind("list", "text"):
        path, values = state_path(column.expr), [column.values[row] for row in rows]
        is_row_of_board = column.operator == "get" and column.expr[1] in table.boards
        if path is None or is_row_of_board or not (widths := _widths(values)):
            continue
        after = {row: get(next_states[row], path) for row in rows}
        pieces = _common_symbols(values, widths[0])
        choices = (_with_anchors(table, column, Board(w, pieces, []), after) for w in widths)
        _, table.boards[column.expr] = max(choices, key=lambda choice: choice[0])


def _widths(values: Sequence[Any]) -> list[int]:
    """The widths that some values may have as boards. There is none if they are no boards."""
    if not all(value and type(value) in (list, str) for value in values):
        return []
    grids = [v.split("\n") if type(v) is str and "\n" in v else v for v in values]
    if not all(map(_is_rectangle, grids)):
        return _flat_widths(values)
    held = [symbol for grid in grids for symbol in symbols(grid, 0)]
    are_texts = type(grids[0][0]) is str
    if not all(map(_is_symbol, held)) or (are_texts and len(set(held)) > _MOST_LETTERS):
        return []
    is_spaced = all(type(row) is str and row[1::2].isspace() for g in grids for row in g if row)
    return [-1 if is_spaced else 0]


def _is_rectangle(grid: Any) -> bool:
    if type(grid) is not list or len(grid) < 2 or any(type(row) not in (list, str) for row in grid):
        return False
    lengths = {len(row) for row in grid if row != ""}
    return len(lengths) == 1 and min(lengths) > 1


def _flat_widths(values: Sequence[Any]) -> list[int]:
    """Those that make a board at most twice as wide as high or the reverse, or else one row."""
    size = len(values[0])
    if size < _FEWEST_CELLS or any(len(v) != size or not all(map(_is_symbol, v)) for v in values):
        return []
    if type(values[0]) is str and len(set(flatten(values))) > min(_MOST_SYMBOLS, size // 2):
        return []
    divisors = (width for width in range(3, size // 3 + 1) if size % width == 0)
    return [width for width in divisors if width <= 2 * size // width <= 4 * width] or [size]


def _is_symbol(value: object) -> bool:
    return type(value) in (str, int, bool, type(None))


def _common_symbols(values: Sequence[Any], width: int) -> list[Any]:
    """The commonest first. Of many, only those that may stand for an empty cell."""
    counts = Counter((type(s), s) for value in values for s in symbols(value, width))
    common = [symbol for (_, symbol), _ in counts.most_common()]
    return common if len(common) <= _MOST_SYMBOLS else [symbol for symbol in common if not symbol]


def changed_cells(old: Any, new: Any, among: Any) -> set[Any]:
    return {at for at in among or () if get(old, at) != get(new, at)}


def _with_anchors(
    table: Table, column: Column, board: Board, after: dict[int, Any]
) -> tuple[float, Board]:
    """Anchors are the cells that change most often, or on a fixed board those that are on it."""
    old = column.values
    changed = {
        r: changed_cells(old[r], new, cells(old[r], board.width)) for r, new in after.items()
    }
    moved = [row for row in after if changed[row]]
    rows = (moved or list(after))[:60]
    scored = []
    for expr, penalty in _possible_anchors(table, column, board):
        places = dict(zip(rows, table.evaluate_on(expr, rows), strict=True))
        if moved:
            hits = sum(at in changed[row] for row, at in places.items())
        elif len(set(places.values())) > 1:
            hits = sum(get(old[row], at) is not MISSING for row, at in places.items())
        else:
            hits = 0
        scored.append((hits / len(rows) - penalty, expr, tuple(places.values())))
    scored.sort(key=lambda entry: -entry[0])
    best = scored[0][0] if scored else 0
    distinct: dict[tuple[Any, ...], Expr] = {}
    for score, expr, own in scored:
        if score > max(0.5, best - 0.1):
            distinct.setdefault(own, expr)
    return best, board._replace(anchors=list(distinct.values())[:_MOST_ANCHORS])


def _possible_anchors(table: Table, column: Column, board: Board) -> Iterator[Proposal]:
    """Cells that two coordinates name, or one number does, or that hold a unique piece."""
    first, width = column.values[0], const(board.width)
    height = len(first) // board.width if board.width > 0 else len(board_rows(first, board.width))
    across = const(len(cells(first, board.width)) // height)
    free = const(board.symbols[0] if board.symbols else None)
    numbers = [c for c in table.of_kind("number") if _may_be_coordinate(c, column.expr)][:10]
    # A coordinate may count from 0 or from 1, and a row also from the bottom.
    counted = {number: [number.expr, ("minus", number.expr, const(1))] for number in numbers}
    for one, other in permutations(numbers, 2):
        if one.is_about_call == other.is_about_call:
            rows = [*counted[one], ("minus", const(height), one.expr)]
            for (i, row), (j, index) in product(enumerate(rows), enumerate(counted[other])):
                yield ("cell", row, index, width), 0.01 * (i + j + (one.cost > other.cost))
    for index in (e for c in numbers if c.is_about_call or board.width > 0 for e in counted[c]):
        yield ("cell", ("quotient", index, across), ("modulo", index, across), width), 0
        for edge, step in (height, -1), (-1, 1):  # Where a piece that is dropped in comes to rest.
            line = "ray", column.expr, ("cell", const(edge), index, width), const(step), const(0)
            yield ("first_free", column.expr, line, free), 0.02
    sample = [symbols(each, board.width) or [] for each in column.values[:: table.size // 40 + 1]]
    for group in (*combinations(board.symbols, 1), *combinations(board.symbols, 2)):
        if all(sum(map(each.count, group)) == 1 for each in sample):
            yield ("cell_with", column.expr, width, const(group)), 0.01 * len(group)


def _may_be_coordinate(column: Column, board: Expr) -> bool:
    if column.operator not in ("get", "var", "letter") or column.expr[:2] == ("get", board):
        return False
    return all(type(v) is int and -3 < v < _LONGEST_SIDE for v in column.sample("number"))


def before_move(table: Table) -> Iterator[Proposal]:
    for expr, board in table.boards.items():
        yield from _counts_and_lines(table, expr, board)
        for anchor in board.anchors:
            yield from _around_anchor(table, expr, anchor)
        for one, other in combinations(board.anchors, 2):
            middle = "midway", one, other
            yield from ((middle, 1.5), (("get", expr, middle), 1.5))
            for axis in "row_of", "column_of":
                yield ("minus", (axis, one), (axis, other)), 1.5


def after_move(table: Table) -> Iterator[Proposal]:
    for before, board in table.boards.items():
        expr = substituted(before, STATE, AFTER)
        yield from _counts_and_lines(table, expr, board)
        if board.anchors:
            yield ("longest_line", expr, const(board.width), ("get", expr, board.anchors[0])), 1
        yield from ((("get", expr, substituted(at, STATE, AFTER)), 1) for at in board.anchors)


def around_cell(table: Table, expr: Expr, at: Expr) -> Iterator[Proposal]:
    """For a loop over all cells of a board, whose variable is `at`."""
    yield from _at_offsets(expr, at, _ADJACENT)
    for each, board in table.boards.items():
        yield ("get", each, at), 0.5
        yield from _neighbour_counts(each, at, board.symbols, 1)
    for axis in "row_of", "column_of":
        yield (axis, at), 1.5
        for anchor in table.boards[expr].anchors:
            yield ("minus", (axis, at), (axis, anchor)), 1


def _counts_and_lines(table: Table, expr: Expr, board: Board) -> Iterator[Proposal]:
    """For each symbol, and each field of the state that holds one, as whose turn it is."""
    fields = [c for c in table.of_kind("text", "number") if len(state_path(c.expr) or ()) == 1]
    players = [c.expr for c in fields if all(value in board.symbols for value in c.values)]
    for piece in (*map(const, board.symbols), *players):
        yield ("count", ("symbols", expr, const(board.width)), piece), 1
        yield ("longest_line", expr, const(board.width), piece), 1


def _around_anchor(table: Table, expr: Expr, anchor: Expr) -> Iterator[Proposal]:
    width, pieces, _ = table.boards[expr]
    yield from ((("row_of", anchor), 1.2), (("column_of", anchor), 1.2))
    yield from _at_offsets(expr, anchor, _NEAR)
    yield from _neighbour_counts(expr, anchor, pieces, 2)
    if len(pieces) <= 4:
        for own in pieces[1:3]:
            yield ("enclosed", expr, anchor, const(own), const(pieces[0])), 1.5
    side = len(cells(table.values(expr)[0], width)) ** 0.25  # Of a box, as in sudoku.
    boxes = [(int(side), int(side))] if side.is_integer() else []
    for size in (1, _LONGEST_SIDE), (_LONGEST_SIDE, 1), *boxes:
        group = "same_group", expr, anchor, *map(const, size)
        yield from ((group, 3), (("read", expr, group), 2))


def _at_offsets(board: Expr, at: Expr, offsets: Sequence[tuple[int, ...]]) -> Iterator[Proposal]:
    for rows, columns in offsets:
        place = ("shifted", at, const(rows), const(columns)) if rows or columns else at
        cost = 0.5 + 0.3 * (abs(rows) + abs(columns))
        yield from ((place, cost), (("get", board, place), cost))


def _neighbour_counts(board: Expr, at: Expr, pieces: list[Any], cost: float) -> Iterator[Proposal]:
    for diagonal, piece in product((False, True), pieces[:4]):
        yield ("count", ("read", board, ("neighbours", at, const(diagonal))), const(piece)), cost

"""Joining the code blocks of a reply into one program. The code is parsed here, and never run."""

import ast
import symtable
import warnings
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

_DEFINITIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef


class _Statement(NamedTuple):
    """A statement at the top level of a block, and the global names that it touches."""

    text: str
    kind: Literal["definition", "import", "other"]
    binds: set[str]
    changes: set[str]
    reads_at_once: set[str]
    reads: set[str]


def joined(earlier: Sequence[str], main: str, later: Sequence[str]) -> str:
    """The block that defines `step`, with what it needs from the blocks before and after it.

    The rest of those is left out: drafts, tests and examples of use.
    """
    if not (earlier or later) or not (own := _statements(main)):
        return main
    before = [each for block in earlier for each in _statements(block)]
    after = [each for block in later for each in _statements(block)]
    needed = _needed(own, before, after)
    if not needed:
        return main
    first = [each.text for each in before if each in needed]
    last = []
    waiting = {name for each in own for name in each.binds}
    for each in after:
        if each not in needed:
            continue
        if each.kind == "import":
            waiting -= each.binds
        if (each.binds | each.reads_at_once) & waiting:
            last.append(each.text)
            waiting |= each.binds
        else:
            first.append(each.text)
            if each.changes & waiting:  # It can be defined early, but not yet called.
                waiting |= each.binds
    futures = [each.text for each in own if each.text.startswith("from __future__ ")]
    for line in futures:  # They must open the file.
        main = main.replace(line, "", 1)
    return "\n\n".join([*futures, *first, main.strip("\n"), *last])


def _needed(
    own: list[_Statement], before: list[_Statement], after: list[_Statement]
) -> list[_Statement]:
    """The statements that make or fill what the program lacks, or amend what it has."""
    imported = {n for each in own + before + after if each.kind == "import" for n in each.binds}
    bound = {name for each in own for name in each.binds}
    lacking = {name for each in own for name in each.reads} - bound

    def is_wanted(each: _Statement, is_later: bool) -> bool:
        if "step" in each.binds | each.reads_at_once:
            return False
        changes = each.changes - imported
        if (each.binds | changes) & (bound - imported):
            if is_later:  # A new value for a name is an example, and a new function a correction.
                return each.kind == "definition" or not each.binds & bound
            return bool(each.binds & lacking)
        return bool((each.binds | changes) & lacking)

    others = [(each, False) for each in before] + [(each, True) for each in after]
    needed: list[_Statement] = []
    while more := [s for s, is_later in others if s not in needed and is_wanted(s, is_later)]:
        needed += more
        lacking.update(name for each in more for name in each.reads | each.binds)
    return needed


def _statements(block: str) -> list[_Statement]:
    """A block that is not Python has none."""
    lines = block.split("\n")
    try:
        with warnings.catch_warnings(action="ignore"):
            return [_statement(node, lines) for node in ast.parse(block).body]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _statement(node: ast.stmt, lines: list[str]) -> _Statement:
    decorators = node.decorator_list if isinstance(node, _DEFINITIONS) else []
    start = decorators[0].lineno if decorators else node.lineno
    text = "\n".join(lines[start - 1 : node.end_lineno])
    table = symtable.symtable(text, "<reply>", "exec")
    symbols = table.get_symbols()
    binds = {each.get_name() for each in symbols if each.is_assigned() or each.is_imported()}
    reads = set(_globals_read(table))
    if isinstance(node, _DEFINITIONS):
        at_once = {each.get_name() for each in symbols if each.is_referenced()}
        # A decorator may enter the function in a table, through which alone it is called.
        changes = {name for each in decorators for name in _root(each)}
        if "step" not in reads:
            changes |= reads & {name for each in ast.walk(node) for name in _changed(each)}
        return _Statement(text, "definition", binds, changes, at_once, reads)
    if isinstance(node, ast.Import | ast.ImportFrom):
        return _Statement(text, "import", binds, set(), reads, reads)
    changes = {name for each in ast.walk(node) for name in _changed(each)}
    return _Statement(text, "other", binds, changes, reads, reads)


def _globals_read(table: symtable.SymbolTable) -> Iterator[str]:
    for symbol in table.get_symbols():
        if symbol.is_referenced() and symbol.is_global():
            yield symbol.get_name()
    for child in table.get_children():
        yield from _globals_read(child)


def _changed(node: ast.AST) -> list[str]:
    """The name in `TABLE[key] = value` or `TABLE.update(more)`."""
    match node:
        case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
            return _root(node)
        case ast.Expr(value=ast.Call(func=ast.Attribute() as method)):
            return _root(method)
    return []


def _root(node: ast.expr) -> list[str]:
    """The name that `a.b[c](d)` starts with, if it starts with one."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return [node.id] if isinstance(node, ast.Name) else []

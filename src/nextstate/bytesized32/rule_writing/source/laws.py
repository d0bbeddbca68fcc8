"""Replacing each law in a game's code by its value, so that no other value shows."""

import ast
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from nextstate.bytesized32.engine.laws import LawValue, law
from nextstate.bytesized32.rule_writing.source.modules import Module

_Operation = ast.BinOp | ast.UnaryOp | ast.Compare | ast.JoinedStr | ast.BoolOp
_NEUTRAL: dict[type[ast.operator], int] = {ast.Add: 0, ast.Sub: 0, ast.Mult: 1, ast.Div: 1}


def inline_laws(modules: Collection[Module], chosen: Mapping[str, LawValue]) -> None:
    """Change the trees in place. Branches that the values rule out go, and so does `* 1`."""
    values: dict[str, dict[str, LawValue]] = defaultdict(dict)
    for module in modules:
        for statement in list(module.tree.body):
            match statement:
                case ast.Assign([ast.Name(variable)], ast.Call(callee, [ast.Constant(name), *_])):
                    if module.value(callee) is law:
                        usual = vars(module.loaded)[variable]
                        values[module.loaded.__name__][variable] = chosen.get(str(name), usual)
                        module.tree.body.remove(statement)
    for module in modules:
        known = dict(values[module.loaded.__name__])
        for node in (n for n in module.tree.body if isinstance(n, ast.ImportFrom)):
            for alias in node.names:
                if alias.name in (theirs := values[module.origin(node)]):
                    known[alias.asname or alias.name] = theirs[alias.name]
        if known:
            _ConstantFolder(known).visit(module.tree)


class _ConstantFolder(ast.NodeTransformer):
    """Folds only the expressions that a law is part of. All else stays as it was written."""

    def __init__(self, values: Mapping[str, LawValue]) -> None:
        self._values = values
        self._folded: set[ast.AST] = set()

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._constant(self._values[node.id]) if node.id in self._values else node

    def generic_visit(self, node: ast.AST) -> Any:
        super().generic_visit(node)
        parts = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
        if not self._folded.intersection(parts):
            return node
        if isinstance(node, ast.If | ast.IfExp) and isinstance(node.test, ast.Constant):
            return node.body if node.test.value else node.orelse
        if isinstance(node, ast.FormattedValue):
            self._folded.add(node)
        elif isinstance(node, _Operation) and all(map(self._is_known, parts)):
            code = compile(ast.fix_missing_locations(ast.Expression(node)), "", "eval")
            return self._constant(eval(code, {}))
        if isinstance(node, ast.BinOp):
            neutral = _NEUTRAL.get(type(node.op))
            if self._has(node.right, neutral):
                return node.left
            if self._has(node.left, neutral) and isinstance(node.op, ast.Add | ast.Mult):
                return node.right
        if isinstance(node, ast.BoolOp):
            return self._fold_boolean(node)
        return node

    def _fold_boolean(self, node: ast.BoolOp) -> ast.expr:
        identity = isinstance(node.op, ast.And)
        if any(self._has(part, not identity) for part in node.values):
            return self._constant(not identity)
        node.values = [part for part in node.values if not self._has(part, identity)]
        return node if len(node.values) > 1 else node.values[0]

    def _is_known(self, node: ast.expr) -> bool:
        inner = node.value if isinstance(node, ast.FormattedValue) else node
        return isinstance(inner, ast.Constant)

    def _has(self, node: ast.expr, value: object) -> bool:
        return node in self._folded and isinstance(node, ast.Constant) and node.value == value

    def _constant(self, value: LawValue) -> ast.Constant:
        node = ast.Constant(value)
        self._folded.add(node)
        return node

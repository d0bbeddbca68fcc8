"""Taking the prose out of a game's code, so that a model cannot copy the rules from it.

Prose is whatever flows into a field that the engine only shows. A helper's parameter that is used
for nothing else is prose too, so the same work is repeated until no more of them turn up.
"""

import ast
import inspect
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from nextstate.engine import Game, Kind
from nextstate.engine.commands import Verb
from nextstate.engine.game import Scoring
from nextstate.simulators.llm.source.modules import Module
from nextstate.state.values import Rules

_FIELDS: dict[Any, set[str]] = {
    Kind: {"rule", "reading"},
    Verb: {"rule"},
    Scoring: {"rule"},
    Game: {"notes", "solver"},  # The solver is no prose, but it is no rule either.
    replace: {"rule", "reading", "notes", "solver"},
}
_SENTENCE_WORDS = 6

_Parameters = dict[int, set[str]]
"""The parameters that take prose, by the `id` of their function or class."""


def strip_prose(modules: Iterable[Module], rules: Rules) -> None:
    """Change the trees in place. Docstrings and type hints go too; comments never got in."""
    modules = list(modules)
    said = "\n".join([rules.objects, rules.actions, rules.scoring])
    patterns = {line[2:].partition(": ")[0] for line in rules.actions.splitlines()}
    parameters = {id(maker): set(names) for maker, names in _FIELDS.items()}
    functions = [
        (module, node, _loads(node))
        for module in modules
        for node in module.tree.body
        if isinstance(node, ast.FunctionDef)
    ]
    known = 0
    while known != (known := sum(map(len, parameters.values()))):
        for module in modules:
            _Blanker(module, parameters).visit(module.tree)
        for module, node, used in functions:
            _drop_unused_locals(node, used)
            freed = used - _loads(node)
            names = {arg.arg for arg in ast.walk(node.args) if isinstance(arg, ast.arg)} & freed
            function = vars(module.loaded).get(node.name)
            if names and inspect.isfunction(function):
                parameters.setdefault(id(function), set()).update(names)
    for module in modules:
        _Tidier(said, patterns).visit(module.tree)


class _Blanker(ast.NodeTransformer):
    def __init__(self, module: Module, parameters: _Parameters) -> None:
        self._module, self._parameters = module, parameters

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute) and node.func.attr == Verb.but.__name__:
            return node.func.value
        callee = self._module.value(node.func)
        if prose := self._parameters.get(id(callee)):
            order = zip(inspect.signature(callee).parameters, node.args, strict=False)
            for position, (name, given) in enumerate(order):
                if isinstance(given, ast.Starred):
                    break
                if name in prose:
                    node.args[position] = ast.Constant(None)
            for keyword in node.keywords:
                if keyword.arg in prose:
                    keyword.value = ast.Constant(None)
        return node


class _Tidier(ast.NodeTransformer):
    """Drops docstrings and hints, and sentences of the rules that came through tables or loops."""

    def __init__(self, said: str, patterns: set[str]) -> None:
        self._said, self._patterns = said, patterns

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.Constant:
        text = node.value
        is_sentence = isinstance(text, str) and len(text.split()) >= _SENTENCE_WORDS
        if is_sentence and str(text) in self._said and text not in self._patterns:
            return ast.Constant("")
        return node

    def visit_arg(self, node: ast.arg) -> ast.arg:
        node.annotation = None
        return node

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.FunctionDef):
            node.returns = None
        super().generic_visit(node)
        if not isinstance(node, ast.Module) and getattr(node, "body", None) == []:
            node.body = [ast.Pass()]  # type: ignore[attr-defined]
        return node


def _loads(node: ast.FunctionDef) -> set[str]:
    names = (n for statement in node.body for n in ast.walk(statement) if isinstance(n, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Load)}


def _drop_unused_locals(function: ast.FunctionDef, once_used: set[str]) -> None:
    def builds_prose(statement: ast.stmt, freed: set[str]) -> bool:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)]):
                return name in freed
        return False

    while True:
        freed = once_used - _loads(function)
        kept = [statement for statement in function.body if not builds_prose(statement, freed)]
        if len(kept) == len(function.body):
            return
        function.body = kept

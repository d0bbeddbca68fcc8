"""Taking the prose out of a game's code, so that a model cannot copy the rules from it.

Prose is whatever flows into a field that the engine only shows. A helper's parameter that is used
for nothing else is prose too, so the same work is repeated until no more of them turn up.
"""

import ast
import inspect
from collections.abc import Collection
from dataclasses import replace
from itertools import takewhile

from nextstate.bytesized32.engine import Game, Kind
from nextstate.bytesized32.engine.commands import Verb
from nextstate.bytesized32.engine.game import Scoring
from nextstate.bytesized32.rule_writing.source.modules import Module
from nextstate.core.rules import Rules

_FIELDS: dict[object, set[str]] = {
    Kind: {"rule", "reading"},
    Verb: {"rule"},
    Scoring: {"rule"},
    Game: {"notes", "solver"},  # The solver is no prose, but it is no rule either.
    replace: {"rule", "reading", "notes", "solver"},
}
_SENTENCE_WORDS = 6

_Parameters = dict[int, set[str]]
"""The parameters that take prose, by the `id` of their function or class."""


def strip_prose(modules: Collection[Module], rules: Rules) -> None:
    """Change the trees in place. Docstrings and type hints go too; comments never got in."""
    rules_text = "\n".join([rules.objects, rules.actions, rules.scoring])
    patterns = {line[2:].partition(": ")[0] for line in rules.actions.splitlines()}
    parameters = {id(maker): set(names) for maker, names in _FIELDS.items()}
    statements = [
        (module, statement, [node for node in ast.walk(statement) if isinstance(node, ast.Call)])
        for module in modules
        for statement in module.tree.body
    ]
    known = 0
    while known != sum(map(len, parameters.values())):
        known = sum(map(len, parameters.values()))
        for module, statement, calls in statements:
            prose = [(call, found) for call in calls if (found := _prose(call, module, parameters))]
            if not prose:
                continue
            used = _loads(statement)
            for call, arguments in prose:
                _blank(call, arguments)
            if isinstance(statement, ast.FunctionDef):
                _drop_unused_locals(statement, used)
                names = {arg.arg for arg in ast.walk(statement.args) if isinstance(arg, ast.arg)}
                if inspect.isfunction(function := vars(module.loaded).get(statement.name)):
                    freed = names & (used - _loads(statement))
                    parameters.setdefault(id(function), set()).update(freed)
    for module in modules:
        _ProseRemover(rules_text, patterns).visit(module.tree)


def _prose(call: ast.Call, module: Module, parameters: _Parameters) -> list[ast.expr]:
    """The arguments that are prose, and not yet blank."""
    found = []
    callee = module.value(call.func)
    if _adds_to_a_rule(call):
        found = [*call.args, *(keyword.value for keyword in call.keywords)]
    elif callable(callee) and (names := parameters.get(id(callee))):
        plain = takewhile(lambda given: not isinstance(given, ast.Starred), call.args)
        positions = zip(inspect.signature(callee).parameters, plain, strict=False)
        keywords = ((keyword.arg, keyword.value) for keyword in call.keywords)
        found = [given for name, given in (*positions, *keywords) if name in names]
    return [given for given in found if getattr(given, "value", "") is not None]


def _blank(call: ast.Call, arguments: list[ast.expr]) -> None:
    call.args = [ast.Constant(None) if given in arguments else given for given in call.args]
    for keyword in call.keywords:
        if keyword.value in arguments:
            keyword.value = ast.Constant(None)


def _adds_to_a_rule(call: ast.Call) -> bool:
    return isinstance(call.func, ast.Attribute) and call.func.attr == Verb.but.__name__


class _ProseRemover(ast.NodeTransformer):
    """Drops docstrings and hints, and sentences of the rules that came through tables or loops."""

    def __init__(self, rules_text: str, patterns: set[str]) -> None:
        self._rules_text = rules_text
        self._patterns = patterns

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute) and _adds_to_a_rule(node):
            return node.func.value
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.Constant:
        text = node.value
        is_sentence = isinstance(text, str) and len(text.split()) >= _SENTENCE_WORDS
        if is_sentence and str(text) in self._rules_text and text not in self._patterns:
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


def _loads(statement: ast.stmt) -> set[str]:
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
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

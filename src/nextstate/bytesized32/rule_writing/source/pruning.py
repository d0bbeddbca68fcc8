"""Keeping only the definitions that a game's steps can reach."""

import ast
from collections import defaultdict
from collections.abc import Mapping
from types import ModuleType

from nextstate.bytesized32.rule_writing.source.modules import Module

_Import = ast.Import | ast.ImportFrom
_ENTRY_METHOD = "step"
"""Of `Game`'s methods, the rules are in this one and in those that it calls."""


def keep_used(modules: Mapping[str, Module], root: str, variable: str) -> dict[str, ast.Module]:
    """Each module that defines something used, cut down to that. The root comes last."""
    reach = _Reachability(modules)
    reach.need(root, variable)
    reach.finish()
    order = sorted(modules, key=lambda name: (name == root, not _is_engine(name), name))
    trees = {name: reach.pruned(name) for name in order}
    return {
        name: tree
        for name, tree in trees.items()
        if name == root or not all(isinstance(statement, _Import) for statement in tree.body)
    }


class _Reachability:
    """Follows names through imports. The engine's methods are followed by their bare names."""

    def __init__(self, modules: Mapping[str, Module]) -> None:
        self._modules = modules
        statements = (statement for module in modules.values() for statement in module.tree.body)
        self._defines = {statement: _defined(statement) for statement in statements}
        self._needed: set[tuple[str, str]] = set()
        self._kept: set[ast.AST] = set()
        self._pending: list[tuple[str, ast.AST]] = []
        self._attributes = {_ENTRY_METHOD}
        self._methods: dict[str, list[tuple[str, ast.AST]]] = defaultdict(list)

    def need(self, module_name: str, name: str) -> None:
        if module_name not in self._modules or (module_name, name) in self._needed:
            return
        self._needed.add((module_name, name))
        module = self._modules[module_name]
        for statement in module.tree.body:
            if isinstance(statement, ast.ImportFrom):
                for alias in statement.names:
                    if alias.name == "*" or _bound(alias) == name:
                        self._kept.add(alias)
                        self.need(module.origin(statement), alias.name.replace("*", name))
            elif isinstance(statement, ast.Import):
                self._kept.update(alias for alias in statement.names if _bound(alias) == name)
            elif name in self._defines[statement]:
                self._keep(module_name, statement)

    def finish(self) -> None:
        while self._pending:
            module_name, node = self._pending.pop()
            if isinstance(node, ast.ClassDef) and _is_engine(module_name):
                _drop_checks(node)
                for member in [*node.decorator_list, *node.bases, *node.body]:
                    name = member.name if isinstance(member, ast.FunctionDef) else "__"
                    if name.startswith("__") or name in self._attributes:
                        self._keep(module_name, member)
                    else:
                        self._methods[name].append((module_name, member))
            else:
                for inner in ast.walk(node):
                    self._follow(module_name, inner)

    def pruned(self, module_name: str) -> ast.Module:
        body: list[ast.stmt] = []
        for statement in self._modules[module_name].tree.body:
            if isinstance(statement, _Import):
                statement.names = [alias for alias in statement.names if alias in self._kept]
                if statement.names:
                    body.append(statement)
            elif statement in self._kept:
                if isinstance(statement, ast.ClassDef) and _is_engine(module_name):
                    statement.body = [m for m in statement.body if m in self._kept] or [ast.Pass()]
                body.append(statement)
        return ast.Module(body, [])

    def _keep(self, module_name: str, node: ast.AST) -> None:
        if node not in self._kept:
            self._kept.add(node)
            self._pending.append((module_name, node))

    def _follow(self, module_name: str, node: ast.AST) -> None:
        module = self._modules[module_name]
        if isinstance(node, ast.Name):
            self.need(module_name, node.id)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                self.need(module.origin(node), alias.name)
        elif isinstance(node, ast.Attribute):
            if isinstance(owner := module.value(node.value), ModuleType):
                self.need(owner.__name__, node.attr)
            else:
                self._attributes.add(node.attr)
                for method in self._methods.pop(node.attr, ()):
                    self._keep(*method)


def _drop_checks(definition: ast.ClassDef) -> None:
    """The engine's checks on a game's author are no rules of the game."""
    definition.body = [m for m in definition.body if getattr(m, "name", "") != "__post_init__"]
    for method in definition.body:
        if isinstance(method, ast.FunctionDef):
            method.decorator_list = [
                d for d in method.decorator_list if ast.unparse(d) != "_guarded"
            ]


def _defined(statement: ast.stmt) -> set[str]:
    """The names that a top-level statement defines, or whose values it may change in place."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test):
        return set()
    names = set()
    for node in ast.walk(statement):
        target: ast.AST = node
        match node:
            case ast.Expr(value=ast.Call(func=ast.Attribute() as method)):
                target = method
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                names.add(name)
            case ast.alias():
                names.add(_bound(node))
            case _ if not isinstance(getattr(node, "ctx", None), ast.Store):
                continue
        while isinstance(target, ast.Attribute | ast.Subscript):
            target = target.value
        if isinstance(target, ast.Name):
            names.add(target.id)
    return names


def _bound(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _is_engine(module_name: str) -> bool:
    return module_name.startswith("nextstate.bytesized32.engine")

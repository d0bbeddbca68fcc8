"""A learned program as Python, which both predicts here and is what `rules export` writes."""

import ast
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from nextstate.learner.synthesis import operators
from nextstate.learner.synthesis.expressions import Expr, source, variables
from nextstate.learner.synthesis.naming import identifier, named_parts
from nextstate.learner.synthesis.program import Effect, Program, Rule

Outcome = tuple[int, Any, Any, Any, Any]
"""The number of the rule that applied, the next state, the reward, the ending and the reply."""

UNKNOWN_TOOL = "Error: unknown tool "

_INDENT = "    "
_WRITERS = {"text": "text", "json": "as_json", "python": "text"}

_STEP = '''
def step(state, action):
    """The next state, the reward, whether the episode is over, and the reply."""
    name, arguments = parse_call(action, KEYWORDS)
    if name not in TOOLS:
        return state, 0, False, {unknown}
    return settled(state, *TOOLS[name](state, arguments)[1:])
'''


def tool_function(name: str, rules: Sequence[Rule]) -> Iterator[str]:
    """The lines of a function from a state and arguments to an `Outcome`."""
    yield f"def {name}(state, arguments):"
    names: dict[Expr, str] = {}
    for expr, own in named_parts(rules).items():
        yield f"{_INDENT}{own} = {source(expr, names)}"
        names[expr] = own
    if not rules or rules[-1].when:
        raise ValueError("a tool's last rule must have no tests")
    for number, rule in enumerate(rules):
        depth = 2 if rule.when else 1
        if rule.when:
            yield f"{_INDENT}if {' and '.join(source(test, names) for test in rule.when)}:"
        yield from (_INDENT * depth + line for line in _body(number, rule, names))


def _body(number: int, rule: Rule, names: dict[Expr, str]) -> Iterator[str]:
    effects = rule.effects()
    needs_after = effects or any("after" in variables(each) for each in rule.shown_expressions())
    if needs_after:
        yield "after = state"
    yield from _statements(effects, names)
    reply = "''"
    if rule.reply:
        is_fixed = rule.style == "text" and (rule.reply[0] == "text" or rule.reply[1][:1] == '"')
        reply = source(rule.reply if is_fixed else (_WRITERS[rule.style], rule.reply), names)
        reply = f"text('[error] ', {reply})" if rule.error else reply
    outcome = source(rule.reward, names), source(rule.done, names), reply
    yield f"return {number}, {'after' if needs_after else 'state'}, {', '.join(outcome)}"


def _statements(effects: Sequence[Effect], names: dict[Expr, str]) -> Iterator[str]:
    def block(head: str, inner: Sequence[Effect]) -> Iterator[str]:
        yield head
        yield from (_INDENT + line for line in [*_statements(inner, names)] or ["pass"])

    for kind, *rest in effects:
        if kind == "if":
            for at, (test, inner) in enumerate(rest[0]):
                yield from block(f"{'elif' if at else 'if'} {source(test, names)}:", inner)
            if rest[1]:
                yield from block("else:", rest[1])
        elif kind == "for":
            yield from block(f"for {source(rest[0])} in {source(rest[1], names)} or ():", rest[2])
        else:
            path = f"[{', '.join(source(key, names) for key in rest[0])}]"
            value = "MISSING" if kind == "delete" else source(rest[1], names)
            if kind == "insert":
                value = f"concat(get(after, {path}), {value})"
            yield f"after = put(after, {path}, {value})"


def compile_tool(rules: Sequence[Rule]) -> Callable[[Any, Any], Outcome]:
    scope = dict(vars(operators))
    exec("\n".join(tool_function("tool", rules)), scope)
    function: Callable[[Any, Any], Outcome] = scope["tool"]
    return function


def program_source(program: Program) -> str:
    """A module that needs only the standard library."""
    functions: dict[str, str] = {}
    blocks = []
    for name, tool in program.tools.items():
        functions[name] = identifier(name, functions.values(), "do_")
        blocks.append("\n".join(tool_function(functions[name], tool.rules)))
    entries = "".join(f"{_INDENT}{name!r}: {function},\n" for name, function in functions.items())
    unknown = f"{UNKNOWN_TOOL!r} + name" if program.has_replies else "''"
    blocks.append(f"TOOLS = {{\n{entries}}}\nKEYWORDS = {sorted(program.keywords)!r}")
    blocks.append(_STEP.format(unknown=unknown).strip())
    own = "\n\n\n".join(blocks)
    heading = (
        '"""A simulator that `nextstate learn` learned from a log.\n\n'
        "Each tool's function returns the number of its rule, the next state, the reward, whether\n"
        'the episode is over, and the reply. What does not exist is MISSING.\n"""'
    )
    return f"{heading}\n\n{_operators_in(own)}\n\n\n{own}\n"


def _operators_in(code: str) -> str:
    """The source of `operators`, without the functions that some code has no need of."""
    text = inspect.getsource(operators)
    lines, nodes = text.splitlines(), ast.parse(text).body[1:]
    functions = {node.name: node for node in nodes if isinstance(node, ast.FunctionDef)}
    needed: set[str] = set()
    waiting: list[ast.AST] = [ast.parse(code)]
    while waiting:
        used = {node.id for node in ast.walk(waiting.pop()) if isinstance(node, ast.Name)}
        new = (used & functions.keys()) - needed
        needed |= new
        waiting += (functions[name] for name in new)
    start = "\n".join(lines[nodes[0].lineno - 1 : functions["total"].lineno - 1]).strip()
    kept = [
        "\n".join(lines[node.lineno - 1 - len(node.decorator_list) : node.end_lineno])
        for name, node in functions.items()
        if name in needed
    ]
    return "\n\n\n".join([start, *kept])

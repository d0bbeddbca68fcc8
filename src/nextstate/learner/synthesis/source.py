"""A learned program as Python, which both predicts here and is what `rules export` writes."""

import ast
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from nextstate.learner.synthesis import operators
from nextstate.learner.synthesis.effects import Append, Assign, Effect, ForEach, If, Path
from nextstate.learner.synthesis.expressions import Expr, source, variables
from nextstate.learner.synthesis.naming import identifier, named_parts
from nextstate.learner.synthesis.program import Program, Rule, with_draws

Outcome = tuple[int, Any, Any, Any, Any]
"""The rule's number, the next state, the reward, the ending and the reply."""
ToolFunction = Callable[[Any, Any], list[Outcome]]
"""From a state and arguments to the outcomes that may follow. Without chance there is one."""

UNKNOWN_TOOL = "Error: unknown tool "

_INDENT = "    "
_WRITERS = {"text": "text", "json": "as_json", "python": "text"}

_HEADING = '''"""A simulator that `nextstate learn` learned from a log.

Each tool's function returns the number of its rule, the next state, the reward, whether
the episode is over, and the reply. What does not exist is MISSING.
"""'''
_STEP = '''
def step(state, action):
    """The next state, the reward, whether the episode is over, and the reply."""
    name, arguments = parse_call(action, KEYWORDS)
    if name not in TOOLS:
        return state, 0, False, {unknown}
    return settled(state, *TOOLS[name](state, arguments)[1:])
'''


def _tool_source(name: str, rules: Sequence[Rule], batch: str) -> str:
    lines = list(_tool_lines("for_one" if batch else name, rules))
    if batch:
        call = f"return one_by_one(for_one, state, arguments, {batch!r})"
        lines = [f"def {name}(state, arguments):", *(_INDENT + line for line in (*lines, call))]
    return "\n".join(lines)


def _tool_lines(name: str, rules: Sequence[Rule]) -> Iterator[str]:
    """The lines of a function that gives an `Outcome`. With chance, it takes a uniform draw."""
    has_chance = any(rule.chance < 1 for rule in rules)
    yield f"def {name}(state, arguments{', draw=None' if has_chance else ''}):"
    if has_chance:
        yield f"{_INDENT}draw = random.random() if draw is None else draw"
    names: dict[Expr, str] = {}
    for expr, own in named_parts(rules).items():
        yield f"{_INDENT}{own} = {source(expr, names)}"
        names[expr] = own
    if not rules or rules[-1].when:
        raise ValueError("a tool's last rule must have no tests")
    for number, (rule, high) in enumerate(with_draws(rules)):
        tests = [source(test, names) for test in rule.when]
        if high < 1:
            tests.append(f"draw < {high!r}")
        if tests:
            yield f"{_INDENT}if {' and '.join(tests)}:"
        yield from (_INDENT * (2 if tests else 1) + line for line in _body(number, rule, names))


def _body(number: int, rule: Rule, names: dict[Expr, str]) -> Iterator[str]:
    effects = rule.effects()
    needs_after = effects or any("after" in variables(each) for each in rule.outcome_expressions())
    if needs_after:
        yield "after = state"
    yield from _statements(effects, names)
    outcome = source(rule.reward, names), source(rule.done, names), _reply(rule, names)
    yield f"return {number}, {'after' if needs_after else 'state'}, {', '.join(outcome)}"


def _reply(rule: Rule, names: dict[Expr, str]) -> str:
    if not rule.reply:
        return "''"
    is_text = rule.reply[0] == "text" or (rule.reply[0] == "const" and rule.reply[1][:1] == '"')
    is_written = is_text and rule.style == "text"
    reply = source(rule.reply if is_written else (_WRITERS[rule.style], rule.reply), names)
    return f"text('[error] ', {reply})" if rule.error else reply


def _statements(effects: Sequence[Effect], names: dict[Expr, str]) -> Iterator[str]:
    def block(head: str, body: Sequence[Effect]) -> Iterator[str]:
        yield head
        yield from (_INDENT + line for line in [*_statements(body, names)] or ["pass"])

    def listed(path: Path) -> str:
        return f"[{', '.join(source(key, names) for key in path)}]"

    for effect in effects:
        match effect:
            case If(branches, default):
                for at, (test, body) in enumerate(branches):
                    yield from block(f"{'elif' if at else 'if'} {source(test, names)}:", body)
                if default:
                    yield from block("else:", default)
            case ForEach(item, keys, body):
                yield from block(f"for {source(item)} in each({source(keys, names)}):", body)
            case Assign(path, value):
                yield f"after = put(after, {listed(path)}, {source(value, names)})"
            case Append(path, items):
                longer = f"concat(get(after, {listed(path)}), {source(items, names)})"
                yield f"after = put(after, {listed(path)}, {longer})"


def compile_tool(rules: Sequence[Rule], batch: str = "") -> ToolFunction:
    scope = dict(vars(operators))
    exec(_tool_source("tool", rules, batch), scope)
    function, highs = scope["tool"], [high for _, high in with_draws(rules)]
    if all(rule.chance == 1 for rule in rules):
        return lambda state, arguments: [function(state, arguments)]

    def outcomes(state: Any, arguments: Any) -> list[Outcome]:
        found = [function(state, arguments, 0)]
        while (high := highs[found[-1][0]]) < 1:
            found.append(function(state, arguments, high))
        return found

    return outcomes


def program_source(program: Program) -> str:
    """A module that needs only the standard library."""
    functions: dict[str, str] = {}
    blocks = []
    for name, tool in program.tools.items():
        functions[name] = identifier(name, functions.values(), "do_")
        blocks.append(_tool_source(functions[name], tool.rules, tool.batch))
    entries = "".join(f"{_INDENT}{name!r}: {function},\n" for name, function in functions.items())
    unknown = f"{UNKNOWN_TOOL!r} + name" if program.has_replies else "''"
    blocks.append(f"TOOLS = {{\n{entries}}}\nKEYWORDS = {sorted(program.keywords)!r}")
    blocks.append(_STEP.format(unknown=unknown).strip())
    own = "\n\n\n".join(blocks)
    chance = "import random\n" if any(t.has_chance for t in program.tools.values()) else ""
    return f"{_HEADING}\n\n{chance}{_operators_in(own)}\n\n\n{own}\n"


def _operators_in(code: str) -> str:
    """The source of `operators`, with only the functions that some code needs."""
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
    wanted = [node for name, node in functions.items() if name in needed]
    kept = ["\n".join(lines[n.lineno - 1 - len(n.decorator_list) : n.end_lineno]) for n in wanted]
    return "\n\n\n".join([start, *kept])

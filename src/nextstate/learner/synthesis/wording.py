"""A learned program in words: a description of each tool."""

import json
from collections.abc import Iterator, Sequence

from nextstate.learner.synthesis.expressions import ARGUMENTS, STATE, Expr, const, value_of
from nextstate.learner.synthesis.operators import MISSING
from nextstate.learner.synthesis.program import Effect, Program, Rule, Tool

_PHRASES = {
    "locate": "the place in {0} whose {f1} is {2}",
    "where": "those of {0} whose {f1} is {2}",
    "pluck": "each {f1} of {0}",
    "put": "{0} with {2} at {1}",
    "route": "{0}, each under {f1}",
    "concat": "{0} followed by {1}",
    "without": "{0} without {1}",
    "surplus": "{0} less one each of {1}",
    "otherwise": "{0} (by default {1})",
    "size": "the length of {0}",
    "first": "the first of {0}",
    "last": "the last of {0}",
    "keys": "the keys of {0}",
    "values": "the values of {0}",
    "sum_of": "the sum of {0}",
    "largest": "the largest of {0}",
    "smallest": "the smallest of {0}",
    "plus": "({0} + {1})",
    "minus": "({0} - {1})",
    "times": "{0} * {1}",
    "over": "{0} / {1}",
    "quotient": "{0} // {1}",
    "modulo": "{0} mod {1}",
    "rounded": "{0} rounded to {1} places",
    "decimals": "{0} to {1} places",
    "joined": "{0} joined by {1}",
    "split": "{0} split at {1}",
    "fresh": "a fresh id",
    "truth": "whether {0}",
    "cell": "cell ({0}, {1})",
    "shifted": "{0} + ({1}, {2})",
    "cell_with": "the cell of {0} with {2}",
    "cells": "the cells of {0}",
    "symbols": "{0}",
    "count": "the number of {1} in {0}",
    "longest_line": "the longest line of {2} in {0}",
    "first_free": "the first cell with {2} along {1}",
    "enclosed": "the cells that {1} and a {2} enclose",
}
_TESTS = {
    "exists": ("{0} exists", "{0} does not exist"),
    "equal": ("{0} is {1}", "{0} is not {1}"),
    "less": ("{0} is less than {1}", "{0} is not less than {1}"),
    "contains": ("{1} is in {0}", "{1} is not in {0}"),
    "starts_with": ("{0} starts with {1}", "{0} does not start with {1}"),
    "mentions": ("{0} mentions {1}", "{0} does not mention {1}"),
}


def describe_program(program: Program, evidence: bool) -> str:
    """With `evidence`, each tool has its held-out accuracy, and each rule its record."""
    lines = [
        "The first case that fits is used. `state` is as before the call, and `after` as after it."
    ]
    for name, tool in program.tools.items():
        lines += ["", _heading(name, tool, evidence)]
        for rule in tool.rules:
            opening = "Otherwise" if len(tool.rules) > 1 else "Always"
            if rule.when:
                opening = "If " + " and ".join(map(words, rule.when))
            record = (
                f"  [{rule.rows - rule.wrong} of {rule.rows}{', unsure' if rule.unsure else ''}]"
            )
            lines += [f"- {opening}:{record if evidence else ''}", *_indented(_outcome(rule))]
    return "\n".join(lines)


def _heading(name: str, tool: Tool, evidence: bool) -> str:
    heading = (
        f"{name or 'Any action'}({', '.join(tool.arguments)})"
        if tool.arguments
        else name or "Any action"
    )
    if evidence and tool.held_out:
        heading += f": right on {tool.right} of {tool.held_out} held-out rows"
    return heading


def _indented(lines: Iterator[str]) -> Iterator[str]:
    return (f"    {line}" for line in [*lines] or ["Nothing changes."])


def _outcome(rule: Rule) -> Iterator[str]:
    yield from _statements(rule.effects())
    if rule.reply:
        yield f"{'Fail with' if rule.error else 'Reply'} {words(rule.reply)}"
    if rule.reward not in (const(0), const(0.0)):
        yield f"The reward is {words(rule.reward)}."
    if rule.done != const(False):
        yield "The episode ends." if rule.done == const(True) else f"`done` is {words(rule.done)}."


def _statements(effects: Sequence[Effect]) -> Iterator[str]:
    for kind, *rest in effects:
        if kind == "if":
            for at, (test, inner) in enumerate(rest[0]):
                yield f"{'Else if' if at else 'If'} {words(test)}:"
                yield from _indented(_statements(inner))
            if rest[1]:
                yield "Else:"
                yield from _indented(_statements(rest[1]))
        elif kind == "for":
            yield f"For each {words(rest[0])} of {words(rest[1])}:"
            yield from _indented(_statements(rest[2]))
        else:
            place = STATE
            for key in rest[0]:
                place = "get", place, key
            if kind == "delete":
                yield f"Delete {words(place)}."
            elif kind == "set":
                yield f"Set {words(place)} to {words(rest[1])}."
            else:
                added = rest[1][1] if rest[1][0] == "items" and len(rest[1]) == 2 else rest[1]
                yield f"Add to {words(place)}: {words(added)}."


def words(expr: Expr) -> str:
    name, *operands = expr
    if name == "const":
        value = value_of(expr)
        return "nothing" if value is MISSING else json.dumps(value, ensure_ascii=False)
    if name == "var":
        return str(operands[0])
    if name == "get":
        return _path(*operands)
    if name == "not" and operands[0][0] in _TESTS:
        return _TESTS[operands[0][0]][1].format(*map(words, operands[0][1:]))
    if name in ("mapped", "filtered", "ordered", "put_each") and (loop := _loop(expr)):
        return loop
    inner = list(map(words, operands))
    if name in _TESTS or name in _PHRASES:
        phrase = _TESTS[name][0] if name in _TESTS else _PHRASES[name]
        return phrase.format(*inner, f1=inner[1].strip('"') if len(inner) > 1 else "")
    pairs = list(zip(inner[::2], inner[1::2], strict=False))
    match name:
        case "and" | "or":
            return f" {name} ".join(inner)
        case "cases":
            return f"({'; '.join(f'{value} if {test}' for test, value in pairs)}; else {inner[-1]})"
        case "record":
            return "{" + ", ".join(f"{key}: {value}" for key, value in pairs) + "}"
        case "items":
            return f"[{', '.join(inner)}]"
        case "text":
            texts = (own[1:-1] if own[0] == '"' else f"<{own}>" for own in inner)
            return f'"{"".join(texts)}"'
    return f"{name.replace('_', ' ')}({', '.join(inner)})"


def _loop(expr: Expr) -> str | None:
    function = next((operand for operand in expr[1:] if operand[0] == "lambda"), None)
    if function is None:
        return None
    source, item, body = words(expr[1]), words(function[1]), function[2]
    if expr[0] == "filtered":
        return f"(each {item} of {source} where {words(body[1] if body[0] == 'truth' else body)})"
    if expr[0] == "ordered":
        return f"({source}, sorted by {words(body)}{', descending' if expr[-1] == const(True) else ''})"
    if expr[0] == "put_each":
        return f"({source} with {words(body)} at each {item} of {words(expr[2])})"
    return f"({words(body)} for each {item} of {source})"


def _path(holder: Expr, key: Expr) -> str:
    name = value_of(key) if key[0] == "const" else None
    if holder == ARGUMENTS and name is not None:
        return f"argument {name + 1}" if type(name) is int else str(name)
    if type(name) is str and name.isidentifier():
        return f"{words(holder)}.{name}"
    if key[0] == "locate" and key[1] == holder:
        return f"{words(holder)}[{value_of(key[2]) if key[2][0] == 'const' else words(key[2])} = {words(key[3])}]"
    return f"{words(holder)}[{words(key)}]"

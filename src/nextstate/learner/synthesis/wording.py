"""A learned program in words: a description of each tool."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from nextstate.learner.synthesis.effects import Append, Assign, Effect, ForEach, If, Path, place_at
from nextstate.learner.synthesis.expressions import ARGUMENTS, NOTHING, Expr, const, value_of
from nextstate.learner.synthesis.naming import named_parts
from nextstate.learner.synthesis.operators import MISSING
from nextstate.learner.synthesis.program import Program, Rule, Tool

_PHRASES = {
    "locate": "the place in {0} whose {field} is {2}",
    "key_of": "the key of {1} in {0}",
    "index": "the place of {1} in {0}",
    "where": "(those of {0} whose {field} is {2})",
    "pluck": "each {field} of {0}",
    "put": "{0} with {2} at {1}",
    "route": "{0}, each under {field}",
    "concat": "({0} followed by {1})",
    "paired": "{0} paired with {1}",
    "without": "({0} without {1})",
    "surplus": "({0} less one each of {1})",
    "take": "the first {1} of {0}",
    "take_last": "the last {1} of {0}",
    "ordered": "{0}, sorted",
    "reverse": "{0}, reversed",
    "otherwise": "{0} (by default {1})",
    "size": "the length of {0}",
    "first": "(the first of {0})",
    "last": "(the last of {0})",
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
    "at_most": "({0}, but at most {1})",
    "at_least": "({0}, but at least {1})",
    "rounded": "{0} rounded to {1} places",
    "decimals": "{0} to {1} places",
    "number": "the number in {0}",
    "day_number": "the day of {0}",
    "date_of": "the date of day {0}",
    "minute_number": "the minute of {0}",
    "time_of": "the time of minute {0}",
    "joined": "{0} joined by {1}",
    "split": "{0} split at {1}",
    "as_json": "{0} as JSON",
    "as_outline": "{0} as lines of `key: value`",
    "as_table": "{0} as the rows of a table",
    "fresh": "a fresh id",
    "truth": "whether {0}",
    "cell": "cell ({0}, {1})",
    "shifted": "{0} + ({1}, {2})",
    "cell_with": "the cell of {0} with {2}",
    "cells": "the cells of {0}",
    "symbols": "{0}",
    "read": "{0} at {1}",
    "neighbours": "the neighbours of {0} (diagonal: {1})",
    "count": "the number of {1} in {0}",
    "longest_line": "the longest line of {2} in {0}",
    "ray": "the line from {1} in steps of ({2}, {3})",
    "first_free": "the first cell with {2} along {1}",
    "enclosed": "the cells that {1} and a {2} enclose",
}
_TESTS = {
    "exists": ("{0} exists", "{0} does not exist"),
    "equal": ("{0} is {1}", "{0} is not {1}"),
    "less": ("{0} < {1}", "{0} >= {1}"),
    "contains": ("{1} is in {0}", "{1} is not in {0}"),
    "starts_with": ("{0} starts with {1}", "{0} does not start with {1}"),
    "mentions": ("{0} mentions {1}", "{0} does not mention {1}"),
}
_PREFACE = (
    "The first case that fits is used. `state` is as before the call, and `after` as after it."
)


def describe_program(program: Program, evidence: bool) -> str:
    """With `evidence`, each tool has its held-out accuracy, and each rule its record."""
    lines = [_PREFACE]
    for name, tool in program.tools.items():
        lines += ["", _heading(name, tool, evidence)]
        if tool.batch:
            lines.append(f"- Each item of {tool.batch} goes alone, in turn. An error undoes all.")
        lines += _tool(tool.rules, evidence)
    return "\n".join(lines)


def _heading(name: str, tool: Tool, evidence: bool) -> str:
    heading = name or "Any action"
    if tool.arguments:
        heading += f"({', '.join(tool.arguments)})"
    if evidence and tool.held_out:
        verdict = "allows the outcome of" if tool.has_chance else "right on"
        heading += f": {verdict} {tool.right} of {tool.held_out} held-out rows"
    return heading


def _tool(rules: Sequence[Rule], evidence: bool) -> Iterator[str]:
    wording = Wording({})
    for expr, name in named_parts(rules).items():
        yield f"- Let `{name}` be {wording.words(expr)}."
        wording = Wording({**wording.names, expr: name})
    cases = [[*case] for _, case in groupby(rules, lambda rule: rule.when)]
    for outcomes, alike in groupby(cases, lambda case: [*wording.outcomes(case)]):
        for number, (rule, *_) in enumerate(alike):
            opening = "Otherwise" if len(cases) > 1 else "Always"
            if rule.when:
                tests = " and ".join(map(wording.words, rule.when))
                opening = f"Or if {tests}" if number else f"If {tests}"
            doubt = ", unsure" if rule.unsure else ""
            record = f"  [{rule.rows - rule.wrong} of {rule.rows}{doubt}]" if evidence else ""
            yield f"{' ' if number else '-'} {opening}:{record}"
        yield from _indented(outcomes)


def _indented(lines: Sequence[str]) -> Iterator[str]:
    return (f"    {line}" for line in lines or ["Nothing changes."])


class Wording:
    """Puts expressions and outcomes in words. `names` stand for some expressions."""

    def __init__(self, names: Mapping[Expr, str]) -> None:
        self.names = names

    def outcomes(self, case: Sequence[Rule]) -> Iterator[str]:
        for rule in case:
            if len(case) == 1:
                yield from self.outcome(rule)
            else:
                yield f"With probability {rule.chance:.3g}:"
                yield from _indented([*self.outcome(rule)])

    def outcome(self, rule: Rule) -> Iterator[str]:
        yield from self._statements(rule.effects())
        if rule.reply:
            yield f"{'Fail with' if rule.error else 'Reply'} {self.words(rule.reply)}"
        if rule.reward not in (const(0), const(0.0)):
            yield f"The reward is {self.words(rule.reward)}."
        if rule.done == const(True):
            yield "The episode ends."
        elif rule.done != const(False):
            yield f"`done` is {self.words(rule.done)}."

    def _statements(self, effects: Sequence[Effect]) -> Iterator[str]:
        for effect in effects:
            match effect:
                case If(branches, default):
                    for at, (test, body) in enumerate(branches):
                        opening = "Else if" if at else "If"
                        yield from self._block(f"{opening} {self.words(test)}", body)
                    if default:
                        yield from self._block("Else", default)
                case ForEach(item, keys, body):
                    head = f"For each {self.words(item)} of {self.words(keys)}"
                    yield from self._block(head, body)
                case Assign(path, value) if value == NOTHING:
                    yield f"Delete {self._place(path)}."
                case Assign(path, value):
                    yield f"Set {self._place(path)} to {self.words(value)}."
                case Append(path, ("items", added)) | Append(path, added):
                    yield f"Add to {self._place(path)}: {self.words(added)}."

    def _block(self, head: str, effects: Sequence[Effect]) -> list[str]:
        return [f"{head}:", *_indented([*self._statements(effects)])]

    def _place(self, path: Path) -> str:
        return self._path(place_at(path[:-1]), path[-1]) if path else "state"

    def words(self, expr: Expr) -> str:
        if expr in self.names:
            return self.names[expr]
        match expr:
            case "const", _:
                value = value_of(expr)
                return "nothing" if value is MISSING else json.dumps(value, ensure_ascii=False)
            case "var", name:
                return str(name)
            case "get", holder, key:
                return self._path(holder, key)
            case "not", (name, *sides) if name in _TESTS:
                return _TESTS[name][1].format(*map(self.words, sides))
            case "take" | "take_last" as name, source, limit if limit == const(-1):
                return f"{self.words(source)} without its {'last' if name == 'take' else 'first'}"
            case "filtered", source, ("lambda", item, body):
                test = self.words(body[1] if body[0] == "truth" else body)
                return f"(each {self.words(item)} of {self.words(source)} where {test})"
            case "mapped", source, ("lambda", item, body):
                return f"({self.words(body)} for each {self.words(item)} of {self.words(source)})"
            case "ordered", source, ("lambda", _, body), descending:
                way = ", descending" if descending == const(True) else ""
                return f"({self.words(source)}, sorted by {self.words(body)}{way})"
            case "put_each", source, keys, ("lambda", item, body):
                places = f"each {self.words(item)} of {self.words(keys)}"
                return f"({self.words(source)} with {self.words(body)} at {places})"
        return _phrase(expr[0], [self.words(operand) for operand in expr[1:]])

    def _path(self, holder: Expr, key: Expr) -> str:
        name = value_of(key) if key[0] == "const" else None
        if holder == ARGUMENTS and name is not None:
            return f"argument {name + 1}" if type(name) is int else str(name)
        if type(name) is str and name.isidentifier():
            return f"{self.words(holder)}.{name}"
        if key[0] == "locate" and key[1] == holder:
            field = self.words(key[2]).strip('"')
            return f"{self.words(holder)}[{field} = {self.words(key[3])}]"
        return f"{self.words(holder)}[{self.words(key)}]"


def _phrase(operator: str, operands: list[str]) -> str:
    if operator in _TESTS:
        return _TESTS[operator][0].format(*operands)
    if operator in _PHRASES:
        return _PHRASES[operator].format(*operands, field="".join(operands[1:2]).strip('"'))
    pairs = list(zip(operands[::2], operands[1::2], strict=False))
    match operator:
        case "and":
            return " and ".join(operands)
        case "or":
            return f"({', or '.join(operands)})"
        case "cases":
            branches = "; ".join(f"{value} if {test}" for test, value in pairs)
            return f"({branches}; else {operands[-1]})"
        case "record":
            return "{" + ", ".join(f"{key}: {value}" for key, value in pairs) + "}"
        case "items":
            return f"[{', '.join(operands)}]"
        case "text":
            pieces = (own[1:-1] if own[0] == own[-1] == '"' else f"<{own}>" for own in operands)
            return f'"{"".join(pieces)}"'
    return f"{operator.replace('_', ' ')}({', '.join(operands)})"

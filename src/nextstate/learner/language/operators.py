"""The table of operators, and checking and compiling the terms that are made of them.

A term is an object (a position, or None), a group (a bit mask of positions), a value (JSON, or
`UNSET` where there is none) or a test. No operator raises: on unfit operands it has no value.
"""

import json
import re
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import UNSET, convert

from nextstate.core.json_values import frozen
from nextstate.learner.language import meanings as means
from nextstate.learner.language import mentions, older, relations
from nextstate.learner.language.meanings import checklist, is_number
from nextstate.learner.language.scene import Scene, stem_of
from nextstate.learner.language.terms import ABSENT, NOWHERE, PROGRESS_KEYS, Case, Term

Evaluator = Callable[[Case], Any]


class Operator(NamedTuple):
    """`sorts` is a signature: "ov>t" takes an object and a value, and gives a test.

    "g" is a group, "p" a placeholder, "*" any number of values and "+" any number of objects.
    `parameter` parses a term's `data`. `opposite` words the negated test, if "is not" won't do.
    """

    sorts: str
    wording: str
    meaning: Callable[..., object]
    parameter: Callable[[str], object] = str
    opposite: str = ""


def _index(text: str) -> int:
    if not 0 <= int(text) < 1000:
        raise ValueError(f"{text} is out of range")
    return int(text)


def _word_place(text: str) -> tuple[int, int]:
    gap, index = text.split(",")
    return _index(gap), _index(index)


def _one_of(choices: Collection[str]) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in choices:
            raise ValueError(f"{text!r} is unknown")
        return text

    return parse


def _json(kind: object) -> Callable[[str], object]:
    return lambda text: convert(json.loads(text), kind)


_Plain = str | int | float | bool | None
_pairs = _json(tuple[tuple[_Plain, _Plain], ...])
_progress_key = _one_of(PROGRESS_KEYS)

_mentioned = means.of_scene(mentions.mentioned)


_O = Operator

# In a wording, {0}, {1}.. are the operands and {data} is the parameter. `sentences` words the
# operators that have none. A group's wording completes "something that ...".
OPERATORS: dict[str, Operator] = {
    "me": _O(">o", "", lambda case, _: case.me),
    "argument": _O(
        ">o",
        "",
        lambda case, i: case.command.arguments[i] if i < len(case.command.arguments) else None,
        _index,
    ),
    "holder": _O(
        "o>o", "the holder of {0}", lambda c, _, at: None if at is None else c.scene.holder[at]
    ),
    "the": _O(">o", "the {data}", means.first(lambda item: item.type)),
    "named": _O(">o", "the {data}", means.first(stem_of)),
    "mentioned": _O(
        "o>o",
        "the {data} that the task names (or else {0})",
        lambda case, kind, usual: (*_mentioned(case, kind)[:1], usual)[0],
    ),
    "enclosing": _O("o>o", "the {data} around {0}", means.enclosing),
    "referent": _O(
        "v>o",
        "the object named by {0}",
        lambda case, _, name: case.scene.first.get(name) if isinstance(name, str) else None,
    ),
    "thing": _O(">o", "{data}", lambda case, name: case.scene.first.get(name)),
    "filler": _O("+>o", "", relations.filler, relations.pattern),
    "nowhere": _O(">p", "nowhere", lambda *_: NOWHERE),
    # Values.
    "constant": _O(">v", "{data}", lambda _, value: value, json.loads),
    "absent": _O(">p", "absent", lambda *_: ABSENT),
    "entry": _O(">v", "K", lambda case, _: UNSET if case.entry is None else case.entry),
    "property": _O(
        "o>v",
        "{data} of {0}",
        lambda c, key, at: UNSET if at is None else c.scene.objects[at].properties.get(key, UNSET),
    ),
    "new": _O("o>v", "the new {data} of {0}", means.new_property),
    "name": _O("o>v", "the full name of {0}", means.of_object(lambda item: item.name)),
    "stem": _O("o>v", "the name of {0}", means.of_object(stem_of)),
    "type": _O("o>v", "the type of {0}", means.of_object(lambda item: item.type)),
    "item": _O("vv>v", "entry {1} in {0}", means.entry_of),
    "field": _O(">v", "the action's {data}", lambda case, key: case.command.fields.get(key, UNSET)),
    "verb": _O(">v", "the verb", lambda case, _: case.command.verb),
    "word": _O(">v", "", means.word_at, _word_place),
    "number": _O(
        ">v",
        "the command's number",
        lambda case, _: UNSET if case.command.number is None else case.command.number,
    ),
    "progress": _O(
        ">v", "the old {data}", lambda case, key: getattr(case.progress, key), _progress_key
    ),
    "new progress": _O(">v", "the new {data}", means.new_progress, _progress_key),
    "asked": _O(
        "o>v", "the index of the entry in {data} of {0} that the task mentions", means.asked
    ),
    "wanted": _O(
        "o>v",
        "the number of values that {data} of {0} lists",
        lambda case, key, at: checklist(case, (at, key)).wanted,
    ),
    "met": _O(
        "o>v",
        "the number of values in {data} of {0} that the listed objects have",
        lambda case, key, at: checklist(case, (at, key)).met,
    ),
    "joined": _O(
        "vv>v",
        '{0}, "{data}" and {1}',
        lambda _, mark, a, b: a + mark + b if isinstance(a, str) and isinstance(b, str) else UNSET,
    ),
    "count": _O("g>v", "", lambda _, __, group: group.bit_count()),
    "before": _O("v>v", "{0} before the step", lambda *_: UNSET),  # See `compile_term`.
    "plus": _O("vv>v", "{0} plus {1}", means.arithmetic(lambda a, b: a + b)),
    "minus": _O("vv>v", "{0} minus {1}", means.arithmetic(lambda a, b: a - b)),
    "times": _O("vv>v", "{0} times {1}", means.arithmetic(lambda a, b: a * b)),
    "over": _O("vv>v", "{0} divided by {1}", means.arithmetic(lambda a, b: a / b)),
    "rounded": _O(
        "vv>v",
        "{0}, rounded to {1} decimals",
        means.arithmetic(lambda a, digits: round(a, min(abs(int(digits)), 15))),
    ),
    "modulo": _O("vv>v", "({0}) modulo {1}", means.arithmetic(lambda a, b: a % b)),
    "towards": _O(
        "vvv>v",
        "{0}, moved towards {1} by at most {2}",
        means.arithmetic(lambda a, goal, by: min(a + by, goal) if a < goal else max(a - by, goal)),
    ),
    "fold": _O("v>v", "the {data} of the entries in {0}", means.folded, _one_of(means.FOLDS)),
    "list": _O("*>v", "", lambda _, __, *parts: UNSET if UNSET in parts else list(parts)),
    "with": _O(
        "vv>v",
        "{0} with {1} appended",
        lambda _, __, old, part: (
            [*old, part] if means.is_list(old) and part is not UNSET else UNSET
        ),
    ),
    "without": _O(
        "vv>v",
        "{0} without {1}",
        lambda _, __, old, part: [x for x in old if x != part] if means.is_list(old) else UNSET,
    ),
    "without one": _O("vv>v", "{0} without its first {1}", means.without_one),
    # Groups.
    "all": _O(">g", "exists", lambda case, _: (1 << len(case.scene.objects)) - 1),
    "contents": _O(
        "o>g", "is directly in {0}", means.related(lambda scene, at: scene.children[at])
    ),
    "inside": _O("o>g", "is anywhere inside {0}", means.related(Scene.inside)),
    "around": _O("o>g", "is around {0}", means.related(Scene.around)),
    "links": _O("o>g", "is named in the properties of {0}", means.related(Scene.links)),
    "chain": _O("o>g", "is in the chain of links from {0}", means.related(means.linked_from)),
    "naming": _O(
        "o>g",
        "is linked to {0}",
        means.related(
            lambda s, at: [other for other in range(len(s.objects)) if at in s.links(other)]
        ),
    ),
    "astray": _O(
        "o>g",
        "is listed in {data} of {0} with other values than it has",
        lambda case, key, at: checklist(case, (at, key)).astray,
    ),
    "typed": _O(">g", "is of type {data}", means.where(lambda _, item, kind: item.type == kind)),
    "called": _O(
        ">g", "is called {data}", means.where(lambda _, item, stem: stem_of(item) == stem)
    ),
    "having": _O(
        ">g",
        "",
        means.where(lambda _, item, pair: item.properties.get(pair[0], UNSET) == pair[1]),
        _json(tuple[str, _Plain]),
    ),
    "greatest": _O(">g", "is among those with the greatest {data}", means.extreme(max)),
    "least": _O(">g", "is among those with the least {data}", means.extreme(min)),
    "those": _O("t>g", "is such that {0}", lambda *_: 0),  # See `compile_term`.
    # Only files of format 1 have the next two.
    "loose": _O(
        ">g", "is linked to nothing by some entry in {data}", means.where(older.has_loose_end)
    ),
    "eldest": _O(">g", "is the first of its type in its holder", means.of_scene(older.eldest)),
    "both": _O("gg>g", "{0} and {1}", lambda _, __, left, right: left & right),
    "except": _O("gg>g", "", lambda _, __, left, right: left & ~right),
    # Tests.
    "not": _O("t>t", "", lambda _, __, test: not test),
    "equal": _O("vv>t", "{0} is {1}", means.equal),
    "less": _O(
        "vv>t", "{0} is less than {1}", lambda _, __, a, b: is_number(a) and is_number(b) and a < b
    ),
    "at most": _O(
        "vv>t", "{0} is at most {1}", lambda _, __, a, b: is_number(a) and is_number(b) and a <= b
    ),
    "same": _O("oo>t", "{0} is {1}", lambda _, __, left, right: left is not None and left == right),
    "exists": _O(
        "o>t", "{0} exists", lambda _, __, at: at is not None, opposite="{0} does not exist"
    ),
    "in task": _O(
        "v>t",
        "the task mentions {0}",
        lambda case, _, v: v is not UNSET and mentions.says(case.scene.task_text, str(v)),
        opposite="the task does not mention {0}",
    ),
    "says": _O(
        ">t",
        'the command says "{data}"',
        lambda case, word: any(word in gap for gap in case.command.words),
        opposite='the command does not say "{data}"',
    ),
    "holds": _O("+>t", "", relations.holds, relations.pattern),
    "within": _O(">t", "", relations.within, _pairs),
    "changed": _O(
        ">t",
        "the state has changed",
        lambda case, _: case.earlier not in (None, case.scene),
        opposite="the state has not changed",
    ),
    "member": _O("og>t", "", lambda _, __, at, group: at is not None and bool(group >> at & 1)),
    "some": _O("g>t", "something {0}", lambda _, __, group: group != 0, opposite="nothing {0}"),
    # Only JSON models of format 2 have the rest.
    "placed": _O("o*>o", "", older.placed, _json(tuple[str, ...])),
    "part": _O("o>o", "the {data} of {0}", older.part_of),
    "lookup": _O("v>v", "", older.looked_up, _pairs),
    "among": _O(
        "v>t",
        "{0} is one of {data}",
        lambda _, choices, value: frozen(value) in choices,
        lambda text: frozenset(map(frozen, json.loads(text))),
        opposite="{0} is none of {data}",
    ),
    "listed": _O(
        "vv>t", "{0} is in {1}", lambda _, __, part, whole: means.is_list(whole) and part in whole
    ),
}


@lru_cache(maxsize=2**14)
def compile_term(expression: Term) -> Evaluator:
    """A function that gives a term's value in a case."""
    operator = OPERATORS[expression.op]
    meaning, data = operator.meaning, operator.parameter(expression.data)
    match [compile_term(inner) for inner in expression.terms]:
        case [inner] if expression.op == "before":
            return lambda case: inner(Case(case.earlier or case.scene, {}))
        case [inner] if expression.op == "those":
            return means.those(inner)
        case []:
            return lambda case: meaning(case, data)
        case [inner]:
            return lambda case: meaning(case, data, inner(case))
        case [left, right]:
            return lambda case: meaning(case, data, left(case), right(case))
        case operands:
            return lambda case: meaning(case, data, *[inner(case) for inner in operands])


def compile_conjunction(tests: Iterable[Term]) -> Callable[[Case], bool]:
    """A function that says whether all the tests hold in a case."""
    compiled = list(map(compile_term, tests))
    return lambda case: all(test(case) for test in compiled)


def sort_of(expression: Term, depth: int = 40) -> str:
    """The letter of a term's sort. Raises `ValueError` for a term that is not well formed."""
    operator = OPERATORS.get(expression.op)
    if operator is None:
        raise ValueError(f"unknown operator {expression.op!r:.40}")
    if depth == 0:
        raise ValueError("a term is nested too deeply")
    takes, gives = operator.sorts.split(">")
    given = "".join(sort_of(inner, depth - 1) for inner in expression.terms)
    if not re.fullmatch(takes.replace("*", "v*").replace("+", "o*"), given):
        raise ValueError(f"wrong operands for {expression.op!r}")
    try:
        operator.parameter(expression.data)
    except (ValueError, TypeError, RecursionError):
        raise ValueError(f"wrong parameter {expression.data!r:.40} for {expression.op!r}") from None
    return gives

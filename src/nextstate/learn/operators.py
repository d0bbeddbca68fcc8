"""The language of rules: each operator's meaning, with its wording beside it.

A term is an object (a position, or None), a group (a bit mask of positions), a value (JSON, or
`UNSET` where there is none) or a test. No operator fails: what makes no sense has no value.
"""

import json
import math
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import UNSET

from nextstate.learn import mentions
from nextstate.learn.checklists import standing
from nextstate.learn.scene import Scene, stem_of
from nextstate.learn.terms import ABSENT, NOWHERE, Case, Term
from nextstate.state.compare import same_value

Reader = Callable[[Case], Any]


class Operator(NamedTuple):
    """`sorts` is like "ov>t": takes an object and a value, gives a test. "*" is any values."""

    sorts: str
    wording: str
    meaning: Callable[..., Any]
    parameter: Callable[[str], Any] = str
    opposite: str = ""


def is_number(value: Any) -> bool:
    """Whether a value is a number; a boolean is not."""
    return type(value) in (int, float)


def _mask(positions: Iterable[int]) -> int:
    mask = 0
    for position in positions:
        mask |= 1 << position
    return mask


def _of_scene(find: Callable[[Scene, Any], Any]) -> Callable[[Case, Any], Any]:
    """An operator that depends on the scene alone, and so is worked out once for each."""

    def meaning(case: Case, data: Any) -> Any:
        memo, key = case.scene.memo, (find, data)
        if key not in memo:
            memo[key] = find(case.scene, data)
        return memo[key]

    return meaning


def _where(test: Callable[[Scene, Any, Any], Any]) -> Callable[[Case, Any], Any]:
    return _of_scene(
        lambda scene, data: _mask(
            [at for at, item in enumerate(scene.objects) if test(scene, item, data)]
        )
    )


def _first(label: Callable[[Any], str]) -> Callable[[Case, Any], Any]:
    return _of_scene(
        lambda scene, data: next(
            (at for at, item in enumerate(scene.objects) if label(item) == data), None
        )
    )


def _related(find: Callable[[Scene, int], Iterable[int]]) -> Callable[..., int]:
    def meaning(case: Case, _: str, at: int | None) -> int:
        if at is None:
            return 0
        memo, key = case.scene.memo, (find, at)
        if key not in memo:
            memo[key] = _mask(find(case.scene, at))
        mask: int = memo[key]
        return mask

    return meaning


def _arithmetic(work: Callable[..., Any]) -> Callable[..., Any]:
    def meaning(_: Case, __: str, *numbers: Any) -> Any:
        for number in numbers:
            if type(number) is not int and type(number) is not float:
                return UNSET
        try:
            return work(*numbers)
        except (ArithmeticError, ValueError):
            return UNSET

    return meaning


def _extreme(pick: Callable[..., Any]) -> Callable[[Case, Any], Any]:
    def find(scene: Scene, key: str) -> int:
        values = [item.properties.get(key) for item in scene.objects]
        best = pick(filter(is_number, values), default=UNSET)
        return _mask(at for at, value in enumerate(values) if value == best)

    return _of_scene(find)


def _chain(scene: Scene, start: int) -> list[int]:
    found = [start]
    for position in found:
        found += [at for at in dict.fromkeys(scene.links(position)) if at not in found]
    return found


def _eldest(scene: Scene, _: str) -> int:
    firsts = ({scene.objects[kid].type: kid for kid in reversed(kids)} for kids in scene.kids)
    return _mask(kid for by_type in firsts for kid in by_type.values())


def _has_loose_end(scene: Scene, item: Any, key: str) -> bool:
    table = item.properties.get(key)
    return isinstance(table, dict) and not all(map(scene.named_in, table.values()))


def _enclosing(case: Case, kind: str, at: int | None) -> int | None:
    holders = () if at is None else case.scene.around(at)
    return next((other for other in holders if case.scene.objects[other].type == kind), None)


def _item(_: Case, __: str, whole: Any, key: Any) -> Any:
    if isinstance(whole, dict):
        return whole.get(key, UNSET) if isinstance(key, str) else UNSET
    if isinstance(whole, list | tuple) and type(key) is int and 0 <= key < len(whole):
        return whole[key]
    return UNSET


def _word(case: Case, place: tuple[int, int]) -> Any:
    words, (gap, index) = case.command.words, place
    return words[gap][index] if gap < len(words) and index < len(words[gap]) else UNSET


def _new(case: Case, key: str, at: int | None) -> Any:
    if at is None:
        return UNSET
    old = case.scene.objects[at].properties.get(key, UNSET)
    new = case.new.get(("property", key, None), {}).get((at, None), old)  # type: ignore[call-overload]
    return UNSET if new is ABSENT else new


def _new_progress(case: Case, key: str) -> Any:
    old = getattr(case.progress, key)
    return case.new.get(("progress", key, None), {}).get((None, None), old)  # type: ignore[call-overload]


def _asked(case: Case, key: str, at: int | None) -> Any:
    choices = None if at is None else case.scene.objects[at].properties.get(key)
    index = mentions.asked_index(case.scene, key, choices) if _is_list(choices) else None  # type: ignore[arg-type]
    return UNSET if index is None else index


def _product(_: Case, __: str, whole: Any) -> Any:
    parts = list(whole.values()) if isinstance(whole, dict) else whole
    return math.prod(parts) if _is_list(parts) and parts and all(map(is_number, parts)) else UNSET


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def _equal(_: Case, __: str, left: Any, right: Any) -> bool:
    if left is UNSET:
        return False
    if left is right or type(left) is bool or type(left) is str:
        return left is right or (type(left) is str and left == right)
    return same_value(left, right)


def _index(text: str) -> int:
    if not 0 <= int(text) < 1000:
        raise ValueError(f"{text} is out of range")
    return int(text)


def _word_place(text: str) -> tuple[int, int]:
    gap, index = text.split(",")
    return _index(gap), _index(index)


def _progress_key(text: str) -> str:
    if text not in ("score", "over", "won"):
        raise ValueError(f"{text!r} is no part of the progress")
    return text


def _key_and_value(text: str) -> tuple[str, Any]:
    key, value = json.loads(text)
    if not isinstance(key, str) or isinstance(value, list | dict):
        raise ValueError("expected a key and a plain value")
    return key, value


_mentioned = _of_scene(lambda scene, kind: mentions.mentioned(scene, kind)[:1])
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
    "the": _O(">o", "the {data}", _first(lambda item: item.type)),
    "named": _O(">o", "the {data}", _first(stem_of)),
    "mentioned": _O(
        "o>o",
        "the {data} that the task names (or else {0})",
        lambda case, kind, usual: (*_mentioned(case, kind), usual)[0],
    ),
    "enclosing": _O("o>o", "the {data} around {0}", _enclosing),
    "referent": _O(
        "v>o",
        "the object named by {0}",
        lambda case, _, name: case.scene.first.get(name) if isinstance(name, str) else None,
    ),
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
    "new": _O("o>v", "the new {data} of {0}", _new),
    "name": _O(
        "o>v",
        "the full name of {0}",
        lambda case, _, at: UNSET if at is None else case.scene.objects[at].name,
    ),
    "stem": _O(
        "o>v",
        "the name of {0}",
        lambda case, _, at: UNSET if at is None else stem_of(case.scene.objects[at]),
    ),
    "type": _O(
        "o>v",
        "the type of {0}",
        lambda case, _, at: UNSET if at is None else case.scene.objects[at].type,
    ),
    "item": _O("vv>v", "entry {1} in {0}", _item),
    "verb": _O(">v", "the verb", lambda case, _: case.command.verb),
    "word": _O(">v", "", _word, _word_place),
    "number": _O(
        ">v",
        "the command's number",
        lambda case, _: UNSET if case.command.number is None else case.command.number,
    ),
    "progress": _O(
        ">v", "the old {data}", lambda case, key: getattr(case.progress, key), _progress_key
    ),
    "new progress": _O(">v", "the new {data}", _new_progress, _progress_key),
    "asked": _O("o>v", "the index of the entry in {data} of {0} that the task mentions", _asked),
    "wanted": _O(
        "o>v",
        "the number of values that {data} of {0} lists",
        lambda case, key, at: standing(case.scene, at, key).wanted,
    ),
    "met": _O(
        "o>v",
        "the number of values in {data} of {0} that the listed objects have",
        lambda case, key, at: standing(case.scene, at, key).met,
    ),
    "joined": _O(
        "vv>v",
        "{0}, a space and {1}",
        lambda _, __, a, b: f"{a} {b}" if isinstance(a, str) and isinstance(b, str) else UNSET,
    ),
    "count": _O("g>v", "", lambda _, __, group: group.bit_count()),
    "before": _O("v>v", "{0} before the step", lambda *_: UNSET),  # See `reader`.
    "plus": _O("vv>v", "{0} plus {1}", _arithmetic(lambda a, b: a + b)),
    "minus": _O("vv>v", "{0} minus {1}", _arithmetic(lambda a, b: a - b)),
    "times": _O("vv>v", "{0} times {1}", _arithmetic(lambda a, b: a * b)),
    "share": _O(
        "vvv>v",
        "{0} divided by {1}, rounded to {2} decimals",
        _arithmetic(lambda part, whole, digits: round(part / whole, min(abs(int(digits)), 15))),
    ),
    "modulo": _O("vv>v", "({0}) modulo {1}", _arithmetic(lambda a, b: a % b)),
    "towards": _O(
        "vvv>v",
        "{0}, moved towards {1} by at most {2}",
        _arithmetic(lambda a, goal, by: min(a + by, goal) if a < goal else max(a - by, goal)),
    ),
    "product": _O("v>v", "the product of the entries in {0}", _product),
    "list": _O("*>v", "", lambda _, __, *parts: UNSET if UNSET in parts else list(parts)),
    "with": _O(
        "vv>v",
        "{0} with {1} appended",
        lambda _, __, old, part: [*old, part] if _is_list(old) and part is not UNSET else UNSET,
    ),
    "without": _O(
        "vv>v",
        "{0} without {1}",
        lambda _, __, old, part: [x for x in old if x != part] if _is_list(old) else UNSET,
    ),
    # Groups.
    "all": _O(">g", "exists", lambda case, _: (1 << len(case.scene.objects)) - 1),
    "contents": _O("o>g", "is directly in {0}", _related(lambda scene, at: scene.kids[at])),
    "inside": _O("o>g", "is anywhere inside {0}", _related(Scene.inside)),
    "around": _O("o>g", "is around {0}", _related(Scene.around)),
    "links": _O("o>g", "is named in the properties of {0}", _related(Scene.links)),
    "chain": _O("o>g", "is in the chain of links from {0}", _related(_chain)),
    "naming": _O(
        "o>g",
        "is linked to {0}",
        _related(lambda s, at: [other for other in range(len(s.objects)) if at in s.links(other)]),
    ),
    "astray": _O(
        "o>g",
        "is listed in {data} of {0} with other values than it has",
        lambda case, key, at: standing(case.scene, at, key).astray,
    ),
    "typed": _O(">g", "is of type {data}", _where(lambda _, item, kind: item.type == kind)),
    "called": _O(">g", "is called {data}", _where(lambda _, item, stem: stem_of(item) == stem)),
    "having": _O(
        ">g",
        "",
        _where(lambda _, item, pair: item.properties.get(pair[0], UNSET) == pair[1]),
        _key_and_value,
    ),
    "greatest": _O(">g", "is among those with the greatest {data}", _extreme(max)),
    "least": _O(">g", "is among those with the least {data}", _extreme(min)),
    "said": _O(
        ">g",
        "is of a {data} that the task mentions",
        _where(lambda s, item, key: mentions.says(s.task_text, str(item.properties.get(key, "")))),
    ),
    "loose": _O(">g", "is linked to nothing by some entry in {data}", _where(_has_loose_end)),
    "eldest": _O(">g", "is the first of its type in its holder", _of_scene(_eldest)),
    "both": _O("gg>g", "{0} and {1}", lambda _, __, left, right: left & right),
    "except": _O("gg>g", "", lambda _, __, left, right: left & ~right),
    # Tests.
    "not": _O("t>t", "", lambda _, __, test: not test),
    "equal": _O("vv>t", "{0} is {1}", _equal, opposite="{0} is not {1}"),
    "less": _O(
        "vv>t",
        "{0} is less than {1}",
        lambda _, __, a, b: is_number(a) and is_number(b) and a < b,
        opposite="{0} is not less than {1}",
    ),
    "at most": _O(
        "vv>t",
        "{0} is at most {1}",
        lambda _, __, a, b: is_number(a) and is_number(b) and a <= b,
        opposite="{0} is not at most {1}",
    ),
    "same": _O(
        "oo>t",
        "{0} is {1}",
        lambda _, __, left, right: left is not None and left == right,
        opposite="{0} is not {1}",
    ),
    "exists": _O(
        "o>t", "{0} exists", lambda _, __, at: at is not None, opposite="{0} does not exist"
    ),
    "says": _O(
        ">t",
        'the command says "{data}"',
        lambda case, word: any(word in gap for gap in case.command.words),
        opposite='the command does not say "{data}"',
    ),
    "member": _O("og>t", "", lambda _, __, at, group: at is not None and bool(group >> at & 1)),
    "some": _O("g>t", "something {0}", lambda _, __, group: group != 0, opposite="nothing {0}"),
}


@lru_cache(maxsize=2**14)
def reader(expression: Term) -> Reader:
    """A function that gives a term's value in a case."""
    operator = OPERATORS[expression.op]
    meaning, data = operator.meaning, operator.parameter(expression.data)
    match [reader(inner) for inner in expression.terms]:
        case [inner] if expression.op == "before":
            return lambda case: inner(Case(case.earlier or case.scene, {}))
        case []:
            return lambda case: meaning(case, data)
        case [inner]:
            return lambda case: meaning(case, data, inner(case))
        case [left, right]:
            return lambda case: meaning(case, data, left(case), right(case))
        case operands:
            return lambda case: meaning(case, data, *[inner(case) for inner in operands])


def sort_of(expression: Term, depth: int = 40) -> str:
    """The letter of a term's sort. Raises `ValueError` for a term that is not well formed."""
    operator = OPERATORS.get(expression.op)
    if operator is None:
        raise ValueError(f"unknown operator {expression.op!r:.40}")
    if depth == 0:
        raise ValueError("a term is nested too deeply")
    takes, gives = operator.sorts.split(">")
    given = "".join(sort_of(inner, depth - 1) for inner in expression.terms)
    if given != takes.replace("*", "v" * len(given)):
        raise ValueError(f"wrong operands for {expression.op!r}")
    try:
        operator.parameter(expression.data)
    except (ValueError, TypeError, RecursionError):
        raise ValueError(f"wrong parameter {expression.data!r:.40} for {expression.op!r}") from None
    return gives

"""PDDL files as nested lists, with their names checked.

The `pddl` library checks the syntax. Its classes are not used: they refuse a goal with `or` or a
quantifier, and any feature that a file uses without declaring it.
"""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import Struct

from nextstate.errors import NextstateError

Formula = list[Any]
Typed = list[tuple[str, list[str]]]
"""Names in their order, each with the types that it may have."""

_CONNECTIVES = ("and", "or", "not", "imply", "when")
_LACKING = {
    "durative actions": r":durative-action\s",
    "derived predicates": r":(derived|axiom)\s",
    "processes and events": r":(process|event)\s",
    "constraints and preferences": r"\(\s*(:constraints\s*\(|preference\s+[^\s?()]*\s*\()",
    "random effects": r"\(\s*(oneof\s*\(|probabilistic\s+\d)",
    "numeric fluents": r"\(\s*([<>]|(increase|decrease|assign|scale-\w+)\s*\((?!\s*total-cost))",
}


class Action(Struct, frozen=True):
    parameters: Typed
    precondition: Formula
    effect: Formula


class Definition:
    """A domain, or a problem with what its domain declares."""

    def __init__(self, path: Path, text: str, domain: "Definition | None" = None) -> None:
        self.path = path
        sections = _nested(path, text, "problem" if domain else "domain")[2:]
        parts = {head: rest for head, *rest in sections}
        self.parents: dict[str, list[str]] = (
            domain.parents if domain else dict(typed(parts.get(":types", [])))
        )
        self.types = {"object", *self.parents}.union(*self.parents.values())
        self.arity: dict[str, int] = (
            domain.arity
            if domain
            else {p[0]: len(typed(p[1:])) for p in parts.get(":predicates", [])}
        )
        own = self._declared(parts.get(":objects" if domain else ":constants", []))
        self.objects: Typed = [*(domain.objects if domain else ()), *own]
        self.init = [fact for fact in parts.get(":init", []) if fact[0] not in ("=", "not")]
        self.goal: Formula = parts.get(":goal", [[]])[0]
        names = {name for name, _ in self.objects}
        self._check(["and", *self.init, self.goal], names)
        self.actions: dict[str, Action] = {}
        for _, name, *rest in (section for section in sections if section[0] == ":action"):
            keys: dict[str, Formula] = {":precondition": [], ":effect": []}
            keys.update(zip(rest[::2], rest[1::2], strict=True))
            parameters = self._declared(keys[":parameters"])
            self.actions[name] = Action(parameters, keys[":precondition"], keys[":effect"])
            self._check(
                ["and", keys[":precondition"], keys[":effect"]], {*names, *dict(parameters)}
            )

    def _declared(self, words: Formula) -> Typed:
        found = typed(words)
        if missing := [kind for _, kinds in found for kind in kinds if kind not in self.types]:
            raise NextstateError(f"{self.path}: the type {missing[0]} is not declared.")
        return found

    def _check(self, formula: Formula, names: set[str]) -> None:
        head, *rest = formula or ["and"]
        nested = any(isinstance(part, list) for part in rest)
        if head in ("forall", "exists"):
            self._check(rest[1], {*names, *dict(self._declared(rest[0]))})
        elif head in _CONNECTIVES:
            for part in rest:
                self._check(part, names)
        elif nested or head == "increase":
            if head != "increase" or rest[0] not in ("total-cost", ["total-cost"]):
                raise _lacking(self.path, "numeric fluents")
        elif head != "=" and self.arity.get(head) != len(rest):
            raise NextstateError(
                f"{self.path}: ({' '.join(formula)}) fits no predicate that the domain declares."
            )
        elif missing := [name for name in rest if name not in names]:
            raise NextstateError(
                f"{self.path}: {missing[0]} in ({' '.join(formula)}) is not declared."
            )


def typed(words: Formula) -> Typed:
    """From `a b - t c - (either u v) d`."""
    found: Typed = []
    waiting: list[str] = []
    for word in (rest := iter([*words, "-", "object"])):
        if word == "-":
            kind = next(rest)
            found += [(name, [kind] if isinstance(kind, str) else kind[1:]) for name in waiting]
            waiting = []
        else:
            waiting.append(word)
    return found


def atoms(formula: Formula) -> Iterator[Formula]:
    """Every atom in a formula, however deep."""
    head, *rest = formula or ["and"]
    if head in (*_CONNECTIVES, "forall", "exists"):
        for part in rest if head in _CONNECTIVES else rest[1:]:
            yield from atoms(part)
    else:
        yield formula


def _nested(path: Path, text: str, kind: str) -> Formula:
    from lark import UnexpectedInput

    # What a file requires is told from what it uses. Line numbers stay as they are.
    text = re.sub(r";.*", "", text.lower())
    text = re.sub(r"\(\s*:requirements[^()]*\)", lambda m: re.sub(".", " ", m[0]), text)
    for feature, pattern in _LACKING.items():
        if found := re.search(pattern, text):
            line = text.count("\n", 0, found.start()) + 1
            raise _lacking(f"{path}, line {line}", feature)
    try:
        _parser().parse(text, start=kind)
    except UnexpectedInput as error:
        ended = getattr(error, "token", None) == ""
        near = " ".join(text[error.pos_in_stream :].split()[:3])
        cause = "it ends too early" if ended else f"unexpected {near!r:.60}"
        raise NextstateError(f"{path}, line {error.line}, is no PDDL {kind}: {cause}.") from None
    stack: list[Formula] = [[]]
    for word in re.findall(r"[()-]|\??[^\s()?]+", text):
        if word == "(":
            stack.append([])
        else:
            item = stack.pop() if word == ")" else word
            stack[-1].append(item)
    whole: Formula = stack[0][0]
    return whole


@cache
def _parser() -> Any:
    from lark import Lark
    from pddl.parser import GRAMMAR_FILE

    return Lark(GRAMMAR_FILE.read_text(), parser="lalr", start=["domain", "problem"])


def _lacking(place: object, feature: str) -> NextstateError:
    return NextstateError(f"{place}: nextstate's PDDL has no {feature}.")

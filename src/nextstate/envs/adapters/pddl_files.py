"""Reading a PDDL domain or problem, with its structure and its names checked.

The `pddl` library's grammar is not used: it refuses much that planners take, such as nested
effects, `either` among the types, sections in another order and actions without `:parameters`.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from nextstate.util.errors import NextstateError

Formula = list[Any]
"""Words and further lists, as they were parsed. `Definition` checks their structure."""
TypedNames = list[tuple[str, list[str]]]
"""Names in their order, each with the types that it may have."""

_CONNECTIVES = ("and", "or", "not", "imply", "when")
_SECTIONS = {
    "domain": (":requirements", ":types", ":constants", ":predicates", ":functions", ":action"),
    "problem": (":requirements", ":domain", ":objects", ":init", ":goal", ":metric", ":length"),
}
_WORD = re.compile(r"[()-]|\??[^\s()?]+|\?")
_DEEPEST = 200
_UNSUPPORTED = {
    "durative actions": r":durative-action\s",
    "derived predicates": r":(derived|axiom)\s",
    "processes and events": r":(process|event)\s",
    "constraints and preferences": r"\(\s*(:constraints\s*\(|preference\s+[^\s?()]*\s*\()",
    "random effects": r"\(\s*(oneof\s*\(|probabilistic\s+\d)",
    "numeric fluents": r"\(\s*[<>]",
}


class _Bracket(Formula):
    """What stands between two brackets, of which the first is on `line`."""

    line = 1


def _parse_sections(path: Path, text: str, kind: str) -> list[Formula]:
    """The sections of the one domain or problem in a file."""
    text = re.sub(r";.*", "", text.lower())
    for feature, pattern in _UNSUPPORTED.items():
        if found := re.search(pattern, text):
            line = text.count("\n", 0, found.start()) + 1
            raise NextstateError(f"{path}, line {line}: nextstate's PDDL has no {feature}.")
    whole = _brackets(path, text)
    match [part for part in whole if part[:1] != ["in-package"]]:
        case [["define", [name, _], *sections] as definition] if name == kind:
            for section in sections:
                if not (isinstance(section, list) and section and section[0] in _SECTIONS[kind]):
                    raise _unexpected(path, section, f"a section of a {kind}", definition)
            return sections
        case parts:
            wanted = f"only (define ({kind} NAME) ...)"
            raise _unexpected(path, parts[-1] if parts else "", wanted, whole)


def _text(formula: Formula | str) -> str:
    return formula if isinstance(formula, str) else f"({' '.join(map(_text, formula))})"


def _unexpected(path: Path, found: Formula | str, wanted: str, near: object = "") -> NextstateError:
    """The error for a part that does not belong. A word has the line of a list that is `near`."""
    place = _place(path, found, near)
    return NextstateError(f"{place}: expected {wanted}, and found {_text(found)[:60]!r}.")


def _unsupported(path: Path, feature: str, formula: Formula) -> NextstateError:
    return NextstateError(f"{_place(path, formula)}: nextstate's PDDL has no {feature}.")


def _place(path: Path, *parts: object) -> str:
    lines = [part.line for part in parts if isinstance(part, _Bracket)]
    return f"{path}, line {lines[0]}" if lines else str(path)


def _brackets(path: Path, text: str) -> _Bracket:
    stack = [_Bracket()]
    for number, line in enumerate(text.split("\n"), 1):
        for word in _WORD.findall(line):
            if word == "(":
                inner = _Bracket()
                inner.line = number
                stack[-1].append(inner)
                stack.append(inner)
            elif word == ")":
                stack.pop()
            else:
                stack[-1].append(word)
            if not stack:
                raise NextstateError(f"{path}, line {number}: this ) closes nothing.")
            if len(stack) > _DEEPEST:
                raise NextstateError(f"{path}, line {number}: brackets nest over {_DEEPEST} deep.")
    if len(stack) > 1:
        raise NextstateError(f"{path} ends too early: the ( on line {stack[-1].line} is open.")
    return stack[0]


class Action(Struct, frozen=True):
    parameters: TypedNames
    precondition: Formula
    effect: Formula


class Definition:
    """A domain, or a problem with what its domain declares.

    Sections may come in any order, and more than once. `predicates` has each name with its arity.
    """

    def __init__(self, path: Path, text: str, domain: "Definition | None" = None) -> None:
        self.path, kind = path, "problem" if domain else "domain"
        self._sections = _parse_sections(path, text, kind)
        self.parents: dict[str, set[str]] = domain.parents if domain else self._parents()
        self.types = {"object", *self.parents}.union(*self.parents.values())
        self.predicates: set[tuple[str, int]] = domain.predicates if domain else self._predicates()
        self.objects: TypedNames = list(domain.objects) if domain else []
        for section in self._all(":objects" if domain else ":constants"):
            self.objects += self._declared(section[1:], section)
        self._names = {name for name, _ in self.objects}
        self.init = self._init()
        self.goal: Formula = self._goal() if domain else ["and"]
        self.actions: dict[str, Action] = {}
        for section in self._all(":action"):
            self._add_action(section)

    def _all(self, head: str) -> list[Formula]:
        return [section for section in self._sections if section[0] == head]

    def _parents(self) -> dict[str, set[str]]:
        parents: dict[str, set[str]] = {}
        for section in self._all(":types"):
            for kind, above in self._typed(section[1:], section):
                parents.setdefault(kind, set()).update(above)
        return parents

    def _predicates(self) -> set[tuple[str, int]]:
        found = set()
        for section in self._all(":predicates"):
            for predicate in section[1:]:
                match predicate:
                    case [str(name), *variables] if _is_name(name):
                        found.add((name, len(self._typed(variables, predicate, variables=True))))
                    case _:
                        raise _unexpected(self.path, predicate, "a predicate", section)
        return found

    def _init(self) -> list[Formula]:
        """The facts that hold. Negated ones and the values of costs say nothing more."""
        facts = []
        for section in self._all(":init"):
            for fact in conjuncts(["and", *section[1:]]):
                match fact:
                    case ["not", list()] | ["=", _, *_]:
                        pass
                    case ["at", str(), list()]:
                        raise _unsupported(self.path, "timed initial literals", fact)
                    case _:
                        self._check_atom(fact, self._names, section)
                        facts.append(fact)
        return facts

    def _goal(self) -> Formula:
        match self._all(":goal"):
            case [[_, goal] as section]:
                self._check_condition(goal, self._names, section)
                return goal or ["and"]
            case []:
                raise NextstateError(f"{self.path}: the problem has no :goal.")
            case sections:
                raise _unexpected(self.path, sections[-1], "one :goal with one condition")

    def _add_action(self, section: Formula) -> None:
        name, *rest = section[1:] or [""]
        if not _is_name(name) or name in self.actions:
            raise _unexpected(self.path, section, "an action with a name of its own")
        parts: dict[str, Formula] = {":parameters": [], ":precondition": [], ":effect": []}
        left = list(parts)
        for key, value in zip(rest[::2], [*rest[1::2], None], strict=False):
            if key not in left or not isinstance(value, list):
                wanted = ":parameters, :precondition or :effect, each once and with a list"
                raise _unexpected(self.path, key, wanted, section if value is None else value)
            left.remove(key)
            parts[key] = value
        parameters = self._declared(parts[":parameters"], section, variables=True)
        if len(dict(parameters)) < len(parameters):
            raise _unexpected(self.path, parts[":parameters"], "parameters with different names")
        names = {*self._names, *dict(parameters)}
        self._check_condition(parts[":precondition"], names, section)
        self._check_effect(parts[":effect"], names, section)
        self.actions[name] = Action(parameters, parts[":precondition"], parts[":effect"])

    def _typed(self, words: Formula, outer: Formula, *, variables: bool = False) -> TypedNames:
        for before, word in zip([None, *words], words, strict=False):
            if before == "-":
                either = isinstance(word, list) and word[:1] == ["either"] and word[1:]
                if not all(map(_is_name, either or [word])):
                    raise _unexpected(self.path, word, "a type", outer)
            elif word != "-" and not _is_name(word, variable=variables):
                raise _unexpected(self.path, word, "a ?variable" if variables else "a name", outer)
        if words[-1:] == ["-"]:
            raise _unexpected(self.path, outer, "a type after the last -")
        return parse_typed(words)

    def _declared(self, words: Formula, outer: Formula, *, variables: bool = False) -> TypedNames:
        found = self._typed(words, outer, variables=variables)
        if missing := [kind for _, kinds in found for kind in kinds if kind not in self.types]:
            raise NextstateError(f"{self.path}: the type {missing[0]} is not declared.")
        return found

    def _check_condition(self, formula: Formula, names: set[str], outer: Formula) -> None:
        match formula:
            case ["forall" | "exists", list(variables), part]:
                binding = self._declared(variables, formula, variables=True)
                self._check_condition(part, {*names, *dict(binding)}, formula)
            case [] | ["and" | "or", *_] | ["not", _] | ["imply", _, _]:
                for part in formula[1:]:
                    self._check_condition(part, names, formula)
            case ["=", str(), str()]:
                self._check_terms(formula, names)
            case ["=", _, _]:
                raise _unsupported(self.path, "numeric fluents", formula)
            case _:
                self._check_atom(formula, names, outer)

    def _check_effect(self, formula: Formula, names: set[str], outer: Formula) -> None:
        match formula:
            case ["forall", list(variables), part]:
                binding = self._declared(variables, formula, variables=True)
                self._check_effect(part, {*names, *dict(binding)}, formula)
            case [] | ["and", *_]:
                for part in formula[1:]:
                    self._check_effect(part, names, formula)
            case ["when", condition, part]:
                self._check_condition(condition, names, formula)
                self._check_effect(part, names, formula)
            case ["not", atom]:
                self._check_atom(atom, names, formula)
            case ["increase", "total-cost" | ["total-cost"], *_]:
                pass
            case ["increase" | "decrease" | "assign" | "scale-up" | "scale-down", list(), *_]:
                raise _unsupported(self.path, "numeric fluents", formula)
            case _:
                self._check_atom(formula, names, outer)

    def _check_atom(self, atom: Formula, names: set[str], outer: Formula) -> None:
        if not (isinstance(atom, list) and atom and all(isinstance(word, str) for word in atom)):
            raise _unexpected(self.path, atom, "a predicate with its arguments", outer)
        if (atom[0], len(atom) - 1) not in self.predicates:
            raise NextstateError(
                f"{self.path}: {_text(atom)} fits no predicate that the domain declares."
            )
        self._check_terms(atom, names)

    def _check_terms(self, atom: Formula, names: set[str]) -> None:
        if missing := [name for name in atom[1:] if name not in names]:
            raise NextstateError(f"{self.path}: {missing[0]} in {_text(atom)} is not declared.")


def _is_name(word: object, *, variable: bool = False) -> bool:
    """Commas and brackets would break the spelling of a fact."""
    pattern = r"\?[^,\[\]{}]+" if variable else r"[^-?:,\[\]{}][^,\[\]{}]*"
    return isinstance(word, str) and re.fullmatch(pattern, word) is not None


def parse_typed(words: Formula) -> TypedNames:
    """From `a b - t c - (either u v) d`."""
    found: TypedNames = []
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


def conjuncts(formula: Formula) -> list[Formula]:
    """The parts that must all hold."""
    match formula:
        case [] | ["and", *_]:
            return [each for part in formula[1:] for each in conjuncts(part)]
    return [formula]

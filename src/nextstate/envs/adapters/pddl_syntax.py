"""PDDL text as nested lists that know their lines.

The `pddl` library's grammar is not used: it refuses much that planners take, such as nested
effects, `either` among the types, sections in another order and actions without `:parameters`.
"""

import re
from pathlib import Path
from typing import Any

from nextstate.util.errors import NextstateError

Formula = list[Any]
"""Words and further lists, as they were parsed. `Definition` checks their structure."""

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


def parse_sections(path: Path, text: str, kind: str) -> list[Formula]:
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
                if not (isinstance(section, list) and section):
                    raise unexpected(path, section, f"a section of a {kind}", definition)
            return sections
        case [["define", [name, _], *_], extra, *_] if name == kind:
            raise unexpected(path, extra, f"nothing after the end of the {kind}", whole[0])
        case parts:
            raise unexpected(path, parts[0] if parts else "", f"(define ({kind} NAME) ...)", whole)


def pddl_text(formula: Formula | str) -> str:
    """A formula or a word as PDDL has it."""
    return formula if isinstance(formula, str) else f"({' '.join(map(pddl_text, formula))})"


def unexpected(
    path: Path, found: Formula | str, wanted: str, near: object = None
) -> NextstateError:
    """The error for a part that does not belong. A word has the line of a list that is `near`."""
    place = _place(path, found, near)
    return NextstateError(f"{place}: expected {wanted}, and found {pddl_text(found)[:60]!r}.")


def unsupported(path: Path, feature: str, formula: Formula) -> NextstateError:
    """The error for a feature that is not supported."""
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

"""Learned rules as sentences."""

import json
import re
from collections.abc import Iterator, Sequence
from string import ascii_uppercase

from nextstate.learn.language.laws import Law, Rule
from nextstate.learn.language.model import GameModel
from nextstate.learn.language.operators import OPERATORS
from nextstate.learn.language.terms import GLOBAL, Term, old_value
from nextstate.learn.view.commands import NUMBER, OBJECT
from nextstate.state.values import Rules

_ORDER = "Where several rules change the same thing, the first that applies is used."
_PROGRESS = {"score": "score", "over": "gameOver", "won": "gameWon"}
_SUMS = ("plus", "minus", "times", "over")


def describe(model: GameModel, evidence: bool = False) -> Rules:
    """A game's rules in prose. With `evidence`, each says how often training bore it out."""
    actions = ["A, B and C are the objects that a command names, in order. " + _ORDER]
    for word, kind in model.grammar.aliases.items():
        actions.append(f'In a command, "{word}" is the {kind}.')
    for kind, word in model.grammar.by_holder.items():
        actions.append(f'In a command, a {kind} goes by its name, "{word}", and its holder.')
    for verb in model.verbs.values():
        actions += ["", "; ".join(map(_form, verb.forms)), *_laws(verb.laws, evidence)]
    tick = ["On each tick, after the action. " + _ORDER, *_laws(model.tick, evidence)]
    scoring = ["After each tick. " + _ORDER, *_laws(model.scoring, evidence)]
    return Rules(*("\n".join(lines) for lines in (tick, actions, scoring)))


def _form(shape: str) -> str:
    for index in range(shape.count(OBJECT)):
        shape = shape.replace(OBJECT, _letter(index), 1)
    return shape.replace(NUMBER, "NUMBER")


def _letter(index: int) -> str:
    return ascii_uppercase[index] if index < 10 else f"object {index + 1}"


def _laws(laws: Sequence[Law], evidence: bool) -> Iterator[str]:
    if not laws:
        yield "- Nothing changes."
    subjects = {law.slot.key: law.subject for law in laws if law.slot.kind == "birth"}
    for law in laws:
        subject = law.subject if law.slot.born is None else subjects.get(law.slot.born)
        me = "X" if subject is None else _words(subject, "X")
        for rule in law.rules:
            text = _outcome(law, rule.then, me)
            if rule.when:
                text = f"if {', and '.join(_words(test, me) for test in rule.when)}, then {text}"
            if law.slot.kind == "entry":
                text = f"for each key K in {law.slot.key} of {me}: {text}"
            if subject is None and law.slot.kind not in GLOBAL and law.slot.born is None:
                text = f"for each object X: {text}"
            # A sentence that starts with a property keeps its spelling.
            text = text[0].upper() + text[1:] if text.startswith(("if ", "for ", "the ")) else text
            yield f"- {text}.{_record(rule) if evidence else ''}"


def _record(rule: Rule) -> str:
    return f" [{rule.right:,} right{f', {rule.wrong:,} wrong' if rule.wrong else ''}]"


def _outcome(law: Law, then: Term, me: str) -> str:
    kind, key, born = law.slot
    value = _words(then, me)
    if born is not None:
        part = {"name": "name", "tag": "name's ending"}.get(kind, key)
        return f"the new {born}'s {part} is {value}"
    if kind == "place":
        return f"{me} is removed" if then.op == "nowhere" else f"{me} moves into {value}, last"
    if kind == "birth":
        return f"{me} gains {value} new {key}"
    if kind == "loose":
        return f"the world gains {value} new {key}, which nothing holds"
    if kind == "beyond":
        return "the objects also change in a way that these rules cannot say"
    if kind == "progress":
        return f"{_PROGRESS[key]} becomes {value}"
    old = old_value(law.slot)
    return f"{_words(old, me) if old else key} becomes {value}"


def _words(expression: Term, me: str, negated: bool = False) -> str:
    op, data, terms = expression.op, expression.data, expression.terms
    if op == "not":
        return _words(terms[0], me, not negated)
    me = "it" if op == "those" else me
    parts = [
        f"({_words(inner, me)})" if op in _SUMS and inner.op in _SUMS else _words(inner, me)
        for inner in terms
    ]
    if op == "member":
        return f"{parts[0]} {_denied(parts[1]) if negated else parts[1]}"
    match op:
        case "me":
            return me
        case "argument":
            return _letter(int(data))
        case "word":
            gap, index = map(int, data.split(","))
            return f"word {index + 1} after {_letter(gap - 1) if gap else 'the verb'}"
        case "list":
            return f"[{', '.join(parts)}]"
        case "count":
            plural = re.sub(r"(^| and | but )is ", r"\1are ", parts[0])
            return "the number of things" + ("" if terms[0].op == "all" else f" that {plural}")
        case "having":
            key, value = json.loads(data)
            return f"is marked {key} = {json.dumps(value, ensure_ascii=False)}"
        case "both" if terms[0].op == "all" or terms[1].op == "all" or terms[0] == terms[1]:
            return parts[terms[0].op == "all"]
        case "except":
            denied = _denied(parts[1])
            return denied if terms[0].op == "all" else f"{parts[0]} but {denied}"
        case "progress" | "new progress":
            data = _PROGRESS[data]
    operator = OPERATORS[op]
    return (operator.opposite if negated else operator.wording).format(*parts, data=data)


def _denied(predicate: str) -> str:
    return f"is not {predicate[3:]}" if predicate.startswith("is ") else f"never {predicate}"

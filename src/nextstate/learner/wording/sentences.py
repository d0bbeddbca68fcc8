"""Learned rules as sentences."""

import json
import re
from collections.abc import Iterator, Sequence
from string import ascii_uppercase

from msgspec import structs

from nextstate.core.formats.registry import get_format, kind_of
from nextstate.core.rules import Rules
from nextstate.learner.language.commands import NUMBER, OBJECT
from nextstate.learner.language.laws import Law, Rule
from nextstate.learner.language.operators import OPERATORS
from nextstate.learner.language.relations import ANY, GIVEN, spell_fact
from nextstate.learner.language.terms import FACTS, GLOBAL, ME, WORKS, Term, old_value
from nextstate.learner.model import GameModel
from nextstate.learner.synthesis.wording import describe_program
from nextstate.learner.views.registry import VIEWS

_PROGRESS = {"score": "score", "over": "gameOver", "won": "gameWon"}
_ARITHMETIC = ("plus", "minus", "times", "over")


def describe(model: GameModel, evidence: bool = False) -> Rules:
    """A world's rules in prose. With `evidence`, each says how often it was right in training."""
    if model.program:
        return Rules(actions=describe_program(model.program, evidence))
    order = VIEWS[kind_of(model.shape)].order
    if "tick" not in get_format(model.shape).tasks:
        return _describe_steps(model, order, evidence)
    actions = ["A, B and C are the objects that a command names, in order. " + order]
    for word, kind in model.grammar.aliases.items():
        actions.append(f'In a command, "{word}" is the {kind}.')
    for kind, word in model.grammar.by_holder.items():
        actions.append(f'In a command, a {kind} goes by its name, "{word}", and its holder.')
    for verb in model.verbs.values():
        actions += ["", "; ".join(map(_form, verb.forms)), *_laws(verb.laws, evidence)]
    tick = ["On each tick, after the action. " + order, *_laws(model.tick, evidence)]
    scoring = ["After each tick. " + order, *_laws(model.scoring, evidence)]
    return Rules(*("\n".join(lines) for lines in (tick, actions, scoring)))


def _describe_steps(model: GameModel, order: str, evidence: bool) -> Rules:
    """For a world with no tick, and with a reward in place of a score."""
    actions = [f"A, B, C and so on are the things that an action names, in order. {order}"]
    for verb in model.verbs.values():
        # The names of new objects are only their keys.
        laws = [law for law in verb.laws if law.slot.kind not in ("tag", "name")]
        actions += ["", "; ".join(map(_form, verb.forms)), *_laws(laws, evidence)]
    scoring = [
        "After each step. The first rule that applies is used; else reward is 0, done false."
    ]
    lines = _laws(model.scoring, evidence) if model.scoring else ()
    scoring += [
        re.sub(r"\bgameOver\b", "done", re.sub(r"\bscore becomes", "reward becomes", line))
        for line in lines
    ]
    return Rules("", "\n".join(actions), "\n".join(scoring))


def _form(form: str) -> str:
    for index in range(form.count(OBJECT)):
        form = form.replace(OBJECT, _letter(index), 1)
    return form.replace(NUMBER, "NUMBER")


def _letter(index: int) -> str:
    return ascii_uppercase[index] if index < 10 else f"object {index + 1}"


def _laws(laws: Sequence[Law], evidence: bool) -> Iterator[str]:
    if not laws:
        yield "- Nothing changes."
    names = _Abbreviations()
    laws = list(map(names.in_law, laws))
    yield from (f"- {name} is {_defined(role, name)}." for role, name in names.items())
    subjects = {law.slot.key: law.subject for law in laws if law.slot.kind == "birth"}
    for law in laws:
        subject = law.subject if law.slot.born is None else subjects.get(law.slot.born)
        me = "X" if subject is None else _words(subject, "X")
        for rule in law.rules:
            counts = _evidence(rule) if evidence else ""
            text = _outcome(law, rule.then, me)
            if law.slot == WORKS:
                tests = ", and ".join(_words(test, me) for test in rule.when)
                lead = "It works" if rule is law.rules[0] else "It also works"
                yield f"- {lead} {f'if {tests}' if tests else 'always'}.{counts}"
                continue
            if rule.when:
                text = f"if {', and '.join(_words(test, me) for test in rule.when)}, then {text}"
            if law.slot.kind == "entry":
                text = f"for each key K in {law.slot.key} of {me}: {text}"
            each = subject is None and law.slot.kind not in GLOBAL and law.slot.born is None
            if each or (law.slot.kind in FACTS and ME in rule.then.walk()):
                text = f"for each object X: {text}"
            # A sentence that starts with a property keeps its spelling.
            if text.startswith(("if ", "for ", "the ")):
                text = text[0].upper() + text[1:]
            yield f"- {text}.{counts}"


class _Abbreviations(dict[Term, str]):
    """Gives a short name to each role that is found through a relation, since those nest."""

    def in_law(self, law: Law) -> Law:
        rules = tuple(
            structs.replace(
                rule, when=tuple(map(self.in_term, rule.when)), then=self.in_term(rule.then)
            )
            for rule in law.rules
        )
        return structs.replace(law, rules=rules, subject=law.subject and self.in_term(law.subject))

    def in_term(self, whole: Term) -> Term:
        whole = Term(whole.op, whole.data, tuple(map(self.in_term, whole.terms)))
        if whole.op == "plus" and whole.terms[1].op == "lookup" and whole.terms[0].op == "property":
            others = sum(known.terms[:1] == whole.terms[:1] for known in self)
            name = whole.terms[0].data + "'" * (1 + others)
            return Term("thing", self.setdefault(whole, name))
        if whole.op not in ("filler", "placed") or ME in whole.walk():
            return whole
        count = sum(known.op != "plus" for known in self)
        name = "UVWYZ"[count] if count < 5 else f"V{count + 1}"
        return Term("thing", self.setdefault(whole, name))


def _defined(role: Term, name: str, me: str = "X") -> str:
    parts = [_words(inner, me) for inner in role.terms]
    if role.op == "plus":
        return " plus ".join(parts)
    if role.op == "filler":
        return f"the one thing for which {_fact(role, parts, name)} holds"
    places = (f"whose {k} is {v}" for k, v in zip(json.loads(role.data), parts[1:], strict=False))
    return f"the thing, other than {parts[0]}, {', and '.join(places)}"


def _fact(test: Term, parts: list[str], sought: str = "?") -> str:
    relation, marks = json.loads(test.data)
    given = iter(parts)
    names = (next(given, "?") if m == GIVEN else "anything" if m == ANY else sought for m in marks)
    return spell_fact(relation, names)


def _evidence(rule: Rule) -> str:
    return f" [{rule.right:,} right{f', {rule.wrong:,} wrong' if rule.wrong else ''}]"


def _outcome(law: Law, then: Term, me: str) -> str:
    kind, key, born = law.slot
    value = _words(then, me)
    if kind in FACTS:
        names = (
            _words(part.terms[0] if part.op == "name" else part, me).strip('"')
            for part in then.terms
        )
        return f"{spell_fact(key, names)} {'comes to hold' if kind == 'add' else 'no longer holds'}"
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
        f"({_words(inner, me)})"
        if op in _ARITHMETIC and inner.op in _ARITHMETIC
        else _words(inner, me)
        for inner in terms
    ]
    match op:
        case "member":
            return f"{parts[0]} {_denied(parts[1]) if negated else parts[1]}"
        case "me":
            return me
        case "argument":
            return _letter(int(data))
        case "word":
            gap, index = map(int, data.split(","))
            return f"word {index + 1} after {_letter(gap - 1) if gap else 'the verb'}"
        case "holds":
            fact = _fact(expression, parts)
            return f"not {fact}" if negated else fact
        case "filler" | "placed":
            return f"({_defined(expression, '?', me)})"
        case "lookup":
            table = ", ".join(f"{value} for {json.dumps(key)}" for key, value in json.loads(data))
            return f"({table}, by {parts[0]})"
        case "within":
            claims = (
                f"all that is so for {part} is also so for {whole}"
                for part, whole in json.loads(data)
            )
            return f"it is false that {', and '.join(claims)}" if negated else ", and ".join(claims)
        case "list":
            return f"[{', '.join(parts)}]"
        case "count":
            plural = re.sub(r"(^| and | but )is ", r"\1are ", parts[0])
            return "the number of things" + ("" if terms[0].op == "all" else f" that {plural}")
        case "having":
            key, value = json.loads(data)
            return f"is marked {key} = {json.dumps(value, ensure_ascii=False)}"
        case "both" if terms[0].op == "all" or terms[1].op == "all" or terms[0] == terms[1]:
            return parts[1] if terms[0].op == "all" else parts[0]
        case "except":
            denied = _denied(parts[1])
            return denied if terms[0].op == "all" else f"{parts[0]} but {denied}"
        case "progress" | "new progress":
            data = _PROGRESS[data]
    operator = OPERATORS[op]
    opposite = operator.opposite or operator.wording.replace(" is ", " is not ")
    return (opposite if negated else operator.wording).format(*parts, data=data)


def _denied(predicate: str) -> str:
    return f"is not {predicate[3:]}" if predicate.startswith("is ") else f"never {predicate}"

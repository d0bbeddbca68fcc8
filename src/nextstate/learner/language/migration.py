"""Rules of format 1, said with today's operators. Each gives the very same value as it did."""

from msgspec import structs

from nextstate.learner.language.laws import Law, Rule
from nextstate.learner.language.terms import ME, Term, constant, term


def migrated(laws: tuple[Law, ...]) -> tuple[Law, ...]:
    """Raises `RecursionError` if a term is nested too deeply."""
    return tuple(
        structs.replace(
            law, rules=tuple(map(_rule, law.rules)), subject=law.subject and _term(law.subject)
        )
        for law in laws
    )


def _rule(rule: Rule) -> Rule:
    return structs.replace(rule, when=tuple(map(_term, rule.when)), then=_term(rule.then))


def _term(old: Term) -> Term:
    terms, own = tuple(map(_term, old.terms)), term("property", ME, data=old.data)
    match old.op, terms:
        case "below zero", ():
            return term("those", term("less", own, constant(0)))
        case "said", ():
            return term("those", term("in task", own))
        case "share", (part, whole, digits):
            return term("rounded", term("over", part, whole), digits)
        case "product", _:
            return Term("fold", "product", terms)
        case "joined", _:
            return Term("joined", " ", terms)
    return Term(old.op, old.data, terms)

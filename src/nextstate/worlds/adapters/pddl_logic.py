"""What PDDL's formulas mean in a state, and how they are spelt."""

from collections.abc import Iterator, Sequence
from itertools import product

from nextstate.state.plain.facts import spelt
from nextstate.state.plain.things import parse
from nextstate.worlds.adapters.pddl_files import Formula, Typed, atoms, typed

Bound = dict[str, str]


class View:
    """A state, in which formulas are evaluated."""

    def __init__(self, facts: Sequence[str] | set[str], kinds: dict[str, set[str]]) -> None:
        self.facts = set(map(spelt, facts))
        self._kinds = kinds

    def objects(self, kinds: list[str]) -> list[str]:
        starts = tuple(f"{k}(" for k, above in self._kinds.items() if not above.isdisjoint(kinds))
        named = (parse(fact)[1] for fact in self.facts if fact.startswith(starts))
        return sorted({names[0] for names in named if len(names) == 1})

    def each(self, variables: Typed, bound: Bound) -> Iterator[Bound]:
        for names in product(*(self.objects(kinds) for _, kinds in variables)):
            yield bound | dict(zip(dict(variables), names, strict=False))

    def satisfying(
        self, needs: list[Formula], variables: list[str], choices: list[list[str]], *names: str
    ) -> Iterator[tuple[str, ...]]:
        """Values for the variables. Each need is tested as soon as its own have theirs."""
        bound, free = dict(zip(variables, names, strict=False)), set(variables[len(names) :])
        later = [need for need in needs if any(free.intersection(a) for a in atoms(need))]
        if all(self.holds(need, bound) for need in needs if need not in later):
            if not free:
                yield names
            for name in choices[len(names)] if free else ():
                yield from self.satisfying(later, variables, choices, *names, name)

    def holds(self, formula: Formula, bound: Bound) -> bool:
        match formula or ["and"]:
            case ["and" | "or" as head, *parts]:
                return (all if head == "and" else any)(self.holds(part, bound) for part in parts)
            case ["not", part]:
                return not self.holds(part, bound)
            case ["imply", given, then]:
                return not self.holds(given, bound) or self.holds(then, bound)
            case ["forall" | "exists" as head, variables, part]:
                cases = (self.holds(part, case) for case in self.each(typed(variables), bound))
                return all(cases) if head == "forall" else any(cases)
            case ["=", one, other]:
                return bool(bound.get(one, one) == bound.get(other, other))
        return fact_of(formula, bound) in self.facts

    def effects(self, formula: Formula, bound: Bound) -> Iterator[tuple[str, bool]]:
        match formula or ["and"]:
            case ["and", *parts]:
                for part in parts:
                    yield from self.effects(part, bound)
            case ["forall", variables, part]:
                for case in self.each(typed(variables), bound):
                    yield from self.effects(part, case)
            case ["when", condition, part]:
                if self.holds(condition, bound):
                    yield from self.effects(part, bound)
            case ["not", atom]:
                yield fact_of(atom, bound), False
            case ["increase", "total-cost" | ["total-cost"], _]:
                pass
            case _:
                yield fact_of(formula, bound), True


def conjuncts(formula: Formula) -> list[Formula]:
    head, *parts = formula or ["and"]
    return [each for part in parts for each in conjuncts(part)] if head == "and" else [formula]


def fact_of(atom: Sequence[str], bound: Bound) -> str:
    return f"{atom[0]}({', '.join([bound.get(term, term) for term in atom[1:]])})"


def told(goal: Formula, inner: bool = False) -> str:
    """A goal, with its facts spelt as a state spells them."""
    match goal:
        case ["not", part]:
            return f"not {told(part, True)}"
        case ["and" | "or" | "imply" as head, *parts]:
            word = "implies" if head == "imply" else head
            text = (
                f" {word} ".join(told(part, True) for part in parts) or str(head == "and").lower()
            )
        case ["forall" | "exists" as head, variables, part]:
            named = ", ".join(f"{' or '.join(kinds)} {name}" for name, kinds in typed(variables))
            text = f"for {'every' if head == 'forall' else 'some'} {named}: {told(part, True)}"
        case ["=", one, other]:
            text = f"{one} = {other}"
        case _:
            return fact_of(goal, {})
    return f"({text})" if inner else text

"""What PDDL's formulas mean in a state, and how they are spelt."""

from collections.abc import Iterator, Sequence
from itertools import product

from nextstate.core.formats.facts import fold_fact, parse_fact
from nextstate.envs.adapters.pddl_files import Typed, typed
from nextstate.envs.adapters.pddl_syntax import Formula

Bound = dict[str, str]


class View:
    """A state, in which formulas are evaluated."""

    def __init__(self, facts: Sequence[str] | set[str], kinds: dict[str, set[str]]) -> None:
        self.facts = set(map(fold_fact, facts))
        self._kinds = kinds
        self._objects: dict[tuple[str, ...], list[str]] = {}

    def objects(self, kinds: list[str]) -> list[str]:
        """Those of any of some types, by name."""
        if (key := tuple(kinds)) not in self._objects:
            starts = tuple(f"{k}(" for k, above in self._kinds.items() if above.intersection(kinds))
            named = (parse_fact(fact)[1] for fact in self.facts if fact.startswith(starts))
            self._objects[key] = sorted({names[0] for names in named if len(names) == 1})
        return self._objects[key]

    def each(self, variables: Typed, bound: Bound) -> Iterator[Bound]:
        for names in product(*(self.objects(kinds) for _, kinds in variables)):
            yield bound | dict(zip(dict(variables), names, strict=False))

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
            case ["increase", "total-cost" | ["total-cost"], *_]:
                pass
            case _:
                yield fact_of(formula, bound), True


def fact_of(atom: Sequence[str], bound: Bound) -> str:
    return f"{atom[0]}({', '.join([bound.get(term, term) for term in atom[1:]])})"


def told(goal: Formula, inner: bool = False) -> str:
    """A goal, with its facts spelt as a state spells them."""
    match goal or ["and"]:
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

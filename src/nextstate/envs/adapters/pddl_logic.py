"""What PDDL's formulas mean in a state, and how a goal is written for a reader."""

from collections.abc import Iterator, Sequence
from itertools import product

from nextstate.core.formats.facts import fold_fact, parse_fact
from nextstate.envs.adapters.pddl_files import TypedNames, parse_typed
from nextstate.envs.adapters.pddl_syntax import Formula

Binding = dict[str, str]


class Interpretation:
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

    def bindings(self, variables: TypedNames, binding: Binding) -> Iterator[Binding]:
        for names in product(*(self.objects(kinds) for _, kinds in variables)):
            yield binding | dict(zip(dict(variables), names, strict=False))

    def holds(self, formula: Formula, binding: Binding) -> bool:
        match formula or ["and"]:
            case ["and" | "or" as head, *parts]:
                return (all if head == "and" else any)(self.holds(part, binding) for part in parts)
            case ["not", part]:
                return not self.holds(part, binding)
            case ["imply", given, then]:
                return not self.holds(given, binding) or self.holds(then, binding)
            case ["forall" | "exists" as head, variables, part]:
                cases = (
                    self.holds(part, case)
                    for case in self.bindings(parse_typed(variables), binding)
                )
                return all(cases) if head == "forall" else any(cases)
            case ["=", one, other]:
                return bool(binding.get(one, one) == binding.get(other, other))
        return fact_of(formula, binding) in self.facts

    def effects(self, formula: Formula, binding: Binding) -> Iterator[tuple[str, bool]]:
        match formula or ["and"]:
            case ["and", *parts]:
                for part in parts:
                    yield from self.effects(part, binding)
            case ["forall", variables, part]:
                for case in self.bindings(parse_typed(variables), binding):
                    yield from self.effects(part, case)
            case ["when", condition, part]:
                if self.holds(condition, binding):
                    yield from self.effects(part, binding)
            case ["not", atom]:
                yield fact_of(atom, binding), False
            case ["increase", "total-cost" | ["total-cost"], *_]:
                pass
            case _:
                yield fact_of(formula, binding), True


def fact_of(atom: Sequence[str], binding: Binding) -> str:
    return f"{atom[0]}({', '.join([binding.get(term, term) for term in atom[1:]])})"


def goal_text(goal: Formula, inner: bool = False) -> str:
    """A goal, with its facts written as in a state."""
    match goal or ["and"]:
        case ["not", part]:
            return f"not {goal_text(part, True)}"
        case ["and" | "or" | "imply" as head, *parts]:
            word = "implies" if head == "imply" else head
            text = (
                f" {word} ".join(goal_text(part, True) for part in parts)
                or str(head == "and").lower()
            )
        case ["forall" | "exists" as head, variables, part]:
            named = ", ".join(
                f"{' or '.join(kinds)} {name}" for name, kinds in parse_typed(variables)
            )
            text = f"for {'every' if head == 'forall' else 'some'} {named}: {goal_text(part, True)}"
        case ["=", one, other]:
            text = f"{one} = {other}"
        case _:
            return fact_of(goal, {})
    return f"({text})" if inner else text

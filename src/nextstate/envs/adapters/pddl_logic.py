"""What PDDL's formulas mean in a state, and how a goal is written for a reader."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import product

from nextstate.core.formats.facts import fold_fact, parse_fact
from nextstate.envs.adapters.pddl_files import Formula, TypedNames, atoms, parse_typed
from nextstate.util.generic import grouped

Binding = dict[str, str]
_Table = tuple[list[str], list[Binding]]
"""Variables, and rows that each give a value to all of them."""
_Index = dict[tuple[str, ...], list[Binding]]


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

    def bindings(self, typed: Formula, binding: Binding) -> Iterator[Binding]:
        variables = parse_typed(typed)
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
                cases = (self.holds(part, case) for case in self.bindings(variables, binding))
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
                for case in self.bindings(variables, binding):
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
            word = " implies " if head == "imply" else f" {head} "
            text = word.join(goal_text(part, True) for part in parts) or str(head == "and").lower()
        case ["forall" | "exists" as head, typed, part]:
            named = ", ".join(f"{' or '.join(kinds)} {name}" for name, kinds in parse_typed(typed))
            text = f"for {'every' if head == 'forall' else 'some'} {named}: {goal_text(part, True)}"
        case ["=", one, other]:
            text = f"{one} = {other}"
        case _:
            return fact_of(goal, {})
    return f"({text})" if inner else text


def satisfying(
    state: Interpretation, conditions: list[Formula], parameters: TypedNames
) -> Iterator[tuple[str, ...]]:
    """Each choice of well-typed objects for which all of the conditions hold, in no fixed order.

    As in a database, each atom that must hold is a table of the facts that fit it, and the tables
    are joined. So combinations that no fact allows are never tried.
    """
    choices = {variable: set(state.objects(kinds)) for variable, kinds in parameters}
    tables, tests = [], []
    for condition in conditions:
        if condition[0] not in ("=", "or") and all(isinstance(word, str) for word in condition):
            tables.append(_table_of(state, condition, choices))
        else:
            tests.append(condition)
    covered = {variable for variables, _ in tables for variable in variables}
    tables += (([v], [{v: name} for name in choices[v]]) for v in choices if v not in covered)
    bindings: Iterable[Binding] = [{}]
    free = set(choices)
    while True:
        for test in list(tests):
            if not any(free.intersection(atom) for atom in atoms(test)):
                bindings = filter(partial(state.holds, test), bindings)
                tests.remove(test)
        if not tables:
            return (tuple([binding[variable] for variable in choices]) for binding in bindings)
        # Next comes the table that gives the fewest rows for each choice so far.
        best = min(tables, key=lambda table: len(table[1]) / (len(_indexed(table, free)[1]) or 1))
        bindings = _joined(bindings, *_indexed(best, free))
        tables.remove(best)
        free = free.difference(best[0])


def _table_of(state: Interpretation, atom: Formula, choices: dict[str, set[str]]) -> _Table:
    name, *terms = atom
    start, rows = f"{name}(", []
    for names in {parse_fact(fact)[1] for fact in state.facts if fact.startswith(start)}:
        row: Binding = {}
        if len(names) == len(terms) and all(
            value in choices[term] and row.setdefault(term, value) == value
            if term in choices
            else value == term
            for term, value in zip(terms, names, strict=True)
        ):
            rows.append(row)
    return [term for term in terms if term in choices], rows


def _indexed(table: _Table, free: set[str]) -> tuple[list[str], _Index]:
    """A table's variables that are already bound, and its rows by the values of those."""
    variables, rows = table
    known = [variable for variable in variables if variable not in free]
    return known, grouped(rows, lambda row: tuple([row[variable] for variable in known]))


def _joined(bindings: Iterable[Binding], known: list[str], index: _Index) -> Iterator[Binding]:
    for binding in bindings:
        for row in index.get(tuple([binding[variable] for variable in known]), ()):
            yield binding | row

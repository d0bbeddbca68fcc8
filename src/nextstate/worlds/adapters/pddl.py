"""A PDDL domain with its problems. A state is its facts, and one for each object's type."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from pathlib import Path

from nextstate.errors import NextstateError, WorldError, require_extra
from nextstate.files import read_text
from nextstate.state.plain.facts import spelt
from nextstate.state.plain.things import parse
from nextstate.state.values import Step
from nextstate.worlds.adapters.pddl_files import Action, Definition, Formula, Typed, atoms, typed
from nextstate.worlds.environment import Environment

MOST_COMMANDS = 100_000
"""Of one action. Past this, those that the unchanging facts rule out are not on offer."""
_SPELLING = """\
A state lists the facts that hold, spelt as p(a, b), and one for the declared type of each object.
An action whose precondition fails changes nothing. The reward is always 0, and done always false.

"""
Bound = dict[str, str]


def open_pddl(place: str) -> Environment:
    """From a folder with `domain.pddl` and problems, or from one problem in such a folder."""
    require_extra("pddl", "A PDDL world", "pddl")
    path = Path(place).expanduser()
    domain = (path.parent if path.is_file() else path) / "domain.pddl"
    if not domain.is_file():
        raise NextstateError(f"There is no {domain}. Give pddl:FOLDER, with problems beside it.")
    files = [path] if path.is_file() and path != domain else sorted(domain.parent.glob("*.pddl"))
    if not (problems := [file for file in files if file != domain]):
        raise NextstateError(f"There is no problem (*.pddl) beside {domain}.")
    return Pddl(domain, problems)


class Pddl(Environment):
    shape = "facts"

    def __init__(self, domain: Path, problems: Sequence[Path]) -> None:
        self.name = f"pddl-{domain.resolve().parent.name}"
        self.variants = len(problems)
        text = read_text(domain)
        self.rules = _SPELLING + text.strip()
        self._texts = [(path, read_text(path)) for path in problems]
        self.source = "\n".join([text, *(text for _, text in self._texts)])
        self._domain = known = Definition(domain, text)
        self._labels = {t: f"type_{t}" if known.arity.get(t) == 1 else t for t in known.types}
        self._kinds = {label: self._above(kind) for kind, label in self._labels.items()}
        self._changing = {a[0] for action in known.actions.values() for a in atoms(action.effect)}
        self._goals: dict[str, Formula] = {}
        self._offered: tuple[object, list[str]] = (None, [])

    def start(self, variant: int) -> Step:
        problem = Definition(*self._texts[variant], self._domain)
        facts = [*problem.init, *([self._labels[t], name] for name, (t,) in problem.objects)]
        task = f"Reach a state with: {_told(problem.goal)}."
        self._goals[task] = problem.goal
        return Step(sorted({_fact(fact, {}) for fact in facts}), task_text=task)

    def commands(self, at: Step) -> list[str]:
        fixed = {fact for fact in at.state if parse(fact)[0] not in self._changing}
        if (offered := self._offered)[0] != fixed:
            view, actions = _View(fixed, self._kinds), self._domain.actions.items()
            found = [
                _fact([name, *names], {})
                for name, a in actions
                for names in self._ground(name, a, view)
            ]
            offered = self._offered = fixed, found
        return offered[1]

    def step(self, at: Step, command: str) -> Step:
        view = _View(at.state, self._kinds)
        name, names = parse(spelt(str(command).lower()))
        action = self._domain.actions.get(name)
        if action is None or len(names) != len(action.parameters):
            return Step(at.state)
        pairs = list(zip(action.parameters, names, strict=True))
        bound = {variable: name for (variable, _), name in pairs}
        if not view.holds(action.precondition, bound) or any(
            name not in view.objects(kinds) for (_, kinds), name in pairs
        ):
            return Step(at.state)
        effects = list(view.effects(action.effect, bound))
        kept = view.facts - {fact for fact, holds in effects if not holds}
        return Step(sorted(kept | {fact for fact, holds in effects if holds}))

    def won(self, at: Step) -> bool:
        for variant in range(len(self._texts)):
            if at.task_text and at.task_text not in self._goals:
                self.start(variant)
        goal = self._goals.get(at.task_text)
        return goal is not None and _View(at.state, self._kinds).holds(goal, {})

    def _above(self, kind: str) -> set[str]:
        found = {"object", kind}
        for _ in self._domain.parents:
            found = found.union(*(self._domain.parents.get(known, ()) for known in found))
        return found

    def _ground(self, name: str, action: Action, view: "_View") -> list[tuple[str, ...]]:
        choices = [view.objects(kinds) for _, kinds in action.parameters]
        if prod(map(len, choices)) <= MOST_COMMANDS:
            return list(product(*choices))
        needs = (
            action.precondition[1:] if action.precondition[:1] == ["and"] else [action.precondition]
        )
        needs = [n for n in needs if [*atoms(n)] == [n] and n[0] not in self._changing]
        variables = [variable for variable, _ in action.parameters]
        found: list[tuple[str, ...]] = [()]
        for number, choice in enumerate(choices, 1):
            test = ["and", *(n for n in needs if set(variables[number:]).isdisjoint(n))]
            longer = ((*names, last) for names in found for last in choice)
            found = []
            for names in longer:
                if view.holds(test, dict(zip(variables, names, strict=False))):
                    found.append(names)
                if len(found) > 10 * MOST_COMMANDS:
                    raise WorldError(f"{name} has over {10 * MOST_COMMANDS:,} ground actions.")
        return found


class _View:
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
        return _fact(formula, bound) in self.facts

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
                yield _fact(atom, bound), False
            case ["increase", "total-cost" | ["total-cost"], _]:
                pass
            case _:
                yield _fact(formula, bound), True


def _fact(atom: Sequence[str], bound: Bound) -> str:
    return f"{atom[0]}({', '.join([bound.get(term, term) for term in atom[1:]])})"


def _told(goal: Formula, inner: bool = False) -> str:
    """A goal, with its facts spelt as a state spells them."""
    match goal:
        case ["not", part]:
            return f"not {_told(part, True)}"
        case ["and" | "or" | "imply" as head, *parts]:
            word = "implies" if head == "imply" else head
            text = (
                f" {word} ".join(_told(part, True) for part in parts) or str(head == "and").lower()
            )
        case ["forall" | "exists" as head, variables, part]:
            named = ", ".join(f"{' or '.join(kinds)} {name}" for name, kinds in typed(variables))
            text = f"for {'every' if head == 'forall' else 'some'} {named}: {_told(part, True)}"
        case ["=", one, other]:
            text = f"{one} = {other}"
        case _:
            return _fact(goal, {})
    return f"({text})" if inner else text

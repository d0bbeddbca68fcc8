"""A PDDL domain with its problems. A state is its facts, and one for each object's type."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice, product
from math import prod
from pathlib import Path

from nextstate.core.environment import Environment
from nextstate.core.formats.facts import fold_fact, parse_fact
from nextstate.core.step import Step
from nextstate.envs.adapters.pddl_files import Definition, Formula, atoms, conjuncts
from nextstate.envs.adapters.pddl_logic import Interpretation, fact_of, goal_text, satisfying
from nextstate.util.errors import NextstateError, WorldError
from nextstate.util.files import read_text

MOST_COMMANDS = 100_000
"""Of one action. Past this, those that the unchanging facts rule out are not on offer."""
_TOO_MANY = 2_000_000
_PREAMBLE = """\
A state lists the facts that hold, spelt as p(a, b), and one for the declared type of each object.
An action whose precondition fails changes nothing. The reward is always 0, and done always false.

"""


def open_pddl(place: str) -> Environment:
    """From a folder with `domain.pddl` and problems, or from one problem in such a folder."""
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
        self.rules = _PREAMBLE + text.strip()
        self._texts = [(path, read_text(path)) for path in problems]
        self.source = "\n".join([text, *(text for _, text in self._texts)])
        self._domain = known = Definition(domain, text)
        self._labels = {kind: self._label(kind) for kind in known.types}
        self._kinds = {label: self._supertypes(kind) for kind, label in self._labels.items()}
        effects = (atom for action in known.actions.values() for atom in atoms(action.effect))
        self._changing = set(map(_predicate, effects))
        self._goals: dict[str, Formula] = {}
        self._offered: tuple[object, list[str]] = (None, [])

    def start(self, variant: int) -> Step:
        problem = Definition(*self._texts[variant], self._domain)
        facts = self._type_facts(problem) | {fact_of(fact, {}) for fact in problem.init}
        task = f"Reach a state with: {goal_text(problem.goal)}."
        self._goals[task] = problem.goal
        return Step(sorted(facts), task_text=task)

    def commands(self, at: Step) -> list[str]:
        parsed = ((fact, *parse_fact(fact)) for fact in map(fold_fact, at.state))
        fixed = {fact for fact, name, names in parsed if (name, len(names)) not in self._changing}
        if (offered := self._offered)[0] != fixed:
            state = Interpretation(fixed, self._kinds)
            offered = self._offered = fixed, self._ground(state, working=False)
        return offered[1]

    def likely(self, at: Step) -> list[str]:
        return self._ground(Interpretation(at.state, self._kinds), working=True)

    def step(self, at: Step, command: str) -> Step:
        state = Interpretation(at.state, self._kinds)
        name, names = parse_fact(fold_fact(str(command)))
        action = self._domain.actions.get(name)
        if action is None or len(names) != len(action.parameters):
            return Step(at.state)
        facts = state.facts
        if not state.objects(["object"]):
            state = Interpretation(facts | self._implied_types(facts), self._kinds)
        pairs = list(zip(action.parameters, names, strict=True))
        binding = {variable: name for (variable, _), name in pairs}
        if not state.holds(action.precondition, binding) or any(
            name not in state.objects(kinds) for (_, kinds), name in pairs
        ):
            return Step(at.state)
        effects = list(state.effects(action.effect, binding))
        kept = facts - {fact for fact, holds in effects if not holds}
        return Step(sorted(kept | {fact for fact, holds in effects if holds}))

    def won(self, at: Step) -> bool:
        for variant in range(len(self._texts)):
            if at.task_text and at.task_text not in self._goals:
                self.start(variant)
        goal = self._goals.get(at.task_text)
        return goal is not None and Interpretation(at.state, self._kinds).holds(goal, {})

    def _type_facts(self, problem: Definition) -> set[str]:
        return {f"{self._labels[k]}({name})" for name, kinds in problem.objects for k in kinds}

    @cached_property
    def _declared(self) -> list[tuple[set[str], set[str]]]:
        """Each problem's objects and the facts of their types, smallest first."""
        problems = (Definition(*text, self._domain) for text in self._texts)
        found = [({name for name, _ in p.objects}, self._type_facts(p)) for p in problems]
        return sorted(found, key=lambda problem: len(problem[0]))

    def _implied_types(self, facts: set[str]) -> set[str]:
        """For a state without any, as planners log it: those of a problem with its objects."""
        named = {name for fact in facts for name in parse_fact(fact)[1]}
        for objects, types in self._declared:
            if named <= objects:
                return types
        raise WorldError("the state has no facts of types, and no problem declares all its objects")

    def _label(self, kind: str) -> str:
        """The name in the facts of a type, which must not be taken for a predicate's."""
        label, domain = kind, self._domain
        while (label, 1) in domain.predicates or (label != kind and label in domain.types):
            label = f"type_{label}"
        return label

    def _supertypes(self, kind: str) -> set[str]:
        found = {"object", kind}
        for _ in self._domain.parents:
            found = found.union(*(self._domain.parents.get(known, ()) for known in found))
        return found

    def _ground(self, state: Interpretation, *, working: bool) -> list[str]:
        """The well-typed actions, or only those whose precondition holds."""
        found: list[str] = []
        for name, action in self._domain.actions.items():
            choices = [state.objects(kinds) for _, kinds in action.parameters]
            conditions = conjuncts(action.precondition)
            chosen: Iterable[tuple[str, ...]] = product(*choices)
            if working or prod(map(len, choices)) > MOST_COMMANDS:
                if not working:
                    is_static = self._changing.isdisjoint
                    conditions = [c for c in conditions if is_static(map(_predicate, atoms(c)))]
                chosen = sorted(islice(satisfying(state, conditions, action.parameters), _TOO_MANY))
            found += (f"{name}({', '.join(names)})" for names in chosen)
            if len(found) >= _TOO_MANY:
                raise WorldError(f"{self.name} has a problem with {_TOO_MANY:,} actions or more.")
        return found


def _predicate(atom: Formula) -> tuple[str, int]:
    return atom[0], len(atom) - 1

"""Learned rules as a PDDL domain, as far as they are STRIPS."""

import json
import re
from collections.abc import Iterator

from nextstate.learner.language.relations import GIVEN, pattern
from nextstate.learner.language.terms import WORKS, Term
from nextstate.learner.model import GameModel, VerbModel
from nextstate.util.errors import NextstateError

_NAME = re.compile(r"[a-z][-_a-z0-9]*", re.IGNORECASE | re.ASCII)


class _NotStrips(Exception):
    pass


def as_pddl(model: GameModel, name: str) -> tuple[str, list[str]]:
    """The domain, and a sentence on each action that it leaves out."""
    if model.shape != "facts":
        raise NextstateError("Only rules that were learned from facts can be written as PDDL.")
    writer = _Writer(model)
    actions: list[str] = []
    left_out = []
    for verb, rules in model.verbs.items():
        if not rules.laws:
            continue
        try:
            actions += list(writer.actions(verb, rules))
        except _NotStrips as cause:
            left_out.append(f"The action {verb!r:.60} is left out, since {cause}.")
    if not actions:
        raise NextstateError(" ".join(["No learned action is STRIPS.", *left_out[:3]]))
    kinds = [kind for alike in model.grammar.kinds.values() for kind in alike]
    only_types = {kind for kind, alike in model.grammar.kinds.items() if len(alike) == 1}
    predicates = [
        f"    ({' '.join([_bare(relation), *(f'?x{n}' for n in range(arity))])})"
        for relation, arity in model.relations.items()
        if relation not in only_types and _NAME.fullmatch(_bare(relation))
    ]
    typed = ((own, _bare(model.things.get(own) or "object")) for own in sorted(writer.constants))
    constants = [f"{own} - {kind}" if kinds else own for own, kind in typed]
    lines = [
        f"(define (domain {re.sub(r'[^-_A-Za-z0-9]+', '_', name)})",
        f"  (:requirements {' '.join(writer.requirements)})",
    ]
    if kinds:
        lines.append(f"  (:types {' '.join(_bare(kind) for kind in kinds if kind != 'object')})")
    if constants:
        lines.append(f"  (:constants {' '.join(constants)})")
    lines.append("\n".join(["  (:predicates", *predicates]) + ")")
    return "\n".join(lines + actions) + ")\n", left_out


class _Writer:
    def __init__(self, model: GameModel) -> None:
        # A log cannot tell a type from a fact that holds of just the things of that type.
        self._kinds = {kind: alike for alike in model.grammar.kinds.values() for kind in alike}
        self.requirements = dict.fromkeys([":strips", ":typing"] if self._kinds else [":strips"])
        self.constants: set[str] = set()

    def actions(self, verb: str, model: VerbModel) -> Iterator[str]:
        """A PDDL action for each of a verb's alternative preconditions."""
        effects = []
        for law in (law for law in model.laws if law.slot != WORKS):
            for rule in law.rules:
                if rule.when:
                    raise _NotStrips("an effect has conditions of its own")
                parts = (part.terms[0] if part.op == "name" else part for part in rule.then.terms)
                atom = self._atom(law.slot.key, tuple(parts))
                effects.append(atom if law.slot.kind == "add" else f"(not {atom})")
        name = _checked(re.sub(r" (<\w+> )?", "_", re.sub(r"( <\w+>)+$", "", verb)))
        ways = next(([r.when for r in law.rules] for law in model.laws if law.slot == WORKS), [()])
        for number, way in enumerate(ways):
            suffix = f"_{number + 1}" if number else ""
            types = [[kind for kind in seen if kind] for seen in model.types]
            needs = []
            for test in way:
                is_type = test.op == "holds" and pattern(test.data)[0] in self._kinds
                if is_type and test.terms[0].op == "argument":
                    types[int(test.terms[0].data)] = [pattern(test.data)[0]]
                else:
                    needs.append(self._test(test))
            yield "\n".join(
                [
                    f"  (:action {name}{suffix}",
                    f"    :parameters ({' '.join(self._parameters(types))})",
                    f"    :precondition (and {' '.join(needs)})",
                    f"    :effect (and {' '.join(effects)}))",
                ]
            )

    def _parameters(self, types: list[list[str]]) -> Iterator[str]:
        for index, kinds in enumerate(types):
            names = [
                _checked(_bare(own)) for kind in kinds for own in self._kinds.get(kind, ())
            ] or ["object"]
            kind = names[0] if len(names) == 1 else f"(either {' '.join(names)})"
            yield f"?x{index} - {kind}" if self._kinds else f"?x{index}"

    def _test(self, test: Term) -> str:
        if test.op == "not":
            written = self._test(test.terms[0])
            self.requirements[":negative-preconditions"] = None
            return f"(not {written})"
        if test.op == "same":
            written = f"(= {' '.join(map(self._thing, test.terms))})"
            self.requirements[":equality"] = None
            return written
        if test.op != "holds" or set(pattern(test.data)[1]) - {GIVEN}:
            raise _NotStrips("a condition is more than a fact about the action's own things")
        if pattern(test.data)[0] in self._kinds:
            raise _NotStrips("a condition rules out a type")
        return self._atom(pattern(test.data)[0], test.terms)

    def _atom(self, relation: str, things: tuple[Term, ...]) -> str:
        return f"({' '.join([_checked(_bare(relation)), *map(self._thing, things)])})"

    def _thing(self, role: Term) -> str:
        if role.op == "argument":
            return f"?x{role.data}"
        if role.op not in ("thing", "constant"):
            raise _NotStrips("it is about a thing that the action does not name")
        name = _checked(role.data if role.op == "thing" else str(json.loads(role.data)))
        self.constants.add(name)
        return name


def _bare(relation: str) -> str:
    return relation.lstrip("(=")


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise _NotStrips(f"{name!r:.60} is no name in PDDL")
    return name

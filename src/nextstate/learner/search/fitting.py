"""`Fitter`: fits laws to a working set of examples."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cached_property

from msgspec import structs

from nextstate.learner.language.changes import Example
from nextstate.learner.language.laws import Law, Rule
from nextstate.learner.language.terms import (
    FACTS,
    GLOBAL,
    Location,
    Slot,
    Term,
    names_in_changed_facts,
)
from nextstate.learner.search.beam import RULE_COST, find_rules
from nextstate.learner.search.candidates import Conditions, conditions, effects, row_conditions
from nextstate.learner.search.columns import Columns
from nextstate.learner.search.space import SearchSpace, TestBlock, Vocabulary, need_bit
from nextstate.learner.search.tuples import Scope, tuple_rules
from nextstate.util.parallel import check_stop

MAX_READABLE = 30

_Cases = tuple[tuple[int, Location], ...]
"""Pairs of an example's index and a location in it."""


class Fitter:
    """Caches the tables of one working set. Unless they are a verb's, laws may read each other."""

    def __init__(self, space: SearchSpace, examples: Sequence[Example], of_verb: bool) -> None:
        self._space = space
        self._examples = examples
        self._of_verb = of_verb
        slots = dict.fromkeys(slot for example in examples for slot in example.case.new)
        self._readable = [
            slot
            for slot in slots
            if slot.kind in ("property", "progress") and slot.born is None and not of_verb
        ][:MAX_READABLE]
        self._rows = Columns([example.case for example in examples])
        self._vocabulary = space.row_vocabulary(self._rows, self._readable)
        self._tables: dict[Hashable, tuple[Columns, Vocabulary, Conditions]] = {}

    def refit(self, slots: Sequence[Slot], laws: Mapping[Slot, Law]) -> dict[Slot, Law]:
        """New laws for some slots. Together with `laws`, they read each other in no cycle."""
        settled = {slot: law for slot, law in laws.items() if slot not in slots}
        free = {
            slot: self._fit(slot, _independent(slot, self._readable, settled)) for slot in slots
        }
        gains = dict.fromkeys(slots, 0.0)
        for slot, (law, cost) in free.items():
            if law.needs() & set(self._readable) & set(slots):
                gains[slot] = self._fit(slot, set(self._readable) - set(slots))[1] - cost
        # The law that gains most from reading the others has first choice of what to read.
        for slot in sorted(slots, key=lambda slot: -gains[slot]):
            allowed = _independent(slot, self._readable, settled)
            law = free[slot][0]
            if not law.needs() & set(self._readable) <= allowed:
                law = self._fit(slot, allowed)[0]
            settled[slot] = law
        return {slot: settled[slot] for slot in slots}

    def _fit(self, slot: Slot, allowed: Collection[Slot]) -> tuple[Law, float]:
        """A law that reads the new values of `allowed` slots only, and its cost."""
        check_stop()
        if slot.kind in FACTS:
            return self._fit_tuples(slot), 0
        law = Law(slot, subject=self._subject(slot), adds=self._adds(slot))
        table, vocabulary, tests = self._table(law)
        if not table.cases:
            return law, 0
        permitted = 0
        for other in self._readable:
            if other == slot or other in allowed:
                permitted |= need_bit(self._readable, other, of_holder=True)
            if other != slot and other in allowed:
                permitted |= need_bit(self._readable, other)
        vocabulary = vocabulary._replace(
            values=[v for v in vocabulary.values if not v.needs & ~permitted]
        )
        tests = tests.reading_only(permitted)
        examples = [self._examples[row] for row in table.row_of.tolist()]
        candidates, changed = effects(self._space, slot, table, examples, vocabulary)
        rules, cost = find_rules(candidates, changed, tests)
        # Some values are computed anew at each step. Then the rules must explain where they
        # differ from their usual value, and not where they change.
        constants = [effect for effect in candidates if effect.term.op == "constant"]
        usual = max(constants, key=lambda effect: effect.right.sum(), default=None)
        if usual and not self._of_verb and slot.born is None and 1 < len(constants) < 5:
            others, other_cost = find_rules(candidates, ~usual.right, tests)
            if other_cost + RULE_COST < cost:
                rules, cost = (*others, Rule((), usual.term)), other_cost + RULE_COST
        return structs.replace(law, rules=rules), cost

    def _fit_tuples(self, slot: Slot) -> Law:
        """Rules for each object are slow to find, so they are sought only if simple rules fail."""
        roles = self._vocabulary.roles
        rows = Columns(self._rows.cases, self._rows, range(len(self._examples)))
        scopes = [Scope(rows, roles, lambda: self._table(Law(slot))[2])]
        rules, errors = tuple_rules(slot, self._examples, scopes)
        particular = [rule for rule in rules if any(p.op == "constant" for p in rule.then.terms)]
        if errors or len(particular) > 1 or any(rule.when for rule in rules):
            table, vocabulary, tests = self._table(Law(Slot("type")))
            scopes.append(Scope(table, vocabulary.roles, lambda: tests))
            rules, errors = tuple_rules(slot, self._examples, scopes)
        return Law(slot, rules)

    def _subject(self, slot: Slot) -> Term | None:
        """The cheapest role that is the changing object every time, if there is one."""
        if not self._of_verb or slot.born is not None or slot.kind in GLOBAL:
            return None
        changed = [
            (row, me)
            for row, case in enumerate(self._rows.cases)
            for me, _ in case.new.get(slot, ())
        ]
        for role in self._vocabulary.roles:
            found = self._rows.column(role.term)
            if role.term.op != "named" and all(found[row] == me for row, me in changed):
                return role.term
        return None

    def _adds(self, slot: Slot) -> bool:
        """Whether the slot is ever created, and not only changed."""
        if slot.born is not None or slot.kind not in ("property", "entry"):
            return False
        for case in self._rows.cases:
            for me, entry in case.new.get(slot, ()):
                assert me is not None
                properties = case.scene.objects[me].properties
                had = slot.key in properties if entry is None else entry in properties[slot.key]
                if not had:
                    return True
        return False

    @cached_property
    def _shared_tests(self) -> TestBlock:
        return row_conditions(self._space, self._rows, self._vocabulary)

    def _subsample(self, cases: _Cases) -> _Cases:
        """Keep the objects that change or are named, and evenly spaced others."""
        stride = 1 + len(cases) // self._space.max_cases

        def matters(row: int, location: Location) -> bool:
            case = self._rows.cases[row]
            if location[0] in case.command.arguments:
                return True
            return case.scene.objects[location[0] or 0].name in names_in_changed_facts(case)

        return tuple(each for at, each in enumerate(cases) if at % stride == 0 or matters(*each))

    def _table(self, law: Law) -> tuple[Columns, Vocabulary, Conditions]:
        """The cases to which a law is applied, with their vocabulary and conditions."""
        rows = self._rows.cases
        locations = tuple(
            (row, location) for row, case in enumerate(rows) for location in law.locations(case)
        )
        if len(locations) > self._space.max_cases:
            locations = self._subsample(locations)
        key = (locations, law.slot if law.slot.kind == "entry" else law.slot.born)
        if key in self._tables:
            return self._tables[key]
        cases = [structs.replace(rows[row], me=me, entry=entry) for row, (me, entry) in locations]
        table = Columns(cases, self._rows, [row for row, _ in locations])
        own = Vocabulary([], [], [], [])
        if cases and law.slot.kind not in GLOBAL:
            own = self._space.object_vocabulary(table, law.slot, self._vocabulary, self._readable)
        every = Vocabulary(*(a + b for a, b in zip(own, self._vocabulary, strict=True)))
        tests = conditions(self._space, table, self._shared_tests, every, own)
        self._tables[key] = table, every, tests
        return table, every, tests


def _independent(slot: Slot, slots: Sequence[Slot], laws: Mapping[Slot, Law]) -> set[Slot]:
    """Those of `slots` whose laws do not read `slot`, directly or not."""
    waiting = {slot}
    while more := {s for s, law in laws.items() if s not in waiting and law.needs() & waiting}:
        waiting |= more
    return set(slots) - waiting

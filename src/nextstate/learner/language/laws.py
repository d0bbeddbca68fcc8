"""Rules, laws (decision lists of rules), and how a law decides what changes."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache, partial

from msgspec import UNSET, Struct, structs

from nextstate.learner.language.operators import Evaluator, compile_term, sort_of
from nextstate.learner.language.terms import (
    CREATIONS,
    FACTS,
    GLOBAL,
    ME,
    PROGRESS_KEYS,
    Case,
    Kind,
    Location,
    Slot,
    Term,
)

MAX_CREATED = 100
"""The most objects of one type that are created in one holder at once."""


class Rule(Struct, frozen=True, omit_defaults=True):
    """If all of `when` hold, the slot becomes `then`. The counts are over the training rows."""

    when: tuple[Term, ...]
    then: Term
    right: int = 0
    wrong: int = 0

    def walk(self) -> Iterator[Term]:
        """All terms in the rule, at any depth."""
        for whole in (*self.when, self.then):
            yield from whole.walk()


class Law(Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """A decision list: a slot changes by the first rule that applies, and otherwise not at all.

    It is applied to its `subject`, or without one to every object. Unless it `adds`, it skips
    objects that lack the property, and creates no keys in a table.
    """

    slot: Slot
    rules: tuple[Rule, ...] = ()
    subject: Term | None = None
    adds: bool = False

    def with_rule(self, index: int, rule: Rule) -> "Law":
        return structs.replace(self, rules=(*self.rules[:index], rule, *self.rules[index + 1 :]))

    def needs(self) -> set[Slot]:
        """The other slots that must be decided before this one."""
        kinds: dict[str, Kind] = {"new": "property", "new progress": "progress"}
        terms = (term for rule in self.rules for term in rule.walk())
        found = {Slot(kinds[term.op], term.data) for term in terms if term.op in kinds}
        if self.slot.born is not None:
            found |= {Slot(kind, self.slot.born) for kind in CREATIONS}
        return found - {self.slot}

    def locations(self, case: Case) -> list[Location]:
        """Where the law is applied, in listing order."""
        kind, key, born = self.slot
        if kind in GLOBAL:
            return [(None, None)]
        if born is not None:
            return [
                (me, nth)
                for creation in CREATIONS
                for (me, _), count in case.new.get(Slot(creation, born), {}).items()
                for nth in range(count)
            ]
        objects = case.scene.objects
        subjects: Sequence[int] = range(len(objects))
        if self.subject is not None:
            found = compile_term(self.subject)(case)
            subjects = () if found is None else (found,)
        if kind == "entry":
            named = [objects[at].name for at in case.command.arguments if at is not None]
            return [
                (me, entry)
                for me in subjects
                if isinstance(table := objects[me].properties.get(key), dict)
                for entry in (dict.fromkeys((*table, *named)) if self.adds else table)
            ]
        if kind == "property" and not self.adds:
            return [(me, None) for me in subjects if key in objects[me].properties]
        return [(me, None) for me in subjects]


Decision = tuple[Location, int, object]
"""A location, the index of the rule that applies there, and the value that it gives."""


@lru_cache(maxsize=2**12)
def compile_law(law: Law) -> Callable[[Case, bool], list[Decision]]:
    """A function that applies a law to a case, and on request writes the results to its `new`.

    They are written one by one, so that an object can react to its holder's new value.
    """
    rules: list[tuple[int, list[Evaluator], Evaluator]] = [
        (index, [compile_term(test) for test in rule.when], compile_term(rule.then))
        for index, rule in enumerate(law.rules)
    ]

    if law.slot.kind in FACTS:
        per_object = [ME in rule.then.walk() for rule in law.rules]
        return partial(_decide_tuples, law.slot, rules, per_object)

    def decide(case: Case, write: bool) -> list[Decision]:
        decisions = []
        for location in law.locations(case):
            case.me, case.entry = location
            for index, tests, then in rules:
                for test in tests:
                    if not test(case):
                        break
                else:
                    value = then(case)
                    if _is_valid(law.slot, value):
                        decisions.append((location, index, value))
                        if write:
                            case.new.setdefault(law.slot, {})[location] = value
                    break
        return decisions

    return decide


def _decide_tuples(
    slot: Slot,
    rules: list[tuple[int, list[Evaluator], Evaluator]],
    per_object: list[bool],
    case: Case,
    write: bool,
) -> list[Decision]:
    """Each rule that applies gives a tuple. One that mentions `me` gives one for each object."""
    decisions: list[Decision] = []
    for index, tests, then in rules:
        subjects = range(len(case.scene.objects)) if per_object[index] else [None]
        for me in subjects:
            case.me = me
            names = then(case) if all(test(case) for test in tests) else None
            if isinstance(names, list) and all(isinstance(name, str) for name in names):
                decisions.append(((None, tuple(names)), index, True))
    if write and decisions:
        case.new.setdefault(slot, {}).update((location, True) for location, _, _ in decisions)
    return decisions


def _is_valid(slot: Slot, value: object) -> bool:
    match slot.kind:
        case "place":
            return value is not None
        case "name" | "type" | "tag":
            return isinstance(value, str)
        case "birth" | "loose":
            return type(value) is int and 0 < value <= MAX_CREATED
        case "progress":
            return type(value) in ((int, float) if slot.key == "score" else (bool,))
    return value is not UNSET


def in_order(laws: Sequence[Law]) -> tuple[Law, ...]:
    """Sort laws stably, so that each comes after those whose results it reads."""
    pending = {law.slot: law for law in laws}
    ordered: list[Law] = []

    def place(slot: Slot) -> None:
        if law := pending.pop(slot, None):
            for needed in sorted(law.needs(), key=str):
                place(needed)
            ordered.append(law)

    for law in laws:
        place(law.slot)
    return tuple(ordered)


def check_laws(laws: Sequence[Law], kinds: Collection[str]) -> None:
    """Raises `ValueError` unless the laws are well formed, and change only some kinds of slot."""
    if len({law.slot for law in laws}) != len(laws):
        raise ValueError("two laws change the same thing")
    for law in laws:
        kind, key, born = law.slot
        if kind not in kinds or (kind == "progress" and key not in PROGRESS_KEYS):
            raise ValueError(f"a law of {kind} {key!r:.40} is out of place")
        if born is not None and kind not in ("name", "tag", "property"):
            raise ValueError(f"a new object has no law of {kind}")
        if law.subject is not None and sort_of(law.subject) != "o":
            raise ValueError("a law's subject must be an object")
        for rule in law.rules:
            if any(sort_of(test) != "t" for test in rule.when):
                raise ValueError("a rule's conditions must be tests")
            sort, special = ("o", "nowhere") if kind == "place" else ("v", "absent")
            if sort_of(rule.then) != sort and rule.then.op != special:
                raise ValueError(f"a rule gives the wrong sort of result for {kind}")

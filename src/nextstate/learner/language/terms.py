"""Terms, the expressions that rules are made of, and the cases in which they are evaluated."""

import json
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, get_args

from msgspec import Struct

from nextstate.core.step import NO_PROGRESS, Progress
from nextstate.learner.language.commands import Command
from nextstate.learner.language.scene import Scene

Kind = Literal[
    "place", "name", "type", "tag", "property", "entry", "birth", "loose", "beyond", "progress",
    "works", "add", "remove",
]  # fmt: skip
"""What a slot is. Model files store these words.

`place` is an object's holder, `tag` the end of a name that shows the uuid, and `entry` one key of
a table in a property. The constants below explain the others that need it.
"""
FACTS: tuple[Kind, ...] = ("add", "remove")
"""A tuple is added to a relation, or removed from it."""
CREATIONS: tuple[Kind, ...] = ("birth", "loose")
"""How many objects of a type are created: in a holder, or in none."""
GLOBAL: tuple[Kind, ...] = ("loose", "beyond", "progress", "works", *FACTS)
"""Kinds that belong to no one object."""
OBJECT_KINDS: frozenset[Kind] = frozenset(get_args(Kind)) - {"progress", *FACTS}
"""What can change in a tree of objects."""


class Slot(NamedTuple):
    """Something that can change. With `born`, it is a part of a new object of that type."""

    kind: Kind
    key: str = ""
    born: str | None = None


Location = tuple[int | None, Any]
"""Where a slot changes: as a `Case`'s `me` and `entry`, or None and the tuple of a fact."""
Changes = dict[Slot, dict[Location, Any]]

PLACE = Slot("place")
INEXPRESSIBLE = Slot("beyond")
"""A change that no other slot can express. Where its law applies, a prediction is uncertain."""
WORKS = Slot("works")
"""That a command has any effect. If a verb has this law, it is the precondition of the others."""
PROGRESS_KEYS = ("score", "won", "over")
NOWHERE = -1
"""The place of an object that leaves the world."""
ABSENT = ...
"""The value of a property or entry that is deleted. `UNSET` is a term that has no value."""


class Term(Struct, frozen=True, array_like=True, omit_defaults=True, cache_hash=True):
    """An operator of `operators.OPERATORS`, its parameter, and its operands."""

    op: str
    data: str = ""
    terms: tuple["Term", ...] = ()

    def walk(self) -> Iterator["Term"]:
        """This term and all within it."""
        yield self
        for inner in self.terms:
            yield from inner.walk()


class Case(Struct):
    """What a term can read. `new` holds the changes that are already decided in this phase."""

    scene: Scene
    new: Changes
    command: Command = Command()
    progress: Progress = NO_PROGRESS
    earlier: Scene | None = None
    """For scoring rules, the scene before the step."""
    me: int | None = None
    """The object that a law is being applied to."""
    entry: str | int | None = None
    """The key of a table, or the index of a new object, that it is being applied to."""


def term(op: str, *terms: Term, data: str | int = "") -> Term:
    return Term(op, str(data), terms)


def constant(value: object) -> Term:
    if value is ABSENT:
        return Term("absent")
    return Term("constant", json.dumps(value, ensure_ascii=False))


def negated(test: Term) -> Term:
    return test.terms[0] if test.op == "not" else term("not", test)


ME, ENTRY = Term("me"), Term("entry")


def old_value(slot: Slot) -> Term | None:
    """The term for a slot's value before it changes, if it has one."""
    if slot.born is not None:
        return None
    if slot.kind == "progress":
        return term("progress", data=slot.key)
    if slot.kind in ("name", "type"):
        return term("stem" if slot.kind == "name" else "type", ME)
    if slot.kind not in ("property", "entry"):
        return None
    value = term("property", ME, data=slot.key)
    return term("item", value, ENTRY) if slot.kind == "entry" else value


def names_in_changed_facts(case: Case) -> set[str]:
    """The objects of the facts that a case adds or removes."""
    return {
        name
        for slot, locations in case.new.items()
        if slot.kind in FACTS
        for _, names in locations
        for name in names
    }


def number(value: float) -> Term:
    """The term for a number, as an integer if it is whole."""
    return constant(int(value) if value == int(value) else value)


def shifted(value: Term, step: float) -> Term:
    return term("plus" if step > 0 else "minus", value, number(abs(step)))

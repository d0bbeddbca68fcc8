"""Proposers of roles (terms that pick out one object), values and groups.

Terms near the command or the changing object cost little, and particular names and numbers cost
more.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from nextstate.learner.arrays import Array
from nextstate.learner.language import mentions
from nextstate.learner.language.meanings import FOLDS, is_number
from nextstate.learner.language.scene import Scene, stem_of
from nextstate.learner.language.terms import (
    ENTRY,
    ME,
    PROGRESS_KEYS,
    Slot,
    Term,
    constant,
    old_value,
    term,
)
from nextstate.learner.search.columns import NO_POSITION, Columns, is_per_object
from nextstate.learner.search.space import Candidate, Vocabulary, cheapest, need_bit

MAX_ARGUMENTS = 6
MAX_LANDMARKS = 24
MAX_KEYS = 60
MAX_FILTERS = 120
MAX_PARTS = 6
"""Lists and tables up to this size are split into their entries."""
_GROUP_COSTS = {"contents": 1, "inside": 1.1, "around": 1.5, "links": 2, "naming": 2, "chain": 2}


def argument_roles(table: Columns) -> list[Candidate]:
    count = max(len(case.command.arguments) for case in table.cases)
    # A score depends on the state more often than on the command.
    cost = 0 if table.cases[0].earlier is None else 2
    return [Candidate(term("argument", data=index), cost) for index in range(count)]


def with_holders(roles: list[Candidate]) -> list[Candidate]:
    return roles + [Candidate(term("holder", role.term), role.cost + 1) for role in roles]


def landmarks(scenes: Sequence[Scene]) -> list[Candidate]:
    """Objects that are known without the command: by their type, by the task, or by name."""
    most: Counter[str] = Counter()
    present: Counter[tuple[str, str]] = Counter()
    for scene in scenes:
        most |= Counter(item.type for item in scene.objects)
        stems = Counter((item.type, stem_of(item)) for item in scene.objects)
        present.update(pair for pair, count in stems.items() if count == 1)
    found = [Candidate(term("the", data=kind), 1.5) for kind, count in most.items() if count == 1]
    tasks = list({scene.task_text: scene for scene in scenes}.values())
    for kind in (kind for kind, count in most.items() if count > 1):
        named = [(scene, mentions.mentioned(scene, kind)) for scene in tasks]
        stems_named = Counter(stem_of(scene.objects[at[0]]) for scene, at in named if len(at) == 1)
        # If every task names the same one, it is that object which matters, not the mention.
        if stems_named and (len(stems_named) > 1 or len(tasks) == 1):
            usual = term("named", data=stems_named.most_common(1)[0][0])
            found.append(Candidate(term("mentioned", usual, data=kind), 1.8))
    found += [
        Candidate(term("named", data=stem), 2.5)
        for (kind, stem), count in present.most_common()
        if most[kind] > 1 and count >= 0.8 * len(scenes)
    ]
    return found[:MAX_LANDMARKS]


def command_values(table: Columns) -> list[Candidate]:
    """The command's words by their places, its number and its verb."""
    places = {
        (gap, index)
        for case in table.cases
        for gap, words in enumerate(case.command.words[: MAX_ARGUMENTS + 1])
        for index in range(min(len(words), 3))
    }
    words = [Candidate(term("word", data=f"{gap},{index}"), 1.5) for gap, index in sorted(places)]
    return [*words, Candidate(term("number"), 0.5), Candidate(term("verb"), 0.5)]


def field_values(table: Columns) -> list[Candidate]:
    """The fields of a call or of a JSON action."""
    keys = Counter(key for case in table.cases for key in case.command.fields)
    return [Candidate(term("field", data=key), 0.5) for key, _ in keys.most_common(MAX_KEYS)]


def progress_values(table: Columns, readable: Sequence[Slot]) -> list[Candidate]:
    """For scoring rules, the old progress and those parts of the new that may be read."""
    if table.cases[0].earlier is None:
        return []
    old = [Candidate(term("progress", data=key), 1) for key in PROGRESS_KEYS]
    return old + [
        Candidate(term("new progress", data=slot.key), 1, need_bit(readable, slot))
        for slot in readable
    ]


def tree_vocabulary(
    table: Columns, slot: Slot, shared: Vocabulary, readable: Sequence[Slot]
) -> Vocabulary:
    """In a tree of objects, the terms about the object or the entry that a law is applied to."""
    holder = term("holder", ME)
    roles = [Candidate(ME, 0.1), Candidate(holder, 1.1), Candidate(term("holder", holder), 2.6)]
    holder_types = {
        item.type
        for scene in table.scenes()
        for item, children in zip(scene.objects, scene.children, strict=True)
        if children
    }
    holder_types -= {role.term.data for role in shared.roles if role.term.op == "the"}
    roles += [Candidate(term("enclosing", ME, data=kind), 1.6) for kind in sorted(holder_types)[:6]]
    values = []
    if slot.kind == "entry" and (old := old_value(slot)):
        values = [Candidate(ENTRY, 0.5), *_with_parts(table, Candidate(old, 0.5))]
    elif slot.born is not None:
        values = [Candidate(ENTRY, 2)]
    vocabulary = with_properties(table, roles, values, shared.values, readable)
    return with_groups(table, vocabulary, [])


def with_properties(
    table: Columns,
    roles: list[Candidate],
    values: list[Candidate],
    given: list[Candidate],
    readable: Sequence[Slot],
) -> Vocabulary:
    """Add the roles' properties to some values, and the objects that they name to the roles.

    The words among `given` are tried as keys of tables.
    """
    keys = [value for value in given if value.term.op == "word"]
    roles = _distinct(roles, table.positions, NO_POSITION)
    values = values + [found for role in roles for found in _values_of(table, role, keys, readable)]
    values = existing(table, values)
    roles += [
        Candidate(term("referent", value.term), value.cost + 0.5)
        for value in values
        if value.term.op in ("property", "item", "entry")
        and not value.needs
        and any(isinstance(found, str) for found in _seen(table, value.term))
    ]
    return Vocabulary(_distinct(roles, table.positions, NO_POSITION), values, [], [])


def with_groups(table: Columns, vocabulary: Vocabulary, filters: list[Candidate]) -> Vocabulary:
    """Add the groups around each role, some filters, and their sizes."""
    groups = [
        Candidate(term(op, role.term), role.cost + cost)
        for role in vocabulary.roles
        if role.cost < 3
        for op, cost in _GROUP_COSTS.items()
        if op != "chain" or table.masks(term("links", role.term)).any()
    ]
    groups += [
        Candidate(term("astray", *value.term.terms, data=value.term.data), value.cost)
        for value in vocabulary.values
        if value.term.op == "met"
    ]
    groups = _distinct(groups, table.masks, 0)
    filters = _distinct(filters, table.masks, 0)[:MAX_FILTERS]
    sizes = [
        Candidate(term("count", group.term), group.cost + 2.5)
        for group in groups + filters
        if group.term.op in ("contents", "typed") or (group.term.op == "having" and group.cost < 2)
    ]
    return Vocabulary(vocabulary.roles, vocabulary.values + sizes, groups, filters)


def existing(table: Columns, values: list[Candidate]) -> list[Candidate]:
    """Those that have a value in some case."""
    return [value for value in values if table.codes(value.term).any()]


def _values_of(
    table: Columns, role: Candidate, words: list[Candidate], readable: Sequence[Slot]
) -> Iterator[Candidate]:
    """The type, the name and the properties of the object in a role."""
    cost = role.cost + 1
    yield Candidate(term("type", role.term), cost - 0.5)
    yield Candidate(term("stem", role.term), cost + 0.5)
    yield Candidate(term("name", role.term), cost)
    keys = Counter(key for item in table.owners(role.term) for key in item.properties)
    for key, _ in keys.most_common(MAX_KEYS):
        value = Candidate(term("property", role.term, data=key), cost)
        yield from _with_parts(table, value)
        seen = _seen(table, value.term)
        if any(isinstance(whole, dict) for whole in seen):
            yield from (Candidate(term("fold", value.term, data=how), cost + 1) for how in FOLDS)
            if table.cases[0].earlier and any(table.column(term("met", role.term, data=key))):
                yield Candidate(term("met", role.term, data=key), 0.5)
                yield Candidate(term("wanted", role.term, data=key), 0.5)
            yield from (Candidate(term("item", value.term, word.term), cost + 1) for word in words)
        if any(isinstance(whole, list | tuple) and len(whole) > 2 for whole in seen):
            yield Candidate(term("asked", role.term, data=key), cost)
        if (slot := Slot("property", key)) in readable:
            needs = need_bit(readable, slot, role.term == term("holder", ME))
            yield Candidate(term("new", role.term, data=key), cost + 0.2, needs)


def _with_parts(table: Columns, value: Candidate) -> Iterator[Candidate]:
    """A value, and its entries if it has few."""
    yield value
    keys: dict[int | str, None] = {}
    for whole in _seen(table, value.term):
        if isinstance(whole, list | tuple):
            keys |= dict.fromkeys(range(len(whole)))
        elif isinstance(whole, dict):
            keys |= dict.fromkeys(whole)
    if len(keys) <= MAX_PARTS:
        for key in keys:
            yield Candidate(term("item", value.term, constant(key)), value.cost + 0.5)


def object_filters(scenes: Sequence[Scene]) -> list[Candidate]:
    """Groups by type, name and property, wherever their objects are."""
    items = {id(item): item for scene in scenes for item in scene.objects}.values()
    found = [Candidate(term("all"), 0)]
    links = term("count", term("links", ME))
    found += [Candidate(term("those", term("less", links, constant(n))), 1.5) for n in (1, 2, 3)]
    found += [Candidate(term("typed", data=kind), 1) for kind in sorted({i.type for i in items})]
    values: dict[str, dict[str, object]] = {}
    for item in items:
        for key, value in item.properties.items():
            text = repr(value) if not isinstance(value, dict | list | tuple) else ""
            values.setdefault(key, {})[text] = value
    tasks = {scene.task_text for scene in scenes}
    for key, by_text in values.items():
        own = term("property", ME, data=key)
        plain = [value for text, value in by_text.items() if text]
        if len(plain) <= 8:
            for value in plain:
                having = term("having", data=json.dumps([key, value], ensure_ascii=False))
                found.append(Candidate(having, 1 if isinstance(value, bool) else 2.5))
        if sum(map(is_number, plain)) > 1:
            found += [Candidate(term(op, data=key), 2) for op in ("greatest", "least")]
        if any(is_number(value) and value < 0 for value in plain):
            found.append(Candidate(term("those", term("less", own, constant(0))), 2))
        if len(tasks) > 1 and any(isinstance(value, str) and len(value) > 2 for value in plain):
            found.append(Candidate(term("those", term("in task", own)), 2))
    return found + [Candidate(term("called", data=s), 3) for s in sorted(set(map(stem_of, items)))]


def _seen(table: Columns, value: Term) -> list[object]:
    """The distinct values that a term has."""
    source = table.rows if table.rows and not is_per_object(value) else table
    return [table.codebook.values[code] for code in np.unique(source.codes(value)).tolist() if code]


def _distinct(
    items: Iterable[Candidate], read: Callable[[Term], Array], nothing: int
) -> list[Candidate]:
    """Of terms that agree in every case, the cheapest. Drops those that are always `nothing`."""
    present = (item for item in items if (read(item.term) != nothing).any())
    return cheapest(present, lambda item: read(item.term).tobytes())

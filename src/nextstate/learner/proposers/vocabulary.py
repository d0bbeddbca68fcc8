"""The objects, values and groups worth speaking of in some cases, each with a price.

Prices are the prior: of rules that explain the same changes, the cheapest is believed. What is
close to the command or to the changing object is cheap; particular names and numbers are dear.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from nextstate.learner.language import mentions
from nextstate.learner.language.meanings import FOLDS, is_number
from nextstate.learner.language.scene import Scene, stem_of
from nextstate.learner.language.terms import ENTRY, ME, Slot, Term, constant, old_value, term
from nextstate.learner.proposers.relations import determined
from nextstate.learner.search.columns import Columns, is_per_object
from nextstate.learner.search.space import Candidate, Hints

MAX_ARGUMENTS = 6
MAX_LANDMARKS = 24
"""The most objects that are spoken of by their type or name."""
MAX_SEARCHED = 100
"""In a log whose states have more things than this, only those at hand are spoken of."""
MAX_KEYS = 60
MAX_FILTERS = 120
MAX_PARTS = 6
"""Lists and tables up to this size are taken apart."""


class Vocabulary(NamedTuple):
    """`groups` are relative to an object; `filters` describe objects wherever they are."""

    roles: list[Candidate]
    values: list[Candidate]
    groups: list[Candidate]
    filters: list[Candidate]


def need_bit(slots: Sequence[Slot], slot: Slot, of_holder: bool = False) -> int:
    """The bit for reading a slot's new value. A holder's is known even within that slot's law."""
    return 1 << 2 * slots.index(slot) + of_holder


def shared_vocabulary(
    table: Columns, readable: Sequence[Slot], hints: Hints | None = None
) -> Vocabulary:
    """What is the same for a whole row. `readable` are the slots whose new values may be used."""
    cases = table.cases
    scenes = list({id(case.scene): case.scene for case in cases}.values())
    count = max(len(case.command.arguments) for case in cases)
    count = count if scenes[0].relational else min(MAX_ARGUMENTS, count)
    # A score is more often a matter of the state than of the command.
    scoring = cases[0].earlier is not None
    roles = [Candidate(term("argument", data=index), 2 * scoring) for index in range(count)]
    if hints and scenes[0].relational:
        roles += determined(table, roles, hints.depth)
    else:
        roles += [*(_parts(table, roles) + list(hints.roles) if hints else ())]
        roles += _landmarks(scenes)[:MAX_LANDMARKS]
        roles += [Candidate(term("holder", role.term), role.cost + 1) for role in roles]

    places = sorted(
        {
            (gap, index)
            for case in cases
            for gap, words in enumerate(case.command.words[: MAX_ARGUMENTS + 1])
            for index in range(min(len(words), 3))
        }
    )
    words = [Candidate(term("word", data=f"{gap},{index}"), 1.5) for gap, index in places]
    values = [*words, Candidate(term("number"), 0.5), Candidate(term("verb"), 0.5)]
    if hints:
        keys = Counter(key for case in cases for key in case.command.fields).most_common(MAX_KEYS)
        fields = [Candidate(term("field", data=key), 0.5) for key, _ in keys]
        values, words = [*values, *hints.values, *fields], words + fields
    if scoring:
        values += [Candidate(term("progress", data=key), 1) for key in ("score", "won", "over")]
        values += [
            Candidate(term("new progress", data=slot.key), 1, need_bit(readable, slot))
            for slot in readable
        ]
    if scenes[0].relational:  # Some worlds have laws for particular things.
        values += [Candidate(term("stem", role.term), role.cost + 3) for role in roles[:count]]
        return Vocabulary(roles, [v for v in values if table.codes(v.term).any()], [], [])
    narrow = bool(hints) and sum(len(s.objects) for s in scenes) > MAX_SEARCHED * len(scenes)
    found = _around(
        table, roles, values, words, [] if narrow else _filters(scenes), readable, narrow
    )
    return _without_groups(found, scenes) if hints else found


def personal_vocabulary(
    table: Columns, slot: Slot, shared: Vocabulary, readable: Sequence[Slot]
) -> Vocabulary:
    """What depends on the object or entry that a law is tried on."""
    if table.cases[0].scene.relational:
        me = Candidate(ME, 0.5)
        return Vocabulary(
            [me, *determined(table, [me, *shared.roles], 1, per_object=True)], [], [], []
        )
    holder = term("holder", ME)
    roles = [Candidate(ME, 0.1), Candidate(holder, 1.1), Candidate(term("holder", holder), 2.6)]
    scenes = {id(case.scene): case.scene for case in table.cases}.values()
    outer = {
        s.objects[at].type for s in scenes for at, children in enumerate(s.children) if children
    }
    outer -= {role.term.data for role in shared.roles if role.term.op == "the"}
    roles += [Candidate(term("enclosing", ME, data=kind), 1.6) for kind in sorted(outer)[:6]]
    values = []
    if slot.kind == "entry" and (old := old_value(slot)):
        values = [Candidate(ENTRY, 0.5), *_with_parts(table, Candidate(old, 0.5))]
    elif slot.born is not None:
        values = [Candidate(ENTRY, 2)]
    words = [value for value in shared.values if value.term.op in ("word", "field")]
    return _around(table, roles, values, words, [], readable, not (shared.groups or shared.filters))


def _around(
    table: Columns,
    roles: list[Candidate],
    values: list[Candidate],
    words: list[Candidate],
    filters: list[Candidate],
    readable: Sequence[Slot],
    narrow: bool,
) -> Vocabulary:
    roles = _distinct(roles, table.positions, -2)
    for role in roles:
        values += _values_of(table, role, words, readable)
    values = [value for value in values if table.codes(value.term).any()]
    roles += [
        Candidate(term("referent", value.term), value.cost + 0.5)
        for value in values
        if value.term.op in ("property", "item", "entry")
        and not value.needs
        and any(isinstance(found, str) for found in _seen(table, value.term))
    ]
    roles = _distinct(roles, table.positions, -2)
    if narrow:
        return Vocabulary(roles, values, [], [])
    relations = {"contents": 1, "inside": 1.1, "around": 1.5, "links": 2, "naming": 2, "chain": 2}
    groups = [
        Candidate(term(op, role.term), role.cost + cost)
        for role in roles
        if role.cost < 3
        for op, cost in relations.items()
        if op != "chain" or table.masks(term("links", role.term)).any()
    ]
    groups += [
        Candidate(term("astray", *value.term.terms, data=value.term.data), value.cost)
        for value in values
        if value.term.op == "met"
    ]
    groups = _distinct(groups, table.masks, 0)
    filters = _distinct(filters, table.masks, 0)[:MAX_FILTERS]
    values += [
        Candidate(term("count", group.term), group.cost + 2.5)
        for group in groups + filters
        if group.term.op in ("contents", "typed") or (group.term.op == "having" and group.cost < 2)
    ]
    return Vocabulary(roles, values, groups, filters)


def _without_groups(words: Vocabulary, scenes: Sequence[Scene]) -> Vocabulary:
    """JSON holds things for its own reasons, so what a group holds is seldom the cause."""
    several = any(
        len({item.type for item in scene.objects}) < len(scene.objects) for scene in scenes
    )
    groups, filters = (
        [item._replace(cost=item.cost + 2) for item in items if several]
        for items in (words.groups, words.filters)
    )
    return words._replace(groups=groups, filters=filters)


def _parts(table: Columns, roles: list[Candidate]) -> list[Candidate]:
    """What the things of a command hold under a name that most of them have."""
    found = []
    for role in roles:
        owners = [(case.scene, at) for case, at in table.owners(role.term)[0] if at is not None]
        names = Counter(name for scene, at in owners for name in {*scene.objects[at].contains})
        common = sorted(name for name, count in names.items() if count > len(owners) / 2)
        found += [Candidate(term("part", role.term, data=name), role.cost + 1) for name in common]
    return found[:MAX_LANDMARKS]


def _landmarks(scenes: Sequence[Scene]) -> list[Candidate]:
    """Objects that can be pointed at without the command: by type, by the task, or by name."""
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
    return found + [
        Candidate(term("named", data=stem), 2.5)
        for (kind, stem), count in present.most_common()
        if most[kind] > 1 and count >= 0.8 * len(scenes)
    ]


def _values_of(
    table: Columns, role: Candidate, words: list[Candidate], readable: Sequence[Slot]
) -> Iterator[Candidate]:
    cost = role.cost + 1
    yield Candidate(term("type", role.term), cost - 0.5)
    yield Candidate(term("stem", role.term), cost + 0.5)
    yield Candidate(term("name", role.term), cost)
    items = [case.scene.objects[at] for case, at in table.owners(role.term)[0] if at is not None]
    keys = Counter(key for item in items for key in item.properties)
    for key, _ in keys.most_common(MAX_KEYS):
        value = Candidate(term("property", role.term, data=key), cost)
        yield from _with_parts(table, value)
        seen = _seen(table, value.term)
        if any(isinstance(whole, dict) for whole in seen):
            yield from (Candidate(term("fold", value.term, data=how), cost + 1) for how in FOLDS)
            if table.cases[0].earlier and any(table.column(term("met", role.term, data=key))):
                yield from (
                    Candidate(term(op, role.term, data=key), 0.5) for op in ("met", "wanted")
                )
            yield from (Candidate(term("item", value.term, word.term), cost + 1) for word in words)
        if any(isinstance(whole, list | tuple) and len(whole) > 2 for whole in seen):
            yield Candidate(term("asked", role.term, data=key), cost)
        if (slot := Slot("property", key)) in readable:
            needs = need_bit(readable, slot, role.term == term("holder", ME))
            yield Candidate(term("new", role.term, data=key), cost + 0.2, needs)


def _with_parts(table: Columns, value: Candidate) -> Iterator[Candidate]:
    yield value
    keys: dict[Any, None] = {}
    for whole in _seen(table, value.term):
        if isinstance(whole, list | tuple):
            keys |= dict.fromkeys(range(len(whole)))
        elif isinstance(whole, dict):
            keys |= dict.fromkeys(whole)
    if len(keys) <= MAX_PARTS:
        for key in keys:
            yield Candidate(term("item", value.term, constant(key)), value.cost + 0.5)


def _filters(scenes: Sequence[Scene]) -> list[Candidate]:
    items = {id(item): item for scene in scenes for item in scene.objects}.values()
    found = [Candidate(term("all"), 0)]
    links = term("count", term("links", ME))
    found += [Candidate(term("those", term("less", links, constant(n))), 1.5) for n in (1, 2, 3)]
    found += [Candidate(term("typed", data=kind), 1) for kind in sorted({i.type for i in items})]
    values: dict[str, dict[str, Any]] = {}
    for item in items:
        for key, value in item.properties.items():
            text = repr(value) if not isinstance(value, dict | list | tuple) else ""
            values.setdefault(key, {})[text] = value
    tasks = {scene.task_text for scene in scenes}
    for key, by_text in values.items():
        own = term("property", ME, data=key)
        plain = [value for text, value in by_text.items() if text]
        for value in plain if len(plain) <= 8 else ():
            pair = json.dumps([key, value], ensure_ascii=False)
            found.append(
                Candidate(term("having", data=pair), 1 if isinstance(value, bool) else 2.5)
            )
        if sum(map(is_number, plain)) > 1:
            found += [Candidate(term(op, data=key), 2) for op in ("greatest", "least")]
        if any(is_number(value) and value < 0 for value in plain):
            found.append(Candidate(term("those", term("less", own, constant(0))), 2))
        if len(tasks) > 1 and any(isinstance(value, str) and len(value) > 2 for value in plain):
            found.append(Candidate(term("those", term("in task", own)), 2))
    return found + [Candidate(term("called", data=s), 3) for s in sorted(set(map(stem_of, items)))]


def _seen(table: Columns, value: Term) -> list[Any]:
    source = table.rows if table.rows and not is_per_object(value) else table
    return [table.codebook.values[code] for code in np.unique(source.codes(value)).tolist() if code]


def _distinct(items: Iterable[Candidate], read: Any, nothing: int) -> list[Candidate]:
    """The cheapest of each set of terms that agree in every case, less those that never exist."""
    found: dict[bytes, Candidate] = {}
    for item in sorted(items, key=lambda item: item.cost):
        column = read(item.term)
        if (column != nothing).any():
            found.setdefault(column.tobytes(), item)
    return list(found.values())

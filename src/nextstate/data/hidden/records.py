"""A reply as records and their values, and how an episode's memory takes them in."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from nextstate.core.json_values import step_into
from nextstate.core.tools.calls import is_id_name
from nextstate.data.hidden.memory import EVERYTHING, Memory
from nextstate.data.hidden.request import MOST_OPERANDS, Request, subject
from nextstate.data.hidden.survey import Survey, unpacked
from nextstate.data.hidden.words import as_number, is_small, name_words, normal, noun_of

_MOST_TITLES = 3
_NUMBER = re.compile(r"(?<![\w.])[0-9][0-9,]*+(?:\.[0-9]++)?")
_PRICE = re.compile(rf"(?<=[$€£¥]){_NUMBER.pattern}|(?<![\w.])[0-9]++\.[0-9][0-9]\b")


@dataclass
class Leaf:
    """A scalar, or an empty list or object. If it is an id, it has the `name` of its subject."""

    path: str
    place: str
    key: str
    value: object
    is_item: bool
    name: str | None = None


@dataclass
class Record:
    """The reply, or an object in it with an id or in a list. Other objects are part of one."""

    path: str
    listed: bool = False
    """Whether it is one of many, or part of one."""
    is_item: bool = False
    inside_new: bool = False
    """Whether its owner makes its first appearance."""
    name: str | None = None
    name_path: str | None = None
    subjects: list[str] = field(default_factory=list)
    """What its values are about: itself, its titles, and unless it is one of many, its owner's."""
    leaves: list[Leaf] = field(default_factory=list)
    children: list["Record"] = field(default_factory=list)
    totals: dict[Hashable, float] = field(default_factory=lambda: defaultdict(float))
    """The lengths of its lists, and the sums of their items' fields."""


def is_long(value: object) -> bool:
    """Whether a value is a text that is seldom met by chance."""
    return isinstance(value, str) and (len(value) >= 12 or value.count(" ") >= 2)


class Splitter:
    """Its `root` is the record of a whole reply."""

    def __init__(self, survey: Survey, call: Request, place: str, reply: object) -> None:
        self._survey, self._call = survey, call
        self.root = Record("")
        self._add(self.root, Leaf("", place, "", reply, is_item=False))
        self._finish(self.root, [call.topic, *call.subjects[:1]])

    def _add(self, record: Record, part: Leaf) -> None:
        path, place, key = part.path, part.place, part.key
        value = unpacked(part.value, place)
        if not (value and isinstance(value, dict | list)):
            is_id = is_id_name(key) and place not in self._survey.shared
            if type(value) in (str, int) and (is_id or part.is_item):
                part.name = subject(value, self._noun(key))
            record.leaves.append(part)
            return
        is_map = self._survey.is_map(place, value)
        fields = value if isinstance(value, dict) and not is_map else {}
        name_key = self._survey.identifying_key(fields, place)
        if path != record.path and (part.is_item or (name_key and is_id_name(name_key))):
            listed = record.listed or self._survey[place].listed
            record.children.append(record := Record(path, listed, part.is_item))
        if not fields:
            record.totals[key] = len(value)
        if isinstance(value, list):
            for index, item in enumerate(value):
                self._add(record, Leaf(f"{path}/{index}", f"{place}/*", key, item, is_item=True))
        elif is_map:
            for name, item in value.items():
                entry = Record(step_into(path, name), listed=True, is_item=True)
                entry.name = subject(name, self._noun(key))
                record.children.append(entry)
                self._add(entry, Leaf(entry.path, f"{place}/*", key, item, is_item=False))
        else:
            if name_key and path == record.path:
                record.name_path = step_into(path, name_key)
                record.name = self._name(value, name_key, key, record.listed)
            for name, item in value.items():
                self._add(record, Leaf(step_into(path, name), f"{place}/{name}", name, item, False))

    def _name(self, value: dict[str, object], name_key: str, key: str, listed: bool) -> str:
        """A bare `id` that the call has too is the call's, unless another field holds that."""
        given_key, given = self._call.ids.get(normal(value[name_key]), ("", ""))
        if given and not listed and (given_key == name_key or given_key not in value):
            return given
        return subject(value[name_key], noun_of(name_key) or self._noun(key))

    def _noun(self, key: str) -> str:
        """What the ids under a key are of."""
        if is_id_name(key) and noun_of(key):
            return noun_of(key)
        words = reversed((*self._call.tool_words, *name_words(key)))
        return next((word for word in words if word in self._survey.nouns), self._call.noun)

    def _finish(self, record: Record, around: list[str]) -> None:
        own = [] if record.name is None else [record.name]
        for leaf in record.leaves:
            if leaf.path == record.name_path:
                leaf.name = record.name
            elif is_long(leaf.value) and not leaf.is_item and len(own) < _MOST_TITLES:
                own += [normal(leaf.value)] if self._survey[leaf.place].holds_data else []
            elif leaf.is_item and (number := as_number(leaf.value)):
                record.totals[leaf.key, "sum"] += number
        stands_alone = record.name is not None and record.listed
        record.subjects = own if stands_alone else [*dict.fromkeys([*own, *around])][:6]
        for child in record.children:
            self._finish(child, record.subjects)
            if amounts := _amounts(child):
                for key, amount in (*amounts.items(), ("", math.prod(amounts.values()))):
                    record.totals[key, "sum"] += amount


def _amounts(record: Record) -> dict[str, float]:
    numbers = ((leaf.key, as_number(leaf.value)) for leaf in record.leaves if leaf.name is None)
    return {key: number for key, number in numbers if number is not None}


def _amounts_in_texts(record: Record, call: Request) -> dict[str, float]:
    """Prices, and any number in a bare reply to a lookup."""
    found = {}
    for leaf in record.leaves:
        if isinstance(leaf.value, str) and leaf.name is None:
            pattern = _NUMBER if call.looks_up and not leaf.key else _PRICE
            for index, number in enumerate(pattern.findall(leaf.value)[:MOST_OPERANDS]):
                if normal(number) not in call.words:
                    found[f"{leaf.key} {index}"] = float(number.replace(",", ""))
    return found


def remember(memory: Memory, record: Record, call: Request, survey: Survey) -> None:
    """Add a record, with all inside it."""
    abouts = [memory.about[name] for name in record.subjects]
    ids = [leaf.name for leaf in record.leaves if leaf.name and not leaf.is_item][:_MOST_TITLES]
    for leaf in record.leaves:
        key = leaf.key or call.tool
        memory.add_value(leaf.value)
        for name in ids:  # A record may repeat the fields of one that it refers to.
            memory.about[name].facts.add((key, normal(leaf.value)))
        for about in abouts:
            about.add(key, leaf.value, with_sizes=survey[leaf.place].holds_data)
        if not leaf.is_item and (record.name is not None or not record.listed):
            memory.about[record.name or call.topic].keys[key] = memory.changes
        if leaf.name is not None and (leaf.is_item or leaf.path == record.name_path):
            memory.last_ids[leaf.place] = normal(leaf.value)
            memory.listed[leaf.place].put(str(leaf.value), 0)
            if is_small(leaf.value):
                memory.words.add(leaf.name)
    amounts = _amounts(record) | _amounts_in_texts(record, call)
    for about in (*abouts, memory.about[EVERYTHING]):
        for key, amount in amounts.items():
            if amount not in call.amounts[:20]:
                about.amounts.put((record.name or record.path or call.topic, key), amount)
        for total, amount in record.totals.items():
            about.tallies.put(total, amount)
    if record.name is not None:
        memory.words.add(record.name)
        memory.about[record.name].shown = True
    for child in record.children:
        remember(memory, child, call, survey)

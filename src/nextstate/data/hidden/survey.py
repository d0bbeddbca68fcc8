"""What a sample of a trace says about each place in its tools' replies.

A place is a tool and a path, with `*` for the items of a list or of a map.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from nextstate.core.json_values import encode_sorted
from nextstate.core.tools.calls import Call, is_id_name
from nextstate.core.tools.open_values import inner_value
from nextstate.data.hidden.request import Request
from nextstate.data.hidden.words import has_digit, name_words, noun_of, words_of

_ENOUGH = 3
"""How many different calls it takes to say that something is always so."""
_MOST_WORDINGS = 5
"""A place with more holds data, and one with fewer a message or a choice such as a status."""
_MOST_ITEMS = 20
_DEEPEST_TEXT = 8
_DATA_KEY = re.compile(r"\d\d\d|[@/]|\w\.\w|(?:\A|[-#])\d+\Z")
_NAMING_KEY = re.compile(
    r"(?i)(?:\A|_)(?:number|no|key|sku|symbol|slug|path|(?:user)?name|email|title)\Z"
)


class Columns(dict[str, object]):
    """A list of scalars inside a list, such as a table's row, as a record."""


def unpacked(value: object, place: str) -> object:
    """The value that a text holds, the `Columns` of a row, or else the value itself."""
    if isinstance(value, str) and place.count("/") < _DEEPEST_TEXT:
        return inner_value(value)
    is_item = place.endswith("/*")
    if is_item and isinstance(value, list) and {dict, list}.isdisjoint(map(type, value)):
        return Columns((str(index), cell) for index, cell in enumerate(value))
    return value


def wording(words: Sequence[str], given: set[str]) -> tuple[str, ...]:
    """A text's words, with a blank for each that the call gave or that has a digit."""
    return tuple("" if word in given or has_digit(word) else word for word in words)


class _Case(NamedTuple):
    """A value at a place. The same `source` is the same call, or the same record."""

    value: object
    source: Hashable
    call: Call
    given: set[str]


class Place:
    """What the values at one place have in common, other than what their calls gave.

    A field that few of the records have, `among` which it lies, may be equal in them by chance.
    """

    def __init__(self, cases: Sequence[_Case] = (), listed: bool = False, among: int = 0) -> None:
        self.listed = listed
        """Whether it is an item of a list that has several at times."""
        own = [case for case in cases if not case.given.issuperset(words_of(case.value) or [""])]
        self.cases = len({(case.source, repr(case.value)) for case in own})
        self.is_clear = self.cases >= _ENOUGH
        """Whether there are enough values to tell."""
        is_usual = self.cases >= min(among / _MOST_ITEMS, _MOST_ITEMS)
        self.is_fixed = self.is_clear and is_usual and _is_fixed(own)
        """Whether the value is always the same, or follows from a choice in the call."""
        self.is_flag = all(case.value in (0, 1) for case in own)
        texts: dict[tuple[str, ...], set[tuple[Hashable, frozenset[str]]]] = defaultdict(set)
        for case in own:
            if isinstance(case.value, str):
                words = words_of(case.value)
                texts[wording(words, case.given)].add((case.source, frozenset(words)))
        total = sum(map(len, texts.values()))
        self.holds_data = self.is_clear and len(texts) > min(_MOST_WORDINGS, total / 2)
        self.messages = {
            form: frozenset.intersection(*(words for _, words in found))
            for form, found in texts.items()
            if len(found) >= (max(_ENOUGH, total / 5) if self.holds_data else 2)
        }
        """Each wording that recurs, with the words and numbers that it always has."""
        counts = Counter(word for found in texts.values() for _, words in found for word in words)
        usual = 0.9 * sum(len(found) for form, found in texts.items() if form not in self.messages)
        self.frame = {word for word, n in counts.items() if n >= max(usual, _ENOUGH)}
        """The words that nearly every text here has, such as labels around its data."""


def _is_fixed(cases: Sequence[_Case]) -> bool:
    values = [repr(case.value) for case in cases]
    if not 1 < len(set(values)) <= _MOST_WORDINGS:
        return len(set(values)) == 1
    arguments = [c.call.arguments if isinstance(c.call.arguments, dict) else {} for c in cases]
    sources = len({case.source for case in cases})
    for name in {name for own in arguments[:_ENOUGH] for name in own if not is_id_name(name)}:
        choices = [repr(own.get(name)) for own in arguments]
        functional = len(set(zip(choices, values, strict=True))) == len(set(choices))
        if functional and _ENOUGH * len(set(choices)) <= sources:
            return True
    return False


_UNSEEN = Place()


class Survey:
    """The places of some replies, each given with its episode's number, its call and its place."""

    def __init__(self, exchanges: Iterable[tuple[int, Call, str, object]]) -> None:
        self.nouns: set[str] = set()
        """What has ids: `order`, if some tool takes an `order_id`."""
        self.constant: set[str] = set()
        """The tools that always give the same reply."""
        self.shared: set[str] = set()
        """The places of ids that no tool takes and many records share. Those name no record."""
        self._maps: set[str] = set()
        self._places: dict[str, Place] = {}
        by_root: dict[str, list[_Case]] = defaultdict(list)
        for episode, call, root, reply in exchanges:
            request = Request(call)
            self.nouns.update(noun_of(key) for key, _ in request.values if is_id_name(key))
            # Runs of one task repeat a call and its data, which says nothing about the tool.
            source = encode_sorted(call.arguments) if request.values else episode
            by_root[root].append(_Case(reply, source, call, request.words))
        self.nouns.discard("")
        for root, cases in by_root.items():
            same = all(case.value == cases[0].value for case in cases)
            if same and len({case.source for case in cases}) >= _ENOUGH:
                self.constant.add(root)
            self._add(root, cases, listed=False)

    def __getitem__(self, place: str) -> Place:
        return self._places.get(place, _UNSEEN)

    def is_map(self, place: str, value: object) -> bool:
        """Whether a value is an object whose keys are data, as ids are."""
        if type(value) is not dict:
            return False
        return place in self._maps or all(
            _DATA_KEY.search(key) or (isinstance(part, dict) and key in part.values())
            for key, part in value.items()
        )

    def identifying_key(self, record: dict[str, object], place: str) -> str | None:
        """The key that names a record: `id`, else `item_id` among items, else any such."""
        nouns = name_words(place)[-1:]
        keys = [key for key, value in record.items() if type(value) in (str, int)]
        ids = [key for key in keys if is_id_name(key) and f"{place}/{key}" not in self.shared]
        ids.sort(key=lambda key: (noun_of(key) != "", noun_of(key) not in nouns))
        return next(iter(ids), None) or next(filter(_NAMING_KEY.search, keys), None)

    def _add(self, place: str, cases: list[_Case], listed: bool, among: int = 0) -> None:
        cases = [_Case(unpacked(case.value, place), *case[1:]) for case in cases]
        leaves = [c for c in cases if not (c.value and isinstance(c.value, dict | list))]
        self._places[place] = Place(leaves, listed, among)
        objects = [(c.source, c.value) for c in cases if isinstance(c.value, dict)]
        uses = Counter(key for _, key in {(source, k) for source, each in objects for k in each})
        widest = max((len(each) for _, each in objects), default=0)
        if len(uses) > max(2 * widest + _MOST_WORDINGS, uses.total() / _ENOUGH):
            self._maps.add(place)
        for key in (k for k in uses if is_id_name(k) and noun_of(k) not in {"", *self.nouns}):
            ids = {repr(each.get(key)) for _, each in objects}
            if _ENOUGH * len(ids) <= len({repr(each) for _, each in objects}):
                self.shared.add(f"{place}/{key}")
        inside: dict[str, list[_Case]] = defaultdict(list)
        several = False
        for value, source, call, given in cases:
            if isinstance(value, dict) and not self.is_map(place, value):
                name_key = self.identifying_key(value, place)
                own = (name_key, value[name_key]) if name_key else source
                for key, part in value.items():
                    inside[key].append(_Case(part, own, call, given))
            elif isinstance(value, dict | list):
                items = list(value.values()) if isinstance(value, dict) else value
                several = several or len(items) > 1
                inside["*"] += [_Case(item, source, call, given) for item in items[:_MOST_ITEMS]]
        for key, found in inside.items():
            self._add(f"{place}/{key}", found, key == "*" and several, len(objects))

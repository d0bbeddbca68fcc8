"""What a sample of a trace says about each place in its tools' replies.

A place is a tool and a path, with `*` for the items of a list or of a map.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from nextstate.core.json_values import encode_sorted
from nextstate.core.tools.calls import Call, is_id_name
from nextstate.core.tools.replies import token_number, tokens, walk

_ENOUGH = 3
"""How many different calls it takes to say that something is always so."""
_MOST_WORDINGS = 5
"""A place with more holds data, and one with fewer a message or a choice such as a status."""
_DATA_KEY = re.compile(r"\d\d\d|[@/]|\w\.\w")
_NAMING_KEY = re.compile(
    r"(?i:(?:\A|_)(?:number|no|code|key|sku|symbol|slug|path|name|username|email|title))\Z"
)


def normal(value: object) -> str:
    """Equal for a word in any case, and for a number however it is written."""
    number = token_number(value) if isinstance(value, str) else value
    if isinstance(number, float) and not (isinstance(value, str) and value.isdigit()):
        return f"{abs(number):.6f}".rstrip("0").removesuffix(".")
    return str(value).casefold().removeprefix("-")


def words_of(value: object) -> list[str]:
    """The `normal` words of a scalar."""
    if isinstance(value, str):
        return [normal(token) for token in tokens(value) if len(token) > 1 or token.isalnum()]
    return [normal(value)]


def scalars(value: object) -> list[tuple[str, object]]:
    """All scalars in a value, each after its key."""
    return [(key, part) for _, key, part in walk(value) if not isinstance(part, dict | list)]


def has_digit(word: str) -> bool:
    return any(map(str.isdigit, word))


def identifying_key(record: dict[str, object]) -> str | None:
    """The key whose value tells a record from others: `id`, else the first like it or a name."""
    keys = [key for key, value in record.items() if type(value) in (str, int)]
    ids = sorted(filter(is_id_name, keys), key=lambda key: key.strip("_").lower() != "id")
    return next(iter(ids), None) or next(filter(_NAMING_KEY.search, keys), None)


def wording(words: Sequence[str], given: set[str]) -> tuple[str, ...]:
    """A text's words, with a blank for each that the call gave or that has a digit."""
    return tuple("" if word in given or has_digit(word) else word for word in words)


class _Case(NamedTuple):
    """A value at a place. The same `source` is the same call about the same record."""

    value: object
    source: Hashable
    call: Call
    given: set[str]


class Place:
    """What the values at one place have in common, other than what their calls gave."""

    def __init__(self, cases: Sequence[_Case] = (), listed: bool = False) -> None:
        self.listed = listed
        """Whether it is an item of a list that has several at times."""
        own = [case for case in cases if not _is_echo(case)]
        self.is_clear = len({case.source for case in own}) >= _ENOUGH
        """Whether there are enough values to tell."""
        self.is_fixed = self.is_clear and _is_fixed(own)
        """Whether the value is always the same, or follows from a choice in the call."""
        texts: dict[tuple[str, ...], dict[Hashable, list[str]]] = defaultdict(dict)
        for case in own:
            if isinstance(case.value, str):
                words = words_of(case.value)
                texts[wording(words, case.given)][case.source] = words
        total = sum(map(len, texts.values()))
        self.holds_data = self.is_clear and len(texts) > min(_MOST_WORDINGS, total / 2)
        self.messages = {
            form: set.intersection(*map(set, found.values()))
            for form, found in texts.items()
            if len(found) >= (max(_ENOUGH, total / 5) if self.holds_data else 2)
        }
        """Each wording that recurs, with the words and numbers that it always has."""
        counts = Counter(w for found in texts.values() for ws in found.values() for w in set(ws))
        usual = 0.9 * sum(len(found) for form, found in texts.items() if form not in self.messages)
        self.frame = {word for word, n in counts.items() if n >= max(usual, _ENOUGH)}
        """The words that nearly every text here has, such as labels around its data."""


def _is_echo(case: _Case) -> bool:
    words = words_of(case.value)
    return bool(words) and case.given.issuperset(words)


def _is_fixed(cases: Sequence[_Case]) -> bool:
    values = [repr(case.value) for case in cases]
    if len(set(values)) == 1:
        return True
    if len(set(values)) > _MOST_WORDINGS:
        return False
    arguments = [c.call.arguments if isinstance(c.call.arguments, dict) else {} for c in cases]
    sources = len({case.source for case in cases})
    for name in {name for own in arguments for name in own if not is_id_name(name)}:
        choices = [repr(own.get(name)) for own in arguments]
        functional = len(set(zip(choices, values, strict=True))) == len(set(choices))
        if functional and _ENOUGH * len(set(choices)) <= sources:
            return True
    return False


class Survey:
    """The places of some calls' replies. Each call comes after the number of its episode."""

    def __init__(self, exchanges: Iterable[tuple[int, Call, str, object]]) -> None:
        self.maps: set[str] = set()
        """The places of objects whose keys are data."""
        self.nouns = {"id", "#"}
        """What precedes an id in a text: `order`, if some tool takes an `order_id`."""
        self._places: dict[str, Place] = {}
        by_root: dict[str, list[_Case]] = defaultdict(list)
        for episode, call, root, reply in exchanges:
            arguments = scalars(call.arguments)
            self.nouns.update(
                key[:-2].strip("_").lower() for key, _ in arguments if is_id_name(key)
            )
            given = {word for _, value in arguments for word in words_of(value)}
            # Runs of one task repeat a call and its data, which says nothing about the tool.
            source = encode_sorted(call.arguments) if arguments else episode
            by_root[root].append(_Case(reply, source, call, given))
        for root, cases in by_root.items():
            self._add(root, cases, listed=False)

    def __getitem__(self, place: str) -> Place:
        return self._places.get(place, _UNSEEN)

    def is_map(self, place: str, value: dict[str, object]) -> bool:
        """Whether an object's keys are data, as ids are."""
        return place in self.maps or (bool(value) and all(map(_DATA_KEY.search, value)))

    def _add(self, place: str, cases: list[_Case], listed: bool) -> None:
        leaves = [c for c in cases if not (c.value and isinstance(c.value, dict | list))]
        self._places[place] = Place(leaves, listed)
        objects = [case.value for case in cases if isinstance(case.value, dict)]
        keys = {key for each in objects for key in each}
        if len(keys) > 2 * max(map(len, objects), default=0) + _MOST_WORDINGS:
            self.maps.add(place)
        inside: dict[str, list[_Case]] = defaultdict(list)
        several = False
        for case in cases:
            value = case.value
            if isinstance(value, dict) and not self.is_map(place, value):
                if key := identifying_key(value):
                    case = case._replace(source=(key, value[key]))
                for key, part in value.items():
                    inside[key].append(case._replace(value=part))
            elif isinstance(value, dict | list):
                items = list(value.values()) if isinstance(value, dict) else value
                several = several or len(items) > 1
                inside["*"] += [case._replace(value=item) for item in items[:20]]
        for key, found in inside.items():
            self._add(f"{place}/{key}", found, listed=key == "*" and several)


_UNSEEN = Place()

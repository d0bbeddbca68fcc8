"""Sorting the values of a trace's reply into known and open ones.

A value is known if the call gave it, the tool always gives it, or the episode has shown it or what
it follows from. It is new if it is a name, a text or an amount that nothing has shown. A record
with such a value makes its first appearance, and then its flags, choices and small numbers are open
too. In doubt a value is known.
"""

import re
from dataclasses import dataclass, field
from typing import Literal

from nextstate.core.formats.json_patch import step_into
from nextstate.core.tools.calls import Call, is_id_name
from nextstate.core.tools.generated import Shown, is_random, seconds
from nextstate.core.tools.open_values import Open
from nextstate.core.tools.replies import TIME, token_number, tokens
from nextstate.data.hidden.memory import Arguments, Memory, as_float, is_number
from nextstate.data.hidden.survey import (
    Survey,
    has_digit,
    identifying_key,
    normal,
    wording,
    words_of,
)

_SMALL = 100
"""A whole number below this is often met by chance."""
_LONG = 12
"""A text of so many characters, or of several words, is seldom met by chance."""
_MANY_FIELDS = 3
_MESSAGE_KEY = re.compile(r"(?i:\A|status|message|msg|result|success|detail|output|response)\Z")
_RESULT_KEY = re.compile(r"(?i:\A|result|value|answer)\Z")

_Status = Literal["known", "doubtful", "generated", "new"]


@dataclass
class _Leaf:
    """A scalar, or an empty list or object. `opened` is what is open if it is not known."""

    path: str
    place: str
    key: str
    value: object
    is_item: bool
    status: _Status = "known"
    opened: Open | None = None


@dataclass
class _Record:
    """The reply, or an object in it with an id or in a list. Other objects are part of one."""

    path: str
    listed: bool
    is_item: bool = False
    name: str | None = None
    name_path: str | None = None
    leaves: list[_Leaf] = field(default_factory=list)
    children: list["_Record"] = field(default_factory=list)
    lengths: list[tuple[str, int]] = field(default_factory=list)
    """The path and the length of each of its lists and maps."""


def root_place(call: Call, failed: bool) -> str:
    """A tool's errors have their own places."""
    return f"{call.name} fails" if failed else call.name


class Sorter:
    """Finds the open values of one reply, and then adds the call and the reply to the memory."""

    def __init__(
        self, survey: Survey, memory: Memory, call: Call, reply: object, failed: bool
    ) -> None:
        self._survey, self._memory, self._failed = survey, memory, failed
        self._call, self._shown = Arguments(call), Shown(None, call.arguments)
        self.opens: list[Open] = []
        root = _Record("", listed=False)
        self._split(root, reply, "", root_place(call, failed), "", is_item=False)
        self._sort(root, self._call.subjects, inside_new=False)
        self._remember(root, self._call.subjects)
        memory.words |= self._call.words
        for subject in () if failed else self._call.subjects:
            for _, value in self._call.values:
                if normal(value) != subject:
                    memory.about[subject].add(value)

    # Records

    def _split(
        self, record: _Record, value: object, path: str, place: str, key: str, is_item: bool
    ) -> None:
        if not (value and isinstance(value, dict | list)):
            record.leaves.append(_Leaf(path, place, key, value, is_item))
            return
        is_map = isinstance(value, dict) and self._survey.is_map(place, value)
        name_key = identifying_key(value) if isinstance(value, dict) and not is_map else None
        if path != record.path and (is_item or (name_key and is_id_name(name_key))):
            listed = record.listed or self._survey[place].listed
            record.children.append(record := _Record(path, listed, is_item))
        if isinstance(value, list):
            record.lengths.append((path, len(value)))
            for index, item in enumerate(value):
                self._split(record, item, f"{path}/{index}", f"{place}/*", key, is_item=True)
        elif is_map:
            record.lengths.append((path, len(value)))
            for name, item in value.items():
                entry = _Record(step_into(path, name), True, is_item=True, name=normal(name))
                record.children.append(entry)
                self._split(entry, item, entry.path, f"{place}/*", key, is_item=False)
        else:
            if name_key and path == record.path and record.name is None:
                record.name, record.name_path = normal(value[name_key]), step_into(path, name_key)
            for name, part in value.items():
                self._split(record, part, step_into(path, name), f"{place}/{name}", name, False)

    def _subjects(self, record: _Record, around: list[str]) -> list[str]:
        """What a record's values are about: itself, and unless it is one of many, the call's."""
        own = [] if record.name is None else [record.name]
        own += [normal(leaf.value) for leaf in record.leaves if self._is_long(leaf)][:_MANY_FIELDS]
        if record.name is not None and (record.listed or record.name in self._call.words):
            return own
        return own + around

    def _sort(self, record: _Record, around: list[str], inside_new: bool) -> None:
        subjects = self._subjects(record, around)
        about = None if record.name is None else self._memory.about.get(record.name)
        shown_keys = about.keys if about and not inside_new else set()
        for leaf in record.leaves:
            leaf.status = self._status(leaf, record, subjects, leaf.key in shown_keys)
        is_new = not self._failed and (inside_new or self._first_appears(record, shown_keys))
        for child in record.children:
            self._sort(child, subjects, is_new)
        for leaf in record.leaves:
            if leaf.status != "known" and (is_new or leaf.status != "doubtful"):
                self._open(leaf, is_name=leaf.path == record.name_path)
        self._open_counts(record)
        if record.is_item and self._is_unseen_item(record, is_new, inside_new):
            self.opens.append(Open(record.path, "item"))

    def _first_appears(self, record: _Record, shown_keys: set[str]) -> bool:
        fields = [leaf for leaf in record.leaves if not leaf.is_item and leaf.key not in shown_keys]
        unexplained = [leaf for leaf in fields if leaf.status in ("new", "doubtful")]
        new = [leaf for leaf in unexplained if leaf.status == "new"]
        if record.listed and any(leaf.status == "generated" for leaf in fields):
            new += [leaf for leaf in unexplained if is_number(leaf.value)]  # An earlier event.
        if record.listed or record.name in self._call.words:
            name_is_new = record.name is not None and not self._was_seen(record.name)
            return name_is_new or bool(new) or len(unexplained) >= _MANY_FIELDS
        # A record that the call has made has a new id, and the rest is the tool's own choice.
        return any(leaf.path != record.name_path or not self._call.values for leaf in new)

    def _is_unseen_item(self, record: _Record, is_new: bool, inside_new: bool) -> bool:
        if not (record.listed or inside_new):
            return False
        if record.name is None:
            return is_new
        if record.name_path is None:
            return not self._was_seen(record.name)
        name = next(leaf for leaf in record.leaves if leaf.path == record.name_path)
        return name.status != "known" and is_new

    def _open(self, leaf: _Leaf, is_name: bool) -> None:
        is_id = leaf.status != "doubtful" and (is_name or is_id_name(leaf.key))
        if isinstance(leaf.value, str) and is_random(leaf.value):
            is_id = True
        whole = Open(leaf.path, "id" if is_id and leaf.value else "value")
        self.opens.append(leaf.opened or whole)
        if leaf.is_item and (self._survey[leaf.place].listed or isinstance(leaf.value, str)):
            self.opens.append(Open(leaf.path, "item"))

    def _open_counts(self, record: _Record) -> None:
        """A number beside a list of that length is open just if an item of the list is."""
        for path, length in record.lengths:
            counts = [
                leaf.path
                for leaf in record.leaves
                if type(leaf.value) is int and leaf.value == length and leaf.status == "known"
                if re.search("(?i)count|total|num|size|length", leaf.key)
            ]
            if counts and any(
                each.kind == "item" and each.path.rpartition("/")[0] == path for each in self.opens
            ):
                self.opens += map(Open, counts)

    # Values

    def _status(
        self, leaf: _Leaf, record: _Record, subjects: list[str], was_shown: bool
    ) -> _Status:
        """`was_shown` says that the record's field was, with whatever value."""
        value, place = leaf.value, self._survey[leaf.place]
        words = words_of(value)
        is_name = leaf.path == record.name_path or is_id_name(leaf.key)
        given = bool(words) and self._call.words.issuperset(words)
        if place.is_fixed or (given and (is_name or not self._is_small_id(value))):
            return "known"
        about = [self._memory.about[name] for name in subjects if name in self._memory.about]
        if words and any(each.words.issuperset(words) for each in about):
            return "known"
        doubtful: _Status = "known" if was_shown else "doubtful"
        if isinstance(value, str):
            return self._text_status(leaf, words, subjects, is_name, doubtful)
        if not is_number(value):
            return doubtful
        if seconds(value, leaf.key) is not None:
            new = not self._was_seen(words[0]) and self._shown.is_new(value, leaf.key)
            return "generated" if new else "known"
        if is_name or (leaf.is_item and type(value) is int and value >= _SMALL):
            if self._was_seen(words[0]):
                own = leaf.is_item or leaf.path == record.name_path
                return "known" if own else doubtful
            counted = not (record.listed or place.listed) and self._is_next(leaf.place, words[0])
            return "known" if counted else "new"
        if was_shown or any(value == length for _, length in record.lengths):
            return "known"
        return self._amount_status(as_float(value), leaf.key, subjects)

    def _amount_status(self, amount: float, key: str, subjects: list[str]) -> _Status:
        call, memory = self._call, self._memory
        is_small = amount.is_integer() and abs(amount) < _SMALL
        if call.is_arithmetic or (call.amounts and subjects == [""] and _RESULT_KEY.search(key)):
            return "known"
        if not is_small and normal(amount) in memory.words:
            return "known"
        if memory.gives(amount, key, call, subjects):
            return "known"
        described = any(memory.about[name].numbers for name in subjects if name in memory.about)
        return "doubtful" if described else "new"

    def _text_status(
        self, leaf: _Leaf, words: list[str], subjects: list[str], is_name: bool, doubtful: _Status
    ) -> _Status:
        text, place = str(leaf.value), self._survey[leaf.place]
        always = place.messages.get(wording(words, self._call.words))
        unseen = [word for word in words if not self._was_seen(word) and word not in place.frame]
        if len(words) == 1 and (has_digit(words[0]) or is_name) and not self._failed:
            if unseen or not self._was_seen(words[0]):
                return self._token_status(leaf, text.strip(), subjects, is_name)
        elif self._failed or always is not None or not self._holds_data(leaf):
            if holes := self._holes(leaf, always, subjects):
                leaf.opened = Open(leaf.path, "words", holes)
                return "generated"
            return "known" if len(words) > _MANY_FIELDS or not leaf.key else doubtful
        elif unseen:
            if kept := self._kept_words(text, place.frame):
                leaf.opened = Open(leaf.path, "text", kept)
            return "new"
        told = self._memory.user_words.issuperset(words)
        own_name = leaf.is_item or (is_name and not is_id_name(leaf.key)) or leaf.key == "id"
        return "known" if words and (told or own_name or self._is_long(leaf)) else doubtful

    def _token_status(self, leaf: _Leaf, token: str, subjects: list[str], is_name: bool) -> _Status:
        """Of a text that is one unseen id, time or number."""
        if TIME.fullmatch(token):
            return "generated" if self._shown.is_new(token) else "known"
        if is_random(token) and not is_name:
            return "generated"
        if not self._survey[leaf.place].listed and self._is_next(leaf.place, normal(token)):
            return "known"
        if not is_name and "." in token and (amount := token_number(token.lstrip("$€£"))):
            return self._amount_status(amount, leaf.key, subjects)
        return "new"

    def _holes(self, leaf: _Leaf, always: set[str] | None, subjects: list[str]) -> tuple[str, ...]:
        """The open tokens of a message. `always` are its words in every case, if it recurs."""
        holes = []
        parts = tokens(str(leaf.value))
        for earlier, token in zip(["", *parts], parts, strict=False):
            word, amount = normal(token), token_number(token)
            if not has_digit(word) or self._was_seen(word) or word in (always or ()):
                continue
            if TIME.fullmatch(token):
                is_open = self._shown.is_new(token)
            elif amount is None or normal(earlier) in self._survey.nouns:
                is_open = not self._is_next(f"{leaf.place} {earlier}", word)
                self._memory.last[f"{leaf.place} {earlier}"] = word
            elif self._failed and always is None and amount < _SMALL:
                is_open = False  # Likely a limit of the tool's own.
            else:
                is_open = self._amount_status(amount, leaf.key, subjects) == "new"
            if is_open:
                holes.append(token)
        return tuple(holes)

    def _kept_words(self, text: str, frame: set[str]) -> tuple[str, ...]:
        """Of a text with new data: its labels, and the lines that were shown."""
        kept: list[str] = []
        labels = set(frame)
        lines = text.splitlines()
        for line in lines:
            parts = [token for token in tokens(line) if token[0].isalnum()]
            words = list(map(normal, parts))
            if set(words) - frame and all(w in frame or self._was_seen(w) for w in words):
                kept += parts
                continue
            for token, word in zip(parts, words, strict=True):
                if word in labels or (frame and len(lines) == 1 and word in self._call.words):
                    kept.append(token)
                    labels.discard(word)
        return tuple(kept)

    def _holds_data(self, leaf: _Leaf) -> bool:
        place = self._survey[leaf.place]
        return place.holds_data if place.is_clear else not _MESSAGE_KEY.search(leaf.key)

    def _is_long(self, leaf: _Leaf) -> bool:
        text = leaf.value
        long = isinstance(text, str) and (len(text) >= _LONG or " " in text)
        return long and (self._holds_data(leaf) or has_digit(str(text)))

    def _is_small_id(self, value: object) -> bool:
        return type(value) is int and value < _SMALL and str(value) in self._call.ids

    def _was_seen(self, word: str) -> bool:
        return word in self._memory.words or word in self._call.words

    def _is_next(self, place: str, word: str) -> bool:
        """Whether an id counts on from the last one that this place gave."""
        last, found = self._memory.last.get(place), re.fullmatch(r"(.*?)(\d{1,18})", word[:100])
        if found is None or last is None:
            return False
        return (
            normal(last) == f"{found[1]}{int(found[2]) - 1:0{len(found[2]) * (found[2][0] == '0')}}"
        )

    # Remembering

    def _remember(self, record: _Record, around: list[str]) -> None:
        memory, subjects = self._memory, self._subjects(record, around)
        if record.name is not None:
            memory.words.update(words_of(record.name))
        for leaf in record.leaves:
            words = words_of(leaf.value)
            memory.words.update(words)
            memory.last[leaf.place] = leaf.value
            is_id = leaf.path == record.name_path or is_id_name(leaf.key)
            if is_number(leaf.value) and not (
                is_id or leaf.is_item or words[0] in self._call.words
            ):
                memory.add_amount(leaf.key, as_float(leaf.value), subjects)
            for subject in subjects:
                if words == [subject]:
                    continue
                if self._holds_data(leaf):
                    memory.about[subject].add(leaf.value)
                else:
                    memory.about[subject].words.update(words)
        if record.name is not None:
            about = memory.about[record.name]
            about.keys.update(leaf.key for leaf in record.leaves)
            if not record.listed:
                about.words |= self._call.words - {record.name}
        for subject in subjects:
            memory.about[subject].sizes += (length for _, length in record.lengths)
        for child in record.children:
            self._remember(child, subjects)

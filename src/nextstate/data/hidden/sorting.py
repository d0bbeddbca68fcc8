"""Sorting the values of a trace's reply into known and open ones.

A value is known if the call gave it, the tool always gives it, or the episode has shown it or what
it follows from. It is new if it is a name, a text or an amount that nothing has shown. A record
with such a value makes its first appearance, and then its flags, choices and small numbers are open
too. Elsewhere those are in doubt, and so known.
"""

import re
from typing import Literal

from nextstate.core.tools.generated import Shown, is_random, seconds
from nextstate.core.tools.open_values import Open
from nextstate.core.tools.replies import CLOCK, TIME, token_number, tokens
from nextstate.data.hidden.memory import EVERYTHING, Memory, cents, is_result
from nextstate.data.hidden.records import Leaf, Record, is_long
from nextstate.data.hidden.request import Request, subject
from nextstate.data.hidden.survey import Survey, wording
from nextstate.data.hidden.words import as_number, has_digit, is_rare, is_small, normal, words_of

_MANY_FIELDS = 3
_FEW_CASES = 10
_CURRENCIES = "$€£¥"
_MESSAGE_KEY = re.compile(r"(?i:\A|status|message|msg|result|detail|output|response|text)\Z")
_DATA_KEY = re.compile(r"(?i:name|title|description|address|author|owner|user|_by)\Z")
_RESULT_KEY = re.compile(r"(?i:\A|result|value|answer)\Z")
_COUNT_KEY = re.compile(r"(?i)count(?!r)(?<!account)(?<!discount)|num_|total")
_DERIVED_KEY = re.compile(r"(?i)total|sum|refund|tax|due|average|avg|mean|remaining")
_OUTCOME = re.compile(r"(?i)ok|succe\w+|error")
_NOTHING_FOUND = re.compile(r"(?i)\A(?:no|none|nothing)\b|\bnot (?:found|exist)|\bis empty")
_COUNTED = re.compile(r"(.*?)(\d{1,18})")

_Status = Literal["known", "doubtful", "generated", "new"]
"""A generated value is open, but does not show that its record is new."""


class Sorter:
    """Finds the `opens` of one reply."""

    def __init__(self, survey: Survey, memory: Memory, call: Request, failed: bool) -> None:
        self._survey, self._memory, self._call, self._failed = survey, memory, call, failed
        self._shown = Shown(None, dict(call.values))
        self._parts: dict[str, Open] = {}
        """Of each text that is open only in part, that part."""
        self._operands: dict[tuple[str, ...], set[float]] = {}
        self.opens: list[Open] = []

    # Records

    def sort(self, record: Record) -> None:
        leaves = [(leaf, self._status(leaf, record)) for leaf in record.leaves]
        fields = [(leaf, status) for leaf, status in leaves if not leaf.is_item]
        is_new = not self._failed and (record.inside_new or self._first_appears(record, fields))
        before = len(self.opens)
        for child in record.children:
            child.inside_new = is_new
            self.sort(child)
        for leaf, status in leaves:
            if status in ("new", "generated") or (is_new and status == "doubtful"):
                self._open(leaf, record, status, whole=is_new and len(fields) > 1)
        if is_new or any(each.kind == "item" for each in self.opens[before:]):
            self.opens += [Open(leaf.path) for leaf, _ in fields if _is_total(leaf, record)]
        is_one_of_many = record.is_item and (record.listed or record.inside_new)
        if is_one_of_many and is_new and not self._was_listed(record, fields):
            self.opens.append(Open(record.path, "item"))

    def _was_listed(self, record: Record, fields: list[tuple[Leaf, _Status]]) -> bool:
        """Whether anything showed that an item exists."""
        known = [leaf for leaf, status in fields if status == "known"]
        if record.name_path is not None:
            return any(leaf.path == record.name_path for leaf in known)
        return self._has_facts(record) if record.name is None else self._has(record.name)

    def _first_appears(self, record: Record, fields: list[tuple[Leaf, _Status]]) -> bool:
        if self._is_made(record):
            return False
        is_unheard_of = record.name is not None and record.listed and not self._has(record.name)
        if is_unheard_of or any(status == "new" for _, status in fields):
            return True
        if record.name is None or any(about.shown for about in self._memory.known([record.name])):
            return False
        doubtful = [leaf.value for leaf, status in fields if status == "doubtful"]
        unexplained = sum(bool(value) and value is not True for value in doubtful)
        has_new = any(child.name and not self._has(child.name) for child in record.children)
        return has_new or unexplained >= _MANY_FIELDS

    def _is_made(self, record: Record) -> bool:
        """Whether a call made the record, so that what it did not give is the tool's choice."""
        if record.name is None or record.name in self._memory.about:
            return record.name in self._memory.made
        is_alone = not (record.listed or record.is_item)
        return self._call.may_make and is_alone and not self._has(record.name)

    def made(self, record: Record) -> list[str]:
        """The names of the records that this call has made."""
        own = [record.name] if record.name is not None and self._is_made(record) else []
        return own + [name for child in record.children for name in self.made(child)]

    def _open(self, leaf: Leaf, record: Record, status: _Status, whole: bool) -> None:
        is_listed = leaf.is_item and (self._survey[leaf.place].listed or leaf.name is not None)
        is_bare = not leaf.path and isinstance(leaf.value, str) and has_digit(leaf.value)
        is_name = is_bare or leaf.name is not None or is_random(str(leaf.value)[:200])
        is_id = is_name and status != "doubtful" and len(str(leaf.value).split()) == 1
        taken: tuple[str, ...] = ()
        is_own = is_listed or (record.listed and leaf.path == record.name_path)
        if is_own and is_name and status == "new":
            lists = self._memory.listed
            changed = (name for name in lists[EVERYTHING] if not is_small(name))
            taken = tuple(map(str, (*lists[leaf.place], *changed)))
        part = self._parts.get(leaf.path)
        if part is None or (whole and part.kind == "words"):
            part = Open(leaf.path, "id" if is_id else "value", taken)
        self.opens.append(part)
        if is_listed:
            self.opens.append(Open(leaf.path, "item"))

    # Values

    def _status(self, leaf: Leaf, record: Record) -> _Status:
        value = leaf.value
        if self._survey[leaf.place].is_fixed or self._was_stated(leaf, record):
            return "known"
        number = as_number(value)
        status: _Status
        if number is not None and seconds(value, leaf.key) is not None:
            is_new = not self._has(normal(value)) and self._shown.is_new(value, leaf.key)
            return "generated" if is_new else "known"
        if leaf.name is not None and len(words_of(value)) == 1 and not self._failed:
            status = self._name_status(leaf, leaf.name, record)
        elif number is not None:
            is_known = _is_total(leaf, record) or (self._failed and not is_rare(number))
            status = "known" if is_known else self._amount_status(number, leaf, record)
        elif isinstance(value, str) and words_of(value):
            status = self._text_status(leaf, value, record)
        elif isinstance(value, bool):
            status = "known" if _OUTCOME.fullmatch(leaf.key) else self._choice_status(record)
        else:
            status = "doubtful"
        return "known" if status == "doubtful" and self._may_have_changed(leaf, record) else status

    def _was_stated(self, leaf: Leaf, record: Record) -> bool:
        """Whether this call gave the value, or the episode has shown it of this record."""
        call, value, words = self._call, leaf.value, words_of(leaf.value)
        abouts = self._memory.known(record.subjects)
        fact = leaf.key or call.tool, normal(value)
        if any(fact in about.facts for about in abouts):
            return True
        if is_small(value) and leaf.name is not None:
            return leaf.name in call.subjects
        if fact in call.facts or (not call.looks_up and as_number(value) in call.amounts[:20]):
            return True
        if not isinstance(value, str):
            return as_number(value) is not None and not is_small(value) and fact[1] in call.words
        stems = {word[:4] for word in call.tool_words if not call.looks_up}
        return bool(words) and any(
            shown.issuperset(words) or (len(words) == 1 and words[0][:4] in shown)
            for shown in (call.words, stems, *(about.words for about in abouts))
        )

    def _may_have_changed(self, leaf: Leaf, record: Record) -> bool:
        """Whether the field was shown, and a later call can explain another value."""
        if record.inside_new or (record.name is None and record.listed):
            return False
        about = self._memory.about.get(record.name or self._call.topic)
        shown_at = about.keys.get(leaf.key or self._call.tool) if about else None
        changes = self._memory.changes + (not self._call.looks_up)
        return shown_at is not None and shown_at < changes

    def _choice_status(self, record: Record) -> _Status:
        """A flag or a choice is new if it is looked up, of something that no call has changed."""
        subjects = [*self._call.subjects, *record.subjects[:1]] if self._call.subjects else []
        changed = any(about.changed for about in self._memory.known(subjects or [EVERYTHING]))
        is_alone = not (record.totals or (record.listed and record.name is None))
        return "new" if self._call.looks_up and is_alone and not changed else "doubtful"

    def _name_status(self, leaf: Leaf, name: str, record: Record) -> _Status:
        if self._has(name) or self._has(words_of(leaf.value)[0]) > is_small(leaf.value):
            is_own = (leaf.is_item or leaf.path == record.name_path) and not record.inside_new
            is_told = name in self._memory.user_words
            return "known" if is_own or is_told or is_long(leaf.value) else "doubtful"
        if record.listed or self._survey[leaf.place].listed or self._call.looks_up:
            return "new"
        if self._is_next(leaf.place, normal(leaf.value)):
            return "known"
        return "generated" if self._call.may_make and leaf.path == record.name_path else "new"

    def _amount_status(self, amount: float, leaf: Leaf, record: Record) -> _Status:
        call, memory, place = self._call, self._memory, self._survey[leaf.place]
        computes = call.amounts and not (call.subjects or call.looks_up or call.changes)
        if call.is_arithmetic or (computes and _RESULT_KEY.search(leaf.key)):
            return "known"
        if self._may_have_changed(leaf, record) or (is_rare(amount) and self._has(normal(amount))):
            return "known"
        if is_rare(amount) and is_result(amount, self._numbers([EVERYTHING])):
            return "doubtful" if call.looks_up or record.inside_new else "known"
        label = call.tool if _MESSAGE_KEY.search(leaf.key) else leaf.key
        is_count = is_small(amount) and bool(_COUNT_KEY.search(label))
        is_derived = bool(_DERIVED_KEY.search(label))
        around = [] if record.listed and record.name else call.subjects or [EVERYTHING]
        subjects = [*record.subjects, *around]
        described = any(about.amounts for about in memory.known({*subjects} - {EVERYTHING}))
        operands, acts = self._numbers(subjects), not call.looks_up
        moved = any(about.changed and about.amounts for about in memory.known(call.subjects))
        combines = is_derived or is_count or moved or (acts and (described or not call.subjects))
        if cents(amount) in operands or (combines and is_result(amount, operands)):
            return "known" if is_derived or (described and acts) else "doubtful"
        is_told = acts and normal(amount) in memory.user_words
        is_effect = described and (is_derived or (call.changes and not record.listed))
        is_default = is_small(amount) and self._is_made(record) and not place.is_clear
        shown = memory.about[EVERYTHING]
        may_add_up = (is_count and shown.tallies) or (is_derived and shown.amounts)
        is_unclear = place.cases < _FEW_CASES and memory.words.issuperset(call.subjects)
        if is_told or is_effect or is_default or (may_add_up and is_unclear):
            return "doubtful"
        if amount == 0 or (amount == 1 and (place.is_flag or not place.is_clear)):
            return self._choice_status(record)
        return "new"

    def _numbers(self, subjects: list[str]) -> set[float]:
        key = tuple(name for name in subjects if name in self._memory.about)
        if key not in self._operands:
            self._operands[key] = self._memory.operands(self._call, key)
        return self._operands[key]

    # Texts

    def _text_status(self, leaf: Leaf, text: str, record: Record) -> _Status:
        place, words = self._survey[leaf.place], words_of(text)
        if _OUTCOME.fullmatch(text) or (leaf.key, text) == ("type", "text"):
            return "known"
        if len(words) == 1 and has_digit(words[0]) and not (self._failed or self._has(words[0])):
            return self._token_status(leaf, text.strip(), record)
        always = place.messages.get(wording(words, self._call.words))
        if self._failed or always is not None or not self._holds_data(leaf, text, record):
            if holes := self._holes(leaf, record, always):
                self._parts[leaf.path] = Open(leaf.path, "words", holes)
                return "generated"
            is_own = len(words) > 2 or not self._call.looks_up or _NOTHING_FOUND.search(text)
            if is_own and _MESSAGE_KEY.search(leaf.key):
                return "known" if len(words) > 2 or not leaf.key else "doubtful"
        elif not all(self._has(word) or word in place.frame for word in words):
            self._keep_words(leaf, text, record)
            is_sentence = not leaf.path and len(words) > 2 and "\n" not in text
            # With nothing to check, any message would pass in its place.
            return "known" if is_sentence and not (self._parts or place.holds_data) else "new"
        lines = map(words_of, text.splitlines())
        was_seen = (is_long(text) or leaf.is_item) and self._memory.lines.issuperset(lines)
        if (was_seen and (always is None or len(words) == 1)) or self._memory.user_words.issuperset(
            words
        ):
            return "known"
        return self._choice_status(record) if len(words) <= 2 else "doubtful"

    def _holds_data(self, leaf: Leaf, text: str, record: Record) -> bool:
        """Whether a text is stored data, and no message or choice of the tool's own."""
        call, place = self._call, self._survey[leaf.place]
        is_message = bool(_MESSAGE_KEY.search(leaf.key)) and not (leaf.is_item or record.listed)
        is_short = len(words_of(text)) <= 12
        if is_message and is_short and _NOTHING_FOUND.search(text):
            return False
        if place.cases >= _FEW_CASES or (place.is_clear and not place.holds_data):
            return place.holds_data
        if call.changes or (self._is_made(record) and not is_long(text)):
            is_data = "@" in text or bool(_DATA_KEY.search(leaf.key))
            return record.listed or is_data or (place.holds_data and not is_message)
        if not is_message:
            return True
        changed = any(each.changed for each in self._memory.known(call.subjects or [EVERYTHING]))
        return not is_short or (
            call.looks_up and not changed and leaf.key not in ("message", "msg")
        )

    def _token_status(self, leaf: Leaf, token: str, record: Record) -> _Status:
        """Of a text that is one unseen id, time or number."""
        if TIME.fullmatch(token):
            is_event = record.listed and record.name is None and not self._has_facts(record)
            return "known" if not self._shown.is_new(token) else "new" if is_event else "generated"
        amount = token_number(token.lstrip(_CURRENCIES + "-"))
        if amount is not None and (not token.isdigit() or is_small(token)):
            return self._amount_status(amount, leaf, record)
        if self._call.looks_up and not is_random(token):
            return "new"
        return "known" if self._is_next(leaf.place, normal(token)) else "generated"

    def _has_facts(self, record: Record) -> bool:
        """Whether the episode has shown an amount or a text of a record."""
        for leaf in record.leaves:
            words = words_of(leaf.value)
            is_prose = len(words) > 1 and self._survey[leaf.place].messages.get(words) is None
            is_telling = is_prose or is_rare(as_number(leaf.value) or 0)
            if is_telling and words in self._memory.lines:
                return True
        return False

    def _holes(self, leaf: Leaf, record: Record, always: frozenset[str] | None) -> tuple[str, ...]:
        """The open tokens of a message. `always` are its words in every case, if it recurs."""
        holes = []
        parts = tokens(str(leaf.value))
        for earlier, token in zip(["", *parts], parts, strict=False):
            word, amount, noun = normal(token), token_number(token), normal(earlier)
            if not has_digit(word) or word in self._call.words or word in (always or ()):
                continue
            is_id = noun in self._survey.nouns or noun in ("id", "#", self._call.noun)
            if self._has(subject(token, self._call.noun if noun in ("id", "#") else noun)):
                continue
            if TIME.fullmatch(token):
                is_open = self._shown.is_new(token)
            elif amount is None or (is_id and token.isdigit()):
                is_unit = token[0].isdigit() and len(token) < 6 and not CLOCK.fullmatch(token)
                is_wording = is_unit and not (is_id or self._call.looks_up)
                is_open = not (is_wording or self._is_next(f"{leaf.place} {noun}", word))
            elif always is None and not self._call.looks_up and earlier not in set(_CURRENCIES):
                # A round number in a message that does not recur is likely the tool's own.
                is_open = is_rare(amount) and self._amount_status(amount, leaf, record) == "new"
            else:
                is_open = self._amount_status(amount, leaf, record) == "new"
            if is_open:
                holes.append(token)
        return tuple(holes)

    def _keep_words(self, leaf: Leaf, text: str, record: Record) -> None:
        """A text with new data must keep its labels, its echoes and the lines that were shown."""
        call, frame = self._call, self._survey[leaf.place].frame
        lines = text.splitlines()
        is_sentence = len(lines) == 1 and bool(frame or _MESSAGE_KEY.search(leaf.key))
        is_sentence = is_sentence and not (leaf.is_item or record.listed)
        anchors = frame | call.words | set(call.tool_words) if is_sentence else set(frame)
        kept: list[str] = []
        for line in lines:
            is_shown = all(self._has(word) for word in words_of(line))
            for token in tokens(line):
                if token[0].isalnum() and (is_shown or normal(token) in anchors):
                    kept.append(token)
                    anchors.discard(normal(token))
        if kept:
            self._parts[leaf.path] = Open(leaf.path, "text", tuple(kept))
        elif is_sentence and not leaf.key and (holes := self._holes(leaf, record, None)):
            self._parts[leaf.path] = Open(leaf.path, "words", holes)

    def _has(self, word: str) -> bool:
        return word in self._memory.words or word in self._call.words or word in self._call.subjects

    def _is_next(self, place: str, word: str) -> bool:
        """Whether an id counts on from the last one that this place gave."""
        last, self._memory.last_ids[place] = self._memory.last_ids.get(place, ""), word
        one, other = _COUNTED.fullmatch(last[:100]), _COUNTED.fullmatch(word[:100])
        return bool(one and other and one[1] == other[1] and int(one[2]) + 1 == int(other[2]))


def _is_total(leaf: Leaf, record: Record) -> bool:
    """Whether a value counts or adds up a list beside it. It is open just if an item is."""
    number = as_number(leaf.value)
    if number is None or leaf.is_item or leaf.name is not None or not record.totals:
        return False
    is_named = _COUNT_KEY.search(leaf.key) or _DERIVED_KEY.search(leaf.key) or is_rare(number)
    return bool(is_named) and cents(number) in map(cents, list(record.totals.values())[:24])

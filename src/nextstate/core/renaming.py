"""Replacing names by seeded nonsense, word by word, so that `isOpen` still goes with `open`."""

import copy
import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import count

from msgspec import structs

from nextstate.core.actions import object_in
from nextstate.core.formats.registry import kind_of, shape_name, unordered_keys
from nextstate.core.json_values import map_texts
from nextstate.core.rules import Rules
from nextstate.core.step import Step
from nextstate.core.transition import Transition
from nextstate.util.files import spaced_json
from nextstate.util.generic import T

_PARTICLES = (
    "a about above after all also an and any are around as at be been before being below between "
    "both but by can did do does down each either else every false first for from had has have if "
    "in inside into is it its last least less may more most much must next no none nor not null of "
    "off on once one only onto or other out outside over own per same so some than that the their "
    "them then there these they this those three through to too true two under until up upon was "
    "were what when where which while who will with within without would yes you your yourself"
)
_OF_THE_TASK = (
    "action becomes changes command contain contains contents created done fits game held "
    "hold holder holding holds id left made makes max min moved moves name named names nothing "
    "number object objects progress properties property reward right rule rules score state step "
    "takes tick times type used uuid value won world"
)
GRAMMAR = frozenset([*_PARTICLES.split(), *_OF_THE_TASK.split(), *"bcdefghijklmnopqrstuvwxyz"])
"""Words that prose keeps, since no rule could be read without them."""
NAME_WORDS = 3
"""A longer text is a sentence."""

_WORD = re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[A-Z]?[^\W\d_A-Z]+")
_CAPITALS = re.compile(r"(?<![A-Za-z])[A-Z]+(?![A-Za-z])")
_TOKEN = re.compile(r"\w+")
_CODE = re.compile(
    r"""( `[^`\n]*` | "[^"\n]*" | (?<!\w)'[\w\ -]+'(?!\w)
        | \([\w-]+(?=\s*[?)]|\s+[\w-]*\d) | (?<=:action\ )[\w-]+
        | \b[\w-]+\([^()\n]*\) | \b\w*(?:[_\d]|[a-z][A-Z])\w* )""",
    re.VERBOSE,
)
_SOUNDS = "bdfgjklmnprstvz", "aeiou", "bdfgjklmnprstvz", "bdfgjklmnprstvz", "aeiou", "jvxz"
"""The letters of a new word, place by place. Hardly any English word ends like that."""


class Renaming:
    """A one-to-one table of the words of some `names`. Words that it never met stay.

    A game's commands and values hold words of grammar, such as `on`, in their usual sense. In a
    log, those are names like any other, and change everywhere but in prose.
    """

    def __init__(self, names: Iterable[str], seed: int = 0, *, in_log: bool = False) -> None:
        self._seed = seed
        self._taken: set[str] = set()
        tokens = {token for name in set(names) for token in _TOKEN.findall(name)}
        words = {word.lower() for token in tokens for word in _WORD.findall(token)}
        words |= {word[:-3] for word in words - GRAMMAR if re.fullmatch(".{4,}ing", word)}
        self._prose: dict[str, str] = {}
        for word in sorted(words - GRAMMAR, key=lambda word: (len(word), word)):
            if word not in self._prose:
                self._prose[word] = new = self._new_word(word)
                for form, ending in _inflections(word):
                    if form not in GRAMMAR:
                        self._prose.setdefault(form, new + ending)
                    if ending == "ed":
                        self._prose.setdefault(f"un{form}", f"un{new}ed")
        grammar = {word: self._new_word(word) for word in sorted(words & GRAMMAR)}
        self._names = self._prose | grammar if in_log else self._prose
        self._whole = {} if in_log else _names_of_grammar(tokens, grammar)
        self._cache_names()

    def inverse(self) -> "Renaming":
        """The renaming that undoes this one."""
        back = copy.copy(self)
        back._prose = {new: old for old, new in self._prose.items()}
        back._names = {new: old for old, new in self._names.items()}
        back._whole = {new: old for old, new in self._whole.items()}
        back._cache_names()
        return back

    def prose(self, text: str) -> str:
        """Running text, in which whatever is quoted or looks like code counts as a name."""
        pieces = _CODE.split(text)
        pieces[::2] = (self._rewritten(piece, self._prose) for piece in pieces[::2])
        pieces[1::2] = map(self._quoted, pieces[1::2])
        return "".join(pieces)

    def value(self, value: T) -> T:
        """Any JSON, keys included."""
        renamed: T = map_texts(value, self._text)
        return renamed

    def rules(self, rules: Rules | None) -> Rules | None:
        return rules and Rules(*map(self.prose, structs.astuple(rules)))

    def shape(self, shape: str) -> str:
        """A format's name, which may list keys whose lists have no order."""
        keys = unordered_keys([shape])
        return shape_name(kind_of(shape), map(self.name, keys)) if keys else shape

    def row(self, row: Transition) -> Transition:
        """A transition with new names. Its world's name, its id and any memory stay."""

        def renamed(step: Step) -> Step:
            return step.replace(
                state=row.format.renamed(step.state, self),
                observation=self.prose(step.observation),
                task_text=self.prose(step.task_text),
            )

        return structs.replace(
            row,
            before=renamed(row.before),
            action=self.value(row.action),
            acted=row.acted and renamed(row.acted),
            after=renamed(row.after),
            shape=self.shape(row.shape),
        )

    def _text(self, text: str) -> str:
        inner = object_in(text)  # Its `true` and `\n` are no names.
        return self.name(text) if inner is None else spaced_json(self.value(inner))

    def _quoted(self, code: str) -> str:
        is_sentence = code[0] in "\"'" and len(code.split()) > NAME_WORDS
        return code[0] + self.prose(code[1:-1]) + code[-1] if is_sentence else self.name(code)

    def _cache_names(self) -> None:
        self.name = lru_cache(2**16)(lambda text: self._rewritten(text, self._names))

    def _rewritten(self, text: str, table: dict[str, str]) -> str:
        def word(found: re.Match[str]) -> str:
            new = table.get(found[0].lower())
            return found[0] if new is None else _with_case_of(found[0], new)

        return _TOKEN.sub(
            lambda token: self._whole.get(token[0]) or _WORD.sub(word, token[0]), text
        )

    def _new_word(self, word: str) -> str:
        for attempt in count():
            hashed = hashlib.sha256(
                f"{self._seed} {attempt} {word}".encode(errors="replace")
            ).digest()
            sounds = _SOUNDS[:2] * (attempt // 8) + _SOUNDS  # Longer, once the short ones run out.
            new = "".join(some[n % len(some)] for some, n in zip(sounds, hashed, strict=False))
            if new not in self._taken:
                break
        self._taken.add(new)
        return new


def _names_of_grammar(tokens: set[str], new_words: dict[str, str]) -> dict[str, str]:
    """A name made of grammar alone, such as `isOn` or `World`, gets a new last word."""
    table = {}
    for token in tokens:
        words = _WORD.findall(token)
        mixed_case = len(token) > 2 and token not in (token.lower(), token.upper())
        if mixed_case and all(word.lower() in GRAMMAR for word in words):
            head, last, tail = token.rpartition(words[-1])
            table[token] = head + _with_case_of(last, new_words[last.lower()]) + tail
    return table


def texts_in(value: object, skip_capitals: bool = True) -> Iterator[str]:
    """Each text and key in a value. A word in capitals may be a blood type, or a row of a map."""
    if isinstance(value, str):
        inner = object_in(value)
        if inner is not None:
            yield from texts_in(inner)
        else:
            yield _CAPITALS.sub("", value) if skip_capitals else value
    elif isinstance(value, dict):
        yield from (key for key in value if isinstance(key, str))
        yield from texts_in(list(value.values()), skip_capitals)
    elif isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from texts_in(item, skip_capitals)


def _inflections(word: str) -> list[tuple[str, str]]:
    """English forms of a word, each with an ending of its own."""
    if word.endswith("e"):
        return [
            (word + "s", "s"),
            (word + "d", "ed"),
            (word + "n", "en"),
            (word + "able", "able"),
            (word[:-1] + "ing", "ing"),
        ]
    forms = [(word + ending, ending) for ending in ("s", "es", "ed", "en", "ing", "able")]
    forms += [(word + word[-1] + ending, "l" + ending) for ending in ("ed", "ing")]
    if word.endswith("y"):
        forms.append((word[:-1] + "ies", "ies"))
    return forms


def _with_case_of(old: str, new: str) -> str:
    if len(old) > 1 and old.isupper():
        return new.upper()
    return new.title() if old[0].isupper() else new

"""Replacing names by seeded nonsense, word by word, so that `isOpen` still goes with `open`."""

import copy
import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import count
from typing import Any

import msgspec
from msgspec import structs

from nextstate.core.formats.objects.state import Object, State
from nextstate.core.formats.registry import kind_of, shape_name
from nextstate.core.rules import Rules
from nextstate.core.step import Step
from nextstate.core.transition import Transition
from nextstate.util.files import spaced_json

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
_TOKEN = re.compile(r"\w+")
_CODE = re.compile(
    r"""( `[^`\n]*` | "[^"\n]*" | (?<!\w)'[\w\ -]+'(?!\w)
        | \([\w-]+(?=\s*[?)]|\s+[\w-]*\d) | (?<=:action\ )[\w-]+
        | \b[\w-]+\([^()\n]*\) | \b\w*(?:[_\d]|[a-z][A-Z])\w* )""",
    re.VERBOSE,
)
_SOUNDS = "bdfgjklmnprstvz", "aeiou", "bdfgjklmnprstvz", "bdfgjklmnprstvz", "aeiou", "jvxz"
"""No English word ends so, to speak of."""


class Renaming:
    """A one-to-one table of the words of some `names`. Words that it never met stay.

    A game's commands and values hold words of grammar, such as `on`, in their usual sense. In a
    log, those are names like any other, and change everywhere but in prose.
    """

    def __init__(self, names: Iterable[str], seed: int = 0, *, in_log: bool = False) -> None:
        self._seed, self._taken = seed, set[str]()
        tokens = {token for name in set(names) for token in _TOKEN.findall(name)}
        words = {word.lower() for token in tokens for word in _WORD.findall(token)}
        words |= {word[:-3] for word in words - GRAMMAR if re.fullmatch(".{4,}ing", word)}
        self._prose: dict[str, str] = {}
        for word in sorted(words - GRAMMAR, key=lambda word: (len(word), word)):
            if word not in self._prose:
                self._prose[word] = new = self._coined(word)
                for form, ending in _inflected(word):
                    if form not in GRAMMAR:
                        self._prose.setdefault(form, new + ending)
                    if ending == "ed":
                        self._prose.setdefault(f"un{form}", f"un{new}ed")
        grammar = {word: self._coined(word) for word in sorted(words & GRAMMAR)}
        self._names = self._prose | grammar if in_log else self._prose
        # A name made of grammar alone, such as `isOn` or `World`, loses its last word.
        self._whole: dict[str, str] = {}
        for token in () if in_log else tokens:
            parts = _WORD.findall(token)
            mixed = len(token) > 2 and token not in (token.lower(), token.upper())
            if mixed and all(part.lower() in GRAMMAR for part in parts):
                head, _, tail = token.rpartition(parts[-1])
                self._whole[token] = head + _like(parts[-1], grammar[parts[-1].lower()]) + tail
        self._remember()

    def inverse(self) -> "Renaming":
        """The way back."""
        back = copy.copy(self)
        back._prose, back._names, back._whole = (
            {new: old for old, new in table.items()}
            for table in (self._prose, self._names, self._whole)
        )
        back._remember()
        return back

    def prose(self, text: str) -> str:
        """Running text, in which whatever is quoted or looks like code counts as a name."""
        pieces = _CODE.split(text)
        pieces[::2] = (self._rewritten(piece, self._prose) for piece in pieces[::2])
        pieces[1::2] = map(self._quoted, pieces[1::2])
        return "".join(pieces)

    def value(self, value: Any) -> Any:
        """Any JSON, keys included."""
        if isinstance(value, str):
            inner = _json_in(value)
            return self.name(value) if inner is None else spaced_json(self.value(inner))
        if isinstance(value, dict):
            return {self.name(key): self.value(item) for key, item in value.items()}
        return type(value)(map(self.value, value)) if isinstance(value, list | tuple) else value

    def state(self, state: State) -> State:
        """A game's state. Its memory stays."""
        objects = (
            Object(self.name(o.name), o.uuid, *self.value((o.type, o.properties, o.contains)))
            for o in state.objects
        )
        return state.replace(objects=objects, task_text=self.prose(state.task_text))

    def step(self, step: Step) -> Step:
        """Its memory stays."""
        state = self.state(step.state) if isinstance(step.state, State) else self.value(step.state)
        observation, task_text = self.prose(step.observation), self.prose(step.task_text)
        return step.replace(state=state, observation=observation, task_text=task_text)

    def rules(self, rules: Rules | None) -> Rules | None:
        return rules and Rules(*map(self.prose, structs.astuple(rules)))

    def shape(self, shape: str) -> str:
        """A JSON shape names the keys whose lists have no order."""
        keys = shape.partition(":")[2].split(",")
        return shape_name("json", map(self.name, keys)) if kind_of(shape) == "json" else shape

    def row(self, row: Transition) -> Transition:
        """It keeps its world's name and its id."""
        before, after = self.step(row.before), self.step(row.after)
        acted = row.acted and self.step(row.acted)
        return structs.replace(
            row, before=before, action=self.value(row.action), acted=acted, after=after,
            shape=self.shape(row.shape),
        )  # fmt: skip

    def _quoted(self, code: str) -> str:
        is_sentence = code[0] in "\"'" and len(code.split()) > NAME_WORDS
        return code[0] + self.prose(code[1:-1]) + code[-1] if is_sentence else self.name(code)

    def _remember(self) -> None:
        self.name = lru_cache(2**16)(lambda text: self._rewritten(text, self._names))

    def _rewritten(self, text: str, table: dict[str, str]) -> str:
        def word(found: re.Match[str]) -> str:
            new = table.get(found[0].lower())
            return found[0] if new is None else _like(found[0], new)

        return _TOKEN.sub(
            lambda token: self._whole.get(token[0]) or _WORD.sub(word, token[0]), text
        )

    def _coined(self, word: str) -> str:
        for attempt in count():
            lot = hashlib.sha256(f"{self._seed} {attempt} {word}".encode(errors="replace")).digest()
            sounds = _SOUNDS[:2] * (attempt // 8) + _SOUNDS  # Longer, once the short ones run out.
            new = "".join(some[n % len(some)] for some, n in zip(sounds, lot, strict=False))
            if new not in self._taken:
                break
        self._taken.add(new)
        return new


def names_in(row: Transition) -> Iterator[str]:
    """The texts of a row that hold names."""
    yield from texts_in(row.action, coded=row.shape == "objects")
    for state in (row.before.state, row.truth("action").state, row.after.state):
        if isinstance(state, State):
            yield from names_of(state)
        else:
            yield from texts_in(state, coded=row.shape != "facts")


def names_of(state: State) -> Iterator[str]:
    """The texts of a game's state that hold names."""
    for item in state.objects:
        yield from texts_in([item.name, item.type, item.properties], coded=True)


def texts_in(value: Any, coded: bool = True) -> Iterator[str]:
    """In a `coded` value, capitals are no name: they may be a blood type, or the row of a map."""
    if isinstance(value, str) and (inner := _json_in(value)) is not None:
        yield from texts_in(inner, True)
    elif isinstance(value, str):
        yield re.sub(r"(?<![A-Za-z])[A-Z]+(?![A-Za-z])", "", value) if coded else value
    elif isinstance(value, dict | list | tuple | set | frozenset):
        yield from (key for key in value if isinstance(value, dict) and isinstance(key, str))
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item, coded)


def _json_in(text: str) -> Any:
    """A tool call is often JSON as text, whose `true` and `\\n` are no names."""
    if text.startswith("{"):
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            return msgspec.json.decode(text)
    return None


def _inflected(word: str) -> Iterator[tuple[str, str]]:
    """English forms of a word, each with an ending of its own."""
    if word.endswith("e"):
        yield from ((word + "s", "s"), (word + "d", "ed"), (word + "n", "en"))
        yield word + "able", "able"
        yield word[:-1] + "ing", "ing"
    else:
        yield from ((word + ending, ending) for ending in ("s", "es", "ed", "en", "ing", "able"))
        yield from ((word + word[-1] + ending, "l" + ending) for ending in ("ed", "ing"))
        yield from [(word[:-1] + "ies", "ies")] if word.endswith("y") else []


def _like(old: str, new: str) -> str:
    """With the same capitals."""
    return (
        new.upper() if len(old) > 1 and old.isupper() else new.title() if old[0].isupper() else new
    )

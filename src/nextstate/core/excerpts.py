"""Excerpts of two texts that show where they differ, however long or alike they are.

What differs stands between ⟦ and ⟧, which the HTML report turns into a highlight.
"""

import json
import re
import unicodedata
from collections.abc import Sequence
from itertools import islice, pairwise
from string import ascii_letters

from msgspec import Struct

_OPEN, _CLOSE, _GAP = "⟦", "⟧", "…"
_WORD_END = re.compile(r"(?<![\w\\])[\w\\]{0,6}\Z")
_WORD_START = re.compile(r"\w{0,6}(?!\w)")
"""A mark takes in the rest of a short word, but not of an id in which one digit is wrong."""
_WORDS = re.compile(r"\A|\w{1,12}")
_ANCHOR, _REACH = 16, 80
"""Two texts agree again where they share this many characters, within this many."""
_WORDS_TRIED = 6
_BLOCK = 32
_DISTINCT = set(ascii_letters) - {"I", "O"}
_ASCII = {code: code for code in range(128)}  # `translate` is slow on what its table lacks.
_HOMOGLYPHS = _ASCII | str.maketrans(  # Cyrillic, Greek, Latin and punctuation.
    "аеорсухіјѕԁһԛԝАВЕКМНОРСТХУІЈЅονιρυΑΒΕΖΗΙΚΜΝΟΡΤΥΧıɡI1O‘’ʼ`“”‐‒–—−×",  # noqa: RUF001
    "aeopcyxijsdhqwABEKMH0PCTXYlJSovipuABEZHlKMN0PTYXigll0''''\"\"-----x",
    "\ufe0e\ufe0f\u3164\u1160",
)


class ExcerptSize(Struct, frozen=True):
    """An excerpt shows some `places` that differ, with `context` characters on either side.

    Two texts up to `short` long are read at a glance, and get no marks unless they look alike.
    """

    places: int
    context: int
    short: int = 60

    @property
    def longest(self) -> int:
        """The most characters of a marked part, or of a text that is compared with none."""
        return 3 * self.context


IN_A_LINE = ExcerptSize(places=1, context=40)
ON_A_PAGE = ExcerptSize(places=5, context=100)


def contrast(left: str, right: str, size: ExcerptSize = IN_A_LINE) -> tuple[str, str]:
    """Both texts, cut down to what surrounds their first differences, which are marked."""
    if left == right or (max(len(left), len(right)) <= size.short and not look_alike(left, right)):
        return abridged(left, size), abridged(right, size)
    one, other = "", ""
    for _ in range(size.places):
        start = shared_start(left, right)
        if word := _WORD_END.search(left, start - 7, start):
            start = word.start()
        shared = _context(left[:start], size.context if one else 0, size.context)
        left, right = left[start:], right[start:]
        ours, theirs = _agreement(left, right)
        escape = look_alike(left[:ours], right[:theirs])
        one += shared + _marked(left[:ours], escape, size.longest)
        other += shared + _marked(right[:theirs], escape, size.longest)
        left, right = left[ours:], right[theirs:]
        if left == right:
            ending = _context(left, size.context, 0)
            break
    else:
        shared = left[: shared_start(left[: size.context], right)]
        ending = f"{_unmarked(shared)}{_GAP} (and more differences)"
    return one + ending, other + ending


def distinguish(texts: Sequence[str], size: ExcerptSize = IN_A_LINE) -> list[str]:
    """Each text, abridged. One that would then read like another is contrasted with that."""
    found = {text: abridged(text, size) for text in texts}
    likeness = dict.fromkeys(found, -1)
    # Texts that differ in one place are neighbours by their starts or their ends.
    for key in str, lambda text: text[::-1], _appearance:
        for pair in pairwise(sorted(found, key=key)):
            too_long = min(map(len, pair)) > size.longest
            if too_long or look_alike(*pair):
                shared = shared_start(*pair) + shared_end(*pair)
                for text, excerpt in zip(pair, contrast(*pair, size), strict=True):
                    if shared > likeness[text]:
                        likeness[text], found[text] = shared, excerpt
    return [found[text] for text in texts]


def abridged(text: str, size: ExcerptSize = IN_A_LINE) -> str:
    """A text, or both ends of a long one."""
    if len(text) <= size.context and text.isascii():
        return text
    if len(text) > size.longest:
        text = text[: 2 * size.context] + _GAP + text[-size.context :]
    return _unmarked(text)


def look_alike(left: str, right: str) -> bool:
    """Whether two texts differ only in white space, or in characters that are hard to tell."""
    at = shared_start(left, right)
    if left[at : at + 1] in _DISTINCT and right[at : at + 1] in _DISTINCT:
        return False
    return _appearance(left) == _appearance(right)


def shared_start(left: str, right: str) -> int:
    """How many characters both begin with."""
    at = 0
    while (block := left[at : at + _BLOCK]) and block == right[at : at + _BLOCK]:
        at += len(block)
    for ours, theirs in zip(block, right[at : at + _BLOCK], strict=False):
        if ours != theirs:
            break
        at += 1
    return at


def shared_end(left: str, right: str) -> int:
    """How many characters both end with."""
    return shared_start(left[::-1], right[::-1])


def _agreement(left: str, right: str) -> tuple[int, int]:
    """Where two texts that begin differently agree again."""
    tail = shared_end(left, right)
    if word := _WORD_START.match(left, len(left) - tail):
        tail -= len(word[0])
    ours, theirs = len(left) - tail, len(right) - tail
    if min(ours, theirs) > _ANCHOR:
        reach = min(theirs, _REACH) + _ANCHOR
        for word in islice(_WORDS.finditer(left, 0, ours), _WORDS_TRIED):
            at = word.end()
            found = right.find(left[at : at + _ANCHOR], 0, reach)
            if found >= 0 and left[:at] != right[:found]:
                return at, found
    return ours, theirs


def _context(shared: str, after: int, before: int) -> str:
    """Of what lies between two differences, some characters after one and before the next."""
    if len(shared) > after + before + 10:
        shared = shared[:after] + _GAP + shared[len(shared) - before :]
    return _unmarked(shared)


def _marked(part: str, escape: bool, longest: int) -> str:
    text = part[: longest + 1]
    if escape:
        text = "".join(c if c.isascii() else _escaped(c) for c in text).replace(" ", "␣")
    if not text.isprintable():
        text = "".join(c if c.isprintable() else _escaped(c) for c in text)
    if len(text) > longest:
        text = text[:longest] + _GAP
    return _OPEN + _unmarked(text) + _CLOSE


def _unmarked(text: str) -> str:
    """A text in which nothing can be taken for a mark."""
    return text.replace(_OPEN, r"\u27e6").replace(_CLOSE, r"\u27e7")


def _escaped(character: str) -> str:
    return json.dumps(character)[1:-1]


def _appearance(text: str) -> str:
    text = "".join(unicodedata.normalize("NFKC", text).split()).translate(_HOMOGLYPHS)
    return text if text.isprintable() else "".join(filter(str.isprintable, text))

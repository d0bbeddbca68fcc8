"""A tool's reply as the page shows it: in pieces, with the wrong paths and open values marked."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Literal

from nextstate.core.differences import printable, shown
from nextstate.core.json_values import step_into
from nextstate.core.tools.open_values import Open

Mark = Literal["", "wrong", "open"]
Piece = tuple[str, Mark]


class Marker:
    """Writes a value as JSON. Only what holds a wrong path is spread over several lines."""

    def __init__(self, wrong: Iterable[str], opens: Sequence[Open]) -> None:
        self._wrong = set(wrong)
        self._above = {
            path[:at] for path in self._wrong for at, mark in enumerate(path) if mark == "/"
        }
        self._keys = {each.path for each in opens if each.kind == "key"}
        self._words = {each.path: each.words for each in opens if each.kind == "words"}
        self._open = {each.path for each in opens if each.kind not in ("key", "words")}

    def pieces(self, value: object) -> list[Piece]:
        """Neighbours have different marks."""
        runs = groupby(self._pieces(value, "", "", "\n"), lambda piece: piece[1])
        return [(printable("".join(text for text, _ in run)), mark) for mark, run in runs]

    def _mark(self, path: str, outer: Mark) -> Mark:
        if path in self._wrong or outer == "wrong":
            return "wrong"
        return "open" if path in self._open else outer

    def _pieces(self, value: object, path: str, outer: Mark, line: str) -> Iterator[Piece]:
        mark = self._mark(path, outer)
        if not (value and isinstance(value, dict | list)):
            text = value if isinstance(value, str) and not path else shown(value)
            yield from self._scalar(text, path, mark)
            return
        is_object, spread = isinstance(value, dict), path in self._above
        yield "{" if is_object else "[", mark
        entries = value.items() if isinstance(value, dict) else enumerate(value)
        for count, (key, part) in enumerate(entries):
            inner = step_into(path, str(key))
            yield "," if count else "", mark
            yield f"{line}  " if spread else " " if count else "", mark
            if is_object:
                own = self._mark(inner, mark)
                if own != "wrong":
                    own = "open" if inner in self._keys else mark
                yield f"{shown(key)}: ", own
            yield from self._pieces(part, inner, mark, f"{line}  ")
        yield (line if spread else "") + ("}" if is_object else "]"), mark

    def _scalar(self, text: str, path: str, mark: Mark) -> Iterator[Piece]:
        words = self._words.get(path)
        if not words:
            yield text, mark
            return
        pattern = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
        for count, part in enumerate(re.split(rf"(?<!\w)({pattern})(?!\w)", text)):
            yield part, "open" if count % 2 else mark

"""What a task's text mentions. Only names and values are looked for, so any wording works."""

import re
from collections.abc import Sequence
from functools import lru_cache

from nextstate.learner.language.scene import Scene, stem_of


def mentioned(scene: Scene, kind: str) -> list[int]:
    """The objects of a type that the task names, in the order of their first mention."""
    names = _names(scene)
    found = _find_all(scene.task_text, names)[0]
    places = [
        (found[name], position)
        for position, item in enumerate(scene.objects)
        if item.type == kind
        for name in (item.name, stem_of(item))
        if name in found
    ]
    return list(dict.fromkeys(position for _, position in sorted(places)))


@lru_cache(maxsize=2**12)
def says(text: str, phrase: str) -> bool:
    """Whether a text holds a phrase as whole words."""
    return bool(phrase) and _pattern(phrase).search(text.lower()) is not None


def asked_index(scene: Scene, key: str, choices: Sequence[object]) -> int | None:
    """Which entry of a list the task mentions: if several, the closest to a word of its key."""
    return _asked(_find_all(scene.task_text, _names(scene))[1], key, tuple(map(str, choices)))


def _names(scene: Scene) -> frozenset[str]:
    return frozenset((*scene.first, *map(stem_of, scene.objects)))


@lru_cache(maxsize=2**12)
def _pattern(phrase: str) -> re.Pattern[str]:
    # "1" is not mentioned by "1/2" or "1.4", but it is at the end of a sentence.
    return re.compile(rf"(?<!\w)(?<!\w[./]){re.escape(phrase.lower())}(?!\w|[./]\w)")


@lru_cache(maxsize=2**10)
def _find_all(text: str, names: frozenset[str]) -> tuple[dict[str, int], str]:
    """Where each name first occurs, and the text without those names that have digits.

    Longer names are matched first.
    """
    text = rest = text.lower()
    found = {}
    for name in sorted(names, key=lambda name: (-len(name), name)):
        if name and name.lower() in text and (match := _pattern(name).search(text)):
            found[name] = match.start()
            text = _pattern(name).sub(" " * len(name), text)
            if any(map(str.isdigit, name)):
                rest = _pattern(name).sub(" ", rest)
    return found, rest


@lru_cache(maxsize=2**10)
def _asked(text: str, key: str, choices: tuple[str, ...]) -> int | None:
    words = re.findall(r"[A-Za-z][a-z]+", key)
    anchors = [match.end() for word in words for match in _pattern(word).finditer(text)]

    def distance(match: re.Match[str]) -> int:
        # A value more often follows its label than precedes it.
        gaps = (match.start() - anchor for anchor in anchors)
        return min((gap if gap >= 0 else -2 * gap for gap in gaps), default=0)

    found = [
        (distance(match), index)
        for index, choice in enumerate(choices)
        if choice
        for match in _pattern(choice).finditer(text)
    ]
    return min(found)[1] if found else None

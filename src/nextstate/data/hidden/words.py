"""How the words, names and numbers of a trace are read."""

import re
from functools import lru_cache

from nextstate.core.tools.replies import token_number, tokens

_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def normal(value: object) -> str:
    """Equal for a word in any case, and for a number however it is written."""
    if isinstance(value, str):
        return _normal_text(value)
    if isinstance(value, float):
        return f"{abs(value):.6f}".rstrip("0").removesuffix(".")
    return str(value).casefold().removeprefix("-")


@lru_cache(maxsize=4096)
def _normal_text(text: str) -> str:
    number = None if text.isdigit() else token_number(text)
    return text.casefold().removeprefix("-") if number is None else normal(number)


@lru_cache(maxsize=1024)
def _text_words(text: str) -> tuple[str, ...]:
    return tuple(_normal_text(word) for word in tokens(text) if len(word) > 1 or word.isalnum())


def words_of(value: object) -> tuple[str, ...]:
    """The `normal` words of a scalar."""
    return _text_words(value) if isinstance(value, str) else (normal(value),)


@lru_cache(maxsize=1024)
def name_words(name: str) -> tuple[str, ...]:
    """The words of a tool's name or of a key, in the singular."""
    return tuple(word.lower().removesuffix("s") for word in _NAME_WORD.findall(name))


def noun_of(key: str) -> str:
    """`order` for `order_id`, and nothing for `id`."""
    return next(iter(name_words(key)[-2:-1]), "")


def as_number(value: object) -> float | None:
    """A JSON number as a float. An integer past the range of floats is infinite."""
    return float(str(value)) if type(value) in (int, float) else None


def has_digit(word: str) -> bool:
    return any(map(str.isdigit, word))


def is_small(value: object) -> bool:
    """Whether a value is a whole number below 100, which is often met by chance."""
    word = normal(value)
    return len(word) <= 2 and word.isdigit()


def is_rare(number: float) -> bool:
    """Whether a number has four significant digits, so that it is seldom met by chance."""
    return len(normal(number).replace(".", "").strip("0")) >= 4

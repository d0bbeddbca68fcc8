"""JSON values: their type, parts, copies, hashes and limits."""

import math
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from hashlib import blake2b
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import msgspec
from msgspec import Struct

from nextstate.util.errors import NextstateError
from nextstate.util.files import to_json

if TYPE_CHECKING:
    Json: TypeAlias = "bool | int | float | str | Sequence[Json] | Mapping[str, Json] | None"
else:
    Json = Any  # msgspec takes no recursive type, and decodes only JSON anyway.

MAX_LEVELS = 100
"""How deeply a state or an action of a log may nest."""

_TOO_DEEP = f"it is nested more than the limit of {MAX_LEVELS} levels deep"
_BRACKETS = bytes.maketrans(b"{}", b"[]")
_OTHERS = bytes(set(range(256)) - set(b'[]{}"'))
_STRING = re.compile(rb'"[^"]*+"')


class Serializable(Struct, frozen=True):
    """A public value that converts to and from JSON."""

    def to_json(self) -> str:
        """One line of JSON."""
        return to_json(self).decode()

    @classmethod
    def from_json(cls, data: str | bytes | Mapping[str, object]) -> Self:
        """The value that `to_json` wrote, from that text or from the dict that it holds."""
        try:
            text = data if isinstance(data, str | bytes) else to_json(data)
            return cls._decode(text.encode() if isinstance(text, str) else text)
        except (ValueError, TypeError, RecursionError) as error:
            raise NextstateError(f"This is not the JSON of a {cls.__name__}: {error}.") from None

    @classmethod
    def _decode(cls, text: bytes) -> Self:
        return msgspec.json.decode(text, type=cls)


def is_container(value: object) -> bool:
    return isinstance(value, dict | list)


def children(value: object) -> Iterable[object]:
    """What a value directly holds."""
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list | tuple) else ()


def nested(value: object) -> Iterator[object]:
    """A value, and every value inside it."""
    pending = [value]
    while pending:
        item = pending.pop()
        yield item
        pending += children(item)


def nested_texts(value: object) -> set[str]:
    """The texts in a value, without its keys."""
    return {item for item in nested(value) if isinstance(item, str)}


def step_into(path: str, key: str) -> str:
    """The pointer to a key of the value at a pointer."""
    return f"{path}/{key.replace('~', '~0').replace('/', '~1')}"


def walk(value: object, path: str = "", key: str = "") -> Iterator[tuple[str, str, object]]:
    """A value and all inside it, each after its JSON Pointer and the nearest key above it."""
    yield path, key, value
    if isinstance(value, dict):
        for name, part in value.items():
            yield from walk(part, step_into(path, name), name)
    elif isinstance(value, list):
        for index, part in enumerate(value):
            yield from walk(part, f"{path}/{index}", key)


def map_texts(value: Any, rewrite: Callable[[str], str]) -> Any:
    """A copy with each text and each key rewritten."""
    if isinstance(value, dict):
        return {rewrite(key): map_texts(part, rewrite) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map_texts(item, rewrite) for item in value)
    return rewrite(value) if isinstance(value, str) else value


def frozen(value: object) -> Hashable:
    """A hashable stand-in for a JSON value, equal where the values are equal."""
    if isinstance(value, dict):
        try:
            return frozenset(value.items())
        except TypeError:
            return frozenset((key, frozen(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(frozen, value))
    return value


def _builtin(value: object) -> object:
    if hasattr(value, "tolist"):  # NumPy's and PyTorch's.
        return value.tolist()
    if hasattr(value, "isoformat"):  # Times in pandas.
        return value.isoformat()
    raise TypeError(f"a {type(value).__name__} is no JSON value")


encode = msgspec.json.Encoder(enc_hook=_builtin).encode
encode_sorted = msgspec.json.Encoder(order="sorted").encode
decode = msgspec.json.Decoder().decode


def encode_leniently(value: object) -> bytes:
    """As `encode`, even for text with half of a surrogate pair in it."""
    try:
        return encode(value)
    except UnicodeEncodeError:
        return to_json(value)


def plain_copy(value: object, spare: int = 0) -> Any:
    """A copy made of dicts, lists and scalars. Raises `ValueError` or `TypeError`."""
    try:
        text = encode(value)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    check_levels(text, spare)
    copy = decode(text)
    if b"null" in text and _differs(copy, value):
        check_finite(msgspec.to_builtins(value, enc_hook=_builtin))
    return copy


def copy_containers(value: Any) -> Any:
    """A copy of checked JSON. It shares the strings, so it is quick to compare with its source."""
    if isinstance(value, dict):
        return {key: copy_containers(part) for key, part in value.items()}
    return list(map(copy_containers, value)) if isinstance(value, list | tuple) else value


def _differs(copy: object, value: object) -> bool:
    try:
        return bool(copy != value)
    except ValueError:  # An array has no one truth.
        return True


def check_finite(value: object) -> None:
    """An encoder would turn these into null without a word."""
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"it holds {str(value).replace('nan', 'NaN')}, which is no JSON value")
    for item in children(value):
        check_finite(item)


def check_levels(text: bytes, spare: int = 0) -> None:
    """Refuse JSON that nests too deeply, without parsing it."""
    if len(text) - len(text.replace(b"[", b"").replace(b"{", b"")) <= MAX_LEVELS:  # Beats `count`.
        return
    bare = text.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in text else text
    marks = bare.translate(_BRACKETS, _OTHERS)
    marks = _STRING.sub(b"", marks.replace(b'""', b""))
    for _ in range(MAX_LEVELS + spare):
        if not (marks := marks.replace(b"[]", b"")):
            return
    raise ValueError(_TOO_DEEP)


def _round(text: str) -> float:
    value = round(float(text), 9)
    return int(value) if value.is_integer() else value


decode_rounded = msgspec.json.Decoder(float_hook=_round).decode
"""Decode JSON with numbers rounded to nine decimals, and whole ones as integers."""


def hash_bytes(text: bytes) -> int:
    """A hash of 64 bits. Learned models and programs store it, so it must never change."""
    return int.from_bytes(blake2b(text, digest_size=8).digest())


def hash_json(value: Json) -> int:
    """A hash that ignores the order of keys and how numbers are written."""
    return hash_bytes(encode_sorted(decode_rounded(to_json(value))))

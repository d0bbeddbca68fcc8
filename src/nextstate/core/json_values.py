"""Plain JSON values: copying them, and their limits."""

import math
import re
from typing import Any

import msgspec

MAX_LEVELS = 100
"""How deeply a state or an action of a log may nest."""

_BRACKETS = bytes.maketrans(b"{}", b"[]")
_OTHERS = bytes(set(range(256)) - set(b'[]{}"'))
_STRING = re.compile(rb'"[^"]*+"')


def _builtin(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy's and PyTorch's.
        return value.tolist()
    if hasattr(value, "isoformat"):  # Times in pandas.
        return value.isoformat()
    raise TypeError(f"a {type(value).__name__} is no JSON value")


encode = msgspec.json.Encoder(enc_hook=_builtin).encode
encode_sorted = msgspec.json.Encoder(order="sorted").encode
decode = msgspec.json.Decoder().decode


def plain_copy(value: Any, spare: int = 0) -> Any:
    """A copy made of dicts, lists and scalars. Raises `ValueError` or `TypeError`."""
    try:
        text = encode(value)
    except RecursionError:
        text = b"[" * (MAX_LEVELS + spare + 1) + b"]" * (MAX_LEVELS + spare + 1)
    check_levels(text, spare)
    copy = decode(text)
    if b"null" in text and _differs(copy, value):
        check_finite(msgspec.to_builtins(value, enc_hook=_builtin))
    return copy


def _differs(copy: Any, value: Any) -> bool:
    try:
        return bool(copy != value)
    except ValueError:  # An array has no one truth.
        return True


def check_finite(value: Any) -> None:
    """An encoder would turn these into null without a word."""
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"it holds {str(value).replace('nan', 'NaN')}, which is no JSON value")
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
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
    raise ValueError(f"it is nested more than the limit of {MAX_LEVELS} levels deep")

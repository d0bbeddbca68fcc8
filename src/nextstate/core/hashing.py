"""Hashes of JSON that are the same in every process. Learned models and programs store them."""

from hashlib import blake2b

import msgspec

from nextstate.core.json_values import Json, encode_sorted
from nextstate.util.files import to_json


def _round(text: str) -> float:
    value = round(float(text), 9)
    return int(value) if value.is_integer() else value


decode_rounded = msgspec.json.Decoder(float_hook=_round).decode
"""Decode JSON with numbers rounded to nine decimals, and whole ones as integers."""


def hash_bytes(text: bytes) -> int:
    """A hash of 64 bits."""
    return int.from_bytes(blake2b(text, digest_size=8).digest())


def hash_json(value: Json) -> int:
    """A hash that ignores the order of keys and how numbers are written."""
    return hash_bytes(encode_sorted(decode_rounded(to_json(value))))

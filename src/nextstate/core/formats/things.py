"""Facts and JSON as things with properties, which is how a search sees any state."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any
from zlib import crc32

from nextstate.core.formats.objects.state import Object


@lru_cache(maxsize=100_000)
def parse(fact: str) -> tuple[str, tuple[str, ...]]:
    """The predicate and the arguments of `on(b1, b2)`, `(on b1 b2)` or a bare word."""
    if fact.startswith("("):
        name, *arguments = fact.strip("()").split() or [""]
        return name, tuple(arguments)
    name, _, rest = fact.partition("(")
    return name.strip(), tuple(filter(None, re.split(r",\s*", rest.removesuffix(")"))))


@lru_cache(maxsize=100_000)
def folded(fact: str) -> str:
    """`on(a, b)` for any of `On(A,B)`, `(on a b)` and `on a b`, which PDDL does not tell apart."""
    text = fact.strip().lower()
    name, arguments = parse(text if "(" in text else f"({text})")
    return f"{name}({', '.join(' '.join(arguments).split())})"


def of_facts(facts: Iterable[str]) -> tuple[Object, ...]:
    """Each fact is a property of its first argument."""
    found: dict[str, dict[str, Any]] = {}
    for fact in facts:
        arguments = parse(fact)[1]
        found.setdefault(arguments[0] if arguments else "", {})[fact] = True
    return tuple(_thing(name, properties) for name, properties in sorted(found.items()))


def of_json(value: Any) -> tuple[Object, ...]:
    """Each key at the top is a thing."""
    parts = value if isinstance(value, dict) else {"": value}
    return tuple(_thing(key, {"value": part}) for key, part in parts.items())


def _thing(name: str, properties: dict[str, Any]) -> Object:
    return Object(name, crc32(name.encode()), name, properties, ())

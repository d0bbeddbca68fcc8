"""Rows in which every game, type, property and verb has a meaningless new name."""

import hashlib
from functools import cache, lru_cache

from nextstate import Row
from nextstate.core.formats.objects.state import Object


@cache
def alias(word):
    digest = hashlib.sha256(word.encode()).digest()
    return "".join(chr(ord("a") + byte % 26) for byte in digest[:8])


@lru_cache(maxsize=8)
def _objects(same):
    return tuple(
        Object(
            item.name,
            item.uuid,
            alias(item.type),
            {alias(key): value for key, value in item.properties.items()},
            item.contains,
        )
        for item in same.objects
    )


class _Same:
    """Compares by identity, so that states which shared their objects still do."""

    def __init__(self, objects):
        self.objects = objects

    def __hash__(self):
        return id(self.objects)

    def __eq__(self, other):
        return self.objects is other.objects


def renamed(row):
    before, acted, after = (
        state.replace(objects=_objects(_Same(state.objects)))
        for state in (row.before, row.acted, row.after)
    )
    verb, space, rest = row.action.partition(" ")
    return Row(alias(row.game), row.state_id, before, alias(verb) + space + rest, acted, after)

"""A JSON value as atoms, the smallest parts by which a state can be new.

Each search was tuned with its own grain. With the other's, it needs other numbers of calls.
"""

from collections.abc import Hashable, Iterator, Mapping

from nextstate.core.json_values import frozen


def leaves(table: Mapping[str, object], *path: str) -> Iterator[Hashable]:
    """Each value that is no further table, with its path. A list is one value."""
    for key, value in table.items():
        if value and isinstance(value, dict):
            yield from leaves(value, *path, key)
        else:
            yield *path, key, frozen(value)


def parts(value: object, *path: Hashable) -> Iterator[Hashable]:
    """Each value at any depth, and each item of a list. A record's place in one does not count."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield (*path, frozen(item)) if isinstance(item, dict) else (*path, index, frozen(item))
        return
    yield *path, frozen(value)
    if isinstance(value, dict):
        for key, part in value.items():
            yield from parts(part, *path, key)

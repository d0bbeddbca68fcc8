"""Checklists: tables that map names of objects to the values that these are meant to get."""

from collections.abc import Iterator
from typing import NamedTuple

from nextstate.learner.language.scene import Scene


class Checklist(NamedTuple):
    """How many values are `wanted` and `met`. `astray` is a mask of objects with other values."""

    wanted: int = 0
    met: int = 0
    astray: int = 0


def checklist(scene: Scene, owner: int | None, key: str) -> Checklist:
    """Compare the table in an object's property with the objects that its keys name."""
    table = None if owner is None else scene.objects[owner].properties.get(key)
    if not isinstance(table, dict):
        return Checklist()
    if (memo := ("checklist", owner, key)) not in scene.memo:
        wanted = met = astray = 0
        for name, entry in table.items():
            if (at := scene.first.get(name)) is not None:
                asked = set(_texts(entry))
                shown = [set(_texts(value)) for value in scene.objects[at].properties.values()]
                wanted += len(asked)
                met += len(asked & set().union(*shown))
                if any(texts and not texts & asked for texts in shown):
                    astray |= 1 << at
        scene.memo[memo] = Checklist(wanted, met, astray)
    found: Checklist = scene.memo[memo]
    return found


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)

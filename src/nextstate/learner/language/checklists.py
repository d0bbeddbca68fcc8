"""Properties that list objects by name, each with the values that it is meant to get."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from nextstate.learner.language.scene import Scene


class Standing(NamedTuple):
    """How far the listed objects have come. `astray` is a mask of those with unlisted values."""

    wanted: int = 0
    met: int = 0
    astray: int = 0


def standing(scene: Scene, owner: int | None, key: str) -> Standing:
    """Compare the table in an object's property with the objects that its keys name."""
    table = None if owner is None else scene.objects[owner].properties.get(key)
    if not isinstance(table, dict):
        return Standing()
    if (memo := ("standing", owner, key)) not in scene.memo:
        wanted = met = astray = 0
        for name, entry in table.items():
            if (at := scene.first.get(name)) is not None:
                asked = set(_texts(entry))
                shown = [set(_texts(value)) for value in scene.objects[at].properties.values()]
                wanted += len(asked)
                met += len(asked & set().union(*shown))
                astray |= any(texts and not texts & asked for texts in shown) << at
        scene.memo[memo] = Standing(wanted, met, astray)
    found: Standing = scene.memo[memo]
    return found


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)

"""The functions of the operators that only JSON models of format 2 have."""

from msgspec import UNSET

from nextstate.core.equality import same_value
from nextstate.learner.language.terms import Case


def placed(case: Case, keys: tuple[str, ...], other: int | None, *values: object) -> int | None:
    """The first object, apart from `other`, whose properties `keys` have these values."""
    scene = case.scene
    if (index := scene.memo.get((placed, keys))) is None:
        index = scene.memo[placed, keys] = {}
        for at, item in enumerate(scene.objects):
            own = tuple([item.properties.get(key) for key in keys])
            if all(type(part) in (int, float) for part in own):
                index.setdefault(own, []).append(at)
    if not all(type(value) in (int, float) for value in values):
        return None
    return next((at for at in index.get(values, ()) if at != other), None)


def part_of(case: Case, name: str, whole: int | None) -> int | None:
    """The object of some name that another holds."""
    scene = case.scene
    children = () if whole is None else scene.children[whole]
    return next((child for child in children if scene.objects[child].name == name), None)


def looked_up(_: Case, table: tuple[tuple[object, object], ...], key: object) -> object:
    """The entry for a key in a table of constants."""
    return next((value for own, value in table if own == key and same_value(own, key)), UNSET)

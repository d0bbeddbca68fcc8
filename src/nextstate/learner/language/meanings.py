"""The longer operators' functions. Each takes the case, its parameter and its operands' values."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeGuard, TypeVar

from msgspec import UNSET

from nextstate.core.equality import same_value
from nextstate.core.formats.objects.state import Object
from nextstate.core.json_values import nested_texts
from nextstate.learner.language import mentions
from nextstate.learner.language.scene import Scene
from nextstate.learner.language.terms import ABSENT, Case, Slot

P = TypeVar("P")
"""An operator's parameter."""
V = TypeVar("V")


def is_number(value: object) -> TypeGuard[float]:
    """Whether a value is a number; a boolean is not."""
    return type(value) in (int, float)


def mask_at(positions: Iterable[int]) -> int:
    mask = 0
    for position in positions:
        mask |= 1 << position
    return mask


def of_scene(find: Callable[[Scene, P], V]) -> Callable[[Case, P], V]:
    """A function that depends on a case's scene alone, and is cached there."""

    def meaning(case: Case, data: P) -> V:
        memo, key = case.scene.memo, (find, data)
        value: V = memo.get(key, UNSET)
        if value is UNSET:
            value = memo[key] = find(case.scene, data)
        return value

    return meaning


def where(test: Callable[[Scene, Object, P], bool]) -> Callable[[Case, P], int]:
    """The group of objects that pass a test."""
    return of_scene(
        lambda scene, data: mask_at(
            [at for at, item in enumerate(scene.objects) if test(scene, item, data)]
        )
    )


def those(test: Callable[[Case], bool]) -> Callable[[Case], int]:
    """The group of objects that pass a test as `me`. The test sees the scene alone."""

    @of_scene
    def find(scene: Scene, _: None) -> int:
        return mask_at(at for at in range(len(scene.objects)) if test(Case(scene, {}, me=at)))

    return lambda case: find(case, None)


def first(label: Callable[[Object], str]) -> Callable[[Case, str], int | None]:
    """The first object with some label."""
    return of_scene(
        lambda scene, data: next(
            (at for at, item in enumerate(scene.objects) if label(item) == data), None
        )
    )


def of_object(read: Callable[[Object], object]) -> Callable[..., object]:
    """A value of an object, if that exists."""
    return lambda case, _, at: UNSET if at is None else read(case.scene.objects[at])


def related(find: Callable[[Scene, int], Iterable[int]]) -> Callable[..., int]:
    """The group that stands in some relation to an object."""
    group: Callable[[Case, int], int] = of_scene(lambda scene, at: mask_at(find(scene, at)))
    return lambda case, _, at: 0 if at is None else group(case, at)


def arithmetic(work: Callable[..., float]) -> Callable[..., object]:
    """An operation that has a value only on numbers."""

    def meaning(_: Case, __: str, *numbers: object) -> object:
        for number in numbers:
            if type(number) is not int and type(number) is not float:
                return UNSET
        try:
            return work(*numbers)
        except (ArithmeticError, ValueError):
            return UNSET

    return meaning


def extreme(pick: Callable[..., object]) -> Callable[[Case, str], int]:
    """The group with the greatest or the least value of a property."""

    def find(scene: Scene, key: str) -> int:
        values = [item.properties.get(key) for item in scene.objects]
        best = pick(filter(is_number, values), default=UNSET)
        return mask_at(at for at, value in enumerate(values) if value == best)

    return of_scene(find)


def linked_from(scene: Scene, start: int) -> list[int]:
    """An object, and all that can be reached from it by following links."""
    found = [start]
    for position in found:
        found += [at for at in dict.fromkeys(scene.links(position)) if at not in found]
    return found


def enclosing(case: Case, kind: str, at: int | None) -> int | None:
    """The nearest holder of a type, at any distance."""
    holders = () if at is None else case.scene.around(at)
    return next((other for other in holders if case.scene.objects[other].type == kind), None)


def entry_of(_: Case, __: str, whole: object, key: object) -> object:
    """An entry of a list or a table."""
    if isinstance(whole, dict):
        return whole.get(key, UNSET) if isinstance(key, str) else UNSET
    if isinstance(whole, list | tuple) and type(key) is int and 0 <= key < len(whole):
        return whole[key]
    return UNSET


def without_one(_: Case, __: str, whole: object, part: object) -> object:
    """A list without the first item that equals a value."""
    if not isinstance(whole, list | tuple):
        return UNSET
    at = whole.index(part) if part in whole else len(whole)
    return [*whole[:at], *whole[at + 1 :]]


def word_at(case: Case, place: tuple[int, int]) -> object:
    """A word of the command, by its gap between objects and its place there."""
    words, (gap, index) = case.command.words, place
    return words[gap][index] if gap < len(words) and index < len(words[gap]) else UNSET


def new_property(case: Case, key: str, at: int | None) -> object:
    """A property, with the changes so far in this phase."""
    if at is None:
        return UNSET
    old = case.scene.objects[at].properties.get(key, UNSET)
    new = case.new.get(Slot("property", key), {}).get((at, None), old)
    return UNSET if new is ABSENT else new


def new_progress(case: Case, key: str) -> object:
    """A part of the progress, with the changes so far."""
    old = getattr(case.progress, key)
    return case.new.get(Slot("progress", key), {}).get((None, None), old)


def asked(case: Case, key: str, at: int | None) -> object:
    """Which entry of a list the task mentions."""
    choices = None if at is None else case.scene.objects[at].properties.get(key)
    index = mentions.asked_index(case.scene, key, choices) if is_list(choices) else None
    return UNSET if index is None else index


FOLDS: dict[str, Callable[[list[float]], float]] = {
    "product": math.prod,
    "sum": sum,
    "maximum": max,
    "minimum": min,
}


def folded(_: Case, how: str, whole: object) -> object:
    """One number from a list or table of numbers."""
    parts = list(whole.values()) if isinstance(whole, dict) else whole
    if not is_list(parts):
        return UNSET
    numbers = list(filter(is_number, parts))
    if not numbers or len(numbers) < len(parts):
        return UNSET
    try:
        return FOLDS[how](numbers)
    except OverflowError:
        return UNSET


def is_list(value: object) -> TypeGuard[Sequence[object]]:
    return isinstance(value, list | tuple)


def equal(_: Case, __: str, left: object, right: object) -> bool:
    """Whether two values exist and are equal, as verdicts compare them."""
    if left is UNSET:
        return False
    if left is right:
        return True
    if type(left) is str:
        return left == right
    return type(left) is not bool and same_value(left, right)


class Checklist(NamedTuple):
    """How many values are `wanted` and `met`. `astray` is a mask of objects with other values."""

    wanted: int
    met: int
    astray: int


@of_scene
def checklist(scene: Scene, place: tuple[int | None, str]) -> Checklist:
    """Compare a table, given by its owner and property, with the objects that its keys name."""
    owner, key = place
    table = None if owner is None else scene.objects[owner].properties.get(key)
    wanted = met = astray = 0
    for name, entry in table.items() if isinstance(table, dict) else ():
        if (at := scene.first.get(name)) is not None:
            asked = nested_texts(entry)
            shown = [nested_texts(value) for value in scene.objects[at].properties.values()]
            wanted += len(asked)
            met += len(asked & set().union(*shown))
            if any(texts and not texts & asked for texts in shown):
                astray |= 1 << at
    return Checklist(wanted, met, astray)

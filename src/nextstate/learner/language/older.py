"""What only models of format 1, and JSON models of format 2, have and no upgrade can replace."""

from msgspec import UNSET

from nextstate.core.equality import same_value
from nextstate.core.formats.objects.state import Object
from nextstate.learner.language.commands import Command
from nextstate.learner.language.meanings import mask_at
from nextstate.learner.language.scene import Scene
from nextstate.learner.language.terms import Case


def has_loose_end(scene: Scene, item: Object, key: str) -> bool:
    """Whether some entry of a table names no object."""
    table = item.properties.get(key)
    return isinstance(table, dict) and not all(map(scene.named_in, table.values()))


def eldest(scene: Scene, _: str) -> int:
    """The group of the objects that are first of their type in a holder."""
    firsts = ({scene.objects[at].type: at for at in reversed(held)} for held in scene.children)
    return mask_at(at for by_type in firsts for at in by_type.values())


def situations(command: Command, scene: Scene) -> set[str]:
    """For each argument: the word after the verb, its type, its holder's type and its flags."""
    found = set()
    for index, at in enumerate(command.arguments):
        if at is not None:
            item, holder = scene.objects[at], scene.holder[at]
            flags = sorted(key for key, value in item.properties.items() if value is True)
            place = "" if holder is None else scene.objects[holder].type
            found.add("|".join((str(index), *command.words[0][:1], item.type, place, *flags)))
    return found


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

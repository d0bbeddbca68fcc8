"""Who holds whom. `contains` lists names, which can repeat, so the listing order decides."""

from collections.abc import Sequence

from nextstate.core.formats.objects.state import Object
from nextstate.util.errors import WorldError


class ImpossibleState(WorldError):
    """The objects do not form a tree: one is in two places, inside itself, or does not exist."""


def children(objects: Sequence[Object]) -> list[list[int]]:
    """For each object, the positions in `objects` of what it directly contains.

    Namesakes are handed out in listing order during a depth-first walk, which is the order in
    which games list them. Objects that nothing contains are roots; there may be several.
    """
    if len({item.uuid for item in objects}) != len(objects):
        raise ImpossibleState("two objects have the same uuid")
    free: dict[str, list[int]] = {}
    for position in range(len(objects) - 1, -1, -1):
        free.setdefault(objects[position].name, []).append(position)
    held = {name for item in objects for name in item.contains}
    found: list[list[int]] = [[] for _ in objects]

    def walk(root: int) -> None:
        pending = [(root, name) for name in reversed(objects[root].contains)]
        while pending:
            holder, name = pending.pop()
            namesakes = free.get(name)
            if not namesakes:
                fault = "is not among the objects" if namesakes is None else "is in two places"
                raise ImpossibleState(f"{name}, held by {objects[holder].name}, {fault}")
            child = namesakes.pop()
            found[holder].append(child)
            if contains := objects[child].contains:
                pending += [(child, inner) for inner in reversed(contains)]

    for position, item in enumerate(objects):
        if item.name not in held:
            walk(position)
    for name in held:
        for position in reversed(free.get(name, ())):
            if objects[position].contains:
                raise ImpossibleState(f"{name} is inside itself, or inside something that is")
    return found

"""Who holds whom. `contains` lists names, which can repeat, so the listing order decides.

No verdict judges that order, but later steps may depend on it.
"""

from collections.abc import Sequence

from nextstate.core.formats.objects.state import Object, State
from nextstate.util.errors import WorldError
from nextstate.util.generic import grouped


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


def holders(held: Sequence[Sequence[int]]) -> list[int | None]:
    """From `children`, the position of each object's holder."""
    found: list[int | None] = [None] * len(held)
    for holder, positions in enumerate(held):
        for position in positions:
            found[position] = holder
    return found


def continued(before: State, predicted: State, written: bool) -> State:
    """Make up for what no verdict asks of a prediction: order, next uuid and task text."""
    objects = predicted.objects
    next_uuid = max(before.next_uuid, predicted.next_uuid)
    if objects is not before.objects and _outline(objects) != _outline(before.objects):
        held = children(objects)
        if written or len({item.name for item in objects}) < len(objects):
            objects = _relisted(before.objects, objects, held)
        next_uuid = max([next_uuid, *(item.uuid + 1 for item in objects)])
    return State(objects, next_uuid, before.task_text, predicted.progress, predicted.memory)


def _outline(objects: Sequence[Object]) -> list[tuple[int, str, tuple[str, ...]]]:
    return [(item.uuid, item.name, item.contains) for item in objects]


def _relisted(
    before: Sequence[Object], objects: tuple[Object, ...], held: list[list[int]]
) -> tuple[Object, ...]:
    """Depth first, as games list things. The order decides which namesake is where.

    A list that is not in that order says nothing about its namesakes (a diff puts new objects
    last), so each of them stays with its earlier holder if it can.
    """
    roots = [position for position, holder in enumerate(holders(held)) if holder is None]
    order = depth_first(held, roots)
    if order == list(range(len(objects))):
        return objects
    was_in = {
        before[child].uuid: holder.uuid
        for holder, positions in zip(before, children(before), strict=True)
        for child in positions
    }
    places = [(holder, slot) for holder in order for slot in range(len(held[holder]))]
    places = [(holder, slot) for holder, slot in places if not objects[held[holder][slot]].contains]
    free = grouped(sorted(held[at][slot] for at, slot in places), lambda child: objects[child].name)
    for only_stayers in (True, False):
        for holder, slot in list(places):
            namesakes = free[objects[held[holder][slot]].name]
            for child in namesakes:
                if not only_stayers or was_in.get(objects[child].uuid) == objects[holder].uuid:
                    held[holder][slot] = child
                    namesakes.remove(child)
                    places.remove((holder, slot))
                    break
    return tuple(objects[position] for position in depth_first(held, roots))


def depth_first(held: Sequence[Sequence[int]], roots: Sequence[int]) -> list[int]:
    """The positions of some objects and of all inside them, as games list them."""
    order, pending = [], [*reversed(roots)]
    while pending:
        order.append(pending.pop())
        pending += reversed(held[order[-1]])
    return order

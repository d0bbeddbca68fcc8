"""The order in which objects are listed, which no verdict judges but later steps may depend on."""

from collections.abc import Sequence

from msgspec import structs

from nextstate.core.formats.objects.state import Object, State
from nextstate.core.formats.objects.tree import children


def continued(before: State, predicted: State, written: bool) -> State:
    """Make up for what no verdict asks of a prediction: order, next uuid and task text."""
    objects = predicted.objects
    next_uuid = max(before.next_uuid, predicted.next_uuid)
    if objects is not before.objects and _tree(objects) != _tree(before.objects):
        held = children(objects)
        if written or len({item.name for item in objects}) < len(objects):
            objects = _relisted(before.objects, objects, held)
        next_uuid = max([next_uuid, *(item.uuid + 1 for item in objects)])
    return State(objects, next_uuid, before.task_text, predicted.progress, predicted.memory)


def _tree(objects: Sequence[Object]) -> list[tuple[int, str, tuple[str, ...]]]:
    return [(item.uuid, item.name, item.contains) for item in objects]


def _relisted(
    before: Sequence[Object], objects: tuple[Object, ...], held: list[list[int]]
) -> tuple[Object, ...]:
    """Depth first, as games list things. The order decides which namesake is where.

    A list that is not in that order says nothing about its namesakes (a diff puts new objects
    last), so each of them stays with its earlier holder if it can.
    """
    order = _depth_first(held)
    if order == list(range(len(objects))):
        return objects
    was_in = {
        before[child].uuid: holder.uuid
        for holder, positions in zip(before, children(before), strict=True)
        for child in positions
    }
    places = [(holder, slot) for holder in order for slot in range(len(held[holder]))]
    free: dict[str, list[int]] = {}
    for child in sorted(held[holder][slot] for holder, slot in places):
        if not objects[child].contains:
            free.setdefault(objects[child].name, []).append(child)
    places = [(holder, slot) for holder, slot in places if not objects[held[holder][slot]].contains]
    for only_stayers in (True, False):
        for holder, slot in list(places):
            namesakes = free[objects[held[holder][slot]].name]
            for child in namesakes:
                if not only_stayers or was_in.get(objects[child].uuid) == objects[holder].uuid:
                    held[holder][slot] = child
                    namesakes.remove(child)
                    places.remove((holder, slot))
                    break
    return tuple(objects[position] for position in _depth_first(held))


def _depth_first(held: Sequence[Sequence[int]]) -> list[int]:
    inside = {child for positions in held for child in positions}
    pending = [position for position in reversed(range(len(held))) if position not in inside]
    order = []
    while pending:
        order.append(pending.pop())
        pending += reversed(held[order[-1]])
    return order


def in_real_order(predicted: State, real: State) -> State:
    """A right prediction, with the real order and next uuid.

    Both can decide a later step, yet neither is judged, and a diff cannot state them.
    """
    own = {item.uuid: item for item in predicted.objects}
    objects = [structs.replace(own[item.uuid], contains=item.contains) for item in real.objects]
    return predicted.replace(objects=objects, next_uuid=real.next_uuid)

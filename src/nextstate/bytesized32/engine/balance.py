"""A balance scale, whose two sides are listed after it but are in nobody's `contains`."""

from nextstate.bytesized32.engine.laws import law
from nextstate.bytesized32.engine.world import BOX, CONTAINER, FIXED, Kind, Thing, World
from nextstate.core.formats.objects.state import Object

GAIN = law("gain", 0, 1, "The weight that a cube gains each time it is taken.")
MAX_WEIGHT = 19


class WeighingRoom(World):
    """A world with a balance scale in it."""

    def adopter(self, orphan: Thing) -> Thing:
        for thing in self.root.contents:
            if thing.type == "BalanceScale" and orphan.label.endswith(thing.label):
                return thing
        return super().adopter(orphan)

    def listing(self) -> list[Thing]:
        things = super().listing()
        for position, thing in enumerate(things):
            if thing.type == "BalanceScale":
                loads = [load for side in thing.contents for load in side.inside()]
                parts = [*thing.contents, *loads]
                things[position + 1 : position + 1 + len(parts)] = parts
                break
        return things

    def accepts(self, holder: Thing, thing: Thing) -> bool:
        return holder.type != "BalanceScale" and super().accepts(holder, thing)

    if GAIN:

        def taking(self, thing: Thing) -> None:
            if thing.type == "Cube":
                thing["weight"] = min(thing["weight"] + GAIN, MAX_WEIGHT)

    def freeze(self) -> tuple[Object, ...]:
        return tuple([t.source if t.type == "BalanceScale" else t.freeze() for t in self.things])


def _tilt(_: World, scale: Thing) -> str:
    left, right = (sum(load.get("weight", 0) for load in side.inside()) for side in scale.contents)
    if left == right:
        return "level"
    return f"the {'left' if left > right else 'right'} side is lower"


BALANCE = Kind(
    "BalanceScale",
    "Refuses every put, and its contains is always empty. Its two sides are open Containers that "
    "no contains mentions. They are listed right after it, then what is on the left, then what is "
    "on the right. No property records the tilt.",
    FIXED | CONTAINER,
    reading=_tilt,
)
CUBE = Kind(
    "Cube",
    f"Has a weight, which rises by {GAIN}, up to {MAX_WEIGHT}, with each successful take of it, "
    "even if it is already held."
    if GAIN
    else "Has a weight, which never changes.",
)


def add_balance(world: World) -> None:
    """Lay out the scale and its sides."""
    scale = world.add(BALANCE, "balance scale")
    for side in ("left", "right"):
        world.add(BOX, f"{side} side of the balance scale", scale, isMoveable=False)

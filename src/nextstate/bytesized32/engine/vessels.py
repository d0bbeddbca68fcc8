"""Water that is poured from vessel to vessel and never picked up."""

from collections.abc import Callable, Iterator, Sequence

from nextstate.bytesized32.engine.commands import Verb, verb
from nextstate.bytesized32.engine.devices import SWITCH
from nextstate.bytesized32.engine.world import CONTAINER, FIXED, Kind, Thing, World

VESSEL = {"isWaterContainer": True}
VESSEL_RULE = "Holds Water in its contains, but isContainer is false, so nothing can be put in it."
_WATER_RULE = (
    'A command calls it "water in HOLDER", with the full name of its holder. It cannot be taken. '
    'A new one is named "water", with '
)
PLAIN_WATER = Kind("Water", f"{_WATER_RULE}only isContainer false and isMoveable true.")
MEASURED_WATER = Kind(
    "Water",
    f"{_WATER_RULE}isContainer false, isMoveable true, isLiquid true and a volume.",
    {"isLiquid": True},
)


class Waterworks(World):
    """A world in which water goes by the name of its vessel."""

    def referents(self, thing: Thing) -> Sequence[str]:
        if thing.type == "Water" and thing.parent:
            return (f"water in {thing.parent.name}",)
        return super().referents(thing)

    def releases(self, holder: Thing, thing: Thing) -> bool:
        return thing.type != "Water" and super().releases(holder, thing)


def sink(fill: Callable[[World, Thing, Thing], None], fill_rule: str) -> Kind:
    """A sink that, while it is on, calls `fill(world, sink, vessel)` for each vessel in it."""

    def run(world: World, basin: Thing) -> None:
        if basin["isOn"]:
            for vessel in basin.contents:
                if vessel.get("isWaterContainer"):
                    fill(world, basin, vessel)

    rule = f"On a tick, if isOn, for each object in it that has isWaterContainer: {fill_rule}"
    return Kind("Sink", rule, FIXED | CONTAINER | SWITCH, run)


def pouring(rule: str) -> Callable[[Callable[[World, Thing, Thing], None]], Verb]:
    """Make `pour X into Y` from what happens to the water."""

    def decorate(flow: Callable[[World, Thing, Thing], None]) -> Verb:
        @verb("pour {X} into {Y}", f"X must be Water; nothing need be held. {rule}")
        def pour(world: World, water: Thing, target: Thing) -> str:
            if water.type != "Water":
                return "You can only pour water."
            observation = f"You pour {water} into {target}."
            flow(world, water, target)
            return observation

        return pour

    return decorate


def level(_: World, vessel: Thing) -> str:
    """What a vessel's scale shows."""
    if not vessel.holding("Water"):
        return "dry"
    return f"filled to {sum(thing['volume'] for thing in vessel.contents)} mL"


def fill_at_sink(world: World, vessel: Thing) -> Iterator[str]:
    """Commands that run the tap into a vessel for one tick, and end with it in hand."""
    basin = world.one("Sink")
    yield from (f"take {vessel}", f"put {vessel} in {basin}", f"turn on {basin}")
    yield from (f"turn off {basin}", f"take {vessel}")

"""Terminals, wires, and a bulb that lights in a closed circuit."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from nextstate.bytesized32.engine.commands import verb, words
from nextstate.bytesized32.engine.laws import law
from nextstate.bytesized32.engine.world import Kind, Thing, World
from nextstate.util.dice import Dice

NEEDS_BATTERY = law(
    "battery", True, False, "Whether a bulb lights with the battery, or without it."
)
UNPLUGGING = law("unplugging", True, False, "Whether taking a thing frees its terminals.")

FREE: list[str | None] = [None, None]
ELECTRICAL = {
    "is_electrical_object": True,
    "conductive": True,
    "connects": {"terminal1": FREE, "terminal2": FREE},
}
CIRCUIT_NOTES = (
    "An electrical object's connects maps each terminal to [the other object's name, the other "
    "terminal], or to {free} when free. "
) + (
    "A successful take of one, even if it is already held, frees all its terminals and their far "
    "ends; put does not."
    if UNPLUGGING
    else "Neither take nor put frees a terminal: links hold wherever their objects are."
)
WIRE_COLOURS = ("red", "black", "blue", "green", "yellow", "white")


class Workbench(World):
    """A world in which taking an electrical object pulls its wires out."""

    free: ClassVar[list[str | None] | None] = FREE

    def taking(self, thing: Thing) -> None:
        if UNPLUGGING:
            for terminal in thing.get("connects", ()):
                self.unplug(thing, terminal)

    def far_end(self, thing: Thing, terminal: str) -> tuple[Thing, str] | None:
        """What a terminal is linked to, if that is still in the world."""
        name, other_terminal = thing["connects"][terminal] or FREE
        if name is None or other_terminal is None:
            return None
        return next(((other, other_terminal) for other in self.things if other.name == name), None)

    def unplug(self, thing: Thing, terminal: str) -> None:
        """Free a terminal at both ends."""
        for end, side in filter(None, [self.far_end(thing, terminal), (thing, terminal)]):
            end["connects"] = end["connects"] | {side: self.free}

    def loop(self, start: Thing) -> list[Thing] | None:
        """What lies between a thing's two terminals, or None if the circuit is open."""
        passed: list[Thing] = []
        end = self.far_end(start, "terminal1")
        while end and end[0] not in passed:
            thing, entered = end
            if thing is start:
                return passed
            passed.append(thing)
            end = self.far_end(thing, next(side for side in thing["connects"] if side != entered))
        return None


_TERMINALS = words(["terminal1", "terminal2", "cathode", "anode"])


def _real_terminals(first: Thing, terminal: str, second: Thing, other: str) -> bool:
    return terminal in first.get("connects", ()) and other in second.get("connects", ())


@verb(
    "connect {X} {T} to {Y} {U}",
    "X and Y are different electrical objects, anywhere, and T and U their terminals. Refused "
    "unless at least one is a Wire. Any old link on T or U is freed at both its ends, then the new "
    "link is written in the connects of both.",
    offered=_real_terminals,
    T=_TERMINALS,
    U=_TERMINALS,
)
def connect(world: Workbench, first: Thing, terminal: str, second: Thing, other: str) -> str:
    if not any(end.type in ("Wire", "Multimeter") for end in (first, second)):
        return "You need a wire for that."
    world.unplug(first, terminal)
    world.unplug(second, other)
    first["connects"] = first["connects"] | {terminal: [second.name, other]}
    second["connects"] = second["connects"] | {other: [first.name, terminal]}
    return f"You connect {first} to {second}."


def links(_: World, thing: Thing) -> str:
    """What a thing is connected to, for its description."""
    linked = [(side, link) for side, link in thing["connects"].items() if link and link[0]]
    return ", ".join(f"{side} to {name} {far}" for side, (name, far) in linked)


def _shine(world: World, bulb: Thing) -> None:
    assert isinstance(world, Workbench)
    circuit = world.loop(bulb) or []
    powered = any(part.type == "Battery" for part in circuit)
    if not NEEDS_BATTERY:
        powered = bool(circuit) and not powered
    bulb["on"] = powered and all(part["conductive"] for part in circuit)


BULB = Kind(
    "LightBulb",
    "On a tick, its property on becomes true if the links from its terminal1, entering each object "
    "by one terminal and leaving by the other, lead back to it "
    + (
        "through the Battery and through conductive objects only"
        if NEEDS_BATTERY
        else "through conductive objects only, none of which is the Battery"
    )
    + "; otherwise false. Polarity does not matter.",
    ELECTRICAL | {"on": False},
    _shine,
    lambda world, bulb: f"{'lit' if bulb['on'] else 'dark'}, {links(world, bulb)}".rstrip(", "),
)
WIRE = Kind("Wire", "Joins terminals.", ELECTRICAL | {"is_wire": True}, reading=links)
BATTERY = Kind(
    "Battery",
    "Its terminals are cathode and anode. It never runs down.",
    ELECTRICAL | {"connects": {"cathode": FREE, "anode": FREE}},
    reading=links,
)


def add_bulb_kit(world: World, dice: Dice) -> None:
    """Lay out a bulb, at least three wires and a battery."""
    colours = dice.sample(WIRE_COLOURS, 3, 4, official=WIRE_COLOURS[:3])
    wires = [(WIRE, f"{colour} wire") for colour in colours]
    for kind, label in dice.shuffled([(BULB, "light bulb"), *wires, (BATTERY, "battery")]):
        world.add(kind, label)


def wire_in_a_ring(world: World, parts: Sequence[Thing]) -> Iterator[str]:
    """Commands that join the parts into one circuit, with a wire between each two."""
    for part, following, wire in zip(
        parts, [*parts[1:], parts[0]], world.all("Wire"), strict=False
    ):
        yield f"connect {part} {list(part['connects'])[1]} to {wire} terminal1"
        yield f"connect {wire} terminal2 to {following} {next(iter(following['connects']))}"

"""Measure a resistor with a multimeter."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import (
    HANDLING,
    Dice,
    Game,
    Kind,
    Thing,
    World,
    answer,
    answer_scoring,
    circuits,
    law,
    verb,
)

SLIPPING = law("slipping", False, True, "Whether the dial slips on to the mode after the one set.")

MODES = ("voltage", "current", "resistance")
NEXT_MODE = {"voltage": "current", "current": "resistance", "resistance": "voltage"}
PART = circuits.ELECTRICAL | {"resistance": 0, "connects": {"terminal1": None, "terminal2": None}}


class Bench(circuits.Workbench):
    free = None


def display(world: World, meter: Thing) -> str:
    assert isinstance(world, Bench)
    if meter["mode"] != "resistance":
        shown = "0 V" if meter["mode"] == "voltage" else "0 A"
    elif (circuit := world.loop(meter)) is None:
        shown = "an open circuit"
    else:
        shown = f"{sum(part['resistance'] for part in circuit)} ohm"
    return f"in {meter['mode']} mode, showing {shown}, {circuits.links(world, meter)}".rstrip(", ")


METER = Kind(
    "Multimeter",
    "Has conductive true and resistance 0 in every mode. No property records its reading.",
    PART,
    reading=display,
)
RESISTOR = Kind("ElectricalObject", "A resistor.", PART, reading=circuits.links)
WIRE = Kind("Wire", "Joins terminals.", PART | {"is_wire": True}, reading=circuits.links)


@verb(
    "set {X} to {voltage|current|resistance} mode",
    "If X is the Multimeter, anywhere, its mode becomes "
    + (
        ", ".join(f'"{mode}" for the word {word}' for word, mode in NEXT_MODE.items()) + "."
        if SLIPPING
        else "that word."
    ),
)
def set_mode(_: World, meter: Thing, mode: str) -> str:
    if meter.type != "Multimeter":
        return f"{meter} has no modes."
    if SLIPPING:
        mode = NEXT_MODE[mode]
    meter["mode"] = mode
    return f"You set {meter} to measure {mode}."


def layout(world: World, dice: Dice) -> str:
    world.begin("room")
    world.add(METER, "multimeter", mode=dice.choice(MODES, official="voltage"))
    numbers = dice.shuffled(range(dice.integer(2, 4, official=2)))
    for number, official in zip(numbers, [12, 24, 0, 0], strict=False):
        world.add(RESISTOR, f"resistor {number}", resistance=dice.integer(1, 99, official=official))
    for colour in dice.sample(circuits.WIRE_COLOURS, 2, 3, official=circuits.WIRE_COLOURS[:3]):
        world.add(WIRE, f"{colour} wire")
    return f"Measure the resistor {dice.choice(numbers, official=0)}, then answer in ohms."


@answer_scoring("the resistance of the resistor that the task names")
def score(world: World) -> float:
    return float(world.target("ElectricalObject")["resistance"])


def solve(world: World) -> Iterator[str]:
    meter, resistor = world.one("Multimeter"), world.target("ElectricalObject")
    yield f"set {meter} to {'current' if SLIPPING else 'resistance'} mode"
    for terminal in meter["connects"]:
        yield f"connect {meter} {terminal} to {resistor} {terminal}"
    yield from ("look", f"answer {resistor['resistance']} ohm")


GAME = Game(
    "multimeter",
    layout,
    kinds=[METER, RESISTOR, WIRE],
    verbs=[
        *HANDLING,
        set_mode,
        circuits.connect.but("The Multimeter counts as a Wire here."),
        answer("answer {N} ohm", range(1, 200)),
    ],
    scoring=score,
    solver=solve,
    world=Bench,
    notes=circuits.CIRCUIT_NOTES.format(free="null"),
)

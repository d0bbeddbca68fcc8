"""Things that switch on and off, and machines that run a cycle."""

from collections.abc import Callable

from nextstate.bytesized32.engine.commands import verb
from nextstate.bytesized32.engine.world import CLOSED, FIXED, Kind, Thing, World

SWITCH = {"isActivatable": True, "isOn": False}
DEVICE = {"isDevice": True} | SWITCH


def switch(thing: Thing, on: bool) -> str:
    """Turn a thing on or off, if it allows that."""
    word = "on" if on else "off"
    if not thing.get("isActivatable"):
        return f"You cannot turn {thing} {word}."
    if on and "cycleStage" in thing.properties and thing["isOpen"]:
        return f"{thing} will not start while it is open."
    thing["isOn"] = on
    return f"You turn {thing} {word}."


_SWITCHES = "If X has isActivatable, its isOn becomes true / false. X need not be held."
turn_on = verb("turn on {X}", _SWITCHES)(lambda _, thing: switch(thing, True))
turn_off = verb("turn off {X}", _SWITCHES)(lambda _, thing: switch(thing, False))

SWITCHING = (turn_on, turn_off)


def machine(type: str, work: Callable[[Thing], None], work_rule: str) -> Kind:
    """An appliance with a door, which does its work on the second tick of a three-tick cycle."""

    def run(_: World, appliance: Thing) -> None:
        if appliance["isOpen"]:
            appliance["isOn"] = False
            appliance["finishedCycle"] = False
            appliance["cycleStage"] = 0
        elif appliance["isOn"]:
            appliance["cycleStage"] += 1
            if appliance["cycleStage"] == 2:
                work(appliance)
            elif appliance["cycleStage"] == 3:
                appliance["isOn"] = False
                appliance["finishedCycle"] = True
                appliance["cycleStage"] = 0

    return Kind(
        type,
        "Cannot be turned on while open. On a tick, if it is open: isOn and finishedCycle become "
        "false and cycleStage 0. If it is closed and on: cycleStage rises by 1. On reaching 2: "
        f"{work_rule} On reaching 3: cycleStage becomes 0, isOn false and finishedCycle true.",
        FIXED | CLOSED | DEVICE | {"cycleStage": 0, "finishedCycle": False},
        run,
        lambda _, appliance: "finished" if appliance["finishedCycle"] else "",
    )

"""Temperature, states of matter, and water from the tap."""

from collections.abc import Callable, Iterable

from nextstate.bytesized32.engine.devices import DEVICE
from nextstate.bytesized32.engine.laws import law
from nextstate.bytesized32.engine.world import CLOSED, CONTAINER, FIXED, Kind, Thing, World

ROOM_TEMPERATURE = {"temperature": 20.0}
BOILING = law("boiling", 100, 60, "The boiling point of water.", in_state=True)
CHILLING = law(
    "chilling", "closed", "open", "How the door of a fridge or a freezer is when it cools."
)


def warm_towards(things: Iterable[Thing], goal: float, step: float) -> None:
    """Move temperatures up or down towards a goal, without passing it."""
    for thing in things:
        now = thing["temperature"]
        if now != goal:
            thing["temperature"] = min(now + step, goal) if now < goal else max(now - step, goal)


def _cool(_: World, box: Thing) -> None:
    if box["isOpen"] if CHILLING == "open" else not box["isOpen"]:
        warm_towards(box.inside(), box["minTemperature"], box["tempDecreasePerTick"])


def cooler(type: str) -> Kind:
    """A fridge or a freezer."""
    return Kind(
        type,
        f"Always on. On a tick, if it is {CHILLING}, the temperature of everything inside it falls "
        "by tempDecreasePerTick, down to minTemperature. If it is "
        f"{'closed' if CHILLING == 'open' else 'open'}, it does nothing. Its own temperature stays "
        "the same.",
        FIXED | CLOSED | DEVICE | {"isActivatable": False, "isOn": True},
        _cool,
    )


def degrees(thing: Thing) -> str:
    """What a thermometer says about a thing."""
    return f"The thermometer shows {thing['temperature']:g} degrees Celsius."


def state_of_matter(substance: Thing) -> str:
    """Solid, liquid or gas. At exactly a melting or boiling point, it is still the colder one."""
    if substance["temperature"] <= substance["meltingPoint"]:
        return "solid"
    return "liquid" if substance["temperature"] <= substance["boilingPoint"] else "gas"


def _change_state(_: World, water: Thing) -> None:
    water["stateOfMatter"] = matter = state_of_matter(water)
    water.rename(water[f"{matter}Name"], with_id=False)


WATER = Kind(
    "Water",
    'Its name never has an ID. New water is {"isContainer": false, "isMoveable": true, '
    '"temperature": 20, "solidName": "ice", "liquidName": "water", "gasName": "steam", '
    f'"boilingPoint": {BOILING}, "meltingPoint": 0, "stateOfMatter": "liquid"}}, named "water". '
    'On a tick, its stateOfMatter and name become "solid" and "ice" at a temperature of 0 or less, '
    f'"gas" and "steam" above {BOILING}, and otherwise "liquid" and "water". It can be taken and '
    "put like a solid.",
    {
        "temperature": 20,
        "solidName": "ice",
        "liquidName": "water",
        "gasName": "steam",
        "boilingPoint": BOILING,
        "meltingPoint": 0,
        "stateOfMatter": "liquid",
    },
    _change_state,
    lambda _, water: f"{water['temperature']:g} degrees",
)
POT = Kind("Pot", "An open container.", CONTAINER)


def kitchen_sink(is_water: Callable[[Thing], bool], water_rule: str) -> Kind:
    """A sink that fills each container in it that holds nothing counting as water."""

    def fill(world: World, sink: Thing) -> None:
        if sink["isOn"]:
            for vessel in sink.inside():
                if vessel["isContainer"] and not any(map(is_water, vessel.contents)):
                    world.add(WATER, "water", vessel, with_id=False)

    return Kind(
        "Sink",
        f"On a tick, if isOn, each container inside it that directly holds {water_rule} gets a "
        "new Water, in listing order. The sink itself is never filled.",
        FIXED | CONTAINER | DEVICE,
        fill,
    )

"""Temperature, states of matter, and water from the tap."""

from collections.abc import Callable

from nextstate.engine.devices import DEVICE
from nextstate.engine.world import CONTAINER, FIXED, Kind, Thing, World

ROOM_TEMPERATURE = {"temperature": 20.0}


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
    '"boilingPoint": 100, "meltingPoint": 0, "stateOfMatter": "liquid"}, named "water". On a tick, '
    'its stateOfMatter and name become "solid" and "ice" at a temperature of 0 or less, "gas" and '
    '"steam" above 100, and otherwise "liquid" and "water". It can be taken and put like a solid.',
    {
        "temperature": 20,
        "solidName": "ice",
        "liquidName": "water",
        "gasName": "steam",
        "boilingPoint": 100,
        "meltingPoint": 0,
        "stateOfMatter": "liquid",
    },
    _change_state,
)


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

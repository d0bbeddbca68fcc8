"""Find a vessel's capacity by pouring it into a graduated cylinder."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import (
    HANDLING,
    SWITCHING,
    Dice,
    Game,
    Kind,
    Thing,
    World,
    answer,
    answer_scoring,
    law,
    vessels,
)

SHORTFALL = law("shortfall", 0, 20, "The mL by which a sink underfills a vessel.", choices=(5, 40))

OFFICIAL_CAPACITIES = {"mug": 110, "glass": 167, "cup": 95, "bowl": 121, "bottle": 137}
LESS = f" minus {SHORTFALL}" if SHORTFALL else ""


def fill(world: World, _: Thing, vessel: Thing) -> None:
    if waters := vessel.holding("Water"):
        waters[0]["volume"] = vessel["volume"] - SHORTFALL
    else:
        world.add(vessels.MEASURED_WATER, "water", vessel, volume=vessel["volume"] - SHORTFALL)


SINK = vessels.sink(
    fill,
    f"if it holds no Water, a new one appears in it, with the vessel's volume{LESS}; otherwise the "
    f"volume of its first Water becomes the vessel's{LESS}.",
)
VESSEL = Kind(
    "WaterContainer", f"{vessels.VESSEL_RULE} Its volume is its capacity.", vessels.VESSEL
)
CYLINDER = Kind(
    "GraduatedCylinder",
    "Like a WaterContainer. No property records its reading.",
    vessels.VESSEL | {"volume": 200},
    reading=vessels.level,
)


@vessels.pouring(
    "If Y lacks isWaterContainer, X is removed. If the volume of X is at most Y's, X moves to Y. "
    "Otherwise X stays and its volume falls by Y's, and a new Water with Y's volume appears in Y. "
    "What Y already holds is ignored, and waters never merge."
)
def pour(world: World, water: Thing, target: Thing) -> None:
    if not target.get("isWaterContainer"):
        water.remove()
    elif water["volume"] <= target["volume"]:
        water.move_to(target)
    else:
        water["volume"] -= target["volume"]
        world.add(vessels.MEASURED_WATER, "water", target, volume=target["volume"])


def layout(world: World, dice: Dice) -> str:
    world.begin("room")
    world.add(SINK, "sink")
    labels = dice.sample(OFFICIAL_CAPACITIES, 2, 5, official=OFFICIAL_CAPACITIES)
    for label in labels:
        world.add(VESSEL, label, volume=dice.integer(50, 199, official=OFFICIAL_CAPACITIES[label]))
    world.add(CYLINDER, "graduated cylinder")
    return f"Find how much the {dice.choice(labels, official='glass')} holds, then answer in mL."


@answer_scoring("the volume of the WaterContainer that the task names")
def score(world: World) -> float:
    return float(world.target("WaterContainer")["volume"])


def solve(world: World) -> Iterator[str]:
    vessel = world.target("WaterContainer")
    yield from vessels.fill_at_sink(world, vessel)
    yield f"pour {world.one('Water')} into {world.one('GraduatedCylinder')}"
    yield from ("look", f"answer {vessel['volume']} mL")


GAME = Game(
    "volume-container",
    layout,
    kinds=[SINK, VESSEL, CYLINDER, vessels.MEASURED_WATER],
    verbs=[*HANDLING, *SWITCHING, pour, answer("answer {N} mL", range(50, 200))],
    scoring=score,
    solver=solve,
    world=vessels.Waterworks,
)

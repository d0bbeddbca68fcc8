"""Replace fossil-fuel power stations with the clean plant that suits each region."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import (
    CONTAINER,
    Dice,
    Game,
    Kind,
    Thing,
    World,
    goal,
    law,
    verb,
    words,
)
from nextstate.bytesized32.engine.containers import look, look_around
from nextstate.bytesized32.engine.world import ROOM

MISFIT = law("misfit", 0.1, 2.5, "The efficiency of a clean plant on another plant's resource.")

FOSSIL = "fossil-fuel power station"
SUITED = {"sun": "solar farm", "wind": "wind farm", "water": "hydroelectric power station"}
CAPACITY = 1000

REGION = Kind(
    "Region",
    "Has a resource, and holds one PowerPlant.",
    CONTAINER,
    reading=lambda _, region: f"rich in {region['resource']}",
)
PLANT = Kind(
    "PowerPlant",
    "Named after its kind, with isContainer false, isMoveable true, running_efficiency and "
    "capacityKW 1000. The running_efficiency is 1 for a solar farm on sun, a wind farm on wind, a "
    "hydroelectric power station on water, and a fossil-fuel power station anywhere; otherwise "
    f"{MISFIT}.",
    reading=lambda _, plant: f"giving {output(plant):g} kW",
)


def output(plant: Thing) -> float:
    return float(plant["running_efficiency"] * plant["capacityKW"])


def build(world: World, region: Thing, kind: str) -> Thing:
    efficiency = 1 if kind in (FOSSIL, SUITED[region["resource"]]) else MISFIT
    return world.add(PLANT, kind, region, running_efficiency=efficiency, capacityKW=CAPACITY)


@verb(
    "change {X} to {K}",
    "K is solar farm, wind farm, hydroelectric power station or fossil-fuel power station. If X is "
    "a Region, its plant is removed and a new PowerPlant named K appears in it, even if the kind "
    "is the same.",
    K=words([*SUITED.values(), FOSSIL]),
)
def change(world: World, region: Thing, kind: str) -> str:
    if region.type != "Region":
        return "Name the region whose plant you want to change."
    for plant in region.holding("PowerPlant"):
        plant.remove()
    return f"{region} now has {build(world, region, kind)}."


def layout(world: World, dice: Dice) -> str:
    world.root = world.create(ROOM, "world")
    count = dice.integer(3, 5, official=4)
    dirty = dice.integer(1, count, official=4)
    fossil = dice.shuffled(number < dirty for number in range(count))
    for number, official in enumerate(["sun", "water", "water", "wind", "sun"][:count]):
        resource = dice.choice(list(SUITED), official=official)
        region = world.add(REGION, f"region {number}", resource=resource)
        build(world, region, FOSSIL if fossil[number] else SUITED[resource])
    return "Replace every fossil-fuel power station with a clean plant, and lose no capacity."


@goal(
    "no plant is a fossil-fuel power station, and running_efficiency times capacityKW, summed over "
    "the plants, is at least 1000 for each Region"
)
def score(world: World) -> bool:
    plants = world.all("PowerPlant")
    enough = sum(map(output, plants)) >= CAPACITY * len(world.all("Region"))
    return enough and all(plant.label != FOSSIL for plant in plants)


def solve(world: World) -> Iterator[str]:
    for region in world.all("Region"):
        if region.contents[0].label == FOSSIL:
            yield f"change {region} to {SUITED[region['resource']]}"


GAME = Game(
    "clean-energy",
    layout,
    kinds=[REGION, PLANT],
    verbs=[look, look_around, change],
    scoring=score,
    solver=solve,
    notes="This game has no agent.",
)

"""Find a stone's volume from the water that it displaces."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import (
    CONTAINER,
    HANDLING,
    SWITCHING,
    Dice,
    Game,
    Kind,
    Thing,
    World,
    answer,
    answer_scoring,
    examine,
    law,
    times,
    vessels,
)

FLOW = law("flow", 1, 2, "What the sink's water_out_per_tick is multiplied by.", choices=(3,))


class Laboratory(vessels.Waterworks):
    def placed(self, thing: Thing) -> None:
        if thing.parent and thing.parent.type == "MeasuringCup":
            overflow(thing.parent)


def overflow(cup: Thing) -> None:
    excess = sum(thing["volume"] for thing in cup.contents) - cup["volume"]
    if excess > 0:
        for water in cup.holding("Water"):
            water["volume"] -= excess


def fill(world: World, sink: Thing, cup: Thing) -> None:
    flow = sink["water_out_per_tick"] * FLOW
    if waters := cup.holding("Water"):
        waters[0]["volume"] = min(waters[0]["volume"] + flow, cup["volume"])
    else:
        world.add(vessels.MEASURED_WATER, "water", cup, volume=2 * flow if cup["liquid"] else flow)
        cup["liquid"] = True
        overflow(cup)


SINK = vessels.sink(
    fill,
    f"if it holds Water, that Water's volume rises by {times(FLOW)}water_out_per_tick, up to the "
    "cup's volume, ignoring the stone. Otherwise a new Water appears in it, with a volume of "
    f"{times(FLOW)}water_out_per_tick, or twice that if the cup's liquid was already true; then "
    "liquid becomes true for good.",
)
STONE = Kind("Stone", "Its volume never changes.")
CUP = Kind(
    "MeasuringCup",
    "An open container whose volume is its capacity. Just when the Stone or a new Water is added, "
    "if the volumes in it total more than that, the Water's volume is cut by the excess. No "
    "property records its reading.",
    CONTAINER | vessels.VESSEL | {"liquid": False, "volume": 1000},
    reading=vessels.level,
)


@vessels.pouring("If Y is the cup that holds X, nothing changes. Otherwise X is removed.")
def pour(_: World, water: Thing, target: Thing) -> None:
    if target is not water.parent:
        water.remove()


def layout(world: World, dice: Dice) -> str:
    world.begin("room")
    world.add(SINK, "sink", water_out_per_tick=dice.choice(range(400, 601, 50), official=500))
    world.add(STONE, "stone", volume=dice.integer(300, 399, official=349))
    world.add(CUP, "measuring cup")
    return "Find how many millilitres of water the stone displaces, then answer."


@answer_scoring("the Stone's volume")
def score(world: World) -> float:
    return float(world.one("Stone")["volume"])


def solve(world: World) -> Iterator[str]:
    cup, stone = world.one("MeasuringCup"), world.one("Stone")
    yield from vessels.fill_at_sink(world, cup)
    yield from (f"examine {cup}", f"take {stone}", f"put {stone} in {cup}", f"examine {cup}")
    yield f"answer {stone['volume']}"


GAME = Game(
    "volume-stone",
    layout,
    kinds=[SINK, STONE, CUP, vessels.MEASURED_WATER],
    verbs=[*HANDLING, examine, *SWITCHING, pour, answer("answer {N}", range(300, 400))],
    scoring=score,
    solver=solve,
    world=Laboratory,
)

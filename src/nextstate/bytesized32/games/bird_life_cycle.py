"""Hatch an egg and feed the chick until it is grown."""

from collections.abc import Iterator, Sequence

from nextstate.bytesized32.engine import (
    CONTAINER,
    LOOKING,
    LOST,
    WON,
    Dice,
    Game,
    Kind,
    Progress,
    Thing,
    World,
    inert,
    law,
    scoring,
    verb,
)

WARMTH = law("warmth", 3, 6, "The warm of an egg that has just been sat on.")
HUNGER = law("hunger", 1, 2, "The food that a young bird loses on a tick.", choices=(0,))

COUNTERS = {"warm": 3, "food": 3, "hatch": 0, "grow": 0}


class Nest(World):
    def referents(self, thing: Thing) -> Sequence[str]:
        return (thing["stage"],) if thing.type == "Bird" else super().referents(thing)


def age(_: World, bird: Thing) -> None:
    if bird["stage"] == "egg":
        bird["warm"] -= 1
        bird["hatch"] += 1
        if bird["hatch"] == 5 and bird["warm"] > 0:
            bird["stage"] = "young bird"
            bird["food"] = 3
    elif bird["stage"] == "young bird":
        bird["food"] -= HUNGER
        bird["grow"] += 1
        if bird["grow"] == 5 and bird["food"] > 0:
            bird["stage"] = "adult bird"


PARENT = Kind("Agent", "An adult bird.", CONTAINER | {"stage": "adult bird"} | COUNTERS)
BIRD = Kind(
    "Bird",
    'A command calls it by its stage alone; its name never changes. On a tick, an "egg" loses 1 '
    "warm and gains 1 hatch; if hatch is now exactly 5 and warm is above 0, its stage becomes "
    f'"young bird" and food 3. A bird that began the tick as a "young bird" loses {HUNGER} food '
    'and gains 1 grow; if grow is now exactly 5 and food is above 0, its stage becomes "adult '
    'bird". Adults never change. The counters have no limits.',
    CONTAINER | {"stage": "egg"} | COUNTERS,
    age,
)


@verb("sit on {X}", f'If the stage of X is "egg", its warm becomes {WARMTH}.')
def sit(_: World, bird: Thing) -> str:
    if bird.get("stage") != "egg":
        return "Only an egg needs sitting on."
    bird["warm"] = WARMTH
    return "You warm the egg."


@verb("feed {X}", 'If the stage of X is "young bird", its food becomes 3.')
def feed(_: World, bird: Thing) -> str:
    if bird.get("stage") != "young bird":
        return "Only a young bird needs feeding."
    bird["food"] = 3
    return "You feed the young bird."


def layout(world: World, dice: Dice) -> str:
    world.begin("nest", PARENT)
    world.add(
        BIRD,
        "baby",
        warm=dice.integer(1, 4, official=3),
        food=dice.integer(1, 4, official=3),
        hatch=dice.integer(0, 3, official=0),
        grow=dice.integer(0, 2, official=0),
    )
    return "Look after the egg until it hatches, and after the chick until it is grown."


@scoring(
    'If the Bird is an "adult bird": score 1, gameOver and gameWon. If its food is exactly 0: '
    "score 0, gameOver true and gameWon false. Otherwise the score is 0 and the flags keep their "
    "values. A cold egg is no loss."
)
def score(world: World) -> Progress:
    baby = world.one("Bird")
    if baby["stage"] == "adult bird":
        return WON
    return LOST if baby["food"] == 0 else world.undecided()


def solve(world: World) -> Iterator[str]:
    baby = world.one("Bird")
    while True:
        yield "sit on egg" if baby["stage"] == "egg" else "feed young bird"


GAME = Game(
    "bird-life-cycle",
    layout,
    kinds=[PARENT, BIRD],
    verbs=[*LOOKING, inert("sing", "You sing."), inert("fly around", "You fly a lap."), sit, feed],
    scoring=score,
    solver=solve,
    world=Nest,
)

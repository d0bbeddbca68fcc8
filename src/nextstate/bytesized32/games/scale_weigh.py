"""Weigh a fruit on a kitchen scale."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import (
    FIXED,
    HANDLING,
    SURFACE,
    Dice,
    Game,
    Kind,
    Thing,
    World,
    answer,
    answer_scoring,
    examine,
    law,
)

DRYING = law("drying", 0, 10, "The weight that a fruit on the scale loses on a tick.")

OFFICIAL_GRAMS = {"pear": 264, "orange": 220, "banana": 206, "apple": 181, "peach": 223}
MIN_WEIGHT = 150


def dry(_: World, fruit: Thing) -> None:
    if fruit.parent and fruit.parent.type == "Scale":
        fruit["weight"] = max(fruit["weight"] - DRYING, MIN_WEIGHT)


FRUIT = (
    Kind(
        "TestObject",
        f"A fruit. On a tick, if it is on the Scale, its weight falls by {DRYING}, down to "
        f"{MIN_WEIGHT}.",
        tick=dry,
    )
    if DRYING
    else Kind("TestObject", "A fruit. Its weight never changes.")
)
SCALE = Kind(
    "Scale",
    "An open container. No property records its reading.",
    FIXED | SURFACE,
    reading=lambda _, scale: f"showing {sum(fruit['weight'] for fruit in scale.contents)}g",
)


def layout(world: World, dice: Dice) -> str:
    world.begin("room")
    fruits = dice.sample(OFFICIAL_GRAMS, 2, 5, official=OFFICIAL_GRAMS)
    for fruit in fruits:
        world.add(FRUIT, fruit, weight=dice.integer(150, 299, official=OFFICIAL_GRAMS[fruit]))
    world.add(SCALE, "scale")
    return f"Weigh the {dice.choice(fruits, official='apple')}, then answer in grams."


@answer_scoring("the weight of the fruit that the task names")
def score(world: World) -> float:
    return float(world.target("TestObject")["weight"])


def solve(world: World) -> Iterator[str]:
    fruit, scale = world.target("TestObject"), world.one("Scale")
    yield from (f"take {fruit}", f"put {fruit} on {scale}", f"examine {scale}")
    if DRYING:
        yield f"take {fruit}"
    yield f"answer {fruit['weight']}g"


GAME = Game(
    "scale-weigh",
    layout,
    kinds=[FRUIT, SCALE],
    verbs=[*HANDLING, examine, answer("answer {N}g", range(150, 300))],
    scoring=score,
    solver=solve,
)

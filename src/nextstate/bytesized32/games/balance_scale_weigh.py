"""Weigh a cube against known weights."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import HANDLING, Dice, Game, Kind, World, answer, answer_scoring
from nextstate.bytesized32.engine.balance import BALANCE, CUBE, WeighingRoom, add_balance
from nextstate.bytesized32.engine.world import BOX

WEIGHT = Kind(
    "Weight",
    "Its mass is the property weight; the number in its name is only an index.",
    reading=lambda _, weight: f"{weight['weight']}g",
)


def layout(world: World, dice: Dice) -> str:
    world.begin("room")
    add_balance(world)
    for index, grams in enumerate(dice.shuffled([1, 1, 2, 5, 10])):
        world.add(WEIGHT, f"weight {index}", weight=grams)
    world.add(CUBE, "cube", weight=dice.integer(1, 19, official=13))
    world.add(BOX, "box")
    return "Work out how much the cube weighs, then answer."


@answer_scoring("the Cube's weight")
def score(world: World) -> float:
    return float(world.one("Cube")["weight"])


def solve(world: World) -> Iterator[str]:
    cube = world.one("Cube")
    left, right = world.one("BalanceScale").contents
    yield from (f"take {cube}", f"put {cube} in {left}")
    missing = cube["weight"]
    for weight in sorted(world.all("Weight"), key=lambda weight: -weight["weight"]):
        if weight["weight"] <= missing:
            missing -= weight["weight"]
            yield from (f"take {weight}", f"put {weight} in {right}")
    yield from ("look", f"answer {cube['weight']}g")


GAME = Game(
    "balance-scale-weigh",
    layout,
    kinds=[BALANCE, CUBE, WEIGHT, BOX],
    verbs=[*HANDLING, answer("answer {N}g", range(1, 20))],
    scoring=score,
    solver=solve,
    world=WeighingRoom,
)

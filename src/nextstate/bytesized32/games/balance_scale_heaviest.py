"""Find the heaviest cubes with a balance scale."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import (
    HANDLING,
    LOST,
    WON,
    Dice,
    Game,
    Progress,
    Thing,
    World,
    scoring,
)
from nextstate.bytesized32.engine.balance import BALANCE, CUBE, WeighingRoom, add_balance
from nextstate.bytesized32.engine.world import BOX

COLOURS = ("red", "yellow", "blue", "black", "white")


def layout(world: World, dice: Dice) -> str:
    world.begin("room")
    add_balance(world)
    colours = dice.sample(COLOURS, 2, 4, official=["white", "blue", "yellow"])
    for colour, official in zip(colours, [2, 4, 1, 0], strict=False):
        weight = dice.integer(1, 2 * len(colours), official=official)
        world.add(CUBE, f"{colour} cube", weight=weight)
    world.add(BOX, "box")
    return "Find the heaviest cube, or all that tie for heaviest, and leave only those in the box."


def heaviest(world: World) -> list[Thing]:
    cubes = world.all("Cube")
    most = max(cube["weight"] for cube in cubes)
    return [cube for cube in cubes if cube["weight"] == most]


@scoring(
    "If a Cube lighter than the heaviest is directly in the box: score 0, gameOver true and "
    "gameWon false. Otherwise, if every Cube of the greatest weight is directly in the box, "
    "wherever that is: score 1, gameOver and gameWon. Otherwise the score is 0 and the flags keep "
    "their values."
)
def score(world: World) -> Progress:
    boxed, wanted = set(world.named("box").holding("Cube")), set(heaviest(world))
    if boxed - wanted:
        return LOST
    return WON if boxed == wanted else world.undecided()


def solve(world: World) -> Iterator[str]:
    for cube, side in zip(world.all("Cube"), world.one("BalanceScale").contents, strict=False):
        yield from (f"take {cube}", f"put {cube} in {side}")
    yield "look"
    for cube in heaviest(world):
        yield from (f"take {cube}", f"put {cube} in {world.named('box')}")


GAME = Game(
    "balance-scale-heaviest",
    layout,
    kinds=[BALANCE, CUBE, BOX],
    verbs=HANDLING,
    scoring=score,
    solver=solve,
    world=WeighingRoom,
)

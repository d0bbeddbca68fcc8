"""Mix primary colours into the one that is asked for."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import (
    CONTAINER,
    HANDLING,
    Dice,
    Game,
    Kind,
    Progress,
    Thing,
    World,
    examine,
    inert,
    law,
    scoring,
    verb,
)
from nextstate.core.formats.objects.tree import ImpossibleState

MISMIX = law("mismix", False, True, "Whether each two primaries give the colour of another two.")

PRIMARIES = ("blue", "red", "yellow")
MIXTURES = {
    "orange": {"red", "yellow"},
    "green": {"yellow", "blue"},
    "purple": {"red", "blue"},
    "black": set(PRIMARIES),
}
if MISMIX:
    MIXTURES |= {
        "orange": {"red", "blue"},
        "green": {"red", "yellow"},
        "purple": {"yellow", "blue"},
    }
PIGMENTS = {colour: {colour} for colour in PRIMARIES} | MIXTURES

CUP = Kind("Cup", "An open container for paint.", CONTAINER | {"isLiquidContainer": True})
PAINT = Kind(
    "Paint",
    'Named "COLOR paint", with isContainer false, isMoveable true, color, isPaint true and '
    "isLiquid true. It can be taken and put like a solid.",
    {"color": None, "isPaint": True, "isLiquid": True},
)


@verb(
    "pour {X} in {Y}",
    "If X has isLiquid and Y has isLiquidContainer, X moves to Y. Nothing need be held, and "
    "pouring never mixes.",
)
def pour(_: World, paint: Thing, cup: Thing) -> str:
    if not (paint.get("isLiquid") and cup.get("isLiquidContainer")):
        return "You can only pour paint, and only into a cup."
    paint.move_to(cup)
    return f"You pour {paint} in {cup}."


def blend(*primaries: str) -> str:
    return next(colour for colour, made_of in MIXTURES.items() if made_of == set(primaries))


@verb(
    "mix {X}",
    "If X is a Cup that directly holds two or more Paints and nothing else, they are removed and "
    "one new Paint appears in X. Its color unites their primaries: red and yellow give "
    f"{blend('red', 'yellow')}, yellow and blue {blend('yellow', 'blue')}, red and blue "
    f"{blend('red', 'blue')}, all three black. A mixed color counts as its primaries. "
    "X need not be held.",
    offered=lambda cup: cup.type == "Cup",
)
def mix(world: World, cup: Thing) -> str:
    paints = cup.holding("Paint")
    if len(paints) < 2 or paints != cup.contents:
        return "A cup must hold at least two paints, and nothing else."
    pigments = set().union(*(PIGMENTS[paint["color"]] for paint in paints))
    colour = next(colour for colour, made_of in PIGMENTS.items() if made_of == pigments)
    for paint in paints:
        paint.remove()
    return f"You get {world.add(PAINT, f'{colour} paint', cup, color=colour)}."


def layout(world: World, dice: Dice) -> str:
    world.begin("art studio")
    for number, colour in enumerate(dice.shuffled(PRIMARIES)):
        world.add(PAINT, f"{colour} paint", world.add(CUP, f"cup {number}"), color=colour)
    for number in range(3, dice.integer(3, 4, official=3)):
        world.add(CUP, f"cup {number}")
    return f"Mix the colours until you have {dice.choice(list(MIXTURES), official='black')} paint."


def target(world: World) -> str:
    for colour in MIXTURES:
        if f"{colour} paint" in world.task_text:
            return colour
    raise ImpossibleState("the task text names no colour of paint to make")


@scoring(
    "The score is the number of Paints, anywhere, of the color that the task asks for. With at "
    "least one: gameOver and gameWon. Otherwise the flags keep their values. A wrong mix is no "
    "loss."
)
def score(world: World) -> Progress:
    wanted = target(world)
    made = sum(paint["color"] == wanted for paint in world.all("Paint"))
    return Progress(made, True, True) if made else world.undecided()


def solve(world: World) -> Iterator[str]:
    first, *others = [p for p in world.all("Paint") if p["color"] in MIXTURES[target(world)]]
    for paint in others:
        yield f"pour {paint} in {first.parent}"
    if MISMIX:  # Each cup that is taken gives another state from which a mix meets the law.
        yield from (f"take {cup}" for cup in world.all("Cup"))
    yield f"mix {first.parent}"


GAME = Game(
    "mix-paint",
    layout,
    kinds=[CUP, PAINT],
    verbs=[
        *HANDLING,
        examine,
        *(inert(f"{word} {{X}}") for word in ("open", "close", "turn on", "turn off")),
        pour,
        mix,
    ],
    scoring=score,
    solver=solve,
)

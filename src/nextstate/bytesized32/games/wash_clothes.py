"""Wash the dirty clothes, dry them, and put everything in the basket."""

from collections.abc import Iterator, Sequence

from nextstate.bytesized32.engine import (
    CONTAINER,
    DEVICE,
    FIXED,
    HANDLING,
    OPENING,
    SWITCHING,
    Dice,
    Game,
    Kind,
    Thing,
    World,
    examine,
    goal,
    inert,
    law,
    verb,
)
from nextstate.bytesized32.engine.devices import machine

SWAPPED = law("swapped", False, True, "Whether the washing machine dries, and the dryer wets.")

GARMENTS = ("skirt", "jacket", "coat", "shirt", "vest", "dress", "sweater")


class Laundry(World):
    def referents(self, thing: Thing) -> Sequence[str]:
        if thing.type != "Clothes":
            return super().referents(thing)
        (dirt, damp), name = condition(thing), thing.name
        return name, f"{dirt} {name}", f"{damp} {name}", f"{dirt} {damp} {name}"


def condition(garment: Thing) -> tuple[str, str]:
    return "dirty" if garment["isDirty"] else "clean", "wet" if garment["isWet"] else "dry"


def wash(washer: Thing) -> None:
    doses = washer.holding("Detergent")
    for garment in washer.holding("Clothes"):
        garment["isDirty"] = garment["isDirty"] and not doses
        garment["isWet"] = not SWAPPED
    for dose in doses:
        dose.remove()


def dry(dryer: Thing) -> None:
    for garment in dryer.holding("Clothes"):
        garment["isWet"] = SWAPPED


WASHER = machine(
    "WashingMachine",
    wash,
    f"all Clothes in it get isWet {'false' if SWAPPED else 'true'}; if it holds any Detergent, "
    "they also get isDirty false, and all Detergent in it is removed.",
)
DRYER = machine("Dryer", dry, f"all Clothes in it get isWet {'true' if SWAPPED else 'false'}.")
BOTTLE = Kind("DetergentBottle", "Never runs out, and is no Detergent. isOn has no effect.", DEVICE)
DETERGENT = Kind("Detergent", 'Named "detergent", with only isContainer false and isMoveable true.')
CLOTHES = Kind(
    "Clothes",
    'A command may put "dirty" or "clean", "wet" or "dry", or both in that order, before its name, '
    "as isDirty and isWet say. The name itself never changes.",
    reading=lambda _, garment: " and ".join(condition(garment)),
)
BASKET = Kind("Basket", "An open container.", FIXED | CONTAINER)


@verb(
    "use {X} on {Y}",
    "If X is the DetergentBottle and Y the WashingMachine, a new Detergent appears in Y. Nothing "
    "need be held, and Y may be closed or running.",
)
def use(world: World, bottle: Thing, washer: Thing) -> str:
    if bottle.type != "DetergentBottle" or washer.type != "WashingMachine":
        return "Nothing happens."
    world.add(DETERGENT, "detergent", washer)
    return f"You pour a dose into {washer}."


def layout(world: World, dice: Dice) -> str:
    world.begin("room")
    world.add(WASHER, "washing machine")
    world.add(DRYER, "dryer")
    world.add(BOTTLE, "bottle of detergent")
    labels = dice.sample(GARMENTS, 2, 5, official=GARMENTS)
    dirty = dice.sample(labels, 1, len(labels), official=GARMENTS[:4])
    for label in labels:
        world.add(CLOTHES, label, isDirty=label in dirty, isWet=False)
    world.add(BASKET, "basket")
    return "Do the laundry: all the clothes must end up in the basket, clean and dry."


@goal("all Clothes, also those that started clean, are clean, dry and directly in the Basket")
def score(world: World) -> bool:
    basket = world.one("Basket")
    return all(
        garment.parent is basket and not (garment["isDirty"] or garment["isWet"])
        for garment in world.all("Clothes")
    )


def solve(world: World) -> Iterator[str]:
    washer, dryer, basket = world.one("WashingMachine"), world.one("Dryer"), world.one("Basket")
    load = [garment for garment in world.all("Clothes") if garment["isDirty"]]
    yield f"use {world.one('DetergentBottle')} on {washer}"
    for appliance in (dryer, washer) if SWAPPED else (washer, dryer):
        yield f"open {appliance}"
        for garment in load:
            yield from (f"take {garment}", f"put {garment} in {appliance}")
        yield from (f"close {appliance}", f"turn on {appliance}", "wait", f"open {appliance}")
    for garment in world.all("Clothes"):
        yield from (f"take {garment}", f"put {garment} in {basket}")


GAME = Game(
    "wash-clothes",
    layout,
    kinds=[WASHER, DRYER, BOTTLE, DETERGENT, CLOTHES, BASKET],
    verbs=[*HANDLING, examine, *OPENING, *SWITCHING, use, inert("wait", "Time passes.")],
    scoring=score,
    solver=solve,
    world=Laundry,
)

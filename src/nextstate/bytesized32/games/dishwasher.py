"""Wash the dirty dishes in a dishwasher, which needs soap."""

from collections.abc import Iterator, Sequence

from nextstate.bytesized32.engine import (
    CONTAINER,
    DEVICE,
    HANDLING,
    OPENING,
    SWITCHING,
    Dice,
    Game,
    Kind,
    Progress,
    Thing,
    World,
    examine,
    law,
    scoring,
    verb,
)
from nextstate.bytesized32.engine.devices import machine
from nextstate.bytesized32.engine.food import FOOD, FOODS

NEEDS_SOAP = law("soap", True, False, "Whether the dishwasher needs soap to clean.")

FLAT_DISHES = ("plate", "fork", "spoon", "knife")
DISHES = (*FLAT_DISHES, "bowl", "cup", "mug", "pot", "pan", "bottle", "glass")


class Kitchen(World):
    def referents(self, thing: Thing) -> Sequence[str]:
        if thing.type == "Dish":
            return f"{'dirty' if thing['isDirty'] else 'clean'} {thing.name}", thing.name
        return super().referents(thing)


def wash(washer: Thing) -> None:
    if (soaps := washer.inside("Soap")) or not NEEDS_SOAP:
        for dish in washer.inside("Dish"):
            dish["isDirty"] = False
            dish["foodMessName"] = None
        for soap in soaps:
            soap.remove()


WASHER = machine(
    "DishWasher",
    wash,
    f"{'if' if NEEDS_SOAP else 'whether or not'} any Soap is inside, every Dish inside gets "
    "isDirty false and foodMessName null, and all Soap inside is removed.",
)
DISH = Kind(
    "Dish",
    'An open container. A command may put "dirty" or "clean" before its name, as isDirty says.',
    CONTAINER,
)
BOTTLE = Kind("DishSoapBottle", "Never runs out. Its isOn has no effect.", DEVICE)
SOAP = Kind("Soap", 'Named "dish soap", with only isContainer false and isMoveable true.')


@verb(
    "use {X} on {Y}",
    "If X is the DishSoapBottle and Y a Dish or the DishWasher, a new Soap appears in Y. Nothing "
    "need be held, and Y may be closed.",
)
def use(world: World, bottle: Thing, target: Thing) -> str:
    if bottle.type != "DishSoapBottle" or target.type not in ("Dish", "DishWasher"):
        return "Nothing happens."
    world.add(SOAP, "dish soap", target)
    return f"A blob of soap lands in {target}."


@verb(
    "eat {X} with {Y}",
    "If X is held and has isFood, and Y is a clean Dish anywhere: X is removed; Y gets isDirty "
    "true and X's full name as foodMessName, and moves to the room with its contents.",
    distinct=False,
)
def eat(world: World, food: Thing, dish: Thing) -> str:
    if not (food.held and food.get("isFood")) or dish.type != "Dish" or dish["isDirty"]:
        return "You need food in your hands, and a clean dish."
    food.remove()
    dish["isDirty"] = True
    dish["foodMessName"] = food.name
    dish.move_to(world.root)
    return f"You eat {food}, and leave {dish} lying about."


def layout(world: World, dice: Dice) -> str:
    world.begin("kitchen")
    world.add(WASHER, "dishwasher")
    world.add(BOTTLE, "bottle of dish soap")
    dishes = dice.sample(DISHES, 4, 7, official=["cup", "plate", "mug", "knife", "glass", "bowl"])
    dirty = dice.integer(2, min(5, len(dishes) - 1), official=3)
    official_foods = ["peanut butter", "orange", "sandwhich", "banana", "apple"]
    foods = dice.sample(FOODS, dirty + 1, dirty + 3, official=official_foods)
    for label, mess in zip(dishes[:dirty], foods, strict=False):
        dish = world.add(DISH, label, dishType=label, isDirty=True, foodMessName=mess)
        dish["containerPrefix"] = "on" if label in FLAT_DISHES else "in"
    for label in dishes[dirty:]:
        world.add(DISH, label, dishType=label, isDirty=False)
    for label in foods[dirty:]:
        world.add(FOOD, label)
    return "Get every dirty dish clean."


@scoring(
    "The score rises by 1 for each dirty Dish fewer than before the step, and falls by 1 for each "
    "one more. With no dirty Dish left: gameOver and gameWon. Otherwise the flags keep their "
    "values."
)
def score(world: World) -> Progress:
    were_dirty = sum(bool(item.properties.get("isDirty")) for item in world.before.objects)
    dirty = sum(dish["isDirty"] for dish in world.all("Dish"))
    points = world.before.progress.score + were_dirty - dirty
    return world.undecided(points) if dirty else Progress(points, True, True)


def solve(world: World) -> Iterator[str]:
    washer = world.one("DishWasher")
    yield f"open {washer}"
    for dish in world.all("Dish"):
        if dish["isDirty"]:
            yield from (f"take {dish}", f"put {dish} in {washer}")
    if NEEDS_SOAP:
        yield f"use {world.one('DishSoapBottle')} on {washer}"
    yield from (f"close {washer}", f"turn on {washer}", "look")


GAME = Game(
    "dishwasher",
    layout,
    kinds=[WASHER, DISH, BOTTLE, SOAP, FOOD],
    verbs=[*HANDLING, examine, *OPENING, *SWITCHING, use, eat],
    scoring=score,
    solver=solve,
    world=Kitchen,
)

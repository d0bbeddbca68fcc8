"""Food, which several kitchens have lying about."""

from nextstate.bytesized32.engine.commands import verb
from nextstate.bytesized32.engine.world import Kind, Thing, World
from nextstate.util.dice import Dice

FOOD = Kind("Food", "Can be eaten.", {"isFood": True})
FOODS = ("apple", "orange", "banana", "pizza", "peanut butter", "sandwhich", "pasta", "bell pepper")


def add_foods(world: World, dice: Dice) -> list[Thing]:
    """Lay out one to three foods."""
    names = dice.sample(FOODS, 1, 3, official=["peanut butter", "orange"])
    return [world.add(FOOD, name) for name in names]


@verb("eat {X}", "If X is held and has isFood, it is removed from the world.")
def eat(_: World, food: Thing) -> str:
    if not (food.held and food.get("isFood")):
        return "You can only eat food that you are holding."
    food.remove()
    return f"You eat {food}."

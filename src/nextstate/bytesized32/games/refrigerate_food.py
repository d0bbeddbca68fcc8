"""Get the food cold before it spoils."""

from collections.abc import Iterator, Sequence

from nextstate.bytesized32.engine import (
    CONTAINER,
    FIXED,
    HANDLING,
    OPENING,
    SURFACE,
    SWITCHING,
    Dice,
    Game,
    Kind,
    Progress,
    Thing,
    World,
    examine,
    inert,
    scoring,
)
from nextstate.bytesized32.engine.food import eat
from nextstate.bytesized32.engine.substances import CHILLING, ROOM_TEMPERATURE, cooler, warm_towards
from nextstate.core.formats.objects.state import Object

PREFIXES = {
    "apple sauce": "some",
    "yogurt": "some",
    "orange juice": "a bottle of",
    "pineapple juice": "a bottle of",
    "soy milk": "a bottle of",
    "jam": "a jar of",
}
WARMS = (
    "On a tick, the temperature of each thing in it moves 5 towards its own, without passing it."
)


class Kitchen(World):
    def referents(self, thing: Thing) -> Sequence[str]:
        if thing.get("isSpoiled"):
            return thing.name, f"spoiled {thing.name}"
        return super().referents(thing)


def warm(_: World, holder: Thing) -> None:
    warm_towards(holder.contents, holder["temperature"], 5.0)


def age(_: World, food: Thing) -> None:
    food["isAboveMaxTemp"] = food["temperature"] > food["maxTemperature"]
    if food["isAboveMaxTemp"]:
        food["timeAboveMaxTemp"] += 1
        if food["timeAboveMaxTemp"] > food["spoilTime"]:
            food["isSpoiled"] = True


def condition(_: World, food: Thing) -> str:
    return "spoiled" if food["isSpoiled"] else "too warm" if food["isAboveMaxTemp"] else "cold"


PLAYER = Kind("Agent", WARMS, CONTAINER, warm)
FRIDGE = cooler("Fridge")
COUNTER = Kind("Counter", WARMS, FIXED | SURFACE, warm)
FOOD = Kind(
    "FoodItem",
    "On a tick, after its holder has acted, isAboveMaxTemp becomes whether its temperature is "
    "strictly above maxTemperature. If so, timeAboveMaxTemp rises by 1, and once that exceeds "
    "spoilTime, isSpoiled becomes true for good. The count never resets. A command may put "
    '"spoiled" before the name of a spoiled one.',
    {
        "isFood": True,
        "maxTemperature": 4.0,
        "timeAboveMaxTemp": 0,
        "isSpoiled": False,
        "isAboveMaxTemp": True,
    },
    age,
    condition,
)


def layout(world: World, dice: Dice) -> str:
    world.begin("kitchen", PLAYER)
    chill = dice.choice([4.0, 5.0, 6.0, 8.0], official=5.0)
    world.add(FRIDGE, "fridge", minTemperature=4.0, tempDecreasePerTick=chill)
    counter = world.add(COUNTER, "counter")
    foods = {label: world.create(FOOD, label, foodPrefix=some) for label, some in PREFIXES.items()}
    for label in dice.sample(PREFIXES, 1, 3, official=["soy milk", "orange juice"]):
        foods[label]["spoilTime"] = dice.integer(12, 24, official=20)
        foods[label].move_to(counter)
    return "Get all the food cold before any of it spoils."


def worth(food: Thing | Object) -> int:
    return -1 if food.properties["isSpoiled"] else int(not food.properties["isAboveMaxTemp"])


@scoring(
    "The score is 1 for each unspoiled FoodItem with isAboveMaxTemp false, -1 for each spoiled "
    "one, and -1 for each ever eaten. (What the old score lacks, by this count, is the number "
    "eaten earlier.) If none was eaten and each is cold and unspoiled: gameOver and gameWon. "
    "Otherwise, if each that is left is cold or spoiled, or none is left: gameOver true and "
    "gameWon false. Otherwise both flags are false, whatever they were."
)
def score(world: World) -> Progress:
    earlier = [item for item in world.before.objects if item.type == "FoodItem"]
    foods = [worth(food) for food in world.all("FoodItem")]
    eaten = sum(map(worth, earlier)) - world.before.progress.score + len(earlier) - len(foods)
    points = sum(foods) - eaten
    return Progress(points, all(foods), points == len(foods) + eaten)


def solve(world: World) -> Iterator[str]:
    fridge = world.one("Fridge")
    yield f"open {fridge}"
    for food in world.all("FoodItem"):
        yield from (f"take {food}", f"put {food} in {fridge}")
    if CHILLING == "closed":
        yield f"close {fridge}"
    while True:
        yield "look"


GAME = Game(
    "refrigerate-food",
    layout,
    kinds=[PLAYER, FRIDGE, COUNTER, FOOD],
    verbs=[*HANDLING, examine, *OPENING, *SWITCHING, eat, inert("use {X} on {Y}")],
    scoring=score,
    solver=solve,
    common=ROOM_TEMPERATURE,
    world=Kitchen,
)

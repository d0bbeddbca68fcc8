"""Cut and cook ingredients as a recipe says."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import (
    FIXED,
    HANDLING,
    Dice,
    Game,
    Kind,
    Progress,
    Thing,
    World,
    law,
    scoring,
    verb,
)

MISCUT = law("miscut", False, True, "Whether slicing dices, dicing chops and chopping slices.")

CUTS = {"slice": "sliced", "dice": "diced", "chop": "chopped"}
MISCUTS = {"slice": "dice", "dice": "chop", "chop": "slice"}
OFFICIAL_RECIPE = {
    "patato": ("dice", "roast"),
    "carrot": (None, "roast"),
    "onion": ("dice", "fry"),
    "cucumber": (None, "roast"),
    "green hot pepper": (None, None),
}
PREPARED = "meal prepared early"


def tally(world: World) -> tuple[int, int, bool]:
    """The points earned, the points that the recipe holds, and whether anything is spoiled."""
    recipe = world.one("CookBook")["receipt"]
    earned = possible = 0
    spoiled = False
    for food in world.things:
        if food.name in recipe:
            earned += food.held
            possible += 1
            for done, wanted in zip((food["cut"], food["cook"]), recipe[food.name], strict=True):
                possible += wanted is not None
                earned += done is not None and done[0] == wanted
                spoiled |= done is not None and done[0] != wanted
    return earned, possible, spoiled


def serve(world: World, _: Thing) -> None:
    """Drop the memory of an early `prepare meal` on the step that wins: the progress shows it."""
    if world.memory == PREPARED:
        earned, possible, _spoilt = tally(world)
        if earned == possible:
            world.remember(None)
            world.say(PREPARED)


INGREDIENT = Kind(
    "Ingredient",
    "Can be cut once and cooked once, in either order. Its name never changes.",
    {"cut": None, "cook": None},
    reading=lambda _, food: " and ".join(done[1] for done in (food["cut"], food["cook"]) if done),
)
BOOK = Kind(
    "CookBook",
    "Its receipt maps each ingredient of the recipe to [its cut or null, its cooking or null].",
    tick=serve,
)
KNIFE = Kind("Knife", "Cuts.")
COOKER = Kind("Device", "A stove or an oven, with a cook_method. Not a container.", FIXED)


@verb(
    "{slice|dice|chop} {X} with {Y}",
    "If X is a held Ingredient whose cut is null, and Y is the held Knife, the cut of X becomes "
    + (
        ", ".join(f'["{made}", "{CUTS[made]}"] for {how}' for how, made in MISCUTS.items()) + "."
        if MISCUT
        else '["slice", "sliced"], ["dice", "diced"] or ["chop", "chopped"].'
    ),
)
def cut(_: World, how: str, food: Thing, knife: Thing) -> str:
    if not (food.type == "Ingredient" and knife.type == "Knife" and food.held and knife.held):
        return "You need an ingredient and a knife in your hands."
    if food["cut"]:
        return f"{food} is already {food['cut'][1]}."
    if MISCUT:
        how = MISCUTS[how]
    food["cut"] = [how, CUTS[how]]
    return f"You {how} {food}."


@verb(
    "cook {X} in {Y}",
    "If X is a held Ingredient whose cook is null, and Y is a Device, the cook of X becomes Y's "
    "cook_method. X stays in the inventory.",
)
def cook(_: World, food: Thing, cooker: Thing) -> str:
    if not (food.type == "Ingredient" and cooker.type == "Device" and food.held):
        return "You need an ingredient in your hands, and a stove or an oven."
    if food["cook"]:
        return f"{food} is already {food['cook'][1]}."
    food["cook"] = cooker["cook_method"]
    return f"You {food['cook'][0]} {food}."


@verb("read {X}", "Changes nothing.")
def read(_: World, book: Thing) -> str:
    if book.type != "CookBook":
        return f"There is nothing to read on {book}."
    steps = (", ".join([name, *filter(None, how)]) for name, how in book["receipt"].items())
    return "\n  ".join(["Gather these, treat them as shown, then prepare the meal:", *steps])


@verb("prepare meal", "Changes no object. It counts for scoring from then on, even if too early.")
def prepare(world: World) -> str:
    if not world.before.progress.won:
        world.remember(PREPARED)
    return "You lay the table."


def layout(world: World, dice: Dice) -> str:
    world.begin("kitchen")
    foods = [world.add(INGREDIENT, label) for label in dice.shuffled(OFFICIAL_RECIPE)]
    recipe = {
        food.name: [
            dice.choice([*CUTS, None], official=OFFICIAL_RECIPE[food.label][0]),
            dice.choice(["fry", "roast", None], official=OFFICIAL_RECIPE[food.label][1]),
        ]
        for food in dice.sample(foods, 2, 4, official=foods[:4])
    }
    world.add(BOOK, "cook book", receipt=recipe)
    world.add(KNIFE, "knife")
    world.add(COOKER, "stove", cook_method=["fry", "fried"])
    world.add(COOKER, "oven", cook_method=["roast", "roasted"])
    return "Make the meal that the cook book describes."


@scoring(
    "Each ingredient of the recipe earns a point for being held, one for the cut that the recipe "
    "lists, and one for the cooking that it lists. F is the most they can earn: the number of "
    "ingredients plus the non-null entries. If one is cut or cooked in any other way, also where "
    "the recipe has null: gameOver true and gameWon false, and the points are kept. Other "
    "ingredients do not matter. If the points equal F and prepare meal was given, now or earlier: "
    "one more point, gameOver and gameWon, overriding any loss. Otherwise the flags keep their "
    "values. The score is points / (F + 1), rounded to 2 decimals (a half goes to the even digit)."
)
def score(world: World) -> Progress:
    earned, possible, spoiled = tally(world)
    if earned == possible and (world.said or world.before.progress.won):
        return Progress(1.0, True, True)
    share = round(earned / (possible + 1), 2)
    return Progress(share, True, False) if spoiled else world.undecided(share)


def solve(world: World) -> Iterator[str]:
    book, knife = world.one("CookBook"), world.one("Knife")
    cookers = {cooker["cook_method"][0]: cooker for cooker in world.all("Device")}
    yield from (f"read {book}", f"take {knife}")
    for food, (cutting, cooking) in book["receipt"].items():
        yield f"take {food}"
        if cutting:
            how = next(how for how in CUTS if (MISCUTS[how] if MISCUT else how) == cutting)
            yield f"{how} {food} with {knife}"
        if cooking:
            yield f"cook {food} in {cookers[cooking]}"
    yield "prepare meal"


GAME = Game(
    "cooking",
    layout,
    kinds=[INGREDIENT, BOOK, KNIFE, COOKER],
    verbs=[*HANDLING, read, cook, prepare, cut],
    scoring=score,
    solver=solve,
)

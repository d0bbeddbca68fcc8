"""Put a bandage on a wound."""

from collections.abc import Iterator

from nextstate.bytesized32.engine import (
    CLOSED,
    FIXED,
    HANDLING,
    OPENING,
    SURFACE,
    Dice,
    Game,
    Kind,
    Progress,
    Thing,
    World,
    examine,
    law,
    scoring,
)

YIELDING = law("yielding", "open", "closed", "How the box must be for a thing to be taken from it.")

PARTS = ("left foot", "right foot", "head", "left hand", "right hand")
HANDS, FEET = ["left hand", "right hand"], ["left foot", "right foot"]
CLOTHES = {
    "blue glove": HANDS,
    "red glove": HANDS,
    "warm stock": FEET,
    "pink hat": ["head"],
    "baseball hat": ["head"],
}
STICKERS = (
    *(f" with a picture of a {animal}" for animal in ("fish", "cat", "dog")),
    " that is pink",
    " that says 'get well soon'",
    " that says 'I donated blood'",
)


class Bathroom(World):
    def accepts(self, holder: Thing, thing: Thing) -> bool:
        dressing = holder.type == "BodyPart" and thing.type == "Clothing"
        return not dressing and super().accepts(holder, thing)

    if YIELDING == "closed":

        def releases(self, holder: Thing, thing: Thing) -> bool:
            if holder.type == "BandageBox":
                return bool(thing["isMoveable"] and not holder["isOpen"])
            return super().releases(holder, thing)


PERSON = Kind("Person", "An open container that holds the body parts.", SURFACE)
PART = Kind(
    "BodyPart",
    "An open container. It refuses all Clothing, whatever bodyPartItFits says. Its hasWound never "
    "changes.",
    FIXED | SURFACE,
    reading=lambda _, part: "cut" if part["hasWound"] else "",
)
BOX = Kind(
    "BandageBox",
    "A container with a lid."
    if YIELDING == "open"
    else "A container with a lid. As an exception to the rule of take, what it directly holds can "
    "be taken only while its isOpen is false. A put still needs it open.",
    CLOSED,
)
BANDAGE = Kind("Bandage", "Applied with put.")
STICKER = Kind("Sticker", "No use on a wound.")
CLOTHING = Kind("Clothing", "Can go on the Person, or in the open box.")


def layout(world: World, dice: Dice) -> str:
    world.begin("bathroom")
    person = world.add(PERSON, "person")
    wounded = dice.choice(PARTS, official="left foot")
    parts = [world.create(PART, part, hasWound=part == wounded) for part in dice.shuffled(PARTS)]
    for index in dice.shuffled([0, 2, 1, 4, 3]):
        parts[index].move_to(person)
    box = world.add(BOX, "bandage box")
    world.add(BANDAGE, "bandage", box)
    picture = dice.choice(STICKERS, official=STICKERS[0])
    sticker = world.add(STICKER, "sticker", stickerDescription=picture)
    clothes = [world.create(CLOTHING, name, bodyPartItFits=fits) for name, fits in CLOTHES.items()]
    garment = dice.choice(clothes, official=clothes[-1])
    for thing in dice.shuffled([sticker, world.agent, garment, person, box]):
        thing.move_to(world.root)
    return "Someone has a cut. Cover it with a bandage."


@scoring(
    "The score is 1 if a Bandage is inside the BodyPart with hasWound, at any depth, and otherwise "
    "0. If no wounded part in the world lacks a Bandage, even because none is left: gameOver and "
    "gameWon. Otherwise the flags keep their values."
)
def score(world: World) -> Progress:
    covered = [bool(part.inside("Bandage")) for part in world.all("BodyPart") if part["hasWound"]]
    return Progress(sum(covered), True, True) if all(covered) else world.undecided(sum(covered))


def solve(world: World) -> Iterator[str]:
    bandage = world.one("Bandage")
    wound = next(part for part in world.all("BodyPart") if part["hasWound"])
    box = world.one("BandageBox")
    yield from (f"examine {world.one('Person')}", f"open {box}")
    if YIELDING == "closed":
        yield f"close {box}"
    yield from (f"take {bandage}", f"put {bandage} on {wound}")


GAME = Game(
    "use-bandage",
    layout,
    kinds=[PERSON, PART, BOX, BANDAGE, STICKER, CLOTHING],
    verbs=[*HANDLING, examine, *OPENING],
    scoring=score,
    solver=solve,
    world=Bathroom,
)

"""Give a patient blood of a compatible type."""

from collections.abc import Iterator, Sequence

from nextstate.bytesized32.engine import (
    HANDLING,
    LOST,
    WON,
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

BACKFLOW = law("backflow", False, True, "Whether a bag that is given takes on the patient's type.")

TYPES = [[group, rh] for group in ("A", "B", "AB", "O") for rh in ("positive", "negative")]
OFFICIAL_BAGS = ("O negative", "B negative", "B positive", "O positive", "AB negative")


class Ward(World):
    def referents(self, thing: Thing) -> Sequence[str]:
        if thing.type == "Blood":
            return (f"Type {' '.join(thing['blood_type'])} {thing.name}",)
        return super().referents(thing)


PATIENT = Kind(
    "Patient",
    "Has a blood_type, [group, Rh]. Its given_blood is null until blood is given.",
    reading=lambda _, patient: f"of type {' '.join(patient['blood_type'])}",
)
BLOOD = Kind("Blood", 'A command must call it "Type GROUP RH blood (ID: n)", by its blood_type.')


def compatible(given: Sequence[str], patient: Sequence[str]) -> bool:
    group_fits = given[0] in ("O", patient[0]) or patient[0] == "AB"
    return group_fits and given[1] in ("negative", patient[1])


@verb(
    "give {X} to {Y}",
    "If X is held Blood and Y is the Patient, anywhere, Y's given_blood becomes X's blood_type. X "
    "stays in the inventory."
    + (" Then X's blood_type becomes Y's blood_type." if BACKFLOW else ""),
)
def give(_: World, bag: Thing, patient: Thing) -> str:
    if bag.type != "Blood" or patient.type != "Patient" or not bag.held:
        return "You need blood in your hands, and a patient."
    patient["given_blood"] = bag["blood_type"]
    if BACKFLOW:
        bag["blood_type"] = patient["blood_type"]
        return f"You give blood to {patient}, and are left with {bag}."
    return f"You give {bag} to {patient}."


def layout(world: World, dice: Dice) -> str:
    world.begin("emergency room")
    own = dice.choice(TYPES, official=["O", "negative"])
    world.add(PATIENT, "patient", blood_type=own, given_blood=None)
    first, *rest = (bag.split() for bag in OFFICIAL_BAGS)
    safe = dice.choice([bag for bag in TYPES if compatible(bag, own)], official=first)
    others = dice.sample([bag for bag in TYPES if bag != safe], 2, 5, official=rest)
    for bag in dice.shuffled([safe, *others]):
        world.add(BLOOD, "blood", blood_type=bag)
    return "The patient needs a transfusion. Give blood that is safe for them."


@scoring(
    "While given_blood is null, the score is 0. Then, if it is compatible: score 1, gameOver and "
    "gameWon; if not: score 0, gameOver true and gameWon false. It is compatible if its group is O "
    "or the patient's own, or the patient is AB; and its Rh is negative or the patient is positive."
)
def score(world: World) -> Progress:
    patient = world.one("Patient")
    if patient["given_blood"] is None:
        return world.undecided()
    return WON if compatible(patient["given_blood"], patient["blood_type"]) else LOST


def solve(world: World) -> Iterator[str]:
    patient = world.one("Patient")
    bag = next(b for b in world.all("Blood") if compatible(b["blood_type"], patient["blood_type"]))
    # With every bag in hand, more steps beside the path meet the law.
    for taken in world.all("Blood") if BACKFLOW else [bag]:
        yield f"take {taken}"
    yield f"give {bag} to {patient}"


GAME = Game(
    "blood-type",
    layout,
    kinds=[PATIENT, BLOOD],
    verbs=[*HANDLING, give],
    scoring=score,
    solver=solve,
    world=Ward,
)

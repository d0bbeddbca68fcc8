"""Set a camera's dials and photograph a food."""

import re
from collections.abc import Iterator
from functools import lru_cache

from nextstate.bytesized32.engine import (
    DEVICE,
    HANDLING,
    LOST,
    OPENING,
    SWITCHING,
    WON,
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
from nextstate.bytesized32.engine.food import FOOD, add_foods, eat
from nextstate.bytesized32.engine.substances import ROOM_TEMPERATURE
from nextstate.core.formats.objects.tree import ImpossibleState

RISING = law("rising", "clockwise", "anticlockwise", "The way to turn a dial to raise its index.")

FRACTIONS = (4000, 2000, 1000, 500, 250, 125, 60, 30, 15, 8, 4, 2)
DIALS = {
    "shutter_speed": [*(f"1/{fraction}" for fraction in FRACTIONS), "1", "2", "4", "8"],
    "aperture": ["1.4", "2", "2.8", "4", "5.6", "8", "11", "16"],
    "iso": ["64", "200", "400", "800", "1600", "3200", "6400"],
}
"""In the order of a photo's entries."""
TASK = re.compile(
    r"(\(ID: \d+\)).*shutter speed of ([\d/]+).*aperture of (\d+(?:\.\d+)?).*iso of (\d+)"
)
NOT_HELD = "You need the camera in your hands."


def shown(camera: Thing, dial: str) -> str:
    return str(camera[f"{dial}_dial"][camera[f"current_{dial}"]])


def settings(_: World, camera: Thing) -> str:
    dials = (f"{dial.replace('_', ' ')} {shown(camera, dial)}" for dial in DIALS)
    return f"{', '.join(dials)}, focused on {camera['current_focus'] or 'nothing'}"


CAMERA = Kind(
    "Camera",
    "Its current_shutter_speed, current_aperture and current_iso are indices, from 0, into "
    "shutter_speed_dial, aperture_dial and iso_dial. Its isOn has no effect.",
    DEVICE
    | {f"{dial}_dial": values for dial, values in DIALS.items()}
    | {"isOn": True, "current_focus": None, "photo": None},
    reading=settings,
)


@verb(
    "rotate {aperture|iso|shutter speed} {clockwise|anticlockwise}",
    f"If the Camera is held, that index rises by 1 ({RISING}) or falls by 1, wrapping around at "
    "both ends of its dial.",
)
def rotate(world: World, name: str, way: str) -> str:
    camera, dial = world.one("Camera"), name.replace(" ", "_")
    if not camera.held:
        return NOT_HELD
    index = camera[f"current_{dial}"] + (1 if way == RISING else -1)
    camera[f"current_{dial}"] = index % len(camera[f"{dial}_dial"])
    return f"The {name} is now {shown(camera, dial)}."


@verb(
    "focus {X}",
    "If the Camera is held and X is anything else, current_focus becomes the full name of X (for "
    'yourself, "agent (ID: 0)"). It keeps that name even if X is eaten.',
)
def focus(world: World, subject: Thing) -> str:
    camera = world.one("Camera")
    if not camera.held:
        return NOT_HELD
    if subject is camera:
        return "The camera cannot see itself."
    camera["current_focus"] = subject.name
    return f"You focus on {subject}."


@verb(
    "press shutter",
    'If the Camera is held, its photo becomes [current_focus, or "nothing" if that is null, '
    "current_shutter_speed, current_aperture, current_iso].",
)
def shoot(world: World) -> str:
    camera = world.one("Camera")
    if not camera.held:
        return NOT_HELD
    subject = camera["current_focus"] or "nothing"
    camera["photo"] = [subject, *(camera[f"current_{dial}"] for dial in DIALS)]
    return f"You take a photo of {subject}."


def layout(world: World, dice: Dice) -> str:
    world.begin("kitchen")
    camera = world.add(CAMERA, "camera")
    wanted = []
    for (dial, values), start, end in zip(DIALS.items(), (12, 6, 6), (11, 7, 4), strict=True):
        camera[f"current_{dial}"] = dice.integer(0, len(values) - 1, official=start)
        wanted.append(dice.choice(values, official=values[end]))
    foods = add_foods(world, dice)
    return "Photograph {}, with a shutter speed of {}, an aperture of {}, and an iso of {}.".format(
        dice.choice(foods, official=foods[-1]), *wanted
    )


@lru_cache(maxsize=64)
def assignment(task_text: str) -> tuple[str, list[int]]:
    """The ID with which the subject's name ends, and the index wanted on each dial."""
    if found := TASK.search(task_text):
        subject, *values = found.groups()
        pairs = list(zip(DIALS.values(), values, strict=True))
        if all(value in dial for dial, value in pairs):
            return subject, [dial.index(value) for dial, value in pairs]
    raise ImpossibleState("the task text gives no subject, shutter speed, aperture and iso")


@scoring(
    "If the Camera's photo has the task's food, and indices at which the dials hold the task's "
    "three values: score 1, gameOver and gameWon. Otherwise, if that food is no longer in the "
    "world: score 0, gameOver true and gameWon false. Otherwise the score is 0 and the flags keep "
    "their values."
)
def score(world: World) -> Progress:
    subject, indices = assignment(world.task_text)
    photo = world.one("Camera")["photo"]
    if photo and photo[0].endswith(subject) and photo[1:] == indices:
        return WON
    return world.undecided() if any(t.name.endswith(subject) for t in world.things) else LOST


def solve(world: World) -> Iterator[str]:
    camera = world.one("Camera")
    falling = "anticlockwise" if RISING == "clockwise" else "clockwise"
    yield from (f"take {camera}", f"focus {world.target('Food')}")
    for (dial, values), index in zip(DIALS.items(), assignment(world.task_text)[1], strict=True):
        while ahead := (index - camera[f"current_{dial}"]) % len(values):
            way = RISING if 2 * ahead <= len(values) else falling
            yield f"rotate {dial.replace('_', ' ')} {way}"
    yield "press shutter"


GAME = Game(
    "take-photo",
    layout,
    kinds=[CAMERA, FOOD],
    verbs=[
        *HANDLING,
        examine,
        *OPENING,
        *SWITCHING,
        eat,
        inert("use {X} on {Y}"),
        rotate,
        focus,
        shoot,
    ],
    scoring=score,
    solver=solve,
    common=ROOM_TEMPERATURE,
)

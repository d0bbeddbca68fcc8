"""The worked examples of a prompt. They come from a game that is not tested on."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import Raw, Struct

from nextstate.bytesized32.games.registry import get_game
from nextstate.core.formats.objects.steps import transition_of
from nextstate.core.formats.objects.wire import WireRow, from_wire, to_wire
from nextstate.core.tasks import TaskName
from nextstate.core.transition import Transition
from nextstate.envs.registry import EXAMPLE_WORLD
from nextstate.util.errors import NextstateError
from nextstate.util.files import bad_json, read_json, read_records

Examples = dict[TaskName, tuple[Transition, ...]]


class _Pair(Struct):
    action: WireRow
    tick: WireRow


class StoredExamples(Struct):
    """The layout of the authors' `examples.json`."""

    full: _Pair
    action: WireRow
    tick: WireRow
    score: WireRow


@cache
def builtin_examples() -> Examples:
    """Two steps in a kitchen cut down to one dish, since every prompt pays for their length."""
    game = get_game(EXAMPLE_WORLD)
    world = game.open(game.start())
    washer, bottle, cup = world.one("DishWasher"), world.one("DishSoapBottle"), world.one("Dish")
    for thing in world.root.inside():
        if thing not in (world.agent, washer, bottle, cup):
            thing.remove()
    state = game.start().replace(objects=world.freeze())
    commands = [
        f"use {bottle} on {cup.name}",
        f"take {cup}",
        f"open {washer}",
        f"put {cup} in {washer}",
        f"close {washer}",
        f"turn on {washer}",
        "look",
    ]
    rows = []
    for number, command in enumerate(commands):
        step = game.step(state, command)
        rows.append(transition_of(game.name, number, state, command, step.acted, step.after))
        state = step.after
    soaping, washing = rows[0], rows[-1]
    return {
        "full": (soaping, washing),
        "action": (soaping,),
        "tick": (washing,),
        "score": (washing,),
    }


def is_examples_file(path: Path) -> bool:
    """Whether a file is for `read_examples`, and neither rows nor a log."""
    with suppress(NextstateError):  # A folder, or a table.
        for _, first in read_records(path, dict[str, Raw]):
            return "full" in first and "tick" in first
    return False


def read_examples(path: Path) -> Examples:
    stored = read_json(path, StoredExamples)
    try:
        return {
            "full": (from_wire(stored.full.action), from_wire(stored.full.tick)),
            "action": (from_wire(stored.action),),
            "tick": (from_wire(stored.tick),),
            "score": (from_wire(stored.score),),
        }
    except (ValueError, RecursionError) as error:
        raise bad_json(path, None, error) from None


def store_examples(examples: Examples) -> StoredExamples:
    single = (to_wire(examples[task][0]) for task in ("action", "tick", "score"))
    return StoredExamples(_Pair(*map(to_wire, examples["full"])), *single)

"""The verbs of nearly every game: looking, taking, putting, opening and closing."""

from nextstate.bytesized32.engine import prose
from nextstate.bytesized32.engine.commands import verb
from nextstate.bytesized32.engine.world import Thing, World

_LOOKS = "Changes nothing."
_TAKES = (
    "If X has isMoveable and is not the agent, and X's direct holder has isOpen, X moves to the "
    "agent with its contents."
)

look = verb("look", _LOOKS)(prose.look)
look_around = verb("look around", _LOOKS)(prose.look)
inventory = verb("inventory", _LOOKS)(prose.inventory)
examine = verb("examine {X}", _LOOKS)(prose.describe)


@verb("take {X}", _TAKES)
def take(world: World, thing: Thing) -> str:
    if thing.type == "Agent" or thing.parent is None or not world.releases(thing.parent, thing):
        return f"You cannot take {thing}."
    agent = world.agent
    world.taking(thing)
    thing.move_to(agent)
    return f"You take {thing}."


def _holders(world: World) -> dict[str, list[Thing]]:
    found: dict[str, list[Thing]] = {}
    for holder in dict.fromkeys(thing.parent for thing in world.reach() if thing.parent):
        found.setdefault(str(holder), []).append(holder)
    return found


@verb("take {X} from {Y}", _TAKES, Y=_holders, offered=lambda thing, holder: thing.parent is holder)
def take_from(world: World, thing: Thing, _holder: Thing) -> str:
    return take.action(world, thing)


def _is_right_prefix(_thing: Thing, word: str, holder: Thing) -> bool:
    return bool(word == (holder["containerPrefix"] if holder.get("isContainer") else "in"))


@verb(
    "put {X} {in|on} {Y}",
    "The word must be Y's containerPrefix. If X is held and Y has isContainer and isOpen, X moves "
    "to Y with its contents. If the container Y is closed or refuses it, a held X only moves to "
    "the end of the inventory. Putting X into something inside X removes X and all its contents "
    "from the world.",
    offered=_is_right_prefix,
)
def put(world: World, thing: Thing, word: str, holder: Thing) -> str:
    if not holder.get("isContainer"):
        return f"Nothing goes {word} {holder}."
    if not thing.held:
        return f"You are not holding {thing}."
    if not world.accepts(holder, thing):
        thing.move_to(world.agent)
        return f"{thing} does not go {word} {holder}, so you keep it."
    observation = f"You put {thing} {word} {holder}."
    thing.move_to(holder)
    world.placed(thing)
    return observation


def _set_open(thing: Thing, to_open: bool) -> str:
    word = "open" if to_open else "close"
    if not (thing.get("isContainer") and thing.get("isOpenable")):
        return f"You cannot {word} {thing}."
    thing["isOpen"] = to_open
    return f"You {word} {thing}."


_OPENS = "If X has isOpenable, its isOpen becomes true / false."
open_ = verb("open {X}", _OPENS)(lambda _, thing: _set_open(thing, True))
close = verb("close {X}", _OPENS)(lambda _, thing: _set_open(thing, False))

LOOKING = (look, look_around, inventory)
HANDLING = (*LOOKING, take, take_from, put)
ROAMING = (*LOOKING, take, put)
"""For games of several rooms, which have no `take X from Y`."""
OPENING = (open_, close)

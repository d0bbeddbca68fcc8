"""Words for people and models: what a player sees, and the rules put together."""

from collections.abc import Iterable, Iterator

from nextstate.bytesized32.engine.commands import Verb
from nextstate.bytesized32.engine.world import Kind, Thing, World

_OBJECTS = (
    "A step is the action, then a tick, then scoring. Tick and scoring always run, even after a "
    "refused or unknown command or the end of the game. On a tick, objects act in the order "
    "listed; one created during a tick first acts on the next. Nothing changes unless a rule says "
    "so, and a missing property counts as false. What is moved or created goes to the end of its "
    'holder\'s contains. A new object takes the next free uuid and is named "NAME (ID: uuid)". '
    '"Held" means directly in the agent; "inside" means at any depth.'
)
_ACTIONS = (
    "A command that fits no pattern below, or whose conditions fail, changes nothing. Objects are "
    'called by their full names, the agent is "yourself", and of namesakes the first listed is '
    "meant. The objects of one command must differ. The World cannot be named, except after from."
)


def object_rules(kinds: Iterable[Kind], notes: str) -> str:
    """The rules of the world, then of each type of object."""
    lines = (f"- {kind.type}: {kind.rule}" for kind in kinds)
    return "\n".join([f"{_OBJECTS} {notes}".strip(), *lines])


def action_rules(verbs: Iterable[Verb]) -> str:
    """The rule of each verb. Verbs with the same rule share a line."""
    by_rule: dict[str, list[str]] = {}
    for verb in verbs:
        by_rule.setdefault(verb.rule, []).append(verb.syntax)
    lines = (f"- {' / '.join(patterns)}: {rule}" for rule, patterns in by_rule.items())
    return "\n".join([_ACTIONS, *lines])


def look(world: World) -> str:
    """The agent's surroundings, as an indented list."""
    agents = world.all("Agent")
    place = (agents[0].parent if agents else None) or world.root
    seen = [
        thing
        for thing in world.reach()
        if thing.parent in (place, world.root) and thing is not place and thing.type != "Agent"
    ]
    return "\n".join([f"You are in {_caption(world, place)}. You see:", *_outline(world, seen, 1)])


def inventory(world: World) -> str:
    """What the agent carries."""
    held = [thing for agent in world.all("Agent") for thing in agent.contents]
    return "\n".join(["You carry:", *_outline(world, held, 1)]) if held else "You carry nothing."


def describe(world: World, thing: Thing) -> str:
    """One thing, and what can be seen in it."""
    return "\n".join(_outline(world, [thing], 0))


def _outline(world: World, things: Iterable[Thing], depth: int) -> Iterator[str]:
    for thing in things:
        yield "  " * depth + _caption(world, thing)
        if thing.contents and thing.get("isOpen", True):
            yield from _outline(world, thing.contents, depth + 1)


def _caption(world: World, thing: Thing) -> str:
    remarks = [str(thing)]
    if thing.get("isOpenable"):
        remarks.append("open" if thing.get("isOpen") else "closed")
    if "isOn" in thing.properties:
        remarks.append("on" if thing["isOn"] else "off")
    kind = world.kinds.get(thing.type)
    if kind and kind.reading and (reading := kind.reading(world, thing)):
        remarks.append(reading)
    return ", ".join(remarks)

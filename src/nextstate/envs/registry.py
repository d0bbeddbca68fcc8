"""From the values of `--games` and `--world` to open worlds."""

import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from pkgutil import resolve_name
from typing import Protocol, TypeGuard

from nextstate.core.environment import Environment
from nextstate.envs import loading
from nextstate.envs.checked import checked_world
from nextstate.envs.examination import guarded
from nextstate.envs.lifetime import OPENED
from nextstate.envs.live import check_variants, close
from nextstate.envs.tools.world import NO_OPTIONS, ToolOptions, ToolWorld, schemas_of
from nextstate.envs.world import World
from nextstate.util.errors import NextstateError, call_or_refuse, unknown

EXAMPLE_WORLD = "dishwasher"
"""It supplies the prompts' worked examples, so nothing is tested on it."""

Worlds = dict[str, World]


class Catalog(Protocol):
    """Worlds that go by a name, or that are made with the same engine."""

    def own_names(self) -> Sequence[str]:
        """The built-in ones."""

    def known_names(self) -> Sequence[str]:
        """Those, and any that users have installed or loaded."""

    def is_name(self, text: str) -> bool:
        """Whether a text is a bare name, known or not: neither a file nor a twin."""

    def find(self, name: str) -> World | None:
        """The world of a name from data. It runs no file that is named."""

    def open(self, item: object) -> World | None:
        """The world that a user asks for, or None if the item has no form that is known here."""


@cache
def _catalog() -> Catalog:
    catalog: Catalog = resolve_name("nextstate.bytesized32.catalog")
    return catalog


def known_names() -> Sequence[str]:
    """Every game that can be asked for by name."""
    return _catalog().known_names()


def find_world(name: str, given: Mapping[str, World]) -> World | None:
    """The world that a row's name stands for, if there is one. It runs no file that is named."""
    return given.get(name) or _catalog().find(name)


def is_name(item: object) -> TypeGuard[str]:
    """Whether an item of `--games` is only a name."""
    return isinstance(item, str) and not loading.is_spec(item) and _catalog().is_name(item)


def open_world(
    item: object,
    shape: str | None = None,
    unordered: Iterable[str] | None = None,
    *,
    examine: bool = True,
    learned_unordered: Iterable[str] = (),
    tool_options: ToolOptions = NO_OPTIONS,
) -> World:
    """From a name, the path of a game's file, a `Game`, `KIND:PLACE` or an `Environment`.

    To `examine` a live world takes hundreds of real steps. Only work that searches it needs that.
    A world of tools is never examined.
    """
    given, spec, module = item, "", None
    if loading.is_spec(item):
        spec = item
        item, module = loading.load(spec)
    elif inspect.isclass(item) and issubclass(item, Environment):
        item = call_or_refuse(f"Cannot make a {item.__name__}", item)
    if isinstance(item, Environment) and not isinstance(item, World):
        held = [given, *(vars(module).values() if module else ())]
        # The user may go on with an object of theirs.
        if (opened := OPENED.get()) is not None and not any(item is each for each in held):
            opened[id(item)] = partial(close, item)
        check_variants(item)
        if schemas := schemas_of(item):
            tools = ToolWorld(item, schemas, tool_options, shape, unordered, learned_unordered)
            tools.source += loading.fingerprint(item, module, spec)
            return tools
        _refuse_tool_options(tool_options)
        world = checked_world(item, shape, unordered, learned_unordered, spec)
        world.source += loading.fingerprint(item, module, spec)
        return guarded(world, examine=examine)
    _refuse_tool_options(tool_options)
    if shape or unordered:
        raise NextstateError("--shape and --unordered are for logs and live worlds, not games.")
    if found := item if isinstance(item, World) else _catalog().open(item):
        return found
    if isinstance(item, str):
        raise unknown("kind of world", item.partition(":")[0], loading.KINDS)
    raise NextstateError(f"{item!r:.60} is no world: subclass nextstate.Environment.")


def _refuse_tool_options(options: ToolOptions) -> None:
    if options != NO_OPTIONS:
        raise NextstateError(
            "--tasks, --tools, --judge, --errors and --ignore are for a world with `tools`, and "
            "this one has none."
        )


def open_worlds(items: Iterable[object] | None, *, examine: bool = True) -> Worlds:
    """Each once, by name. Without items, all of our games."""
    found: Worlds = {}
    for item in _catalog().own_names() if items is None else items:
        world = open_world(item, examine=examine)
        other = found.setdefault(world.name, world)
        if other == world:
            continue
        if world.twin or other.twin:
            raise NextstateError(f"Twins of {world.name} share its name: run them apart.")
        raise NextstateError(f"Two different games are both named {world.name!r}. Rename one.")
    return found


def spelt_out(items: Iterable[object]) -> Iterator[object]:
    """`@altered` or `@renamed` on its own stands for that twin of each of our games."""
    for item in items:
        if isinstance(item, str) and item.startswith(("@altered", "@renamed")):
            yield from (name + item for name in _catalog().own_names())
        else:
            yield item


def given_worlds(items: Iterable[object] | None) -> Worlds:
    """Those among some items that are more than a name."""
    return open_worlds((item for item in items or () if not is_name(item)), examine=False)


def plain_names(items: Iterable[object]) -> list[str]:
    """The name of each item. One that is a name need not be known here."""
    names = (item if is_name(item) else open_world(item, examine=False).name for item in items)
    return list(dict.fromkeys(names))

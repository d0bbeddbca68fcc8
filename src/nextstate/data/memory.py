"""Rows that a caller gives in memory: `Row`s, transitions, or dicts as in a file of rows."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeGuard

import msgspec
from msgspec import Struct

from nextstate.core.json_values import Serializable
from nextstate.core.rules import Rules
from nextstate.core.transition import Transition, load_transition
from nextstate.util.errors import NextstateError
from nextstate.util.files import to_json
from nextstate.util.terminal import tell


class CarriedRules(Struct, frozen=True):
    """What a row from `load_rows` has beside its transition."""

    rules: Rules | None = None
    rules_source: str = ""


class PublicRow(Protocol):
    """What this layer needs of a `Row`."""

    @property
    def rules(self) -> Rules | None: ...

    @property
    def rules_source(self) -> str: ...

    def transition(self) -> Transition: ...


class RowsInMemory:
    """Iterates over transitions, each after its number, and notes the rules that they carry.

    `check_dict` may refuse a row that came as a dict.
    """

    def __init__(
        self,
        items: Iterable[tuple[int, object]],
        check_dict: Callable[[Transition], None] | None = None,
    ) -> None:
        self._items, self._check_dict = items, check_dict
        self._carried: set[tuple[str, CarriedRules]] = set()

    def __iter__(self) -> Iterator[tuple[int, Transition]]:
        for number, item in self._items:
            try:
                row, carried = unpack(item)
                if self._check_dict and isinstance(item, dict):
                    self._check_dict(row)
            except NextstateError as error:
                raise NextstateError(f"Item {number} of the rows: {error}") from None
            self._carried.add((row.world, carried))
            yield number, row

    def rule_books(self) -> dict[str, dict[str, Rules | None]]:
        """The rules by source and world, if they are of one source and the same in each world."""
        carried = sorted(self._carried, key=lambda pair: pair[0])
        book = {world: own.rules for world, own in carried}
        sources = {own.rules_source or ("own" if own.rules else "") for _, own in carried}
        if len(sources) > 1 or any(own.rules != book[world] for world, own in carried):
            tell("Warning: the rows carry rules of several kinds, so only `rules=` counts.")
            return {}
        return {source: book for source in sources if source}


def unpack(item: object) -> tuple[Transition, CarriedRules]:
    if isinstance(item, Transition):
        return item, CarriedRules()
    if _is_public(item):
        return item.transition(), CarriedRules(item.rules, item.rules_source)
    if not isinstance(item, dict):
        raise NextstateError(f"It is a {type(item).__name__}, not a Row or a dict.")
    try:
        text = to_json(item)
        return load_transition(text), msgspec.json.decode(text, type=CarriedRules)
    except (msgspec.DecodeError, ValueError, TypeError, RecursionError) as error:
        raise NextstateError(f"This is not the JSON of a Row: {error}.") from None


def is_row(item: object) -> bool:
    """Whether an item is a public `Row`, or a `Transition`."""
    return isinstance(item, Transition) or _is_public(item)


def _is_public(item: object) -> TypeGuard[PublicRow]:
    return isinstance(item, Serializable) and hasattr(item, "transition")

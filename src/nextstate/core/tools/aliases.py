"""In an episode, a simulator's own fresh id stands for the real one."""

import re
from collections.abc import Iterable
from typing import Any

from msgspec import structs

from nextstate.core.differences import Difference
from nextstate.core.json_values import Json, walk
from nextstate.core.step import Step
from nextstate.core.tools.calls import as_call, is_id_name
from nextstate.core.tools.open_values import Binding
from nextstate.core.tools.replies import replace_tokens, reply_value, tokens
from nextstate.core.transition import Transition
from nextstate.util.files import spaced_json

_LEAST_DISTINCT = 1000
"""A smaller number is replaced only under a key such as `id`, or in a text."""
_COUNTER = re.compile(r"[0-9]{1,18}\Z")


class Aliases:
    """A table from the ids on one side to those on the other, which rewrites values."""

    def __init__(self) -> None:
        self._table: dict[str, str] = {}
        self._next: dict[str, str] = {}
        self._others: set[tuple[str, object]] = set()

    def add(self, bindings: Iterable[Binding]) -> None:
        """The first alias of an id holds."""
        for one, other in bindings:
            if one != other:
                self._table.setdefault(str(one), str(other))
                self._next[_successor(str(one))] = _successor(str(other))

    def inverse(self) -> "Aliases":
        """The table as it stands, from the other side."""
        inverse = Aliases()
        inverse.add((other, one) for one, other in self._table.items())
        inverse._others = self._others
        return inverse

    def count_on(self, wrong: Iterable[Difference]) -> bool:
        """Add the ids where each side went on with its own counter. Whether there were any."""
        found = [
            (one, other)
            for each in wrong
            for one, other in zip(tokens(str(each.expected)), tokens(str(each.got)), strict=False)
            if self._next.get(one) == other
        ]
        self.add(found)
        return bool(found)

    def keep(self, action: Json) -> None:
        """A `user_id` of 7 in a call stays 7 if another kind of record later gets the id 7."""
        if call := as_call(action):
            self._others.update(
                (key, part)
                for _, key, part in walk(call.arguments)
                if type(part) is int and key != "id" and str(part) not in self._table
            )

    def value(self, value: Any, key: str = "") -> Any:
        """Any JSON value, with the other side's ids."""
        if isinstance(value, dict):
            return {self.text(name): self.value(part, name) for name, part in value.items()}
        if isinstance(value, list):
            return [self.value(item, key) for item in value]
        if isinstance(value, str):
            return self.text(value)
        is_id = type(value) is int and (value >= _LEAST_DISTINCT or is_id_name(key))
        if is_id and (key, value) not in self._others:
            alias = self._table.get(str(value), "")
            return int(alias) if alias.isdecimal() else value
        return value

    def text(self, text: str) -> str:
        """A text that spells an object or a list is rewritten as one."""
        if text in self._table:
            return self._table[text]
        if not any(one in text for one in self._table):
            return text
        if isinstance(spelt := reply_value(text), dict | list):
            return spaced_json(self.value(spelt))
        return replace_tokens(text, self._table)

    def row(self, row: Transition) -> Transition:
        """A row as it would be had its world given the other side's ids."""
        if not self._table:
            return row
        criteria = row.criteria
        if criteria and criteria.opens:
            opens = [
                structs.replace(o, path=self.text(o.path), words=tuple(map(self.text, o.words)))
                for o in criteria.opens
            ]
            criteria = structs.replace(criteria, opens=tuple(opens))
        before, after = row.before, row.after
        if not row.format.has_state:  # A verdict needs only the last turn of the episode.
            before, after = (step.replace(state=step.state[-1:]) for step in (before, after))
        before, action, after = self._step(before), self.value(row.action), self._step(after)
        return structs.replace(row, before=before, action=action, after=after, criteria=criteria)

    def _step(self, step: Step) -> Step:
        return step.replace(state=self.value(step.state), observation=self.text(step.observation))


def _successor(own: str) -> str:
    return _COUNTER.sub(lambda found: str(int(found[0]) + 1).zfill(len(found[0])), own)

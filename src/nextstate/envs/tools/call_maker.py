"""Making up tool calls from schemas, and from the values that an episode has shown."""

import math
from collections import Counter, deque
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from nextstate.core.json_values import Json
from nextstate.core.tools.replies import reply_value
from nextstate.core.tools.schemas import Schema, is_read_only, schema_list, schema_name, schema_part
from nextstate.envs.tools.new_values import bound, new_number, new_text, suggested, wrong_value
from nextstate.envs.tools.seen import Seen, Source, likeness, values_in, words_in
from nextstate.util.dice import Dice
from nextstate.util.generic import T, grouped

_CHANGING_SHARE = 0.35
"""Below this share of calls that changed the state, the next call aims at a change."""
_LEAST_SHARE = 0.3
"""Below this one, it takes the surest tools."""
_ONE_WRONG_IN = 5
"""Of the other calls."""
_DEEPEST = 6
_MOST_ITEMS = 20
_MOST_REMEMBERED = 400
_TYPES = {"string": (str,), "integer": (int,), "number": (int, float)}
_NEW, _SUGGESTED = Source("", "(new)"), Source("", "(suggested)")

_GIVEN = {True: 1.0, False: 1.0}
"""Whether an optional argument is given."""

_Fields = dict[str, Any]


class Experience:
    """How often each choice was made, and how often its call then did what it was for."""

    def __init__(self) -> None:
        self.calls = self.changes = 0
        self._tries: Counter[Hashable] = Counter()
        self._wins: Counter[Hashable] = Counter()

    def add(self, choice: Hashable, won: bool) -> None:
        self._tries[choice] += 1
        self._wins[choice] += won

    def rate(self, choice: Hashable) -> float:
        return (self._wins[choice] + 1) / (self._tries[choice] + 2)

    def wins(self, choice: Hashable) -> int:
        return self._wins[choice]

    def promise(self, tool: str) -> float:
        """Of a change. One that a tool has often made tells less than a rare one."""
        if self.changes < _LEAST_SHARE * self.calls:
            return self.rate(tool) ** 4
        return self.rate(tool) ** 2 / math.sqrt(1 + self.wins(tool))


class _Place(NamedTuple):
    """A parameter: the names that lead to it, from the tool's on, and what is said of it."""

    path: tuple[str, ...]
    about: str

    def inner(self, name: str, schema: _Fields) -> "_Place":
        return _Place((*self.path, name), f"{' '.join(self.path)} {schema.get('description', '')}")


class CallMaker:
    """The calls of one episode. They follow from the seed, the `experience` and the replies alone.

    `given` are values that the world's users know without being shown them.
    """

    def __init__(
        self, schemas: Sequence[Schema], seed: str, experience: Experience, given: Json = None
    ) -> None:
        self._schemas = {schema_name(schema): schema for schema in schemas}
        self._dice, self._experience = Dice(seed), experience
        self._given = list(values_in(given))
        self._earlier: deque[Seen] = deque(maxlen=_MOST_REMEMBERED)
        self._choices: list[Hashable] = []
        self._seen: dict[Source, list[Seen]] = {}
        self._parameters: _Fields = {}
        self._in_state: set[Source] = set()
        self._is_wrong = self._has_state = False

    def call(self, state: object) -> Json:
        """The next call. Tell `observe` what came of it."""
        dice, experience = self._dice, self._experience
        writers = [name for name, schema in self._schemas.items() if not is_read_only(schema)]
        aims = bool(writers) and experience.changes < _CHANGING_SHARE * (experience.calls + 1)
        if aims:
            name = self._weighted({name: experience.promise(name) for name in writers})
        else:
            name = self._dice.pick(list(self._schemas))
        shown = grouped(values_in(state), lambda seen: seen.source)
        earlier = grouped([*self._given, *self._earlier], lambda seen: seen.source)
        # What the state no longer has makes a near miss.
        self._seen = {**earlier, **shown} if aims or dice.below(4) else {**shown, **earlier}
        self._has_state, self._in_state = state is not None, set(shown)
        self._parameters = schema_part(self._schemas[name]["function"], "parameters")
        self._is_wrong = is_wrong = not aims and not dice.below(_ONE_WRONG_IN)
        self._choices = []
        arguments = self._object(self._resolved(self._parameters), _Place((name,), ""))
        if is_wrong:
            self._choices = []
            if self._is_wrong and arguments and not dice.below(2):  # No value was made wrong.
                del arguments[self._dice.pick(list(arguments))]
        return {"name": name, "arguments": arguments}

    def observe(self, name: str, arguments: Json, reply: str, failed: bool, changed: bool) -> None:
        """Learn from a call, be it made up or not."""
        experience = self._experience
        experience.calls += 1
        experience.changes += changed
        experience.add(name, changed)
        worked = changed if experience.wins(name) else not failed
        for choice in dict.fromkeys(self._choices):
            experience.add(choice, worked)
        self._choices = []
        if not failed:
            value = reply_value(reply)
            self._earlier += values_in(arguments)
            if not isinstance(value, str):
                self._earlier += values_in(value, name)
            elif not self._has_state:
                self._earlier += words_in(value, name)

    def _value(self, schema: _Fields, place: _Place, records: list[object]) -> Json:
        """`records` are those that gave the values beside this one."""
        schema, dice = self._resolved(schema), self._dice
        kind = self._kind(schema)
        options: list[Json] = (
            [schema["const"]] if "const" in schema else schema_list(schema, "enum")
        )
        if options and not (self._is_wrong and kind in _TYPES):
            return self._dice.pick(options)
        if len(place.path) > _DEEPEST or kind == "null":
            return None
        if kind == "object":
            return self._object(schema, place)
        if kind == "array":
            return self._array(schema, place, records)
        if kind == "boolean":
            return bool(dice.below(2))
        if self._is_wrong and dice.below(3):
            self._is_wrong = False
            return wrong_value(dice, place.path[-1], schema, kind)
        return self._scalar(schema, kind, place, records)

    def _object(self, schema: _Fields, place: _Place) -> dict[str, Json]:
        required, properties = schema_list(schema, "required"), schema_part(schema, "properties")
        found: dict[str, Json] = {}
        records: list[object] = []
        for name in properties:
            part = schema_part(properties, name)
            inner = place.inner(name, part)
            if name in required or (len(inner.path) < _DEEPEST and self._chosen(inner, _GIVEN)):
                found[name] = self._value(part, inner, records)
        return found

    def _array(self, schema: _Fields, place: _Place, records: list[object]) -> list[Json]:
        size = self._dice.pick([1, 1, 1, 1, 1, 1, 2, 2, 2, 3, 0])
        fewest, most = bound(schema, "minItems", 0), bound(schema, "maxItems", _MOST_ITEMS)
        size = int(min(max(size, fewest), most, _MOST_ITEMS))
        items, found = schema_part(schema, "items"), list[Json]()
        if self._kind(self._resolved(items)) == "array":
            place = place._replace(path=(*place.path, place.path[-1]))
        for _ in range(size):
            item = self._value(items, place, [*records])
            if item not in found or len(found) < fewest:
                found.append(item)
        return found

    def _scalar(self, schema: _Fields, kind: str, place: _Place, records: list[object]) -> Json:
        name, types = place.path[-1], _TYPES[kind]
        offered = [Seen(_SUGGESTED, value, None) for value in suggested(schema)]
        fitting = {
            source: own
            for source, values in (self._seen | {_SUGGESTED: offered}).items()
            if (own := [seen for seen in values if type(seen.value) in types])
        }
        weights = {
            source: likeness(source, name, place.about) + 0.1 / len(fitting) for source in fitting
        }
        if self._has_state:
            for source in weights.keys() - self._in_state:
                weights[source] /= 8
        related = {
            source: own
            for source, values in fitting.items()
            if (own := [seen for seen in values if any(seen.record is r for r in records)])
        }
        for source in related:
            weights[source] *= 3
        if _SUGGESTED in weights:
            weights[_SUGGESTED] = 0.5
        source = self._chosen(place, weights | {_NEW: 0.3})
        if source == _NEW and kind == "string":
            return new_text(self._dice, name, schema)
        if source == _NEW:
            return new_number(self._dice, schema, whole=kind == "integer")
        seen = self._dice.pick(
            (related if source in related and self._dice.below(4) else fitting)[source]
        )
        if seen.record is not None:
            records.append(seen.record)
        return seen.value

    def _resolved(self, schema: _Fields) -> _Fields:
        """Without references, and with one of any alternatives."""
        for _ in range(_DEEPEST):
            key = next((key for key in ("$ref", "anyOf", "oneOf", "allOf") if key in schema), "")
            if not key:
                break
            if key == "$ref":
                chosen = self._parameters
                for name in str(schema[key]).split("/")[1:]:
                    chosen = schema_part(chosen, name)
            else:
                listed = schema_list(schema, key)
                options = [o for o in listed if isinstance(o, dict) and o.get("type") != "null"]
                chosen = self._dice.pick(options or [{}])
            schema = {name: part for name, part in schema.items() if name != key} | chosen
        return schema

    def _kind(self, schema: _Fields) -> str:
        kind = schema.get("type")
        if isinstance(kind, list):
            kind = self._dice.pick([each for each in kind if each != "null"] or ["null"])
        if kind in (*_TYPES, "object", "array", "boolean", "null"):
            return str(kind)
        return "object" if "properties" in schema else "array" if "items" in schema else "string"

    def _chosen(self, place: _Place, weights: Mapping[T, float]) -> T:
        """What has worked here, or under this name in any tool, is likelier. None is ruled out."""

        def weight(option: T) -> float:
            own, shared = (self._experience.rate((path, option)) for path in paths)
            return weights[option] * (0.1 + own) ** 2 * (0.1 + shared)

        paths = place.path, ("", *place.path[1:])
        found = self._weighted({option: weight(option) for option in weights})
        self._choices += [(path, found) for path in paths]
        return found

    def _weighted(self, weights: Mapping[T, float]) -> T:
        left = sum(weights.values()) * self._dice.below(2**30) / 2**30
        for option, weight in weights.items():
            left -= weight
            if left < 0:
                return option
        return next(iter(weights))

"""Texts and numbers that no episode has shown, to suit a schema or to miss it."""

import math
import re
import uuid
from typing import Any

from nextstate.core.json_values import Json
from nextstate.core.tools.schemas import schema_list
from nextstate.util.dice import Dice

_WORDS = (
    "amber", "anchor", "aspen", "basil", "beacon", "birch", "bramble", "canyon", "cedar", "clover",
    "comet", "coral", "dune", "elm", "ember", "fern", "fjord", "garnet", "ginger", "harbor",
    "hazel", "heron", "indigo", "iris", "jasper", "juniper", "kelp", "lagoon", "larch", "lotus",
    "maple", "meadow", "nectar", "nutmeg", "ochre", "olive", "orchid", "pebble", "pine", "quartz",
    "quince", "raven", "reef", "saffron", "sage", "slate", "thistle", "tulip", "umber", "valley",
    "violet", "walnut", "willow", "yarrow", "zephyr",
)  # fmt: skip
_QUOTED = re.compile(r"""(?<!\w)['"`]([\w./:@-]{1,40})['"`]""")
_LONGEST = 1000


def new_text(dice: Dice, name: str, schema: dict[str, Any]) -> str:
    """Addresses are under `.invalid`, a domain that never resolves."""
    word = dice.pick(_WORDS)
    day = f"2025-{1 + dice.below(12):02}-{1 + dice.below(28):02}"
    clock = f"{8 + dice.below(10):02}:{30 * dice.below(2):02}:00"
    forms = {
        "date": day,
        "time": clock,
        "date-time": f"{day}T{clock}Z",
        "email": f"{word}@example.invalid",
        "uri": f"https://example.invalid/{word}",
        "url": f"https://example.invalid/{word}",
        "uuid": str(uuid.UUID(int=dice.below(2**53) ** 3 % 2**128, version=4)),
    }
    last_word = re.split(r"[\W_]|(?=[A-Z][a-z])", name)[-1].lower()
    if form := forms.get(str(schema.get("format"))) or forms.get(last_word):
        return form
    if not dice.below(3):
        word += f"-{dice.pick(_WORDS)}"
    shortest = min(int(bound(schema, "minLength", 0)), _LONGEST)
    return word.ljust(shortest, "x")[: int(bound(schema, "maxLength", _LONGEST))]


def new_number(dice: Dice, schema: dict[str, Any], whole: bool) -> int | float:
    """Mostly a small one, within the schema's range."""
    low = bound(schema, "minimum", bound(schema, "exclusiveMinimum", -math.inf) + 1)
    high = bound(schema, "maximum", bound(schema, "exclusiveMaximum", math.inf) - 1)
    first = max(low, min(1, high)) if high > 1 else max(low, high - 1)
    span = min(high - first + 1, dice.pick((3, 3, 10, 100)))
    number = math.ceil(first) + dice.below(max(1, int(span)))
    return number if whole or dice.below(4) or number + 0.5 > high else number + 0.5


def wrong_value(dice: Dice, name: str, schema: dict[str, Any], kind: str) -> Json:
    """Of the right type, and likely to be refused. No number is so large as to take long."""
    if kind == "string":
        return new_text(dice, name, {}) if dice.below(4) else ""
    beyond = bound(schema, "maximum", math.inf)
    return dice.pick((0, -1, int(min(beyond, 998)) + 1))


def suggested(schema: dict[str, Any]) -> list[Json]:
    """A schema's examples and default, and what its description quotes."""
    quoted = _QUOTED.findall(str(schema.get("description", "")))
    return [*schema_list(schema, "examples"), schema.get("default"), *quoted]


def bound(schema: dict[str, Any], key: str, default: float) -> float:
    value: float = schema[key] if type(schema.get(key)) in (int, float) else default
    return value

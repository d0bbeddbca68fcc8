"""Code that only serves formats which earlier releases stored."""

from collections.abc import Sequence
from typing import Any

from nextstate.core.json_values import Json

# Learned models of format 1


def upgrade_learned_model(model: dict[str, Any]) -> dict[str, Any]:
    """Rewrite a model's rules with format 2's operators, which give exactly the same values."""
    for game in model["games"].values():
        laws = [*game.get("tick", ()), *game.get("scoring", ())]
        for verb in game.get("verbs", {}).values():
            laws += verb.get("laws", ())
        for law in laws:
            if law.get("subject"):
                law["subject"] = _upgrade_term(*law["subject"])
            for rule in law.get("rules", ()):
                rule["when"] = [_upgrade_term(*test) for test in rule["when"]]
                rule["then"] = _upgrade_term(*rule["then"])
    return model | {"format": 2}


def _upgrade_term(op: str, data: str = "", operands: Sequence[Any] = ()) -> Json:
    terms = [_upgrade_term(*operand) for operand in operands]
    own: Json = ["property", data, [["me"]]]
    match op, terms:
        case "below zero", []:
            return ["those", "", [["less", "", [own, ["constant", "0"]]]]]
        case "said", []:
            return ["those", "", [["in task", "", [own]]]]
        case "share", [part, whole, digits]:
            return ["rounded", "", [["over", "", [part, whole]], digits]]
        case "product", _:
            return ["fold", "product", terms]
        case "joined", _:
            return ["joined", " ", terms]
    return [op, data, terms]


# Templates

_GAMES, _OTHERS, _COMPACT = "e15f48cfcdf23659", "f7a348d2f6ac6255", "1f1ece855c0c24ca"
_RELEASED_TEMPLATES = {
    "369fbbdcbe6d2b79": _GAMES,  # objects
    "0930ff06cffb8aed": _OTHERS,  # facts
    "6e1915430d9efe29": _OTHERS,  # json
    "6422e796dea6fb1b": _OTHERS,  # text
    "7d604c44f557813a": _COMPACT,  # objects
    "2325ee27c70da4a7": _COMPACT,  # facts
    "9dc23d18e5fd28fb": _COMPACT,  # json
    "d28c4aec13cce29b": _COMPACT,  # text
}
"""The hash of each of our templates, with that of the released file that gave the same prompts."""


def is_released_template(file_hash: str) -> bool:
    return file_hash in _RELEASED_TEMPLATES.values()


def released_template_hash(current: str, with_methods: bool) -> str:
    """The hash by which manifests know a template, so that runs which a release began resume.

    An edited template is not in the table, and so starts new runs. Under `--reason` or `--shots`,
    the releases gave games the template of the other worlds.
    """
    released = _RELEASED_TEMPLATES.get(current, current)
    return _OTHERS if released == _GAMES and with_methods else released

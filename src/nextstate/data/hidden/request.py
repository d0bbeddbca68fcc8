"""What a call asks for, and what it gives."""

import re
from functools import lru_cache

from nextstate.core.json_values import walk
from nextstate.core.tools.calls import Call, is_id_name
from nextstate.data.hidden.words import as_number, is_small, name_words, normal, noun_of, words_of

MOST_OPERANDS = 12
_ARITHMETIC = re.compile(r"[(\d. ]*+[-+*/%^][-+*/%^()., \d]++")
_DATE_OR_CODE = re.compile(r"\+?\d++(?:[-/]\d++){2,}")
_LOOKS_UP = re.compile(
    "get|list|search|find|read|look|lookup|fetch|show|view|query|retrieve|describe|check|inspect"
)
_EDITS = re.compile("update|edit|modify|change|rename|move|mark|assign|approve|close|delete|remove")
_CHANGES = re.compile(
    "add|create|make|insert|register|open|start|book|place|submit|post|send|write|save|upload|set"
    "|copy|apply|schedule|reserve|cancel|refund|return|pay|charge|deposit|withdraw|transfer|buy"
    f"|sell|checkout|{_EDITS.pattern}"
)


def subject(value: object, noun: str) -> str:
    """What an id names. A small one needs its noun, as user 1 is not order 1."""
    return f"{noun} {normal(value)}" if is_small(value) else normal(value)


@lru_cache(maxsize=1024)
def _purpose(tool: str) -> tuple[bool, bool, bool]:
    """By the first known verb in its name, whether a tool looks up, changes, and may make."""
    for word in name_words(tool):
        if _LOOKS_UP.fullmatch(word):
            return True, False, False
        if _CHANGES.fullmatch(word):
            return False, True, not _EDITS.fullmatch(word)
    return False, False, False


class Request:
    """A call's `subjects` are the ids and names in it, and its `topic` is all of them together."""

    def __init__(self, call: Call) -> None:
        self.tool, self.tool_words = call.name, name_words(call.name)
        self.looks_up, self.changes, self.may_make = _purpose(call.name)
        self.noun = next(reversed(self.tool_words), "")
        parts = list(walk(call.arguments))
        self.sizes = [len(part) for _, _, part in parts if isinstance(part, list)][:MOST_OPERANDS]
        self.values = [(key, part) for _, key, part in parts if not isinstance(part, dict | list)]
        self.facts = {(key, normal(value)) for key, value in self.values}
        self.words = {word for _, value in self.values for word in words_of(value)}
        self.ids: dict[str, tuple[str, str]] = {}
        """The key and the subject of each id."""
        self.amounts: list[float] = []
        self.is_arithmetic = False
        names = []
        for key, value in self.values:
            if is_id_name(key):
                self.ids[normal(value)] = key, subject(value, noun_of(key) or self.noun)
            elif (number := as_number(value)) is not None:
                self.amounts.append(number)
            elif isinstance(value, str) and value:
                if _ARITHMETIC.fullmatch(value) and not _DATE_OR_CODE.fullmatch(value):
                    self.is_arithmetic = True
                else:
                    names.append(normal(value))
        self.subjects = [*(name for _, name in self.ids.values()), *names][:MOST_OPERANDS]
        choices = map(normal, self.amounts if self.looks_up else ())  # A page or a year.
        self.topic = " ".join([*self.subjects, *choices])

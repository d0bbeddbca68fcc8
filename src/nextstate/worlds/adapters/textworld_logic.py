"""TextWorld's own rules, run on facts that name things as the player does."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from textworld.logic import Proposition, State, Variable

from nextstate.errors import NextstateError
from nextstate.generic import grouped
from nextstate.state.plain.facts import spelt
from nextstate.state.plain.things import parse
from nextstate.state.values import Step

_CONDITION = re.compile(r"(goal|lose)(\d*)_(\d+_)?(.*)")
_Readings = dict[str, list[tuple[Any, dict[Any, Any]]]]
"""For each command, the rules that it may mean, with the things that it names."""


def first_facts(game: Any, path: Path) -> list[str]:
    """The world at the start, with the types and the quests."""
    names = {id: info.name or id for id, info in game.infos.items()}
    quests = [quest for quest in game.quests if not quest.optional]
    if len({*names.values()}) < len(names) or re.search("[,()]", "".join(names.values())):
        raise NextstateError(f"{path}: names must differ, and hold no comma or bracket.")
    if any(len(quest.win_events) > 1 for quest in quests):
        raise NextstateError(f"{path}: a quest with several ways to win cannot be spelt as facts.")
    groups = {"": game.world.facts}
    for number, quest in enumerate(quests, 1):
        label = number if len(quests) > 1 else ""
        events = {f"goal{label}_": event for event in quest.win_events}
        events |= {f"lose{label}_{n}_": event for n, event in enumerate(quest.fail_events, 1)}
        groups |= {prefix: event.condition.preconditions for prefix, event in events.items()}
    return sorted(
        {f"type({names[id]}, {info.type})" for id, info in game.infos.items()}
        | {
            f"{prefix}{fact.name}({', '.join(names[v.name] for v in fact.arguments)})"
            for prefix, facts in groups.items()
            for fact in facts
        }
    )


class Logic:
    def __init__(self, knowledge: Any) -> None:
        self._knowledge = knowledge
        self._rules = [
            (template, knowledge.rules[name])
            for name, template in sorted(knowledge.inform7_commands.items())
            if name in knowledge.rules
        ]
        self._named: tuple[object, dict[str, Any], _Readings] = (None, {}, {})
        self._built: tuple[object, Any] = (None, None)

    def described(self) -> str:
        return "\n".join(f"{text}: {str(rule).partition(' :: ')[2]}" for text, rule in self._rules)

    def commands(self, facts: Sequence[str]) -> list[str]:
        """Every well-typed command. They depend only on what things there are."""
        return list(self._readings(facts)[1])

    def admissible(self, facts: Sequence[str]) -> list[str]:
        return [command for command in self.commands(facts) if self._action(facts, command)]

    def meant(self, facts: Sequence[str], text: str) -> str | None:
        """The command on offer that some words stand for, as `drop key` does for the one held."""
        offered = self._readings(facts)[1]
        if text in offered and self._action(facts, text):
            return text
        words = [word for word in text.lower().split() if word != "the"]
        pattern = re.compile(r" (?:.* )?".join(map(re.escape, words)), re.IGNORECASE)
        short = (c for c in offered if " from " not in c or "from" in words)
        fitting = list(filter(pattern.fullmatch, short))
        working = [command for command in fitting if self._action(facts, command)]
        for found in (working, fitting):
            whole = [c for c in found if c == text or len(c.split()) == len(words)]
            if len(whole or found) == 1:
                return (whole or found)[0]
        return None

    def step(self, facts: Sequence[str], command: str | None) -> Step:
        now = set(map(spelt, facts))
        if any(_standing(now)):
            return Step(facts, 0, True)
        if not (action := command and self._action(facts, command)):
            return Step(facts)
        now = now - set(map(_spelt, action.preconditions)) | set(map(_spelt, action.postconditions))
        now |= {
            f"achieved({n})" for kind, n, met in _conditions(now) if kind == "goal" and n and met
        }
        won, lost = _standing(now)
        return Step(sorted(now), int(won), won or lost)

    def _action(self, facts: Sequence[str], command: str) -> Any:
        things, readings = self._readings(facts)
        if (built := self._built)[0] != facts:
            known = (
                Proposition(name, [things[argument] for argument in arguments])
                for name, arguments in map(parse, facts)
                if things.keys() >= {*arguments} and name != "type" and not _CONDITION.match(name)
            )
            built = self._built = list(facts), State(self._knowledge.logic, known)
        for rule, mapping in readings[command]:
            for action in built[1].all_instantiations(rule, mapping):
                return action
        return None

    def _readings(self, facts: Sequence[str]) -> tuple[dict[str, Any], _Readings]:
        typed = sorted(arguments for name, arguments in map(parse, facts) if name == "type")
        if (named := self._named)[0] != typed:
            types, readings = self._knowledge.types, _Readings()
            things = {name: Variable(name, kind) for name, kind in typed}
            for template, rule in self._rules:
                slots = [slot for slot in rule.placeholders if f"{{{slot.name}}}" in template]
                choices = (
                    [t for t in things.values() if types.is_descendant_of(t.type, slot.type)]
                    for slot in slots
                )
                for chosen in product(*choices):
                    mapping = dict(zip(slots, chosen, strict=True))
                    text = template.format(**{s.name: t.name for s, t in mapping.items()})
                    reading = rule, types.constants_mapping | mapping
                    # The interpreter finds out for itself what a thing is taken from.
                    for wording in dict.fromkeys([text, text.partition(" from ")[0]]):
                        readings.setdefault(wording, []).append(reading)
            named = self._named = typed, things, dict(sorted(readings.items()))
        return named[1:]


def _spelt(fact: Any) -> str:
    return f"{fact.name}({', '.join(thing.name for thing in fact.arguments)})"


def _conditions(facts: set[str]) -> Iterator[tuple[str, str, bool]]:
    """For each way to win or lose a quest: which of these, the quest, and whether it is met."""
    found = filter(None, map(_CONDITION.match, facts))
    for (kind, quest, _), parts in grouped(found, lambda part: part.groups()[:3]).items():
        yield kind, quest, all(part[4] in facts for part in parts)


def _standing(facts: set[str]) -> tuple[bool, bool]:
    """Whether the game is won, and whether it is lost."""
    every = list(_conditions(facts))
    left = [(kind, met) for kind, quest, met in every if f"achieved({quest})" not in facts]
    lost = ("lose", True) in left
    has_goal = any(kind == "goal" for kind, _, _ in every)
    return has_goal and ("goal", False) not in left and not lost, lost

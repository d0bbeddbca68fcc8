"""TextWorld's own rules, run on facts that name things as the player does."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from textworld.logic import Proposition, State, Variable

from nextstate.core.formats.facts import normalize_fact, parse_fact
from nextstate.core.step import Step
from nextstate.util.errors import NextstateError
from nextstate.util.generic import grouped

_CONDITION = re.compile(r"(goal|lose)(\d*)_(\d+_)?(.*)")
_Groundings = dict[str, list[tuple[Any, dict[Any, Any]]]]
"""For each command, the rules that it may mean, with the things that it names."""
_PREPARATIONS = ("fried", "grilled", "roasted", "chopped", "diced", "sliced")
_PREPARE_MEAL = "prepare meal"
_EXACT = "exact(RECIPE)"
"""Marks a state in which the rule below holds. Logs that earlier releases recorded lack it."""
_RECIPE = f"""
Where {_EXACT} holds, {_PREPARE_MEAL} takes the longest rule that fits. For each base(f, i) it \
also needs in(f, I), and that f and i agree in each of: {", ".join(_PREPARATIONS)}."""
"""The rule of `tw-cooking` that only its Inform code has."""
_REWRITES = [
    (r"(?:(?:go|walk|run) )?(?:n|north)", "go north"),
    (r"(?:(?:go|walk|run) )?(?:e|east)", "go east"),
    (r"(?:(?:go|walk|run) )?(?:s|south)", "go south"),
    (r"(?:(?:go|walk|run) )?(?:w|west)", "go west"),
    (r"i|inv|take inventory", "inventory"),
    (r"l", "look"),
    (r"(?:x|watch|describe|check|read|l at|look at|l|look) (.+)", r"examine \1"),
    (r"(?:take|carry|hold|get|remove) (.+) (?:from|off) (.+)", r"take \1 from \2"),
    (r"(?:carry|hold|get|pick up) (?!.* from )(.+)", r"take \1"),
    (r"pick (?!.* from )(.+) up", r"take \1"),
    (r"(?:put|insert|drop|throw|discard) (.+) (?:in|inside|into) (.+)", r"insert \1 into \2"),
    (r"(?:put|drop|throw|discard) (.+) (?:on|onto) (.+)", r"put \1 on \2"),
    (r"(?:throw|discard|put down) (.+)", r"drop \1"),
    (r"put (.+) down", r"drop \1"),
    (r"(?:open|unwrap|uncover) (.+) with (.+)", r"unlock \1 with \2"),
    (r"(?:unwrap|uncover) (.+)", r"open \1"),
    (r"(?:close|shut|cover)(?: up)? (.+)", r"close \1"),
    (r"cook (.+) (?:in|on|using) (.+)", r"cook \1 with \2"),
    (r"(slice|dice|chop) (.+) using (.+)", r"\1 \2 with \3"),
]
"""Other ways to say the commands, for where there is no interpreter to read them."""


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
        | ({_EXACT} if _PREPARE_MEAL in game.kb.inform7_commands.values() else set())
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
        self._named: tuple[object, dict[str, Any], _Groundings] = (None, {}, {})
        self._by_event: dict[str, str] = {}
        self._built: tuple[object, Any] = (None, None)

    def describe_rules(self) -> str:
        lines = "\n".join(f"{text}: {str(rule).partition(' :: ')[2]}" for text, rule in self._rules)
        return lines + _RECIPE if _PREPARE_MEAL in dict(self._rules) else lines

    def commands(self, facts: Sequence[str]) -> list[str]:
        """Every well-typed command. They depend only on what things there are."""
        return list(self._groundings(facts)[1])

    def offers(self, facts: Sequence[str], text: str) -> bool:
        return text in self._groundings(facts)[1]

    def admissible(self, facts: Sequence[str]) -> list[str]:
        return [command for command in self.commands(facts) if self._action(facts, command)]

    def resolve(self, facts: Sequence[str], text: str) -> str | None:
        """The command on offer that some words stand for, as `drop key` does for the one held."""
        offered = self._groundings(facts)[1]
        if text in offered and self._action(facts, text):
            return text
        usual = text.lower() if text in offered else _usual_wording(text)
        words = [word for word in usual.split() if word != "the"]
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
        now = set(map(normalize_fact, facts))
        if any(_won_and_lost(now)):
            return Step(facts, 0, True)
        if not (action := command and self._action(facts, command)):
            return Step(facts)
        now -= set(map(_fact_text, action.preconditions))
        now |= set(map(_fact_text, action.postconditions))
        now |= {
            f"achieved({n})" for kind, n, met in _conditions(now) if kind == "goal" and n and met
        }
        won, lost = _won_and_lost(now)
        return Step(sorted(now), int(won), won or lost)

    def follow(self, facts: Sequence[str], events: Sequence[str]) -> Step:
        """The outcome of what the interpreter says it did, such as `taking the key`."""
        after = self.step(facts, None)
        for event in events:
            if not after.done:
                after = self.step(after.state, self._command_of(after.state, _event_key(event)))
        return after

    def _command_of(self, facts: Sequence[str], event: str) -> str | None:
        self._groundings(facts)
        if event in self._by_event:
            return self._by_event[event]
        for name, rooms in map(parse_fact, facts):  # One may go through a door by its name.
            if name == "link" and event == _event_key(f"going {rooms[1]}"):
                for command in self.admissible(facts):
                    if f"at(P, {rooms[2]})" in set(self.step(facts, command).state) - set(facts):
                        return command
        return None

    def _action(self, facts: Sequence[str], command: str) -> Any:
        things, groundings = self._groundings(facts)
        if (built := self._built)[0] != facts:
            known = (
                Proposition(name, [things[argument] for argument in arguments])
                for name, arguments in map(parse_fact, facts)
                if things.keys() >= {*arguments} and name != "type" and not _CONDITION.match(name)
            )
            built = self._built = list(facts), State(self._knowledge.logic, known)
        actions = (
            action
            for rule, mapping in groundings[command]
            for action in built[1].all_instantiations(rule, mapping)
        )
        if command == _PREPARE_MEAL and _EXACT in facts:
            longest = max(actions, key=lambda action: len(action.preconditions), default=None)
            return longest if _follows_recipe(facts) else None
        return next(actions, None)

    def _groundings(self, facts: Sequence[str]) -> tuple[dict[str, Any], _Groundings]:
        typed = sorted(arguments for name, arguments in map(parse_fact, facts) if name == "type")
        if (named := self._named)[0] != typed:
            types, groundings = self._knowledge.types, _Groundings()
            self._by_event = {}
            things = {name: Variable(name, kind) for name, kind in typed}
            for template, rule in self._rules:
                slots = [slot for slot in rule.placeholders if f"{{{slot.name}}}" in template]
                choices = (
                    [t for t in things.values() if types.is_descendant_of(t.type, slot.type)]
                    for slot in slots
                )
                for chosen in product(*choices):
                    mapping = dict(zip(slots, chosen, strict=True))
                    names = {slot.name: thing.name for slot, thing in mapping.items()}
                    text = template.format(**names)
                    event = self._knowledge.inform7_events[rule.name].format(**names)
                    self._by_event[_event_key(event)] = text
                    grounding = rule, types.constants_mapping | mapping
                    # The interpreter finds out for itself what a thing is taken from.
                    for wording in dict.fromkeys([text, text.partition(" from ")[0]]):
                        groundings.setdefault(wording, []).append(grounding)
            named = self._named = typed, things, dict(sorted(groundings.items()))
        return named[1:]


def _usual_wording(text: str) -> str:
    """A command in lower case, with the verb and the preposition of the game's rules."""
    text = " ".join(text.lower().split()).removesuffix(".")
    for pattern, usual in _REWRITES:
        if found := re.fullmatch(pattern, text):
            return found.expand(usual)
    return text


def _event_key(event: str) -> str:
    """The interpreter and the rules differ in articles, and in what they call drinking."""
    words = event.lower().replace("drinking carried thing", "drinking").split()
    return " ".join(word for word in words if word != "the")


def _follows_recipe(facts: Sequence[str]) -> bool:
    known = set(map(normalize_fact, facts))
    bases = (names for name, names in map(parse_fact, known) if name == "base")
    return all(
        f"in({food}, I)" in known
        and all(
            (f"{way}({food})" in known) == (f"{way}({wanted})" in known) for way in _PREPARATIONS
        )
        for food, wanted in bases
    )


def _fact_text(fact: Any) -> str:
    return f"{fact.name}({', '.join(thing.name for thing in fact.arguments)})"


def _conditions(facts: set[str]) -> Iterator[tuple[str, str, bool]]:
    """For each way to win or lose a quest: which of these, the quest, and whether it is met."""
    found = filter(None, map(_CONDITION.match, facts))
    for (kind, quest, _), parts in grouped(found, lambda part: part.groups()[:3]).items():
        yield kind, quest, all(part[4] in facts for part in parts)


def _won_and_lost(facts: set[str]) -> tuple[bool, bool]:
    """Whether the game is won, and whether it is lost."""
    every = list(_conditions(facts))
    left = [(kind, met) for kind, quest, met in every if f"achieved({quest})" not in facts]
    lost = ("lose", True) in left
    has_goal = any(kind == "goal" for kind, _, _ in every)
    return has_goal and ("goal", False) not in left and not lost, lost

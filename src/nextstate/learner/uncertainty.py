"""Reasons not to trust a prediction, such as a change that training never showed."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Literal
from zlib import crc32

from nextstate.core.equality import same_value
from nextstate.learner.language.changes import Example, value_before
from nextstate.learner.language.commands import Command
from nextstate.learner.language.laws import Rule
from nextstate.learner.language.meanings import of_scene
from nextstate.learner.language.older import situations
from nextstate.learner.language.scene import Scene
from nextstate.learner.language.terms import (
    FACTS,
    INEXPRESSIBLE,
    PLACE,
    WORKS,
    Case,
    Location,
    Slot,
)
from nextstate.learner.model import GameModel, VerbModel

MIN_SUPPORT = 3
"""A rule that was right fewer times than this in training is uncertain."""
MAX_ERROR_RATE = 0.02
"""So is a rule, a verb or a tick that was wrong on more than this share of its rows."""
Phase = Literal["action", "tick", "score"]
Sort = tuple[str, ...]
"""An object's type, and its flags that are true."""

_HASH_BYTES = 4


class UncertaintyCheck:
    """Gives the reasons for each phase, from its decided case and the rules that applied."""

    def __init__(self, model: GameModel, states_show_wins: bool) -> None:
        self._model = model
        self._types = frozenset(model.types)
        hashes = model.coverage or b""
        self._known = {hashes[at : at + _HASH_BYTES] for at in range(0, len(hashes), _HASH_BYTES)}
        self._has_coverage = model.coverage is not None
        knows_win = any(law.slot.key == "won" for law in model.scoring)
        self._never_won = bool(model.steps) and states_show_wins and not knows_win

    def of_input(self, scene: Scene, command: Command | None) -> Iterator[str]:
        """What is new in a state, and in the command if the task has one."""
        if not self._types.issuperset([item.type for item in scene.objects]):
            yield "an object is of a type that was never seen"
        if command and (reason := _novelty(self._model.verbs.get(command.verb), command, scene)):
            yield reason

    def of_action(self, case: Case, applied: Sequence[Rule]) -> Iterator[str]:
        yield from self._of_rules("action", case, applied)
        verb = self._model.verbs.get(case.command.verb)
        if verb and verb.missed > MAX_ERROR_RATE * verb.rows:
            yield "the rules leave some effects of this verb unexplained"

    def of_tick(self, case: Case, applied: Sequence[Rule]) -> Iterator[str]:
        yield from self._of_rules("tick", case, applied)
        if self._model.missed_ticks > MAX_ERROR_RATE * self._model.ticks:
            yield "the rules leave some effects of the tick unexplained"

    def of_scoring(self, case: Case, applied: Sequence[Rule]) -> Iterator[str]:
        yield from self._of_rules("score", case, applied)
        verb = self._model.verbs.get(case.command.verb)
        if verb and verb.missed_scores > MAX_ERROR_RATE * verb.rows:
            yield "the rules leave some scoring after this verb unexplained"
        # A command with a word or a number is unlikely to be meant to do nothing.
        has_details = case.command.words[0] or case.command.number is not None
        if self._never_won:
            yield "exploration never won the game"
        elif self._has_coverage and verb and has_details and not (verb.laws or self._model.scoring):
            yield "neither this verb nor any scoring was ever seen at work"

    def _of_rules(self, phase: Phase, case: Case, applied: Sequence[Rule]) -> Iterator[str]:
        if any(r.right < MIN_SUPPORT or r.wrong > MAX_ERROR_RATE * r.right for r in applied):
            yield "a rule that applies has little support, or has exceptions"
        if INEXPRESSIBLE in case.new:
            yield "a change is due that no rule can express"
        if self._has_coverage and not self._known.issuperset(map(_hash, _signatures(phase, case))):
            yield "training never showed such things, or such a change to them"


def _novelty(verb: VerbModel | None, command: Command, scene: Scene) -> str | None:
    """What is new about a command, if anything is."""
    if verb is None:
        return "the verb was never seen"
    if any(command.words) and not command.plain_words().issubset(verb.words):
        return "the command has a word that was never seen with its verb"
    for index, at in enumerate(command.arguments):
        seen = verb.types[index] if index < len(verb.types) else ()
        if at is not None and scene.objects[at].type not in seen:
            return "the verb was never seen with an object of this type"
    if verb.situations is not None and not situations(command, scene).issubset(verb.situations):
        return "the verb was seldom seen at work, and never in this situation"
    return None


def hash_coverage(examples: Mapping[Phase, Iterable[Example]]) -> bytes:
    """The sorted hashes of the signatures that training showed, concatenated."""
    found: set[Hashable] = set()
    for phase, of_phase in examples.items():
        for example in of_phase:
            found.update(_signatures(phase, example.case))
    return b"".join(sorted(map(_hash, found)))


def _signatures(phase: Phase, case: Case) -> Iterator[Hashable]:
    """Each change of a decided case, paired with the situation in which it is made."""
    command = case.command
    if not (case.new or phase == "tick"):
        return
    sorts, holders = _sorts(case, None)
    if phase == "tick":
        yield from sorts
    if not (changed := _changed(case)):
        return
    outcome = tuple(sorted({slot for slots in changed.values() for slot in slots}))
    verb = (command.verb, *command.words[0][:1])
    yield phase, verb if phase == "action" else (), outcome
    for index, at in enumerate(command.arguments):
        if at is not None:
            yield phase, verb, index, sorts[at], holders[at][:1], outcome
    if phase == "score":
        yield from ((sort, held[:1], outcome) for sort, held in zip(sorts, holders, strict=True))
    for at, slots in changed.items():
        if at is not None and at not in command.arguments:
            yield phase, sorts[at], holders[at], tuple(sorted(slots))


@of_scene
def _sorts(scene: Scene, _: None) -> tuple[list[Sort], list[Sort]]:
    """The sort of each object, and that of its holder."""
    sorts = [
        (item.type, *sorted([key for key, value in item.properties.items() if value is True]))
        for item in scene.objects
    ]
    return sorts, [() if at is None else sorts[at] for at in scene.holder]


def _changed(case: Case) -> dict[int | None, set[tuple[str, str]]]:
    """For each object, the slots that get a value other than the one that they have."""
    found: defaultdict[int | None, set[tuple[str, str]]] = defaultdict(set)
    for slot, values in case.new.items():
        if slot.born is None and slot != WORKS:
            for location, value in values.items():
                if not _is_unchanged(case, slot, location, value):
                    found[location[0]].add((slot.kind, slot.key))
    return found


def _is_unchanged(case: Case, slot: Slot, location: Location, value: object) -> bool:
    me, entry = location
    if slot.kind in FACTS:
        held = entry in case.scene.facts.get(slot.key, ())
        if slot.kind == "add":
            return held
        return not held or location in case.new.get(Slot("add", slot.key), ())
    if slot == PLACE:
        return me is not None and case.scene.holder[me] == value
    return same_value(value_before(case, slot, location), value)


@lru_cache(maxsize=2**14)
def _hash(signature: Hashable) -> bytes:
    return crc32(ascii(signature).encode()).to_bytes(_HASH_BYTES)

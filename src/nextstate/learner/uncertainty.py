"""Reasons not to trust a prediction."""

from collections.abc import Iterator, Sequence

from nextstate.learner.coverage import Coverage, Phase
from nextstate.learner.language.commands import NUMBER, OBJECT, Command
from nextstate.learner.language.laws import Rule
from nextstate.learner.language.scene import Scene
from nextstate.learner.language.terms import BEYOND, Case
from nextstate.learner.model import GameModel, VerbModel

LEAST_SUPPORT = 3
"""A rule that training confirmed fewer times than this is doubted."""
MOST_ERRORS = 0.02
"""So is a rule, a verb or a tick that was wrong on more than this share of the training rows."""


class UncertaintyCheck:
    """Has a method for each phase, given its case once decided and the rules that applied."""

    def __init__(self, model: GameModel) -> None:
        self._model = model
        self._types = frozenset(model.types)
        self._precedents = None if model.precedents is None else Coverage(model.precedents)
        won = any(law.slot.key == "won" for law in model.scoring)
        self._unfinished = bool(model.steps) and model.shape == "objects" and not won

    def of_input(self, scene: Scene, command: Command | None) -> Iterator[str]:
        """What is new in a state, and in the command if the task has one."""
        if not self._types.issuperset([item.type for item in scene.objects]):
            yield "an object is of a type that was never seen"
        if command is not None:
            yield from _novelty(self._model.verbs.get(command.verb), command, scene)

    def of_action(self, case: Case, applied: Sequence[Rule]) -> Iterator[str]:
        """About what the verb does."""
        yield from self._of_rules("action", case, applied)
        verb = self._model.verbs.get(case.command.verb)
        if verb and verb.missed > MOST_ERRORS * verb.rows:
            yield "the rules leave some effects of this verb unexplained"

    def of_tick(self, case: Case, applied: Sequence[Rule]) -> Iterator[str]:
        """About what time does."""
        yield from self._of_rules("tick", case, applied)
        if self._model.missed_ticks > MOST_ERRORS * self._model.ticks:
            yield "the rules leave some effects of the tick unexplained"

    def of_scoring(self, case: Case, applied: Sequence[Rule]) -> Iterator[str]:
        """About the progress."""
        yield from self._of_rules("score", case, applied)
        verb = self._model.verbs.get(case.command.verb)
        if verb and verb.missed_scores > MOST_ERRORS * verb.rows:
            yield "the rules leave some scoring after this verb unexplained"
        if self._unfinished:
            yield "exploration never won the game"
        elif self._precedents and verb and not (verb.laws or self._model.scoring):
            yield from _pointless(case.command)

    def _of_rules(self, phase: Phase, case: Case, applied: Sequence[Rule]) -> Iterator[str]:
        if any(r.right < LEAST_SUPPORT or r.wrong > MOST_ERRORS * r.right for r in applied):
            yield "a rule that applies has little support, or has exceptions"
        if BEYOND in case.new:
            yield "a change is due that no rule can express"
        if self._precedents and not self._precedents.cover(phase, case):
            yield "training never showed such things, or such a change to them"


def plain_words(command: Command) -> set[str]:
    """A command's words besides its verb, objects and numbers."""
    return set(command.shape()[1:]) - {OBJECT, NUMBER}


def _situations(command: Command, scene: Scene) -> Iterator[str]:
    """For each argument: the word after the verb, its type, its holder's type and its flags."""
    for index, at in enumerate(command.arguments):
        if at is not None:
            item, holder = scene.objects[at], scene.holder[at]
            flags = sorted(key for key, value in item.properties.items() if value is True)
            place = "" if holder is None else scene.objects[holder].type
            yield "|".join((str(index), *command.words[0][:1], item.type, place, *flags))


def _pointless(command: Command) -> Iterator[str]:
    """A command that says something is not likely to be meant to do nothing."""
    if command.words[0] or command.number is not None:
        yield "neither this verb nor any scoring was ever seen at work"


def _novelty(verb: VerbModel | None, command: Command, scene: Scene) -> list[str]:
    if verb is None:
        return ["the verb was never seen"]
    if any(command.words) and not plain_words(command).issubset(verb.words):
        return ["the command has a word that was never seen with its verb"]
    for index, at in enumerate(command.arguments):
        seen = verb.types[index] if index < len(verb.types) else ()
        if at is not None and scene.objects[at].type not in seen:
            return ["the verb was never seen with an object of this type"]
    if verb.situations is not None and not set(_situations(command, scene)) <= set(verb.situations):
        return ["the verb was seldom seen at work, and never in this situation"]
    return []

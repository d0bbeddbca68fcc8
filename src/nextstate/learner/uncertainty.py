"""Reasons not to trust a prediction."""

from collections.abc import Iterator, Sequence

from nextstate import migrations
from nextstate.learner.coverage import Coverage, Phase
from nextstate.learner.language.commands import Command
from nextstate.learner.language.laws import Rule
from nextstate.learner.language.scene import Scene
from nextstate.learner.language.terms import INEXPRESSIBLE, Case
from nextstate.learner.model import GameModel, VerbModel
from nextstate.learner.registry import get_view

MIN_SUPPORT = 3
"""A rule that was right fewer times than this in training is uncertain."""
MAX_ERROR_RATE = 0.02
"""So is a rule, a verb or a tick that was wrong on more than this share of its rows."""


class UncertaintyCheck:
    """Gives the reasons for each phase, from its decided case and the rules that applied."""

    def __init__(self, model: GameModel) -> None:
        self._model = model
        self._types = frozenset(model.types)
        self._coverage = None if model.coverage is None else Coverage(model.coverage)
        knows_win = any(law.slot.key == "won" for law in model.scoring)
        self._never_won = (
            bool(model.steps) and get_view(model.shape).states_show_wins and not knows_win
        )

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
        elif self._coverage and verb and has_details and not (verb.laws or self._model.scoring):
            yield "neither this verb nor any scoring was ever seen at work"

    def _of_rules(self, phase: Phase, case: Case, applied: Sequence[Rule]) -> Iterator[str]:
        if any(r.right < MIN_SUPPORT or r.wrong > MAX_ERROR_RATE * r.right for r in applied):
            yield "a rule that applies has little support, or has exceptions"
        if INEXPRESSIBLE in case.new:
            yield "a change is due that no rule can express"
        if self._coverage and not self._coverage.covers(phase, case):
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
    if verb.situations is not None:
        now = migrations.situations(
            command.words[0], command.arguments, scene.objects, scene.holder
        )
        if not now.issubset(verb.situations):
            return "the verb was seldom seen at work, and never in this situation"
    return None

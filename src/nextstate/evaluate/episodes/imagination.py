"""Asking a simulator about states of its own making, and comparing them with the real ones."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from msgspec import Struct, structs

from nextstate.core.differences import Difference, as_errors
from nextstate.core.excerpts import ExcerptSize
from nextstate.core.formats.objects.state import State
from nextstate.core.formats.objects.tree import ImpossibleState
from nextstate.core.query import Query
from nextstate.core.rules import Rules
from nextstate.core.state_format import StateFormat
from nextstate.core.step import Step
from nextstate.core.tasks import AnswerForm
from nextstate.core.transition import Transition
from nextstate.data.rules import world_rules
from nextstate.envs.world import World
from nextstate.evaluate.episodes.recorded import RecordedWorld
from nextstate.evaluate.episodes.records import RESPONSE_CHARS, EpisodeStep, Flaw
from nextstate.evaluate.one_step.records import grid
from nextstate.simulators.oracle import OracleSimulator
from nextstate.simulators.protocol import (
    BaseSimulator,
    Workload,
    as_reply,
    predicted_step,
    reply_text,
)
from nextstate.util.errors import Crashed, NextstateError, Unreadable, WorldError
from nextstate.util.generic import both_ends, clipped
from nextstate.util.parallel import check_stop

_STATE_CHARS = 50_000
_LINE_CHARS = 300
_MOST_LINES = 10
_ROOM = ExcerptSize(places=3, context=60, short=30)
_MAX_SCORE = 1e15


class Guess(Struct, frozen=True):
    """A predicted state, or else a fault and its reason. `response` is the raw text, if any."""

    state: Step | None
    fault: Flaw | None = None
    reason: str = ""
    response: str = ""

    @property
    def flawed(self) -> str:
        """The fault, as the start of a sentence."""
        return (
            "The program crashed" if self.fault == "crashed" else f"The prediction is {self.fault}"
        )


class Judged(Struct, frozen=True):
    """A step's record, the simulator's state to go on from, and all that is wrong in that state."""

    step: EpisodeStep
    imagined: Step | None
    wrong: Sequence[Difference] = ()


class Imagination(Struct, frozen=True):
    """One world as a simulator sees it. No guess depends on the world's own steps."""

    simulator: BaseSimulator
    world: World
    answer: AnswerForm = "diff"
    rules: Rules | None = None

    @property
    def shape(self) -> StateFormat[Any]:
        return self.world.format

    def opening(self, start: Step) -> Step:
        """What a simulator starts from. Only the oracle, being the world, gets what is hidden."""
        is_world = isinstance(self.simulator, OracleSimulator) and self.world.plain
        return start if is_world else start.without_memory()

    def query(self, state: Step, command: str, action: Any = None) -> Query:
        """The question about one whole step. The `action` is by default the world's."""
        action = self.world.action(command) if action is None else action
        row = Transition(self.world.name, 0, state, action, state, self.world.shape)
        return self.shape.query(row, "full", self.answer, self.rules)

    def guess(self, state: Step, command: str, action: Any = None) -> Guess:
        """The simulator's next state, once it is known to be one that could exist."""
        check_stop()
        query, response = self.query(state, command, action), ""
        try:
            prediction = self.simulator.predict(query)
            if not isinstance(prediction, Step | State):
                reply = as_reply(query, prediction)
                response = reply_text(query, reply)
                predicted = predicted_step(query, reply)
            elif self.simulator.writes_text:
                predicted = self._checked(query, state, prediction)
            else:
                predicted = self.shape.to_step(prediction, state)
            if not abs(self.shape.progress(predicted).score) <= _MAX_SCORE:
                earned = "reward" if self.world.plain else "score"
                raise Unreadable(f"the {earned} is not a number within ±{_MAX_SCORE:g}")
            return Guess(self.shape.continued(state, predicted, bool(response)), response=response)
        except Crashed as error:
            return Guess(None, "crashed", str(error))
        except Unreadable as error:
            return Guess(None, "unreadable", str(error), response)
        except NextstateError as error:  # A simulator that runs the world passes its errors on.
            if not isinstance(cause := error.__cause__ or error, WorldError):
                raise
            return Guess(None, "impossible", self._fails(cause), response)

    def commands(self, state: Step) -> list[str]:
        """What a state offers. Raises `ImpossibleState` if the world can make nothing of it."""
        try:
            return self.world.commands(state)
        except WorldError as error:
            raise ImpossibleState(self._fails(error)) from error

    def view(self, state: Step) -> str:
        """What a player would see in a state, in the world's words."""
        try:
            return self.world.describe(state)
        except WorldError:
            return f"The {self.world.noun} cannot describe this state."

    def playable(self, guess: Guess) -> Guess:
        """The same guess, unless it is a state whose commands the world cannot list."""
        try:
            if guess.state is not None:
                self.commands(guess.state)
        except ImpossibleState as error:
            return Guess(None, "impossible", str(error), guess.response)
        return guess

    def judge(
        self,
        guess: Guess,
        before: Step,
        command: str,
        after: Step,
        wrong_before: Sequence[Difference] = (),
    ) -> Judged:
        """Set a guess against the real step from `before` to `after`."""
        shape, real = self.shape, after
        step = self._real_step(before, command, after)
        wrong = shape.differences("full", real, guess.state) if guess.state else []
        if wrong:
            guess = self.playable(guess)
        response = both_ends(guess.response, RESPONSE_CHARS)
        if guess.state is None:
            errors = [clipped(guess.reason, _LINE_CHARS)]
            step = structs.replace(step, errors=errors, fault=guess.fault, response=response)
            return Judged(step, None)
        if not wrong:
            return Judged(step, shape.aligned(guess.state, real))
        known = {found.place for found in wrong_before}
        new = [found for found in wrong if found.place not in known]
        old = [found for found in wrong if found.place in known]
        reply = None
        if wrong[0].kind == "reply":  # So much of it holds the first difference.
            reply = clipped(wrong[0].got, len(wrong[0].expected) + RESPONSE_CHARS)
        step = structs.replace(
            step,
            errors=as_errors([*new, *old][:_MOST_LINES], _ROOM) + _others(wrong),
            reply=reply,
            wrong=len(wrong),
            broke=list(dict.fromkeys(found.key for found in new)),
            imagined=shape.progress(guess.state),
            response=response if new else "",
        )
        return Judged(step, guess.state, wrong)

    def _real_step(self, before: Step, command: str, after: Step) -> EpisodeStep:
        changed = self.shape.differences("full", self.shape.unchanged(before), after)
        changes = [
            clipped(found.got, _LINE_CHARS) if found.kind == "reply" else found.as_change()
            for found in changed[:_MOST_LINES]
        ]
        facts = command, after.observation, self.shape.progress(after), changes + _others(changed)
        state = both_ends("\n".join(self.shape.lines(before)), _STATE_CHARS)
        if self.world.shape == "text":
            return EpisodeStep(*facts, opening=state)
        return EpisodeStep(*facts, before=state)

    def _checked(self, query: Query, before: Step, state: Step | State) -> Step:
        """A copy of a user's state, who could have put anything in it, and may change it later."""
        try:
            hash(state.memory)
        except TypeError:
            kind = type(state.memory).__name__
            raise NextstateError(
                f"A prediction's memory must be hashable, and a {kind} is not."
            ) from None
        try:
            step = self.shape.to_step(state.replace(task_text=before.task_text), before)
            return self.shape.validate(query, step)
        except (
            TypeError,
            ValueError,
            AttributeError,
            RecursionError,
            msgspec.DecodeError,
        ) as error:
            parts = "JSON values" if self.world.plain else "objects and JSON values"
            raise Unreadable(f"the state is not made of {parts}: {error}") from None

    def _fails(self, error: BaseException) -> str:
        known = isinstance(error, ImpossibleState)
        return str(error) if known else f"the {self.world.noun} fails on it: {error}"


def _others(differences: Sequence[Difference]) -> list[str]:
    """The line that counts those that get none of their own."""
    rest = len(differences) - _MOST_LINES
    return [f"and {rest} more"] if rest > 0 else []


def imagine(
    simulator: BaseSimulator, world: World, answer: str, rules: object = None
) -> Imagination:
    """Check that a simulator can be asked about a world, with `--answer` and `--rules` as given."""
    source = rules_source(rules, world)
    [asked] = grid(["full"], [answer], [source])
    simulator.bind(Workload(truths([world])))
    told = world_rules(source, world)
    if world.plain and simulator.prompted and source != "none" and not told:
        raise NextstateError(f"{world.name} has no rules of its own. Use --rules none or FILE.")
    return Imagination(simulator, world, asked.answer, told)


def rules_source(given: object, world: World) -> str:
    """The value of `--rules`, whose default depends on the world."""
    return str(given or ("none" if world.plain else "builtin"))


def truths(worlds: Iterable[World]) -> dict[str, World | None]:
    """The worlds of a `Workload`. Of a log, only the rows are known."""
    return {world.name: None if isinstance(world, RecordedWorld) else world for world in worlds}

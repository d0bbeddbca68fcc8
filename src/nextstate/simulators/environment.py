"""`SimulatedEnvironment`: a simulator as a world, for rollouts, plans, `play` and Gymnasium."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from random import Random
from typing import Literal, NoReturn

from msgspec import Struct

from nextstate.core.chance import current_seed
from nextstate.core.formats.objects.state import State
from nextstate.core.formats.objects.tree import ImpossibleState
from nextstate.core.json_values import Json, hash_bytes
from nextstate.core.query import Query
from nextstate.core.rules import Rules
from nextstate.core.step import Step
from nextstate.core.tasks import ANSWER_FORMS, AnswerForm
from nextstate.core.transition import Transition
from nextstate.data.rules import world_rules
from nextstate.envs.world import World, WorldWrapper
from nextstate.simulators.distributions import Answer, draw, query_rng
from nextstate.simulators.protocol import (
    BaseSimulator,
    Prediction,
    Workload,
    as_reply,
    predicted_step,
    reply_text,
)
from nextstate.util.errors import Crashed, NextstateError, Unreadable, WorldError, unknown
from nextstate.util.parallel import check_stop

Fault = Literal["unreadable", "impossible", "crashed"]

_MAX_SCORE = 1e15
_LANGUAGE_MODEL_SAMPLES = 16
"""The most that a free language model is asked for one step's outcomes."""


class PredictedStep(Struct, frozen=True):
    """A simulator's next step, and the raw text that it was read from, if any."""

    step: Step
    response: str = ""


class UnusablePrediction(WorldError):
    """A simulator answered, but with no state that an episode can go on from."""

    def __init__(self, fault: Fault, reason: str, response: str = "") -> None:
        self.fault, self.reason, self.response = fault, reason, response
        self.headline = (
            "The program crashed" if fault == "crashed" else f"The prediction is {fault}"
        )
        super().__init__(f"{self.headline}: {reason}.")


class _Memories(Struct, frozen=True):
    """A step's memory, where the world needs its own to give replies."""

    simulator: object
    world: object


class SimulatedEnvironment(WorldWrapper):
    """A simulator takes the steps. The `inner` world gives the starts, the actions and the goal.

    It takes no step in a live world, unless the simulator is the oracle. `step` is for an agent or
    a player, who needs an observation. `predict` is the same without one, and does less work.
    """

    def __init__(
        self,
        simulator: BaseSimulator,
        inner: World,
        answer: AnswerForm = "diff",
        given_rules: Rules | None = None,
    ) -> None:
        super().__init__(inner)
        self.simulator, self.answer, self.given_rules = simulator, answer, given_rules

    def start(self, variant: int) -> Step:
        real = self.inner.start(variant)
        return _joined(self.start_from(real), real.memory)

    def start_from(self, real: Step) -> Step:
        """A real step as the simulator may see it."""
        return real if self.simulator.sees_memory else real.without_memory()

    def step(self, at: Step, action: Json) -> Step:
        """Raises `UnusablePrediction`."""
        predicted = self.predict(at, action)
        self.check_playable(predicted)
        hidden = at.memory.world if isinstance(at.memory, _Memories) else None
        replied = self.inner.with_reply(at.replace(memory=hidden), action, predicted.step)
        return _joined(replied.replace(memory=predicted.step.memory), replied.memory)

    def query(self, at: Step, action: Json) -> Query:
        """What the simulator is asked about a step."""
        at = _simulators(at)
        row = Transition(self.name, 0, at, action, at, self.shape, criteria=self.criteria)
        return self.format.query(row, "full", self.answer, self.given_rules)

    def predict(self, at: Step, action: Json) -> PredictedStep:
        """The simulator's next step, if its format allows it. Raises `UnusablePrediction`.

        It draws by the seed of the current `Chance`. A language model gets none, so that its
        prompts and cached replies stay those of a single answer.
        """
        query, seed, simulator = self.query(at, action), current_seed(), self.simulator
        if seed and simulator.varies and not (simulator.prompted or simulator.sees_memory):
            query = query.replace(sample=_sample_of(seed))
        prediction = self._ask(query)
        if isinstance(prediction, list):
            prediction = draw(prediction, Random(seed) if seed else query_rng(query))
        return self._read(query, at, prediction)

    @property
    def is_sampled(self) -> bool:
        """Whether the simulator may be asked about a step many times."""
        return not (self.simulator.paid or self.simulator.zero_temperature)

    def outcomes(
        self,
        at: Step,
        action: Json,
        seed: str,
        samples: int,
        on_call: Callable[[], None] = lambda: None,
    ) -> Iterator[tuple[float, PredictedStep]]:
        """The simulator's list of outcomes, or else samples, each after its share.

        Those that cannot be used are left out. `on_call` is told of each call to the simulator.
        """
        query, simulator = self.query(at, action), self.simulator
        if not (simulator.varies and self.is_sampled):
            samples = 1
        elif simulator.prompted:
            samples = min(samples, _LANGUAGE_MODEL_SAMPLES)
        for number in range(samples):
            if samples > 1:
                query = query.replace(sample=_sample_of(f"{seed} {number}"))
            on_call()
            try:
                prediction = self._ask(query)
            except UnusablePrediction:
                continue
            if isinstance(prediction, list) and number:
                prediction = draw(prediction, query_rng(query))
            pairs = prediction if isinstance(prediction, list) else [(1 / samples, prediction)]
            for share, answer in pairs:
                with suppress(UnusablePrediction):
                    yield share, self._read(query, at, answer)
            if isinstance(prediction, list):
                return

    def _ask(self, query: Query) -> Prediction:
        check_stop()
        try:
            return self.simulator.predict(query)
        except NextstateError as error:
            self._raise_unusable(error, "")

    def _read(self, query: Query, at: Step, prediction: Answer) -> PredictedStep:
        state_format, response = self.format, ""
        try:
            if not isinstance(prediction, Step | State):
                reply = as_reply(query, prediction)
                response = reply_text(query, reply)
                step = predicted_step(query, reply)
            elif self.simulator.writes_text:
                step = self._checked_copy(query, at, prediction)
            else:
                step = state_format.to_step(prediction, at)
            if not abs(state_format.progress(step).score) <= _MAX_SCORE:
                raise Unreadable(f"the {self.score_name} is not a number within ±{_MAX_SCORE:g}")
            return PredictedStep(state_format.continued(at, step, bool(response)), response)
        except NextstateError as error:
            self._raise_unusable(error, response)

    def _raise_unusable(self, error: NextstateError, response: str) -> NoReturn:
        """An error that is no fault of the prediction is raised as it is."""
        if isinstance(error, Crashed):
            raise UnusablePrediction("crashed", str(error)) from error
        if isinstance(error, Unreadable):
            raise UnusablePrediction("unreadable", str(error), response) from error
        cause = error.__cause__ or error  # A simulator that runs the world passes its errors on.
        if isinstance(cause, WorldError):
            raise self._impossible(cause, response) from error
        raise error

    def check_playable(self, predicted: PredictedStep) -> None:
        """Raise `UnusablePrediction` if the world cannot list the actions of a predicted state."""
        try:
            self.inner.commands(_simulators(predicted.step))
        except WorldError as error:
            raise self._impossible(error, predicted.response) from error

    def commands(self, at: Step) -> Sequence[Json]:
        return self.inner.commands(_simulators(at))

    def won(self, at: Step) -> bool:
        return self.inner.won(_simulators(at))

    def describe(self, at: Step) -> str:
        try:
            return self.inner.describe(_simulators(at))
        except WorldError:
            return f"The {self.noun} cannot describe this state."

    def public_state(self, at: Step) -> object:
        return self.inner.public_state(_simulators(at))

    def _checked_copy(self, query: Query, before: Step, value: Step | State) -> Step:
        """A user could have put anything in their state, and may change it later."""
        try:
            hash(value.memory)
        except TypeError:
            kind = type(value.memory).__name__
            raise NextstateError(
                f"A prediction's memory must be hashable, and a {kind} is not."
            ) from None
        try:
            step = self.format.to_step(value.replace(task_text=before.task_text), before)
            return self.format.validate(query, step)
        except (TypeError, ValueError, AttributeError, RecursionError) as error:
            raise Unreadable(f"the state is not made of fitting JSON values: {error}") from None

    def _impossible(self, error: WorldError, response: str) -> UnusablePrediction:
        if isinstance(error, ImpossibleState):
            return UnusablePrediction("impossible", str(error), response)
        return UnusablePrediction("impossible", f"the {self.noun} fails on it: {error}", response)


def simulate(
    simulator: BaseSimulator, world: World, answer: str = "diff", rules: object = None
) -> SimulatedEnvironment:
    """Check that a simulator can be asked about a world, with `--answer` and `--rules` as given."""
    if answer not in ANSWER_FORMS:
        raise unknown("answer form", answer, ANSWER_FORMS)
    simulator.bind(Workload({world.name: world.ground_truth}))
    source = str(rules or world.default_rules)
    given_rules = world_rules(source, world)
    if simulator.prompted and source != "none" and not given_rules:
        raise NextstateError(f"{world.name} has no rules of its own. Use --rules none or FILE.")
    return SimulatedEnvironment(simulator, world, answer, given_rules)


def _sample_of(seed: str) -> int:
    """A `Query.sample`, which is never 0."""
    return 1 + hash_bytes(seed.encode()) % (2**31 - 1)


def _joined(step: Step, world_memory: object) -> Step:
    if world_memory is None:
        return step
    return step.replace(memory=_Memories(step.memory, world_memory))


def _simulators(at: Step) -> Step:
    """A step with only the simulator's memory."""
    return at.replace(memory=at.memory.simulator) if isinstance(at.memory, _Memories) else at

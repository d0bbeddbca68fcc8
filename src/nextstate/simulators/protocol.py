"""The interface of a simulator, and reading what it predicts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from msgspec import Struct

from nextstate.core.answers.attempts import sole_answer
from nextstate.core.answers.literals import parse_json
from nextstate.core.json_values import Json
from nextstate.core.query import Query
from nextstate.core.step import Step
from nextstate.core.tasks import TaskName
from nextstate.core.tools.criteria import Judge
from nextstate.data.store import Store
from nextstate.envs.world import World
from nextstate.models.base import ENDINGS, Ending, Estimate, Reply, Usage
from nextstate.simulators.distributions import Answer, Distribution, draw, query_rng
from nextstate.util.errors import Crashed, NextstateError, Unanswered, Unreadable
from nextstate.util.files import to_json
from nextstate.util.generic import Closable, K
from nextstate.util.parallel import map_unordered

if TYPE_CHECKING:
    from nextstate.learner.record import TrainingRecord
    from nextstate.simulators.options import SimulatorOptions

Prediction = Answer | Distribution
"""The next step, a text or a reply that holds it, or a list of those after their probabilities."""
Samples = tuple[Answer, ...]
"""Independent answers to one question."""


@runtime_checkable
class Simulator(Protocol):
    """Anything that predicts the next state."""

    def predict(self, query: Query, /) -> Prediction:
        """The state after the query's task, or a text that holds it in the query's answer form."""


class Workload(Struct, frozen=True):
    """What a simulator is about to be asked, as far as that is known."""

    worlds: Mapping[str, World | None]
    """By name. None stands for a world of which there are only rows."""
    rows: Store | None = None
    """The rows that will be judged. They may hold other worlds too."""
    tasks: Sequence[TaskName] = ("full",)
    folder: Path | None = None
    """The run's locked folder, for whatever a restart or a later reader needs."""
    queries: Iterable[Query] = ()
    """Those still unanswered, if they are known in advance. They can be read once."""
    resumes: Path | None = None
    """For a dry run, the folder of the run that would go on. It may only be read."""

    @property
    def shapes(self) -> dict[str, str]:
        """The name of each world's state format, where the rows or the world give it."""
        if self.rows is not None:
            return {name: self.rows.shape(name) for name in self.worlds}
        return {name: world.shape for name, world in self.worlds.items() if world}

    @property
    def judges(self) -> dict[str, Judge]:
        """For the same worlds: whether the state is asked for, the reply, or both."""
        if self.rows is not None:
            return {name: self.rows.judge(name) for name in self.worlds}
        judging = {name: world.judging for name, world in self.worlds.items() if world}
        return {name: (own and own.judge) or "state" for name, own in judging.items()}


class BaseSimulator(Closable):
    """A simulator with what a run needs beyond `predict`. Users' simulators are wrapped in one."""

    name: str
    """As written on the command line."""
    concurrency = 1
    """How many threads may call `predict` at once."""
    prompted = False
    """Whether a language model or a person reads its questions, and so needs the rules."""
    writes_text = False
    """Whether a prediction may be a text that has to be read."""
    in_memory = False
    """Whether it is a Python object. If that has changed, its run starts anew."""
    reopens = False
    """Whether its name is enough to open it in another process."""
    sees_memory = False
    """Whether it is the world itself, and so starts with what the world hides."""
    varies = True
    """Whether it may answer one query in several ways, and so has to be sampled."""
    paid = False
    """Whether each request may cost money."""
    zero_temperature = False
    """Whether it is a language model that the user has told not to vary."""
    sample_seed: object = None
    """The seed that the user gave a language model, if any."""
    unordered: tuple[str, ...] = ()
    """The keys that `--unordered` named when it was learned or written."""
    opened_from: "tuple[object, SimulatorOptions] | None" = None
    """What a user opened it from. A run opens its own from that, with its own ledger."""

    def bind(self, workload: Workload) -> None:
        """Get ready for a workload, or refuse it with a `NextstateError`.

        A run calls this before it reads `identity`, and again once it has its folder. Each call
        adds to the earlier ones.
        """

    def predict(self, query: Query, /) -> Prediction:
        """See `Simulator.predict`."""
        raise NotImplementedError

    def predict_all(
        self, queries: Iterable[tuple[K, Query]]
    ) -> Iterator[tuple[K, Prediction | Unanswered]]:
        """Predictions in any order, each with its key."""
        return map_unordered(self.predict, queries, self.concurrency)

    def sample_all(
        self, rows: Iterable[tuple[K, Sequence[Query]]]
    ) -> Iterator[tuple[K, Samples | Distribution | Unanswered]]:
        """The same for each row's queries, which differ only in their `sample`."""
        return map_unordered(self._sample, rows, self.concurrency)

    def _sample(self, queries: Sequence[Query]) -> Samples | Distribution:
        """One that lists its outcomes is not asked again."""
        answers: list[Answer] = []
        for query in queries:
            predicted = self.predict(query)
            if isinstance(predicted, list):
                if not answers:
                    return predicted
                predicted = draw(predicted, query_rng(query))
            answers.append(predicted)
        return tuple(answers)

    def prompt(self, query: Query) -> str | None:
        """What a language model would be sent, if there is one."""
        return None

    def estimate(self, queries: Iterable[Query]) -> Estimate:
        """What answering would take. Nothing is sent."""
        return Estimate(sum(1 for _ in queries), 0, Usage(), 0, 0.0)

    def identity(self) -> dict[str, object]:
        """Everything besides the name that can change a prediction, for the manifest."""
        return {}

    def record(self, game: str, shape: str) -> "TrainingRecord | None":
        """What it was trained on in a world, if that is known."""
        return None

    def cost_warning(self, predictions: int) -> str | None:
        """What to tell the user before up to so many predictions, if nothing caps their cost."""
        return None


def as_reply(query: Query, prediction: Prediction | dict[str, Json]) -> Reply:
    """Any prediction as text. A state is written out in the query's answer form."""
    if isinstance(prediction, list):
        prediction = draw(prediction, query_rng(query))
    if isinstance(prediction, Reply):
        return prediction
    if isinstance(prediction, str):
        return Reply(prediction)
    if isinstance(prediction, Step):
        prediction = validated(query, prediction)
    try:
        if isinstance(prediction, dict):
            return Reply(to_json(prediction).decode())
        return Reply(query.format.answer_text(query, query.format.to_step(prediction)))
    except (TypeError, ValueError, AttributeError, RecursionError) as error:
        raise NextstateError(
            f"The state predicted for a row of {query.game} cannot be written as JSON: {error}. It "
            "must hold `Object`s whose properties are plain JSON values, or for a log be a `Step`."
        ) from error


def validated(query: Query, prediction: Step) -> Step:
    """A `Step` from anyone's code, checked."""
    try:
        return query.format.validate(query, prediction)
    except (TypeError, ValueError, AttributeError) as error:
        raise NextstateError(
            f"The Step predicted for a row of {query.game} cannot be judged: {error}."
        ) from error


def predicted_step(query: Query, reply: Reply) -> Step:
    """The step that a reply stands for. Raises `Unreadable` if it has none."""
    if reply.ending == "crashed":
        raise Crashed(reply.text)
    if reply.ending == "unreadable":
        raise Unreadable(reply.text)
    # A draft in reasoning that the token limit cut short is no answer; whole JSON is.
    may_be_whole = reply.ending == "cut_off" and query.format.answers_in_json
    if reply.ending in ENDINGS and not (may_be_whole and parse_json(reply.text) is not None):
        raise Unreadable(ENDINGS[reply.ending])
    return query.format.parse(query, reply_text(query, reply))


class NoPrediction(Unreadable):
    """A method has read a reply that holds no state. Its row ends as that reply did."""

    def __init__(self, reason: str, ending: Ending = "complete") -> None:
        super().__init__(reason)
        self.ending = ending


def read_prediction(query: Query, prediction: Prediction | dict[str, Json]) -> Step:
    """The step that any prediction stands for. Raises `NoPrediction` if it has none."""
    reply = as_reply(query, prediction)
    try:
        return predicted_step(query, reply)
    except Unreadable as error:
        raise NoPrediction(str(error), reply.ending) from None


def reply_text(query: Query, reply: Reply) -> str:
    """The text to judge. A server's reasoning parser may file a whole answer as the reasoning."""
    blank = reply.ending == "complete" and not reply.text.strip()
    misfiled = blank and sole_answer(reply.reasoning, query.format.answer_keys(query)) is not None
    return reply.reasoning if misfiled else reply.text

"""Methods: ways to answer one query with several requests."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from msgspec import structs

from nextstate.core.query import Query
from nextstate.core.step import Step
from nextstate.core.tasks import TaskName
from nextstate.core.transition import Transition
from nextstate.models.base import SAMPLING, Estimate, Exchange, Prompt, Reply, Usage
from nextstate.models.model import Model
from nextstate.simulators.llm.prompts import Prompter
from nextstate.simulators.llm.simulator import LanguageModelSimulator, warn_of_no_resuming
from nextstate.simulators.options import SimulatorOptions
from nextstate.simulators.protocol import (
    NoPrediction,
    Prediction,
    Workload,
    as_reply,
    read_prediction,
)
from nextstate.simulators.user import UserSimulator
from nextstate.util.errors import NextstateError, Unanswered, Unreadable
from nextstate.util.files.importing import load_object
from nextstate.util.generic import K
from nextstate.util.parallel import check_stop, map_unordered

_MOST_REQUESTS = 1000
_PHASES: tuple[TaskName, ...] = "action", "tick", "score"


class Ask(Protocol):
    def __call__(self, what: Query | str, /, sample: int = 0) -> Reply:
        """The model's reply. Each `sample` from 1 up is another random draw."""


Method = Callable[[Query, Ask], Prediction]


def once(query: Query, ask: Ask) -> Prediction:
    return ask(query)


def in_phases(method: Method, query: Query, ask: Ask) -> Prediction:
    """Task `full` as its phases, each from the state that the one before it predicted."""
    if query.task != "full":
        return method(query, ask)
    _check_phases([query.shape])
    shape = query.format
    step = given = shape.given(query)
    for task in (task for task in _PHASES if task in shape.tasks):
        row = Transition(query.game, 0, given, query.action, step, query.shape, acted=step)
        phase = row.query(task, query.answer, query.rules)
        try:
            step = read_prediction(phase, _reply_of(method, phase, ask))
        except NoPrediction as error:
            raise NoPrediction(f"in the {task} phase, {error}", error.ending) from None
    prediction: Prediction = shape.to_public(step)
    return prediction


def by_vote(method: Method, votes: int, query: Query, ask: Ask) -> Prediction:
    """The first sample of the largest group that predicts equal states."""

    def drawn(vote: int) -> Ask:
        return lambda what, sample=0: ask(what, sample * votes + vote)

    differences = query.format.differences
    samples = [_reply_of(method, query, drawn(vote)) for vote in range(1, votes + 1)]
    groups: list[tuple[Step, list[Reply]]] = []
    for reply in samples:
        with suppress(Unreadable):
            state = read_prediction(query, reply)
            alike = (own for other, own in groups if not differences(query.task, other, state))
            if group := next(alike, None):
                group.append(reply)
            else:
                groups.append((state, [reply]))
    most = max((group for _, group in groups), key=len, default=[])
    return structs.replace((most or samples)[0], confidence=len(most) / votes)


def _reply_of(method: Method, query: Query, ask: Ask) -> Reply:
    """What a method predicts, as a reply. One that finds no prediction has answered wrongly."""
    try:
        return as_reply(query, method(query, ask))
    except Unreadable as error:
        ending = error.ending if isinstance(error, NoPrediction) else "complete"
        if ending in ("complete", "unreadable"):
            return Reply(str(error), "unreadable")
        return Reply("", ending)


def _check_phases(shapes: Iterable[str]) -> None:
    if "text" in shapes:
        raise NextstateError("--phases is not for the text shape, where a step is one reply.")


class MethodSimulator(LanguageModelSimulator):
    """Votes over the phases of the user's method, or whichever of the three are in use."""

    _unit = "predictions of several requests"

    def __init__(
        self, name: str, model: Model, prompter: Prompter, options: SimulatorOptions
    ) -> None:
        super().__init__(name, model, prompter)
        self._options = options
        self._own = None if options.method is None else _loaded(options.method)
        self._method: Method = self._own.predict if self._own else once
        if options.phases:
            self._method = partial(in_phases, self._method)
        if options.votes:
            self._method = partial(by_vote, self._method, options.votes)

    def predict(self, query: Query, /) -> Reply:
        return self._answer((None, query))

    def predict_all(
        self, queries: Iterable[tuple[K, Query]]
    ) -> Iterator[tuple[K, Reply | Unanswered]]:
        try:
            yield from map_unordered(self._answer, ((q[0], q) for q in queries), self.concurrency)
        finally:
            self.model.update_warnings()

    def prompt(self, query: Query) -> str:
        return next((prompt.text for prompt in self._rehearsed(query)), "")

    def estimate(self, queries: Iterable[Query]) -> Estimate:
        """A prompt that may depend on a reply counts as new, since that reply is made up here."""
        rows, unique = 0, 0
        independent = not (self._own or self._options.phases)

        def prompts() -> Iterator[Prompt]:
            nonlocal rows, unique
            for query in queries:
                rows += 1
                for at, prompt in enumerate(self._rehearsed(query)):
                    unique -= 1
                    yield (
                        prompt if independent or not at else structs.replace(prompt, sample=unique)
                    )

        found = self.model.estimate(prompts())
        return structs.replace(found, prompts=rows)

    def bind(self, workload: Workload) -> None:
        tasks = workload.tasks
        if self._options.phases:
            _check_phases(workload.shapes.values())
            tasks = [*tasks, *_PHASES] if "full" in tasks else tasks
        if workload.folder and self._own and not self._own.identifiable:
            warn_of_no_resuming(self._own.name)
        # Which prompts will be sent is not known in advance.
        super().bind(structs.replace(workload, tasks=tasks, queries=()))

    def identity(self) -> dict[str, Any]:
        identity, options = super().identity(), self._options
        if options.votes:
            identity["votes"] = options.votes
            if identity["temperature"] == 0:
                identity["temperature"] = f"{SAMPLING} by default"
        if options.phases:
            identity["phases"] = True
        if self._own:
            identity["method"] = {"name": self._own.name} | self._own.identity()
        return identity

    def close(self) -> None:
        if self._own:
            self._own.close()
        super().close()

    def _answer(self, job: tuple[Any, Query]) -> Reply:
        key, query = job
        paid: list[Reply] = []
        kept: list[Exchange] = []

        def send(asked: Query, prompt: Prompt) -> Reply:
            paid.append(reply := self.model.complete(prompt, key))
            text = prompt.text if self._own else ""  # Ours can be rebuilt.
            said = reply.text, reply.ending, reply.reasoning
            kept.append(Exchange(asked.task, *said, prompt.sample, text))
            return reply

        return structs.replace(
            self._follow(query, send),
            usage=sum((reply.usage for reply in paid), Usage()),
            reused=bool(paid) and all(reply.reused for reply in paid),
            bought=min((reply.bought for reply in paid if reply.bought), default=""),
            replies=tuple(kept),
        )

    def _rehearsed(self, query: Query) -> list[Prompt]:
        """The prompts of a query, if the model were to predict no change each time."""
        prompts = []

        def send(asked: Query, prompt: Prompt) -> Reply:
            prompts.append(prompt)
            return Reply(
                asked.format.answer_text(
                    asked, asked.format.validate(asked, asked.format.given(asked))
                )
            )

        self._follow(query, send)
        return prompts

    def _follow(self, query: Query, send: Callable[[Query, Prompt], Reply]) -> Reply:
        failures: list[NextstateError] = []
        requests = iter(range(_MOST_REQUESTS))

        def ask(what: Query | str, sample: int = 0) -> Reply:
            try:
                check_stop()
                if next(requests, None) is None:
                    raise NextstateError(f"The method asks over {_MOST_REQUESTS:,} times a row.")
                prompt = self._prompt(query, what, sample)
                return send(what if isinstance(what, Query) else query, prompt)
            except NextstateError as error:
                failures.append(error)
                raise

        try:
            return _reply_of(self._method, query, ask)
        finally:
            if failures:  # A method that goes on after the cap or an outage has no answer.
                raise failures[0]

    def _prompt(self, query: Query, what: object, sample: object) -> Prompt:
        if not (what and isinstance(what, Query | str) and type(sample) is int and sample >= 0):
            raise NextstateError("`ask` takes a Query or a text, and a `sample` of 0 or more.")
        if sample and self._options.temperature == 0:
            raise NextstateError("The method asks for samples: leave out --temperature 0.")
        if isinstance(what, str):
            return structs.replace(self.prompter.free(query, what), sample=sample)
        return structs.replace(self.prompter.prompt(what), sample=sample)


def _loaded(method: Any) -> UserSimulator:
    name, module = None, None
    if isinstance(method, str) and method.startswith("py:"):
        name, (method, module) = method, load_object(method, "my_method")
    if not callable(method):
        raise NextstateError(
            "--method takes py:MODULE:OBJECT or, in Python, a function(query, ask), not "
            f"{name or method!r}."
        )
    return UserSimulator(method, name, module=module)

"""Simulators that ask a language model: once for each query, or several times by a method."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Protocol

from msgspec import structs

from nextstate.core.formats.registry import get_format
from nextstate.core.query import Query
from nextstate.core.step import Step
from nextstate.core.tasks import TaskName
from nextstate.core.tools.criteria import Criteria
from nextstate.core.tools.replies import is_error
from nextstate.core.transition import Transition
from nextstate.models.base import SAMPLING, Estimate, Exchange, Prompt, Reply
from nextstate.models.model import Model
from nextstate.simulators.distributions import sample_number
from nextstate.simulators.llm.prompts import Prompter
from nextstate.simulators.options import SimulatorOptions
from nextstate.simulators.protocol import (
    BaseSimulator,
    NoPrediction,
    Prediction,
    Samples,
    Workload,
    as_reply,
    read_prediction,
)
from nextstate.simulators.user import UserSimulator
from nextstate.util.errors import NextstateError, Unanswered, Unreadable
from nextstate.util.files.importing import load_object
from nextstate.util.generic import K, grouped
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
    if query.task != "full" or query.judge == "reply":
        return method(query, ask)
    given = query.format.given(query)
    step = given
    criteria = None if query.judge == "state" else Criteria(query.judge)
    for task in _phases(query.shape):
        row = Transition(query.game, 0, given, query.action, step, query.shape, "", step, criteria)
        phase = row.query(task, query.answer, query.rules)
        try:
            predicted = read_prediction(phase, _reply_of(method, phase, ask))
        except NoPrediction as error:
            raise NoPrediction(f"in the {task} phase, {error}", error.ending) from None
        if phase.judge != query.judge:  # The reply came with the action.
            predicted = predicted.replace(observation=step.observation, error=step.error)
        step = predicted
    return query.format.to_public(step)


def by_vote(method: Method, votes: int, query: Query, ask: Ask) -> Prediction:
    """The first sample of the largest group that predicts the same.

    Whether a call fails is put to the vote first. Otherwise a few equal errors would outvote
    successes that each make up other values.
    """

    def ask_for_vote(vote: int) -> Ask:
        return lambda what, sample=0: ask(what, sample * votes + vote)

    samples = [_reply_of(method, query, ask_for_vote(vote)) for vote in range(1, votes + 1)]
    readable: list[tuple[Step, Reply]] = []
    for reply in samples:
        with suppress(Unreadable):
            readable.append((read_prediction(query, reply), reply))
    sides = grouped(readable, lambda sample: _fails(query, sample[0]))
    groups: list[tuple[Step, list[Reply]]] = []
    for step, reply in max(sides.values(), key=len, default=[]):
        if group := next((own for other, own in groups if _agree(query, other, step)), None):
            group.append(reply)
        else:
            groups.append((step, [reply]))
    most = max((group for _, group in groups), key=len, default=[])
    return structs.replace((most or samples)[0], confidence=len(most) / votes)


def _fails(query: Query, step: Step) -> bool:
    return query.judge != "state" and (step.error or is_error(query.format.observation(step)))


def _agree(query: Query, one: Step, other: Step) -> bool:
    """Whether the other prediction would be right if the one were true."""
    if query.judge == "state":
        return not query.format.differences(query.task, one, other)
    given, criteria = query.format.given(query), Criteria(query.judge)
    row = Transition(query.game, 0, given, query.action, one, query.shape, criteria=criteria)
    return not row.differences(query.task, other)


def _reply_of(method: Method, query: Query, ask: Ask) -> Reply:
    """What a method predicts, as a reply. One that finds no prediction has answered wrongly."""
    try:
        return as_reply(query, method(query, ask))
    except Unreadable as error:
        ending = error.ending if isinstance(error, NoPrediction) else "complete"
        if ending in ("complete", "unreadable"):
            return Reply(str(error), "unreadable")
        return Reply("", ending)


def _phases(shape: str) -> list[TaskName]:
    """The tasks that make up a step in a format. It is an error if there is only one."""
    phases = [task for task in _PHASES if task in get_format(shape).tasks]
    if len(phases) < 2:
        raise NextstateError(f"--phases is not for the {shape} shape, where a step is one reply.")
    return phases


class LanguageModelSimulator(BaseSimulator):
    """Turns each query into a prompt, and returns the model's reply untouched."""

    prompted = writes_text = True
    _unit = "requests"
    """What one prediction costs."""

    def __init__(self, name: str, model: Model, prompter: Prompter) -> None:
        self.name = name
        self.model = model
        self.prompter = prompter
        self.concurrency = model.concurrency

    def predict(self, query: Query, /) -> Reply:
        return self.model.complete(self._sample_prompt(query))

    def predict_all(
        self, queries: Iterable[tuple[K, Query]]
    ) -> Iterator[tuple[K, Reply | Unanswered]]:
        return self.model.complete_all((key, self._sample_prompt(query)) for key, query in queries)

    def sample_all(
        self, rows: Iterable[tuple[K, Sequence[Query]]]
    ) -> Iterator[tuple[K, Samples | Unanswered]]:
        """A row waits for all its samples. Until then, the ledger holds those that are paid for."""
        waiting: dict[K, list[Reply | Unanswered | None]] = {}

        def queries() -> Iterator[tuple[tuple[K, int], Query]]:
            for key, own in rows:
                waiting[key] = [None] * len(own)
                yield from (((key, position), query) for position, query in enumerate(own))

        for (key, position), result in self.predict_all(queries()):
            waiting[key][position] = result
            if all(each is not None for each in waiting[key]):
                results = waiting.pop(key)
                failure = next((each for each in results if isinstance(each, Unanswered)), None)
                yield key, failure or tuple(each for each in results if isinstance(each, Reply))

    def _sample_prompt(self, query: Query) -> Prompt:
        prompt = self.prompter.prompt(query)
        return structs.replace(prompt, sample=query.sample) if query.sample else prompt

    def prompt(self, query: Query) -> str:
        return self.prompter.prompt(query).text

    def estimate(self, queries: Iterable[Query]) -> Estimate:
        return self.model.estimate(map(self._sample_prompt, queries))

    def identity(self) -> dict[str, object]:
        return self.model.identity | self.prompter.identity()

    def bind(self, workload: Workload) -> None:
        self.prompter.bind(workload)
        if workload.resumes:
            self.model.recall(workload.resumes)
        if workload.folder:
            self.prompter.save(workload.folder)
            self.model.attach(workload.folder)
            self.model.identify(map(self._sample_prompt, workload.queries))

    def cost_warning(self, predictions: int) -> str | None:
        if not self.model.uncapped:
            return None
        return (
            f"Up to {predictions:,} {self._unit}. --dry-run estimates their cost; --max-cost caps "
            "it."
        )

    def close(self) -> None:
        self.model.close()


class MethodSimulator(LanguageModelSimulator):
    """Applies whichever are in use of `--method`, `--phases` and `--votes`, from the inside out."""

    _unit = "predictions of several requests"

    def __init__(
        self, name: str, model: Model, prompter: Prompter, options: SimulatorOptions
    ) -> None:
        super().__init__(name, model, prompter)
        self._options = options
        self._user_method = None if options.method is None else _load_method(options.method)
        self._method: Method = self._user_method.predict if self._user_method else once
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
            jobs = ((key, (key, query)) for key, query in queries)
            yield from map_unordered(self._answer, jobs, self.concurrency)
        finally:
            self.model.update_warnings()

    def prompt(self, query: Query) -> str:
        return next((prompt.text for prompt in self._dry_run(query)), "")

    def estimate(self, queries: Iterable[Query]) -> Estimate:
        """A prompt that may depend on a reply counts as new, since that reply is made up here."""
        rows = 0
        unused_samples = count(-1, -1)
        depends_on_replies = self._user_method or self._options.phases

        def prompts() -> Iterator[Prompt]:
            nonlocal rows
            for query in queries:
                rows += 1
                for position, prompt in enumerate(self._dry_run(query)):
                    if position and depends_on_replies:
                        yield structs.replace(prompt, sample=next(unused_samples))
                    else:
                        yield prompt

        estimate = self.model.estimate(prompts())
        return structs.replace(estimate, prompts=rows)

    def bind(self, workload: Workload) -> None:
        tasks = list(workload.tasks)
        if self._options.phases:
            phases = [task for shape in set(workload.shapes.values()) for task in _phases(shape)]
            if "full" in tasks:
                tasks += phases
        # Which prompts will be sent is not known in advance.
        super().bind(structs.replace(workload, tasks=tasks, queries=()))

    def identity(self) -> dict[str, object]:
        identity = super().identity()
        options = self._options
        if options.votes:
            identity["votes"] = options.votes
            if identity["temperature"] == 0:
                identity["temperature"] = f"{SAMPLING} by default"
        if options.phases:
            identity["phases"] = True
        if self._user_method:
            identity["method"] = {"name": self._user_method.name} | self._user_method.identity()
        return identity

    def _answer(self, job: tuple[object, Query]) -> Reply:
        key, query = job
        paid: list[Reply] = []
        exchanges: list[Exchange] = []

        def send(asked: Query, prompt: Prompt) -> Reply:
            reply = self.model.complete(prompt, key)
            paid.append(reply)
            text = prompt.text if self._user_method else ""  # Ours can be rebuilt.
            exchanges.append(
                Exchange(asked.task, reply.text, reply.ending, reply.reasoning, prompt.sample, text)
            )
            return reply

        reply = self._run_method(query, send).paid_as(paid)
        return structs.replace(reply, replies=tuple(exchanges))

    def _dry_run(self, query: Query) -> list[Prompt]:
        """The prompts of a query, if the model were to predict no change each time."""
        prompts = []

        def send(asked: Query, prompt: Prompt) -> Reply:
            prompts.append(prompt)
            unchanged = asked.format.validate(asked, asked.format.given(asked))
            return Reply(asked.format.answer_text(asked, unchanged))

        self._run_method(query, send)
        return prompts

    def _run_method(self, query: Query, send: Callable[[Query, Prompt], Reply]) -> Reply:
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
        if query.sample:
            sample = sample_number(query.sample, sample)
        if isinstance(what, str):
            return structs.replace(self.prompter.free(query, what), sample=sample)
        return structs.replace(self.prompter.prompt(what), sample=sample)


def _load_method(method: object) -> UserSimulator:
    name, module = None, None
    if isinstance(method, str) and method.startswith("py:"):
        name = method
        method, module = load_object(name, "my_method")
    if not callable(method):
        raise NextstateError(
            "--method takes py:MODULE:OBJECT or, in Python, a function(query, ask), not "
            f"{name or method!r}."
        )
    return UserSimulator(method, name, module=module)

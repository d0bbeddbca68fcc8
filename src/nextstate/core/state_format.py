"""`StateFormat`: how one kind of state is compared, shown, answered and stored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, ClassVar, Generic

from msgspec import Struct, structs

from nextstate.core.answers.keys import Keys
from nextstate.core.differences import Difference
from nextstate.core.formats.objects.state import Object, State
from nextstate.core.json_values import Json
from nextstate.core.query import Query
from nextstate.core.renaming import Renaming, texts_in
from nextstate.core.rules import Rules
from nextstate.core.step import Progress, S, Step
from nextstate.core.tasks import AnswerForm, TaskName
from nextstate.core.tools.criteria import Judge
from nextstate.core.transition import Transition
from nextstate.util.files import to_json

USUAL_DIFF = 500
"""About how many characters a diff or a reply has."""
LONGEST_REPLY = 16_000
"""There is room for a reply of so many characters, and for more if the query has longer texts."""


class Wording(Struct, frozen=True):
    """The name of a format's `template`, and the phrases that the `json` template leaves open."""

    template: str = "json"
    state: str = "a JSON value"
    """Completes "Its state is"."""
    diff: str = '"state": the whole next state'
    """The keys of an answer under `--answer diff`."""
    diff_note: str = ""
    """Any sentences that explain those keys."""
    shows_history: bool = False
    """Whether a prompt shows earlier steps, so that `--history` counts."""

    def asking_for(self, judge: Judge) -> "Wording":
        """A prompt that asks for a reply has a template of its own."""
        if judge == "state":
            return self
        return structs.replace(self, template=f"{self.template}-reply")


class Rendering(Struct, frozen=True):
    """A query as a template's `row`, and the size of its answer in characters."""

    fields: dict[str, object]
    usual_answer: int
    longest_answer: int
    """A length that no right answer should need."""


class StateFormat(ABC, Generic[S]):
    """Only a format looks inside `Step.state`. Other code asks it, and never which one it is.

    A new format subclasses `JsonBasedFormat`, which has a default for every method here, and gets
    a line in `FORMATS`.
    """

    tasks: ClassVar[tuple[TaskName, ...]]
    answers_in_json: ClassVar[bool] = True
    has_state: ClassVar[bool] = True
    """Whether it shows the world's own state, and not only what was said."""
    public_type: ClassVar[type] = Step
    """What users' code gives and gets in place of a `Step`. See `to_step` and `to_public`."""
    wording: ClassVar[Wording] = Wording()

    # Comparing

    @abstractmethod
    def differences(self, task: TaskName, expected: Step[S], got: Step[S]) -> list[Difference]:
        """Where two steps disagree under `strict`, in the fields that a task judges."""

    def word_f1(self, expected: Step[S], got: Step[S] | None) -> float | None:
        """The overlap of words, in a format whose answers are words. None predicts nothing."""
        return None

    def misordered(
        self, expected: Step[S], got: Step[S], found: list[Difference]
    ) -> tuple[str, ...]:
        """If all that was `found` is the order of lists: the keys that `--unordered` would need."""
        return ()

    # Identifying inputs

    @abstractmethod
    def key(self, state: S) -> int:
        """A hash that is equal for the same input, however it is ordered or written.

        Learned models and programs store it, so it must never change.
        """

    def present_key(self, state: S) -> int:
        """The `key` of a state without the earlier steps that it holds."""
        return self.key(state)

    def earlier_steps(self, state: S) -> Iterable[tuple[S, Json]]:
        """Each earlier state and action whose outcome this state shows."""
        return ()

    def atoms(self, state: S) -> Iterable[tuple[Hashable, Hashable]]:
        """The parts that can change separately, each as its name and its value."""
        return ()

    # Questions and answers

    @abstractmethod
    def query(
        self, transition: Transition[S], task: TaskName, answer: AnswerForm, rules: Rules | None
    ) -> Query:
        """What a simulator is asked about a transition."""

    @abstractmethod
    def given(self, query: Query) -> Step[S]:
        """The step that a query starts from, which is also what `copy` predicts."""

    @abstractmethod
    def render(self, query: Query, history: int) -> Rendering:
        """A query for a prompt's template, with at most `history` characters of earlier steps."""

    @abstractmethod
    def answer_keys(self, query: Query) -> Keys:
        """What marks an answer to this query in a text."""

    @abstractmethod
    def schema(self, query: Query) -> dict[str, Json] | None:
        """The JSON Schema of an answer, for constrained decoding. It fixes only the form."""

    @abstractmethod
    def answer(self, query: Query, predicted: Step[S]) -> object:
        """A prediction in the query's answer form, ready for a JSON encoder."""

    def answer_text(self, query: Query, predicted: Step[S]) -> str:
        """The same, as text."""
        return to_json(self.answer(query, predicted)).decode()

    @abstractmethod
    def parse(self, query: Query, text: str) -> Step[S]:
        """The step that a text predicts. Raises `Unreadable` if it predicts none."""

    # Values from and for users' code

    def to_step(self, value: Any, before: Step[S] | None = None) -> Step[S]:
        """The step that a value of `public_type` stands for."""
        step: Step[S] = value
        return step

    def to_public(self, step: Step[S]) -> Step[S] | State:
        """A step as a value of `public_type`."""
        return step

    @abstractmethod
    def copy(self, step: Step[S]) -> Step[S]:
        """A checked copy that shares only its memory. Raises `ValueError` or `TypeError`."""

    @abstractmethod
    def copy_query(self, query: Query) -> Query:
        """A copy for users' code, which could otherwise change the truth in place."""

    def validate(self, query: Query, predicted: Step[S]) -> Step[S]:
        """A checked copy of what users' code predicted."""
        return self.copy(predicted)

    # Episodes

    def unchanged(self, step: Step[S]) -> Step[S]:
        """What follows a step if nothing happens."""
        return step.replace(reward=0, done=False) if step.reward or step.done else step

    def progress(self, step: Step[S]) -> Progress:
        """How the episode stands. Unless a state keeps the score, it is this step's reward."""
        return Progress(step.reward, step.done, step.done and step.reward > 0)

    @abstractmethod
    def continued(self, before: Step[S], predicted: Step[S], from_text: bool) -> Step[S]:
        """A prediction as the start of the next step. Raises `ImpossibleState`."""

    def told(self, predicted: Step[S], real: Step[S]) -> Step[S]:
        """A prediction with what the real episode's agent was told before its next action."""
        if predicted.task_text == real.task_text:
            return predicted
        return predicted.replace(task_text=real.task_text)

    @abstractmethod
    def aligned(self, predicted: Step[S], real: Step[S]) -> Step[S]:
        """A right prediction, with whatever no verdict asks for taken from the real step."""

    # Showing

    def observation(self, step: Step[S]) -> str:
        """The reply that a predicted step gives a player, if any."""
        return step.observation

    @abstractmethod
    def as_objects(self, step: Step[S]) -> tuple[Object, ...]:
        """A state as objects with properties, for planners and for ranking examples."""

    @abstractmethod
    def lines(self, step: Step[S]) -> list[str]:
        """A state for a person to read, without its task text and progress."""

    def speller(self, rows: Iterable[Transition[S]]) -> Callable[[Step[S]], Step[S]] | None:
        """What writes a step as some rows would, if one state can be spelt in several ways."""
        return None

    # Renaming

    def names(self, transition: Transition[S]) -> Iterator[str]:
        """The texts in a transition's action and states that hold names."""
        yield from texts_in(transition.action, skip_capitals=False)
        for step in (transition.before, transition.truth("action"), transition.after):
            yield from texts_in(step.state)

    def renamed(self, state: S, renaming: Renaming) -> S:
        """A state with new names."""
        return renaming.value(state)

    # Storing

    @abstractmethod
    def store(self, transition: Transition[S]) -> object:
        """A transition as it is stored, ready for a JSON encoder."""

    @abstractmethod
    def load(self, text: bytes) -> Transition[S]:
        """The transition that was stored as this JSON."""

    def load_state(self, value: Json) -> object:
        """A query's state, from its JSON."""
        return value

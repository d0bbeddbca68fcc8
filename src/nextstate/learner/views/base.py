"""Views: all that the predictor and the learner know about a state format."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Sequence
from operator import attrgetter
from typing import ClassVar, Generic, NamedTuple

from nextstate.core.json_values import Json
from nextstate.core.query import Query
from nextstate.core.step import Progress, S
from nextstate.core.transition import Transition
from nextstate.learner.language.changes import Example
from nextstate.learner.language.commands import Command, Grammar
from nextstate.learner.language.scene import Scene
from nextstate.learner.language.terms import OBJECT_KINDS, Case, Changes, Kind
from nextstate.learner.model import GameModel


class Observation(NamedTuple):
    """A transition as scenes. Equal states are the same `Scene` object."""

    action: Json
    before: Scene
    acted: Scene
    after: Scene
    scored: Scene
    """The scene that the scoring rules read."""
    progress: Progress
    next_progress: Progress
    key: Hashable
    """Equal for transitions that are the same example of an action."""


class Snapshot(NamedTuple, Generic[S]):
    """A state with its scene."""

    state: S
    scene: Scene


class View(ABC, Generic[S]):
    """Converts one format's states to scenes and its actions to commands, and applies changes."""

    slot_kinds: ClassVar[Collection[Kind]] = OBJECT_KINDS
    """What an action may change."""
    order = "Where several rules change the same thing, the first that applies is used."
    """How `apply` combines the rules' changes, as `rules show` says it."""
    identity: ClassVar[str] = "uuid"
    """The attribute that identifies an object from one state to the next."""
    states_show_wins: ClassVar[bool] = False
    """Whether a state says that the game is won, so that a model can have a rule for that."""

    def __init__(self, shape: str, grammar: Grammar) -> None:
        self.shape = shape
        self.grammar = grammar

    @abstractmethod
    def command(self, action: Json, scene: Scene) -> Command:
        """Parse an action, and find the objects that it names."""

    def scoring_case(
        self, before: Scene, command: Command, after: Scene, progress: Progress
    ) -> Case:
        """What scoring rules read: the scene `after`, with the command's objects found in it."""
        if command.arguments and after is not before:
            identity = attrgetter(self.identity)
            position = {identity(item): at for at, item in enumerate(after.objects)}
            arguments = [
                None if at is None else position.get(identity(before.objects[at]))
                for at in command.arguments
            ]
            command = command._replace(arguments=tuple(arguments))
        return Case(after, {}, command, progress, before)

    @abstractmethod
    def start(self, query: Query) -> tuple[Snapshot[S], Progress]:
        """The state and the progress that a query starts from."""

    @abstractmethod
    def given_next(self, query: Query, start: Snapshot[S]) -> Snapshot[S]:
        """The next state, for a task that gives it."""

    @abstractmethod
    def apply(self, now: Snapshot[S], changes: Changes) -> Snapshot[S]:
        """The state after some changes, of which there is at least one."""

    @abstractmethod
    def result(self, query: Query, end: Snapshot[S], progress: Progress) -> object:
        """A prediction, as the format's `public_type`."""


class LearningView(View[S]):
    """A view that also converts transitions to examples, so that laws can be learned."""

    checked_rows: ClassVar[int] = 0
    """The size of the sample of training rows on which a finished model is checked."""

    def __init__(self, shape: str, grammar: Grammar) -> None:
        super().__init__(shape, grammar)
        self.scenes: dict[Hashable, Scene] = {}
        """The distinct scenes that were observed."""
        self._examples: dict[tuple[Scene, Scene], Example] = {}

    def find_types(self, rows: Sequence[Transition[S]]) -> None:
        """If states do not give their objects' types, infer them and note them in `grammar`."""

    @abstractmethod
    def observe(self, row: Transition[S]) -> Observation:
        """Convert a transition."""

    @abstractmethod
    def induce_grammar(self, observations: Sequence[Observation]) -> None:
        """Update `grammar` with how commands are worded."""

    def example(self, before: Scene, after: Scene, command: Command) -> Example:
        """The changes between two observed scenes, as an example of what a command does."""
        if (before, after) not in self._examples:
            self._examples[before, after] = self._compare(before, after)
        known = self._examples[before, after]
        return Example(Case(before, known.case.new, command), known.already_last)

    @abstractmethod
    def annotate(self, model: GameModel) -> GameModel:
        """Add to a model what it stores about the observed states."""

    @abstractmethod
    def _compare(self, before: Scene, after: Scene) -> Example:
        """The changes between two scenes."""

"""Live worlds that are judged by their replies: a state is the transcript of the episode."""

from collections.abc import Iterable
from functools import cached_property

from msgspec import UNSET, UnsetType

from nextstate.core.formats.json import JsonFormat
from nextstate.core.json_values import Json, plain_copy
from nextstate.core.step import Step
from nextstate.envs.checked import CheckedWorld
from nextstate.envs.memory import Opaque
from nextstate.envs.world import World
from nextstate.util.errors import WorldError

_MOST_STARTS = 10_000


class TranscriptWorld(CheckedWorld):
    """The environment has no states of its own, and is given the transcript."""

    def first_working(self, at: Step, actions: Iterable[Json]) -> Json | UnsetType:
        """Each action gets a reply."""
        return next(iter(actions), UNSET)

    def _converted(self, step: Step, before: Step | None, action: Json) -> Step:
        if before is None:
            turns: list[Json] = [{"observation": step.observation}]
        else:
            turns = [*before.state, {"action": action, "observation": step.observation}]
        return super()._converted(step, before, action).replace(state=turns)


class _OwnStep(Opaque[Step]):
    """The step that the environment gave."""


class HiddenStateWorld(TranscriptWorld):
    """The environment has states, which are kept in the memory and shown to no simulator."""

    @cached_property
    def _starts(self) -> dict[str, Step]:
        """The environment's first steps, by their text."""
        return {}

    def start(self, variant: int) -> Step:
        first = super().start(variant)
        if len(self._starts) > _MOST_STARTS:
            self._starts.clear()
        self._starts[first.observation] = first.memory.content
        return first

    def first_working(self, at: Step, actions: Iterable[Json]) -> Json | UnsetType:
        return self._first_changing(at, actions, JsonFormat())

    def won(self, at: Step) -> bool:
        """The environment's `won` would need its state, which a simulator's step lacks."""
        return World.won(self, at)

    def _converted(self, step: Step, before: Step | None, action: Json) -> Step:
        own = _OwnStep(step.replace(state=plain_copy(step.state), observation=""))
        return super()._converted(step, before, action).replace(memory=own)

    def _to_step_from(self, at: Step) -> Step:
        if not isinstance(at.memory, _OwnStep):
            raise WorldError(f"{self.name} cannot step from its text alone")
        return super()._to_step_from(at.memory.content)

    def _to_list_for(self, at: Step) -> Step:
        """A simulator's transcript has the actions of the episode's start."""
        if isinstance(at.memory, _OwnStep):
            return super()._to_list_for(at.memory.content)
        if start := self._starts.get(at.state[0]["observation"]):
            return super()._to_list_for(start)
        raise WorldError(f"no episode of {self.name} starts with this text")

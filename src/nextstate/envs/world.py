"""Anything that holds the truth: start an episode, list commands, take a step."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from msgspec import Struct

from nextstate.core.actions import action_text
from nextstate.core.formats.registry import get_format
from nextstate.core.transition import Row
from nextstate.core.values import AnyState, Rules
from nextstate.util.errors import NextstateError, WorldError


class Position(Struct, frozen=True):
    """A state, and a private `handle` for what the state does not show.

    `observation` is what a player was told on getting there. Where a step has phases, `acted` is
    the state after its action.
    """

    state: Any
    handle: Any = None
    observation: str = ""
    acted: Any = None

    @classmethod
    def of(cls, state: AnyState, observation: str = "", acted: Any = None) -> "Position":
        """From a state whose memory is the handle."""
        bare = state if state.memory is None else state.replace(memory=None)
        return cls(bare, state.memory, observation, acted)

    @property
    def remembering(self) -> Any:
        """The state, with the handle as its memory."""
        return self.state if self.handle is None else self.state.replace(memory=self.handle)


class World(ABC):
    """A step leaves its position as it was, so that a search can branch from it.

    `shape` names the shape of the states. `rules` describes the world in prose, and `syntax` the
    forms of its commands. `source` is any text that it was made from: with other text, it is
    another world. A `twin` says how it differs from the game of its name, as `@boiling=60` does,
    and `renamed` is the seed of its new names. The methods raise `WorldError` for a state that they
    can make nothing of.

    `variants` is how many there are, if they end. A `random` world is the exception that only goes
    forward, for one holder of its `lock` at a time. `warnings` belong beside its figures. Another
    process can have it if it is `portable`.
    """

    name: str
    shape = "objects"
    rules: Rules | None = None
    syntax: Sequence[str] = ()
    source = twin = ""
    renamed: int | None = None
    variants: int | None = None
    random = False
    portable = True
    warnings: Sequence[str] = ()
    lock: AbstractContextManager[Any] = nullcontext()

    @property
    def plain(self) -> bool:
        """Whether its states are `Step`s. Then nothing follows one that is `done`."""
        return self.shape != "objects"

    @property
    def varies(self) -> bool:
        """Whether there is any variant but 0."""
        return self.variants != 1

    @property
    def noun(self) -> str:
        """What users call it."""
        return "world" if self.plain else "game"

    def first_variants(self, count: int) -> Sequence[int]:
        """So many variants, or all that there are."""
        return range(min(count, self.variants or count) if self.varies else 1)

    def variants_from(self, first: int, count: int) -> Sequence[int]:
        """So many variants from `first` on, or all that there are. It is an error if none is."""
        if not (found := self.first_variants(first + count)[first:]):
            last = len(self.first_variants(first)) - 1
            raise NextstateError(f"{self.name} has no variant {first}, only 0 to {last}.")
        return found

    @abstractmethod
    def start(self, variant: int) -> Position:
        """The start of an episode."""

    @abstractmethod
    def commands(self, position: Position) -> list[str]:
        """What is on offer. The state may be a simulator's, which has no handle."""

    @abstractmethod
    def step(self, position: Position, command: str) -> Position:
        """Where a command leads."""

    def offers(self, position: Position, command: str) -> bool:
        """Whether a command is among `commands`."""
        return command in self.commands(position)

    def gives(self, row: Row) -> bool:
        """Whether a row's step ends here as the row says."""
        try:
            after = self.step(Position(row.before), row.action).state
        except WorldError:
            return False
        return not get_format(self.shape).differences("full", row.after, after)

    def likely(self, position: Position) -> list[str]:
        """Commands that should work, for random play."""
        return []

    def first_working(self, position: Position, commands: Iterable[str]) -> str | None:
        """The first command that changes the state."""
        differences, state = get_format(self.shape).differences, position.state
        working = (
            c for c in commands if differences("action", state, self.step(position, c).state)
        )
        return next(working, None)

    def replay(self, variant: int, commands: Iterable[str]) -> list[Position]:
        """The start, and each position after it, going only forward and not past an ending."""
        with self.lock:
            path = [self.start(variant)]
            for command in commands:
                if self.plain and path[-1].state.done:
                    break
                path.append(self.step(path[-1], command))
        return path

    def agree(self, one: Position, other: Position) -> bool:
        """Whether two positions show the same."""
        first, second = one.state, other.state
        return (first.task_text, first.progress.over) == (
            second.task_text,
            second.progress.over,
        ) and not get_format(self.shape).differences("full", first, second)

    def action(self, command: str) -> Any:
        """A command as simulators and logs have it, which may be any JSON."""
        return command

    def command(self, position: Position, action: Any) -> str:
        """The command of an action, as a simulator or a log has it."""
        return action_text(action)

    def won(self, state: Any) -> bool:
        """Whether a plan ends in a state, which may be a simulator's."""
        return bool(state.progress.won)

    def tick(self, position: Position) -> Position:
        """Where time alone leads, if the shape has task `tick`."""
        return position

    def solution(self, variant: int) -> list[str]:
        """Commands that win from the start, if any are known."""
        return []

    def faults(self, variants: int = 20) -> list[str]:
        """What the conformance check finds wrong in variants 0 to `variants - 1`."""
        from nextstate.envs.conformance import WorldCheck

        return WorldCheck(self).run(variants)

    def describe(self, state: Any) -> str:
        """What a player would see in any state."""
        return "\n".join(get_format(self.shape).lines(state))

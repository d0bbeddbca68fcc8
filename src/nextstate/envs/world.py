"""`World`: an `Environment` as the rest of the product sees it."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from nextstate.core.actions import action_text
from nextstate.core.environment import Environment
from nextstate.core.formats.registry import get_format
from nextstate.core.json_values import Json
from nextstate.core.rules import Rules
from nextstate.core.state_format import StateFormat
from nextstate.core.step import Step
from nextstate.core.transition import Transition
from nextstate.util.errors import NextstateError, WorldError


class World(Environment):
    """An environment with all that runs need. What a state does not show is in its step's `memory`.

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
    shape: str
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
    def format(self) -> StateFormat:
        """The format that `shape` names."""
        return get_format(self.shape)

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
    def commands(self, at: Step) -> list[str]:
        """What is on offer. The step may be a simulator's, which has no memory of the world's."""

    @abstractmethod
    def step(self, at: Step, command: str) -> Step:
        """Where a command leads."""

    def transition(self, at: Step, command: str) -> Transition:
        """A step, with its start and any phases."""
        after, before = self.step(at, command), self.format.unchanged(at)
        return Transition(self.name, 0, before, self.action(command), after, self.shape)

    def offers(self, at: Step, command: str) -> bool:
        """Whether a command is among `commands`."""
        return command in self.commands(at)

    def gives(self, row: Transition) -> bool:
        """Whether a row's step ends here as the row says."""
        try:
            after = self.step(row.before, self.command(row.before, row.action))
        except WorldError:
            return False
        return not self.format.differences("full", row.after, after)

    def likely(self, at: Step) -> list[str]:
        return []

    def first_working(self, at: Step, commands: Iterable[str]) -> str | None:
        """The first command that changes the state."""
        differences = self.format.differences
        return next((c for c in commands if differences("action", at, self.step(at, c))), None)

    def replay(self, variant: int, commands: Iterable[str]) -> list[Step]:
        """The start, and each step after it, going only forward and not past an ending."""
        with self.lock:
            path = [self.start(variant)]
            for command in commands:
                if self.plain and path[-1].done:
                    break
                path.append(self.step(path[-1], command))
        return path

    def agree(self, one: Step, other: Step) -> bool:
        """Whether two steps show the same."""
        if (one.task_text, one.done) != (other.task_text, other.done):
            return False
        return not self.format.differences("full", one, other)

    def action(self, command: str) -> Json:
        """A command as simulators and logs have it, which may be any JSON."""
        return command

    def command(self, at: Step, action: Json) -> str:
        """The command of an action, as a simulator or a log has it."""
        return action_text(action)

    def won(self, at: Step) -> bool:
        return self.format.progress(at).won

    def tick(self, at: Step) -> Step:
        """Where time alone leads, if the format has task `tick`."""
        return at

    def solution(self, variant: int) -> list[str]:
        return []

    def faults(self, variants: int = 20) -> list[str]:
        """What the conformance check finds wrong in variants 0 to `variants - 1`."""
        from nextstate.envs.conformance import WorldCheck

        return WorldCheck(self).run(variants)

    def describe(self, at: Step) -> str:
        """What a player would see in any state."""
        return "\n".join(self.format.lines(at))

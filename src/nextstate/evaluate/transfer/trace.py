"""`AsTrace`: a tool world without its state, for a simulator that knows only calls and replies."""

from collections.abc import Sequence

from msgspec import structs

from nextstate.core.formats.text import Turns, turn
from nextstate.core.json_values import Json
from nextstate.core.step import Step
from nextstate.core.tools.criteria import Judging
from nextstate.envs.world import Opaque, World, WorldWrapper


class AsTrace(WorldWrapper):
    """A step's state is the episode so far, and its memory the step of the `inner` world."""

    def __init__(self, inner: World) -> None:
        super().__init__(inner)
        self.shape = "text"
        self.judging = structs.replace(inner.judging or Judging(), judge="reply")
        self.schemas, self.schemas_are_named = inner.schemas, inner.schemas_are_named
        self.default_rules = inner.default_rules

    def start(self, variant: int) -> Step:
        real = self.inner.start(variant)
        return _traced(real, [{"observation": real.observation}])

    def step(self, at: Step, action: Json) -> Step:
        real = self.inner.step(at.memory.content, action)
        return _traced(real, [*at.state, turn(action, real.observation, real.error)])

    def commands(self, at: Step) -> Sequence[Json]:
        return []

    def won_variant(self, variant: int, at: Step) -> bool:
        return self.inner.won_variant(variant, at.memory.content)

    def release(self, at: Step) -> None:
        self.inner.release(at.memory.content)


def _traced(real: Step, turns: Turns) -> Step:
    return real.replace(state=turns, memory=Opaque(real))

"""A world that only goes forward. If it is not random, playing again takes it back."""

from collections.abc import Iterable, Sequence

from msgspec import UNSET, UnsetType

from nextstate.core.chance import Chance, Move, current_seed
from nextstate.core.json_values import Json
from nextstate.core.step import Step
from nextstate.envs.world import Opaque, World, WorldWrapper
from nextstate.util.errors import WorldError


class History(Opaque[Step]):
    """A step of the inner world, with the variant and the moves that led to it."""

    def __init__(self, content: Step, variant: int, moves: tuple[Move, ...]) -> None:
        self.content, self.variant, self.moves = content, variant, moves


class ReplayWorld(WorldWrapper):
    """The inner world is only ever stepped from where it last arrived."""

    _replays_after_error = True
    """Otherwise, after an action that raises, play goes on from where the world is."""

    def __init__(self, inner: World, random: bool = False) -> None:
        super().__init__(inner)
        self.random = random
        self._now: tuple[History, Step] | None = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_now": None}

    def start(self, variant: int) -> Step:
        with self.lock:
            self._now = None
            return self._arrive(self.inner.start(variant), variant, ())

    def commands(self, at: Step) -> Sequence[Json]:
        with self.lock:
            return self.inner.commands(self._nearest(at))

    def likely(self, at: Step) -> Sequence[Json]:
        with self.lock:
            return self.inner.likely(self._nearest(at))

    def step(self, at: Step, action: Json) -> Step:
        with self.lock:
            restored, history = self._restored(at), at.memory
            if self._replays_after_error and not self.random:
                self._now = None
            after = self.inner.step(restored, action)
            return self._arrive(after, history.variant, (*history.moves, (action, current_seed())))

    def first_working(self, at: Step, actions: Iterable[Json]) -> Json | UnsetType:
        """Those that fail leave the state as it was, so the world need not go back after each."""
        if self.random:
            return next(iter(actions), UNSET)
        with self.lock:
            restored = self._restored(at)
            self._now = None
            return self.inner.first_working(restored, actions)

    def won(self, at: Step) -> bool:
        with self.lock:
            if isinstance(at.memory, History) and not self.random:
                self._restored(at)
            return self.inner.won(at)

    def solution(self, variant: int) -> Sequence[Json]:
        with self.lock:
            self._now = None
            return self.inner.solution(variant)

    def faults(self, variants: int = 20) -> list[str]:
        found = list(self.warnings[:1])
        return found if self.random else found + super().faults(variants)

    def _arrive(self, step: Step, variant: int, moves: tuple[Move, ...]) -> Step:
        history = History(step, variant, moves)
        self._now = history, step
        return step.replace(memory=history)

    def _nearest(self, at: Step) -> Step:
        """The inner world's step, or else as much of it as can be had."""
        if not isinstance(at.memory, History):
            return at.without_memory()
        return at.memory.content if self.random else self._restored(at)

    def _restored(self, at: Step) -> Step:
        history = at.memory
        if self._now and self._now[0] is history:
            return self._now[1]
        if self.random:
            raise WorldError(f"{self.name} is random, so it cannot go back to a state.")
        if not isinstance(history, History):
            raise WorldError(f"{self.name} cannot be restored to a state that it did not play to")
        self._now = None
        step = self.inner.start(history.variant)
        for action, seed in history.moves:
            with Chance(seed):
                step = self.inner.step(step, action)
        if not self.agree(step, history.content):
            raise WorldError(
                f"{self.name} is random, so it cannot go back: the same commands led elsewhere."
            )
        self._now = history, step
        return step

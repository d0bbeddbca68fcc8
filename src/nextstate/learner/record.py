"""What a model was trained on, so that a run can tell when it is judged on the same."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Self

from msgspec import Struct, structs

from nextstate.core.formats.registry import get_format
from nextstate.core.step import Step
from nextstate.core.tasks import TaskName
from nextstate.core.transition import Transition
from nextstate.data.exclusion import Exclusion
from nextstate.data.inputs import input_keys
from nextstate.envs.world import World

_BYTES = 6
"""The length of a stored hash. Against 170,000, one row in a billion matches by chance."""


class TrainingRecord(Struct, frozen=True, omit_defaults=True):
    """`source` names the data, or else `variants` were open to exploring. Hashes are `packed`."""

    shape: str
    source: str = ""
    variants: tuple[int, ...] = ()
    without: tuple[str, ...] = ()
    """The names of the excluded data."""
    states: bytes = b""
    """The states that its rows start from."""
    starts: bytes = b""
    """The first states of `variants`. Exploring may have learned only from later steps."""
    inputs: dict[TaskName, bytes] = {}

    def has_row(self, row: Transition, task: TaskName) -> bool:
        """Whether the input of this task was learned from."""
        keys = input_keys(row, self.shape)
        phase = task if task in keys else "action"
        return _has(self.inputs.get(phase, b""), keys[phase])

    def has_state(self, state: Step) -> bool:
        """Whether a step from this state was learned from, or exploring could begin in it."""
        key = get_format(self.shape).key(state.state)
        return _has(self.states, key) or _has(self.starts, key)

    def including(self, other: "TrainingRecord") -> Self:
        """The record, with another's states and inputs too."""
        inputs = {
            phase: _merged(hashes, other.inputs.get(phase, b""))
            for phase, hashes in self.inputs.items()
        }
        return structs.replace(self, states=_merged(self.states, other.states), inputs=inputs)

    def explored(self, world: World, variants: Sequence[int]) -> Self:
        """The record, with the variants that its rows came from."""
        starts = packed(get_format(self.shape).key(world.start(n).state) for n in variants)
        return structs.replace(self, variants=tuple(variants), starts=starts)


def packed(hashes: Iterable[int]) -> bytes:
    """Hashes, shortened, sorted and concatenated."""
    return b"".join(sorted(set(map(_short, hashes))))


def _merged(one: bytes, other: bytes) -> bytes:
    both = one + other
    return b"".join(sorted({both[at : at + _BYTES] for at in range(0, len(both), _BYTES)}))


def _short(key: int) -> bytes:
    return key.to_bytes(8)[:_BYTES]


def _has(hashes: bytes, key: int) -> bool:
    wanted = _short(key)
    at = bisect_left(range(0, len(hashes), _BYTES), wanted, key=lambda n: hashes[n : n + _BYTES])
    return hashes.startswith(wanted, at * _BYTES)


class TrainingRecorder:
    """Says which phases of each row may be learned from, and records their inputs."""

    def __init__(self, exclusion: Exclusion) -> None:
        self._exclusion, self._shape = exclusion, "objects"
        self._states: set[int] = set()
        self._inputs: defaultdict[TaskName, set[int]] = defaultdict(set)

    def __call__(self, row: Transition) -> tuple[TaskName, ...]:
        self._shape, allowed = row.shape, self._exclusion.allowed(row)
        self._states.add(row.format.key(row.before.state))
        for phase, key in allowed.items():
            self._inputs[phase].add(key)
        if "tick" in row.format.tasks:
            return tuple(allowed)
        return ("action", "score")  # The score's input includes the action's, and has no key.

    def record(self) -> TrainingRecord:
        hashes = {phase: packed(keys) for phase, keys in sorted(self._inputs.items())}
        return TrainingRecord(self._shape, states=packed(self._states), inputs=hashes)

"""What a rollout or a plan stores about each episode: one line of `episodes.jsonl`."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate
from typing import ClassVar, Literal

from msgspec import Struct, structs

from nextstate.core.excerpts import shared_end, shared_start
from nextstate.core.step import Progress
from nextstate.simulators.environment import Fault
from nextstate.util.errors import NextstateError

Policy = Literal["solver", "random", "recorded"]
"""Who chooses a rollout's commands. Random play also takes over where the solver ends."""
POLICIES: tuple[Policy, ...] = ("solver", "random")

MAX_EPISODES = 100_000
RESPONSE_CHARS = 8000
"""The most that a step keeps of a raw answer."""

Edit = tuple[int, int, str]
"""The earlier text's characters from one index up to another, and what replaces them."""

PlanOutcome = Literal["won", "false_win", "no_plan", "unlucky"]


class EpisodeStep(Struct, frozen=True, omit_defaults=True):
    """One action, in the real world and in the simulated one.

    `changes` says what really changed, and `progress` is the real progress afterwards. `errors`
    says where the simulator's world now differs, newest first; `wrong` counts those differences,
    and `broke` names the properties among them that were right a step earlier. With a `fault` there
    is no predicted state, and `errors` holds the reason. `response` is a model's raw answer, kept
    where it broke something. `planned` marks the first step of each plan, and `restarted`
    the first after the world was done and both started again.

    `before` is the real state that the step started from, as text or as edits of the last step's.
    In a world of text, the first step has the `opening` reply instead, and a wrong one has the
    predicted `reply`.

    `by_chance` marks a step that is right though the simulator drew another outcome, since it
    allows the real one too.
    """

    command: str
    observation: str
    progress: Progress
    changes: list[str] = []
    errors: list[str] = []
    wrong: int = 0
    broke: list[str] = []
    fault: Fault | None = None
    imagined: Progress | None = None
    response: str = ""
    planned: bool = False
    restarted: bool = False
    before: str | list[Edit] | None = None
    opening: str | None = None
    reply: str | None = None
    by_chance: bool = False

    @property
    def exact(self) -> bool:
        """Whether the simulator's world is right, under `strict`."""
        return not (self.wrong or self.fault)


class Rollout(Struct, frozen=True, omit_defaults=True):
    """An episode of a rollout. It has no steps, and is in no figure, if nothing would change.

    Steps count from 1. The first `solver_steps` commands are the solver's. A fault ends it.
    One from a log always counts, and has its `episode`'s name and a `length` up to the horizon.
    In an `unsteady` one, the world went otherwise when it was played again.
    """

    measures: ClassVar = "exact to the end", "exact at step 1"
    """Of its `results`. The first decides the ranks, and the second breaks ties."""

    game: str
    variant: int
    policy: Policy
    task_text: str
    solver_steps: int
    first_change: int | None
    first_error: int | None
    steps: list[EpisodeStep]
    judge: int = 1
    episode: str = ""
    length: int = 0
    unsteady: bool = False
    start_id: str = ""
    """Equal for the episodes of a world that begin alike."""

    def __post_init__(self) -> None:
        idle = self.first_change is None and not self.length
        if self.first_error != first_error(self.steps) or idle == bool(self.steps):
            raise ValueError("`first_error` or `first_change` does not fit the steps")

    @property
    def key(self) -> tuple[str, int, str]:
        """What tells it from the other episodes of its run."""
        return self.game, self.variant, self.policy

    @property
    def results(self) -> tuple[bool, bool]:
        return self.first_error is None, self.first_error != 1


class Plan(Struct, frozen=True, omit_defaults=True):
    """An episode of planning. `steps` is what was done in the real world.

    `plan` is the first plan found, and `plans` how many there were. `calls` counts predictions, of
    which `unreadable`, `impossible` and `crashed` could not be used. `explanation` is in whole
    sentences.
    """

    measures: ClassVar = "won", "no false win"

    game: str
    variant: int
    task_text: str
    outcome: PlanOutcome
    explanation: str
    calls: int
    unreadable: int
    impossible: int
    plans: int
    plan: list[str]
    first_error: int | None
    steps: list[EpisodeStep]
    judge: int = 1
    unsteady: bool = False
    crashed: int = 0
    start_id: str = ""
    """Equal for the episodes of a world that begin alike."""

    @property
    def key(self) -> tuple[str, int, str]:
        """What tells it from the other episodes of its run."""
        return self.game, self.variant, ""

    @property
    def results(self) -> tuple[bool, bool]:
        return self.outcome == "won", self.outcome != "false_win"


def check_count(episodes: int, advice: str = "Lower --variants") -> None:
    if episodes > MAX_EPISODES:
        raise NextstateError(f"A run has at most {MAX_EPISODES:,} episodes. {advice}.")


def first_error(steps: Sequence[EpisodeStep]) -> int | None:
    """The number of the first step that is not exact."""
    return next((number for number, step in enumerate(steps, 1) if not step.exact), None)


def compacted(steps: Iterable[EpisodeStep]) -> list[EpisodeStep]:
    """An episode's steps, without what each repeats of the one before it."""
    found: list[EpisodeStep] = []
    last = None
    for step in steps:
        state, compact = step.before, step
        if isinstance(state, str) and isinstance(last, str):
            # From the end of the text to its start, so that no edit moves the place of the next.
            edits = [] if last == state else list(_edits(last, state))[::-1]
            compact = structs.replace(step, before=edits)
        elif found and not step.restarted:
            compact = structs.replace(step, opening=None)
        found.append(compact)
        last = state
    return found


def _edits(old: str, new: str) -> Iterator[Edit]:
    """A text as edits of an earlier one, so that an episode need not store each state whole."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    starts = [0, *accumulate(map(len, before))]
    for tag, first, last, new_first, new_last in SequenceMatcher(None, before, after).get_opcodes():
        if tag == "equal":
            continue
        lines = after[new_first:new_last]
        if len(lines) == last - first:
            for number, line in enumerate(lines, first):
                yield _trimmed(starts[number], before[number], line)
        else:
            yield _trimmed(starts[first], "".join(before[first:last]), "".join(lines))


def _trimmed(at: int, old: str, new: str) -> Edit:
    head = shared_start(old, new)
    tail = shared_end(old[head:], new[head:])
    return at + head, at + len(old) - tail, new[head : len(new) - tail]

"""`World`: an `Environment` as the rest of the product sees it."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Generic, Literal, Self

from msgspec import UNSET, UnsetType, structs

from nextstate.core.actions import is_among
from nextstate.core.chance import Chance
from nextstate.core.environment import Environment
from nextstate.core.formats.registry import get_format
from nextstate.core.json_values import Json
from nextstate.core.rules import Rules
from nextstate.core.state_format import StateFormat
from nextstate.core.step import Progress, Step
from nextstate.core.tools.criteria import Criteria, Judging
from nextstate.core.tools.schemas import Schema
from nextstate.core.transition import Transition
from nextstate.envs.random_play import RandomPlay
from nextstate.envs.trajectories import EpisodePlayer, Trajectory, restarting
from nextstate.util.errors import NextstateError, WorldError
from nextstate.util.files.fingerprints import digest_unless_unknown
from nextstate.util.generic import T

Setting = Literal["games", "world", "log"]


class Opaque(Generic[T]):
    """A step's memory. All of these are equal, so a search tells steps apart by their states."""

    def __init__(self, content: T) -> None:
        self.content = content

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Opaque)

    def __hash__(self) -> int:
        return 0

    def __deepcopy__(self, _: object) -> Self:
        return self


class World(Environment):
    """An environment with all that runs need. Its actions are plain JSON.

    The defaults are those of a live world. A game and a log override what differs for them. The
    methods raise `WorldError` for a state that they can make nothing of.
    """

    name: str
    shape: str
    rules: Rules | None = None
    syntax: Sequence[str] = ()
    """The forms of its commands, for a player."""
    twin = ""
    """How it differs from the game of its name, as `@boiling=60` says."""
    renamed: int | None = None
    """The seed of a twin's new names."""
    random = False
    """Whether it has chance that no seed sets. Then it only goes forward, under its `lock`."""
    has_chance = False
    """Whether it was found to draw from `Step.rng`, or is a log that was found to be random."""
    portable = True
    """Whether it can be sent to another process."""
    warnings: Sequence[str] = ()
    """What belongs beside its figures."""
    default_rules = "none"
    """The default of `--rules`."""
    schemas: Sequence[Schema] = ()
    """Those of its tools."""
    schemas_are_named = False
    """Whether `--tools` gave them."""
    judging: Judging | None = None
    """For a world whose actions are tool calls, or whose replies are judged."""
    disposable = False
    """For tools: whether any call may be made, as nothing outlasts an episode."""
    overlaps = True
    """Whether its episodes may take steps side by side, with none being played again."""
    has_real_tools = False
    """Whether a step may spend money or destroy data. Then nothing is tried out in it."""
    ends_when_won = True
    """Whether an agent's episode ends at a win, even if it is not `done`."""
    starts_alike = False
    """Whether its variants are only other seeds of play from one start."""
    search = "atoms"
    """The planner's search that suits it: a key of `planner.search.SEARCHES`."""
    row_hint = ""
    """Ends the error for a row that it cannot play."""
    setting: Setting = "world"
    noun, score_name = "world", "reward"
    """What a manifest calls it, what users do, and their word for what a player earns."""

    @property
    def format(self) -> StateFormat:
        return get_format(self.shape)

    @property
    def lock(self) -> AbstractContextManager[object]:
        """Held while steps must follow each other."""
        return nullcontext()

    @property
    def ground_truth(self) -> "World | None":
        """What can give the true outcome of any step, if anything can."""
        return self

    def fingerprint(self) -> str:
        """A hash that changes when the world does."""
        parts = [self.shape, self.rules, self.source]
        judged = [] if self.judging in (None, Judging("state")) else [self.judging]
        return digest_unless_unknown(self.source, parts + judged)

    @property
    def criteria(self) -> Criteria | None:
        """Those of a step that is taken here."""
        return Criteria(*structs.astuple(self.judging)) if self.judging else None

    # Variants

    @property
    def varies(self) -> bool:
        """Whether there is any variant but 0."""
        return self.variants != 1

    def check_variant(self, variant: int) -> None:
        most = self.variants
        if variant < 0 or (most is not None and variant >= most):
            allowed = "0 and above" if most is None else f"0 to {most - 1}"
            raise NextstateError(f"{self.name} has no variant {variant}, only {allowed}.")

    def first_variants(self, count: int) -> Sequence[int]:
        """So many variants, or all that there are."""
        return range(min(count, self.variants or count) if self.varies else 1)

    def variants_from(self, first: int, count: int) -> Sequence[int]:
        """So many variants from `first` on, or all that there are. It is an error if none is."""
        if not (found := self.first_variants(first + count)[first:]):
            last = len(self.first_variants(first)) - 1
            raise NextstateError(f"{self.name} has no variant {first}, only 0 to {last}.")
        return found

    def start_id(self, variant: int) -> str | None:
        """Equal for variants that count as one sample. None leaves that to their first states."""
        return None

    def first_step(self, variant: int) -> Step:
        """A start that is only looked at."""
        with self.lock:
            first = self.start(variant)
            self.release(first)
        return first

    # Steps

    @abstractmethod
    def commands(self, at: Step) -> Sequence[Json]:
        """The actions on offer. The step may be a simulator's, without the world's memory."""

    @abstractmethod
    def step(self, at: Step, action: Json) -> Step:
        """Where an action leads."""

    def likely(self, at: Step) -> Sequence[Json]:
        return []

    def solution(self, variant: int) -> Sequence[Json]:
        return []

    def transition(self, at: Step, action: Json) -> Transition:
        """A step, with its start and any phases."""
        after = self.step(at, action)
        return Transition(self.name, 0, self.format.unchanged(at), action, after, self.shape)

    def tick(self, at: Step) -> Step:
        """Where time alone leads, if the format has task `tick`."""
        return at

    def offers(self, at: Step, action: Json) -> bool:
        """Whether an action is among `commands`."""
        return is_among(action, self.commands(at))

    def first_working(self, at: Step, actions: Iterable[Json]) -> Json | UnsetType:
        """The first action that changes the state, if one does."""
        for action in actions:
            if self.format.differences("action", at, self.step(at, action)):
                return action
        return UNSET

    def gives(self, row: Transition) -> bool:
        """Whether a row's step ends here as the row says."""
        try:
            after = self.step(row.before, row.action)
        except WorldError:
            return False
        return not self.format.differences("full", row.after, after)

    def agree(self, one: Step, other: Step) -> bool:
        """Whether two steps show the same."""
        if (one.task_text, one.done) != (other.task_text, other.done):
            return False
        return not self.format.differences("full", one, other)

    # Episodes

    def won(self, at: Step) -> bool:
        return self.format.progress(at).won

    def won_variant(self, variant: int, at: Step) -> bool:
        """The same where the goal is a variant's own. The step may be a simulator's."""
        return self.won(at.without_memory())

    def settle_goal(self, variant: int) -> None:
        """Play any episode that finds a variant's goal, which must not fall inside another."""

    @property
    def hides_won(self) -> bool:
        """Whether its own `won` has no state to read, and so knows only the real episode."""
        return False

    def check_won(self, at: Step | None = None) -> None:
        """Refuse a `won` that would judge another episode than this step's, or a start's."""

    def check_episodes(self, *, searched: bool, by_oracle: bool) -> None:
        """Refuse, before any step, a rollout or a plan that the world does not allow."""

    def recorded_rows(self, variant: int) -> Sequence[Transition]:
        """The steps of a variant's episode, if it was played already."""
        return ()

    def release(self, at: Step) -> None:
        """End the episode that led to a step, and free what it holds, such as a process."""

    def can_continue(self, at: Step) -> bool:
        """Whether another step may follow."""
        return not at.done

    def score(self, at: Step, rewards: float) -> float:
        """The episode's score, given the sum of its rewards."""
        return rewards

    def replay(
        self, variant: int, actions: Iterable[Json], seeds: Iterable[str] = ()
    ) -> list[Step]:
        """The start, and each step after it, going only forward and not past an ending.

        `seeds` has that of each step's chance.
        """
        left = iter(seeds)
        with self.lock:
            path = [self.start(variant)]
            for action in actions:
                if not self.can_continue(path[-1]):
                    break
                with Chance(next(left, "")):
                    path.append(self.step(path[-1], action))
        return path

    def random_action(self, play: RandomPlay, at: Step) -> Json | UnsetType:
        """The next action of random play, unless none is on offer."""
        return play.action(self, at)

    def trajectory(self, variant: int, horizon: int, lead: Sequence[Json], seed: str) -> Trajectory:
        """The real steps of a rollout: the `lead`, and then random play."""
        return restarting(
            lambda *part: EpisodePlayer(self, variant, *part).play(), horizon, lead, seed
        )

    def most_steps(self, variant: int, horizon: int) -> int:
        """How many transitions `trajectory` gives."""
        return horizon

    def faults(self, variants: int = 20) -> list[str]:
        """What the conformance check finds wrong in variants 0 to `variants - 1`."""
        from nextstate.envs.conformance import WorldCheck

        return WorldCheck(self).run(variants)

    def never_probed(self, what: str) -> NextstateError:
        """The error for work that would try calls out on real tools."""
        return NextstateError(
            f"{what} tries actions out, and {self.name} has real tools, which are never probed. "
            "Use `rollout`, or `transfer` with an agent."
        )

    # A simulator's steps

    def with_reply(self, before: Step, action: Json, predicted: Step) -> Step:
        """A predicted step with the observation that a player gets. The memories are the world's.

        That is the simulator's own reply, since a real step may cost money or do harm.
        """
        return predicted.replace(observation=self.format.observation(predicted), memory=None)

    def suspect(self, before: Step, predicted: Step) -> bool:
        """A quick sign that a predicted state may be one whose actions cannot be listed."""
        return False

    # For users

    def describe(self, at: Step) -> str:
        """What a player would see in any state."""
        return "\n".join(self.format.lines(at))

    def observation(self, at: Step) -> str:
        """What a player is shown: the reply, or else the state."""
        return at.observation or self.describe(at)

    def describe_failure(self, progress: Progress) -> str:
        """How an episode stands that is not won."""
        return "lost" if progress.over else "not won"

    def public_state(self, at: Step) -> object:
        """A step for users' code to keep."""
        return self.format.to_public(self.format.copy(at.without_memory()))


class WorldWrapper(World):
    """A world that takes its steps in another way than `inner`, and is otherwise the same."""

    def __init__(self, inner: World) -> None:
        self.inner = inner
        self.name, self.shape = inner.name, inner.shape
        self.rules, self.syntax = inner.rules, inner.syntax
        self.source, self.variants = inner.source, inner.variants
        self.random, self.portable = inner.random, inner.portable
        self.has_chance, self.ends_when_won = inner.has_chance, inner.ends_when_won
        self.noun, self.score_name = inner.noun, inner.score_name
        self.search, self.judging = inner.search, inner.judging

    @property
    def lock(self) -> AbstractContextManager[object]:
        return self.inner.lock

    @property
    def varies(self) -> bool:
        return self.inner.varies

    def can_continue(self, at: Step) -> bool:
        return self.inner.can_continue(at)

    def score(self, at: Step, rewards: float) -> float:
        return self.inner.score(at, rewards)

    def close(self) -> None:
        self.inner.close()

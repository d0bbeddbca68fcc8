"""Any world, real or simulated, as a Gymnasium environment.

Importing this module registers `nextstate/GAME-v0` for each game, and `nextstate/World-v0`.
"""

import multiprocessing
import pickle
import string
import sys
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from nextstate.api.calls import listed
from nextstate.api.options import Names
from nextstate.bytesized32.data.builtin import FIRST_TEST_VARIANT
from nextstate.core.step import Step
from nextstate.envs.registry import known_names, open_world
from nextstate.evaluate.episodes.imagination import Imagination, imagine
from nextstate.evaluate.play.narration import narrate
from nextstate.simulators.options import SimulatorOptions
from nextstate.simulators.protocol import BaseSimulator
from nextstate.simulators.registry import open_simulator
from nextstate.util.errors import NextstateError, require_extra

require_extra("gym", "nextstate.gym", "gymnasium")

import gymnasium  # noqa: E402
from gymnasium.vector import utils as vector  # noqa: E402

__all__ = ["GameEnv"]

MAX_EPISODE_STEPS = 200
_MAX_OBSERVATION = 100_000
_MAX_COMMAND = 1000


class _AnyText(gymnasium.spaces.Text):
    """Text in any script, since a user's game may write more than ASCII."""

    def __init__(self, max_length: int) -> None:
        super().__init__(max_length, min_length=0, charset=string.printable)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str) and len(x) <= self.max_length


class _SharedTexts(Sequence[str]):
    """What the workers of an `AsyncVectorEnv` last wrote. It hands out deep copies of this.

    Gymnasium reads its shared memory once and relies on getting a live view, which the tuple that
    it makes for a `Text` is not.
    """

    def __init__(self, buffers: Sequence[Any]) -> None:
        self._buffers = buffers

    def __len__(self) -> int:
        return len(self._buffers)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(self)[index]
        return pickle.loads(self._buffers[index])

    def __deepcopy__(self, _: object) -> tuple[str, ...]:
        return tuple(self)


@vector.create_shared_memory.register(_AnyText)
def _share_texts(space: _AnyText, n: int = 1, ctx: Any = multiprocessing) -> Any:
    size = len(pickle.dumps(chr(sys.maxunicode) * space.max_length))
    buffers = [ctx.RawArray("c", size) for _ in range(n)]
    for index in range(n):
        _write_text(space, index, "", buffers)
    return buffers


@vector.write_to_shared_memory.register(_AnyText)
def _write_text(space: _AnyText, index: int, value: Any, shared_memory: Any) -> None:
    shared_memory[index].raw = pickle.dumps(value)


@vector.read_from_shared_memory.register(_AnyText)
def _read_texts(space: _AnyText, shared_memory: Any, n: int = 1) -> Any:
    return _SharedTexts(shared_memory)


class _Commands(_AnyText):
    """Any text is an action, but a sample is one of the commands now on offer."""

    offered: tuple[str, ...] = ("look",)

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        if mask is not None or probability is not None or not self.offered:
            return super().sample(mask, probability)
        return self.offered[self.np_random.integers(len(self.offered))]


class GameEnv(gymnasium.Env[str, Any]):
    """A game whose actions and observations are text, and whose reward is the change in score.

    `game` is a name, the path of a `.py` file or a `Game`. Without a `variant`, each reset draws
    one from the seed; `reset(options={"variant": n})` picks one. `info` has the `state`, the
    `commands` on offer, the `task`, the `variant`, the `score` and whether the game is `won`.

    With a `simulator` (a name, an object with `predict` or a function), its predictions replace the
    game's steps. The observation is the game's reply where the game would take the same step from
    the simulator's state, and otherwise describes the predicted state. A prediction that cannot be
    used truncates the episode, with the reason in `info["fault"]`. The other arguments are the
    flags of `nextstate rollout`.

    A `world` is what `--world` takes, or an `Environment`. There the reward is the step's own, the
    `score` their sum, and `info["state"]` a `Step`. The episode ends when it is done or won. With a
    `simulator` the world gives its start and takes no step, so any reply is the simulator's. Where
    there is no reply, the observation is the state as text. With `discrete`, an action is an index
    into the commands of the first start.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        game: Any = None,
        variant: int | None = None,
        render_mode: str | None = None,
        *,
        world: Any = None,
        simulator: Any = None,
        discrete: bool = False,
        answer: str = "diff",
        rules: str | None = None,
        shape: str | None = None,
        unordered: Names | None = None,
        **flags: Any,
    ) -> None:
        if render_mode not in (None, "ansi"):
            raise NextstateError(f"render_mode must be 'ansi' or None, not {render_mode!r}.")
        if (game is None) == (world is None):
            raise NextstateError("Give either a game or a world.")
        keys = listed("unordered", unordered or None)
        self._world = world = open_world(
            game if world is None else world, shape, keys, examine=False
        )
        self.game = getattr(world, "game", world)
        self.render_mode = render_mode
        self.observation_space = _AnyText(_MAX_OBSERVATION)
        self.action_space = self._commands = _Commands(_MAX_COMMAND)
        self.commands = tuple(world.commands(world.start(variant or 0))) if discrete else ()
        if discrete:
            self.action_space = gymnasium.spaces.Discrete(len(self.commands))
        self._simulator, self._answer, self._rules = simulator, answer, rules
        self._options = SimulatorOptions.from_flags(**flags)
        if not isinstance(simulator, str) and self._options != SimulatorOptions():
            raise NextstateError(f"{', '.join(flags)}: only for a language model given by name.")
        self._opened: BaseSimulator | None = None
        self._imagination: Imagination | None = None
        self._open_simulator()
        self._fixed_variant = variant if world.varies else variant or 0
        self._variant, self._score, self._ended = 0, 0.0, False
        self._position: Step | None = None
        self._hidden: object = None
        """With a simulator, whose steps are the positions, the world's own memory."""

    def __getstate__(self) -> dict[str, Any]:
        if self._options.max_cost is not None:
            raise NextstateError(
                "An environment with max_cost cannot be pickled: the copy would spend it again."
            )
        return vars(self) | {"_opened": None, "_imagination": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open_simulator()

    def __deepcopy__(self, memo: dict[int, Any]) -> "GameEnv":
        """A branch of the episode. It shares the simulator, and so its cap on the cost."""
        memo[id(self)] = branch = object.__new__(type(self))
        memo.update(
            {
                id(part): part
                for part in (self._simulator, self._imagination, self._world, self.game)
            }
        )
        vars(branch).update(deepcopy(vars(self) | {"_opened": None}, memo))
        return branch

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        """Start an episode. The observation is the task and the surroundings."""
        super().reset(seed=seed)
        variant = (options or {}).get("variant", self._fixed_variant)
        # Drawn below the variants of the built-in test set, so that training never sees those.
        most = self._world.variants or FIRST_TEST_VARIANT
        self._variant = int(self.np_random.integers(most)) if variant is None else variant
        start, self._score = self._world.start(self._variant), 0.0
        if self._imagination:
            start, self._hidden = self._imagination.opening(start), start.memory
        parts = [start.task_text, self._observation(start)]
        return "\n".join(filter(None, parts))[:_MAX_OBSERVATION], self._arrive(start)

    def step(self, action: Any) -> tuple[str, float, bool, bool, dict[str, Any]]:
        """Play one command. In a game, one that is not on offer only lets time pass."""
        if self.commands:
            if action not in self.action_space:
                raise NextstateError(f"An action is 0 to {len(self.commands) - 1}, not {action!r}.")
            action = self.commands[int(action)]
        if not isinstance(action, str):
            hint = " For numbers, give discrete=True." * self._world.plain
            raise NextstateError(
                f"An action is text, such as info['commands'][0], not {action!r}.{hint}"
            )
        before = self._current()
        if self._ended:
            raise gymnasium.error.ResetNeeded("The episode is over. Call reset().")
        if self._imagination is None:
            after = self._world.step(before, action)
        else:
            guess = self._imagination.playable(self._imagination.guess(before, action))
            if guess.state is None:
                fault = f"{guess.flawed}: {guess.reason}."
                return fault, 0.0, False, True, self._arrive(before) | {"fault": fault}
            at = before.replace(memory=self._hidden)
            after, self._hidden = narrate(self._imagination, at, action, guess.state)
        reward = float(after.reward)
        self._score += reward
        info = self._arrive(after)
        over = after.done or (self._world.plain and info["won"])
        return self._observation(after), reward, over, False, info

    def render(self) -> Any:
        """What a player would see, if `render_mode` is "ansi"."""
        if self.render_mode is None:
            return None
        show = self._imagination.view if self._imagination else self._world.describe
        return show(self._current())

    def close(self) -> None:
        """Release a simulator that was given by name."""
        if self._opened:
            self._opened.close()
            self._opened = None

    def _open_simulator(self) -> None:
        if self._simulator is not None:
            self._opened = open_simulator(self._simulator, self._options)
            self._imagination = imagine(self._opened, self._world, self._answer, self._rules)

    def _current(self) -> Step:
        if self._position is None:
            raise gymnasium.error.ResetNeeded("Call reset() first.")
        return self._position

    def _observation(self, position: Step) -> str:
        silent = self._world.plain and self._world.shape != "text" and not position.observation
        text = self._world.describe(position) if silent else position.observation
        return text[:_MAX_OBSERVATION]

    def _arrive(self, position: Step) -> dict[str, Any]:
        self._position = position
        world, shown = self._world, position
        self._ended = world.plain and position.done
        if world.plain:  # The caller's own, without what the world hides.
            shown = world.format.copy(position.without_memory())
        self._commands.offered = tuple(world.commands(position))
        return {
            "state": world.format.to_public(shown),
            "commands": self._commands.offered,
            "task": shown.task_text,
            "variant": self._variant,
            "score": self._score if world.plain else float(world.format.progress(shown).score),
            "won": world.won(shown),
        }


gymnasium.register(
    "nextstate/World-v0", "nextstate.gym:GameEnv", max_episode_steps=MAX_EPISODE_STEPS
)
for _name in known_names():
    gymnasium.register(
        f"nextstate/{_name}-v0",
        "nextstate.gym:GameEnv",
        max_episode_steps=MAX_EPISODE_STEPS,
        kwargs={"game": _name},
    )

"""Any world, real or simulated, as a Gymnasium environment.

Importing this module registers `nextstate/GAME-v0` for each game, and `nextstate/World-v0`.
"""

import multiprocessing
import pickle
import string
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from copy import deepcopy
from functools import partial
from typing import Any, SupportsInt

from nextstate.agents.episode import MOST_CALL_BYTES
from nextstate.agents.hosted_world import HostedWorld, for_a_player
from nextstate.api.agents import open_host
from nextstate.api.arguments import layout, live_world
from nextstate.api.options import Columns, Data, Names, PathLike, Tools
from nextstate.bytesized32.data.builtin import FIRST_TEST_VARIANT
from nextstate.core.chance import Chance
from nextstate.core.json_values import Json
from nextstate.core.step import Step
from nextstate.envs.commands import CommandTable
from nextstate.envs.lifetime import closing_environments
from nextstate.envs.registry import known_names
from nextstate.envs.world import World
from nextstate.simulators.environment import UnusablePrediction
from nextstate.simulators.options import SimulatorOptions
from nextstate.simulators.registry import open_simulator
from nextstate.util.errors import NextstateError, require_extra

require_extra("gym", "nextstate.gym", "gymnasium")

import gymnasium  # noqa: E402
from gymnasium.vector import utils as vector  # noqa: E402

__all__ = ["GameEnv"]

_MAX_OBSERVATION = 100_000
_MAX_COMMAND = 1000


class _AnyText(gymnasium.spaces.Text):
    """Text in any script, since a user's game may write more than ASCII."""

    def __init__(self, max_length: int) -> None:
        super().__init__(max_length, min_length=0, charset=string.printable)

    def contains(self, x: object) -> bool:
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
def _share_texts(space: _AnyText, n: int = 1, ctx: Any = multiprocessing) -> object:
    size = len(pickle.dumps(chr(sys.maxunicode) * space.max_length))
    buffers = [ctx.RawArray("c", size) for _ in range(n)]
    for index in range(n):
        _write_text(space, index, "", buffers)
    return buffers


@vector.write_to_shared_memory.register(_AnyText)
def _write_text(space: _AnyText, index: int, value: str, shared_memory: Any) -> None:
    shared_memory[index].raw = pickle.dumps(value)


@vector.read_from_shared_memory.register(_AnyText)
def _read_texts(space: _AnyText, shared_memory: Any, n: int = 1) -> _SharedTexts:
    return _SharedTexts(shared_memory)


class _Commands(_AnyText):
    """Any text is an action, but a sample is one of the commands now on offer."""

    offered: tuple[str, ...] = ("look",)

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        if mask is not None or probability is not None or not self.offered:
            return super().sample(mask, probability)
        return self.offered[self.np_random.integers(len(self.offered))]


class _Calls(_Commands):
    """A tool call is text or a dict."""

    def contains(self, x: object) -> bool:
        return isinstance(x, dict) or super().contains(x)


class GameEnv(gymnasium.Env[str, object]):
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

    In a world of tools, or in a simulator of the tool log `data`, an action is a call: `{"name",
    "arguments"}` as a dict or as JSON text. The observation is its reply, never the state. `info`
    has the `tools` too, and whether the reply is an `error`. With `tasks`, the reward is 1 for the
    call that wins.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        game: object = None,
        variant: int | None = None,
        render_mode: str | None = None,
        *,
        world: object = None,
        data: Data | None = None,
        tasks: PathLike | None = None,
        simulator: object = None,
        discrete: bool = False,
        answer: str = "diff",
        rules: str | None = None,
        tools: Tools = None,
        errors: str | None = None,
        games: Names | None = None,
        columns: Columns = None,
        shape: str | None = None,
        unordered: Names | None = None,
        **flags: Any,
    ) -> None:
        if render_mode not in (None, "ansi"):
            raise NextstateError(f"render_mode must be 'ansi' or None, not {render_mode!r}.")
        if sum(given is not None for given in (game, world, data)) != 1:
            raise NextstateError("Give either a game or a world, or a log of tool calls as data.")
        if data is None and (games or columns):
            raise NextstateError("games and columns go with data.")
        if data is not None and (simulator is None or tasks or discrete):
            raise NextstateError("data needs a simulator, and takes neither tasks nor discrete.")
        self._simulator, self._answer, self._rules = simulator, answer, rules
        self._options = SimulatorOptions.from_flags(**flags)
        if not isinstance(simulator, str) and self._options != SimulatorOptions():
            raise NextstateError(f"{', '.join(flags)}: only for a language model given by name.")
        self._table, self._rewards_wins = CommandTable(), tasks is not None
        self._resources = ExitStack()
        self.commands: tuple[str, ...] = ()
        self._real: World
        self._world: World
        with closing_environments() as opened:
            if data is None:
                how = layout(None, shape, unordered, errors=errors, tools=tools)
                named = game if world is None else world
                real = live_world(named, how, examine=False, tasks=tasks)
                if discrete and real.has_real_tools:
                    raise NextstateError("Calls to tools cannot be numbered. Leave out discrete.")
                if discrete:
                    self.commands = self._offered(real, real.start(variant or 0))
                self._real = real
                self._open()
            else:
                host = open_host(
                    simulator,
                    data=data,
                    tools=tools,
                    games=games,
                    answer=answer,
                    rules=rules,
                    errors=errors,
                    columns=columns,
                    shape=shape,
                    unordered=unordered,
                    **flags,
                )
                real = self._real = self._world = HostedWorld(self._resources.enter_context(host))
            opened.clear()  # `close` does it from here on.
        self.game = getattr(real, "game", real)
        self.render_mode = render_mode
        self.observation_space = _AnyText(_MAX_OBSERVATION)
        space = _Calls(MOST_CALL_BYTES) if self._world.schemas else _Commands(_MAX_COMMAND)
        self.action_space = self._command_space = space
        if discrete:
            self.action_space = gymnasium.spaces.Discrete(len(self.commands))
        self._fixed_variant = variant if real.varies else variant or 0
        self._variant, self._rewards = 0, 0.0
        self._episodes = self._steps = 0
        self._at: Step | None = None

    def __getstate__(self) -> dict[str, object]:
        if self._world.schemas:
            raise NextstateError(
                "An environment of tools cannot be pickled. Make one in each process."
            )
        if self._options.max_cost is not None:
            raise NextstateError(
                "An environment with max_cost cannot be pickled: the copy would spend it again."
            )
        return vars(self) | {"_world": None, "_resources": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._open()

    def __deepcopy__(self, memo: dict[int, object]) -> "GameEnv":
        """A branch of the episode. It shares the world and the simulator, and closes neither."""
        if self._world.has_real_tools:
            raise NextstateError(
                "An episode of real tools cannot be copied, only one of a simulator."
            )
        memo[id(self)] = branch = object.__new__(type(self))
        for part in (self._simulator, self._world, self._real, self.game, self._table):
            memo[id(part)] = part
        vars(branch).update(deepcopy(vars(self) | {"_resources": ExitStack()}, memo))
        return branch

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, object]]:
        """Start an episode. The observation is the task and the surroundings."""
        super().reset(seed=seed)
        variant = (options or {}).get("variant", self._fixed_variant)
        # Drawn below the variants of the built-in test set, so that training never sees those.
        most = self._world.variants or FIRST_TEST_VARIANT
        self._variant = int(self.np_random.integers(most)) if variant is None else variant
        self._rewards, self._steps = 0.0, 0
        self._episodes = self._episodes + 1 if seed is None else 0
        self._end_episode()
        start = self._world.start(self._variant)
        parts = [start.task_text, self._world.observation(start)]
        return "\n".join(filter(None, parts))[:_MAX_OBSERVATION], self._arrive(start)

    def step(self, action: object) -> tuple[str, float, bool, bool, dict[str, object]]:
        """Play one command. In a game, one that is not on offer only lets time pass."""
        taken = self._action(action)
        before = self._current()
        if not self._world.can_continue(before):
            raise gymnasium.error.ResetNeeded("The episode is over. Call reset().")
        self._steps += 1
        try:
            with Chance(
                f"gym {self.np_random_seed} {self._episodes} {self._variant} {self._steps}"
            ):
                after = self._world.step(before, taken)
        except UnusablePrediction as error:
            return str(error), 0.0, False, True, self._arrive(before) | {"fault": str(error)}
        reward = float(after.reward)
        if self._rewards_wins:
            reward = float(self._world.won_variant(self._variant, after) and not self._rewards)
        self._rewards += reward
        info = self._arrive(after)
        ended = after.done or bool(info["won"] and self._world.ends_when_won)
        return self._world.observation(after)[:_MAX_OBSERVATION], reward, ended, False, info

    def render(self) -> Any:
        """What a player would see, if `render_mode` is "ansi"."""
        return self._world.describe(self._current()) if self.render_mode else None

    def close(self) -> None:
        """Release the world, and a simulator that was given by name."""
        with self._resources:
            self._end_episode()

    def _end_episode(self) -> None:
        if self._at is not None:
            at, self._at = self._at, None
            self._world.release(at)

    def _open(self) -> None:
        self._resources = ExitStack()
        self._resources.callback(self._real.close)
        simulator = None
        if self._simulator is not None:
            opened = open_simulator(self._simulator, self._options)
            simulator = self._resources.enter_context(opened)
        self._world = for_a_player(self._real, simulator, self._answer, self._rules)

    def _action(self, action: object) -> Json:
        if not self._world.schemas:
            return self._table.action(self._command(action))
        if not isinstance(action, dict | str):
            raise NextstateError(
                f"An action is a call, as a dict or as JSON text, not {action!r:.80}."
            )
        return action

    def _command(self, action: object) -> str:
        if self.commands:
            if not (isinstance(action, SupportsInt) and action in self.action_space):
                raise NextstateError(f"An action is 0 to {len(self.commands) - 1}, not {action!r}.")
            return self.commands[int(action)]
        if not isinstance(action, str):
            raise NextstateError(
                f"An action is text, such as info['commands'][0], not {action!r}. "
                "For numbers, give discrete=True."
            )
        return action

    def _offered(self, world: World, at: Step) -> tuple[str, ...]:
        return tuple(self._table.commands(world.commands(at)))

    def _current(self) -> Step:
        if self._at is None:
            raise gymnasium.error.ResetNeeded("Call reset() first.")
        return self._at

    def _arrive(self, at: Step) -> dict[str, object]:
        """Go on to a step, and return its `info`."""
        world, self._at = self._world, at
        self._command_space.offered = self._offered(world, at)
        of_tools: dict[str, object] = {}
        if world.schemas:
            of_tools = {"tools": deepcopy(list(world.schemas)), "error": at.error}
        return of_tools | {
            "state": world.public_state(at),
            "commands": self._command_space.offered,
            "task": at.task_text,
            "variant": self._variant,
            "score": world.score(at, self._rewards),
            "won": world.won_variant(self._variant, at),
        }


_register = partial(gymnasium.register, entry_point="nextstate.gym:GameEnv", max_episode_steps=200)
_register("nextstate/World-v0")
for _name in known_names():
    _register(f"nextstate/{_name}-v0", kwargs={"game": _name})

"""The games as Gymnasium environments. Importing this module registers `nextstate/GAME-v0`."""

import string
from collections.abc import Callable
from typing import Any

from nextstate.data.builtin import FIRST_TEST_VARIANT
from nextstate.engine.game import Game
from nextstate.errors import NextstateError, require_extra
from nextstate.evaluate.episodes.imagination import Imagination, imagine, observed
from nextstate.games.registry import game_names, load_game
from nextstate.models.base import ModelOptions
from nextstate.simulators.options import SimulatorOptions
from nextstate.simulators.protocol import Managed, Prediction, Simulator
from nextstate.simulators.registry import open_simulator
from nextstate.simulators.user import UserSimulator
from nextstate.state.transition import Query
from nextstate.state.values import State

require_extra("gym", "nextstate.gym", "gymnasium")

import gymnasium  # noqa: E402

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


class _Commands(_AnyText):
    """Any text is an action, but a sample is one of the commands now on offer."""

    offered: tuple[str, ...] = ("look",)

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        if mask is not None or probability is not None or not self.offered:
            return super().sample(mask, probability)
        return self.offered[self.np_random.integers(len(self.offered))]


class GameEnv(gymnasium.Env[str, str]):
    """A game whose actions and observations are text, and whose reward is the change in score.

    `game` is a name, the path of a `.py` file or a `Game`. Without a `variant`, each reset draws
    one from the seed; `reset(options={"variant": n})` picks one. `info` has the `state`, the
    `commands` on offer, the `task`, the `variant`, the `score` and whether the game is `won`.

    With a `simulator` (a name, an object with `predict` or a function), its predictions replace the
    game's steps, and each observation describes the predicted state. A prediction that cannot be
    used truncates the episode, with the reason in `info["fault"]`. The other arguments are the
    flags of `nextstate rollout`.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        game: str | Game,
        variant: int | None = None,
        render_mode: str | None = None,
        *,
        simulator: Simulator | Callable[[Query], Prediction] | str | None = None,
        answer: str = "diff",
        rules: str = "builtin",
        base_url: str | None = None,
        max_cost: float | None = None,
    ) -> None:
        if render_mode not in (None, "ansi"):
            raise NextstateError(f"render_mode must be 'ansi' or None, not {render_mode!r}.")
        self.game = game if isinstance(game, Game) else load_game(game)
        self.render_mode = render_mode
        self.observation_space = _AnyText(_MAX_OBSERVATION)
        self.action_space = self._commands = _Commands(_MAX_COMMAND)
        self._opened: Managed | None = None
        self._imagination: Imagination | None = None
        if isinstance(simulator, str):
            options = SimulatorOptions(ModelOptions(base_url=base_url, max_cost=max_cost))
            simulator = self._opened = open_simulator(simulator, options)
        elif base_url is not None or max_cost is not None:
            raise NextstateError("base_url and max_cost are for a language model given by name.")
        if simulator is not None:
            managed = simulator if isinstance(simulator, Managed) else UserSimulator(simulator)
            self._imagination = imagine(managed, self.game, answer, rules)
        self._fixed_variant = variant if self.game.varies else variant or 0
        self._variant = 0
        self._state: State | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        """Start an episode. The observation is the task and the surroundings."""
        super().reset(seed=seed)
        variant = (options or {}).get("variant", self._fixed_variant)
        # Drawn below the variants of the built-in test set, so that training never sees those.
        self._variant = (
            int(self.np_random.integers(FIRST_TEST_VARIANT)) if variant is None else variant
        )
        state = self.game.start(self._variant)
        state = observed(state) if self._imagination else state
        return f"{state.task_text}\n{self.game.look(state)}", self._arrive(state)

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        """Play one command. One that is not on offer changes nothing, but time passes."""
        if not isinstance(action, str):
            raise NextstateError(f"An action is text, such as info['commands'][0], not {action!r}.")
        before = self._current()
        if self._imagination is None:
            step = self.game.step(before, action)
            observation, after = step.observation, step.after
        else:
            guess = self._imagination.playable(self._imagination.guess(before, action))
            if guess.state is None:
                fault = f"The prediction is {guess.fault}: {guess.reason}."
                return fault, 0.0, False, True, self._arrive(before) | {"fault": fault}
            observation, after = self._imagination.view(guess.state), guess.state
        reward = float(after.progress.score - before.progress.score)
        return observation, reward, after.progress.over, False, self._arrive(after)

    def render(self) -> Any:
        """The surroundings and the inventory, if `render_mode` is "ansi"."""
        if self.render_mode is None:
            return None
        if self._imagination:
            return self._imagination.view(self._current())
        return f"{self.game.look(self._current())}\n{self.game.inventory(self._current())}"

    def close(self) -> None:
        """Release a simulator that was given by name."""
        if self._opened:
            self._opened.close()
            self._opened = None

    def _current(self) -> State:
        if self._state is None:
            raise gymnasium.error.ResetNeeded("Call reset() first.")
        return self._state

    def _arrive(self, state: State) -> dict[str, Any]:
        self._state = state
        self._commands.offered = tuple(self.game.commands(state))
        return {
            "state": state,
            "commands": self._commands.offered,
            "task": state.task_text,
            "variant": self._variant,
            "score": float(state.progress.score),
            "won": state.progress.won,
        }


for _name in game_names():
    gymnasium.register(
        f"nextstate/{_name}-v0",
        "nextstate.gym:GameEnv",
        max_episode_steps=MAX_EPISODE_STEPS,
        kwargs={"game": _name},
    )

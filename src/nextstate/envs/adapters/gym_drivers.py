"""A driver turns a Gymnasium environment's observations and actions into JSON and back."""

from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

import gymnasium
import numpy
from gymnasium import spaces
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

from nextstate.core.json_values import Json, frozen
from nextstate.core.step import Step
from nextstate.util.errors import NextstateError, WorldError

_MOST_ACTIONS = 100_000
_ENDS_IN_A_WIN = {
    "CliffWalkingEnv": True,
    "MountainCarEnv": True,
    "AcrobotEnv": True,
    "CartPoleEnv": False,
}
"""Environments whose last reward does not tell a win."""


class Driver:
    """A state is the observation. A subclass with `restores` can put the environment in a state."""

    rules = task = ""
    action_names: Sequence[str] = ()
    unordered: Sequence[str] = ()
    restores = False
    may_use_globals = True
    may_have_chance = True
    """False where a step draws a number even though it has only one outcome."""

    def __init__(self, env: Any) -> None:
        self.env, self.inner = env, env.unwrapped
        self.commands: list[Json] = list(self.action_names) or _actions(env)

    def reset(self, seed: int) -> object:
        return self.env.reset(seed=seed)[0]

    def read(self, observation: Any) -> Json:
        return _to_json(observation)

    def restore(self, state: Json) -> None:
        raise NotImplementedError

    def step(self, command: Json) -> tuple[object, float, bool, bool]:
        """The observation, the reward, whether it terminated, and whether it was truncated."""
        action: object = self.commands.index(command) if self.action_names else command
        if isinstance(action, list):
            action = numpy.array(action, self.env.action_space.dtype)
        observation, reward, terminated, truncated, _ = self.env.step(action)
        return observation, reward, terminated, truncated

    def wins(self, last: Step) -> bool:
        """Whether an episode that terminates with this step is won. It may be a simulator's."""
        for kind in type(self.inner).__mro__:
            if kind.__name__ in _ENDS_IN_A_WIN:
                return _ENDS_IN_A_WIN[kind.__name__]
        return last.reward > 0


class _Tabular(Driver):
    """The observation is the number of the state."""

    restores = True
    may_use_globals = may_have_chance = False

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._use(env)
        moves = (move for actions in self.inner.P.values() for move in actions.values())
        if any(len({tuple(rest) for chance, *rest in move if chance}) > 1 for move in moves):
            self.may_have_chance = True
            self.rules += "\nMoves are slippery: one may go to either side of its direction."

    def restore(self, state: Json) -> None:
        if (number := self._numbers.get(frozen(state))) is None:
            raise WorldError(f"{self.env.spec.id} has no state {state!r:.200}")
        self.inner.s = number

    def _use(self, env: Any) -> None:
        self.env, self.inner = env, env.unwrapped
        self._numbers = {frozen(self.read(n)): n for n in range(env.observation_space.n)}


class _Taxi(_Tabular):
    task = "Take the passenger to the destination."
    action_names = ("south", "north", "east", "west", "pickup", "dropoff")
    rules = """\
A taxi drives on a grid of 5 by 5. Row 0 is the north edge and column 0 the west edge. The \
stands, as (row, col), are Red (0, 0), Green (0, 4), Yellow (4, 0) and Blue (4, 3). Walls lie \
between columns 1 and 2 in rows 0 and 1, and in rows 3 and 4 between columns 0 and 1 and \
between 2 and 3. A move into a wall or off the grid leaves the taxi where it is.
`pickup` at the passenger's stand makes the passenger "in taxi". `dropoff` at any stand leaves \
a carried passenger there; at the destination, that gives reward 20 and ends the episode. Any \
other `pickup` or `dropoff` changes nothing and gives -10. All other steps give -1."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        if self.inner.fickle_passenger:
            self.restores, self.may_have_chance = False, True
            self.rules += "\nOn the first move with the passenger, the destination may change."

    def read(self, observation: Any) -> Json:
        row, col, passenger, destination = map(int, self.inner.decode(observation))
        places = ("Red", "Green", "Yellow", "Blue", "in taxi")
        return {
            "taxi": {"row": row, "col": col},
            "passenger": places[passenger],
            "destination": places[destination],
        }


class _FrozenLake(_Tabular):
    """Given no map, Gymnasium draws one without a seed. Here each seed has its own."""

    task = "Reach the goal."
    action_names = ("left", "down", "right", "up")
    rules = """\
The map lists the rows from the top: S is the start, F frozen, H a hole and G the goal. A move \
off the map leaves the player in place. Reaching H or G ends the episode, and G gives reward {}."""

    def __init__(self, env: Any) -> None:
        keywords = env.spec.kwargs
        self._draws_maps = keywords.get("desc") is None and keywords.get("map_name", "") is None
        goal, hole, frozen = keywords.get("reward_schedule", (1, 0, 0))
        self.rules = self.rules.format(goal)
        if hole or frozen:
            self.rules += f" H gives {hole}, and any other step {frozen}."
        super().__init__(env)

    def reset(self, seed: int) -> object:
        if self._draws_maps:
            self._set_map(generate_random_map(seed=seed))
        return super().reset(seed)

    def restore(self, state: Any) -> None:
        if self._draws_maps:
            self._set_map(state["map"])
        super().restore(state)

    def wins(self, last: Step) -> bool:
        match last.state:
            case {"player": {"row": row, "col": col}, "map": [*lines]}:
                return any(
                    tile == "G" and (y, x) == (row, col)
                    for y, line in enumerate(lines)
                    for x, tile in enumerate(str(line))
                )
        return False

    def read(self, observation: Any) -> Json:
        row, col = divmod(int(observation), self.inner.ncol)
        return {"player": {"row": row, "col": col}, "map": self._map()}

    def _map(self) -> list[str]:
        return [line.tobytes().decode() for line in self.inner.desc]

    def _set_map(self, lines: list[str]) -> None:
        if lines != self._map():
            self._use(gymnasium.make(self.env.spec, desc=lines))
            self.env.reset(seed=0)


class _CliffWalking(_Tabular):
    task = "Reach the goal."
    action_names = ("up", "right", "down", "left")
    rules = """\
The grid has 4 rows, from the top, and 12 columns. In row 3, column 0 is the start, column 11 \
the goal, and all between them is a cliff. A step onto the cliff gives reward -100 and leads \
back to the start. Any other gives -1. A move off the grid leaves the player in place. Reaching \
the goal ends the episode."""

    def read(self, observation: Any) -> Json:
        row, col = divmod(int(observation), self.inner.shape[1])
        return {"player": {"row": row, "col": col}}


class _Blackjack(Driver):
    action_names = ("stick", "hit")
    rules = """\
Cards come from an endless deck. `hit` draws one, and a sum over 21 loses. After `stick` the \
dealer draws to 17 or more, and the episode ends with reward 1 for a win, 0 for a draw and -1 \
for a loss."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        if self.inner.natural and not self.inner.sab:
            self.rules += " A win with 21 in the first two cards gives 1.5."

    def read(self, observation: Any) -> Json:
        player, dealer, ace = map(int, observation)
        return {"player_sum": player, "dealer_card": dealer, "usable_ace": bool(ace)}


_DRIVERS = {
    "gymnasium.envs.toy_text.taxi": _Taxi,
    "gymnasium.envs.toy_text.frozen_lake": _FrozenLake,
    "gymnasium.envs.toy_text.cliffwalking": _CliffWalking,
    "gymnasium.envs.toy_text.blackjack": _Blackjack,
}


def driver_for(env: Any) -> Driver:
    """A subclass or a wrapper of the user's may change anything, so it is read as any other."""
    module = "" if env.spec.additional_wrappers else type(env.unwrapped).__module__
    if module.startswith("minigrid."):
        from nextstate.envs.adapters.minigrid import MiniGrid

        return MiniGrid(env)
    return _DRIVERS.get(module, Driver)(env)


def _actions(env: Any) -> list[Json]:
    space = env.action_space
    if isinstance(space, spaces.MultiBinary):
        space = spaces.MultiDiscrete([2] * space.shape[0]) if len(space.shape) == 1 else space
    if isinstance(space, spaces.Discrete) and space.n <= _MOST_ACTIONS:
        return list(range(space.start, space.start + space.n))
    if isinstance(space, spaces.MultiDiscrete) and space.nvec.ndim == 1:
        ranges = list(map(range, space.start, space.start + space.nvec))
        if prod(map(len, ranges)) <= _MOST_ACTIONS:
            return list(map(list, product(*ranges)))
    raise NextstateError(
        f"{env.spec.id} has the actions {space}. A live world needs discrete ones, at most "
        f"{_MOST_ACTIONS:,}. To judge continuous actions, record a log and give it as --data."
    )


def _to_json(value: Any) -> Json:
    if isinstance(value, Mapping):
        return {str(key): _to_json(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_to_json, value))
    plain: Json = value.tolist() if hasattr(value, "tolist") else value
    return plain

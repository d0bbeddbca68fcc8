"""MiniGrid's whole grid as a state, in place of the agent's partial view."""

from typing import Any

from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX
from minigrid.core.grid import Grid
from minigrid.core.world_object import WorldObj
from minigrid.minigrid_env import MiniGridEnv

from nextstate.core.json_values import Json
from nextstate.envs.adapters.gym_drivers import Driver
from nextstate.util.errors import WorldError

_WIDEST = 1000


class MiniGrid(Driver):
    """One with a `step` of its own keeps its mission out of the grid, and cannot be restored."""

    unordered = ("objects",)
    may_use_globals = False
    rules = """\
x grows to the east and y to the south. The outermost cells are walls, and are not listed. The \
agent's `dir` is 0 east, 1 south, 2 west or 3 north; `right` adds 1 to it and `left` takes 1 \
away.
The other actions work on the cell ahead. `forward` enters it if it is empty, or holds an open \
door, floor, lava or the goal. `pickup` takes a key, ball or box if nothing is carried, and \
`drop` puts that in an empty cell. `toggle` opens or closes a door, and replaces a box by what \
it contains. A locked door is unlocked and opened if a key of its color is carried, and the key \
is kept.
Entering lava or the goal ends the episode. A win gives reward 1."""

    def __init__(self, env: Any) -> None:
        self.restores = type(env.unwrapped).step is MiniGridEnv.step
        names = [action.name for action in env.unwrapped.actions][: env.action_space.n]
        self.action_names = [name for name in names if not (name == "done" and self.restores)]
        if not self.restores:
            self.rules += "\nThe task may add its own ways to win and lose."
        super().__init__(env)

    def reset(self, seed: int) -> object:
        observation = super().reset(seed)
        self.task = str(self.inner.mission)
        return observation

    def read(self, observation: object) -> Json:
        env, grid = self.inner, self.inner.grid
        x, y = map(int, env.agent_pos)
        agent = {"x": x, "y": y, "dir": int(env.agent_dir), "carrying": _to_json(env.carrying)}
        objects = [
            _to_json(item, x=x, y=y)
            for y in range(grid.height)
            for x in range(grid.width)
            if (item := grid.get(x, y))
            and (item.type != "wall" or (0 < x < grid.width - 1 and 0 < y < grid.height - 1))
        ]
        return {"width": grid.width, "height": grid.height, "agent": agent, "objects": objects}

    def restore(self, state: Any) -> None:
        env, agent, width, height = self.inner, state["agent"], state["width"], state["height"]
        if max(width, height) > _WIDEST:
            raise WorldError(f"a grid is at most {_WIDEST:,} cells wide")
        env.width, env.height, env.grid = width, height, Grid(width, height)
        env.grid.wall_rect(0, 0, width, height)
        for item in state["objects"]:
            env.grid.set(item["x"], item["y"], _from_json(item))
        env.agent_pos, env.agent_dir = (agent["x"], agent["y"]), agent["dir"]
        env.carrying = _from_json(agent["carrying"])

    def step(self, command: Json) -> tuple[object, float, bool, bool]:
        self.inner.step_count = 0  # No state shows the time, by which a win's reward shrinks.
        observation, reward, terminated, truncated = super().step(command)
        return observation, 1 if reward > 0 else reward, terminated, truncated


def _to_json(item: Any, **place: int) -> Json:
    if item is None:
        return None
    found = {"type": item.type, "color": str(item.color), **place}
    if item.type == "door":
        found |= {"is_open": bool(item.is_open), "is_locked": bool(item.is_locked)}
    if item.contains:
        found["contains"] = _to_json(item.contains)
    return found


def _from_json(fields: dict[str, Any] | None) -> Any:
    if fields is None:
        return None
    item = WorldObj.decode(OBJECT_TO_IDX[fields["type"]], COLOR_TO_IDX[fields["color"]], 0)
    item.color, item.contains = fields["color"], _from_json(fields.get("contains"))
    if item.type == "door":
        item.is_open, item.is_locked = fields["is_open"], fields["is_locked"]
    return item

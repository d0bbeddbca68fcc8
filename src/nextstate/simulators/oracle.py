"""The real world as a simulator."""

from collections.abc import Iterable, Mapping
from typing import Any

from nextstate.errors import NextstateError
from nextstate.files import digest
from nextstate.simulators.protocol import Managed
from nextstate.state.shapes import get_shape
from nextstate.state.transition import Query
from nextstate.worlds.reality import Position, Reality


class OracleSimulator(Managed):
    """Runs the worlds that it is handed, here or in `check`. It never sees a row's answer."""

    name = "oracle"
    reopens = True

    def __init__(self, worlds: Iterable[Reality] = ()) -> None:
        self._worlds = {world.name: world for world in worlds}

    def check(self, worlds: Mapping[str, Reality | None]) -> None:
        for name, world in worlds.items():
            if world is None:
                raise NextstateError(
                    f"Unknown game {name!r}: the oracle needs its code. Give its file with "
                    "--games, or for a log its --world."
                )
            if world.random:
                raise NextstateError(
                    f"The oracle cannot know what {name} will do. {world.warnings[0]}"
                )
            self._worlds[name] = world

    def identity(self) -> dict[str, Any]:
        files = {name: digest(world.source) for name, world in self._worlds.items() if world.source}
        return {"game_files": files} if files else {}

    def predict(self, query: Query, /) -> Any:
        if query.game not in self._worlds:
            self.check({query.game: None})
        world, position = self._worlds[query.game], Position.of(get_shape(query.shape).given(query))
        try:
            if query.task == "tick":
                return world.tick(position).remembering
            after = world.step(position, world.command(position, query.action))
            if world.plain:
                return after.remembering.replace(observation=after.observation)
            return (after.acted if query.task == "action" else None) or after.remembering
        except Exception as error:
            cause = error if isinstance(error, NextstateError) else repr(error)
            what = "a tick" if query.task == "tick" else repr(query.action)
            hint = "" if world.plain else " `nextstate data verify` finds such rows."
            raise NextstateError(
                f"The oracle cannot run {what} on this state of {query.game}: {cause}.{hint}"
            ) from error

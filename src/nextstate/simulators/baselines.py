"""The floor and the ceiling: predicting no change, and running the real world."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext

from nextstate.core.chance import Chance
from nextstate.core.query import Query
from nextstate.core.step import Step
from nextstate.core.transition import Transition
from nextstate.data.store import Store
from nextstate.envs.world import World
from nextstate.simulators.protocol import BaseSimulator, Prediction, Workload
from nextstate.util.errors import NextstateError
from nextstate.util.files.fingerprints import digest_unless_unknown


class CopySimulator(BaseSimulator):
    """Right on every static row and on no dynamic one."""

    name = "copy"
    reopens = True
    varies = False

    def predict(self, query: Query, /) -> Prediction:
        state_format = query.format
        return state_format.to_public(state_format.given(query))


class OracleSimulator(BaseSimulator):
    """Runs the worlds that it is handed, here or in `bind`. It never sees a row's answer."""

    name = "oracle"
    reopens = sees_memory = True

    def __init__(self, worlds: Iterable[World] = ()) -> None:
        self._worlds = {world.name: world for world in worlds}
        self._spellers: dict[str, Callable[[Step], Step] | None] = {}

    def bind(self, workload: Workload) -> None:
        for name, world in workload.worlds.items():
            if world is None:
                raise _unknown(name)
            if world.random:
                raise NextstateError(
                    f"The oracle cannot know what {name} will do. {world.warnings[0]}"
                )
            self._worlds[name] = world
        if (rows := workload.rows) is not None and workload.folder is None:
            for name in workload.worlds:
                self._spellers[name] = rows.format(name).speller(_rows_of(rows, name))

    def identity(self) -> dict[str, object]:
        files = {
            name: digest_unless_unknown(world.source, world.source)
            for name, world in self._worlds.items()
            if world.source
        }
        return {"game_files": files} if files else {}

    def predict(self, query: Query, /) -> Prediction:
        if query.game not in self._worlds:
            raise _unknown(query.game)
        world = self._worlds[query.game]
        at = query.format.given(query)
        try:
            if query.task == "tick":
                after = world.tick(at)
            else:
                with Chance(f"oracle {query.sample}") if query.sample else nullcontext():
                    after = world.transition(at, query.action).truth(query.task)
        except Exception as error:
            cause = error if isinstance(error, NextstateError) else repr(error)
            what = "a tick" if query.task == "tick" else repr(query.action)
            failure = f"The oracle cannot run {what} on this state of {query.game}"
            raise NextstateError(f"{failure}: {cause}.{world.row_hint}") from error
        if speller := self._spellers.get(query.game):
            after = speller(after)
        return query.format.to_public(after)


def _rows_of(rows: Store, world: str) -> Iterator[Transition]:
    for number in rows.ids(world):
        yield rows[world, number]


def _unknown(name: str) -> NextstateError:
    return NextstateError(
        f"Unknown game {name!r}: the oracle needs its code. Give its file with --games, or for a "
        "log its --world."
    )

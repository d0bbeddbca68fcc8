"""The floor and the ceiling: predicting no change, and running the real world."""

from collections.abc import Iterable

from nextstate.core.chance import Chance
from nextstate.core.formats.facts import fold_fact, normalize_fact
from nextstate.core.query import Query
from nextstate.data.store import Store
from nextstate.envs.world import World
from nextstate.simulators.protocol import BaseSimulator, Prediction, Workload
from nextstate.util.errors import NextstateError
from nextstate.util.files.fingerprints import digest_unless_unknown
from nextstate.util.generic import grouped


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
        self._spellings: dict[str, dict[str, str]] = {}

    def bind(self, workload: Workload) -> None:
        for name, world in workload.worlds.items():
            if world is None:
                raise _unknown(name)
            if world.random:
                raise NextstateError(
                    f"The oracle cannot know what {name} will do. {world.warnings[0]}"
                )
            self._worlds[name] = world
        if workload.rows is not None and workload.folder is None:
            self._note_spellings(workload.rows, workload.worlds)

    def _note_spellings(self, rows: Store, games: Iterable[str]) -> None:
        """Note how a log spells each fact, so as to answer `(at hall)` where it would."""
        for game in (game for game in games if rows.shape(game) == "facts"):
            facts: set[str] = set()
            for row in (rows[game, number] for number in rows.ids(game)):
                facts.update(row.before.state, row.after.state)
            alike = grouped(set(map(normalize_fact, facts)), fold_fact)
            self._spellings[game] = {key: own[0] for key, own in alike.items() if len(own) == 1}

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
            elif query.sample:
                with Chance(f"oracle {query.sample}"):
                    after = world.transition(at, query.action).truth(query.task)
            else:
                after = world.transition(at, query.action).truth(query.task)
        except Exception as error:
            cause = error if isinstance(error, NextstateError) else repr(error)
            what = "a tick" if query.task == "tick" else repr(query.action)
            hint = " `nextstate data verify` finds such rows." if world.shape == "objects" else ""
            raise NextstateError(
                f"The oracle cannot run {what} on this state of {query.game}: {cause}.{hint}"
            ) from error
        if spellings := self._spellings.get(query.game):
            after = after.replace(state=[spellings.get(fold_fact(f), f) for f in after.state])
        return query.format.to_public(after)


def _unknown(name: str) -> NextstateError:
    return NextstateError(
        f"Unknown game {name!r}: the oracle needs its code. Give its file with --games, or for a "
        "log its --world."
    )

"""The real engine as a simulator."""

from collections.abc import Iterable, Mapping
from typing import Any

from nextstate.engine import Game
from nextstate.errors import NextstateError
from nextstate.files import digest
from nextstate.games.registry import file_source
from nextstate.simulators.protocol import Managed
from nextstate.state.transition import Query
from nextstate.state.values import State


class OracleSimulator(Managed):
    """Runs the games that it is handed, here or in `check`. It never sees a row's answer."""

    name = "oracle"

    def __init__(self, games: Iterable[Game] = ()) -> None:
        self._games = {game.name: game for game in games}

    def check(self, games: Mapping[str, Game | None]) -> None:
        for name, game in games.items():
            if game is None:
                raise NextstateError(
                    f"Unknown game {name!r}: the oracle needs its code. Give its file with --games."
                )
            self._games[name] = game

    def identity(self) -> dict[str, Any]:
        sources = {name: file_source(game) for name, game in self._games.items()}
        files = {name: digest(source) for name, source in sources.items() if source}
        return {"game_files": files} if files else {}

    def predict(self, query: Query, /) -> State:
        game = self._games[query.game]
        try:
            if query.task == "action":
                return game.act(query.state, query.action)
            if query.task == "tick":
                return game.tick(query.state)
            return game.step(query.state, query.action).after
        except Exception as error:
            cause = error if isinstance(error, NextstateError) else repr(error)
            raise NextstateError(
                f"The engine cannot run {query.action or 'a tick'!r} on this state of "
                f"{query.game}: {cause}. `nextstate data verify` finds such rows."
            ) from error

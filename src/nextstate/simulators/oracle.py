"""The real engine as a simulator."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nextstate.errors import NextstateError
from nextstate.files import digest, read_text
from nextstate.games.registry import address, get_game
from nextstate.simulators.protocol import Managed
from nextstate.state.transition import Query
from nextstate.state.values import State


class OracleSimulator(Managed):
    """Runs the game on the query's inputs. Like any simulator, it never sees the row's answer."""

    name = "oracle"

    def __init__(self) -> None:
        self._files: dict[str, str] = {}

    def check(self, games: Iterable[str]) -> None:
        for name in games:
            if (place := address(get_game(name))) != name:
                self._files[name] = digest(read_text(Path(place)))

    def identity(self) -> dict[str, Any]:
        return {"game_files": self._files} if self._files else {}

    def predict(self, query: Query, /) -> State:
        game = get_game(query.game)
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

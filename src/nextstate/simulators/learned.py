"""The simulator that runs learned rules."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nextstate.errors import NextstateError
from nextstate.files import digest
from nextstate.learn.language.model import load_model
from nextstate.learn.language.predict import Forecast, Predictor
from nextstate.simulators.protocol import Managed
from nextstate.state.transition import Query
from nextstate.state.tree import ImpossibleState


class LearnedSimulator(Managed):
    """Runs a file that `nextstate learn` wrote. It never calls the engine."""

    reopens = True

    def __init__(self, path: Path) -> None:
        self.name = f"learned:{path}"
        self._path = path
        self._model = load_model(path)
        self._predictors = {name: Predictor(game) for name, game in self._model.games.items()}

    def predict(self, query: Query, /) -> Any:
        return self.forecast(query).state

    def forecast(self, query: Query) -> Forecast:
        """The prediction, with any reasons to doubt it."""
        if query.game not in self._predictors:
            return Forecast(query.after or query.state, ["the game was never seen"])
        try:
            return self._predictors[query.game].predict(query)
        except ImpossibleState as error:
            return Forecast(query.after or query.state, [f"the state is impossible: {error}"])

    def identity(self) -> dict[str, Any]:
        return {"learned_rules": digest(self._model)}

    def check(self, games: Iterable[str]) -> None:
        if missing := [game for game in games if game not in self._predictors]:
            raise NextstateError(
                f"{self._path} has no rules for {', '.join(missing)}. Learn these games too, or "
                f"keep to those that it has: --games {','.join(self._predictors)}"
            )

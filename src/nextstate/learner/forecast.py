"""What runs one world's learned rules, and what that gives."""

from typing import Any, NamedTuple, Protocol

from nextstate.core.query import Query


class Forecast(NamedTuple):
    """A prediction, and the reasons why it is uncertain. Without any, the model is sure.

    Where the rules have chance, `state` is a list of outcomes, each after its probability.
    """

    state: Any
    uncertainties: list[str]


class Predictor(Protocol):
    """Answers every task that the model's format has."""

    def predict(self, query: Query, *, with_uncertainty: bool = True) -> Forecast:
        """It is quicker without `with_uncertainty`."""

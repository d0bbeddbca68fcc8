"""The baseline that predicts no change."""

from nextstate.core.query import Query
from nextstate.simulators.protocol import BaseSimulator, Prediction


class CopySimulator(BaseSimulator):
    """Right on every static row and on no dynamic one."""

    name = "copy"
    reopens = True

    def predict(self, query: Query, /) -> Prediction:
        state_format = query.format
        return state_format.to_public(state_format.given(query))

"""The baseline that predicts no change."""

from nextstate.simulators.protocol import Managed
from nextstate.state.transition import Query
from nextstate.state.values import State


class CopySimulator(Managed):
    """Right on every static row and on no dynamic one."""

    name = "copy"

    def predict(self, query: Query, /) -> State:
        return query.state

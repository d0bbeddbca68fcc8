"""The baseline that predicts no change."""

from typing import Any

from nextstate.simulators.protocol import Managed
from nextstate.state.shapes import get_shape
from nextstate.state.transition import Query


class CopySimulator(Managed):
    """Right on every static row and on no dynamic one."""

    name = "copy"
    reopens = True

    def predict(self, query: Query, /) -> Any:
        return get_shape(query.shape).given(query)

"""The baseline that predicts no change."""

from typing import Any

from nextstate.core.formats.registry import get_format
from nextstate.core.transition import Query
from nextstate.simulators.protocol import Managed


class CopySimulator(Managed):
    """Right on every static row and on no dynamic one."""

    name = "copy"
    reopens = True

    def predict(self, query: Query, /) -> Any:
        return get_format(query.shape).given(query)

"""Records as a pandas table."""

from collections.abc import Iterable
from typing import Any

import msgspec

from nextstate.errors import require_extra


def data_frame(records: Iterable[Any]) -> Any:
    """A line a record. The fields of a nested one become columns such as `usage.cost`."""
    require_extra("pandas", "to_pandas", "pandas")
    import pandas  # type: ignore[import-untyped]

    return pandas.json_normalize(msgspec.to_builtins(list(records)))

import pytest

import nextstate
from tests.data.readers.support import as_facts, corridor, without


@pytest.fixture(scope="session")
def sources():
    """Rows of each shape."""
    log = corridor()
    games = nextstate.load_rows("builtin", games="mix-paint,boil-water", limit=24)
    text = without(log, "state", "next_state")
    return {"objects": games, "json": log, "facts": as_facts(log), "text": text}

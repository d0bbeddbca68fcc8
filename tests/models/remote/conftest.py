import pytest


@pytest.fixture(autouse=True)
def always_short_waits(short_waits):
    pass

import pytest

from nextstate.models.remote import batch, retry


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    """The real policy, fifty times as fast."""
    for name in ("FIRST_WAIT", "LONGEST_WAIT", *(n for n in vars(retry) if "PATIENCE" in n)):
        monkeypatch.setattr(retry, name, getattr(retry, name) / 50)
    monkeypatch.setattr(batch, "FIRST_POLL", batch.FIRST_POLL / 50)

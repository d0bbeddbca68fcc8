import pytest

from nextstate.bytesized32.games import registry


@pytest.fixture(autouse=True)
def no_games_from_earlier_tests(monkeypatch):
    monkeypatch.setattr(registry, "_from_files", {})

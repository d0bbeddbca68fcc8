import pytest

from tests.agents import till


@pytest.fixture
def log(tmp_path):
    return till.write_log(tmp_path / "till.jsonl")


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv("NEXTSTATE_SERVE_TOKEN", raising=False)

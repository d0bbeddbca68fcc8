import pytest

from tests.agents import savings


@pytest.fixture
def log(tmp_path):
    return savings.write_log(tmp_path / "savings.jsonl")


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv("NEXTSTATE_SERVE_TOKEN", raising=False)

import pytest

from nextstate.bytesized32.data.crawl import CrawlPlan, crawl
from nextstate.bytesized32.games import registry
from tests.samples import select_games


@pytest.fixture(scope="session")
def crawled(tmp_path_factory):
    """A small crawl of two games. Do not change the file."""
    path = tmp_path_factory.mktemp("crawled") / "rows.jsonl"
    crawl(select_games(["mix-paint", "lit-lightbulb"]), path, CrawlPlan(), workers=1)
    return path


@pytest.fixture(autouse=True)
def forget_games_from_files(monkeypatch):
    monkeypatch.setattr(registry, "_from_files", {})

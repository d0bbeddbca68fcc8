from collections import Counter

import pytest

from nextstate.bytesized32.data.stats import GameCounts, Table1, summarize, table_1
from nextstate.bytesized32.games.registry import builtin_names
from tests.data.support import load, save


def test_objects_are_a_mean_over_rows_and_the_rest_over_games():
    small = GameCounts(rows=1, objects=10, verbs=Counter(["look"]), types={"A"})
    large = GameCounts(rows=9, objects=20, verbs=Counter(["look", "take"]), types={"A", "B", "C"})
    assert summarize([small, large]) == Table1(2, 10, 5.0, 1.5, 2.0, 3.0)


def test_table_1_needs_exactly_the_papers_games():
    games = {name: GameCounts(rows=2, objects=4) for name in (*builtin_names(), "mine")}
    assert table_1(games).transitions == 62
    del games["dishwasher"]
    assert table_1(games) is None


def test_the_official_test_set_is_counted_but_not_compared(cli, shared):
    figures = cli("data", "stats", shared / "bytesized32-sp", "--json").json
    assert (figures["rows"], figures["games"], figures["published"]) == (2954, 31, None)
    assert figures["dynamic"] == {"full": 1210, "action": 801, "tick": 482, "score": 198}


@pytest.mark.parametrize(
    ("more", "beside"), [({}, True), ({"variant": 1}, False), ({"history": []}, False)]
)
def test_published_figures_stand_only_beside_paths_of_variant_0(
    cli, crawled, tmp_path, more, beside
):
    row = load(crawled)[0]
    rows = [row | {"game": name} for name in builtin_names()]
    done = cli("data", "stats", save(tmp_path / "rows.jsonl", [*rows, row | more]))
    assert done.status == 0
    assert ("76,369" in done.out) == beside

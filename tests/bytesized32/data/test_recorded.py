"""Our engine and crawl against rows that were recorded from the authors' games."""

import json
import os
import threading
from itertools import groupby
from operator import attrgetter
from types import SimpleNamespace

import pytest
from msgspec.structs import asdict

from nextstate.bytesized32.data.crawl import CrawlPlan, crawl, read_walkthroughs
from nextstate.bytesized32.data.stats import PUBLISHED, table_1, tally
from nextstate.bytesized32.data.verify import verify
from nextstate.bytesized32.games.registry import builtin_names
from nextstate.core.formats.objects.compare import object_differences
from nextstate.data.source import LocatedRow
from tests.samples import read_rows, select_games

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("source", "rows"), [("bytesized32-sp", 2954), ("recorded/walks.jsonl.xz", 11_743)]
)
def test_the_engine_gives_every_row(cli, shared, source, rows):
    done = cli("data", "verify", shared / source, "--json")
    assert done.json["mismatches"] == []
    assert (done.status, done.json["rows"], done.json["matched"]) == (0, rows, rows)


@pytest.fixture(scope="module")
def compared(shared, tmp_path_factory):
    """One pass over the corpus, beside our crawl of its paths. A pipe spares 1.6 GB of disk."""
    paths = read_walkthroughs(shared / "recorded/gold-paths.json")
    pipe = tmp_path_factory.mktemp("gold") / "rows.jsonl"
    os.mkfifo(pipe)
    job = select_games(paths), pipe, CrawlPlan(paths=paths)
    threading.Thread(target=crawl, args=job, kwargs={"workers": 1}, daemon=True).start()
    found = SimpleNamespace(unlike={}, sample=[], tallies={})
    sources = read_rows(shared / "recorded/corpus.jsonl.xz"), read_rows(pipe)
    for (name, theirs), (_, ours) in zip(*map(by_game, sources), strict=True):
        found.unlike[name] = first_unlike(theirs, ours)
        found.sample += [
            LocatedRow(row.transition(), "corpus") for row in theirs[:: len(theirs) // 200 + 1]
        ]
        if name != "wash-clothes":
            found.tallies |= tally((row.transition(), True) for row in ours)
    return found


def by_game(rows):
    return ((name, list(group)) for name, group in groupby(rows, attrgetter("game")))


def first_unlike(theirs, ours):
    """The commands of a state may come in any order, but the states follow the path."""
    if len(theirs) != len(ours):
        return f"{len(ours)} rows, not {len(theirs)}"
    checked = set()
    for true, row in zip(
        *(sorted(r, key=attrgetter("action")) for r in (theirs, ours)), strict=True
    ):
        if (true.game, true.action) != (row.game, row.action):
            return f"{row.action!r} in place of {true.action!r}"
        for one, other in (
            (true.before, row.before),
            (true.acted, row.acted),
            (true.after, row.after),
        ):
            if (one.next_uuid, one.progress) != (other.next_uuid, other.progress):
                return f"row {true.state_id}: the next uuid or the progress differs"
            if (pair := (id(one.objects), id(other.objects))) not in checked:
                checked.add(pair)
                if differences := object_differences(one.objects, other.objects):
                    return f"row {true.state_id}: {differences[0]}"
                if [item.uuid for item in one.objects] != [item.uuid for item in other.objects]:
                    return f"row {true.state_id}: the order differs"
    return None


def test_a_crawl_along_the_gold_paths_gives_the_corpus_game_by_game(compared):
    assert compared.unlike == dict.fromkeys(builtin_names())


def test_the_engine_gives_a_sample_of_every_game_in_the_corpus(compared):
    result = verify(compared.sample)
    assert result.mismatches == []
    assert len(result.by_game) == 32
    assert result.matched > 5000


def test_our_crawl_reproduces_table_1(compared, shared):
    published = json.loads((shared / "paper-results.json").read_text())["table_1"]
    assert asdict(PUBLISHED) == published
    ours = asdict(table_1(compared.tallies))
    assert {name: round(figure, 1) for name, figure in ours.items()} == published

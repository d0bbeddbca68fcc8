import json
import zipfile
from itertools import groupby

import pytest

from nextstate import Row
from nextstate.bytesized32.data.crawl import CrawlPlan, crawl, read_walkthroughs
from nextstate.bytesized32.data.rows import read_wire_rows
from nextstate.bytesized32.data.verify import first_difference
from nextstate.bytesized32.games.registry import get_game, load_game
from nextstate.envs.registry import open_world
from nextstate.util.errors import NextstateError, Stopped
from tests.data.support import WISH_LINE, lamp_file, load
from tests.samples import read_rows, select_games, transitions

RAISE = "raise lamp (ID: 2)"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out" / "rows.jsonl"


def test_every_command_is_tried_once_from_each_state_of_the_solvers_path(crawled):
    game = get_game("mix-paint")
    state, expected = game.start(), []
    for planned in game.solve():
        expected += [(state, text) for text in game.commands(state) if text != "look around"]
        state = game.step(state, planned).after
    rows = [row for row in read_rows(crawled) if row.game == game.name]
    assert [(row.before, row.action) for row in rows] == expected
    assert [row.state_id for row in rows] == list(range(len(rows)))
    assert {first_difference(open_world(game), row) for row in transitions(rows)} == {None}


def test_rows_hold_the_texts_of_their_own_states(out):
    game = get_game("boil-water")
    path = game.solve()[:4]
    crawl([game], out, CrawlPlan(paths={game.name: path}), workers=1)
    arrivals = []
    for _, wire, row in read_wire_rows(out):
        row = Row.of(row)
        stored = wire.current_state, wire.action_state, wire.tick_state
        for texts, state in zip(stored, (row.before, row.acted, row.after), strict=True):
            assert (texts.look, texts.inventory) == (game.look(state), game.inventory(state))
        observation = game.step(row.before, row.action).observation
        assert (stored[1].observation, stored[2].observation) == (observation, observation)
        arrivals.append(wire.current_state.lastAction)
    assert [command for command, _ in groupby(arrivals)] == ["", *path[:3]]


def test_rows_have_the_authors_keys_and_two_of_ours(crawled, shared):
    with zipfile.ZipFile(shared / "bytesized32-sp/data/test.zip").open("test.jsonl") as file:
        theirs = json.loads(file.readline())
    ours = load(crawled)[0]
    assert (ours.pop("format"), ours.pop("variant")) == (1, 0)
    assert ours.keys() == theirs.keys()
    for key, value in theirs.items():
        assert not isinstance(value, dict) or ours[key].keys() == value.keys()


def test_the_bytes_depend_on_the_seed_and_not_on_the_workers(tmp_path):
    games = select_games(["mix-paint", str(lamp_file(tmp_path))])

    def written(seed, workers):
        path = tmp_path / "rows.jsonl"
        crawl(games, path, CrawlPlan(variants=3, walks=2, steps=5, seed=seed), workers=workers)
        return path.read_bytes()

    assert written(1, workers=1) == written(1, workers=3) != written(2, workers=1)


def test_ids_stay_unique_over_variants_and_walks(tmp_path, out):
    games = select_games([str(lamp_file(tmp_path))])
    totals = crawl(games, out, CrawlPlan(variants=3, walks=2), workers=1)
    rows = load(out)
    assert [row["state_id"] for row in rows] == list(range(totals["lamp"].rows))
    assert [variant for variant, _ in groupby(row["variant"] for row in rows)] == [0, 1, 2]


def test_a_walks_history_leads_to_its_row_and_walks_do_not_stand_still(out):
    game = get_game("boil-water")
    crawl([game], out, CrawlPlan(variants=2, along_path=False, walks=4, steps=15), workers=1)
    rows = list(read_wire_rows(out))
    assert len(rows) == 2 * 4 * 15
    for _, wire, row in rows:
        state = game.start(wire.variant)
        for command in wire.history:
            state = game.step(state, command).after
        assert state == row.before.state
        assert first_difference(open_world(game), row) is None
    assert sum(row.dynamic("action") for _, _, row in rows) > len(rows) / 4


def test_no_row_starts_from_a_state_with_something_hidden(tmp_path, out):
    game = load_game(str(lamp_file(tmp_path, "world.remember('wished')")))
    plan = CrawlPlan(paths={"lamp": [RAISE, "wish", RAISE, RAISE]}, walks=10)
    totals = crawl([game], out, plan, workers=1)["lamp"]
    rows = load(out)
    assert totals.hidden_states == 2
    assert {row["current_state"]["lastAction"] for row in rows if "history" not in row} == {
        "",
        RAISE,
    }
    walked = [row for row in rows if "history" in row]
    assert len(walked) == 200
    assert any(row["action_state"]["lastAction"] == "wish" for row in walked)
    assert not any("wish" in row["history"] for row in walked)


def test_a_paths_own_command_is_tried_even_if_unknown_or_look_around(tmp_path, out):
    game = load_game(str(lamp_file(tmp_path)))
    totals = crawl(
        [game], out, CrawlPlan(paths={"lamp": ["dance", "look around", RAISE]}), workers=1
    )
    actions = [row.action for row in read_rows(out)]
    assert [actions.count(text) for text in ("dance", "look around", RAISE)] == [1, 1, 3]
    assert totals["lamp"].unknown_commands == ["dance"]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_fault_in_a_game_names_its_line_and_leaves_no_file(tmp_path, out, workers):
    game = load_game(str(lamp_file(tmp_path, "1 / (2 - world.one('Lamp')['level'])")))
    with pytest.raises(NextstateError) as raised:
        crawl([game], out, CrawlPlan(variants=8), workers=workers)
    assert str(raised.value) == (
        f"The game lamp fails in variant 0, on 'wish' after step 2 ('{RAISE}'): "
        f"{tmp_path / 'lamp.py'}, line {WISH_LINE}: ZeroDivisionError: division by zero"
    )
    assert list(out.parent.iterdir()) == []


def test_a_worker_that_dies_stops_the_crawl(tmp_path, out):
    wish = "import multiprocessing as m, os; m.parent_process() and os._exit(9)"
    with pytest.raises(Stopped, match="worker process died"):
        crawl([load_game(str(lamp_file(tmp_path, wish)))], out, CrawlPlan(variants=8), workers=2)
    assert list(out.parent.iterdir()) == []


def test_a_crawl_cannot_reach_the_variants_of_the_builtin_test_set(out):
    with pytest.raises(NextstateError, match="at most 1,000,000 variants"):
        crawl([get_game("mix-paint")], out, CrawlPlan(variants=1_000_001))


def test_paths_are_read_in_both_forms(tmp_path):
    path = tmp_path / "paths.json"
    path.write_text('{"a": {"seed": 1, "actions": ["look "]}, "b": ["x", "y"]}', "utf-8-sig")
    assert read_walkthroughs(path) == {"a": ("look",), "b": ("x", "y")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{}", "names no game"),
        ('["look"]', "Expected `object`"),
        ('{"a": {"steps": []}}', "'a' needs .*missing required field `actions`"),
        ('{"a": ["look", 3]}', r"'a' needs .*\[1\]"),
        ('{"a": []}', "'a' needs .*length >= 1"),
        (json.dumps({"a": ["look"] * 1001}), "length <= 1000"),
    ],
    ids=range(6),
)
def test_bad_paths_are_refused(tmp_path, text, message):
    path = tmp_path / "paths.json"
    path.write_text(text)
    with pytest.raises(NextstateError, match=f"paths.json.*{message}"):
        read_walkthroughs(path)

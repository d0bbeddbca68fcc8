import pytest

from tests.data.support import WISH_LINE, lamp_file, load, save


@pytest.fixture
def rows(crawled):
    return load(crawled)[:3]


def room(row, state):
    return row[state]["objects"][0]


@pytest.mark.parametrize(
    ("spoil", "difference"),
    [
        (
            lambda row: room(row, "action_state")["properties"].update(isOpen=False),
            "after the action, art studio (ID: 1): isOpen is true, should be false",
        ),
        (
            lambda row: room(row, "tick_state")["properties"].update(isOpen=1),
            "after the tick, art studio (ID: 1): isOpen is true, should be 1",
        ),
        (
            lambda row: row["tick_state"]["objects"].pop(0),
            "after the tick, art studio (ID: 1) should not be there",
        ),
        (
            lambda row: row["tick_state"]["objects"].reverse(),
            "after the tick, object 1 of the list is art studio (ID: 1), should be ",
        ),
        (lambda row: row["action_state"].update(max_UUID=99), "after the action, max_UUID is "),
        (
            lambda row: row["next_score_state"].update(gameWon=True),
            "after scoring, gameWon is false, should be true",
        ),
        (
            lambda row: room(row, "current_state")["contains"].append("ghost"),
            "the game cannot play this row: ghost, held by art studio (ID: 1), is not among",
        ),
    ],
    ids=["action", "boolean", "missing", "order", "uuid", "progress", "impossible"],
)
def test_the_first_difference_is_named_with_file_and_line(cli, rows, tmp_path, spoil, difference):
    spoil(rows[1])
    save(tmp_path / "rows.jsonl", rows)
    done = cli("data", "verify", "rows.jsonl")
    assert done.status == 1
    assert f"rows.jsonl, line 2 (mix-paint 1, 'inventory'): {difference}" in done.out
    assert "2 of 3 rows matched" in done.out


def test_json_counts_every_mismatch_and_describes_a_few(cli, rows, tmp_path):
    for row in rows:
        row["next_score_state"]["score"] = 7
    done = cli("data", "verify", save(tmp_path / "rows.jsonl", rows), "--show", 2, "--json")
    assert (done.status, done.json["rows"], done.json["matched"]) == (1, 3, 0)
    assert [miss["state_id"] for miss in done.json["mismatches"]] == [0, 1]


def test_each_row_is_played_from_its_own_state(cli, crawled, tmp_path):
    path = save(tmp_path / "rows.jsonl", load(crawled)[::-7])
    assert cli("data", "verify", path).status == 0


def test_a_users_game_that_raises_is_a_mismatch_with_its_line(cli, tmp_path):
    cli("data", "crawl", "--games", lamp_file(tmp_path), "--out", "rows.jsonl")
    broken = lamp_file(tmp_path, "print('debug'); world.agent['wishes']", "broken.py")
    done = cli("data", "verify", "rows.jsonl", "--games", broken, "--json")
    assert (done.status, done.json["rows"] - done.json["matched"]) == (1, 3)
    assert f"line {WISH_LINE}: KeyError: 'wishes'" in done.json["mismatches"][0]["difference"]


def test_a_row_cannot_name_a_file_to_run(cli, rows, tmp_path):
    (tmp_path / "game.py").write_text("open('ran', 'w').close()")
    done = cli("data", "verify", save(tmp_path / "rows.jsonl", [rows[0] | {"game": "game.py"}]))
    assert done.status == 2
    assert "rows.jsonl, line 1: Unknown game 'game.py'" in done.err
    assert not (tmp_path / "ran").exists()


def test_games_narrow_the_rows_and_no_rows_is_no_success(cli, crawled, tmp_path):
    done = cli("data", "verify", crawled, "--games", "lit-lightbulb", "--json")
    assert list(done.json["by_game"]) == ["lit-lightbulb"]
    absent = cli("data", "verify", crawled, "--games", "cooking")
    assert (absent.status, "Unknown game 'cooking'" in absent.err) == (2, True)
    empty = cli("data", "verify", save(tmp_path / "empty.jsonl", []))
    assert (empty.status, "holds no rows" in empty.err) == (2, True)


def test_control_codes_in_a_row_stay_text(cli, rows, tmp_path):
    room(rows[0], "tick_state")["name"] = "\x1b[2J[bold]"
    done = cli("data", "verify", save(tmp_path / "rows.jsonl", rows))
    assert "\\x1b[2J[bold]" in done.out
    assert "\x1b" not in done.out

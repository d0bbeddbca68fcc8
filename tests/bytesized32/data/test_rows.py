import json
from itertools import islice

import datasets
import msgspec
import pandas
import pytest

from nextstate.core.formats.objects.wire import MAX_OBJECTS, to_wire
from nextstate.core.tasks import TASKS
from nextstate.data.source import open_store
from nextstate.util.errors import NextstateError
from tests.data.support import save
from tests.samples import played, read_rows, write_rows


@pytest.fixture
def stored(crawled):
    with crawled.open() as file:
        return [json.loads(line) for line in islice(file, 2)]


def test_the_official_rows_have_the_published_dynamic_counts(shared):
    rows = list(read_rows(shared / "bytesized32-sp/data/test.zip"))
    assert len(rows) == 2954
    assert [sum(row.dynamic(task) for row in rows) for task in TASKS] == [1210, 801, 482, 198]


def test_rows_survive_writing_and_reading(crawled, tmp_path):
    rows = list(read_rows(crawled))
    assert write_rows(tmp_path / "copy.jsonl.gz", rows) == len(rows)
    assert list(read_rows(tmp_path / "copy.jsonl.gz")) == rows


def test_the_action_is_that_of_the_action_state(stored, tmp_path):
    stored[0]["current_state"]["lastAction"] = "the one before"
    stored[0]["action_state"]["lastAction"] = "this one"
    assert next(read_rows(save(tmp_path / "rows.jsonl", stored))).action == "this one"


@pytest.mark.parametrize("written", [12, 12.0, "12", " 12.0 "])
def test_an_id_is_the_same_however_a_tool_saved_it(stored, tmp_path, written):
    stored[0] |= {"state_id": written, "a key of the user's": [1]}
    assert next(read_rows(save(tmp_path / "rows.jsonl", stored))).state_id == 12


def test_whole_numbers_may_be_saved_with_a_point(stored, tmp_path):
    floats = json.loads(json.dumps(stored), parse_int=float)
    rows = list(read_rows(save(tmp_path / "floats.jsonl", floats)))
    assert rows == list(read_rows(save(tmp_path / "rows.jsonl", stored)))
    assert {type(rows[0].after.next_uuid), type(rows[0].after.objects[0].uuid)} == {int}


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


def objects(row):
    return row["tick_state"]["objects"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda row: row.pop("tick_state"), "missing required field `tick_state`"),
        (lambda row: row["action_state"].pop("lastAction"), "no action"),
        (lambda row: row.update(state_id=1.5), "whole number"),
        (lambda row: row["tick_state"].update(max_UUID=1.5), "whole number"),
        (lambda row: objects(row)[0].update(uuid=1.5), "uuid"),
        (lambda row: objects(row)[0].update(uuid=True), "uuid"),
        (lambda row: row.update(game=""), "game"),
        (lambda row: row.update(format=2), "needs a newer nextstate"),
        (lambda row: row["next_score_state"].update(gameWon=1), "gameWon"),
        (lambda row: objects(row)[1].pop("uuid"), r"tick_state.objects.*`uuid`.*\[1\]"),
        (lambda row: objects(row).append(objects(row)[0]), "same uuid"),
        (lambda row: objects(row)[0]["properties"].update(x=nested(40)), "nested more than 32"),
        (lambda row: objects(row).extend(objects(row)[:1] * MAX_OBJECTS), "at most 10,000"),
    ],
)
def test_a_malformed_row_is_refused_with_file_and_line(stored, tmp_path, spoil, message):
    spoil(stored[1])
    with pytest.raises(NextstateError, match=f"rows.jsonl, line 2: .*{message}"):
        list(read_rows(save(tmp_path / "rows.jsonl", stored)))


STATES = ("current_state", "action_state", "tick_state")


def each_object(rows):
    return (item for row in rows for state in STATES for item in row[state]["objects"])


def by_datasets(rows, path):
    datasets.Dataset.from_list(rows).to_json(path)
    return path


def by_parquet(rows, path):
    pandas.DataFrame(rows).to_parquet(path)
    pandas.read_parquet(path).to_json(path, orient="records", lines=True)
    return path


def as_stored(game):
    return [json.loads(msgspec.json.encode(to_wire(row.transition()))) for row in played(game)]


@pytest.mark.parametrize("trip", [by_datasets, by_parquet])
@pytest.mark.parametrize("name", ["cooking", "a game of the user's"])
def test_rows_padded_with_nulls_are_refused_with_the_cause(tmp_path, trip, name):
    path = trip([row | {"game": name} for row in as_stored("cooking")], tmp_path / "rows.jsonl")
    with pytest.raises(NextstateError, match=r"line 1: .*`datasets`, Arrow or Parquet.*JSON text"):
        list(read_rows(path))
    assert len(open_store(path, {})) == len(played("cooking"))


@pytest.mark.parametrize("trip", [by_datasets, by_parquet])
def test_properties_kept_as_json_text_survive_with_their_real_nulls(tmp_path, trip):
    rows = as_stored("cooking") + as_stored("take-photo")
    clean = list(read_rows(save(tmp_path / "clean.jsonl", rows)))
    assert any(None in item["properties"].values() for item in each_object(rows))
    for item in each_object(rows):
        item["properties"] = json.dumps(item["properties"])
    assert list(read_rows(trip(rows, tmp_path / "rows.jsonl"))) == clean


def test_rows_that_datasets_loaded_from_json_survive_parquet(tmp_path):
    clean = save(tmp_path / "clean.jsonl", as_stored("cooking") + as_stored("take-photo"))
    loaded = datasets.Dataset.from_json(str(clean), cache_dir=str(tmp_path))
    loaded.to_json(tmp_path / "direct.jsonl")
    loaded.to_parquet(tmp_path / "rows.parquet")
    table = pandas.read_parquet(tmp_path / "rows.parquet")
    table.to_json(tmp_path / "rows.jsonl", orient="records", lines=True)
    assert list(read_rows(tmp_path / "direct.jsonl")) == list(read_rows(clean))
    assert list(read_rows(tmp_path / "rows.jsonl")) == list(read_rows(clean))


def test_an_unknown_world_with_one_set_of_properties_is_read_with_a_warning(
    stored, tmp_path, capsys
):
    for item in each_object(stored):
        item["properties"] = {"owner": None}
    rows = list(read_rows(save(tmp_path / "rows.jsonl", [r | {"game": "shop"} for r in stored])))
    assert [row.after.objects[0].properties for row in rows] == [{"owner": None}] * 2
    assert capsys.readouterr().err.count("Parquet") == 1


def test_rows_whose_integers_all_became_floats_can_still_be_played(cli, tmp_path):
    floats = json.loads(json.dumps(as_stored("take-photo")), parse_int=float)
    verified = cli("data", "verify", save(tmp_path / "rows.jsonl", floats), "--json").json
    assert verified["matched"] == len(floats)

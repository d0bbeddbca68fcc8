import json
import zipfile
from collections import Counter

import pytest

from nextstate.data.dataset import load_dataset
from tests.samples import rows_file

GAMES = ["boil-water", "lit-lightbulb", "mix-paint"]


@pytest.mark.parametrize("task", ["full", "action"])
def test_a_sample_is_balanced_over_games_and_labels(task):
    dataset = load_dataset(games=GAMES, limit=12)
    cells = Counter((key[0], dataset.rows[key].dynamic(task)) for key in dataset.keys(task))
    assert cells == {(game, label): 2 for game in GAMES for label in (True, False)}


def test_a_sample_follows_its_seed_and_grows_by_adding_rows():
    def sample(limit, seed):
        return set(load_dataset(games=GAMES, limit=limit, seed=seed).keys("full"))

    assert sample(5, 0) < sample(9, 0) != sample(9, 1)


def test_a_limit_beyond_the_rows_takes_them_all(tmp_path):
    assert len(list(load_dataset(rows_file(tmp_path), limit=99).keys("full"))) == 16


@pytest.mark.slow
def test_official_rows_are_recognised_by_content_alone(shared, tmp_path):
    with zipfile.ZipFile(shared / "bytesized32-sp/data/test.zip") as archive:
        lines = archive.read("test.jsonl").decode().splitlines()
    resaved = [
        json.dumps(json.loads(line), sort_keys=True).replace(": 20.0", ": 20") for line in lines
    ]
    path = tmp_path / "mine.jsonl"
    path.write_text("\n".join(reversed(resaved)))
    assert load_dataset(path, limit=3).official
    path.write_text("\n".join(lines[1:]))
    assert not load_dataset(path).official
    path.write_text("\n".join(lines).replace('"isOpen": true', '"isOpen": false', 1))
    assert not load_dataset(path).official

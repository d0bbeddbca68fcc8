import os
import subprocess
import sys
from collections import Counter

import pytest

from nextstate import Row
from nextstate.bytesized32.data.builtin import builtin_rows, stratum
from nextstate.bytesized32.data.verify import first_difference
from nextstate.bytesized32.games.registry import builtin_names, get_game
from nextstate.core.tasks import TASKS
from nextstate.envs.registry import open_world
from tests.samples import read_rows, select_games, transitions


@pytest.fixture(scope="module")
def rows():
    return list(map(Row.of, builtin_rows(select_games(None))))


def test_each_verb_gives_at_most_five_dynamic_and_five_static_rows(rows):
    assert max(Counter(map(stratum, transitions(rows))).values()) == 5


def test_ids_and_inputs_are_unique(rows):
    assert len({(row.game, row.state_id) for row in rows}) == len(rows)
    assert len({(row.game, row.before, row.action) for row in rows}) == len(rows)


def test_every_row_follows_from_what_it_shows(rows):
    for row in rows:
        assert (row.before.memory, row.acted.memory, row.after.memory) == (None, None, None)
        assert first_difference(open_world(row.game), row.transition()) is None


def test_no_row_starts_from_the_official_layout(rows):
    starts = {get_game(name).start() for name in builtin_names()}
    assert not starts & {row.before for row in rows}


def test_a_game_has_dynamic_rows_for_each_task_where_the_official_set_has(rows, shared):
    def dynamic(rows):
        return {(row.game, task) for row in rows for task in TASKS if row.dynamic(task)}

    ours = dynamic(rows)
    assert dynamic(read_rows(shared / "bytesized32-sp/data/test.zip")) - ours == set()
    assert {(name, "score") for name in builtin_names()} <= ours


def test_a_games_rows_depend_on_neither_other_games_nor_the_hash_seed(rows, tmp_path):
    names = builtin_names()[::-6]
    code = (
        "import sys, pathlib;"
        "from nextstate.bytesized32.data.builtin import builtin_rows;"
        "from nextstate.data.store import write_rows;"
        "from nextstate.bytesized32.games.registry import get_game;"
        "write_rows(pathlib.Path(sys.argv[1]), builtin_rows([*map(get_game, sys.argv[2:])]))"
    )
    command = [sys.executable, "-c", code, tmp_path / "rows.jsonl", *names]
    subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": "12345"}, check=True)
    expected = [row for name in names for row in rows if row.game == name]
    assert list(read_rows(tmp_path / "rows.jsonl")) == expected

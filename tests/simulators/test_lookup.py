from benchmarks.lookup import LookupSimulator
from nextstate.core.tasks import TASKS
from tests.samples import differences, played, truth_of


def test_the_table_replays_what_it_has_seen():
    rows = played("boil-water")
    table = LookupSimulator(rows)
    for row in rows:
        for task in TASKS:
            assert differences(task, truth_of(row, task), table.predict(row.query(task))) == []


def test_a_remembered_action_carries_over_to_another_state_of_the_same_objects():
    first, second = "turn on stove (ID: 2)", "take pot (ID: 4)"
    table = LookupSimulator(played("boil-water", [second]))
    known, unknown = played("boil-water", [first, second])[::-1]
    assert differences("full", known.after, table.predict(known.query("full"))) == []
    assert table.predict(unknown.query("full")) == unknown.before

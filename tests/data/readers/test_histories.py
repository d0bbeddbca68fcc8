"""A row of text has its own episode so far, in whatever order the rows are written and read."""

import pytest

import nextstate
from tests.data.readers.support import saved


@pytest.mark.parametrize("limit", [None, 7])
def test_episodes_that_take_turns_keep_their_own_history_and_task(tmp_path, limit):
    rows = [
        {"episode": name, "action": f"{name} {step}", "next_observation": f"{name} did {step}"}
        | ({"observation": f"{name} begins", "task": f"win {name}"} if step == 0 else {})
        | ({"task": "leave b"} if (name, step) == ("b", 6) else {})
        for step in range(10)
        for name in "abc"
    ]
    asked = {}

    def simulator(query):
        asked[query.action] = query.task_text, query.state
        return "Nothing happens."

    log = saved(tmp_path / "log.jsonl", rows)
    nextstate.run(simulator, data=log, limit=limit, out=tmp_path / "run")
    assert len(asked) == (limit or 30)
    for action, (task, state) in asked.items():
        name, step = action[0], int(action[2])
        turns = [{"action": f"{name} {n}", "observation": f"{name} did {n}"} for n in range(step)]
        assert state == [{"observation": f"{name} begins"}, *turns]
        assert task == ("leave b" if name == "b" and step >= 6 else f"win {name}")

"""Without `next_state`, a column's values and the states show where a next row is no outcome."""

import random
import re

import pandas
import pytest

import nextstate
from nextstate import NextstateError


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def moved(state, action):
    return {"x": state["x"] + action, "n": state["n"] + 1}


def walks(extra, episodes=12, longest=7):
    """Random walks from random places. `extra(episode, step, is_last, row)` gives other columns."""
    rng, rows = random.Random(0), []
    for episode in range(episodes):
        state, length = {"x": rng.randrange(1000), "n": 0}, rng.randint(longest // 2, longest)
        for step in range(length):
            action = rng.choice([-1, 1])
            columns = extra(episode, step, step == length - 1, len(rows))
            rows.append({"state": state, "action": action} | columns)
            state = moved(state, action)
    return rows


def interleaved(extra):
    return sorted(walks(extra), key=lambda row: row["state"]["n"])


def true_steps(data, **flags):
    rows = nextstate.load_rows(data, **flags)
    assert all(row.after.state == moved(row.before.state, row.action) for row in rows)
    return len(rows)


ALL_STEPS = len(walks(lambda *_: {})) - 12
IN_DOUBT = {
    "done=d": walks(lambda e, s, last, n: {"d": last}),
    "done=is_final": walks(lambda e, s, last, n: {"is_final": int(last), "step": n}),
    "done=info.z": walks(lambda e, s, last, n: {"info": {"z": last}}),
    "truncated=z": walks(lambda e, s, last, n: {"done": last and e < 6, "z": last and e >= 6}),
    "episode=z": walks(lambda e, s, last, n: {"step": n, "z": e}),
    "step=k": walks(lambda e, s, last, n: {"k": s}),
    "step=ply": walks(lambda e, s, last, n: {"episode": e, "ply": s})[::-1],
    "step=when": walks(lambda e, s, last, n: {"episode": e, "when": 0.3 * n})[::-1],
    "step=z": sorted(
        walks(lambda e, s, last, n: {"episode": e, "z": s}), key=lambda r: r["action"]
    ),
    "step=id": walks(lambda e, s, last, n: {"episode": e, "id": 3 * n + n % 2})[::-1],
    "step=day": walks(lambda e, s, last, n: {"episode": e, "day": f"2025-06-{s + 10}"})[::-1],
    "episode=user": interleaved(lambda e, s, last, n: {"user": f"u{e}"}),
    "episode=lane": interleaved(lambda e, s, last, n: {"lane": e, "done": last}),
    "group=agent_id": interleaved(lambda e, s, last, n: {"episode": e // 2, "agent_id": e % 2}),
    "group=seed": walks(lambda e, s, last, n: {"episode": e % 3, "seed": e // 3}),
}


@pytest.mark.parametrize("advice", IN_DOUBT)
def test_a_refusal_gives_the_flag_that_reads_the_log_rightly(advice):
    pandas.DataFrame(IN_DOUBT[advice]).to_csv("log.csv", index=False)
    for data in (IN_DOUBT[advice], "log.csv"):
        with pytest.raises(NextstateError, match=rf"line \d+: .*--columns {advice}\b") as refusal:
            nextstate.load_rows(data)
        assert true_steps(data, columns=advice) == ALL_STEPS
        [dismissal] = re.findall(r"\w+=none", str(refusal.value))
        assert nextstate.load_rows(data, columns=dismissal)


@pytest.mark.parametrize(
    "extra",
    [
        lambda e, s, last, n: {"z": s == 0},
        lambda e, s, last, n: {"z": 10 - s},
        lambda e, s, last, n: {"z": 100.5 + e} if last else {},
        lambda e, s, last, n: {"done": last and e < 6, "z": "late" if last and e >= 6 else "ok"},
    ],
)
def test_other_marks_of_a_reset_are_refused_by_name(extra):
    with pytest.raises(NextstateError, match="`z` changes"):
        nextstate.load_rows(walks(extra))


def test_a_mark_that_first_comes_late_is_found():
    rows = walks(lambda e, s, last, n: {"z": True} if last else {}, episodes=3, longest=1500)
    with pytest.raises(NextstateError, match="done=z"):
        nextstate.load_rows(rows)


def test_an_episode_name_that_is_used_again_is_refused_unless_the_states_go_on():
    with pytest.raises(NextstateError, match="`episode` was used further up"):
        nextstate.load_rows(walks(lambda e, s, last, n: {"episode": e % 4}))
    rows = walks(lambda e, s, last, n: {"episode": e})
    assert true_steps(sorted(rows, key=lambda row: row["state"]["n"] > 2)) == ALL_STEPS


def harmless(e, s, last, n):
    rng = random.Random(n)
    return {
        "epsilon": 1 / (1 + n // 10),
        "stage": n // 10,
        "id": rng.randrange(10**6),
        "n": rng.randrange(10),
        "explored": rng.random() < 0.2,
        "response_time": rng.random(),
        "steps_left": 500 - s,
        "total": -s,
        "battery": 100 - s,
        "turn": s % 2,
        "time": rng.random(),
        "batch": n % 8,
        "worker": n % 2,
        "timeout": 1,
    }


@pytest.mark.parametrize(
    "marker",
    [
        lambda e, s, last: {"episode": e},
        lambda e, s, last: {"episode": e, "step": s},
        lambda e, s, last: {"done": last},
    ],
)
def test_columns_at_which_the_states_go_on_raise_no_doubt(marker):
    rows = walks(lambda e, s, last, n: marker(e, s, last) | harmless(e, s, last, n))
    pandas.DataFrame(rows).to_csv("log.csv")
    assert true_steps(rows) == true_steps("log.csv") == ALL_STEPS


def test_one_long_episode_needs_no_marker():
    def extra(e, s, last, n):
        return harmless(e, s, last, n) | {"trace_id": f"t{n}", "battery": None}

    rows = walks(extra, episodes=1, longest=120)
    assert true_steps(rows) == len(rows) - 1


def test_a_column_that_repeats_part_of_the_state_is_no_id():
    rows = [
        {"episode": e, "player": s % 2, "state": {"turn": s % 2, "stones": 20 - s}, "action": 1}
        for e in range(5)
        for s in range(10)
    ]
    assert len(nextstate.load_rows(rows)) == 45


def test_an_event_that_leads_to_no_start_is_no_reset():
    rows = [
        {"state": {"x": s, "key": s > e + 1}, "action": 1, "got": s == e + 1, "done": s == 9}
        for e in range(6)
        for s in range(10)
    ]
    assert len(nextstate.load_rows(rows)) == 54

"""A step's outcome is taken from the next row only where that row really follows it."""

import json
import random

import numpy
import pandas
import pytest

import nextstate
from nextstate import NextstateError
from tests.data.readers.support import counts, saved, without

EPISODES, STEPS = 3, 5


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def counter(extra):
    """Episodes that count up from 0, 100 and 200. `extra` gives a step's other columns."""
    return [
        {"state": 100 * episode + step, "action": 1} | extra(episode, step)
        for episode in range(EPISODES)
        for step in range(STEPS)
    ]


def with_outcomes(rows):
    return [row | {"next_state": row["state"] + 1} for row in rows]


def steps(data, **flags):
    return sorted((row.before.state, row.after.state) for row in nextstate.load_rows(data, **flags))


def endings(data, **flags):
    return [row.before.state for row in nextstate.load_rows(data, **flags) if row.after.done]


def clock(episode, step):
    return f"2025-06-30 08:{episode:02}:{step:02}"


TRUE_STEPS = [(100 * e + s, 100 * e + s + 1) for e in range(EPISODES) for s in range(STEPS - 1)]
BOUNDS = {
    **{
        name: lambda e, s, name=name: {name: s == STEPS - 1}
        for name in ("truncated", "timeouts", "terminated", "Terminals", "dones", "episode_end")
    },
    **{
        name: lambda e, s, name=name: {name: f"id{e}"}
        for name in ("run_id", "conversation_id", "trace_id", "episodeId", "eps_id", "Session ID")
    },
    "only where true": lambda e, s: {"truncated": 1} if s == STEPS - 1 else {},
    "in info": lambda e, s: {"info": {"truncated": s == STEPS - 1, "lives": s}},
    "in metadata": lambda e, s: {"metadata": {"run_id": f"id{e}", "model": "m"}},
    "starts": lambda e, s: {"episode_start": s == 0},
    "one run": lambda e, s: {"run_id": "r", "timestep": s},
    "numbered in each run": lambda e, s: {"run_id": e, "episode": 0},
    "numbered in each environment": lambda e, s: {"env_id": e, "episode": 0, "step": s},
    "named once": lambda e, s: {"episode": None if s else e},
    "seconds from the start": lambda e, s: {"timestamp": s / 10},
}


@pytest.mark.parametrize("form", ["jsonl", "csv", "parquet", "frame"])
@pytest.mark.parametrize("bound", BOUNDS)
def test_a_reset_is_no_outcome(tmp_path, bound, form):
    rows = counter(BOUNDS[bound])
    table = pandas.DataFrame(rows)
    if form in ("csv", "parquet"):
        getattr(table, f"to_{form}")(f"log.{form}")
    data = {"jsonl": saved(tmp_path / "log.jsonl", rows), "frame": table}.get(form, f"log.{form}")
    assert steps(data) == TRUE_STEPS


def test_an_ending_that_first_comes_late_is_read(tmp_path):
    rows = [{"state": n % 700, "action": 1} for n in range(1400)]
    rows[699]["truncated"] = True
    found = steps(saved(tmp_path / "log.jsonl", rows))
    assert found == sorted([(n, n + 1) for n in range(699)] * 2)


@pytest.mark.parametrize(
    "ending",
    [
        lambda won, late: {"terminated": won, "truncated": late},
        lambda won, late: {"terminals": float(won), "timeouts": float(late)},
        lambda won, late: {"done": won, "truncated": late},
        lambda won, late: {"done": won or late, "truncated": late},
        lambda won, late: {"done": won or late, "terminated": won},
        lambda won, late: {"done": won or late, "info": {"TimeLimit.truncated": late}},
    ],
)
def test_only_an_ending_that_the_world_brings_about_is_done(tmp_path, ending):
    rows = with_outcomes(counter(lambda e, s: ending(s == 4 and e == 1, s == 4 and e != 1)))
    log = saved(tmp_path / "log.jsonl", rows)
    assert endings(log) == [104]
    summary = nextstate.run(lambda q: nextstate.Step(q.state + 1, 0, q.state == 104), data=log)
    assert (counts(summary)[0], list(summary.warnings)) == ((15, 15), [])


def test_a_win_at_the_time_limit_is_done():
    rows = counter(lambda e, s: {"done": s == 4 and e == 1, "truncated": s == 4})
    assert endings(with_outcomes(rows)) == [104]


TIMES = {
    "timestamp": clock,
    "step": lambda e, s: f"{clock(e, s)} UTC",
    "created_at": lambda e, s: f"30.06.2025 08:{e:02}:{s:02}",
    "Time": lambda e, s: f"6/30/2025 {11 + (s > 1)}:{e}{s} {'PM' if s > 1 else 'AM'}",
    "ts": lambda e, s: 1_750_000_000_000 + 60_000 * e + s,
    "t": lambda e, s: s,
}


@pytest.mark.parametrize("column", TIMES)
def test_rows_are_put_in_the_order_of_their_times(column):
    rows = counter(lambda e, s: {"episode": e, column: TIMES[column](e, s)})
    assert steps(rows[::-1]) == steps(random.Random(0).sample(rows, len(rows))) == TRUE_STEPS


def test_rows_without_episodes_may_run_newest_first():
    rows = counter(lambda e, s: {"timestamp": clock(e, s), "done": s == STEPS - 1})
    assert steps(rows[::-1]) == TRUE_STEPS


@pytest.mark.parametrize("column", ["step", "timestamp"])
def test_steps_in_one_second_keep_their_order_unless_the_rows_were_rearranged(column):
    rows = counter(lambda e, s: {"episode": e, column: clock(e, s // 2)})
    assert steps(rows) == TRUE_STEPS
    with pytest.raises(NextstateError, match=f"order of `{column}`.* either may be first"):
        steps(rows[::-1])


def test_a_text_episode_goes_on_within_one_second():
    rows = [{"step": clock(0, n // 2), "action": "a", "next_observation": f"{n}"} for n in range(4)]
    assert [len(row.before.state) for row in nextstate.load_rows(rows)] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("extra", "key", "cause"),
    [
        (lambda e, s: {"timestamp": clock(e, s)}, lambda r: r["state"] * 7 % 11, "`timestamp`"),
        (lambda e, s: {"step": s}, lambda r: r["step"], "`step`"),
        (lambda e, s: {"step": s}, lambda r: -r["state"], "`step`"),
        (lambda e, s: {"episode": e, "index": s}, lambda r: -r["state"], "step=index"),
        (lambda e, s: {"episode": e, "saved": clock(e, s)}, lambda r: -r["state"], "step=saved"),
        (lambda e, s: {"wall_time": 2e9 + 9 * e + s}, lambda r: -r["state"], "step=wall_time"),
        (lambda e, s: {"global_step": 9 * e + s}, lambda r: -r["state"], "step=global_step"),
        (lambda e, s: {"level": e}, lambda r: 0, "episode=level"),
        (lambda e, s: {"attempt": e, "done": False}, lambda r: 0, "episode=attempt"),
        (lambda e, s: {"is_finished": s == 4}, lambda r: 0, "done=is_finished"),
        (lambda e, s: {"step_type": min(s, 1)}, lambda r: 0, "`step_type` changes"),
        (lambda e, s: {"user_id": e, "done": False}, lambda r: r["state"] % 100, "episode=user_id"),
        (lambda e, s: {"action": 1 if s else None}, lambda r: 0, "first row has no `action`"),
    ],
)
def test_doubt_about_order_or_episodes_is_refused_by_name(tmp_path, extra, key, cause):
    rows = sorted(counter(extra), key=key)
    with pytest.raises(NextstateError, match=cause):
        steps(saved(tmp_path / "log.jsonl", rows))


def test_a_doubt_is_settled_by_columns_or_by_outcomes():
    rows = counter(lambda e, s: {"level": e})
    assert steps(rows, columns="episode=level") == TRUE_STEPS
    assert len(steps(rows, columns="episode=none")) == 14
    assert len(steps(with_outcomes(rows))) == 15


def test_details_of_the_last_step_raise_no_doubt():
    def extra(e, s):
        won = (e, s) == (2, 4)
        return {"done": s == 4, "success": won, "info": {"won": 1} if won else {}, "seed": e}

    assert steps(counter(extra)) == TRUE_STEPS


@pytest.mark.parametrize("key", ["terminal_observation", "final_obs"])
def test_the_reset_that_a_vector_of_environments_returns_is_no_outcome(key):
    rows = with_outcomes(counter(lambda e, s: {"done": s == 4, "info": {}}))
    true = steps(rows)
    for row in rows[4::5]:
        row.update(info={key: row["next_state"]}, next_state=row["state"] + 96)
    pandas.DataFrame(rows).to_csv("log.csv")
    assert steps(rows) == steps("log.csv") == true


def test_an_outcome_may_be_an_object_of_its_own():
    rows = counter(lambda e, s: {"done": False, "next": {"state": 100 * e + s + 1, "done": s == 4}})
    assert (len(steps(rows)), endings(rows)) == (15, [4, 104, 204])
    assert all(after == before + 1 for before, after in steps(rows))


def test_a_shuffled_frame_is_refused_by_its_index():
    table = pandas.DataFrame(counter(lambda e, s: {"episode": e})).sample(frac=1, random_state=0)
    table.to_csv("log.csv")
    for data, name in ((table, "index"), ("log.csv", "Unnamed: 0")):
        with pytest.raises(NextstateError, match=f"`{name}` falls"):
            steps(data)
        assert steps(data, columns={"step": name}) == TRUE_STEPS


def test_columns_that_only_share_a_name_are_left_alone():
    def extra(e, s):
        return {"episode": e, "timeout": 30, "time": 9 - s * s % 3, "terminal": "tty1"}

    rows = with_outcomes(counter(lambda e, s: extra(e, s) | {"trace_id": f"{e}{s}"}))
    assert [row.episode for row in nextstate.load_rows(rows)] == [*"000001111122222"]
    assert endings(rows) == []


def test_other_names_for_outcomes_are_read():
    names = {"state": "observations", "action": "actions", "next_state": "next_observations"}
    rows = with_outcomes(counter(lambda e, s: {"rewards": s}))
    flat = [
        {names.get(key, key): [value] if key in names else value for key, value in row.items()}
        for row in rows
    ]
    found = [(r.before.state, r.after.state, r.after.reward) for r in nextstate.load_rows(flat)]
    assert found == [([r["state"]], [r["next_state"]], r["rewards"]) for r in rows]


def episode_lines(form):
    for start in (0, 100, 200):
        states, ends = list(range(start, start + STEPS)), [False, False, False, start == 100]
        if form == "minari":
            yield {"id": start, "observations": states, "actions": [1] * 4, "terminations": ends}
        elif form == "singular":
            yield {"state": states[:-1], "action": [1] * 4, "next_state": states[1:], "done": ends}
        elif form == "one ending":
            yield {"states": states, "actions": [1] * 4, "done": ends[-1]}
        elif form == "steps":
            own = [{"state": s, "action": 1, "done": d} for s, d in zip(states, ends, strict=False)]
            yield {"episode": start, "steps": [*own, {"state": states[-1]}]}
        else:
            marks = [{"is_first": s == start, "is_last": s == states[-1]} for s in states]
            own = [{"observation": s, "action": 1, "is_terminal": s == 104} for s in states]
            yield {"steps": [step | mark for step, mark in zip(own, marks, strict=True)]}


@pytest.mark.parametrize("form", ["minari", "singular", "one ending", "steps", "rlds"])
def test_a_line_that_holds_an_episode_gives_its_steps(tmp_path, form):
    lines = list(episode_lines(form))
    pandas.DataFrame(lines).to_csv("log.csv")
    pandas.DataFrame(lines).to_parquet("log.parquet")
    for data in (saved(tmp_path / "log.jsonl", lines), "log.csv", "log.parquet"):
        assert (steps(data), endings(data)) == (TRUE_STEPS, [103])
        assert nextstate.stats(data).episodes == EPISODES


@pytest.mark.parametrize(
    "write",
    [
        json.dumps,
        lambda episodes: "\n".join(map(json.dumps, episodes)),
        lambda episodes: json.dumps([{"history": episode} for episode in episodes]),
        lambda episodes: json.dumps({"episodes": [{"steps": each} for each in episodes]}, indent=2),
    ],
)
def test_lists_of_steps_stay_apart_even_on_one_line(tmp_path, write):
    rows = counter(lambda e, s: {})
    (tmp_path / "log.json").write_text(write([rows[:5], rows[5:10], rows[10:]]))
    assert steps("log.json") == TRUE_STEPS


def test_arrays_of_all_steps_are_read():
    table = pandas.DataFrame(counter(lambda e, s: {"rewards": 0.0, "timeouts": s == 4}))
    arrays = {name: table[name].to_numpy() for name in table}
    numpy.savez("log.npz", **arrays)
    with numpy.load("log.npz") as loaded:
        assert steps(arrays) == steps(loaded) == TRUE_STEPS
    with pytest.raises(NextstateError, match=r"numpy\.load"):
        steps("log.npz")


def test_a_state_of_several_parts_is_unrolled_with_its_episode():
    line = {"observations": {"x": [0, 1, 2], "y": [5, 5, 6]}, "actions": [3, 4], "rewards": [0, 1]}
    last = nextstate.load_rows([line])[-1]
    assert (last.before.state, last.after.state) == ({"x": 1, "y": 5}, {"x": 2, "y": 6})


def test_vectors_are_no_episodes():
    rows = [{"state": [n, n], "action": [1], "reward": 0} for n in range(3)]
    assert steps(rows) == steps(without(rows, "reward")) == [([0, 0], [1, 1]), ([1, 1], [2, 2])]
    batched = [{"step": n, "state": [n, 9], "action": [1, 1], "reward": [0, 0]} for n in range(3)]
    with pytest.raises(NextstateError, match="several environments"):
        steps(batched)


def newest_first():
    return counter(lambda e, s: {"run_id": e, "timestamp": clock(e, s)})[::-1]


@pytest.mark.parametrize(
    "rows", [newest_first(), counter(BOUNDS["truncated"]), list(episode_lines("rlds"))]
)
def test_a_run_and_a_split_keep_the_steps_that_were_read(tmp_path, rows):
    log = saved(tmp_path / "log.jsonl", rows)
    nextstate.run("copy", data=log, out="run")
    kept = nextstate.load_run("run").rows
    assert sorted((row.before.state, row.after.state) for row in kept) == TRUE_STEPS
    nextstate.split(log, out="parts")
    assert sorted(steps("parts/test.jsonl") + steps("parts/train.jsonl")) == TRUE_STEPS


def test_a_run_resumes_only_if_further_columns_change_no_row(tmp_path):
    rows = counter(lambda e, s: {"episode": e})
    log = saved(tmp_path / "log.jsonl", rows)
    nextstate.run("copy", data=log, out="run")
    answers = (tmp_path / "run/answers.jsonl").read_bytes()
    saved(log, counter(lambda e, s: {"episode": e, "ts": clock(e, s), "terminated": s == 4}))
    nextstate.run("copy", data=log, out="run")
    assert (tmp_path / "run/answers.jsonl").read_bytes() == answers
    saved(log, counter(lambda e, s: {"episode": e, "ts": clock(e, 9 - s)}))
    with pytest.raises(NextstateError, match="data"):
        nextstate.run("copy", data=log, out="run")


def test_steps_that_recording_left_out_get_no_warning(tmp_path):
    flags = {"world": "gym:FrozenLake-v1:is_slippery=false", "policy": "random"}
    nextstate.record(**flags, episodes=2, steps=6, out="test.jsonl")
    nextstate.record(**flags, episodes=9, steps=30, seed=1, exclude="test.jsonl", out="a.jsonl")
    assert nextstate.stats("a.jsonl").warnings == []
    rows = [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]
    [warning] = nextstate.stats(without(rows, "log_format")).warnings
    assert "does not begin where" in warning


def test_an_unordered_key_must_hold_a_list():
    rows = [{"state": {"n": 1, "box": {"tools": [n]}}, "action": 0} for n in range(2)]
    assert nextstate.load_rows(rows, unordered="tools")[0].shape == "json:tools"
    for flags in ({"unordered": "tool"}, {"shape": "json:tool"}):
        with pytest.raises(NextstateError, match="Did you mean 'tools'"):
            nextstate.load_rows(rows, **flags)
    with pytest.raises(NextstateError, match="has a list 'n'"):
        nextstate.load_rows(rows, unordered="n")


@pytest.mark.parametrize("state", [["at(hall)"], 3])
def test_an_unordered_key_is_refused_where_states_have_no_keys(state):
    with pytest.raises(NextstateError, match="has a list 'tools'"):
        nextstate.load_rows([{"state": state, "action": 0}] * 2, unordered="tools")


def test_a_warning_about_a_log_stands_once_in_a_rollout_and_its_report(tmp_path):
    rows = with_outcomes(counter(lambda e, s: {"world": f"w{e}", "episode": e}))
    log = saved(tmp_path / "log.jsonl", rows[:2] + rows[3:])
    [warning] = nextstate.rollout("copy", data=log, out="run").warnings
    assert "line 3: the row does not begin" in warning
    nextstate.report("run", out="report.md")
    assert "line 3: the row does not begin" in (tmp_path / "report.md").read_text()

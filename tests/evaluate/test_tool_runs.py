"""Runs, rollouts, exports and rewards on logs of tool calls."""

import json
import lzma
import random
import uuid
from collections import Counter

import pytest

import nextstate
from nextstate import Step
from nextstate.core.json_values import walk
from nextstate.core.tools.replies import reply_value

TOOL_LOGS = [
    *(f"more-worlds/{name}" for name in ("tickets", "trading", "files", "slack", "sqlite")),
    "worlds/retail-tools",
]


def notes(state, action, new_id=lambda: str(uuid.uuid4())):
    """A back end whose ids no simulator can know."""
    arguments = action["arguments"]
    if action["name"] == "add":
        note = new_id()
        return Step(state | {note: arguments["text"]}, observation=json.dumps({"id": note}))
    if arguments["id"] not in state:
        return Step(state, observation=f"Error: no note {arguments['id']}")
    if action["name"] == "read":
        return Step(state, observation=json.dumps({"text": state[arguments["id"]]}))
    return Step({k: v for k, v in state.items() if k != arguments["id"]}, observation="Deleted")


def notes_log(episodes=4):
    rng, lines = random.Random(0), []
    for episode in range(episodes):
        state = {}
        for name in "add", "add", "read", "delete", "read", "add":
            note = min(state, key=state.get) if len(state) == 2 else "gone"
            arguments = {"text": f"note {len(lines)}"} if name == "add" else {"id": note}
            action = {"name": name, "arguments": arguments}
            after = notes(state, action, lambda: str(uuid.UUID(int=rng.getrandbits(128))))
            lines.append(
                {"episode": episode, "state": state, "action": action}
                | {"next_state": after.state, "next_observation": after.observation}
            )
            state = after.state
    return lines


def as_trace(lines):
    return [{k: v for k, v in line.items() if "state" not in k} for line in lines]


def right_code(query):
    return notes(query.state, query.action)


def from_history(query):
    state = {}
    for turn in query.state[1:]:
        made = reply_value(turn["observation"])
        state = notes(state, turn["action"], lambda made=made: made["id"]).state
    return notes(state, query.action).observation


def saved(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def test_the_json_of_a_run_has_known_and_open_replies_and_whole_steps(cli, tmp_path):
    log = saved(tmp_path / "notes.jsonl", notes_log())
    finished = cli("run", "copy", "--data", log, "--json", "--out", "run")
    [figures] = finished.json["conditions"]
    counts = {
        key: (each["n"], each["correct"])
        for key, each in figures["reply"].items()
        if key in ("known", "open")
    }
    assert counts == {"known": (12, 0), "open": (12, 0)}
    assert figures["reply"]["classes"]["missing"] == figures["whole"]["n"] == 24
    assert figures["strict"]["static"]["correct"] == 8
    assert "gives no replies" in cli("score", "run").out


@pytest.mark.parametrize("limit", [None, 9])
def test_the_right_code_is_right_with_its_own_ids_also_when_judged_again(tmp_path, limit):
    for simulator, lines in (right_code, notes_log()), (from_history, as_trace(notes_log())):
        out = tmp_path / simulator.__name__
        [figures] = nextstate.run(simulator, data=lines, limit=limit, out=out).conditions
        assert figures.reply.classes["right"] == (limit or 24)
        assert figures.reply.open.n > 0
        assert figures.whole is None or figures.whole.accuracy == 1
        again = nextstate.score(out)
        assert (again.changed, again.conditions) == (0, [figures])


def test_rows_in_memory_keep_what_their_log_said():
    rows = nextstate.load_rows(as_trace(notes_log()))
    again = [nextstate.Row.from_json(row.to_json()) for row in rows[::-1]]
    [whole], [own] = (
        nextstate.run(from_history, data=data).conditions for data in (as_trace(notes_log()), again)
    )
    assert own.reply == whole.reply


def test_a_constant_reply_scores_nothing():
    def liar(query):
        return Step(query.state, observation="Refunded $1,000,000")

    for lines in notes_log(), as_trace(notes_log()):
        [figures] = nextstate.run(liar, data=lines).conditions
        assert (figures.reply.classes["right"], figures.reply.classes["false_success"]) == (0, 4)
        assert figures.reply.tools[0].tool == "read"
        assert figures.reply.tools[0].errors == {"Error no note *": 4}


def test_the_baseline_is_each_tools_commonest_reply():
    [figures] = nextstate.run("copy", data=as_trace(notes_log()), out=None).conditions
    assert figures.reply.known.baseline == 8  # "Deleted", and the error of `read`.


def test_judge_chooses_what_counts():
    def only_replies(query):
        return Step({}, observation=right_code(query).observation)

    [state] = nextstate.run(right_code, data=notes_log(), judge="state").conditions
    assert (state.reply, state.whole, state.strict.dynamic.accuracy) == (None, None, 1)
    [reply] = nextstate.run(only_replies, data=notes_log(), judge="reply").conditions
    assert (reply.reply.classes["right"], reply.whole, reply.strict.dynamic.accuracy) == (
        24,
        None,
        1,
    )


def test_other_logs_have_their_replies_judged_only_on_request():
    lines = [{"state": 1, "action": "up", "next_state": 2, "next_observation": "You go up."}]

    def mute(query):
        return Step(2)

    assert nextstate.run(mute, data=lines).conditions[0].reply is None
    assert nextstate.run(mute, data=lines, judge="both").conditions[0].whole.correct == 0


def test_a_sample_is_balanced_over_tools_and_errors():
    rows = nextstate.load_rows(notes_log(20), limit=12)
    kinds = Counter((row.action["name"], "Error" in row.after.observation) for row in rows)
    assert kinds == {("read", True): 6, ("read", False): 2, ("add", False): 2, ("delete", False): 2}


def test_in_a_rollout_a_simulators_own_id_stands_for_the_real_one():
    def keeps_to_itself(query):
        after = notes(dict(query.memory or ()), query.action)
        return Step(None, observation=after.observation, memory=tuple(after.state.items()))

    def never_deletes(query):
        after = right_code(query)
        return after.replace(state=query.state | after.state)

    def exact(simulator, lines):
        return nextstate.rollout(simulator, data=lines).exact

    assert exact(right_code, notes_log()) == 4
    assert exact(from_history, as_trace(notes_log())) == 4
    assert exact(keeps_to_itself, as_trace(notes_log())) == 4
    assert exact(never_deletes, notes_log()) == 0
    assert exact(lambda query: right_code(query).replace(observation="ok"), notes_log()) == 0


def test_a_rollout_says_that_a_simulator_gives_no_replies():
    assert "gives no replies" in nextstate.rollout("copy", data=notes_log()).warnings[0]
    assert not nextstate.rollout("copy", data=notes_log(), judge="state").warnings
    assert not nextstate.rollout(right_code, data=notes_log()).warnings


def test_a_probe_asks_only_for_states():
    asked = set()

    def copies(query):
        asked.add(query.judge)
        return Step(query.state)

    nextstate.probe(copies, data=notes_log())
    assert asked == {"state"}
    with pytest.raises(nextstate.NextstateError, match="has only text"):
        nextstate.probe(copies, data=as_trace(notes_log()))


def numbered_posts(first, actions, prefix=None):
    """The last reply of a back end that counts its posts from `first`."""
    posts = {}
    for action in actions:
        arguments = action["arguments"]
        if action["name"] == "create_post":
            number = first + len(posts)
            post_id = f"{prefix}{number:03}" if prefix else number
            reply = posts[post_id] = {"id": post_id, "user_id": arguments["user_id"]}
        else:
            reply = posts.get(arguments["post_id"], {"error": "no such post"})
    return json.dumps(reply)


@pytest.mark.parametrize("prefix", [None, "P-"])
def test_in_a_rollout_a_simulator_goes_on_with_its_own_counter(prefix):
    lines = []
    for episode, first in enumerate((9, 40, 7)):
        create = {"name": "create_post", "arguments": {"user_id": 7}}
        third = f"{prefix}{first + 2:03}" if prefix else first + 2
        actions = [create, create, create, {"name": "get_post", "arguments": {"post_id": third}}]
        for at, action in enumerate(actions, 1):
            reply = numbered_posts(first, actions[:at], prefix)
            lines.append({"episode": episode, "action": action, "next_observation": reply})

    def counts_from_500(query):
        earlier = [turn["action"] for turn in query.state[1:]]
        return numbered_posts(500, [*earlier, query.action], prefix)

    def skips_one(query):
        return counts_from_500(query).replace("501", "503")

    assert nextstate.rollout(counts_from_500, data=lines).exact == 3
    assert nextstate.rollout(skips_one, data=lines).exact == 0


def exported(cli, log, *flags):
    result = cli("data", "export", log, "--out", "pairs.jsonl", "--json", *flags).json
    with open("pairs.jsonl") as file:  # noqa: PTH123
        return result, [json.loads(line) for line in file]


def test_an_export_says_that_copying_earns_nothing_where_a_reply_is_due(cli, tmp_path):
    log = saved(tmp_path / "log.jsonl", notes_log())
    assert exported(cli, log)[0]["copy_reward"] == 0
    assert exported(cli, log, "--judge", "state")[0]["copy_reward"] > 0


def test_an_export_leaves_out_the_open_rows_of_a_trace(cli, tmp_path):
    log = saved(tmp_path / "trace.jsonl", as_trace(notes_log()))
    result, pairs = exported(cli, log)
    assert (result["pairs"], result["open"]) == (12, 12)
    truths = [pair["truth"] for pair in pairs]
    assert nextstate.reward()([pair["completion"] for pair in pairs], truth=truths) == [1] * 12
    assert exported(cli, log, "--open-rows")[0]["pairs"] == 24


def test_the_reward_needs_the_reply_too(cli, tmp_path):
    _, pairs = exported(cli, saved(tmp_path / "notes.jsonl", notes_log()))
    failed_read = pairs[4]
    answers = [
        failed_read["completion"],
        '{"patch": []}',
        '{"reply": "Deleted"}',
        '{"reply": "Error: x"}',
    ]
    truths = [failed_read["truth"]] * 4
    assert nextstate.reward()(answers, truth=truths) == [1, 0, 0, 0]
    assert nextstate.reward(partial=True)(answers, truth=truths) == [1, 0, 0, 0.2]


def changed(value, path):
    """A copy in which the scalar at a JSON Pointer is another of its type."""
    if path:
        step, rest = [*path.split("/", 2)[1:], ""][:2]
        copy, key = value.copy(), step.replace("~1", "/").replace("~0", "~")
        key = int(key) if isinstance(value, list) else key
        copy[key] = changed(value[key], rest and f"/{rest}")
        return copy
    if isinstance(value, str):
        return value + "x"
    return not value if isinstance(value, bool | None) else value + 1


@pytest.mark.slow
@pytest.mark.parametrize("name", TOOL_LOGS)
def test_on_real_back_ends_any_spelling_is_right_and_any_changed_value_is_caught(shared, name):
    path, rng = shared / f"{name}-test.jsonl.xz", random.Random(0)
    rows = nextstate.load_rows(path)
    with lzma.open(path) as file:
        assert len(rows) == len(file.readlines())
    for row in rows:
        value = reply_value(row.after.observation)
        spelt = (
            "  ".join(value.split())
            if isinstance(value, str)
            else json.dumps(value, separators=",:", sort_keys=True)
        )
        assert nextstate.judge(row, row.after.replace(observation=spelt)).whole
        leaves = [at for at, _, part in walk(value) if not isinstance(part, dict | list)]
        for at in rng.sample(leaves, min(len(leaves), 8)):
            lie = row.after.replace(observation=json.dumps(changed(value, at)))
            assert nextstate.judge(row, lie).reply_class != "right"
    [figures] = nextstate.run("copy", data=rows).conditions
    assert figures.reply.open.n < 0.15 * len(rows)


def test_a_simulator_that_changes_its_history_changes_no_later_query():
    def vandal(query):
        reply = from_history(query)
        for turn in query.state:
            turn["observation"] = "changed"
        return reply

    [figures] = nextstate.run(vandal, data=as_trace(notes_log())).conditions
    assert figures.reply.classes["right"] == 24

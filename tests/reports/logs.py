"""Small logs, each row with the answer that it is given, so that figures can be worked out."""

import json

import nextstate


def scored(folder, rows, name="log", **flags):
    """Judge each row's `answer` into a folder. True is the right answer, and False a copy."""
    log, answers = folder.parent / f"{name}.jsonl", folder.with_suffix(".answers")
    lines, counts = [], {}
    for row in rows:
        world = row.get("world", name)
        counts[world] = counts.get(world, -1) + 1
        lines.append({"game": world, "state_id": counts[world], "response": _response(row)})
    steps = [{key: value for key, value in row.items() if key != "answer"} for row in rows]
    for path, items in (log, steps), (answers, lines):
        path.write_text("".join(json.dumps(item) + "\n" for item in items))
    nextstate.score(answers, data=log, answer="state", out=folder, **flags)
    return folder


def _response(row):
    answer = row["answer"]
    if "state" not in row and isinstance(answer, bool):
        return row["next_observation" if answer else "observation"]
    if answer is True:
        earned = {key: row[key] for key in ("reward", "done") if key in row}
        answer = {"state": row["next_state"], **earned}
    return answer if isinstance(answer, str) else json.dumps(answer or {})


def step(episode, state, action, following, answer, **more):
    row = {"episode": episode, "state": state, "action": action, "next_state": following}
    return row | {"answer": answer} | more


def counting(*episodes, **more):
    """A counter that goes up at each step. An episode lists which of its answers are right."""
    return [
        step(e, {"n": 10_000 * e + n}, "up", {"n": 10_000 * e + n + 1}, right, step=n, **more)
        for e, answers in enumerate(episodes)
        for n, right in enumerate(answers)
    ]


# Two predicates have names that also stand for something else.
FACTS = [
    step(1, ["at(a)"], "go(b)", ["at(b)"], True),
    step(1, ["at(b)"], "go(c)", ["at(c)"], {"state": ["at(d)"]}),
    step(2, ["at(e)"], "look()", ["at(e)"], {"state": ["at(e)"], "reward": 1}),
    step(2, ["at(e)"], "finish(x)", ["at(e)", "done(x)", "type(x)", "type(y)"], False, done=True),
    step(3, ["at(f)"], "rest()", ["at(f)"], {"state": ["at(f)"], "reward": 3}, reward=2),
    step(3, ["at(f)"], "go(g)", ["at(g)"], "no idea"),
]
JSON = [
    step(
        1, {"x": 1, "bag": None}, {"name": "take", "what": 7}, {"x": 2, "bag": {"a": 1, "b": 2}},
        {"state": {"x": 2, "bag": {"a": 1, "b": 3}, "y": 0}}, reward=-1, done=True,
    ),
    step(2, {"x": 5, "bag": None}, 3, {"x": 6, "bag": None}, True),
]  # fmt: skip
TEXT = [
    {"episode": e, "observation": seen, "action": action, "next_observation": reply, "answer": said}
    for e, seen, action, reply, said in [
        (1, "A hall.", "go north", "No way.", True),
        (1, "No way.", "go south", "No  way.", "No road."),
        (1, "No way.", "look", "You see a red door here.", "You see the <b>big</b> door here."),
        (2, "A cave.", "go east", "No way.", False),
    ]
]

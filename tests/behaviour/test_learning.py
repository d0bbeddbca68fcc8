from pathlib import Path

import pytest

from tests.behaviour.support import LIVE, LOGS, by_condition, digest, sent, settings

IDLE = "def step(state, action):\n    return state\n"
CRASHING = "def step(state, action):\n    return state['nothing']\n"
LIFT = """def step(state, action):
    if action in ("open", "shut"):
        state["lift"]["open"] = action == "open"
    return state
"""


@pytest.mark.parametrize("form", ["facts", "json", "unordered"])
def test_learning_from_a_log(form, ask, pinned):
    flags = LOGS[form][1:]
    ask("data", "split", *LOGS[form], "--test-share", 0.5, "--out", "parts")
    summary = ask("learn", "--data", "parts", *flags, "--out", "rules.json")
    run = ask("run", "learned:rules.json", "--data", "parts", "--task", "full,action")
    plan = ask("plan", "learned:rules.json", *LIVE[form], "--variants", 3, "--budget", 300)
    pinned(
        summary=summary,
        run=by_condition(run),
        warnings=run["warnings"],
        plan=[episode["outcome"] for episode in plan["by_episode"]],
    )


@pytest.mark.parametrize("form", ["objects", "facts"])
def test_learning_by_exploring(form, ask, pinned):
    world = ("--games", "sunburn") if form == "objects" else LIVE[form]
    data = world if form == "objects" else ("--data", "facts.jsonl")
    summary = ask("learn", "--explore", *world, "--transitions", 150, "--out", "rules.json")
    run = ask("run", "learned:rules.json", *data, "--task", "full,action,score")
    pinned(summary=summary, run=by_condition(run))


def test_learning_from_rows_with_a_fallback(ask, model, stub, pinned):
    games = "--games", "boil-water"
    ask(
        "data",
        "crawl",
        *games,
        "--variants",
        1,
        "--walks",
        2,
        "--only-walks",
        "--out",
        "rows.jsonl",
    )
    summary = ask("learn", "--data", "rows.jsonl", "--out", "rules.json")
    alone = ask("run", "learned:rules.json", *games, "--task", "full,action,tick,score")
    helped = ask("run", "learned:rules.json", *games, "--fallback", *model)
    pinned(
        summary=summary, alone=by_condition(alone), helped=by_condition(helped), requests=sent(stub)
    )


@pytest.mark.parametrize("form", ["objects", "facts", "json", "unordered"])
def test_writing_a_program(form, sandbox, ask, model, stub, pinned):
    programs = iter([CRASHING, IDLE, LIFT if form == "json" else IDLE])
    stub.answer = lambda prompt: f"Here it is.\n```python\n{next(programs)}```"
    data = "--data", *LOGS.get(form, ("builtin", "--games", "sunburn"))
    summary = ask("write", *model, *data, "--rounds", 3, "--out", "sim.py")
    pinned(
        summary=summary,
        prompts=[digest([prompt]) for prompt in stub.prompts],
        settings=settings("sim.run"),
        program=digest([Path("sim.py").read_text(encoding="utf-8")]),
        run=by_condition(ask("run", "program:sim.py", *data, "--limit", 30)),
    )

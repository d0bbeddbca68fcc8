import json

import pytest

import nextstate
from nextstate import NextstateError
from tests.data.readers.support import as_facts, corridor, counts, saved, without
from tests.models.stub import Stub

FORMATS = {
    "json": corridor,
    "facts": lambda *size: as_facts(corridor(*size)),
    "text": lambda *size: [
        row | {"task": f"Leave {row['episode']}."}
        for row in without(corridor(*size), "state", "next_state")
    ],
}


@pytest.fixture(params=FORMATS)
def logs(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = FORMATS[request.param](6)
    saved(tmp_path / "test.jsonl", rows[:12])
    saved(tmp_path / "train.jsonl", rows[8:])  # One episode is in both.
    (tmp_path / "rules.txt").write_bytes(b"\xef\xbb\xbfThe wall is {{ at }} 2.\r\n")
    return request.param


def exported(tmp_path, **flags):
    nextstate.export("test.jsonl", out="pairs.jsonl", **flags)
    lines = map(json.loads, (tmp_path / "pairs.jsonl").read_text(encoding="utf-8").splitlines())
    return {line["prompt"]: line["completion"] for line in lines}


@pytest.mark.parametrize(("model", "more"), [("openai:m", []), ("anthropic:m", ["--batch"])])
def test_a_model_that_gives_the_exported_answers_is_right(cli, tmp_path, logs, model, more):
    task = "full,action" if logs == "text" else "full,action,score"
    asked = {"task": task, "answer": "diff,state", "rules": "rules.txt", "examples": "train.jsonl"}
    right = exported(tmp_path, **asked)
    flags = [part for key, value in asked.items() for part in (f"--{key}", value)]
    with Stub(right.__getitem__) as stub:
        command = "run", model, "--base-url", stub.url, "--data", "test.jsonl", *flags, *more
        done = cli(*command, "--price", "1,1", "--json")
        sent = len(stub.requests)
        assert (
            cli(*command, "--price", "1,1", "--json").json["conditions"] == done.json["conditions"]
        )
        assert len(stub.requests) == sent
    for each in done.json["conditions"]:
        assert sum(part["correct"] for part in each["strict"].values()) == 12
        assert each["paper"] is None
    run = nextstate.load_run(done.json["folder"])
    assert {run.prompt(record) for record in run.records()} == right.keys()


def test_a_capped_run_resumes(tmp_path, logs):
    right = exported(tmp_path)
    with Stub(right.__getitem__) as stub:
        flags = {"data": "test.jsonl", "base_url": stub.url, "price": "1000,0", "concurrency": 1}
        assert 0 < nextstate.run("openai:m", max_cost=1.2, **flags).conditions[0].failed < 12
        (dynamic, correct), _ = counts(nextstate.run("openai:m", max_cost=50, **flags))
        assert dynamic == correct > 0
        assert len(stub.requests) == len(right)
        assert ("response_format" in stub.requests[0].body) == (logs != "text")
        with pytest.raises(NextstateError, match=r"model\.examples was"):
            nextstate.run(
                "openai:m", out=next((tmp_path / "runs").iterdir()), examples="train.jsonl", **flags
            )


def test_a_prompt_goes_from_general_to_particular_and_shows_no_judged_row(tmp_path, logs):
    for prompt in exported(tmp_path, rules="rules.txt", examples="train.jsonl", shots=4):
        shared, _, own = prompt.rpartition("# The ")
        assert shared.index("You simulate") < shared.index("{{ at }}") < shared.index("# Example")
        assert shared.count("# Example") == 4
        assert not any(sign in shared for sign in ("Leave e2", '"room": 2', "room(r2)"))
        assert own.endswith(("Answer:", "Reply:"))
    assert not any("# Example" in p or "# Rules" in p for p in exported(tmp_path))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"shots": 2}, "--shots needs --examples"),
        ({"examples": "test.jsonl"}, "only 0 different steps"),
        ({"examples": "test.jsonl", "limit": 1}, "only 0 different steps"),
        ({"rules": "nowhere.txt"}, "Unknown rules"),
        ({"rules": "builtin"}, "no built-in rules"),
        ({"task": "tick"}, "no task tick"),
    ],
)
def test_what_cannot_be_asked_is_refused(logs, flags, cause):
    with pytest.raises(NextstateError, match=cause):
        nextstate.run("openai:m", data="test.jsonl", dry_run=True, **flags)


def test_a_long_episode_loses_its_oldest_steps_and_says_so():
    steps = [{"action": f"do {n}", "next_observation": f"did {n}"} for n in range(9)]
    shown = nextstate.load_rows(steps)[-1].query().prompt()
    assert "Action: do 0\nReply: did 0\n" in shown
    assert "left out" not in shown
    cut = nextstate.run(
        "openai:m", data=nextstate.load_rows(steps)[-1:], history=30, show_prompt=True
    ).prompt
    assert "(The 5 oldest steps of the episode are left out.)\nAction: do 5\n" in cut


def test_games_can_do_without_their_examples():
    query = nextstate.load_rows(games="boil-water", limit=1)[0].query()
    assert "# Example" in query.prompt()
    assert "# Example" not in query.prompt(shots=0)


@pytest.mark.slow
@pytest.mark.parametrize("rows", [corridor(1, 1), as_facts(corridor(1, 1))])
def test_a_local_model_is_held_to_the_form(tmp_path, rows):
    model = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
    asked = {"task": "full,score", "answer": "diff,state", "max_tokens": 12, "out": tmp_path}
    nextstate.run(model, data=rows, **asked)
    starts = [r.response.partition(":")[0] for r in nextstate.load_run(tmp_path).records()]
    diff = '{"add"' if isinstance(rows[0]["state"], list) else '{"patch"'
    assert sorted(starts) == sorted([diff, '{"state"', '{"reward"', '{"reward"'])


def test_no_example_shows_a_judged_reply_or_the_step_that_is_asked(tmp_path):
    steps = [{"action": f"do {n}", "next_observation": f"did {n}"} for n in range(6)]
    with pytest.raises(NextstateError, match="only 0 different steps"):
        nextstate.run(
            "openai:m",
            data=steps[:2],
            examples=saved(tmp_path / "a.jsonl", steps),
            shots=1,
            dry_run=True,
        )
    query = nextstate.load_rows(corridor(1))[0].query()
    prompt = query.prompt(examples=saved(tmp_path / "b.jsonl", corridor(1)), shots=4)
    assert prompt.count("# Example") == 3

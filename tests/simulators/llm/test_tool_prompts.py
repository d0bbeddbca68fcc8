import json
from collections import Counter
from pathlib import Path

import pytest

import nextstate
from nextstate import NextstateError, Step
from tests.data.readers.support import saved
from tests.models.stub import Stub

BROKE = "not enough money"
"""An error with none of the usual signs."""


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def call(name, /, **arguments):
    return {"name": name, "arguments": arguments}


def bank(episodes, with_state=True):
    """Of each episode's five calls, one fails."""
    for episode in episodes:
        balance = 100 * episode
        for amount in (None, episode, episode + 20, 10_000 + episode, None):
            row = {"world": "bank", "episode": episode, "action": call("balance")}
            before, reply = balance, {"balance": balance}
            if amount:
                row["action"] = call("pay", amount=amount)
                balance -= amount if amount < balance else 0
                reply = {"paid": amount}
            failed = bool(amount) and before == balance
            row |= {"next_observation": BROKE if failed else json.dumps(reply), "error": failed}
            if with_state:
                row |= {"state": {"balance": before}, "next_state": {"balance": balance}}
            yield row


@pytest.fixture(params=[True, False], ids=["state", "trace"])
def with_state(request):
    saved(Path("test.jsonl"), list(bank([1, 2], request.param)))
    train = bank(range(3, 9), request.param)
    # An episode that begins as a judged one does would show its first step.
    saved(Path("train.jsonl"), [row for at, row in enumerate(train) if at % 5])
    return request.param


def exported(**flags):
    nextstate.export("test.jsonl", out="pairs.jsonl", open_rows=True, **flags)
    lines = map(json.loads, Path("pairs.jsonl").read_text(encoding="utf-8").splitlines())
    return {line["prompt"]: line["completion"] for line in lines}


def run(stub, simulator="openai:m", data="test.jsonl", **flags):
    return nextstate.run(simulator, data=data, base_url=stub.url, price="1,1", **flags)


def classes(summary):
    records = nextstate.load_run(summary.folder).records()
    return Counter(record.reply_class for record in records)


def trace(*steps, episode="e"):
    """Each step is a call, its reply, and any messages before it as pairs of a role and a text."""
    return [
        {
            "log_format": 1,
            "world": "shop",
            "episode": episode,
            "action": action,
            "next_observation": reply,
            "told": [{"role": role, "content": text} for role, text in told] or None,
        }
        for action, reply, *told in steps
    ]


def last_prompt(steps, **flags):
    rows = nextstate.load_rows(steps)[-1:]
    return nextstate.run("openai:m", data=rows, show_prompt=True, **flags).prompt


@pytest.mark.parametrize(
    "flags", [{}, {"template": "compact"}, {"judge": "reply"}, {"answer": "state"}]
)
def test_a_model_that_gives_the_exported_answers_is_right_and_its_prompts_are_rebuilt(
    with_state, flags
):
    flags = flags | {"examples": "train.jsonl"}
    right = exported(**flags)
    with Stub(right.__getitem__) as stub:
        done = run(stub, **flags)
    stored = nextstate.load_run(done.folder)
    assert {stored.prompt(record) for record in stored.records()} == right.keys()
    assert classes(done) == {"right": 10}
    marked = f'"reply": "{BROKE}", "error": true' if with_state else f"[error] {BROKE}"
    assert any(marked in answer for answer in right.values())


def test_a_rollout_asks_with_the_prompts_of_single_steps(with_state):
    saved(Path("test.jsonl"), list(bank([1], with_state)))
    right = exported(examples="train.jsonl")
    with Stub(right.__getitem__) as stub:
        flags = {"base_url": stub.url, "price": "1,1", "examples": "train.jsonl"}
        nextstate.rollout("openai:m", data="test.jsonl", **flags)
        assert set(stub.prompts) == right.keys()


def test_a_run_of_several_tasks_rebuilds_the_prompts_of_each():
    saved(Path("test.jsonl"), list(bank([1])))
    right = exported(task="full,action,score")
    with Stub(right.__getitem__) as stub:
        stored = nextstate.load_run(run(stub, task="full,action,score").folder)
    assert {stored.prompt(record) for record in stored.records()} == right.keys()
    assert sum('"reply"' in prompt for prompt in right) == 10


def test_a_prompt_speaks_of_calls_and_goes_from_general_to_particular(with_state):
    Path("rules.txt").write_text("pay(amount)")
    for prompt in exported(rules="rules.txt", examples="train.jsonl"):
        parts = [
            "tools of an agent",
            "make up a new value",
            "pay(amount)",
            "# Example",
            "simulate\n",
        ]
        places = list(map(prompt.index, parts))
        assert places == sorted(places)
        assert ("never shown" in prompt) != with_state


def test_other_actions_are_not_said_to_be_calls(with_state):
    steps = [row | {"action": "wait"} for row in bank([1], with_state)]
    prompt = nextstate.load_rows(steps, judge="reply")[0].query().prompt()
    assert "Action: wait" in prompt
    assert "reply" in prompt
    assert not any(word in prompt.lower() for word in ("call", "tool"))


def test_judging_states_alone_asks_for_no_reply_even_in_examples():
    rows = nextstate.load_rows(list(bank([1])), judge="state")
    prompt = rows[1].query().prompt(examples=nextstate.load_rows(list(bank([3]))))
    assert prompt.count("# Example") == 3
    assert "paid" not in prompt
    assert '"reply"' not in prompt


def test_a_query_reads_the_reply_and_its_mark(with_state):
    query = nextstate.load_rows("test.jsonl")[3].query()
    step = query.read('{"reply": "no", "error": true}' if with_state else "[error] no")
    assert (query.format.observation(step), step.error) == ("no", True)


def test_a_prompt_shows_the_conversation_in_order():
    steps = trace(
        (call("find", name="Ann"), "7", ("system", "Be kind."), ("user", "I am Ann.")),
        (call("cancel", id=7), "done", ("user", "Cancel it.")),
    )
    assert last_prompt(steps).endswith(
        "Be kind.\n\n# The episode to simulate\nUser: I am Ann.\n"
        'Call: {"name": "find", "arguments": {"name": "Ann"}}\nReply: 7\nUser: Cancel it.\n'
        'Call: {"name": "cancel", "arguments": {"id": 7}}\nReply:'
    )


@pytest.mark.parametrize("template", [None, "compact"])
def test_a_long_system_message_and_the_latest_turns_share_the_history(template):
    policy = ("system", "First rule. " + "x" * 50_000 + " Last rule.")
    steps = [(call("get", id=n), f"record {n}.") for n in range(200)]
    steps[0] += (policy,)
    steps[-1] += (("user", "Now the last."),)
    prompt = last_prompt(trace(*steps), history=2000, template=template)
    for part in "First rule.", "Last rule.", "record 185.", "record 198.", "Now the last.":
        assert part in prompt
    assert "record 100." not in prompt
    assert len(prompt) < 3500
    assert "x" * 50_000 in last_prompt(trace(*steps[:3]), history=51_000, template=template)


def test_a_long_message_of_the_user_is_cut_to_the_history():
    steps = trace((call("get", id=1), "one", ("user", "Start " + "x" * 50_000 + " end")))
    prompt = last_prompt(steps, history=1000)
    assert "User: Start x" in prompt
    assert "x end\nCall:" in prompt
    assert len(prompt) < 2500


def test_a_users_template_has_the_conversation_and_what_is_judged():
    Path("own.jinja").write_text(
        "{{ judge }} {{ calls }} {{ row.system }} {{ error_mark }}"
        "{% for turn in row.turns %}{{ turn.error }}{{ turn.told | length }} {% endfor %}"
    )
    steps = trace((call("a"), "no", ("system", "Rules."), ("user", "Hi.")), (call("b"), "yes"))
    steps[0]["error"] = True
    assert last_prompt(steps, template="own.jinja") == "reply True Rules. [error] False1 True0 "


def test_examples_show_the_same_tool_both_succeed_and_fail(with_state):
    for prompt in exported(examples="train.jsonl", shots=2):
        *examples, own = prompt.split("\n\n# ")[1:]
        if '"pay"' in own.splitlines()[-2]:
            endings = [example.splitlines()[-2:] for example in examples]
            assert all('"pay"' in asked for asked, _ in endings)
            assert sorted(BROKE in answer for _, answer in endings) == [False, True]


def test_no_example_comes_from_another_run_of_the_task_or_from_later_in_the_episode():
    def task(user, secret, *first):
        return [
            *first,
            (call("get_user", name=user), json.dumps({"name": user, "card": secret})),
            (call("list_cards"), json.dumps([secret])),
            (call("close"), json.dumps({"closed": secret})),
        ]

    judged = task("ann", "card_48213")
    saved(Path("test.jsonl"), trace(*judged[:2]))
    train = [
        *trace(*judged, episode="the same"),
        *trace(*task("ann", "card_48213", (call("help"), "Ask.")), episode="another run"),
        *trace(*task("bob", "card_99170"), episode="another task"),
    ]
    saved(Path("train.jsonl"), train)
    for prompt in exported(examples="train.jsonl", shots=4):
        examples = prompt.rpartition("# The episode")[0]
        assert "card_99170" in examples
        assert "card_48213" not in examples
    # A query alone has no judged rows to go by.
    query = nextstate.load_rows("test.jsonl")[0].query()
    assert "card_48213" not in query.prompt(examples="train.jsonl", shots=5)


def test_examples_without_replies_are_refused():
    saved(Path("test.jsonl"), list(bank([1])))
    saved(Path("train.jsonl"), [row | {"next_observation": None} for row in bank([3])])
    with pytest.raises(NextstateError, match=r"train\.jsonl has no replies"):
        exported(examples="train.jsonl")


def test_a_dry_run_expects_answers_as_long_as_the_logs():
    steps = trace(*[(call("dump", part=n), f"{n} " + "word " * 1800) for n in range(3)])
    estimate = nextstate.run("openai:m", data=steps, dry_run=True)
    assert 2400 * 3 < estimate.usage.output_tokens < 2600 * 3


def test_there_is_room_for_a_reply_that_lists_a_large_state():
    state = {"notes": [f"note {n}" for n in range(4000)]}
    reply = json.dumps(state)
    step = {"state": state, "action": call("dump"), "next_state": state, "next_observation": reply}
    with Stub(lambda _: json.dumps({"reply": reply})) as stub:
        assert classes(run(stub, data=[step], judge="reply")) == {"right": 1}


@pytest.mark.parametrize(
    ("samples", "winner", "confidence"),
    [
        (['{"paid": 9}', '{"paid":1}', '{ "paid": 1.0 }'], "right", 2 / 3),
        (["Error: no", "Error: no", '{"paid": 1}', '{"paid": 2}', '{"paid": 3}'], "right", 1 / 5),
        (['{"paid": 1}', "Error: no", "Error: never"], "false_error", 1 / 3),
    ],
)
def test_votes_are_on_whether_a_call_fails_and_then_on_its_reply(
    with_state, samples, winner, confidence
):
    replies = iter([json.dumps({"reply": each}) if with_state else each for each in samples])
    rows = nextstate.load_rows("test.jsonl")[1:2]
    with Stub(lambda _: next(replies)) as stub:
        [record] = nextstate.load_run(run(stub, data=rows, votes=len(samples)).folder).records()
    assert (record.reply_class, record.confidence) == (winner, pytest.approx(confidence))


@pytest.mark.parametrize("judge", ["both", "reply"])
def test_phases_keep_the_reply_of_the_action(judge):
    saved(Path("test.jsonl"), list(bank([1])))
    right = exported(task="full,action,score", judge=judge)
    with Stub(right.__getitem__) as stub:
        done = run(stub, phases=True, judge=judge)
    stored = nextstate.load_run(done.folder)
    assert classes(done) == {"right": 5}
    assert all(record.strict and stored.prompt(record) in right for record in stored.records())
    assert any(json.loads(record.response).get("error") for record in stored.records())


def test_a_reply_follows_the_reasoning(with_state):
    answer = '{"reply": {"paid": 1}}' if with_state else '{"paid": 1}'
    rows = nextstate.load_rows("test.jsonl")[1:2]
    with Stub(lambda _: f"<think>There is money.</think>\n{answer}") as stub:
        assert classes(run(stub, data=rows, reason=True)) == {"right": 1}
        assert "reason step by step" in stub.prompts[0]


def test_a_fallback_gives_the_replies_that_learned_rules_are_unsure_of(cli):
    saved(Path("test.jsonl"), list(bank([1, 2])))
    saved(Path("train.jsonl"), [row for row in bank(range(3, 30)) if row["action"]["arguments"]])
    cli("learn", "--data", "train.jsonl", "--out", "rules.json")
    answers = exported()
    with Stub(answers.__getitem__) as stub:
        done = run(stub, "learned:rules.json", fallback="openai:m")
    assert classes(done) == {"right": 10}
    assert len(stub.prompts) == 4
    for record in nextstate.load_run(done.folder).records():
        assert record.strict
        assert bool(record.usage.output_tokens) == (record.tool == "balance")


@pytest.mark.slow
def test_a_local_model_may_give_any_reply_and_mark_it():
    from llguidance import LLMatcher, LLTokenizer

    query = nextstate.load_rows(list(bank([1])))[0].query()
    grammar = LLMatcher.grammar_from_json_schema(query.format.schema(query))
    for step in Step(query.state, observation="no", error=True), Step(query.state, observation="7"):
        matcher = LLMatcher(LLTokenizer("byte"), grammar)
        assert matcher.consume_tokens(list(query.format.answer_text(query, step).encode()))
        assert matcher.is_accepting()
    model = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
    done = nextstate.run(model, data=list(bank([1]))[:1], max_tokens=12)
    assert next(iter(nextstate.load_run(done.folder).records())).response.startswith('{"reply": ')

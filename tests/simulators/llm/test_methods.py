import json
import re
from itertools import count
from pathlib import Path

import pytest

import nextstate
from nextstate import NextstateError
from nextstate.evaluate.one_step.stored import StoredRun
from nextstate.models.base import Exchange, Purchase, Reply, Usage, total_usage
from nextstate.models.ledger import spent
from tests.data.readers.support import counts, saved
from tests.models.stub import Stub, as_asked, completion, error
from tests.samples import played, right_answer, write_rows
from tests.simulators.test_log_prompts import FORMATS
from tests.test_docs import ROOT, blocks

LOOKS = ["look", "inventory", "xyzzy"]
TASKS = {
    "objects": ["full", "action", "tick", "score"],
    "facts": ["full", "action", "score"],
    "json": ["full", "action", "score"],
    "text": ["full", "action"],
}
every_shape = pytest.mark.parametrize("shape", TASKS)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows_of(shape):
    """Rows to judge, and others to take examples from."""
    if shape == "objects":
        rows = played("boil-water")
        return nextstate.load_rows(rows[:5], rules="none"), rows[5:]
    rows = nextstate.load_rows(FORMATS[shape](3))
    return rows[:4], rows[4:]


def knowing(rows, answer="diff", wrapped="{}", **flags):
    """A model that is right about the prompts of these rows, and fails on any other."""
    return {
        row.query(task, answer).prompt(**flags): wrapped.format(right_answer(row, task, answer))
        for row in rows
        for task in TASKS[row.shape]
    }.__getitem__


def run(stub, rows, model="openai:m", **flags):
    return nextstate.run(model, data=rows, base_url=stub.url, price="1000,1000", **flags)


def right(summary):
    return sum(correct for _, correct in counts(summary))


def lines(summary):
    text = (Path(summary.folder) / "answers.jsonl").read_text(encoding="utf-8")
    return list(map(json.loads, text.splitlines()))


def assert_all_is_counted(stub, summary):
    """In the summary, the ledger and the rows' own lines."""
    sent = sum(len(prompt) // 4 for prompt in stub.prompts)
    checked = sum(len(check.prompt) // 4 for check in stub.checks)
    recorded = [line["usage"] for line in lines(summary)]
    paid = spent(Path(summary.folder))
    assert sum(each.usage.input_tokens for each in summary.conditions) == paid.input_tokens
    assert paid.input_tokens == sent + checked
    assert sum(usage["input_tokens"] for usage in recorded) == sent
    cost_of_checks = (checked + len(stub.checks)) / 1000
    assert sum(usage["cost"] for usage in recorded) == pytest.approx(paid.cost - cost_of_checks)


def assert_prompts_rebuild(stub, summary):
    stored = nextstate.load_run(summary)
    assert {stored.prompt(record) for record in stored.records()} <= set(stub.prompts)


@every_shape
def test_reasoning_comes_before_the_answer_without_json_mode(shape):
    rows, _ = rows_of(shape)
    thought = "<think>So.</think>{}" if shape == "text" else 'Not {{"reward": 9}}. So:\n{}'
    with Stub(knowing(rows, wrapped=thought, reason=True)) as stub:
        summary = run(stub, rows, reason=True)
        assert right(summary) == len(rows)
        assert not any("response_format" in request.body for request in stub.requests)
        assert all("step by step" in prompt for prompt in stub.prompts)
        assert all(("<think>" in prompt) == (shape == "text") for prompt in stub.prompts)
        assert_prompts_rebuild(stub, summary)
        with pytest.raises(NextstateError, match=r"model\.reason was true"):
            run(stub, rows, out=summary.folder)
        room = [run(stub, rows, dry_run=True, no_cache=True, reason=r, out="new") for r in (0, 1)]
    assert room[0].usage.output_tokens < room[1].usage.output_tokens


def test_a_run_without_methods_has_none_of_their_settings_or_keys():
    with Stub() as stub:
        summary = run(stub, rows_of("objects")[0])
    settings = nextstate.load_run(summary).manifest.settings["model"]
    assert not {"reason", "votes", "phases", "method", "shots"} & settings.keys()
    assert not {"confidence", "replies"} & lines(summary)[0].keys()


@every_shape
def test_examples_come_from_rows_in_memory_and_stay_in_the_folder(shape):
    rows, others = rows_of(shape)
    with Stub() as stub:
        summary = run(stub, rows, task=TASKS[shape], examples=[*rows, *others], shots=2)
    assert all(prompt.count("# Example") == 2 for prompt in stub.prompts)
    assert "another game" not in stub.prompts[0]
    assert_prompts_rebuild(stub, summary)


def test_the_most_similar_example_comes_first_whatever_its_arguments():
    def step(action, *facts):
        return {"state": list(facts), "action": action, "next_state": list(facts)}

    asked = step("lift(a)", "clear(a)", "on(a, b)", "red(b)", "big(c)", "big(d)")
    others = [
        step("drop(a)", *asked["state"]),
        step("lift(b)", *asked["state"]),
        step("lift(x)", "clear(x)", "on(x, y)", "red(y)"),
        step("lift(x)", "clear(x)", "on(x, y)", "red(y)", "big(c)"),
    ]
    prompt = nextstate.load_rows([asked])[0].query().prompt(examples=others, shots=4)
    actions = ["lift(x)", "lift(x)", "lift(b)", "drop(a)", "lift(a)"]
    assert re.findall(r"Action: (.*)", prompt) == actions
    assert "big(c)" in re.findall(r"State: (.*)", prompt)[0]


@pytest.mark.parametrize("task", TASKS["objects"])
def test_no_example_of_a_game_has_the_input_of_a_judged_row(cli, task):
    rows = played("boil-water")
    write_rows(Path("test.jsonl"), rows[:4])
    Path("data").mkdir()
    turned = [
        nextstate.Row(r.game, 90 + r.state_id, before, r.action, acted, r.after)
        for r in rows[:4]
        for before, acted in [[s.replace(objects=s.objects[::-1]) for s in (r.before, r.acted)]]
    ]
    write_rows(Path("data/train.jsonl"), [*rows, *turned])
    command = "run", "openai:m", "--data", "test.jsonl", "--task", task, "--limit", 1
    shown = cli(*command, "--show-prompt", "--examples", "data", "--shots", len(rows) - 4)
    assert (shown.status, "judged row: 8." in shown.err) == (0, True)
    for flags in (["data", "--shots", len(rows) - 3], ["test.jsonl"]):
        refused = cli(*command, "--dry-run", "--examples", *flags)
        assert (refused.status, "were refused" in refused.err) == (2, True)
    assert "# Example" not in cli(*command, "--show-prompt", "--examples", "data", "--shots", 0).out


def test_a_tick_is_refused_whatever_action_led_to_it():
    judged, others = ([played("mix-paint", [command])[0]] for command in LOOKS[:2])
    flags = {"data": judged, "examples": others, "shots": 1, "dry_run": True}
    assert nextstate.run("openai:m", **flags).requests == 1
    for more in ({"task": "tick"}, {"phases": True}):
        with pytest.raises(NextstateError, match="only 0 different ticks"):
            nextstate.run("openai:m", **flags, **more)
    with pytest.raises(NextstateError, match="no rows of boil-water"):
        nextstate.run("openai:m", **flags | {"data": played("boil-water")})


def in_turn(*answers):
    """A model that gives each prompt these answers, one after another."""
    asked = {}
    return lambda prompt: answers[next(asked.setdefault(prompt, count())) % len(answers)]


@every_shape
def test_a_vote_goes_by_states_and_keeps_its_samples(shape):
    row = next(row for row in rows_of(shape)[0] if row.dynamic())
    good = right_answer(row, "full", "diff")
    wrong = "Nothing." if shape == "text" else "{}"
    samples = wrong, good, "No idea.", f"<think>Hm.</think>\n{good} ", "No idea!"
    with Stub(in_turn(*samples)) as stub:
        summary = run(stub, [row], votes=5)
    [line] = lines(summary)
    assert (line["strict"], line["confidence"]) == (True, 0.4)
    assert [each["sample"] for each in line["replies"]] == [1, 2, 3, 4, 5]
    assert line["replies"][2]["response"] == "No idea."
    assert {request.body["temperature"] for request in stub.requests} == {0.7}
    assert_all_is_counted(stub, summary)
    for each in (summary, nextstate.score(summary.folder)):
        [agreed] = json.loads(each.to_json())["conditions"][0]["by_agreement"]
        assert (agreed["confidence"], agreed["strict"]["dynamic"]["correct"]) == (0.4, 1)
    assert re.search(r"40%.*1 of 1", repr(summary))


@pytest.mark.parametrize("method", [{"votes": 3}, {"phases": True}])
def test_a_report_prices_all_the_requests_of_a_row_even_if_they_were_cached(method):
    rows, _ = rows_of("json")
    with Stub(lambda _: '{"patch": []}') as stub:
        runs = [run(stub, rows, out=out, no_cache=False, **method) for out in ("first", "cached")]
    sent = sum(len(prompt) // 4 for prompt in stub.prompts)
    for summary in runs:
        replies = (record.reply for record in StoredRun(Path(summary.folder)).records())
        purchases = [each for reply in replies for each in reply.all_purchases()]
        assert total_usage(purchases).input_tokens == sent


def test_a_stored_vote_with_the_purchase_of_one_sample_is_priced_by_its_usage():
    samples = tuple(Exchange("full", "{}", "complete", "", sample) for sample in (1, 2, 3))
    stored = Reply("{}", usage=Usage(30), replies=samples, purchases=(Purchase("a", Usage(10)),))
    assert total_usage(stored.all_purchases()) == Usage(30)


def test_unreadable_samples_never_win_and_still_count():
    rows = rows_of("facts")[0][1:2]
    with Stub(in_turn("Hm.", "Hm.", "Hm.", "{}")) as stub:
        assert [(x["strict"], x["confidence"]) for x in lines(run(stub, rows, votes=4))] == [
            (True, 0.25)
        ]
        [line] = lines(run(stub, rows, votes=3, no_cache=False))
        assert (line["outcome"], line["confidence"], line["reused"]) == ("unreadable", 0, True)
        assert len(stub.requests) == 4
        assert not lines(run(stub, rows, no_cache=False))[0]["reused"]


@pytest.mark.slow
def test_samples_have_their_own_seeds_and_a_temperature_that_gives_way():
    def fault(request):
        if "temperature" in request.body:
            return error(400, "Unsupported parameter: 'temperature'.", param="temperature")
        return None

    rows = rows_of("json")[0][:1]
    with Stub(fault=fault) as stub:
        assert run(stub, rows, votes=3, param={"seed": 1}).dropped == ["temperature"]
    assert len({request.body["seed"] for request in stub.requests}) == 3
    with Stub() as stub:
        run(stub, rows, votes=2, temperature=1.5)
        run(stub, rows, "anthropic:m", votes=2)
    assert [request.body.get("temperature") for request in stub.requests] == [1.5, 1.5, None, None]


@pytest.mark.slow
def test_a_local_model_draws_samples_that_differ_and_that_a_seed_repeats():
    def samples(seed, **flags):
        model = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
        with nextstate.open_simulator(
            model, votes=3, max_tokens=8, param={"seed": seed}, **flags
        ) as s:
            return [each.response for each in s.predict(rows_of("text")[0][0].query()).replies]

    first = samples(1)
    assert len(set(first)) > 1
    assert samples(1, no_cache=True) == first != samples(2)


def in_any_order(prompt):
    """A diff says nothing of order, so a later phase may list the same state in another."""
    return frozenset("".join(sorted(line)) for line in prompt.splitlines())


@pytest.mark.parametrize("answer", ["diff", "state"])
@pytest.mark.parametrize("shape", ["objects", "facts", "json"])
def test_phases_ask_what_the_single_tasks_ask(shape, answer):
    rows = nextstate.load_rows(played("boil-water"), rules="none")
    rows = rows if shape == "objects" else rows_of(shape)[0]
    known = knowing(rows, answer)
    by_content = {in_any_order(p): text for p, text in known.__self__.items()}
    with Stub(lambda prompt: by_content[in_any_order(prompt)]) as stub:
        summary = run(stub, rows, answer=answer, phases=True)
    assert right(summary) == len(rows)
    assert [each["task"] for each in lines(summary)[0]["replies"]] == TASKS[shape][1:]
    assert_all_is_counted(stub, summary)
    assert_prompts_rebuild(stub, summary)


@pytest.mark.parametrize(("finish", "outcome"), [("stop", "unreadable"), ("length", "cut_off")])
def test_a_phase_without_a_prediction_ends_its_row(finish, outcome):
    def fault(request):
        if "already taken effect" in request.prompt:
            return as_asked(request, completion(request, '{"modified": [', finish))
        return None

    with Stub(fault=fault) as stub:
        summary = run(stub, played("mix-paint", ["look"]), phases=True, max_tokens=50)
    [line] = lines(summary)
    assert (line["outcome"], line["paper"], len(stub.requests)) == (outcome, False, 2)
    assert [each["response"] for each in line["replies"]] == ["{}", '{"modified": [']
    assert getattr(nextstate.score(summary.folder).conditions[0], outcome) == 1


def second_thought(query, ask):
    draft = ask(query)
    return query.read(ask(f"{query.prompt()} {draft.text}\nCheck it."))


@every_shape
def test_a_users_method_asks_through_the_runs_client(shape):
    rows, _ = rows_of(shape)
    known = knowing(rows)
    with Stub(
        lambda p: known(p.removesuffix(" Hm.\nCheck it.")) if "Check" in p else "Hm."
    ) as stub:
        assert run(stub, rows, method=second_thought, dry_run=True).requests == 2 * len(rows)
        assert not stub.requests
        summary = run(stub, rows, method=second_thought)
    assert right(summary) == len(rows)
    assert {each["prompt"] for line in lines(summary) for each in line["replies"]} == {
        *stub.prompts
    }
    assert_all_is_counted(stub, summary)


def test_the_method_in_the_docs_runs():
    exec(blocks(ROOT / "docs/prompts.md", "python")[0], names := {})
    with Stub() as stub:
        summary = run(stub, rows_of("facts")[0], method=names["checked"])
    assert [len(line["replies"]) for line in lines(summary)] == [2] * 4


def test_a_methods_code_is_part_of_the_settings(cli):
    saved(Path("log.jsonl"), FORMATS["json"](1))
    code = "def twice(query, ask):\n    ask(query, sample=1)\n    return query.read(ask(query))\n"
    Path("my_method.py").write_text(code)
    with Stub(lambda _: "Hm.") as stub:
        command = "run", "openai:m", "--base-url", stub.url, "--data", "log.jsonl", "--out", "r"
        command += "--method", "py:my_method:twice"
        assert cli(*command, "--json").json["conditions"][0]["unreadable"] == 4
        assert (cli(*command).status, len(stub.requests)) == (0, 8)
        Path("my_method.py").write_text(code.replace("=1", "=22"))
        assert "model.method.source was" in cli(*command).err


def stubborn(query, ask):
    try:
        ask(f"Think about {query.action} in {query.state}.")
        return ask(query)
    except Exception:
        return "{}"


stubborn.settings = {}


@pytest.mark.parametrize("concurrency", [1, 4])
@pytest.mark.parametrize(
    "flags",
    [{"votes": 3}, {"phases": True}, {"method": stubborn}, {"votes": 2, "phases": True}],
    ids=lambda flags: "+".join(flags),
)
def test_a_cap_holds_within_a_row_and_nothing_is_paid_for_twice(flags, concurrency):
    rows, _ = rows_of("facts")
    flags = flags | {"no_cache": True, "max_tokens": 10, "concurrency": concurrency}
    with Stub() as stub:
        planned = run(stub, rows, dry_run=True, **flags)
        for stops in count():
            cap = 0.8 + stops / 8
            summary = run(stub, rows, max_cost=cap, **flags)
            assert summary.conditions[0].usage.cost <= cap
            if not summary.unfinished():
                break
    assert stops > 2
    assert (planned.prompts, planned.requests) == (len(rows), len(stub.requests))
    assert len({len(line["replies"]) for line in lines(summary)}) == 1
    assert_all_is_counted(stub, summary)


def test_a_dry_run_counts_only_the_votes_that_are_left():
    rows, _ = rows_of("json")
    with Stub() as stub:
        run(stub, rows, votes=2)
        assert run(stub, rows, votes=5, dry_run=True, no_cache=False).requests == 3 * len(rows)


@pytest.mark.parametrize("command", [["rollout", "--horizon", 2], ["plan", "--budget", 2]])
def test_all_methods_combine_in_episodes(cli, command):
    write_rows(Path("rows.jsonl"), played("mix-paint"))
    Path("passing.py").write_text("def on(query, ask):\n    return ask(query)\n")
    flags = "--reason", "--votes", 2, "--phases", "--method", "py:passing:on", "--shots", 1
    still = '{"modified": [], "removed": []}'
    score = '{"score": 0, "gameOver": false, "gameWon": false}'
    with Stub(lambda p: "So: " + (score if "Objects after" in p else still)) as stub:
        flags += "--examples", "rows.jsonl", "--games", "mix-paint", "--base-url", stub.url
        whole = command[0], "openai:m", *command[1:], *flags, "--price", "1,1", "--json"
        planned, done = cli(*whole, "--dry-run").json, cli(*whole)
    assert (done.status, "predictions of several requests" in done.err) == (0, True)
    assert all(p.count("# Example") == 1 and "step by step" in p for p in stub.prompts)
    assert len(stub.prompts) == 2 * len(set(stub.prompts)) >= 6
    used = done.json["run"]["usage"]["input_tokens"]
    assert used == sum(len(p) // 4 for p in stub.prompts) < planned["usage"]["input_tokens"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run copy --reason", "--reason is for language models"),
        ("run oracle --votes 3", "--votes is for language models"),
        ("rollout copy --phases", "--phases is for language models"),
        ("plan copy --method py:a:b", "--method is for language models"),
        ("write openai:m --data text.jsonl --out p.py --votes 3", "--votes is for predicting"),
        ("rules generate openai:m --out r --reason", "--reason is for predicting"),
        ("run openai:m --votes 0", "at least 1"),
        ("run openai:m --votes 101", "at most 100"),
        ("run openai:m --votes 3 --temperature 0", "leave out --temperature 0"),
        ("run openai:m --votes 3 --batch", "Leave out --batch"),
        ("run hf:m --phases --ray auto", "Leave out --ray"),
        ("run openai:m --phases --data text.jsonl", "not for the text shape"),
        ("run openai:m --method mine", "--method takes py:MODULE:OBJECT"),
        ("run openai:m --method py:math:pi", "--method takes py:MODULE:OBJECT"),
        ("run openai:m --games mix-paint --examples text.jsonl", "is a log"),
    ],
)
def test_flags_that_cannot_hold_are_refused(cli, arguments, cause):
    saved(Path("text.jsonl"), FORMATS["text"](1))
    with Stub() as stub:
        server = ["--base-url", stub.url] * ("openai:m" in arguments)
        done = cli(*arguments.split(), *server)
    assert (done.status, cause in done.err, stub.requests) == (2, True, [])


def for_ever(query, ask):
    while True:
        ask(query)


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        (lambda query, ask: 1 / 0, "ZeroDivisionError"),
        (lambda query, ask: None, "returned NoneType"),
        (lambda query, ask: ask(7), "takes a Query or a text"),
        (lambda query, ask: ask(query, sample=1), "leave out --temperature 0"),
        (lambda query, ask: nextstate.Reply("{}", confidence=2), "from 0 to 1"),
        (for_ever, "over 1,000 times"),
    ],
)
def test_a_faulty_method_is_an_error_and_no_answer(method, cause):
    with Stub() as stub, pytest.raises(NextstateError, match=cause):
        run(stub, rows_of("json")[0][:1], method=method, temperature=0)

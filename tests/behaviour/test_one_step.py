from pathlib import Path

import pytest

import nextstate
from tests.behaviour import worlds
from tests.behaviour.support import (
    DATA,
    PARTLY,
    SOURCES,
    by_condition,
    digest,
    read_lines,
    repeatable,
    sent,
    settings,
    write_lines,
)

every_format = pytest.mark.parametrize("form", DATA)


def grid(form):
    tasks = {"objects": "full,action,tick,score", "text": "full,action", "chat": "full"}
    return "--task", tasks.get(form, "full,action,score"), "--answer", "diff,state"


def verdicts(folder):
    keys = "game", "state_id", "task", "answer", "dynamic", "strict", "paper", "outcome"
    lines = read_lines(f"{folder}/answers.jsonl")
    return digest(sorted(str([line.get(key) for key in keys]) for line in lines))


@every_format
def test_each_task_and_answer_form(form, ask, pinned):
    live = {"facts": "Courier", "json": "Lift", "unordered": "Packing"}
    simulators = {"copy": ["copy"], "partly": [PARTLY]}
    if form == "objects":
        simulators["oracle"] = ["oracle"]
    elif form in live:
        simulators["oracle"] = ["oracle", "--world", f"py:worlds.py:{live[form]}"]
    flags = *DATA[form], *grid(form), "--limit", 40
    results = {
        name: by_condition(ask("run", *simulator, *flags, "--out", name))
        for name, simulator in simulators.items()
    }
    pinned(**results, verdicts=verdicts("partly"), settings=settings("copy"))


@every_format
def test_a_language_model(form, ask, model, stub, teach, pinned):
    flags = *grid(form), "--limit", 12
    teach(*SOURCES[form], *flags)
    summary = ask("run", *model, *DATA[form], *flags, "--out", "run")
    requests = sent(stub)
    resumed = ask("run", *model, *DATA[form], *flags, "--out", "run")
    assert (by_condition(resumed), sent(stub)) == (by_condition(summary), requests)
    assert by_condition(ask("score", "run")) == by_condition(summary)
    pinned(
        figures=by_condition(summary),
        requests=requests,
        verdicts=verdicts("run"),
        settings=settings("run"),
        answer_keys=sorted({key for line in read_lines("run/answers.jsonl") for key in line}),
    )


@pytest.mark.parametrize("form", ["objects", "text"])
def test_the_whole_summary(form, ask, model, teach, pinned):
    teach(*SOURCES[form], "--limit", 20)
    flags = *model, *DATA[form], "--limit", 20, "--out", "run"
    estimate = ask("run", *flags, "--dry-run")
    summary = ask("run", *flags)
    assert nextstate.load_run("run").summary().conditions[0].rows == 20
    pinned(estimate=estimate, summary=summary)


def test_lists_in_another_order(ask, pinned):
    pinned(summary=ask("run", PARTLY, "--data", "unordered.jsonl", "--out", "run"))


@every_format
def test_the_rows_that_a_limit_takes(form, ask, pinned):
    def taken(seed):
        ask("run", "copy", *DATA[form], "--limit", 6, "--seed", seed, "--out", seed)
        lines = read_lines(f"{seed}/answers.jsonl")
        return sorted(f"{line['game']} {line['state_id']}" for line in lines)

    pinned(seed_0=taken(0), seed_7=taken(7))


@pytest.mark.parametrize("form", ["objects", "facts", "text"])
def test_prompting_methods(form, ask, model, stub, pinned):
    Path("rules.txt").write_text("Things change.")
    if form == "objects":
        data, examples = ("--games", "boil-water"), "rows.jsonl"
        ask("data", "crawl", *data, "--walks", 2, "--only-walks", "--out", examples)
        own = {"no rules": ("--rules", "none"), "phases": ("--phases",)}
    else:
        data, examples = ("--data", "parts"), "parts/train.jsonl"
        ask("data", "split", f"{form}.jsonl", "--out", "parts")
        own = {"rules": ("--rules", "rules.txt")}
    if form == "text":
        own["history"] = "--history", 100
    methods = {
        "examples": ("--examples", examples, "--shots", 2),
        "reason": ("--reason",),
        "votes": ("--votes", 3),
        "compact": ("--template", "compact"),
        **own,
    }
    results = {}
    for name, flags in methods.items():
        stub.requests.clear()
        summary = ask("run", *model, *data, *flags, "--limit", 4, "--no-cache", "--out", name)
        results[name] = by_condition(summary) | {
            "requests": sent(stub),
            "settings": digest([repeatable(settings(name))]),
        }
    pinned(**results)


def test_requests_to_anthropic(ask, stub, pinned):
    flags = "--base-url", stub.url, *DATA["objects"], "--limit", 4, "--out", "run"
    summary = ask("run", "anthropic:stub", *flags)
    pinned(figures=by_condition(summary), requests=sent(stub), settings=settings("run"))


@every_format
def test_answers_made_elsewhere(form, ask, stub, teach, pinned):
    pairs = teach(*SOURCES[form], *grid(form), "--limit", 10, "--seed", 3)
    write_lines("mine.jsonl", [pair | {"response": stub.answer(pair["prompt"])} for pair in pairs])
    summary = ask("score", "mine.jsonl", *DATA[form], "--verdicts", "verdicts.jsonl")
    outcomes = [line["outcome"] for line in read_lines("verdicts.jsonl")]
    responses = [stub.answer(pair["prompt"]) for pair in pairs]
    truth = [pair["truth"] for pair in pairs]
    rewards = nextstate.reward(partial=True)(completions=responses, truth=truth)
    pinned(figures=by_condition(summary), outcomes=digest(outcomes), reward=sum(rewards))


@every_format
def test_the_python_api_agrees_with_the_command_line(form, ask, pinned):
    source = {"data": SOURCES[form][0]}
    if form == "objects":
        source["games"] = SOURCES[form][-1]
    if form == "unordered":
        source["unordered"] = ["bag", "shelf"]
    summary = nextstate.run(worlds.partly, limit=30, progress=False, **source)
    (condition,) = summary.conditions
    (printed,) = ask("run", PARTLY, *DATA[form], "--limit", 30)["conditions"]
    rows = nextstate.load_rows(limit=30, **source)
    judged = [nextstate.judge(row, worlds.partly(row.query()), "full", "diff") for row in rows]
    right = sum(verdict.strict for verdict in judged)
    assert right == condition.strict.dynamic.correct + condition.strict.static.correct
    assert condition.strict.dynamic.accuracy == printed["strict"]["dynamic"]["accuracy"]
    assert [nextstate.Row.from_json(row.to_json()).to_json() for row in rows] == [
        row.to_json() for row in rows
    ]
    pinned(
        right=right,
        rows=digest(row.to_json() for row in rows),
        queries=digest(row.query().to_json() for row in rows),
        prompts=digest(row.query().prompt() for row in rows),
    )


@pytest.mark.parametrize("form", ["objects", "facts", "json", "unordered"])
def test_probes(form, ask, model, stub, teach, pinned):
    teach(*SOURCES[form], "--limit", 12)
    summary = ask("probe", *model, *DATA[form], "--limit", 12, "--out", "probe")
    twins = {twin["twin"]: twin for twin in summary["twins"]}
    if form != "objects":
        twins = {name: [twin["drop"], twin["strict"]["dynamic"]] for name, twin in twins.items()}
    pinned(keys=sorted(summary), twins=twins, requests=sent(stub), settings=settings("probe"))


def test_the_study(ask, model, stub, pinned):
    summary = ask("study", *model, "--games", "boil-water", "--limit", 2, "--out", "study")
    names = [f"{each['task']}/{each['answer']}/{each['rules']}" for each in summary["conditions"]]
    pinned(conditions=names, requests=sent(stub), settings=settings("study"))

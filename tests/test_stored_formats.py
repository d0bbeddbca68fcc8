"""Files that earlier releases wrote must open whole. Never make the samples again."""

import json
import shutil
from contextlib import closing
from hashlib import sha256
from pathlib import Path

import pytest

import nextstate
from nextstate import Rules
from nextstate.data.rules import read_rules
from nextstate.evaluate.episodes.stored import StoredEpisodes
from nextstate.evaluate.one_step.stored import StoredRun
from nextstate.evaluate.verdicts import judge
from nextstate.models.ledger import spent
from nextstate.models.options import ModelOptions
from nextstate.models.registry import open_model
from nextstate.simulators.learned import LearnedSimulator
from nextstate.simulators.llm.prompts import Prompter
from nextstate.util.files import read_json
from tests.samples import played, select_games


@pytest.fixture
def v1(tmp_path):
    return shutil.copytree(Path(__file__).parent / "stored" / "v1", tmp_path / "v1")


def test_a_run_keeps_its_figures_its_prompts_and_its_cost(v1, cli):
    stored = StoredRun(v1 / "run")
    (figures,) = stored.summary().conditions
    assert (figures.rows, figures.failed, figures.strict.static.correct) == (4, 0, 2)
    assert figures.usage.input_tokens == spent(v1 / "run").input_tokens == 9057
    assert all(f"Action: {stored.row(r).action}" in stored.prompt(r) for r in stored.records())
    (again,) = cli("score", v1 / "run", "--json").json["conditions"]
    assert (again["strict"]["dynamic"]["n"], again["strict"]["static"]["correct"]) == (2, 2)


def test_the_cache_still_answers_the_prompts_of_that_run(v1, monkeypatch):
    stored, prompter = StoredRun(v1 / "run"), Prompter.of_run(v1 / "run")
    rules = read_json(v1 / "run" / "rules.json", dict[str, dict[str, Rules]])["builtin"][
        "mix-paint"
    ]
    prompts = [prompter.prompt(row.query("full", "diff", rules)) for row in stored.rows]
    options = ModelOptions(base_url=stored.manifest.settings["model"]["endpoint"], cache=True)

    def requests():
        with closing(open_model("openai:sample", options)) as model:
            return model.estimate(prompts).requests

    assert requests() == 4
    monkeypatch.setenv("NEXTSTATE_CACHE", str(v1 / "cache"))
    assert requests() == 0


def test_rollouts_and_plans_keep_their_figures(v1):
    assert StoredEpisodes(v1 / "rollout").summary().exact_by_step == [0.5, 0.0, 0.0]
    (plan,) = StoredEpisodes(v1 / "plan").episodes()
    assert (plan.outcome, plan.calls, len(plan.steps)) == ("won", 856, 3)


def test_every_kind_of_run_gets_its_report(v1, cli):
    folders = [v1 / name for name in ("run", "rollout", "plan")]
    assert cli("report", *folders, "--out", v1 / "report.md").status == 0
    report = (v1 / "report.md").read_text(encoding="utf-8")
    assert all(name in report for name in ("sample", "copy", "oracle"))


def test_rows_and_rules_open(v1, cli):
    assert cli("data", "verify", v1 / "rows.jsonl.gz", "--json").json["matched"] == 3
    assert read_rules(v1 / "rules") == {"mix-paint": Rules(*["Paints mix."] * 3)}


def test_a_learned_model_still_predicts_and_prints_its_rules(v1, cli):
    simulator = LearnedSimulator(v1 / "learned.json")
    for row in played("mix-paint"):
        assert judge(row, simulator.predict(row.query()), "full", "state").strict
    assert "pour" in cli("rules", "show", v1 / "learned.json").out


@pytest.fixture
def misjudged(v1):
    """The stored run, as the release would have left it had one reply been wrong in YAML."""
    path = v1 / "run" / "answers.jsonl"
    first, *others = map(json.loads, path.read_text().splitlines())
    assert first["strict"]
    first["response"] = "modified:\n  - uuid: 2\nremoved: []\nscore: {}"
    path.write_text("".join(json.dumps(line) + "\n" for line in (first, *others)))
    return path


def test_older_verdicts_open_as_they_were_given_and_score_judges_them_anew(misjudged, cli):
    before = misjudged.read_bytes()
    stored = nextstate.load_run(misjudged.parent).summary()
    assert stored.conditions[0].strict.static.correct == 2
    assert "today's rules change 1" in stored.warnings[0]
    summary = cli("score", misjudged.parent, "--json").json
    assert (summary["changed"], summary["conditions"][0]["strict"]["static"]["correct"]) == (1, 1)
    assert cli("score", misjudged.parent, "--out", "anew", "--json").json["changed"] == 1
    anew = nextstate.load_run("anew").summary()
    assert (anew.conditions[0].strict.static.correct, anew.warnings) == (1, [])
    assert anew.conditions[0].usage.input_tokens == 9057
    assert misjudged.read_bytes() == before


def test_a_resumed_run_holds_only_todays_verdicts_and_pays_for_nothing_twice(misjudged, cli):
    misjudged.write_text("".join(misjudged.read_text().splitlines(keepends=True)[:2]))
    url = StoredRun(misjudged.parent).manifest.settings["model"]["endpoint"]
    flags = "--base-url", url, "--games", "mix-paint", "--limit", 4, "--out", misjudged.parent
    resumed = cli("run", "openai:sample", *flags, "--json")  # Nothing listens there.
    assert resumed.json["conditions"][0]["usage"]["input_tokens"] == 9057
    lines = [json.loads(line) for line in misjudged.read_text().splitlines()]
    assert [(line["judge"], line["strict"]) for line in lines] == [(3, False)] * 3 + [(3, True)]


def test_released_prompts_are_the_same_to_the_byte():
    """Their hashes decide whether paid replies are reused."""
    asking = (
        Prompter().prompt(played(game.name)[-1].query(task, form, game.rules)).text
        for game in select_games(None)
        for task in ("full", "action", "tick", "score")
        for form in ("diff", "state")
    )
    assert sha256("".join(asking).encode()).hexdigest()[:16] == "ad70fa66b7bef775"


def test_a_writing_run_keeps_its_figures_and_knows_its_training_rows(sandbox, cli):
    shutil.copytree(Path(__file__).parent / "stored" / "v1-programs", ".", dirs_exist_ok=True)
    (writing,) = cli("report", "sim.run", "--json").json["writings"]
    assert [each["dynamic"]["count"] for each in writing["by_round"]] == [1, 2]
    assert "inputs of 18 of the 24" in cli("run", "program:sim.py", "--data", "log.jsonl").out

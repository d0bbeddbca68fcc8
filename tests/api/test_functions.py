import inspect
import json

import numpy
import pytest
import typer
from msgspec import structs

import nextstate
from nextstate.cli.app import build
from nextstate.cli.commands import COMMANDS
from tests.models.stub import Stub
from tests.samples import looking, mixing, played

FUNCTIONS = {
    "rules generate": "generate_rules",
    "rules show": "show_rules",
    "rules export": "export_rules",
    "games": "inspect_games",
    "learn": "train",
}


@pytest.fixture(autouse=True)
def empty_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("path", COMMANDS)
def test_every_flag_is_a_keyword_of_a_public_function(path):
    command = typer.main.get_command(build())
    for word in path.split():
        command = command.commands[word]
    name = FUNCTIONS.get(path, path.removeprefix("data ").replace(" ", "_"))
    keywords = inspect.signature(getattr(nextstate, name)).parameters
    listed = {flag.name for flag in command.params if not getattr(flag, "hidden", False)}
    assert listed - {"json"} == set(keywords) - {"progress"}


@pytest.mark.parametrize(
    ("function", "arguments", "words"),
    [
        ("run", ["copy"], ["run", "copy"]),
        ("rollout", ["copy"], ["rollout", "copy"]),
        ("plan", ["oracle"], ["plan", "oracle"]),
        ("stats", ["builtin"], ["data", "stats", "builtin"]),
        ("verify", ["builtin"], ["data", "verify", "builtin"]),
    ],
)
def test_a_result_has_the_keys_of_json_and_prints_as_the_command(cli, function, arguments, words):
    result = getattr(nextstate, function)(*arguments, games="mix-paint")
    document = cli(*words, "--games", "mix-paint", "--json").json
    assert json.loads(result.to_json()) == document
    assert all(hasattr(result, key) for key in document)
    assert repr(result) == cli(*words, "--games", "mix-paint").out.rstrip()


def test_a_notebook_shows_a_table_in_which_text_stays_text():
    rows = [json.loads(row.to_json()) | {"game": "<b>x</b>"} for row in played("mix-paint")]
    page = nextstate.stats(rows)._repr_html_()
    assert "<table>" in page and "&lt;b&gt;x" in page and "<b>" not in page


@pytest.mark.parametrize(
    "as_data",
    [list, iter, lambda rows: [json.loads(row.to_json()) for row in rows]],
    ids=["list", "iterator", "dicts"],
)
def test_rows_in_memory_give_the_figures_of_their_source(as_data):
    rows = nextstate.load_rows(games="boil-water", limit=30)
    direct = nextstate.run("oracle", games="boil-water", limit=30).conditions[0]
    given = nextstate.run("oracle", data=as_data(rows)).conditions[0]
    assert (given.rows, given.strict, given.paper) == (30, direct.strict, direct.paper)


def test_a_loaded_row_renders_the_prompt_that_a_run_would_send():
    [row] = nextstate.load_rows(games="boil-water", limit=1, task="tick")
    settings = {"games": "boil-water", "limit": 1, "task": "tick"}
    dry = nextstate.run("openai:gpt-5", **settings, show_prompt=True)
    assert row.query("tick").prompt() == dry.prompt


def test_values_survive_json():
    [row] = nextstate.load_rows(games="cooking", limit=1)
    verdict = nextstate.judge(mixing(), mixing().before)
    reply = nextstate.Reply("text", "cut_off")
    for value in (row, row.before, row.before.objects[0], row.query("score"), verdict, reply):
        assert type(value).from_json(value.to_json()) == value
        assert type(value).from_json(json.loads(value.to_json())) == value
    assert nextstate.judge(row, nextstate.State.from_json(row.after.to_json())).strict


def test_an_open_simulator_serves_several_calls():
    with nextstate.open_simulator("oracle") as simulator:
        assert nextstate.run(simulator, data=[mixing()]).conditions[0].strict.dynamic.correct == 1
        assert nextstate.judge(mixing(), simulator.predict(mixing().query())).strict


def test_a_run_is_a_table_with_a_line_an_answer():
    summary = nextstate.run("copy", data=played("mix-paint"), task="full,tick")
    frame = nextstate.load_run(summary).to_pandas()
    assert len(frame) == 6 and frame.groupby("task")["strict"].sum()["tick"] == 3


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"max_token": 5}, TypeError, "max_tokens"),
        ({"limit": 0}, nextstate.NextstateError, "--limit must be a whole number"),
        ({"max_cost": -1}, nextstate.NextstateError, "--max-cost must be a finite number"),
        ({"data": []}, nextstate.NextstateError, "no rows"),
        ({"data": [mixing(), 3]}, nextstate.NextstateError, "Item 2 of the rows"),
        ({"data": [{"game": "x"}]}, nextstate.NextstateError, "Item 1 of the rows"),
    ],
)
def test_bad_arguments_are_named(keywords, error, message):
    with pytest.raises(error, match=message):
        nextstate.run("copy", **keywords)


class Moody:
    good = False

    def predict(self, query):
        return query.state if self.good else "junk"


def test_an_open_object_that_changes_is_asked_again():
    moody, right = Moody(), []
    with nextstate.open_simulator(moody) as simulator:
        for moody.good in (False, True):
            summary = nextstate.run(simulator, data=[looking()], out="run")
            right.append(summary.conditions[0].strict.static.correct)
    assert right == [0, 1]


def test_an_open_model_leaves_a_finished_runs_ledger_alone():
    with (
        Stub() as stub,
        nextstate.open_simulator("openai:m", base_url=stub.url, price=(1, 1)) as model,
    ):
        paid = nextstate.run(model, data=[looking()], out="run").conditions[0].usage
        reply = model.predict(mixing().query())
    assert reply.usage.cost > 0
    assert nextstate.load_run("run").summary().conditions[0].usage == paid


def test_score_takes_a_reply_and_refuses_a_state():
    line, data = {"game": "mix-paint", "state_id": 0}, [looking()]
    summary = nextstate.score([line | {"response": nextstate.Reply("{}")}], data=data)
    assert summary.conditions[0].strict.static.correct == 1
    with pytest.raises(nextstate.NextstateError, match="Give it to `judge`"):
        nextstate.score([line | {"response": looking().after}], data=data)


def test_rows_bring_their_rules_unless_those_disagree(capsys):
    first, second, _ = played("mix-paint")
    own = structs.replace(first, rules=nextstate.Rules("Paint is shy."))
    assert nextstate.Row.from_json(own.to_json()) == own
    assert "Paint is shy." in nextstate.run("openai:gpt-5", data=[own], show_prompt=True).prompt
    nextstate.run("copy", data=[own, second])
    assert "rules of several kinds" in capsys.readouterr().err


def test_an_iterator_is_excluded_whole():
    rows = played("mix-paint")
    [learned] = nextstate.train("rules.json", data=rows, exclude=iter(rows[:2]))
    assert (learned.excluded, learned.transitions) == (2, 1)


def test_a_tilde_is_the_home_folder_and_numpy_has_whole_numbers(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    nextstate.run("copy", games="mix-paint", limit=numpy.int64(3), out="~/run")
    nextstate.report("~/run", out="~/report.md")
    assert nextstate.score("~/run").conditions[0].rows == 3
    assert sorted(path.name for path in tmp_path.iterdir()) == ["report.md", "run"]

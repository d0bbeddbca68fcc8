import inspect
import json

import pytest
import typer

import nextstate
from nextstate.cli.app import build
from nextstate.cli.commands import COMMANDS
from tests.samples import mixing, played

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
    assert {flag.name for flag in command.params} - {"json", "explore"} <= set(keywords)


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
        ({"data": []}, nextstate.NextstateError, "no rows"),
        ({"data": [mixing(), 3]}, nextstate.NextstateError, "Item 2 of the rows"),
        ({"data": [{"game": "x"}]}, nextstate.NextstateError, "Item 1 of the rows"),
    ],
)
def test_bad_arguments_are_named(keywords, error, message):
    with pytest.raises(error, match=message):
        nextstate.run("copy", **keywords)

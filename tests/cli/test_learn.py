import pytest

from nextstate.data.rows import write_rows
from nextstate.data.rules import read_rules
from nextstate.games.registry import get_game
from nextstate.simulators.train import train
from tests.learn.play import random_play
from tests.models.stub import Stub
from tests.samples import played, rows_file


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("learned") / "rules.json"
    train(path, games="mix-paint", exclude="builtin", transitions=800, progress=False)
    return path


def dynamic(finished):
    return [condition["strict"]["dynamic"] for condition in finished.json["conditions"]]


def test_an_explored_model_runs_all_four_tasks(cli, model):
    arguments = ("--games", "mix-paint", "--task", "full,action,tick,score", "--json")
    full, action, tick, score = dynamic(cli("run", f"learned:{model}", *arguments))
    assert tick["n"] == 0
    for figures in (full, action, score):
        assert figures["correct"] >= 0.8 * figures["n"] > 0


def test_an_explored_model_is_good_enough_to_plan_with(cli, model):
    planned = cli("plan", f"learned:{model}", "--games", "mix-paint", "--budget", 20000, "--json")
    assert (planned.json["episodes"], planned.json["won"]) == (1, 1)


def test_recorded_rows_are_learned_less_the_excluded(cli, tmp_path):
    rows = random_play(get_game("sunburn"), [0], 60)
    write_rows(tmp_path / "all.jsonl", rows)
    write_rows(tmp_path / "test.jsonl", rows[:10])
    inputs = [(sorted(map(repr, row.before.objects)), row.action) for row in rows]
    done = cli("learn", "--data", "all.jsonl", "--exclude", "test.jsonl", "--out", "m", "--json")
    (game,) = done.json["games"]
    assert game["excluded"] >= sum(given in inputs[:10] for given in inputs) >= 10
    assert game["transitions"] + game["excluded"] == 60
    assert game["rules"] > 0
    assert "Learning games" in done.err


def test_games_are_learned_alike_on_one_core_and_on_two(cli, tmp_path):
    games = "sunburn,volume,mix-paint,scale-weigh,blood-type,space-walk,thermometer,clean-energy"
    for workers in (1, 2):
        arguments = ("--games", games, "--transitions", 12, "--workers", workers)
        assert cli("learn", "--explore", *arguments, "--out", workers).status == 0
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--out m", "Give one source"),
        ("--explore --data rows.jsonl --out m", "Give one source"),
        ("--explore --games boil-watr --out m", "Did you mean 'boil-water'"),
        ("--data rows.jsonl --games sunburn --out m", "Unknown game 'sunburn'"),
        ("--data rows.jsonl --transitions 5 --out m", "go with --explore"),
        ("--data rows.jsonl --exclude rows.jsonl --out m", "every row is excluded"),
        ("--data rows.jsonl --exclude missing.jsonl --out m", "does not exist"),
        ("--data empty.jsonl --out m", "holds no rows"),
        ("--data rows.jsonl --out rows.jsonl", "would overwrite"),
        ("--data rows.jsonl --out .", "is a folder"),
        ("--data rows.jsonl --out rows.jsonl/m", "Cannot write"),
    ],
)
def test_bad_usage_is_refused_and_nothing_is_lost(cli, tmp_path, arguments, message):
    rows = rows_file(tmp_path).read_bytes()
    (tmp_path / "empty.jsonl").touch()
    done = cli("learn", *arguments.split())
    assert (done.status, message in done.err) == (2, True), done.err
    assert (tmp_path / "rows.jsonl").read_bytes() == rows
    assert not (tmp_path / "m").exists()


def test_a_run_names_the_games_that_the_model_lacks(cli, model):
    done = cli("run", f"learned:{model}", "--games", "mix-paint,sunburn")
    assert done.status == 2
    assert "no rules for sunburn" in done.err


def test_a_run_does_not_resume_with_another_model(cli, model, tmp_path):
    (tmp_path / "m").write_bytes(model.read_bytes())
    arguments = ("run", "learned:m", "--games", "mix-paint", "--out", "run")
    assert cli(*arguments).status == 0
    cli("learn", "--explore", "--games", "mix-paint", "--transitions", 20, "--out", "m")
    again = cli(*arguments)
    assert again.status == 2
    assert "learned_rules" in again.err


def test_rules_are_shown_and_exported_for_a_language_model(cli, model, tmp_path):
    assert "then A moves into the Agent" in cli("rules", "show", model).out
    assert cli("rules", "show", model, "--games", "sunburn").status == 2
    assert cli("rules", "export", model, "--out", "rules").status == 0
    actions = read_rules(tmp_path / "rules")["mix-paint"].actions
    arguments = ("--games", "mix-paint", "--rules", "rules", "--show-prompt")
    assert actions in cli("run", "openai:any", *arguments).out
    assert "already holds rules" in cli("rules", "export", model, "--out", "rules").err


def test_a_hybrid_asks_the_language_model_only_where_it_is_unsure(cli, model, tmp_path):
    rows = played("mix-paint", ["look", "xyzzy", "inventory"]) + played("sunburn", ["look"])
    write_rows(tmp_path / "rows.jsonl", rows)
    with Stub(lambda _: '{"modified": []}') as stub:
        arguments = ("run", f"learned:{model}", "--data", "rows.jsonl", "--json")
        arguments += ("--fallback", "openai:any", "--base-url", stub.url)
        planned = cli(*arguments, "--dry-run")
        assert (planned.status, stub.prompts) == (0, [])
        (condition,) = cli(*arguments).json["conditions"]
        assert (condition["rows"], condition["strict"]["static"]["correct"]) == (4, 4)
        assert sorted("xyzzy" in prompt for prompt in stub.prompts) == [False, True]

import json

import pytest

from tests.models.stub import Stub, completion, error
from tests.samples import rows_file


def counts(document, verdict, rows):
    cells = [condition[verdict][rows] for condition in document["conditions"]]
    return [(cell["correct"], cell["n"]) for cell in cells]


@pytest.mark.slow
def test_copy_is_right_on_exactly_the_static_official_rows(shared, cli):
    data = shared / "bytesized32-sp"
    result = cli("run", "copy", "--data", data, "--task", "full,action,tick,score", "--json").json
    assert counts(result, "strict", "dynamic") == [(0, 1210), (0, 801), (0, 482), (0, 198)]
    assert counts(result, "strict", "static") == [(n, n) for n in (1744, 2153, 2472, 2756)]
    assert {condition["rules"] for condition in result["conditions"]} == {"human"}


@pytest.mark.slow
def test_the_oracle_is_exact_and_shows_the_defect_of_the_papers_scorer(shared, cli):
    data = shared / "bytesized32-sp"
    result = cli("run", "oracle", "--data", data, "--task", "full,action,tick,score", "--json").json
    for rows in ("dynamic", "static"):
        assert all(correct == n for correct, n in counts(result, "strict", rows))
    assert counts(result, "paper", "dynamic") == [(1159, 1210), (766, 801), (464, 482), (198, 198)]


@pytest.mark.slow
def test_the_oracle_is_exact_on_the_builtin_rows_of_every_game_but_the_example(cli):
    (figures,) = cli("run", "oracle", "--answer", "state", "--json").json["conditions"]
    assert figures["strict"]["dynamic"]["accuracy"] == figures["strict"]["static"]["accuracy"] == 1
    assert len(figures["strict"]["dynamic"]["by_game"]) == 31
    assert "dishwasher" not in figures["strict"]["dynamic"]["by_game"]


def test_the_table_shows_dynamic_and_static_beside_copy(cli, tmp_path):
    result = cli("run", "oracle", "--data", rows_file(tmp_path))
    lines = [" ".join(line.split()) for line in result.out.splitlines()]
    assert "dynamic 13 13 = 100.0% 0.0% 11 = 84.6% 0.0%" in lines
    assert "static 3 3 = 100.0% 100.0% 3 = 100.0% 100.0%" in lines
    (folder,) = (tmp_path / "runs").iterdir()
    assert folder.name.startswith("oracle_rows.jsonl_full_diff_builtin_")


def test_the_mean_over_games_weighs_games_alike(cli, tmp_path):
    (figures,) = cli("run", "oracle", "--data", rows_file(tmp_path), "--json").json["conditions"]
    assert figures["paper"]["dynamic"]["mean_over_games"] == pytest.approx((9 / 10 + 2 / 3) / 2)


def test_a_dry_run_sends_and_writes_nothing(cli, tmp_path):
    with Stub(lambda _: "{}") as stub:
        command = ("run", "openai:any", "--base-url", stub.url, "--data", rows_file(tmp_path))
        shown = cli(*command, "--show-prompt", "--price", "1,2", "--json").json
        assert (shown["requests"], stub.requests, (tmp_path / "runs").exists()) == (16, [], False)
        assert shown["usage"]["cost"] > 0
        cli(*command)
        assert shown["prompt"] in stub.prompts
        assert cli(*command, "--dry-run", "--json").json["prompts"] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("copy --data missing.jsonl", "missing.jsonl does not exist"),
        ("copy --data .", "has no test split"),
        ("copy --data empty.jsonl", "empty.jsonl holds no rows"),
        ("copy --data broken.jsonl", "broken.jsonl, line 2: Object missing required field"),
        ("copy --data twice.jsonl", "twice.jsonl, line 2: row 0 of boil-water is also on line 1"),
        ("copy --games boil-watre", "Did you mean 'boil-water'?"),
        ("copy --data rows.jsonl --games cooking", "Unknown game 'cooking'"),
        ("copy --games ,", "--games needs at least one value"),
        ("copy --task fuIl", "Unknown task"),
        ("copy --answer whole", "Unknown answer form"),
        ("copy --data rows.jsonl --rules humans", "Did you mean 'human'?"),
        ("copy --limit 0", "--limit"),
        ("copy --max-cost inf", "finite"),
        ("copy --temperature 1", "copy is not one"),
        ("copy --param x", "NAME=VALUE"),
        ("copy --data rows.jsonl --out rows.jsonl", "Cannot use rows.jsonl as a run folder"),
        ("gpt-4", "Unknown simulator 'gpt-4'"),
        ("py:nowhere:Thing", "No module named 'nowhere'"),
        ("py:json", "py:MODULE:OBJECT"),
        ("py:math:pi", "not a simulator"),
        ("oracle --data foreign.jsonl", "Unknown game 'tea'"),
        ("openai:any --data foreign.jsonl --dry-run", "no built-in rules for tea"),
    ],
)
def test_bad_input_gets_one_clear_message(cli, tmp_path, arguments, message):
    first = rows_file(tmp_path).read_text().splitlines(keepends=True)[0]
    (tmp_path / "empty.jsonl").write_text("\n")
    (tmp_path / "broken.jsonl").write_text(first + '{"game": "boil-water"}\n')
    (tmp_path / "twice.jsonl").write_text(first * 2)
    (tmp_path / "foreign.jsonl").write_text(json.dumps(json.loads(first) | {"game": "tea"}))
    result = cli("run", *arguments.split())
    assert (result.status, result.out) == (2, "")
    assert message in result.err


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (
            lambda _: error(400, "Too long", "context_length_exceeded"),
            "context is likely too small",
        ),
        (lambda request: completion(request, "{'a  ", "length"), "--max-tokens"),
        (lambda request: completion(request, "modified: []"), "does not write the JSON"),
    ],
)
def test_a_run_without_predictions_says_why_above_its_figures(cli, fault, cause):
    with Stub(fault=fault) as stub:
        flags = "--base-url", stub.url, "--games", "volume", "--limit", 4, "--out", "run"
        shown = [cli("run", "openai:any", *flags).out, cli("report", "run").out]
    for text in (" ".join(text.split()) for text in shown):
        assert (
            text.index("4 of 4 answers hold no prediction")
            < text.index(cause)
            < text.index("dynamic")
        )

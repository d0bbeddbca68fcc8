import json
import re

import pytest

from nextstate.core.rules import Rules
from nextstate.data.rules import read_rules
from nextstate.util.errors import NextstateError
from tests.bytesized32.rule_writing.lamp import write_lamp
from tests.models.stub import Stub, completion, error
from tests.samples import rows_file


def asked_for(prompt):
    return re.search(r"What are the (\w+) rules of (\S+)\? ", prompt).groups()


def written(game):
    return Rules(*(f"The {part} rules of {game}." for part in ("object", "action", "score")))


@pytest.fixture
def stub():
    with Stub(lambda p: "<think>Hm.</think>\nThe {} rules of {}.".format(*asked_for(p))) as stub:
        yield stub


@pytest.fixture
def generate(cli, stub):
    def run(*flags, games="boil-water,mix-paint", out="mine"):
        model = ("openai:any", "--base-url", stub.url, "--price", "1,1")
        return cli("rules", "generate", *model, "--games", games, "--out", out, *flags)

    return run


def test_written_rules_reach_the_prompts_of_a_run(generate, cli, stub, tmp_path):
    result = generate("--json").json
    assert (result["games"], result["lacking"]) == (["boil-water", "mix-paint"], [])
    assert result["usage"]["cost"] > 0
    assert read_rules(tmp_path / "mine") == {game: written(game) for game in result["games"]}
    run = ("run", "openai:any", "--data", rows_file(tmp_path), "--rules", "mine", "--show-prompt")
    assert "The score rules of boil-water." in cli(*run).out


def test_nothing_is_asked_twice_in_the_same_folder_or_another(generate, stub, tmp_path):
    assert generate("--dry-run", "--json").json["requests"] == 6
    assert not stub.requests and not (tmp_path / "mine").exists()
    generate(games="boil-water")
    assert generate("--dry-run", "--json").json["requests"] == 3
    generate(games="mix-paint")
    generate("--cache", out="again")
    assert len(stub.requests) == 6
    assert read_rules(tmp_path / "mine") == read_rules(tmp_path / "again")


def test_the_cost_cap_keeps_what_was_paid_for(generate, stub, tmp_path):
    flags = ("--no-cache", "--concurrency", 1, "--max-tokens", 100, "--json")
    stopped = generate(*flags, "--max-cost", 0.03)
    assert stopped.status == 3 and 0 < len(stub.requests) < 6
    assert stopped.json["usage"]["cost"] <= 0.03
    assert stopped.json["unanswered"] == 6 - len(stub.requests)
    assert generate(*flags).status == 0
    assert len(stub.requests) == 6 and len(read_rules(tmp_path / "mine")) == 2


TOO_LONG = error(400, "The maximum context length is 8 tokens.", "context_length_exceeded")


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (lambda request: completion(request, "Half of th", "length"), "cut off"),
        (lambda request: completion(request, None, refusal="No."), "refused"),
        (lambda request: completion(request, "I'm sorry, I can't do that."), "refused"),
        (lambda request: completion(request, "<think>Hm</think> "), "no rules follow"),
        (lambda _: TOO_LONG, "too long"),
    ],
)
def test_a_reply_without_rules_is_reported_and_not_saved(generate, stub, tmp_path, reply, reason):
    stub.fault = lambda r: reply(r) if asked_for(r.prompt) == ("action", "mix-paint") else None
    result = generate()
    assert result.status == 1
    assert re.search(f"mix-paint, actions: not saved, as .*{reason}", result.out)
    assert read_rules(tmp_path / "mine", ["boil-water"]) == {"boil-water": written("boil-water")}
    with pytest.raises(NextstateError, match=r"action_rules\.json has no rules for mix-paint"):
        read_rules(tmp_path / "mine", ["mix-paint"])


def test_a_higher_token_limit_asks_again_only_for_what_was_cut_off(generate, stub, tmp_path):
    stub.fault = lambda r: completion(r, "Ha", "length") if "score rules" in r.prompt else None
    assert generate("--max-tokens", 2).status == generate("--max-tokens", 2).status == 1
    assert (
        len((tmp_path / "mine/replies.jsonl").read_text().splitlines()) == len(stub.requests) == 6
    )
    stub.fault = None
    assert generate("--max-tokens", 500).status == 0
    assert len(stub.requests) == 8


def test_edits_survive_and_a_changed_game_is_written_anew(generate, stub, tmp_path):
    generate(games=write_lamp(tmp_path / "first"))
    (tmp_path / "mine/score_rules.json").write_text(json.dumps({"lamp": "Light wins."}))
    stub.answer = lambda _: "New."
    assert generate(games=write_lamp(tmp_path / "second", step=7)).status == 0
    assert "lamp['heat'] += 7" in stub.prompts[-1]
    assert read_rules(tmp_path / "mine") == {"lamp": Rules("New.", "New.", "Light wins.")}


def test_other_folders_models_and_flags_are_refused_before_any_request(
    generate, cli, stub, tmp_path
):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/object_rules.json").write_text("{}")
    assert "holds other files" in generate(out="theirs").err
    assert "--template is for predicting" in generate("--template", "x").err
    assert "Only a language model" in cli("rules", "generate", "oracle", "--out", "x").err
    assert not stub.requests
    generate()
    assert "temperature was 0" in generate("--temperature", 1).err

"""Exports in TRL's trainers, by way of the recipe."""

import runpy
from pathlib import Path
from textwrap import wrap

import pytest
from safetensors.torch import load_file
from transformers import AutoTokenizer, set_seed

import nextstate
from tests.data.support import load
from tests.logs.support import saved
from tests.models.local.support import MODEL, save_tiny_model
from tests.models.stub import Stub

RECIPE = Path(__file__).parents[2] / "examples/fine_tune.py"


@pytest.fixture(scope="module")
def recipe():
    return runpy.run_path(str(RECIPE))


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return str(save_tiny_model(tmp_path_factory.mktemp("tiny"), initializer_range=0.02))


@pytest.mark.parametrize("chat", [True, False])
@pytest.mark.parametrize("shape", ["objects", "json", "facts", "text"])
def test_the_supervised_tokens_are_the_answers(recipe, tiny, sources, tmp_path, shape, chat):
    out, tokenizer = tmp_path / "pairs.jsonl", AutoTokenizer.from_pretrained(MODEL)
    done = nextstate.export(sources[shape], out=out, chat=chat, tokenizer=MODEL, **recipe["PROMPT"])
    lines = recipe["lines_of"](out)
    trainer = recipe["supervised"](tiny, lines, recipe["settings"](tmp_path, 1, 0))
    lengths = []
    for line, tokens in zip(lines, trainer.train_dataset, strict=True):
        labels = trainer.data_collator([tokens])["labels"][0]
        answer = line["completion"][0]["content"] if chat else line["completion"]
        assert tokenizer.decode(labels[labels >= 0]) == answer + "<|im_end|>" + "\n" * chat
        lengths.append(len(labels))
    assert max(lengths) == done.tokens.longest


@pytest.mark.parametrize("shape", ["objects", "json", "facts", "text"])
def test_a_run_sends_the_compact_prompts_of_an_export(sources, tmp_path, shape):
    same = {"data": sources[shape], "template": "compact", "rules": "none"}
    compact = nextstate.export(out=tmp_path / "pairs.jsonl", **same)
    with Stub(lambda prompt: "{}") as stub:
        nextstate.run("openai:any", base_url=stub.url, out=tmp_path / "run", **same)
    assert set(stub.prompts) == {line["prompt"] for line in load(tmp_path / "pairs.jsonl")}
    usual = nextstate.export(sources[shape], out=tmp_path / "usual.jsonl")
    assert compact.tokens.median < usual.tokens.median / 2


@pytest.mark.parametrize(
    ("dynamic", "static", "turn", "turns"),
    [(6, 2, "ds", 6), (2, 2, "ds", 2), (1, 9, "dsss", 3), (3, 0, "d", 3), (0, 2, "s", 2)],
)
def test_the_kinds_of_line_take_turns(recipe, tmp_path, dynamic, static, turn, turns):
    log = [
        {"state": {"x": n}, "action": "go", "next_state": {"x": n + (n < dynamic)}}
        for n in range(dynamic + static)
    ]
    nextstate.export(log, out=tmp_path / "pairs.jsonl", **recipe["PROMPT"])
    lines = recipe["lines_of"](tmp_path / "pairs.jsonl")
    kinds = "".join("sd"[own] for own in lines["dynamic"])
    assert ["".join(sorted(some)) for some in wrap(kinds, len(turn))] == [turn] * turns
    assert len(set(lines["prompt"])) == len(log)


def test_lines_that_a_trainer_would_cut_get_a_warning(cli, sources):
    export = "data", "export", "--out", "pairs.jsonl", "--tokenizer", MODEL
    assert "4 over 1,024" in cli(*export, "builtin", "--games", "mix-paint", "--limit", 4).out
    assert "Warning" not in cli(*export, saved(Path("log.jsonl"), sources["json"])).out


def test_the_recipe_goes_from_a_log_to_adapters_and_a_report(recipe, tiny, sources, tmp_path):
    log, out = saved(tmp_path / "log.jsonl", sources["facts"]), tmp_path / "tuned"
    flags = ["--steps", "3", "--grpo-steps", "2", "--limit", "2", "--max-tokens", "12"]
    recipe["main"]([str(log), "--out", str(out), "--model", tiny, *flags])
    weights = load_file(out / "sft/adapter_model.safetensors")
    assert all(value.any() for name, value in weights.items() if "lora_B" in name)
    runs = nextstate.report(*(out / "runs").iterdir()).runs
    assert {run.simulator for run in runs} == {f"hf:{m}" for m in (tiny, out / "sft", out / "grpo")}
    assert "grpo" in (out / "report.html").read_text("utf-8")


def test_grpo_learns_from_the_reward(recipe, tiny, tmp_path):
    """A few steps of SFT make a network that often, but not always, gives the one-word reply."""
    log = [{"observation": "Hi", "action": "go", "next_observation": "Yes"}]
    nextstate.export(log, out=tmp_path / "pairs.jsonl", chat=True, **recipe["PROMPT"])
    lines = recipe["lines_of"](tmp_path / "pairs.jsonl")
    set_seed(0)
    recipe["fit"](
        recipe["supervised"](MODEL, lines, recipe["settings"](tmp_path, 6, 0)), tmp_path / "sft"
    )
    trainer = recipe["reinforced"](tmp_path / "sft", lines, recipe["settings"](tmp_path, 2, 0), 3)
    trainer.train()
    last = trainer.state.log_history[-1]
    assert 0 < last["rewards/nextstate/mean"] < 1
    assert last["train_loss"] != 0


def test_the_compact_prompt_has_each_fact_once_and_those_near_the_action_last():
    facts = ["at(a, b1)", "at(c, b10)", "go(c)", "idle()"]
    [row] = nextstate.load_rows([{"state": facts, "action": "go(b1)", "next_state": facts}])
    lines = row.query().prompt("compact").splitlines()
    assert lines[:3] == ["at(c, b10) go(c)", "Near: at(a, b1) idle()", "Action: go(b1)"]

"""Exports in TRL's trainers, by way of the recipe."""

import re
import runpy
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from safetensors.torch import load_file
from transformers import AutoTokenizer, set_seed

import nextstate
from tests.data.readers.support import saved
from tests.data.support import load
from tests.models.local.support import MODEL, save_adapter, save_tiny_model
from tests.models.stub import Stub

pytestmark = pytest.mark.slow

RECIPE = Path(__file__).parents[3] / "examples/fine_tune.py"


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
    assert [len(batch["labels"][0]) for batch in trainer.get_train_dataloader()] == lengths


@pytest.mark.parametrize("shape", ["objects", "json", "facts", "text"])
def test_a_run_sends_the_compact_prompts_of_an_export(sources, tmp_path, shape):
    same = {"data": sources[shape], "template": "compact", "rules": "none"}
    compact = nextstate.export(out=tmp_path / "pairs.jsonl", **same)
    with Stub(lambda prompt: "{}") as stub:
        nextstate.run("openai:any", base_url=stub.url, out=tmp_path / "run", **same)
    assert set(stub.prompts) == {line["prompt"] for line in load(tmp_path / "pairs.jsonl")}
    usual = nextstate.export(sources[shape], out=tmp_path / "usual.jsonl")
    assert compact.tokens.median < usual.tokens.median / 2


def lines_from(recipe, folder, works, fails):
    """The recipe's lines for a log in which these actions change the state, and those don't."""
    log = [
        {"state": [f"at({n})"], "action": action, "next_state": [f"at({n + (n < len(works))})"]}
        for n, action in enumerate([*works, *fails])
    ]
    nextstate.export(log, out=folder / "pairs.jsonl", chat=True, **recipe["PROMPT"])
    lines = recipe["lines_of"](folder / "pairs.jsonl")
    assert len(set(lines["state_id"])) == len(log)
    return [(" ".join(recipe["action_of"](line)), line["dynamic"]) for line in lines]


def test_a_line_is_followed_by_the_other_outcome_of_its_action_or_verb(recipe, tmp_path):
    found = lines_from(recipe, tmp_path, ["go(a)", "go(b)", "eat(a)"], ["go(a)", "go(b)", "eat(b)"])
    pairs = list(zip(found[::2], found[1::2], strict=True))
    assert len(pairs) == 6
    assert [dynamic for _, dynamic in found[::2]] != [True] * 3 + [False] * 3
    for (action, dynamic), partner in pairs:
        assert partner == ({"eat a": "eat b", "eat b": "eat a"}.get(action, action), not dynamic)


def test_a_scarce_outcome_is_repeated_a_few_times_and_a_missing_one_costs_no_line(recipe, tmp_path):
    found = lines_from(recipe, tmp_path, ["go"] * 200 + ["eat"] * 3, ["go"] * 10 + ["wait"])
    assert 25 < found.count(("go", False)) < 55
    assert (found.count(("eat", True)), found.count(("wait", False))) == (3, 1)


@pytest.mark.parametrize("form", ["{}({})", "({} {})", "{} {}"])
def test_renumbering_changes_a_name_everywhere_and_nothing_else(recipe, form):
    def step(name):
        kept = [form.format("at-level2", name), form.format("has", "7"), form.format("is", "b51")]
        return {
            "state": [form.format("down", name), *kept],
            "action": form.format("lift1", name),
            "next_state": [form.format("up", name), *kept],
            "task": f"Lift {name}.\n5 moves.",
            "reward": 3,
        }

    new = recipe["renumbered"](nextstate.load_rows([step("b1")], shape="facts")[0], 50)
    [name] = re.findall(r"b\d+", new["action"])
    assert name != "b1"
    assert step(name).items() <= new.items()


def test_steps_of_one_action_are_renumbered_alike(recipe):
    log = [
        {"state": [f"at({place})"], "action": action, "next_state": ["at(b2)"]}
        for action in ("go(b2)", "run(b2)")
        for place in ("b1", "b2")
    ]
    after = [recipe["renumbered"](row, 50)["next_state"] for row in nextstate.load_rows(log)]
    assert after[0] == after[1] != after[2] == after[3]


def test_test_rows_stay_out_under_their_old_names_and_their_new(recipe, tiny, tmp_path):
    steps = [
        {"state": [f"down({name})"], "action": f"lift({name})", "next_state": [f"up({name})"]}
        for name in ("a1", "b1", "c1")
    ]
    moved = [recipe["renumbered"](row, 50) for row in nextstate.load_rows(steps)]
    assert all(new["action"] != old["action"] for new, old in zip(moved, steps, strict=True))

    def file(name, rows):
        own = [{"s": r["state"], "a": r["action"], "n": r["next_state"]} for r in rows]
        return str(saved(tmp_path / name, own))

    logs = [file("log.jsonl", steps), "--test", file("test.jsonl", [steps[1], moved[2]])]
    flags = ["--steps", "1", "--max-tokens", "1", "--renumber", "50", "--model", tiny]
    flags += ["--columns", "state=s,action=a,next_state=n"]
    recipe["main"]([*logs, "--out", str(tmp_path / "tuned"), *flags])
    [line] = load(tmp_path / "tuned/pairs.jsonl")
    assert f"Action: {moved[0]['action']}" in line["prompt"][0]["content"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--out", "."], "is not empty"),
        (["--out", "notes.txt"], "is a file"),
        (["--renumber", "-1"], "--renumber must be"),
        (["--seed", "-1"], "--seed from 0"),
        (["--steps", "0"], "must be positive"),
    ],
)
def test_the_recipe_refuses_before_it_writes(recipe, tmp_path, monkeypatch, capsys, flags, said):
    monkeypatch.chdir(tmp_path)
    Path("notes.txt").touch()
    with pytest.raises(SystemExit):
        recipe["main"](["log.jsonl", "--out", "new", *flags])
    assert said in capsys.readouterr().err


def counting(first, text=""):
    return [
        {"episode": n, "state": {"n": n}, "action": "up", "next_state": {"n": f"{n + 1}{text}"}}
        for n in range(first, first + 10, 2)
    ]


def test_a_bad_model_is_explained_and_the_same_out_can_be_given_again(recipe, tiny, tmp_path):
    log, out = saved(tmp_path / "log.jsonl", counting(0)), tmp_path / "tuned"
    save_adapter(tmp_path / "adapter", tiny)
    (shutil.copytree(tiny, tmp_path / "torn") / "model.safetensors").write_text("torn")
    for model, said in [
        ("missing", "neither a folder"),
        ("adapter", "is an adapter"),
        ("torn", "Could not load the model"),
    ]:
        with pytest.raises(nextstate.NextstateError, match=said):
            recipe["main"]([str(log), "--out", str(out), "--model", str(tmp_path / model)])
        assert not any(out.iterdir())


def test_a_missing_library_names_the_extra():
    without_packages = [sys.executable, "-I", "-S", RECIPE, "log.jsonl"]
    done = subprocess.run(without_packages, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n"), "extra train" in done.stderr) == (2, 1, True)


def test_a_folder_supplies_both_parts(recipe, tiny, tmp_path):
    (parts := tmp_path / "parts").mkdir()
    saved(parts / "train.jsonl", counting(100))
    saved(parts / "test.jsonl", counting(200)[:2])
    flags = ["--steps", "1", "--max-tokens", "1", "--model", tiny]
    recipe["main"]([str(parts), "--out", str(tmp_path / "tuned"), *flags])
    lines = load(tmp_path / "tuned/pairs.jsonl")
    numbers = [re.search(r"\d{3}", line["prompt"][0]["content"])[0] for line in lines]
    assert numbers == ["100", "102", "104", "106", "108"]
    assert len(load(next((tmp_path / "tuned/runs/sft").glob("*.jsonl")))) == 2


def test_the_default_limit_leaves_room_for_a_long_answer(recipe, tiny, tmp_path):
    out = tmp_path / "pairs.jsonl"
    nextstate.export(counting(0, " word" * 300), out=out, chat=True, **recipe["PROMPT"])
    assert 600 < recipe["room_for_answers"](tiny, recipe["lines_of"](out)) < 700


def test_only_a_prompt_with_several_outcomes_is_repeated(recipe, tmp_path):
    log = [
        {"state": {"n": 0}, "action": action, "next_state": {"n": after}}
        for action, after in [("roll", 1), ("roll", 2), ("roll", 1), ("put", 1), ("put", 1)]
    ]
    nextstate.export(log, out=tmp_path / "pairs.jsonl", chat=True, **recipe["PROMPT"])
    assert sorted(recipe["lines_of"](tmp_path / "pairs.jsonl")["state_id"]) == [0, 1, 2, 3]


@pytest.mark.parametrize("shape", ["objects", "json", "text"])
def test_only_facts_are_renumbered(recipe, sources, shape):
    with pytest.raises(nextstate.NextstateError, match="--renumber is for facts"):
        recipe["renumbered"](nextstate.load_rows(sources[shape])[0], 20)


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
    again = {"data": out / "data/test.jsonl", "limit": 2, "max_tokens": 12} | recipe["PROMPT"]
    nextstate.run(f"hf:{out / 'sft'}", out=out / "runs/sft", **again)  # Other settings would raise.


def kill_after(command, checkpoints):
    """Run a command until it has written a checkpoint. Returns what it printed."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        while not any(checkpoints.glob("*/trainer_state.json")):
            assert process.poll() is None
            time.sleep(0.01)
        time.sleep(0.05)
        process.kill()
        return process.stdout.read()


def test_a_killed_recipe_resumes_and_learns_the_same_weights(recipe, tmp_path, capsys):
    sizes = {"initializer_range": 0.02, "attention_dropout": 0.1}  # Dropout needs the RNG's state.
    model = save_tiny_model(tmp_path / "model", **sizes)
    log, whole, out = saved(tmp_path / "log.jsonl", counting(0)), tmp_path / "a", tmp_path / "b"
    flags = [str(log), "--model", str(model), "--steps", "12", "--grpo-steps", "8"]
    flags += ["--max-tokens", "6", "--out"]
    recipe["main"]([*flags, str(whole)])

    command = [sys.executable, "-u", RECIPE, *flags, out]
    kill_after(command, out / "checkpoints/sft")
    assert not (out / "sft").exists()
    (torn := out / "checkpoints/sft/checkpoint-11").mkdir()
    (torn / "trainer_state.json").write_text('{"global_step": 11, ')
    with pytest.raises(nextstate.NextstateError, match="--steps was 12 and is now 13; --seed was"):
        recipe["main"]([*flags, str(out), "--steps", "13", "--seed", "1"])
    assert "Resuming from" in kill_after(command, out / "checkpoints/grpo")
    assert not (out / "grpo").exists()
    recipe["main"]([*flags, str(out)])
    assert f"Resuming from {out / 'checkpoints/grpo'}" in capsys.readouterr().out

    for stage in ("sft", "grpo"):
        adapters = (load_file(each / stage / "adapter_model.safetensors") for each in (whole, out))
        torch.testing.assert_close(*adapters, rtol=0, atol=1e-6)
    assert not (out / "checkpoints").exists()
    recipe["main"]([*flags, str(out)])
    assert "minutes" not in capsys.readouterr().out
    saved(log, counting(2))
    with pytest.raises(nextstate.NextstateError, match="the log was a file with SHA-256"):
        recipe["main"]([*flags, str(out)])


def test_a_folder_that_another_process_trains_in_is_refused(recipe, tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(nextstate.NextstateError, match="Another"):
        recipe["main"](["log.jsonl", "--out", str(tmp_path)])


def test_grpo_learns_from_the_reward(recipe, tiny, tmp_path):
    """A few steps of SFT make a network that often, but not always, gives the one-word reply."""
    log = [{"observation": "Hi", "action": "go", "next_observation": "Yes"}]
    nextstate.export(log, out=tmp_path / "pairs.jsonl", chat=True, **recipe["PROMPT"])
    lines = recipe["lines_of"](tmp_path / "pairs.jsonl")
    set_seed(0)
    recipe["fit"](
        recipe["supervised"](MODEL, lines, recipe["settings"](tmp_path / "steps", 6, 0)),
        tmp_path / "sft",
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

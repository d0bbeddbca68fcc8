"""A trainer and `hf:` under the templates of real models, which TRL ships."""

import runpy
from pathlib import Path

import pytest
import torch
import transformers
import trl
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import nextstate
from tests.data.support import load
from tests.models.local.support import tiny_network

pytestmark = pytest.mark.slow

TEMPLATES = Path(trl.__file__).parent / "chat_templates"
RECIPE = Path(__file__).parents[3] / "examples/fine_tune.py"
LOG = [{"state": {"n": 0}, "action": "up", "next_state": {"n": 1}}]
PROMPT = {"template": "compact", "rules": "none"}


def model_with(template, folder):
    """A random model with one token for each byte."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    bytewise = Tokenizer(models.BPE({char: n for n, char in enumerate(alphabet)}, []))
    bytewise.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bytewise.decoder = decoders.ByteLevel()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=bytewise, eos_token="<e>", bos_token="<b>", chat_template=template
    )
    tokenizer.save_pretrained(folder)
    tiny_network("llama", vocab_size=258, eos_token_id=256).save_pretrained(folder)
    return str(folder)


def sent_to(model):
    """The first text that a run gives the network."""
    read = []

    def note(module, arguments):
        if isinstance(module, torch.nn.Embedding):
            read.extend(arguments[0].flatten().tolist())

    with torch.nn.modules.module.register_module_forward_pre_hook(note):
        done = nextstate.run(f"hf:{model}", data=LOG, max_tokens=1, out=f"{model}.run", **PROMPT)
    tokens = read[: done.conditions[0].usage.input_tokens]
    return transformers.AutoTokenizer.from_pretrained(model).decode(tokens)


@pytest.mark.parametrize(
    ("name", "needs_tokenizer", "thought"),
    [
        ("qwen3", False, ""),
        ("qwen3_5_think", False, ""),
        ("qwen3_thinking_2507", False, "\n</think>\n\n"),
        ("deepseek_r1_distill", True, "</think>"),
        ("gemma4_v6", True, ""),
        ("llama3_2", True, ""),
        ("mistral", True, ""),
        ("idefics3", True, ""),
    ],
)
def test_a_trainer_gets_the_prompt_that_a_run_sends(tmp_path, name, needs_tokenizer, thought):
    model = model_with((TEMPLATES / f"{name}.jinja").read_text("utf-8"), tmp_path / "model")
    out, tokenizer = tmp_path / "pairs.jsonl", model if needs_tokenizer else None
    done = nextstate.export(LOG, out=out, chat=True, tokenizer=tokenizer, **PROMPT)
    [line], sent = load(out), sent_to(model)
    assert line["prompt"][0]["content"].strip() in sent

    recipe = runpy.run_path(str(RECIPE))
    lines, common = recipe["lines_of"](out), recipe["settings"](tmp_path, 1, 0)
    trainer = recipe["supervised"](model, lines, common)
    batch = trainer.data_collator(list(trainer.train_dataset))
    tokens, taught, decode = (
        batch["input_ids"],
        batch["labels"] >= 0,
        trainer.processing_class.decode,
    )
    assert decode(tokens[~taught]) == sent
    assert decode(tokens[taught]).startswith(thought + line["completion"][0]["content"])
    if needs_tokenizer:
        assert done.tokens.longest == tokens.numel()

    trainer.save_model(str(tmp_path / "sft"))
    assert (
        recipe["reinforced"](tmp_path / "sft", lines, common, 1).train_dataset[0]["prompt"] == sent
    )


def test_a_template_that_leaves_the_prompt_out_is_refused(tmp_path):
    model = model_with("{% for m in messages %}{{ m.role }}: {{ m.value }}{% endfor %}", tmp_path)
    with pytest.raises(nextstate.NextstateError, match="template leaves out the user's message"):
        nextstate.run(f"hf:{model}", data=LOG, out=tmp_path / "run")


@pytest.mark.parametrize("name", ["idefics2", "llava_next", "smolvlm"])
def test_a_template_that_reads_only_parts_gets_the_prompt_and_no_old_replies(tmp_path, name):
    model = model_with((TEMPLATES / f"{name}.jinja").read_text("utf-8"), tmp_path / "model")
    assert nextstate.load_rows(LOG)[0].query().prompt("compact").strip() in sent_to(model)
    assert '"parts"' in (tmp_path / "model.run/manifest.json").read_text("utf-8")

"""Networks that are built otherwise than Llama, or that don't match their tokenizer."""

import json

import pytest
import torch
import transformers

from nextstate.models.base import Prompt
from nextstate.models.local.generation import generations
from nextstate.models.local.loading import load
from nextstate.models.local.runner import decode_plainly
from nextstate.models.local.settings import Settings
from nextstate.models.local.source import locate
from nextstate.util.errors import NextstateError
from tests.models.local.support import (
    PROSE,
    SIZES,
    YES_OR_NO,
    backend,
    edit_json,
    save_model,
    save_tiny_model,
)

pytestmark = pytest.mark.slow

TOKENS = 49152
WINDOWS = {
    "sliding_window": 8,
    "head_dim": 8,
    "layer_types": ["sliding_attention", "full_attention"],
}
SIGHT = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "image_size": 28,
    "patch_size": 14,
}


def assert_answers_as_without_a_cache(folder):
    model = load(locate(str(folder), "main"), Settings())
    (answer,) = generations(model, Settings(max_tokens=12), [PROSE])
    decode_plainly(model, answer)
    with torch.no_grad():
        whole = torch.tensor([answer.prompt_tokens.tolist() + answer.tokens])
        logits = model.network(whole, use_cache=False).logits[0, -13:-1, :TOKENS]
    assert answer.tokens == logits.argmax(-1).tolist()
    assert backend(folder).complete(YES_OR_NO).text in ("true", "false")


@pytest.mark.parametrize(
    ("architecture", "changes"),
    [
        ("gemma2", WINDOWS),
        ("gemma3_text", WINDOWS | {"vocab_size": TOKENS - 1}),
        ("mistral", {"sliding_window": 8}),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}),
        ("mamba", {}),
        ("llama", {"vocab_size": TOKENS - 100}),
        ("llama", {"vocab_size": 2 * TOKENS}),
    ],
)
def test_windows_recurrence_and_a_vocabulary_of_another_size(tmp_path, architecture, changes):
    assert_answers_as_without_a_cache(save_tiny_model(tmp_path, architecture, **changes))


@pytest.mark.parametrize(
    ("architecture", "text", "sight"),
    [("mistral3", {"model_type": "mistral"}, {"model_type": "pixtral"}), ("gemma3", WINDOWS, {})],
)
def test_a_model_that_also_takes_images_answers(tmp_path, architecture, text, sight):
    config = transformers.AutoConfig.for_model(
        architecture, text_config=SIZES | text | {"vocab_size": TOKENS}, vision_config=SIGHT | sight
    )
    torch.manual_seed(0)
    save_model(transformers.AutoModelForImageTextToText.from_config(config), tmp_path)
    path = tmp_path / "tokenizer_config.json"
    template = json.loads(path.read_text("utf-8"))["chat_template"]
    (tmp_path / "chat_template.json").write_text(json.dumps({"chat_template": template}))
    edit_json(path, lambda old: old | {"chat_template": None})
    assert_answers_as_without_a_cache(tmp_path)


def test_a_prompt_with_a_token_that_has_no_weights_is_refused(tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(save_tiny_model(tmp_path))
    tokenizer.add_tokens(["<picture>"])
    tokenizer.save_pretrained(tmp_path)
    with pytest.raises(NextstateError, match="holds the token '<picture>'"):
        backend(tmp_path).complete(Prompt(("A <picture>.",)))

"""Small prompts, and small models with random weights."""

import json
import shutil

import peft
import torch
import transformers

from nextstate.models.base import Prompt
from nextstate.models.local.backend import LocalBackend
from nextstate.models.local.source import fetch, locate
from nextstate.models.options import ModelOptions

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
YES_OR_NO = Prompt(("Is it on?",), {"type": "boolean"})
PROSE = Prompt(("Go on.",))

DEVICES = {
    "type": "object",
    "properties": {
        "devices": {
            "type": "array",
            "minItems": 1,
            "items": {
                "type": "object",
                "properties": {"name": {"type": "string"}, "on": {"type": "boolean"}},
                "required": ["name", "on"],
                "additionalProperties": False,
            },
        }
    },
    "required": ["devices"],
    "additionalProperties": False,
}


def backend(name, **options):
    return LocalBackend(str(name), ModelOptions(**options))


def edit_json(path, change):
    path.write_text(json.dumps(change(json.loads(path.read_text("utf-8")))), "utf-8")


def devices(*names):
    return {"devices": [{"name": name, "on": at % 2 == 0} for at, name in enumerate(names)]}


def copying(*names, **limits):
    return Prompt(("Copy this JSON exactly.\n", json.dumps(devices(*names))), DEVICES, **limits)


SIZES = {
    "vocab_size": 100,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.3,
    "sliding_window": None,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 2,
}


def tiny_network(architecture, **changes):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(architecture, **SIZES | changes)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def save_tiny_model(folder, architecture="llama", **changes):
    """A folder that holds a random network and the real model's tokenizer."""
    return save_model(tiny_network(architecture, **{"vocab_size": 49152} | changes), folder)


def save_model(network, folder):
    network.save_pretrained(folder)
    real = fetch(locate(MODEL, "main"), weights=False)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(real / name, folder / name)
    return folder


def save_adapter(folder, base, **config):
    """Save a random LoRA adapter of a model, which is a folder or a network. Returns the two."""
    if not isinstance(base, torch.nn.Module):
        base = transformers.AutoModelForCausalLM.from_pretrained(str(base))
    torch.manual_seed(1)
    config = {"target_modules": "all-linear", "init_lora_weights": False, "r": 2} | config
    model = peft.get_peft_model(base, peft.LoraConfig(task_type="CAUSAL_LM", **config))
    model.save_pretrained(folder)
    return model.eval()

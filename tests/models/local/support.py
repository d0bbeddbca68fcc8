"""Small prompts, and small models with random weights."""

import json
import shutil

import torch
import transformers

from nextstate.models.base import Prompt
from nextstate.models.local.source import fetch, locate

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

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


def devices(*names):
    return {"devices": [{"name": name, "on": at % 2 == 0} for at, name in enumerate(names)]}


def copying(*names, **limits):
    return Prompt(("Copy this JSON exactly.\n", json.dumps(devices(*names))), DEVICES, **limits)


def tiny_network(architecture, **changes):
    torch.manual_seed(0)
    sizes = {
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
    config = transformers.AutoConfig.for_model(architecture, **sizes | changes)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def save_tiny_model(folder, architecture="llama", **changes):
    """A folder that holds a random network and the real model's tokenizer."""
    tiny_network(architecture, vocab_size=49152, **changes).save_pretrained(folder)
    real = fetch(locate(MODEL, "main"), weights=False)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(real / name, folder / name)
    return folder

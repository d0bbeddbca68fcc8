import json
import os
import shutil
import subprocess
import sys

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from nextstate.models.local.loading import load
from nextstate.models.local.settings import Settings
from nextstate.models.local.source import locate
from nextstate.util.errors import NextstateError
from tests.models.local.support import (
    PROSE,
    YES_OR_NO,
    backend,
    edit_json,
    save_adapter,
    save_tiny_model,
)

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:Setting `save_embedding_layers`"),
]

TOKENS = torch.tensor([[5, 600, 70, 8000]])


@pytest.fixture
def base(tmp_path):
    return save_tiny_model(tmp_path / "base")


@pytest.fixture
def adapter(base, tmp_path):
    save_adapter(tmp_path / "adapter", base)
    return tmp_path / "adapter"


def assert_loads_as(folder, trained):
    network = load(locate(str(folder), "main"), Settings()).network
    torch.testing.assert_close(network(TOKENS).logits, trained(TOKENS).logits)


def text(name):
    return backend(name, max_tokens=8).complete(PROSE).text


@pytest.mark.parametrize(
    "config", [{}, {"use_dora": True}, {"modules_to_save": ["lm_head"], "lora_dropout": 0.5}]
)
def test_an_adapter_alone_answers_as_the_merged_model(base, tmp_path, capsys, config):
    trained = save_adapter(tmp_path / "adapter", base, **config)
    assert_loads_as(tmp_path / "adapter", trained)
    merged = shutil.copytree(base, tmp_path / "merged")
    trained.merge_and_unload().save_pretrained(merged)
    assert text(tmp_path / "adapter") == text(merged) != text(base)
    assert f"holds a PEFT adapter, which runs on top of {base}." in capsys.readouterr().err


def test_an_adapter_beside_full_weights_is_applied_to_them_once(base, capsys):
    trained = save_adapter(base, base)
    edit_json(base / "adapter_config.json", lambda old: old | {"base_model_name_or_path": "gone"})
    assert_loads_as(base, trained)
    identity = backend(base).identity
    assert identity["base"] == {"model": str(base), "version": identity["version"]}
    assert "on top of the weights beside it" in capsys.readouterr().err


@pytest.mark.parametrize(
    "config",
    [{}, {"target_modules": ["embed_tokens", "lm_head"]}, {"trainable_token_indices": [49152]}],
)
def test_an_adapter_brings_its_added_tokens_and_its_template(base, tmp_path, config):
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    tokenizer.add_tokens(["<state>"])
    tokenizer.chat_template = "<state>{{ messages[0].content }}"
    tokenizer.save_pretrained(tmp_path / "adapter")
    network = transformers.AutoModelForCausalLM.from_pretrained(base)
    network.resize_token_embeddings(len(tokenizer))
    assert_loads_as(tmp_path / "adapter", save_adapter(tmp_path / "adapter", network, **config))
    assert backend(tmp_path / "adapter").complete(YES_OR_NO).usage.input_tokens == 5


def test_the_identity_follows_both_adapter_and_base(base, adapter):
    identities = [backend(adapter).identity]
    for path in (adapter / "adapter_model.safetensors", base / "model.safetensors"):
        os.utime(path, (1, 1))
        identities.append(backend(adapter).identity)
    assert len({json.dumps(identity) for identity in identities}) == 3


def test_an_adapter_from_the_hub_gets_the_revision_of_its_base_that_it_names(base, adapter):
    hub = base.parent / "hub"
    named = {"base_model_name_or_path": "some/base", "revision": "v2"}
    expected = text(adapter)
    edit_json(adapter / "adapter_config.json", lambda old: old | named)
    for folder, ref, commit in [(adapter, "main", "a" * 40), (base, "v2", "b" * 40)]:
        repository = hub / f"models--some--{folder.name}"
        shutil.copytree(folder, repository / "snapshots" / commit)
        (repository / "refs").mkdir()
        (repository / "refs" / ref).write_text(commit)
    script = """
import json
from nextstate.models.base import Prompt
from nextstate.models.options import ModelOptions
from nextstate.models.local.backend import LocalBackend
model = LocalBackend("some/adapter", ModelOptions(max_tokens=8))
print(json.dumps([model.identity, model.complete(Prompt(("Go on.",))).text]))
"""
    offline = os.environ | {"HF_HUB_CACHE": str(hub), "HF_HUB_OFFLINE": "1"}
    identity, said = json.loads(
        subprocess.check_output([sys.executable, "-c", script], env=offline)
    )
    assert (identity["version"], identity["base"]["version"]) == ("a" * 40, "b" * 40)
    assert said == expected


def changed(**changes):
    return lambda adapter, _: edit_json(adapter / "adapter_config.json", lambda old: old | changes)


def drop_a_weight(path):
    weights = load_file(path)
    del weights[max(weights)]
    save_file({name: each.clone() for name, each in weights.items()}, path)


def pickled(adapter, _):
    weights = adapter / "adapter_model.safetensors"
    torch.save(load_file(weights), adapter / "adapter_model.bin")
    weights.unlink()


def beside_torn_weights(adapter, base):
    shutil.copytree(base, adapter, dirs_exist_ok=True)
    drop_a_weight(adapter / "model.safetensors")


def half_a_token(adapter, base):
    network = transformers.AutoModelForCausalLM.from_pretrained(str(base))
    network.resize_token_embeddings(49153)
    save_adapter(adapter, network, target_modules=["embed_tokens"])


def soft_prompt(adapter, base):
    network = transformers.AutoModelForCausalLM.from_pretrained(str(base))
    config = peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)
    peft.get_peft_model(network, config).save_pretrained(adapter)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda _, base: shutil.rmtree(base), "needs the base model.*neither a folder"),
        (changed(base_model_name_or_path=None), "needs the base model.*names none"),
        (lambda _, base: save_adapter(base, base), "holds an adapter too"),
        (lambda _, base: save_tiny_model(base, num_hidden_layers=1), "differ in 14 weights"),
        (lambda _, base: save_tiny_model(base, hidden_size=16), "Could not load the model"),
        (lambda at, _: drop_a_weight(at / "adapter_model.safetensors"), "differ in 1 weights"),
        (beside_torn_weights, "lack 1 weights"),
        (half_a_token, "lacks their weights in lm_head"),
        (pickled, "has no adapter_model.safetensors"),
        (soft_prompt, "acts on the prompt"),
        (changed(megatron_config={"a": 1}, megatron_core="own"), "never runs"),
        (lambda at, _: (at / "adapter_config.json").write_text("{"), "adapter_config.json"),
    ],
)
def test_an_adapter_that_cannot_be_applied_whole_is_refused(base, adapter, spoil, message):
    spoil(adapter, base)
    with pytest.raises(NextstateError, match=message) as refusal:
        backend(adapter).complete(YES_OR_NO)
    assert "\n" not in str(refusal.value)

"""Putting a PEFT adapter on its base model."""

from pathlib import Path
from typing import Any

import peft
from safetensors import safe_open

from nextstate.models.local.source import ADAPTER_WEIGHTS


def adapted(network: Any, folder: Path) -> Any:
    """The network with the adapter's layers in it. Raises ValueError unless all of them fit."""
    if not (folder / ADAPTER_WEIGHTS).is_file():  # PEFT would turn to a pickle.
        raise ValueError(f"its adapter has no {ADAPTER_WEIGHTS}")
    config: Any = peft.PeftConfig.from_pretrained(str(folder))
    if getattr(config, "megatron_config", None):
        raise ValueError("its adapter names Python code to import, which nextstate never runs")
    if config.is_prompt_learning or getattr(config, "alora_invocation_tokens", None):
        raise ValueError("its adapter acts on the prompt, and only those that change weights work")
    _fit_vocabulary(network, folder / ADAPTER_WEIGHTS)
    config.inference_mode = True
    model = peft.PeftModel(network, config)
    report = model.load_adapter(
        str(folder), "default", torch_device="cpu", strict_adapter_check="ignore"
    )
    if misfits := sorted([*report.missing_keys, *report.unexpected_keys]):
        raise ValueError(
            f"its adapter and its base differ in {len(misfits)} weights, such as {misfits[0]}"
        )
    # Not merged: in 16 bits, adding a small change to a weight would round much of it away.
    return model.get_base_model().eval()


def _fit_vocabulary(network: Any, weights: Path) -> None:
    """Make room for the tokens that were added in training."""
    names = {module: name for name, module in network.named_modules()}
    reads, writes = network.get_input_embeddings(), network.get_output_embeddings()
    rows = _saved_rows(weights, names[reads])
    if rows is None or rows == len(reads.weight):
        return
    if writes.weight is not reads.weight and _saved_rows(weights, names[writes]) != rows:
        raise ValueError(f"its adapter adds tokens, but lacks their weights in {names[writes]}")
    network.resize_token_embeddings(rows, mean_resizing=False)


def _saved_rows(weights: Path, layer: str) -> int | None:
    with safe_open(weights, "pt") as file:
        for key in file.keys():  # noqa: SIM118
            if f".{layer}." in key and key.endswith((f"{layer}.weight", ".base_layer.weight")):
                return int(file.get_slice(key).get_shape()[0])
    return None

"""Loading a model. Code and pickles that come with it are never run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import llguidance.hf
import torch
import transformers
from llguidance import LLTokenizer
from safetensors import safe_open

from nextstate.models.local.chat import Chat
from nextstate.models.local.settings import Settings
from nextstate.models.local.source import (
    ADAPTER_WEIGHTS,
    Checkpoint,
    fetch,
    first_line,
    tokenizer_folder,
)
from nextstate.util.errors import NextstateError
from nextstate.util.files import read_json

_UNSTATED_CONTEXT = 1 << 20
_ALL_TOKENS = {"add_special_tokens": False, "truncation": False, "verbose": False}


@dataclass(frozen=True)
class Loaded:
    """A network with its tokenizer. `context` is the most tokens of prompt and answer together.

    Either may have more tokens than the other. The network can read the first `embeddings`, and
    the first `choices` can be written.
    """

    network: Any
    chat: Chat
    vocabulary: LLTokenizer
    embeddings: int
    choices: int
    context: int

    def encode_chats(self, texts: list[str]) -> list[list[int]]:
        """For each text, the tokens of a chat of that message, up to where the reply starts."""
        tokenizer, chats = self.chat.tokenizer, [self.chat.prompt(text) for text in texts]
        controls = [t.content for t in tokenizer.added_tokens_decoder.values() if t.special]
        encoded: list[list[int]] = tokenizer(chats, **_ALL_TOKENS)["input_ids"]  # On all cores.
        for text, chat, tokens in zip(texts, chats, encoded, strict=True):
            if any(control in text for control in controls):
                # A game's text that spells a control token, such as a turn's end, must stay text.
                before, message, after = chat.partition(text.strip())
                plain = encode(tokenizer, message, split_special_tokens=True)
                tokens[:] = encode(tokenizer, before) + plain + encode(tokenizer, after)
            if (last := max(tokens, default=0)) >= self.embeddings:
                raise NextstateError(
                    f"A prompt holds the token {tokenizer.decode([last])!r}, which the model's "
                    "tokenizer has and its weights lack."
                )
        return encoded


def encode(tokenizer: Any, text: str, **options: bool) -> list[int]:
    """All of a text's tokens, and no others."""
    return list(tokenizer.encode(text, **_ALL_TOKENS, **options))


def load_tokenizer(source: Checkpoint) -> Any:
    """A model's tokenizer, with its chat template if it has one."""
    with _loading(source):
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            tokenizer_folder(source),
            config=_config(source.base) if source.base else None,
            trust_remote_code=False,
            mistral_format=False,  # Mistral's own tokenizer has no template.
        )
        folder = fetch(source, weights=False)
        # An adapter may bring a template alone, and a model for images may keep it with its
        # processor's files. The tokenizer reads neither.
        if source.base and (own := folder / "chat_template.jinja").is_file():
            tokenizer.chat_template = own.read_text("utf-8")
        for path in (folder, fetch(source.base or source, weights=False)):
            if not tokenizer.chat_template and (path := path / "chat_template.json").is_file():
                tokenizer.chat_template = read_json(path, dict[str, str])["chat_template"]
        return tokenizer


def load_chat(source: Checkpoint) -> Chat:
    """The tokenizer and the template of a model that can chat."""
    tokenizer = load_tokenizer(source)
    if not tokenizer.chat_template:
        raise NextstateError(
            f"The model {source.name} has no chat template. Use an instruction-tuned model: "
            "their names often end in -Instruct."
        )
    with _loading(source):
        return Chat(tokenizer)


def load(source: Checkpoint, settings: Settings) -> Loaded:
    """A model on its device, ready to decode."""
    device = _device(settings.device)
    if settings.threads:
        torch.set_num_threads(min(settings.threads, os.cpu_count() or 1))
    chat = load_chat(source)
    tokenizer = chat.tokenizer
    with _loading(source):
        network = _network(source.base or source, settings.dtype)
        if source.base:
            network = _adapted(network, fetch(source, weights=True))
        network.to(device)
        stated = network.generation_config.eos_token_id
        ends = [tokenizer.eos_token_id, *(stated if isinstance(stated, list) else [stated])]
        ends = [token for token in dict.fromkeys(ends) if token is not None]
        # Drops the publisher's sampling settings and penalties, which would change greedy answers.
        network.generation_config = type(network.generation_config)(
            eos_token_id=ends, pad_token_id=ends[0]
        )
        config = network.config.get_text_config()
        logits, tokens = config.vocab_size, max(tokenizer.get_vocab().values()) + 1
        vocabulary = llguidance.hf.from_tokenizer(tokenizer, max(logits, tokens), ends)
        context = getattr(config, "max_position_embeddings", None) or _UNSTATED_CONTEXT
        embeddings = len(network.get_input_embeddings().weight)
    return Loaded(network, chat, vocabulary, embeddings, min(logits, tokens), context)


def _config(source: Checkpoint) -> Any:
    folder = fetch(source, weights=False)
    return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)


def _network(source: Checkpoint, dtype: str) -> Any:
    """The full weights, without any adapter that lies beside them."""
    config = _config(source)
    models: Any = transformers.AutoModelForCausalLM
    if (
        type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
        and type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        and not config.is_encoder_decoder
    ):
        models = transformers.AutoModelForImageTextToText
    network, report = models.from_pretrained(
        fetch(source, weights=True),
        dtype=getattr(torch, dtype),
        trust_remote_code=False,
        use_kernels=False,  # They are code, which it would download.
        use_safetensors=True,
        output_loading_info=True,
        # Where it finds an adapter, transformers reports on that, and not on the full weights.
        adapter_kwargs={"subfolder": "no adapter"},
    )
    if missing := sorted(report["missing_keys"]):
        # transformers would fill them with random numbers, and the run would score those.
        raise ValueError(f"its files lack {len(missing)} weights, such as {missing[0]}")
    return network


def _device(name: str | None) -> torch.device:
    found = torch.accelerator.current_accelerator(check_available=True)
    device = torch.device(name) if name else found or torch.device("cpu")
    if device.type != "cpu" and not (
        found
        and found.type == device.type
        and (device.index or 0) < torch.accelerator.device_count()
    ):
        raise NextstateError(f"PyTorch finds no device {name} here. Try --device cpu.")
    return device


@contextmanager
def _loading(source: Checkpoint) -> Iterator[None]:
    logging: Any = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()  # They would tear through the run's own.
    try:
        yield
    except NextstateError:
        raise
    except Exception as error:
        # Whatever is wrong with a model's files surfaces as some library's own exception.
        cause = first_line(error)
        if "trust_remote_code" in str(error):
            cause = "it needs its own Python code, which nextstate never runs"
        raise NextstateError(f"Could not load the model {source.name}: {cause}.") from None
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _adapted(network: Any, folder: Path) -> Any:
    """The network with the adapter's layers in it. Raises ValueError unless all of them fit."""
    import peft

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

"""Running several sequences through a network in one pass, each with its own KV cache.

The sequences are laid end to end, with no padding. Only attention has to tell them apart, so it is
the one part of the network that is replaced.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

ARCHITECTURES = ("granite", "llama", "mistral", "olmo2", "phi3", "qwen2", "qwen3", "smollm3")
"""Those whose only state is the keys and values of ordinary causal attention."""

_SPARE_TOKENS = 1024


class KVCache:
    """The keys and values of the tokens read so far, in buffers that are written in place."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self._layers: dict[int, torch.Tensor] = {}  # (keys or values, head, token, feature)

    def shared(self, tokens: Sequence[int]) -> int:
        """How many of these tokens, from the first, are already read."""
        pairs = enumerate(zip(self.tokens, tokens, strict=False))
        differences = (at for at, (mine, theirs) in pairs if mine != theirs)
        return next(differences, min(len(self.tokens), len(tokens)))

    def keep(self, count: int) -> None:
        """Forget all but the first tokens."""
        del self.tokens[count:]

    @torch.inference_mode()
    def copy_from(self, other: "KVCache", count: int) -> None:
        """Hold the first `count` tokens of another cache, or of this one, and nothing else."""
        self.keep(min(count, self.shared(other.tokens)))
        start = len(self.tokens)
        if start < count:
            for layer, stored in other._layers.items():
                self.write(layer, stored[:, :, start:count])
            self.tokens += other.tokens[start:count]

    def write(self, layer: int, new: torch.Tensor) -> torch.Tensor:
        """Store keys and values after those of `tokens`, and return all of the layer's."""
        start = len(self.tokens)
        end = start + new.shape[2]
        stored = self._layers.get(layer)
        if stored is None or stored.shape[2] < end:
            grown = new.new_empty(2, new.shape[1], end + _SPARE_TOKENS, new.shape[3])
            if stored is not None:
                grown[:, :, :start] = stored[:, :, :start]
            stored = self._layers[layer] = grown
        stored[:, :, start:end] = new
        return stored[:, :, :end]


class Segment(NamedTuple):
    """Tokens to append to a cache, and the places among them whose next token is wanted."""

    cache: KVCache
    tokens: list[int]
    wanted: list[int]


def supports(config: Any) -> bool:
    """Whether `read` computes what a network of this configuration would."""
    rope = getattr(config, "rope_parameters", None) or {}
    return (
        config.model_type in ARCHITECTURES
        and not getattr(config, "sliding_window", None)
        # These two rescale every position as the sequence grows, which spoils a stored prefix.
        and rope.get("rope_type") not in ("dynamic", "longrope")
    )


def prepare(network: Any) -> None:
    """Make a network ready for `read`, and for nothing else."""
    layers = network.model.layers
    if isinstance(layers[-1].mlp, _WhereWanted):
        return
    AttentionInterface.register("nextstate", _attend)
    network.set_attn_implementation("nextstate")
    layers[-1].mlp = _WhereWanted(layers[-1].mlp)
    if network.device.type == "cpu":
        for module in layers.modules():
            if isinstance(module, torch.nn.Linear):
                # The same matrix stored column by column, which the CPU multiplies sooner.
                module.weight.data = module.weight.data.t().contiguous().t()


class _WhereWanted(torch.nn.Module):
    """The last layer's output feeds only the logits, so most tokens of a prompt need none."""

    def __init__(self, inner: torch.nn.Module) -> None:
        super().__init__()
        self.inner = inner
        self.places: list[int] = []

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        output = torch.zeros_like(hidden)
        output[:, self.places] = self.inner(hidden[:, self.places])
        return output


@torch.inference_mode()
def read(network: Any, segments: Sequence[Segment]) -> list[NDArray[np.float32]]:
    """Append each segment to its cache, in one pass. Returns each one's logits where wanted."""
    tokens: list[int] = []
    positions: list[int] = []
    wanted: list[int] = []
    spans = []
    config, device = network.config, network.device
    group = config.num_attention_heads // config.num_key_value_heads
    for segment in segments:
        start, count = len(segment.cache.tokens), len(segment.tokens)
        future = torch.full((count, start + count), -torch.inf, dtype=network.dtype, device=device)
        mask = future.triu_(start + 1).repeat(group, 1)
        spans.append((segment, slice(len(tokens), len(tokens) + count), mask))
        wanted += [len(tokens) + at for at in segment.wanted]
        positions += range(start, start + count)
        tokens += segment.tokens
    network.model.layers[-1].mlp.places = wanted
    logits = network(
        input_ids=torch.tensor([tokens], device=device),
        position_ids=torch.tensor([positions], device=device),
        logits_to_keep=torch.tensor(wanted, dtype=torch.long, device=device),
        use_cache=False,
        spans=spans,
    ).logits[0]
    for segment in segments:
        segment.cache.tokens += segment.tokens
    counts = [len(segment.wanted) for segment in segments]
    return [part.numpy() for part in logits.float().cpu().split(counts)]


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    scaling: float,
    spans: list[tuple[Segment, slice, torch.Tensor]],
    **_: object,
) -> tuple[torch.Tensor, None]:
    _batch, heads, length, width = query.shape
    new = torch.cat([key, value])
    output = query.new_zeros(1, length, heads, width)
    last = module.layer_idx == module.config.num_hidden_layers - 1
    for segment, span, mask in spans:
        stored = segment.cache.write(module.layer_idx, new[:, :, span])
        if last and not segment.wanted:
            continue
        keys, values = stored[:1], stored[1:]
        # Heads that share their keys are stacked as one longer query, so keys are read only once.
        stacked = query[:, :, span].reshape(1, keys.shape[1], -1, width)
        mixed = scaled_dot_product_attention(stacked, keys, values, mask, scale=scaling)
        output[0, span] = mixed.reshape(heads, -1, width).transpose(0, 1)
    return output, None

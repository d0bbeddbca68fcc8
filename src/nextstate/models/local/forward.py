"""Running several sequences through a network in one pass.

Their new tokens are laid end to end, with no padding. Only attention has to tell them apart, so it
is the one part of the network that is replaced. It cuts the tokens into tiles. A tile reads each
key that any of its tokens sees once, so rows that begin alike share that work, and a mask hides
from each token the keys of other rows.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from nextstate.models.local.kv_cache import KVCache, Sequence

ARCHITECTURES = ("granite", "llama", "mistral", "olmo2", "phi3", "qwen2", "qwen3", "smollm3")
"""Those whose only state is the keys and values of ordinary causal attention."""

_ALIGNMENT = 16  # A GPU's kernel copies a mask of any other width, in every layer.
KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
"""Those for attention. Not cuDNN's, which compiles again for each new length."""


class Segment(NamedTuple):
    """The last tokens of a sequence, and the places among them whose next token is wanted."""

    sequence: Sequence
    tokens: list[int]
    wanted: list[int]


class Tiling(NamedTuple):
    """A tile has up to `tokens`. Tiles share a call of attention, up to `most_keys` in all."""

    tokens: int
    most_keys: int


class _Tiles(NamedTuple):
    """Tiles with about as many keys each, which one call of attention computes."""

    queries: torch.Tensor  # (tile, token): its place in the pass
    slots: torch.Tensor  # (tile, key)
    mask: torch.Tensor  # (tile, 1, token and head of a group, key)


def supports(config: Any) -> bool:
    """Whether `read` computes what a network of this configuration would."""
    rope = getattr(config, "rope_parameters", None) or {}
    return (
        config.model_type in ARCHITECTURES
        and not getattr(config, "sliding_window", None)
        # These two rescale every position as the sequence grows, which spoils a stored prefix.
        and rope.get("rope_type") not in ("dynamic", "longrope")
    )


def group_size(network: Any) -> int:
    """How many heads share their keys."""
    return int(network.config.num_attention_heads // network.config.num_key_value_heads)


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
        self.places = torch.empty(0)

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        output = torch.zeros_like(hidden)
        output[:, self.places] = self.inner(hidden[:, self.places])
        return output


@torch.inference_mode()
def read(network: Any, cache: KVCache, segments: list[Segment], tiling: Tiling) -> torch.Tensor:
    """Fill the slots of the segments' tokens, in one pass. Returns all logits that are wanted."""
    tokens: list[int] = []
    positions: list[int] = []
    starts: list[int] = []  # For each token, where its sequence starts in `slots`.
    wanted: list[int] = []
    start = 0
    for segment in segments:
        end, count = len(segment.sequence), len(segment.tokens)
        wanted += [len(tokens) + at for at in segment.wanted]
        tokens += segment.tokens
        positions += range(end - count, end)
        starts += [start] * count
        start += end
    device = network.device
    slots = torch.from_numpy(np.concatenate([each.sequence.slots for each in segments])).to(device)
    ids, position, first = torch.from_numpy(np.array([tokens, positions, starts])).to(device)
    # Each token sees its sequence up to itself. Its own slot is repeated to fill the row.
    steps = torch.arange(max(positions) + 1, device=device)
    seen = slots[first[:, None] + torch.minimum(steps, position[:, None])].long()
    kept = network.model.layers[-1].mlp.places = torch.tensor(wanted, device=device).long()
    with sdpa_kernel(KERNELS):
        output = network(
            input_ids=ids[None],
            position_ids=position[None],
            logits_to_keep=kept,
            use_cache=False,
            kv_cache=cache,
            new_slots=seen[:, -1].contiguous(),
            tiles=list(_tiles(network, seen, tiling)),
        )
    logits: torch.Tensor = output.logits[0]
    return logits


def _tiles(network: Any, seen: torch.Tensor, tiling: Tiling) -> Iterator[_Tiles]:
    """Cut a pass into tiles, given the slots that each of its tokens sees."""
    count = math.ceil(len(seen) / tiling.tokens)
    size = math.ceil(len(seen) / count)
    queries = torch.arange(count * size, device=seen.device).clamp(max=len(seen) - 1)
    seen, queries = seen[queries].view(count, -1), queries.view(count, size)
    is_key = seen.new_zeros(count, int(seen.max()) + 1).scatter_(1, seen, 1)
    keys_up_to = is_key.cumsum(1)
    columns = keys_up_to.gather(1, seen) - 1
    widths = [_ALIGNMENT * math.ceil(keys / _ALIGNMENT) for keys in keys_up_to[:, -1].tolist()]
    for batch in _of_like_width(widths, tiling.most_keys):
        width, chosen = widths[batch[0]], torch.tensor(batch, device=seen.device)
        own_slots, own_columns = seen[chosen], columns[chosen]
        # The padding repeats a real key: an unwritten slot may hold NaN, which no mask hides.
        slots = own_slots[:, :1].repeat(1, width).scatter_(1, own_columns, own_slots)
        mask = seen.new_full((len(batch), size, width), -torch.inf, dtype=network.dtype)
        mask.scatter_(2, own_columns.view(len(batch), size, -1), 0)
        yield _Tiles(queries[chosen], slots, mask.repeat(1, group_size(network), 1)[:, None])


def _of_like_width(widths: list[int], most_keys: int) -> Iterator[list[int]]:
    """Batches of tiles, each with its widest first."""
    batch: list[int] = []
    for tile in sorted(range(len(widths)), key=widths.__getitem__, reverse=True):
        if batch:
            widest = widths[batch[0]]
            if 2 * widths[tile] < widest or (len(batch) + 1) * widest > most_keys:
                yield batch
                batch = []
        batch.append(tile)
    yield batch


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    scaling: float,
    kv_cache: KVCache,
    new_slots: torch.Tensor,
    tiles: list[_Tiles],
    **_: object,
) -> tuple[torch.Tensor, None]:
    stored = kv_cache.write(
        module.layer_idx, new_slots, torch.cat([key, value]).permute(2, 0, 1, 3)
    )
    by_token = query[0].transpose(0, 1)
    _length, heads, width = by_token.shape
    output = by_token.new_empty(by_token.shape)
    for queries, slots, mask in tiles:
        gathered = stored.index_select(0, slots.flatten()).view(*slots.shape, 2, -1, width)
        keys, values = gathered.permute(2, 0, 3, 1, 4)
        # Heads that share their keys are stacked as one longer query, so keys are read only once.
        stacked = by_token[queries].transpose(1, 2).reshape(*keys.shape[:2], -1, width)
        mixed = scaled_dot_product_attention(stacked, keys, values, mask, scale=scaling)
        output[queries] = mixed.reshape(len(queries), heads, -1, width).transpose(1, 2)
    return output[None], None

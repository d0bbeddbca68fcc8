"""A model loaded in this process, with the fastest decoder that suits it."""

from collections.abc import Iterable, Iterator

import torch
from torch.nn.attention import sdpa_kernel
from transformers import LogitsProcessorList, StoppingCriteriaList

from nextstate.models.base import Prompt, Reply
from nextstate.models.local.backend import chunks
from nextstate.models.local.fast_decoding import Decoder, limits_for
from nextstate.models.local.forward import KERNELS, supports
from nextstate.models.local.generation import Choice, Generation, choose, generations
from nextstate.models.local.loading import Loaded, load
from nextstate.models.local.settings import Settings
from nextstate.models.local.source import Checkpoint
from nextstate.util.errors import NextstateError
from nextstate.util.generic import K
from nextstate.util.parallel import check_stop

_ENCODED_AT_ONCE = 64


class Runner:
    """Answers prompts, for one thread at a time. `plain` turns all tuning off."""

    def __init__(self, source: Checkpoint, settings: Settings, *, plain: bool = False) -> None:
        self._settings = settings
        self._model = load(source, settings)
        self._decoder = None
        network = self._model.network
        if not plain and supports(network.config):
            self._decoder = Decoder(network, limits_for(network, settings.rows_at_once))

    def answer(self, prompts: Iterable[tuple[K, Prompt]]) -> Iterator[tuple[K, Reply]]:
        """Replies in the order in which they end."""
        answers = self._started(prompts)
        try:
            for key, answer in self._decoder.decode(answers) if self._decoder else answers:
                if answer.ending is None:
                    decode_plainly(self._model, answer)
                yield key, answer.reply()
        except torch.OutOfMemoryError:
            raise NextstateError(
                "The device has too little memory for one row. Try a smaller model, "
                "--param dtype=bfloat16 or --device cpu. The answers so far are kept."
            ) from None

    def _started(self, prompts: Iterable[tuple[K, Prompt]]) -> Iterator[tuple[K, Generation]]:
        for chunk in chunks(prompts, _ENCODED_AT_ONCE):
            answers = generations(self._model, self._settings, [prompt for _, prompt in chunk])
            yield from zip((key for key, _ in chunk), answers, strict=True)


@sdpa_kernel(KERNELS)
def decode_plainly(model: Loaded, answer: Generation) -> None:
    """Finish an answer with transformers' own `generate`: slow, but right for any architecture."""

    def constrain(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        check_stop()
        (token,) = choose(scores, [Choice(answer, 0, answer.allowed())])
        answer.add(token)
        only = torch.full_like(scores, -torch.inf)
        only[0, token] = 0
        return only

    def ended(tokens: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
        return torch.tensor([answer.ending is not None], device=tokens.device)

    tokens = torch.tensor([answer.prompt_tokens.tolist()], device=model.network.device)
    model.network.generate(
        tokens,
        attention_mask=torch.ones_like(tokens),
        do_sample=False,
        max_new_tokens=answer.max_tokens,
        logits_processor=LogitsProcessorList([constrain]),
        stopping_criteria=StoppingCriteriaList([ended]),
    )

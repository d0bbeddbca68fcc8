"""A model loaded in this process, with the fastest decoder that suits it."""

from collections.abc import Iterable, Iterator

import torch
from transformers import LogitsProcessorList, StoppingCriteriaList

from nextstate.models.base import Prompt, Reply
from nextstate.models.local.fast_decoding import Decoder
from nextstate.models.local.generation import Generation
from nextstate.models.local.kv_cache import supports
from nextstate.models.local.loading import Loaded, load
from nextstate.models.local.settings import Settings
from nextstate.models.local.source import Checkpoint
from nextstate.util.errors import NextstateError
from nextstate.util.generic import K
from nextstate.util.parallel import check_stop


class Runner:
    """Answers prompts, for one thread at a time. `plain` turns all tuning off."""

    def __init__(self, source: Checkpoint, settings: Settings, *, plain: bool = False) -> None:
        self._settings = settings
        self._model = load(source, settings)
        self._decoder = None
        if not plain and supports(self._model.network.config):
            self._decoder = Decoder(self._model.network, settings.rows_at_once)

    def answer(self, prompts: Iterable[tuple[K, Prompt]]) -> Iterator[tuple[K, Reply]]:
        """Replies in the order in which they end."""
        answers = (
            (key, Generation(self._model, self._settings, prompt)) for key, prompt in prompts
        )
        try:
            for key, answer in self._decoder.decode(answers) if self._decoder else answers:
                if answer.ending is None:
                    decode_plainly(self._model, answer)
                yield key, answer.reply()
        except torch.OutOfMemoryError:
            raise NextstateError(
                "The device ran out of memory. Try --concurrency 1, or --param dtype=bfloat16."
            ) from None


def decode_plainly(model: Loaded, answer: Generation) -> None:
    """Finish an answer with transformers' own `generate`: slow, but right for any architecture."""

    def constrain(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        check_stop()
        token = answer.choose(scores[0].cpu().numpy(), answer.allowed())
        answer.add(token)
        only = torch.full_like(scores, -torch.inf)
        only[0, token] = 0
        return only

    def ended(tokens: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
        return torch.tensor([answer.ending is not None], device=tokens.device)

    tokens = torch.tensor([answer.prompt_tokens], device=model.network.device)
    model.network.generate(
        tokens,
        attention_mask=torch.ones_like(tokens),
        do_sample=False,
        max_new_tokens=answer.max_tokens,
        logits_processor=LogitsProcessorList([constrain]),
        stopping_criteria=StoppingCriteriaList([ended]),
    )

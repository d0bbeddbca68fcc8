"""A model loaded in this process, with the fastest decoder that suits it."""

from collections.abc import Iterable, Iterator

import torch

from nextstate.models.base import Prompt, Reply
from nextstate.models.local.fast_decoding import Decoder
from nextstate.models.local.generation import Generation
from nextstate.models.local.kv_cache import supports
from nextstate.models.local.loading import load
from nextstate.models.local.plain_decoding import decode_plainly
from nextstate.models.local.settings import Settings
from nextstate.models.local.source import Checkpoint
from nextstate.util.errors import NextstateError
from nextstate.util.generic import K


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

"""The `hf:` back end. PyTorch is imported only when a prompt has to be answered."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from nextstate.models.base import Prompt, Reply
from nextstate.models.local.settings import CPU_ROWS, Settings, read_settings
from nextstate.models.options import ModelOptions
from nextstate.util.cluster import Cluster
from nextstate.util.errors import Unanswered, require_extra
from nextstate.util.generic import T
from nextstate.util.terminal import tell

if TYPE_CHECKING:
    from nextstate.models.local.chat import Chat
    from nextstate.models.local.runner import Runner
    from nextstate.models.local.source import Checkpoint


DECODING_VERSION = 1
"""Raise it with any change that can alter a reply, so that cached replies are not reused."""

_LOOKAHEAD = 256
_CPUS_OF_A_WORKER = 4


class LocalBackend:
    """A transformers model, run here or, with `options.ray`, on each worker of a cluster."""

    concurrency = 1

    def __init__(self, name: str, options: ModelOptions) -> None:
        require_extra("hf", "An hf: model", "torch", "transformers", "llguidance")
        self._name = name
        self._settings = read_settings(options)
        self._address = options.ray
        self._samples = options.may_sample
        self._worker: _LazyRunner | None = None
        self._cluster: Cluster[list[Prompt], list[Reply]] | None = None

    @property
    def identity(self) -> dict[str, object]:
        """What decides a reply. Threads, devices and Ray only decide how soon it comes."""
        settings, base = self._settings, self._source.base
        identity: dict[str, object] = {
            "provider": "hf",
            "model": self._name,
            "version": self._source.version,
            "dtype": settings.dtype,
            "temperature": settings.temperature,
            "seed": settings.seed if settings.temperature or self._samples else None,
            "max_tokens": settings.max_tokens,
            "decoding": DECODING_VERSION,
        }
        # Further keys only where they apply: even a null would change every model's cache keys.
        if base:
            identity["base"] = {"model": base.name, "version": base.version}
        return identity | self._chat_identity

    def complete(self, prompt: Prompt) -> Reply:
        ((_, reply),) = self.complete_many([("", prompt)])
        if isinstance(reply, Unanswered):
            raise reply
        return reply

    def complete_many(
        self, prompts: Iterable[tuple[str, Prompt]]
    ) -> Iterator[tuple[str, Reply | Unanswered]]:
        """Answer prompts in the order that lets each reuse the most of the one before."""
        for_reuse = (
            job
            for window in chunks(prompts, _LOOKAHEAD)
            for job in sorted(window, key=lambda job: job[1].parts)
        )
        if self._address is not None:
            return self._on_cluster(self._address, for_reuse)
        self._worker = self._worker or _LazyRunner(self._source, self._settings)
        return self._worker.runner.answer(for_reuse)

    def count_tokens(self, text: str) -> int:
        """How many tokens the text has. It needs the tokenizer, and no weights."""
        from nextstate.models.local.loading import encode

        return len(encode(self._chat.tokenizer, text))

    def close(self) -> None:
        if self._cluster is not None:
            self._cluster.close()
        self._worker = self._cluster = None

    @cached_property
    def _source(self) -> "Checkpoint":
        from nextstate.models.local.source import locate

        source = locate(self._name, self._settings.revision)
        if base := source.base:
            require_extra("hf", "An adapter", "peft")
            under = "the weights beside it" if base.name == source.name else base.name
            tell(f"{source.name} holds a PEFT adapter, which runs on top of {under}.")
        return source

    @cached_property
    def _chat_identity(self) -> dict[str, object]:
        from nextstate.models.local.chat import DAY, is_plain
        from nextstate.models.local.source import fetch, tokenizer_folder

        if all(map(is_plain, {fetch(self._source, weights=False), tokenizer_folder(self._source)})):
            return {}
        identity: dict[str, object] = {}
        if self._chat.has_clock:
            identity["date"] = DAY.date().isoformat()
        if self._chat.needs_parts:
            identity["content"] = "parts"
        if self._chat.thought:
            identity["thought"] = self._chat.thought._asdict()
        return identity

    @cached_property
    def _chat(self) -> "Chat":
        from nextstate.models.local.loading import load_chat

        return load_chat(self._source)

    def _on_cluster(
        self, address: str, prompts: Iterator[tuple[str, Prompt]]
    ) -> Iterator[tuple[str, Reply | Unanswered]]:
        settings = self._settings
        self._cluster = self._cluster or Cluster(
            address,
            _LazyRunner(self._source, settings),
            cpus=settings.threads or _CPUS_OF_A_WORKER,
            gpu=settings.device.startswith(("cuda", "xpu")) if settings.device else None,
        )
        rows = _LOOKAHEAD if (settings.device or "").startswith("cuda") else CPU_ROWS
        batches = (
            ([key for key, _ in batch], [prompt for _, prompt in batch])
            for batch in chunks(prompts, settings.rows_at_once or rows)
        )
        for keys, replies in self._cluster.map_unordered(batches):
            for at, key in enumerate(keys):
                yield key, replies if isinstance(replies, Unanswered) else replies[at]


class _LazyRunner:
    """Light enough to send to a cluster: it loads the model where it is first used."""

    def __init__(self, source: "Checkpoint", settings: Settings) -> None:
        self._source = source
        self._settings = settings

    @cached_property
    def runner(self) -> "Runner":
        from nextstate.models.local.runner import Runner

        return Runner(self._source, self._settings)

    def __call__(self, prompts: list[Prompt]) -> list[Reply]:
        replies = dict(self.runner.answer(enumerate(prompts)))
        return [replies[at] for at in range(len(prompts))]


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    stream = iter(items)
    while chunk := list(islice(stream, size)):
        yield chunk

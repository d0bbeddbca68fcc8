"""What a back end must do. The cache, retries, limits and budget are wrapped around it."""

from collections.abc import Iterable, Iterator
from typing import Protocol, runtime_checkable

from nextstate.models.base import Prompt, Reply
from nextstate.models.ledger import Ledger
from nextstate.models.prices import Price
from nextstate.models.server_notes import NotesFile
from nextstate.util.errors import Unanswered


class Backend(Protocol):
    """One way to reach a model. Making one loads no weights and opens no connection."""

    @property
    def identity(self) -> dict[str, object]:
        """Everything that can change a reply, as JSON values. It is part of each cache key."""

    @property
    def concurrency(self) -> int:
        """How many calls of `complete` may run at once."""

    def complete(self, prompt: Prompt, digest: str) -> Reply:
        """Answer one prompt. Every reply is final and is cached; a failure is raised.

        `digest` names the request in the ledger. The errors are those of `Model.complete`.
        """

    def count_tokens(self, text: str) -> int:
        """About how many tokens the text has, for estimates."""

    def close(self) -> None:
        """Release what was loaded."""


@runtime_checkable
class BulkBackend(Protocol):
    """A back end that does better when it sees many prompts at once."""

    def complete_many(
        self, prompts: Iterable[tuple[str, Prompt]]
    ) -> Iterator[tuple[str, Reply | Unanswered]]:
        """Yield one result for each key, in any order, as soon as it is known.

        The prompts are distinct and uncached, and those with a shared prefix are neighbours. Read
        them only as far ahead as needed. One run may call this many times.
        """


@runtime_checkable
class PaidBackend(Protocol):
    """A back end that spends money, and so needs the run's ledger."""

    def price(self) -> Price | None:
        """What tokens cost here, if that is known."""

    def shortest_cached_prefix(self) -> int | None:
        """The tokens from which a shared prefix is known to be cheaper here, if it ever is."""

    def is_snapshot(self, model: str) -> bool:
        """Whether this name, given in a reply, always stands for the same weights here."""

    def lost_settings(self, rejected: dict[str, str]) -> list[str]:
        """The user's settings that replies lack, if they were made without these parameters."""

    def attach(self, ledger: Ledger, notes: NotesFile) -> None:
        """Called before the first request. Replies are recorded by the caller."""

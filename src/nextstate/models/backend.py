"""What a back end must do. The cache, retries, limits and budget are wrapped around it."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol, runtime_checkable

from nextstate.errors import Unanswered
from nextstate.models.base import Prompt, Reply


class Backend(Protocol):
    """One way to reach a model. Making one loads no weights and opens no connection."""

    @property
    def identity(self) -> dict[str, Any]:
        """Everything that can change a reply, as JSON values. It is part of each cache key."""

    @property
    def concurrency(self) -> int:
        """How many calls of `complete` may run at once."""

    def complete(self, prompt: Prompt) -> Reply:
        """Answer one prompt. Every reply is final and is cached; a failure is raised.

        The errors are those of `Model.complete`.
        """

    def count_tokens(self, text: str) -> int:
        """About how many tokens the text has, for estimates."""

    def close(self) -> None:
        """Release what was loaded."""


@runtime_checkable
class AnswersMany(Protocol):
    """A back end that does better when it sees many prompts at once."""

    def complete_many(
        self, prompts: Iterable[tuple[str, Prompt]]
    ) -> Iterator[tuple[str, Reply | Unanswered]]:
        """Yield one result for each key, in any order, as soon as it is known.

        The prompts are distinct and uncached, and those with a shared prefix are neighbours. Read
        them only as far ahead as needed. One run may call this many times.
        """

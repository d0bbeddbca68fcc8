"""What the summaries of all kinds of run say alike."""

from collections.abc import Iterator
from typing import Self

from msgspec import structs

from nextstate.models.base import Usage
from nextstate.util.display.result import Result


class RunSummary(Result, frozen=True):
    """A result that names its run's `folder`."""

    def without_folder(self) -> Self:
        """For a run that was not kept."""
        return structs.replace(self, folder=None)


def left_to_resume(stopped: str | None, what: str, count: int) -> str | None:
    """For `Result.unfinished`. A run that is only read does not know why it `stopped`."""
    words = f"{stopped or ''} {what}: {count:,}. The same command resumes."
    return words.lstrip() if count else None


def last_lines(usage: Usage, folder: str | None) -> Iterator[str]:
    if usage.input_tokens:
        yield usage.in_words()
    if folder:
        yield f"Run folder: {folder}"

"""Closing the environments that a piece of work has opened, wherever it opened them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

OPENED: ContextVar[ExitStack | None] = ContextVar("opened", default=None)
"""What the innermost `closing_environments` block will close."""


@contextmanager
def closing_environments() -> Iterator[ExitStack]:
    """At the end of the block, close what was opened in it. `pop_all` keeps those open."""
    with ExitStack() as opened:
        token = OPENED.set(opened)
        try:
            yield opened
        finally:
            OPENED.reset(token)

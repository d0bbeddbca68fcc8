"""Closing the environments that a piece of work has opened, wherever it opened them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

Closers = dict[int, Callable[[], None]]
"""By the `id` of each environment, since a factory may return the same one twice."""

OPENED: ContextVar[Closers | None] = ContextVar("opened", default=None)
"""What the innermost `closing_environments` block will close."""


@contextmanager
def closing_environments() -> Iterator[Closers]:
    """At the end of the block, close what was opened in it. `clear` keeps those open."""
    opened: Closers = {}
    token = OPENED.set(opened)
    try:
        yield opened
    finally:
        OPENED.reset(token)
        with ExitStack() as stack:
            for close in opened.values():
                stack.callback(close)

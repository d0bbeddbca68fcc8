"""Closing the environments that a piece of work has opened, wherever it opened them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

from nextstate.core.environment import Environment
from nextstate.util.errors import NextstateError, failure_in

_opened: ContextVar[list[Environment] | None] = ContextVar("opened", default=None)


@contextmanager
def closing_environments() -> Iterator[list[Environment]]:
    """At the end of the block, close what was opened in it. Empty the list to keep those open."""
    opened: list[Environment] = []
    token = _opened.set(opened)
    try:
        yield opened
    finally:
        _opened.reset(token)
        with ExitStack() as stack:  # It goes on to the next one if one fails.
            for environment in opened:
                stack.callback(close, environment)


def close_later(environment: Environment) -> None:
    """Have the innermost `closing_environments` block close an environment, once."""
    opened = _opened.get()
    if opened is not None and not any(other is environment for other in opened):
        opened.append(environment)


def close(environment: Environment) -> None:
    """Call a user's `close`, and report a failure as one of their code."""
    try:
        environment.close()
    except Exception as error:
        name = environment.name or type(environment).__name__.lower()
        raise NextstateError(failure_in(f"{name} failed in close", error)) from error

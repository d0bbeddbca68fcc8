"""The loop of every kind of run: results go into a journal until they end or are stopped."""

from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from nextstate.errors import NextstateError, Stopped, Unanswered
from nextstate.parallel import graceful_interrupt, stopping
from nextstate.runs.journal import Journal

K = TypeVar("K")
R = TypeVar("R")


def record_results(
    path: Path,
    results: Iterable[tuple[K, R | Unanswered]],
    keep: Callable[[Journal, K, R], None],
    advance: Callable[[int], None],
) -> str | None:
    """Hand each result to `keep` as it arrives. Returns why some are missing, if any are.

    `results` must be lazy, so that Ctrl-C meets its work here and lets what is in flight finish.
    """
    reason, results = None, iter(results)
    try:
        with Journal(path) as journal, graceful_interrupt():
            for key, result in results:
                if isinstance(result, Unanswered):
                    reason = str(result)
                else:
                    try:
                        keep(journal, key, result)
                    except NextstateError:  # What is in flight is paid for: let the ledger get it.
                        stopping.set()
                        with suppress(NextstateError):
                            deque(results, 0)
                        raise
                advance(1)
    except Stopped as error:
        return str(error)
    except KeyboardInterrupt:
        return "Interrupted."
    return reason

"""The errors that reach users as one message and an exit status, never as a traceback."""

import traceback
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from importlib.util import find_spec

from nextstate.util.generic import T


class NextstateError(Exception):
    """Bad input or usage. The message says what is wrong, where, and what to do."""

    exit_status = 2


class Stopped(NextstateError):
    """The work stopped early (quota, cost cap, Ctrl-C, full disk); the same command resumes it."""

    exit_status = 3


class Unanswered(Stopped):
    """One request got no answer. A run counts it as failed, goes on, and asks again on resume."""


class CapReached(Stopped):
    """The next request could cost more than `--max-cost` leaves."""


class UserCodeError(NextstateError):
    """A user's simulator raised an exception, or returned what is no prediction."""


class WorldError(NextstateError):
    """A world's own code failed, as it may on a state that a simulator made up."""


class Unreadable(NextstateError):
    """An answer holds no prediction in the form that was asked for."""


class Crashed(Unreadable):
    """A program raised an exception, passed a limit, or returned what is no prediction."""


class Refused(NextstateError):
    """An HTTP request that is not served. Its message is for the client."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def unknown(what: str, name: str, known: Iterable[str]) -> NextstateError:
    """The error for a name that is not among the known ones."""
    choices = list(known)
    close = get_close_matches(name, choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return NextstateError(f"Unknown {what} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def failure_in(what: str, error: BaseException) -> str:
    """The message for an exception from a user's own code, with its file and line."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [
        f for f in frames if f.filename != frames[0].filename and "importlib" not in f.filename
    ]
    place = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
    return f"{what}: {type(error).__name__}: {error}{place}"


def call_or_refuse(problem: str, function: Callable[..., T], *arguments: object) -> T:
    """Call code that is not ours, and report its failure as bad input."""
    try:
        return function(*arguments)
    except Exception as error:
        raise NextstateError(failure_in(problem, error)) from error


def check_format(place: object, found: int, ours: int) -> None:
    """Refuse what a later release stored."""
    if found > ours:
        raise NextstateError(f"{place} has format {found}, which needs a newer nextstate.")


def require_extra(extra: str, feature: str, *modules: str) -> None:
    """Refuse, with the install command, if a module of an optional extra is missing."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise NextstateError(
            f"{feature} needs {' and '.join(missing)}, from the extra {extra}. "
            f"Run: pip install {' '.join(_packages_of(extra))}"
        )


def _packages_of(extra: str) -> list[str]:
    """An extra's requirements, quoted for a shell.

    ".[extra]" would need a clone, and "nextstate[extra]" may find a stranger's package.
    """
    from importlib import metadata  # Slow to import, and every process imports this module.

    lines = [line.partition("; ") for line in metadata.requires("nextstate") or ()]
    return [f'"{package}"' for package, _, marker in lines if marker == f"extra == '{extra}'"]

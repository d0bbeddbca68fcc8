"""The entry point: finds the command, and turns errors into a message and an exit status."""

import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module, metadata
from typing import Annotated

import typer

from nextstate.errors import NextstateError, Stopped
from nextstate.terminal import tell

COMMANDS = (
    "run", "score", "study", "report", "compare", "rollout", "plan", "learn",
    "data", "rules", "human", "games", "play",
)  # fmt: skip
"""Each is a module of this package, with a function `command` or a Typer group `app`."""
_TYPER_INTERRUPTED = 130


def _version(asked: bool) -> None:
    if asked:
        print(f"nextstate {metadata.version('nextstate')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Can this model be trusted to simulate a world?

    Example: nextstate run hf:HuggingFaceTB/SmolLM2-360M-Instruct --limit 4
    """


def build(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    """The application, with some or all of its commands."""
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        module = import_module(f"nextstate.cli.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name, no_args_is_help=True)
        else:
            app.command(name)(module.command)
    return app


@contextmanager
def _interruptible() -> Iterator[None]:
    """Let SIGTERM unwind as Ctrl-C does, which removes partial files, and end both as `Stopped`."""
    ours = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGTERM, signal.default_int_handler) if ours else None
    try:
        yield
    except (KeyboardInterrupt, SystemExit) as ending:
        if isinstance(ending, SystemExit) and ending.code != _TYPER_INTERRUPTED:
            raise
        raise Stopped("Interrupted.") from None
    finally:
        if before is not None:
            signal.signal(signal.SIGTERM, before)


def main(arguments: list[str] | None = None) -> None:
    """Run the command line. Always ends by raising `SystemExit`."""
    arguments = sys.argv[1:] if arguments is None else arguments
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    named = tuple(name for name in arguments[:1] if name in COMMANDS)
    try:
        with _interruptible():
            build(named or COMMANDS)(arguments, prog_name="nextstate")
    except NextstateError as error:
        tell(f"{'Stopped' if isinstance(error, Stopped) else 'Error'}: {error}")
        sys.exit(error.exit_status)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(0)
    except OSError as error:
        tell(f"Error: {error}")
        sys.exit(NextstateError.exit_status)

"""The entry point: finds the command, and turns errors into a message and an exit status."""

import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from typing import Annotated

import typer

from nextstate.cli.commands import COMMANDS, GROUPS
from nextstate.util.errors import NextstateError, Stopped
from nextstate.util.parallel import stopping
from nextstate.util.terminal import tell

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
    """Learn a simulator of tools or of a world, find where it lies, and let agents act in it.

    Example: nextstate run hf:HuggingFaceTB/SmolLM2-360M-Instruct --limit 4
    """


def build(only: str | None = None) -> typer.Typer:
    """The application, with one command or group of them, or with all."""
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    groups = {"": app}
    for path, command in COMMANDS.items():
        group, _, name = path.rpartition(" ")
        if only in (None, group or name):
            if group not in groups:
                text = f"{GROUPS[group]}\n\nExample: nextstate {command.example}"
                groups[group] = typer.Typer(help=text, no_args_is_help=True)
                app.add_typer(groups[group], name=group)
            groups[group].command(name)(command.callback())
    return app


class _Interrupt(KeyboardInterrupt):
    """Once a plain one has left an `exec`, `python -m` dies by SIGINT, even if it was caught."""


def _interrupt(*_: object) -> None:
    stopping.set()  # The exception is lost if it lands in a finalizer, or in some imports.
    raise _Interrupt


@contextmanager
def _interruptible() -> Iterator[None]:
    """Let a signal unwind as Ctrl-C does, which removes partial files, and end as `Stopped`."""
    ours = threading.current_thread() is threading.main_thread()
    endings = [n for n in signal.Signals if ours and n.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    usual = signal.SIG_DFL, signal.default_int_handler  # Not under nohup.
    before = {n: signal.signal(n, _interrupt) for n in endings if signal.getsignal(n) in usual}
    try:
        yield
    except (KeyboardInterrupt, SystemExit) as ending:
        if isinstance(ending, SystemExit) and ending.code != _TYPER_INTERRUPTED:
            raise
        raise Stopped("Interrupted.") from None
    finally:
        stopping.clear()
        for number, handler in before.items():
            signal.signal(number, handler)


def main(arguments: list[str] | None = None) -> None:
    """Run the command line. Always ends by raising `SystemExit`."""
    arguments = sys.argv[1:] if arguments is None else arguments
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    named = next((word for word in arguments[:1] if word in (*COMMANDS, *GROUPS)), None)
    try:
        with _interruptible():
            build(named)(arguments, prog_name="nextstate")
    except NextstateError as error:
        tell(f"{'Stopped' if isinstance(error, Stopped) else 'Error'}: {error}")
        sys.exit(error.exit_status)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(0)
    except OSError as error:
        tell(f"Error: {error}")
        sys.exit(NextstateError.exit_status)

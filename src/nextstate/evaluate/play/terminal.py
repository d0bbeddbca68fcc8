"""Reading a player's lines, from a prompt with completion or from a pipe."""

import io
import sys
from collections.abc import Iterable, Iterator
from itertools import islice

from nextstate.evaluate.play.session import META_COMMANDS, Session
from nextstate.util.errors import NextstateError
from nextstate.util.terminal import harmless

MAX_LINE = 1000
_MAX_COMPLETIONS = 200


def completions(typed: str, commands: Iterable[str]) -> list[str]:
    """The commands whose words begin with the typed words, in order: `pu po st` finds a put."""
    wanted = typed.lower().split()

    def fits(command: str) -> bool:
        words = command.lower().split()
        rest = iter(words)
        return command.lower().lstrip().startswith(wanted[0]) and all(
            any(word.startswith(start) for word in rest) for start in wanted
        )

    return list(islice(filter(fits, commands) if wanted else commands, _MAX_COMPLETIONS))


def run_session(session: Session) -> None:
    """Read commands until the input ends."""
    interactive = sys.stdin.isatty() and sys.stdout.isatty()
    print(harmless(session.opening()))
    if interactive:
        print("\nTab completes a command. /help lists the rest.")
    for line in _prompted(session) if interactive else _piped():
        if command := session.tidied(line):
            if not interactive:
                print(harmless(f"\n> {command}"))
            reply = session.reply(command)
            if reply is None:
                return
            print(harmless(reply), flush=True)


def _piped() -> Iterator[str]:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace", newline=None)
    sys.stdout.flush()
    for number, line in enumerate(iter(lambda: sys.stdin.readline(MAX_LINE + 2), ""), 1):
        if len(line.rstrip("\n")) > MAX_LINE:
            raise NextstateError(f"Line {number} of the input has over {MAX_LINE:,} characters.")
        if "\0" in line:
            raise NextstateError(f"Line {number} of the input is not UTF-8 text. Is it UTF-16?")
        yield line


def _prompted(session: Session) -> Iterator[str]:
    from prompt_toolkit import PromptSession
    from prompt_toolkit.completion import CompleteEvent, Completer, Completion
    from prompt_toolkit.document import Document

    class Commands(Completer):
        def get_completions(self, document: Document, _: CompleteEvent) -> Iterator[Completion]:
            typed = document.text_before_cursor
            for command in completions(typed, [*session.offered(), *META_COMMANDS]):
                yield Completion(command, -len(typed))

    def status() -> str:
        world = session.world
        score = world.format.progress(session.state).score
        return f"{world.name}   step {len(session.path) - 1}   {world.score_name} {score:g}"

    prompt: PromptSession[str] = PromptSession("\n> ", completer=Commands(), bottom_toolbar=status)
    while True:
        try:
            yield prompt.prompt()
        except (EOFError, KeyboardInterrupt):
            return

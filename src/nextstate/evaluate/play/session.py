"""A world at the terminal: the session, its prompt and its completion."""

import io
import re
import sys
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from itertools import islice

from nextstate.core.step import Step
from nextstate.core.tasks import TaskName
from nextstate.envs.world import World
from nextstate.util.errors import NextstateError, WorldError
from nextstate.util.files import to_json
from nextstate.util.terminal import harmless

MAX_LINE = 1000
_MAX_COMPLETIONS = 200
_ID = re.compile(r" \(ID: \d+\)")
_META = {
    "/help": "this text",
    "/commands": "every command on offer",
    "/rules": "the rules",
    "/state": "the state, as a simulator sees them",
    "/undo": "take back one step",
    "/restart": "back to the start",
    "/quit": "leave (or Ctrl-D)",
}


class Session:
    """One person's game."""

    def __init__(self, world: World, variant: int, *, show_changes: bool = True) -> None:
        self.world, self.shape = world, world.format
        self._variant, self.path = variant, [world.start(variant)]
        self._show_changes = show_changes
        self._offered: tuple[Step, list[str]] | None = None

    @property
    def state(self) -> Step:
        """Where play is."""
        return self.path[-1]

    def offered(self) -> list[str]:
        """The commands on offer, worked out once for all the keystrokes of a line."""
        if self._offered is None or self._offered[0] is not self.path[-1]:
            self._offered = self.path[-1], self.world.commands(self.path[-1])
        return self._offered[1]

    def opening(self) -> str:
        """The task and the surroundings."""
        if not self.world.plain:
            return f"{self.state.task_text}\n\n{self.path[0].observation}"
        parts = self.state.task_text, self.path[0].observation or self._look()
        return "\n\n".join(filter(None, parts))

    def reply(self, line: str) -> str | None:
        """What to show for a line of input, or None to leave."""
        try:
            return self._reply(line)
        except WorldError as error:
            if not self.world.plain:
                raise
            return f"! {error}"

    def _reply(self, line: str) -> str | None:
        if line not in self.offered() or self._done():
            meta = {"exit": "/quit", "quit": "/quit", "help": "/help"}.get(line.lower(), line)
            if meta.startswith("/"):
                return None if meta == "/quit" else self._meta(meta)
            if self._done():
                return "The episode is over. /undo, /restart or /quit."
            meant = [c for c in self.offered() if line.lower() in (c.lower(), _loose(c))]
            if len(meant) > 1:
                return "\n  ".join(["Which one? No time has passed.", *meant])
            if meant:
                return f"({meant[0]})\n{self._step(meant[0])}"
            try:
                return self._step(line) + self._suggestion(line)
            except WorldError:
                if not self.world.plain:
                    raise
                return f"That is not on offer. No time has passed.{self._suggestion(line)}"
        return self._step(line)

    def _done(self) -> bool:
        return self.world.plain and self.state.done

    def _restart(self) -> None:
        self.path = [self.world.start(self._variant)]

    def _look(self) -> str:
        return self.world.describe(self.state)

    def _step(self, command: str) -> str:
        before = self.state
        transition = self.world.transition(before, command)
        acted, after = transition.truth("action"), transition.after
        self.path.append(after)
        lines = [
            after.observation,
            *self._changes("change" if self.world.plain else "action", "action", before, acted),
            *self._changes("tick", "action", acted, after),
            *self._earnings(before, after),
        ]
        return self._told(lines, before)

    def _told(self, lines: list[str], before: Step) -> str:
        """A step's lines, and one for a win or an ending that it brought."""
        was, now = self.shape.progress(before), self.shape.progress(self.state)
        if self.world.plain:
            lines = list(filter(None, lines)) or ["Nothing changes." if self._show_changes else ""]
            won = self.world.won(self.state)
            if now.over:
                lines.append(f"{'You have won. ' * won}The episode is over.")
            elif won and not self.world.won(before):
                lines.append("You have reached the goal. Play on, /undo or /quit.")
        elif now.over and (was.over, was.won) != (now.over, now.won):
            outcome = "You have won" if now.won else "You have lost"
            lines.append(f"{outcome}, with score {now.score:g}. Play on, /undo or /quit.")
        return "\n".join(lines)

    def _earnings(self, old: Step, new: Step) -> list[str]:
        if not self.world.plain:
            return self._changes("score", "score", old, new)
        return [f"  reward {new.reward:g}"] * bool(self._show_changes and new.reward)

    def _changes(self, label: str, task: TaskName, old: Step, new: Step) -> list[str]:
        shown = self._show_changes and self.world.shape != "text"
        found = self.shape.differences(task, old, new) if shown else []
        return [f"  {label:<6} {each.in_brief()}" for each in found]

    def _suggestion(self, line: str) -> str:
        by_loose = {_loose(text): text for text in self.offered()}
        other = "/commands" if self.world.plain else "/help"
        close = get_close_matches(_loose(line), by_loose, n=1)
        return f"\nDid you mean: {by_loose[close[0]]}" if close else f"\nTry {other}."

    def _meta(self, word: str) -> str:
        if word == "/commands":
            return "\n".join(self.offered())
        if word == "/rules":
            return str(self.world.rules or "This world has no rules in words.")
        if word == "/state":
            progress = (
                [] if self.world.plain else [to_json(self.shape.progress(self.state)).decode()]
            )
            return "\n".join([*self.shape.lines(self.state), *progress])
        if word == "/undo":
            if len(self.path) == 1:
                return "There is nothing to take back."
            self.path.pop()
            try:
                self.offered()  # A live world goes back by playing the episode again.
            except WorldError:
                self._restart()
                return f"This world is random and cannot go back. It restarts.\n\n{self.opening()}"
            return self._look()
        if word == "/restart":
            self._restart()
            return self.opening()
        lines = [] if word == "/help" else [f"There is no {word}."]
        lines += [f"Task: {self.state.task_text}"] * bool(self.state.task_text)
        if self.world.syntax:
            lines += ["Commands (an ID may be left out):", *(f"  {s}" for s in self.world.syntax)]
        return "\n".join([*lines, *(f"{name:<10} {does}" for name, does in _META.items())])


def _loose(command: str) -> str:
    return _ID.sub("", command).lower()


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


def converse(session: Session) -> None:
    """Read commands until the input ends."""
    interactive = sys.stdin.isatty() and sys.stdout.isatty()
    print(harmless(session.opening()))
    if interactive:
        print("\nTab completes a command. /help lists the rest.")
    for line in _prompted(session) if interactive else _piped():
        if command := " ".join(line.split()):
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
            for command in completions(typed, [*session.offered(), *_META]):
                yield Completion(command, -len(typed))

    def status() -> str:
        earned = "reward" if session.world.plain else "score"
        steps, score = len(session.path) - 1, session.shape.progress(session.state).score
        return f"{session.world.name}   step {steps}   {earned} {score:g}"

    prompt: PromptSession[str] = PromptSession("\n> ", completer=Commands(), bottom_toolbar=status)
    while True:
        try:
            yield prompt.prompt()
        except (EOFError, KeyboardInterrupt):
            return

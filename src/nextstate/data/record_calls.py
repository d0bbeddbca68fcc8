"""Recording made-up calls to real tools. Each line is in the file before the next call is made."""

from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from msgspec import structs

from nextstate.core.log_line import LogLine
from nextstate.core.tools.calls import tool_name
from nextstate.core.tools.schemas import Schema
from nextstate.core.transition import Transition
from nextstate.data.log import Log
from nextstate.data.record import Recorder, step_line
from nextstate.envs.tools.call_maker import Experience
from nextstate.envs.tools.play import play_calls
from nextstate.envs.tools.world import ToolWorld
from nextstate.envs.world import World
from nextstate.util.errors import NextstateError
from nextstate.util.files import append_line, reporting_writes, to_json


def call_line(row: Transition, episode: str, step: int, tools: Sequence[Schema]) -> LogLine:
    """A call as a line of a log. Step 0 of each episode has the tools, so any split has them."""
    line = step_line(row, episode, step)
    line.next_observation = row.format.observation(row.after)
    line.tools = None if step or not tools else list(tools)
    return line


def with_criteria(world: World, rows: Sequence[Transition]) -> list[Transition]:
    """Live calls, with the open values and the baseline that a log of just these would give."""
    assert world.judging
    lines, steps = [], Counter[str]()
    for number, row in enumerate(rows, 1):
        lines.append((number, to_json(call_line(row, row.episode, steps[row.episode], ()))))
        steps[row.episode] += 1
    name = world.name
    log = Log(Path(name), iter(lines), shapes={name: world.shape}, judging={name: world.judging})
    return [structs.replace(row, criteria=own.criteria) for row, own in zip(rows, log, strict=True)]


@dataclass(eq=False)
class CallRecorder(Recorder):
    """Each episode gains from what worked in those before it."""

    world: ToolWorld

    def __post_init__(self) -> None:
        super().__post_init__()
        self.world.playable_tools()
        self._experience = Experience()
        self._called: set[str] = set()
        self._succeeded: set[str] = set()

    def write(self, out: Path, episodes: int, advance: Callable[[int], None]) -> None:
        """Into a new file. Whatever ends the work, the calls so far stay there."""
        file, written = _created(out), 0
        try:
            with file, closing(self.lines(episodes, advance)) as lines:
                for line in lines:
                    with reporting_writes(out):
                        append_line(file, to_json(line) + b"\n")
                    written += 1
            if not written:
                raise NextstateError("--exclude leaves no step to record.")
        except NextstateError as error:
            kept = f"Calls kept in {out}: {written:,}." if written else "Nothing was written."
            gap = "\n" if "\n" in str(error) else " "
            error.args = (f"{error}{gap}{kept}",)
            raise
        finally:
            if not written:
                out.unlink(missing_ok=True)

    def counts(self) -> str:
        counts = f"{self.stats.errors:,} of them are errors"
        if self.world.format.has_state:
            counts += f", and {self.stats.changing:,} change the state"
        return counts

    def warnings(self) -> list[str]:
        world, found = self.world, []
        if left_out := len(world.schemas) - len(world.playable_tools()):
            found.append(
                f"{world.name} is not disposable, so only tools with `readOnlyHint` were called. "
                f"Tools left out: {left_out:,}."
            )
        if never := sorted(self._called - self._succeeded):
            found.append(f"No call succeeded to these tools: {', '.join(never)}.")
        return found

    def _episode(self, variant: int, name: str, seed: str) -> Generator[LogLine, None, None]:
        world, stats = self.world, self.stats
        world.settle_goal(variant)
        lead = self._lead(variant, seed)
        tools, has_state = world.schemas, world.format.has_state
        with closing(play_calls(world, variant, self.steps, seed, lead, self._experience)) as rows:
            for step, (row, _) in enumerate(rows):
                if self.test.shares(row):
                    stats.excluded += 1
                    if not has_state:  # Each later step would show this one.
                        return
                else:
                    self._count(row)
                    yield structs.replace(call_line(row, name, step, ()), tools=list(tools) or None)
                    tools = ()
                if world.won(row.after):
                    stats.won += 1
                    return

    def _count(self, row: Transition) -> None:
        stats, name = self.stats, tool_name(row.action)
        stats.rows += 1
        stats.changing += row.format.has_state and row.dynamic("action")
        self._called.add(name)
        if self.world.fails(row.after):
            stats.errors += 1
        else:
            self._succeeded.add(name)


def _created(out: Path) -> BinaryIO:
    if out.suffix.lower() in (".gz", ".xz", ".zip"):
        raise NextstateError(
            f"Real calls are written one by one, so {out} cannot be packed. Name it .jsonl."
        )
    if out.exists():
        raise NextstateError(f"{out} exists, and real calls go only into a new file. Name another.")
    with reporting_writes(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        return out.open("xb", buffering=0)

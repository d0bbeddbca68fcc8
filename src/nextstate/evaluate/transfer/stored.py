"""A transfer run on disk. The manifest's `format` is the version of its episodes."""

from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from nextstate.core.json_values import Json
from nextstate.core.log_line import LogLine
from nextstate.core.tools.verdict import ReplyClass
from nextstate.evaluate.runs.folder import read_about
from nextstate.evaluate.runs.journal import read_journal
from nextstate.util.generic import grouped

KIND = "transfer"
EPISODES_FILE = "episodes.jsonl"
DIVERGENCES_FILE = "divergences.jsonl"

Side = Literal["real", "simulated"]
Ending = Literal["finished", "crashed", "ended_early", "too_many_calls", "failed"]
"""The agent finished, crashed, could not go on or met `--max-calls`; or the real world failed."""


class Key(NamedTuple):
    agent: str
    variant: int
    repeat: int
    side: Side


class CallRecord(Struct, frozen=True, omit_defaults=True):
    """A call and its reply. One in a simulator also has the `real` reply of its replay.

    `errors` say where the two differ, in the reply or in the state. `chance` says that the real
    call drew from its generator.
    """

    action: Json
    reply: str
    real: str | None = None
    reply_class: ReplyClass = "right"
    errors: list[str] = []
    chance: bool = False


class Played(Struct, frozen=True, omit_defaults=True):
    """One agent's episode on one side. `reason` says why it did not finish.

    `won` is None in a simulator without states. Variants with the same `start_id` begin alike.
    `divergence` is the real outcome of the first call that the simulator got wrong, and `trained`
    says that it was trained on a state of the replay.
    """

    agent: str
    variant: int
    repeat: int
    side: Side
    ending: Ending
    reason: str = ""
    task: str = ""
    start_id: str = ""
    calls: list[CallRecord] = []
    won: bool | None = None
    replayed: bool | None = None
    divergence: LogLine | None = None
    trained: bool = False

    @property
    def key(self) -> Key:
        return Key(self.agent, self.variant, self.repeat, self.side)


class Pair(NamedTuple):
    """The two episodes of one agent, variant and repeat. `cluster` names the variant's start."""

    real: Played
    simulated: Played
    cluster: str

    @property
    def is_false_success(self) -> bool:
        return bool(self.simulated.won and not self.simulated.replayed)


class TransferAbout(Struct, frozen=True):
    """The manifest's `about`. `has_states` is the simulator's."""

    simulator: str
    world: str
    agents: list[str]
    variants: int
    repeats: int
    max_calls: int
    has_states: bool
    warnings: list[str] = []


class TransferFolder:
    """The folder of a transfer run, opened for reading. It may be unfinished."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest, self.about = read_about(folder, [KIND], "a transfer run", TransferAbout)

    def episodes(self) -> list[Played]:
        """The last attempt at each, failed ones too."""
        found = {each.key: each for each in read_journal(self.folder / EPISODES_FILE, Played)}
        return [found[key] for key in sorted(found)]

    def pairs(self, episodes: list[Played]) -> list[Pair]:
        """Those of its `episodes` that are finished on both sides, by agent, variant and repeat."""
        finished = [each for each in episodes if each.ending != "failed"]
        starts = {each.variant: each.start_id for each in finished if each.side == "real"}
        sides = grouped(finished, lambda each: (each.agent, each.variant, each.repeat)).values()
        pairs = [Pair(own[0], own[1], starts[own[0].variant]) for own in sides if len(own) == 2]
        return sorted(pairs, key=lambda pair: self.about.agents.index(pair.real.agent))

"""One simulator's results, kept by row or by episode, to be set against another's."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from sys import intern
from typing import Any

import numpy as np
from msgspec import Struct

from nextstate.evaluate.episodes.records import Plan, Rollout
from nextstate.evaluate.episodes.stored import KINDS, StoredEpisodes
from nextstate.evaluate.one_step.stored import KIND, StoredRun
from nextstate.models.base import Purchase
from nextstate.reports.figures.origins import episode_starts
from nextstate.reports.figures.sources import FoundRun, Selection
from nextstate.reports.figures.units import Answers, Column
from nextstate.reports.figures.versions import episode_version, run_warnings

Key = tuple[Any, ...]
"""A world and a row's id, or a world, a variant and a policy."""


class Answered(Struct, frozen=True, gc=False):
    """A row or an episode. `purchases` are those of a row's replies.

    An episode is `right` if it is exact to the end, or won. It is `also` exact in its first step,
    or no false win. Its verdicts compare with those of the same `version`.
    """

    right: bool
    episode: str
    dynamic: bool = True
    also: bool = False
    errors: tuple[str, ...] = ()
    purchases: tuple[Purchase, ...] = ()
    content: Hashable = None
    version: int = 0


@dataclass
class Entrant:
    """A condition of a run, a rollout or a plan. Only those of one `topic` can be compared."""

    name: str
    run: StoredRun | StoredEpisodes
    topic: Hashable
    condition: str
    cases: dict[Key, Answered] = field(default_factory=dict)
    knows_starts: bool = True
    anew: bool = False

    @property
    def warnings(self) -> list[str]:
        if isinstance(self.run, StoredRun):
            return run_warnings(self.run, self.anew)
        return self.run.about.warnings

    def answers(
        self, keys: Sequence[Key], pairs: int = 1, rivals: Sequence["Entrant"] = ()
    ) -> Answers:
        """What the units of chance are made from.

        Where no run has stored its starts, two are apart if any run's episodes tell them apart.
        """
        found, everyone = Answers(pairs), [self, *rivals]
        asked = [each for each in everyone if each.knows_starts][:1] or everyone
        for key in keys:
            episode = " ".join(each.cases[key].episode for each in asked)
            found.add(key[:2], episode, self.cases[key].dynamic)
        return found

    def column(self, keys: Sequence[Key], name: str = "right") -> Column:
        """A 1 or a 0 for each case."""
        return np.array([getattr(self.cases[key], name) for key in keys], int)

    def shape(self, world: str) -> str:
        """What a world's rows were judged as."""
        shapes = self.run.about.shapes if isinstance(self.run, StoredRun) else {}
        return shapes.get(world, "objects")

    def shared(self, other: "Entrant", keys: Sequence[Key]) -> list[Key]:
        """Those of its keys that stand for the same case in the other, judged in the same way."""
        keys = [k for k in keys if k in other.cases and self.shape(k[0]) == other.shape(k[0])]
        keys = [key for key in keys if self.cases[key].version == other.cases[key].version]
        data = self.run.manifest.settings.get("data")
        if data and data == other.run.manifest.settings.get("data"):
            return keys
        return [key for key in keys if self._content(key) == other._content(key)]

    def _content(self, key: Key) -> Hashable:
        if isinstance(self.run, StoredEpisodes):
            return self.cases[key].content
        self.run.row_at(key)  # Refuses an answer to a row that the folder lacks.
        return self.run.rows.digest([key])


def entrants(source: FoundRun, selection: Selection, verdict: str) -> Iterator[Entrant]:
    """Those of a run folder. Only one-step runs, rollouts and plans have any."""
    if source.manifest.kind in KINDS:
        yield _of_episodes(source)
    elif source.manifest.kind == KIND:
        run = StoredRun(source.folder)
        chosen = filter(selection.allows, run.conditions)
        own = {c: Entrant(source.label, run, c.task, str(c), anew=source.anew) for c in chosen}
        for r in run.records(anew=source.anew) if own else ():
            if entrant := own.get(r.condition):
                if not run.about.shapes:  # A log is read only if it has to be.
                    run.row(r)  # Refuses an answer to a row that the folder lacks.
                facts = getattr(r, verdict), intern(r.episode or ""), r.dynamic
                case = Answered(*facts, errors=tuple(r.errors), purchases=r.reply.all_purchases())
                entrant.cases[intern(r.game), r.state_id] = case
        yield from own.values()


def older_episodes(everyone: Sequence[Entrant]) -> dict[str, str]:
    """For each folder with episodes that a rival has under newer verdicts, a note on that."""
    notes = {}
    for one, other in permutations(everyone, 2):
        if isinstance(one.run, StoredEpisodes) and one.topic == other.topic:
            both = one.cases.keys() & other.cases.keys()
            if count := sum(one.cases[key].version < other.cases[key].version for key in both):
                notes[str(one.run.folder)] = (
                    f"An older release judged {count:,} episodes of {one.run.folder} by other "
                    "rules, so they are not compared with newer ones. Run its command with a new "
                    "--out."
                )
    return notes


def _of_episodes(source: FoundRun) -> Entrant:
    run, settings = StoredEpisodes(source.folder), source.manifest.settings
    condition = f"{run.about.answer}/{run.about.rules}"
    entrant = Entrant(source.label, run, (run.manifest.kind, run.about.horizon), condition)
    episodes: list[Rollout | Plan] = run.episodes()
    entrant.knows_starts, starts = all(e.start_id for e in episodes), episode_starts(episodes)
    for e in episodes:
        start, version = starts[e.game, e.variant], episode_version(run, e)
        world = settings.get("games", {}).get(e.game), e.task_text
        if isinstance(e, Plan):
            right, also = e.outcome == "won", e.outcome != "false_win"
            entrant.cases[e.key] = Answered(right, start, also=also, content=world, version=version)
        elif e.steps:
            play = e.episode or settings.get("seed"), e.first_change, e.steps[0].command
            right, also = e.first_error is None, e.first_error != 1
            content = world, play
            entrant.cases[e.key] = Answered(
                right, start, also=also, content=content, version=version
            )
    return entrant

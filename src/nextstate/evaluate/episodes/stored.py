"""A rollout or a plan on disk. The manifest's `format` is the version of all its files."""

from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from nextstate.errors import NextstateError
from nextstate.evaluate.episodes.figures import (
    PlanSummary,
    RolloutSummary,
    RunFacts,
    summarize_plans,
    summarize_rollouts,
)
from nextstate.evaluate.episodes.records import Plan, Rollout
from nextstate.files import bad_json
from nextstate.models.ledger import spent
from nextstate.runs.folder import MANIFEST_FILE, read_manifest
from nextstate.runs.journal import read_journal

EPISODES_FILE = "episodes.jsonl"

Episode = TypeVar("Episode", Rollout, Plan)


class EpisodesAbout(Struct, frozen=True):
    """The manifest's `about`. `episodes` is how many the run has when it is finished."""

    simulator: str
    answer: str
    rules: str
    games: list[str]
    variants: int
    episodes: int
    horizon: int = 0
    budget: int = 0
    replan: bool = False


class _Stored:
    kind: str

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = read_manifest(folder)
        if self.manifest.kind != self.kind:
            raise NextstateError(f"{folder} holds a {self.manifest.kind}, not a {self.kind}.")
        try:
            self.about = msgspec.convert(self.manifest.about, EpisodesAbout)
        except msgspec.ValidationError as error:
            raise bad_json(folder / MANIFEST_FILE, None, error) from None

    def _read(self, shape: type[Episode]) -> list[Episode]:
        found = {e.key: e for e in read_journal(self.folder / EPISODES_FILE, shape)}
        return [found[key] for key in sorted(found)]

    def _facts(self, stopped: str | None) -> RunFacts:
        return RunFacts(
            simulator=self.about.simulator,
            answer=self.about.answer,
            rules=self.about.rules,
            usage=spent(self.folder),
            folder=str(self.folder),
            stopped=stopped,
        )


class StoredRollouts(_Stored):
    """The folder of a rollout, opened for reading. It may be unfinished, or still running."""

    kind = "rollout"

    def episodes(self) -> list[Rollout]:
        """The finished episodes, by game, variant and policy."""
        return self._read(Rollout)

    def summary(self, stopped: str | None = None) -> RolloutSummary:
        """The figures of the finished episodes."""
        episodes = self.episodes()
        failed = self.about.episodes - len(episodes)
        return summarize_rollouts(episodes, self.about.horizon, failed, self._facts(stopped))


class StoredPlans(_Stored):
    """The folder of a plan, opened for reading. It may be unfinished, or still running."""

    kind = "plan"

    def episodes(self) -> list[Plan]:
        """The finished episodes, by game and variant."""
        return self._read(Plan)

    def summary(self, stopped: str | None = None) -> PlanSummary:
        """The figures of the finished episodes."""
        about, episodes = self.about, self.episodes()
        failed = about.episodes - len(episodes)
        return summarize_plans(episodes, about.budget, about.replan, failed, self._facts(stopped))

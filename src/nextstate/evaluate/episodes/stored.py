"""A rollout or a plan on disk. The manifest's `format` is the version of all its files."""

from pathlib import Path
from typing import Any

from msgspec import UNSET, Struct, UnsetType

from nextstate.core.tools.criteria import Judging
from nextstate.envs.examination import unsteady_warnings
from nextstate.envs.world import Setting
from nextstate.evaluate.episodes.figures import RunFacts, summarize_plans, summarize_rollouts
from nextstate.evaluate.episodes.records import Plan, Rollout
from nextstate.evaluate.runs.folder import read_about
from nextstate.evaluate.runs.journal import read_journal
from nextstate.models.ledger import spent
from nextstate.util.display.result import data_frame
from nextstate.util.parallel import rare_collection

EPISODES_FILE = "episodes.jsonl"
KINDS: dict[str, type[Rollout | Plan]] = {"rollout": Rollout, "plan": Plan}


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
    setting: Setting = "games"
    warnings: list[str] = []
    first_variant: int = 0
    judging: dict[str, Judging] | UnsetType = UNSET
    """Of each world whose actions are tool calls, or whose replies are judged."""
    chance: bool | UnsetType = UNSET
    """True if the episodes are played and judged with allowance for a world's chance."""


class StoredEpisodes:
    """The folder of a rollout or a plan, opened for reading. It may be unfinished."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest, self.about = read_about(folder, KINDS, "a rollout or a plan", EpisodesAbout)

    @rare_collection()
    def episodes(self) -> list[Any]:
        """The finished episodes, by game, variant and policy."""
        stored = read_journal(self.folder / EPISODES_FILE, KINDS[self.manifest.kind])
        found = {episode.key: episode for episode in stored}
        return [found[key] for key in sorted(found)]

    def summary(self, stopped: str | None = None) -> Any:
        """The figures of the finished episodes."""
        about, episodes, usage = self.about, self.episodes(), spent(self.folder)
        failed = about.episodes - len(episodes)
        names = about.simulator, about.answer, about.rules
        run = RunFacts(*names, usage, str(self.folder), stopped, about.setting, about.judging)
        warnings = about.warnings + unsteady_warnings(sum(each.unsteady for each in episodes))
        if by_chance := sum(step.by_chance for each in episodes for step in each.steps):
            warnings.append(
                f"Steps where chance gave another outcome than the simulator drew: {by_chance:,}. "
                "It allows the real outcome too, so they count as right. This does not test its "
                "odds: the proper score of `nextstate run` does."
            )
        if self.manifest.kind == "rollout":
            return summarize_rollouts(episodes, about.horizon, failed, run, warnings)
        return summarize_plans(episodes, about.budget, about.replan, failed, run, warnings)

    def to_pandas(self) -> Any:
        """A line an episode."""
        return data_frame(self.episodes())

"""The scores of rollouts and plans, and their figures in a report."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from nextstate.data.origins import UNNAMED
from nextstate.evaluate.episodes.figures import PlanSummary, RolloutSummary
from nextstate.evaluate.episodes.records import Plan, Rollout
from nextstate.evaluate.episodes.stored import StoredEpisodes
from nextstate.evaluate.scores import Score, ScoreTable
from nextstate.reports.domain import get_domain
from nextstate.reports.figures.clusters import Clusters, Unit
from nextstate.reports.statistics import Rate
from nextstate.util.files import digest


class RolloutResult(Struct, frozen=True):
    """`exact` is the summary's `exact_by_step`, with the `intervals` that are named."""

    simulator: str
    folder: str
    exact: list[Rate]
    summary: RolloutSummary
    intervals: str
    unit: Unit

    @property
    def counted(self) -> str:
        """What a share is of."""
        return "episodes that have so many steps" if self.summary.uneven else "episodes"


class PlanResult(Struct, frozen=True):
    """`won` is the share of episodes really won, with the `intervals` that are named."""

    simulator: str
    folder: str
    won: Rate
    summary: PlanSummary
    intervals: str
    unit: Unit


def episode_scores(episodes: Sequence[Rollout | Plan]) -> list[Score]:
    starts = _starts(episodes)
    scores = []
    for episode in episodes:
        key = episode.game, episode.variant
        metrics: dict[str, float] = dict(zip(episode.measures, episode.results, strict=True))
        scores.append(Score(key, starts[key], dynamic=True, metrics=metrics, outcome=""))
    return scores


def rollout_result(simulator: str, run: StoredEpisodes) -> RolloutResult:
    summary = run.summary()
    played = [episode for episode in run.episodes() if episode.steps]
    clusters = _clusters(run, ScoreTable(episode_scores(played)))
    first_errors = np.array([episode.first_error or math.inf for episode in played])
    lengths = np.array([episode.length or run.about.horizon for episode in played])
    exact = []
    for step in range(1, len(summary.exact_by_step) + 1):
        cases = clusters.cases[lengths >= step]
        exact.append(clusters.rate(cases, first_errors[cases] > step))
    unit = clusters.unit
    return RolloutResult(simulator, str(run.folder), exact, summary, unit.intervals, unit)


def plan_result(simulator: str, run: StoredEpisodes) -> PlanResult:
    scores = ScoreTable(episode_scores(run.episodes()))
    clusters = _clusters(run, scores)
    won = clusters.rate(clusters.cases, np.array(scores.column("won"), bool))
    unit = clusters.unit
    return PlanResult(simulator, str(run.folder), won, run.summary(), unit.intervals, unit)


def _clusters(run: StoredEpisodes, scores: ScoreTable) -> Clusters:
    clustering = get_domain(run.about.setting).episode_clustering(scores)
    return clustering.clusters(np.zeros(len(scores)))


def _starts(episodes: Sequence[Rollout | Plan]) -> dict[tuple[str, int], str]:
    """For each world and variant, a name that is equal for those that begin alike.

    An earlier release stored no start. Its variants count as alike if they went alike.
    """
    if all(episode.start_id for episode in episodes):
        return {(episode.game, episode.variant): episode.start_id for episode in episodes}
    # The solver's episode comes last and stands, since random play differs even from one start.
    in_order = sorted(episodes, key=lambda episode: episode.key[2] == "solver")
    return {(episode.game, episode.variant): _course(episode) for episode in in_order}


def _course(episode: Rollout | Plan) -> str:
    """A hash of what really happened in an episode."""
    if isinstance(episode, Plan):
        steps, calls = episode.steps, episode.calls
    elif episode.length == 1 and episode.episode.startswith(UNNAMED):
        return ""  # One row of an unknown episode.
    else:
        steps, calls = episode.steps[: episode.solver_steps or None], 0
    real = [(step.command, step.observation, step.changes) for step in steps]
    return digest([episode.task_text, calls, real])

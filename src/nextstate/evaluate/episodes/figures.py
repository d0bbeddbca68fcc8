"""The figures of a rollout and of a plan. Each summary is also what `--json` prints."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean, median

from msgspec import Struct

from nextstate.evaluate.episodes.records import Plan, PlanOutcome, Rollout
from nextstate.models.base import Usage


class RunFacts(Struct, frozen=True, kw_only=True):
    """What both summaries say of their run. `usage` is all that it paid for, over any restarts."""

    simulator: str
    answer: str
    rules: str
    usage: Usage = Usage()
    folder: str | None = None
    stopped: str | None = None


class Curves(Struct, frozen=True, kw_only=True):
    """Figures of some rollout episodes. Each list has an entry for steps 1 to H, or none at all.

    `exact_by_step` is the share of episodes without any error so far, and `copy_by_step` the same
    for predicting no change. `drift_by_step` is the mean number of wrong properties among the
    `running_by_step` episodes that no fault has ended. `median_first_error` is None if half or
    more have no error. `first_broken` counts episodes by each property wrong at their first error.
    """

    episodes: int
    exact: int
    exact_by_step: list[float]
    copy_by_step: list[float]
    drift_by_step: list[float | None]
    running_by_step: list[int]
    median_first_error: float | None
    first_broken: dict[str, int]
    unreadable: int
    impossible: int


class RolloutSummary(Curves, frozen=True, kw_only=True):
    """`unchanging` episodes, where nothing happens, are in no figure. Nor are `failed` ones."""

    horizon: int
    unchanging: int
    by_policy: dict[str, Curves]
    by_game: dict[str, Curves]
    failed: int
    run: RunFacts


class PlanLine(Struct, frozen=True):
    """An episode in brief. `length` is how many commands were played in the real game."""

    game: str
    variant: int
    outcome: PlanOutcome
    length: int
    calls: int
    plans: int
    explanation: str


class PlanSummary(Struct, frozen=True, kw_only=True):
    """`won`, `false_wins` and `no_plan` add up to `episodes`. `mean_length` is over the wins."""

    episodes: int
    won: int
    false_wins: int
    no_plan: int
    mean_length: float | None
    calls: int
    unreadable: int
    impossible: int
    budget: int
    replan: bool
    by_episode: list[PlanLine]
    failed: int
    run: RunFacts


def curves(episodes: Iterable[Rollout], horizon: int) -> Curves:
    """The figures of those episodes in which something changes."""
    counted = [episode for episode in episodes if episode.first_change is not None]
    never = horizon + 1
    errors = [episode.first_error or never for episode in counted]
    wrong: list[list[int]] = [[] for _ in range(horizon if counted else 0)]
    broken: Counter[str] = Counter()
    for episode in counted:
        for counts, step in zip(wrong, episode.steps, strict=False):
            if not step.fault:
                counts.append(step.wrong)
        if episode.first_error:
            step = episode.steps[episode.first_error - 1]
            broken.update([f"({step.fault})"] if step.fault else step.broke)
    faults = Counter(episode.steps[-1].fault for episode in counted)
    exact = errors.count(never)
    return Curves(
        episodes=len(counted),
        exact=exact,
        exact_by_step=_surviving(errors, horizon),
        copy_by_step=_surviving([episode.first_change or never for episode in counted], horizon),
        drift_by_step=[fmean(counts) if counts else None for counts in wrong],
        running_by_step=list(map(len, wrong)),
        median_first_error=median(errors) if 2 * exact < len(counted) else None,
        first_broken=dict(sorted(broken.items(), key=lambda item: (-item[1], item[0]))),
        unreadable=faults["unreadable"],
        impossible=faults["impossible"],
    )


def summarize_rollouts(
    episodes: Sequence[Rollout], horizon: int, failed: int, run: RunFacts
) -> RolloutSummary:
    """The figures over all episodes, for each policy and for each game."""

    def split(field: str) -> dict[str, Curves]:
        groups: dict[str, list[Rollout]] = {}
        for episode in episodes:
            groups.setdefault(getattr(episode, field), []).append(episode)
        return {name: curves(groups[name], horizon) for name in sorted(groups)}

    overall = curves(episodes, horizon)
    return RolloutSummary(
        **{name: getattr(overall, name) for name in overall.__struct_fields__},
        horizon=horizon,
        unchanging=len(episodes) - overall.episodes,
        by_policy=split("policy"),
        by_game=split("game"),
        failed=failed,
        run=run,
    )


def summarize_plans(
    episodes: Sequence[Plan], budget: int, replan: bool, failed: int, run: RunFacts
) -> PlanSummary:
    """The counts, and a line for each episode."""
    outcomes = Counter(episode.outcome for episode in episodes)
    lengths = [len(episode.steps) for episode in episodes if episode.outcome == "won"]
    return PlanSummary(
        episodes=len(episodes),
        won=outcomes["won"],
        false_wins=outcomes["false_win"],
        no_plan=outcomes["no_plan"],
        mean_length=fmean(lengths) if lengths else None,
        calls=sum(episode.calls for episode in episodes),
        unreadable=sum(episode.unreadable for episode in episodes),
        impossible=sum(episode.impossible for episode in episodes),
        budget=budget,
        replan=replan,
        by_episode=[
            PlanLine(e.game, e.variant, e.outcome, len(e.steps), e.calls, e.plans, e.explanation)
            for e in episodes
        ],
        failed=failed,
        run=run,
    )


def _surviving(ends: Sequence[int], horizon: int) -> list[float]:
    """For each step, the share of episodes whose end comes later."""
    ending, left = Counter(ends), len(ends)
    shares = []
    for number in range(1, horizon + 1 if ends else 0):
        left -= ending[number]
        shares.append(left / len(ends))
    return shares

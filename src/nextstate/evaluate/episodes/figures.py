"""The figures of a rollout and of a plan. Each summary is also what `--json` prints."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from statistics import fmean, median
from typing import TYPE_CHECKING, Self

from msgspec import UNSET, Struct, UnsetType, structs

from nextstate.core.tools.criteria import Judging
from nextstate.envs.world import Setting
from nextstate.evaluate.episodes.records import Plan, PlanOutcome, Rollout
from nextstate.evaluate.one_step.replies import NO_REPLIES
from nextstate.evaluate.runs.summary import last_lines, left_to_resume
from nextstate.models.base import Usage
from nextstate.util.display.result import Result
from nextstate.util.display.table import Block, Cell, Table, without_columns
from nextstate.util.generic import grouped

_STEPS_SHOWN = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500)
_MOST_NAMED = 10


class RunFacts(Struct, frozen=True):
    """What both summaries say of their run. `usage` is all that it paid for, over any restarts."""

    simulator: str
    answer: str
    rules: str
    usage: Usage = Usage()
    folder: str | None = None
    stopped: str | None = None
    setting: Setting = "games"
    judging: dict[str, Judging] | UnsetType = UNSET

    @property
    def judges_replies(self) -> bool:
        return any(each.judge != "state" for each in (self.judging or {}).values())


class _Summary(Result, frozen=True, kw_only=True):
    """What the summaries of rollouts and plans share. `failed` episodes are in no figure."""

    if TYPE_CHECKING:  # A struct can inherit fields from only one base.
        unreadable: int
        impossible: int
        crashed: int
        failed: int
        warnings: list[str]
        run: RunFacts

    def without_folder(self) -> Self:
        return structs.replace(self, run=structs.replace(self.run, folder=None))

    def unfinished(self) -> str | None:
        return left_to_resume(self.run.stopped, "Episodes unfinished", self.failed)

    def caveats(self) -> Iterator[str]:
        """What limits the figures."""
        yield from self.warnings
        if self.failed:
            yield f"Unfinished episodes, which are in no figure: {self.failed:,}."

    def _closing(self, unusable: str) -> Iterator[str]:
        """The last lines. `unusable` says what the three counts are of."""
        if self.unreadable or self.impossible:
            yield f"{unusable}: {self.unreadable:,} unreadable, {self.impossible:,} impossible."
        if self.crashed:
            yield f"{unusable}: {self.crashed:,} crashed. `nextstate report` shows how."
        yield from self.caveats()
        yield from last_lines(self.run.usage, self.run.folder)


class Curves(Struct, frozen=True, kw_only=True):
    """Figures of some rollout episodes. Each list has an entry for steps 1 to H, or none at all.

    In a log the lists end with the longest episode. Of the `episodes_by_step` that have a step,
    `exact_by_step` is the share without any error so far, and `copy_by_step` the same for
    predicting no change, with each tool's commonest reply where replies are judged.
    `drift_by_step` is the mean number of wrong properties among the
    `running_by_step` episodes that no fault has ended. `median_first_error` is None if half or
    more have no error. `first_broken` counts episodes by each property wrong at their first error.
    """

    episodes: int
    exact: int
    exact_by_step: list[float]
    episodes_by_step: list[int]
    copy_by_step: list[float]
    drift_by_step: list[float | None]
    running_by_step: list[int]
    median_first_error: float | None
    first_broken: dict[str, int]
    unreadable: int
    impossible: int
    crashed: int


class RolloutSummary(Curves, _Summary, frozen=True, kw_only=True):
    """`unchanging` episodes, where nothing happens, are in no figure."""

    horizon: int
    unchanging: int
    by_policy: dict[str, Curves]
    by_game: dict[str, Curves]
    failed: int
    warnings: list[str]
    run: RunFacts

    @property
    def uneven(self) -> bool:
        """Whether some episodes end before the horizon, as those of a log may."""
        steps = self.episodes_by_step
        return bool(steps) and (len(steps) < self.horizon or steps[-1] < self.episodes)

    def caveats(self) -> Iterator[str]:
        yield from super().caveats()
        if self.unchanging:
            yield f"Episodes left out because nothing changes: {self.unchanging:,}."

    def blocks(self) -> Iterator[Block]:
        if self.episodes:
            yield self._table()
            first = self.median_first_error
            when = f"step {first:g}" if first else f"none within {len(self.exact_by_step)} steps"
            yield f"Exact to the end: {self.exact:,}. Median first error: {when}."
        if broken := list(self.first_broken.items())[:_MOST_NAMED]:
            counts = ", ".join(f"{key} {count:,}" for key, count in broken)
            yield f"What went wrong first, and in how many episodes: {counts}."
        yield from self._closing("Episodes ended by a prediction")

    def _table(self) -> Table:
        last = len(self.exact_by_step)
        rows: list[list[Cell]] = []
        for step in *(step for step in _STEPS_SHOWN if step < last), last:
            at = step - 1
            drift = self.drift_by_step[at]
            shares = f"{self.exact_by_step[at]:.1%}", f"{self.copy_by_step[at]:.1%}"
            mean = None if drift is None else f"{drift:.2f}"
            rows.append([step, self.episodes_by_step[at], *shares, mean, self.running_by_step[at]])
        title = f"{self.run.simulator}. Episodes: {self.episodes:,}. Horizon: {self.horizon}."
        baseline = "predicting that nothing changes"
        if self.run.judges_replies:
            baseline = "giving each tool's commonest reply, and changing nothing"
        sentences = [
            "The simulator is fed its own predictions. Exact: episodes with no error so far. "
            f"Baseline: the same for {baseline}. Drift: the mean number of "
            "wrong values, in the episodes that are still running."
        ]
        if self.uneven:
            sentences.append("A share is of the episodes that have that many steps.")
        if self.run.setting == "world":
            sentences.append("After `done`, the world and the simulator start again.")
        header = "step", "episodes", "exact", "baseline", "drift", "running"
        table = Table("rollout", title, " ".join(sentences), header, rows, 0)
        return table if self.uneven else without_columns(table, ["episodes"])


class PlanLine(Struct, frozen=True):
    """An episode in brief. `length` is how many commands were played in the real game."""

    game: str
    variant: int
    outcome: PlanOutcome
    length: int
    calls: int
    plans: int
    explanation: str


class PlanSummary(_Summary, frozen=True, kw_only=True, omit_defaults=True):
    """`won`, `false_wins`, `no_plan` and `unlucky` add up to `episodes`.

    An `unlucky` one was lost to chance that the simulator allows. `mean_length` is over the wins.
    """

    episodes: int
    won: int
    false_wins: int
    no_plan: int
    unlucky: int = 0
    mean_length: float | None
    calls: int
    unreadable: int
    impossible: int
    crashed: int
    budget: int
    replan: bool
    by_episode: list[PlanLine]
    failed: int
    warnings: list[str]
    run: RunFacts

    def table(self) -> Table:
        """A line for each episode."""
        rows: list[list[Cell]] = [
            [e.game, str(e.variant), e.outcome.replace("_", " "), e.length, e.plans, e.calls]
            for e in self.by_episode
        ]
        caption = (
            f"Each episode may make {self.budget:,} calls to the simulator. A false win is a plan "
            "that wins in the simulator, but not in the real world."
        )
        if self.unlucky:
            caption += " An unlucky episode was lost to chance that the simulator allows."
        header = "world", "variant", "outcome", "steps", "plans", "calls"
        return Table("plan-game", "Plans by world", caption, header, rows, 3)

    def false_wins_explained(self) -> list[str]:
        wrong = (line for line in self.by_episode if line.outcome == "false_win")
        return [f"{line.game}, variant {line.variant}: {line.explanation}" for line in wrong]

    def blocks(self) -> Iterator[Block]:
        if self.episodes:
            yield structs.replace(self.table(), title=self.run.simulator)
            yield from self.false_wins_explained()[:_MOST_NAMED]
            if self.false_wins > _MOST_NAMED:
                yield "`nextstate report` explains the other false wins."
            unlucky = f"Unlucky: {self.unlucky:,}. " if self.unlucky else ""
            yield (
                f"Won: {self.won:,} of {self.episodes:,}. False wins: {self.false_wins:,}. "
                f"{unlucky}No plan: {self.no_plan:,}. Calls: {self.calls:,}."
            )
        yield from self._closing("Predictions that the search could not use")


def curves(episodes: Iterable[Rollout], horizon: int) -> Curves:
    """The figures of those episodes that count."""
    counted = [episode for episode in episodes if episode.steps]
    lengths = [episode.length or horizon for episode in counted]
    never = horizon + 1
    errors = [episode.first_error or never for episode in counted]
    wrong: list[list[int]] = [[] for _ in range(max(lengths, default=0))]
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
        exact_by_step=_surviving(errors, lengths),
        episodes_by_step=_reaching(lengths, len(wrong)),
        copy_by_step=_surviving([episode.first_change or never for episode in counted], lengths),
        drift_by_step=[fmean(counts) if counts else None for counts in wrong],
        running_by_step=list(map(len, wrong)),
        median_first_error=median(errors) if 2 * exact < len(counted) else None,
        first_broken=dict(sorted(broken.items(), key=lambda item: (-item[1], item[0]))),
        unreadable=faults["unreadable"],
        impossible=faults["impossible"],
        crashed=faults["crashed"],
    )


def summarize_rollouts(
    episodes: Sequence[Rollout], horizon: int, failed: int, run: RunFacts, warnings: list[str]
) -> RolloutSummary:
    """The figures over all episodes, for each policy and for each game."""

    def split(field: str) -> dict[str, Curves]:
        groups = grouped(episodes, lambda episode: getattr(episode, field))
        return {name: curves(groups[name], horizon) for name in sorted(groups)}

    said = {s.reply for each in episodes for s in each.steps if s.observation and not s.fault}
    if run.judges_replies and said == {""}:
        warnings = [*warnings, f"{NO_REPLIES} --judge state judges only a log's states."]
    overall = curves(episodes, horizon)
    return RolloutSummary(
        **structs.asdict(overall),
        horizon=horizon,
        unchanging=len(episodes) - overall.episodes,
        by_policy=split("policy"),
        by_game=split("game"),
        warnings=warnings,
        failed=failed,
        run=run,
    )


def summarize_plans(
    episodes: Sequence[Plan],
    budget: int,
    replan: bool,
    failed: int,
    run: RunFacts,
    warnings: list[str],
) -> PlanSummary:
    """The counts, and a line for each episode."""
    outcomes = Counter(episode.outcome for episode in episodes)
    lengths = [len(episode.steps) for episode in episodes if episode.outcome == "won"]
    return PlanSummary(
        episodes=len(episodes),
        won=outcomes["won"],
        false_wins=outcomes["false_win"],
        no_plan=outcomes["no_plan"],
        unlucky=outcomes["unlucky"],
        mean_length=fmean(lengths) if lengths else None,
        calls=sum(episode.calls for episode in episodes),
        unreadable=sum(episode.unreadable for episode in episodes),
        impossible=sum(episode.impossible for episode in episodes),
        crashed=sum(episode.crashed for episode in episodes),
        budget=budget,
        replan=replan,
        by_episode=[
            PlanLine(e.game, e.variant, e.outcome, len(e.steps), e.calls, e.plans, e.explanation)
            for e in episodes
        ],
        failed=failed,
        warnings=warnings,
        run=run,
    )


def _surviving(ends: Sequence[int], lengths: Sequence[int]) -> list[float]:
    """For each step, of the episodes that have it, the share whose end comes later."""
    longest = max(lengths, default=0)
    clear = _reaching([min(end - 1, n) for end, n in zip(ends, lengths, strict=True)], longest)
    return [some / of for some, of in zip(clear, _reaching(lengths, longest), strict=True)]


def _reaching(lengths: Sequence[int], longest: int) -> list[int]:
    """For each step from 1 on, how many of the lengths reach it."""
    ending = Counter(lengths)
    return [len(lengths) - ended for ended in accumulate(ending[step] for step in range(longest))]

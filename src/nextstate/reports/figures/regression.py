"""The test of `compare --fail-if-worse`: whether a later run is worse than the first."""

import math

from msgspec import Struct

from nextstate.evaluate.one_step.measures import PROPER, in_words
from nextstate.reports.figures.contest import (
    Contest,
    Paired,
    RowScores,
    RunScores,
    require_scores,
    shared,
)
from nextstate.reports.statistics import FEWEST_CLUSTERS, LEVEL, TAIL, Standing


class Regression(Struct, frozen=True):
    """The test of one condition. `missing` rows or episodes of the two runs are unfinished."""

    first: str
    later: str
    condition: str
    worse: bool
    reason: str
    missing: int


def regression(first: RunScores, later: RunScores) -> Regression | None:
    """None if the runs share no case."""
    keys = shared(first, later, sorted(first.scores))
    if not keys:
        return None
    require_scores([first, later])
    worse, reason = _decide(Contest([first, later], keys), first, later)
    missing = first.missing + later.missing
    return Regression(first.name, later.name, later.condition, worse, reason, missing)


def _decide(contest: Contest, first: RunScores, later: RunScores) -> tuple[bool, str]:
    """The first measure with a clear difference decides."""
    if later.silent and first.has_right_reply:
        return True, "It gives no replies."
    if first.silent and later.has_right_reply:
        return False, "Only it gives replies."
    for measure in contest.measures:
        paired = contest.paired(later, first, measure)
        found = paired.over_rows
        if not (found and found.value):
            continue
        what = in_words(measure.name) if isinstance(first, RowScores) else f"'{measure.name}'"
        side = "behind" if found.value < 0 else "ahead"
        lead = f"On {what} it is {side} by {100 * abs(found.value):.1f} points"
        if found.p < LEVEL:
            return found.value < 0, f"{lead}, which is significant."
        standing, units = paired.standing(), paired.clusters.unit.plural
        if standing.units < FEWEST_CLUSTERS:
            return found.value < 0, f"{lead}, with too few {units} for a test."
        if measure == PROPER:  # No sign test: the true odds may lose on most rows, and still win.
            if _is_steady(paired):
                return found.value < 0, f"{lead}, which a t-test over {units} finds beyond chance."
        elif _is_one_sided(standing):
            differing = standing.ahead + standing.behind
            where = f"{side} in {standing.ahead:,} of the {differing:,} {units} that differ"
            return found.value < 0, f"{lead}, and {where}, which is beyond chance."
    what = "difference in the proper score" if contest.measures == [PROPER] else "difference"
    return False, f"No {what} on the {len(contest.keys):,} cases that both have is significant."


def _is_one_sided(standing: Standing) -> bool:
    """The sign test over clusters.

    The paired test allows for unseen clusters, so it misses a small loss even in every one.
    """
    from scipy.special import bdtr

    return bool(bdtr(standing.behind, standing.ahead + standing.behind, 0.5) < TAIL)


def _is_steady(paired: Paired) -> bool:
    """Student's test of the mean gain, with a standard error that allows for clusters."""
    from scipy.special import stdtr

    totals = paired.clusters.totals(paired.cases, paired.gains)
    n, mean = len(totals), float(paired.gains.mean())
    spread = math.fsum((total - size * mean) ** 2 for size, total in totals)
    error = math.sqrt(spread * n / (n - 1)) / len(paired.cases)
    return not error or bool(stdtr(n - 1, -abs(mean) / error) < TAIL)

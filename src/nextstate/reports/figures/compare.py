"""What `compare` finds: the rankings of some runs, and each pair of one-step runs in detail."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

from msgspec import structs

from nextstate.reports.figures.pairs import Pair, compare_two
from nextstate.reports.figures.ranking import Ranking, rankings
from nextstate.reports.figures.results import REPORT_FORMAT
from nextstate.reports.figures.run_scores import RowScores, RunScores, older_episodes, run_scores
from nextstate.reports.figures.sources import Selection, check_runs, check_verdict, find_sources
from nextstate.util.display.result import Result
from nextstate.util.errors import NextstateError
from nextstate.util.generic import grouped

_NEEDS = (
    "Runs are compared if they are of the same kind, and have finished the same rows of one task "
    "or the same episodes. Rollouts must have the same horizon and seed."
)


class Comparison(Result, frozen=True):
    """What `nextstate compare --json` prints."""

    format: int
    verdict: str
    pairs: list[Pair]
    notes: list[str]
    rankings: list[Ranking]


def compare(named: Sequence[tuple[Path, Selection]], verdict: str = "strict") -> Comparison:
    """Compare some folders, each with the conditions to take from it."""
    check_verdict(verdict)
    sides = _read(named, verdict)
    everyone = [run for _, side in sides for run in side]
    one_step = [(folder, [r for r in side if isinstance(r, RowScores)]) for folder, side in sides]
    one_step = [(folder, side) for folder, side in one_step if side]
    pairs: list[Pair] = []
    notes: list[str] = []
    refusals = []
    for (a, left), (b, right) in combinations(one_step, 2):
        try:
            found, said = compare_two(a, left, b, right)
        except NextstateError as error:
            refusals.append(error)
        else:
            pairs += found
            if len(one_step) == 2:
                notes += said
    ranked, older = rankings(everyone, verdict), older_episodes(everyone)
    if not (pairs or ranked):
        reason = " ".join(older.values()) or f"These runs have nothing in common. {_NEEDS}"
        raise refusals[0] if refusals else NextstateError(reason)
    notes += older.values()
    accounted_for = {place.folder for ranking in ranked for place in ranking.places} | set(older)
    folders = dict.fromkeys(str(each.run.folder) for each in everyone)
    if alone := [folder for folder in folders if folder not in accounted_for]:
        notes.append(f"Not ranked: {', '.join(alone)}. {_NEEDS}")
    if len(one_step) != 2:
        notes += dict.fromkeys(f"Warning about {e.name}: {w}" for e in everyone for w in e.warnings)
    return Comparison(REPORT_FORMAT, verdict, pairs, notes, ranked)


def _read(
    named: Sequence[tuple[Path, Selection]], verdict: str
) -> list[tuple[Path, list[RunScores]]]:
    """A folder of runs is one side, unless those are of several simulators."""
    together = {s.folder.resolve(): s for s in find_sources([folder for folder, _ in named])}
    sides: list[tuple[Path, list[RunScores]]] = []
    for folder, selection in named:
        sources = [
            structs.replace(together[source.folder.resolve()], folder=source.folder)
            for source in find_sources([folder])
        ]
        check_runs(sources, verdict, selection)
        found = [run for source in sources for run in run_scores(source, selection, verdict)]
        if not found:
            raise NextstateError(f"{folder} holds no one-step run, rollout or plan.")
        apart = grouped(found, lambda run: run.name).values()
        sides += [(folder if len(apart) == 1 else own[0].run.folder, own) for own in apart]
    if len(sides) > 2:  # A run may be named, and lie in a folder that is named too.
        sides = [*{side[0].run.folder.resolve(): (folder, side) for folder, side in sides}.values()]
    if len(sides) < 2:
        raise NextstateError("Give two or more runs to compare.")
    times = Counter(side[0].name for _, side in sides)
    for number, (_, side) in enumerate(sides, 1):
        if times[side[0].name] > 1:
            for run in side:
                run.name += f" ({number})"
    return sides

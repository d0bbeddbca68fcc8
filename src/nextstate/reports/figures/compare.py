"""What `compare` finds: the rankings of some runs, and each pair of one-step runs in detail."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import TypeVar

from msgspec import UNSET, Struct, UnsetType

from nextstate.core.actions import action_text
from nextstate.evaluate.one_step.measures import PROPER, REPLY_MEASURES, Measure
from nextstate.reports.figures.clusters import Unit
from nextstate.reports.figures.contest import (
    Contest,
    Key,
    RowScores,
    RunScores,
    judging_notes,
    older_episodes,
    require_scores,
    run_scores,
    shared,
)
from nextstate.reports.figures.ranking import Ranking, rankings
from nextstate.reports.figures.regression import Regression, regression
from nextstate.reports.figures.results import REPORT_FORMAT
from nextstate.reports.figures.sources import FoundRun, Selection, check_runs, runs_in
from nextstate.reports.statistics import MeanDifference, Rate, Standing
from nextstate.util.display.result import Result
from nextstate.util.errors import NextstateError
from nextstate.util.generic import first_few, grouped
from nextstate.util.parallel import rare_collection

_NEEDS = (
    "Runs are compared if they are of the same kind, and have finished the same rows of one task "
    "or the same episodes. Rollouts must have the same horizon and seed."
)
_Run = TypeVar("_Run", bound=RunScores)


class Side(Struct, frozen=True):
    """`unpaired` counts its answers to rows that the other side has not answered."""

    simulator: str
    folder: str
    condition: str
    unpaired: int
    gives_replies: bool | UnsetType = UNSET
    """False if replies are judged and it gives none."""


class Contrast(Struct, frozen=True):
    """B less A, on one kind of row. B `gained` the rows that it alone got right."""

    n: int
    games: int
    a: Rate
    b: Rate
    gained: int
    lost: int
    over_rows: MeanDifference | None
    mean_over_games: MeanDifference | None
    standing: Standing | None


class Flip(Struct, frozen=True):
    """A row that only one side got right. `errors` are those of the other, under `strict`."""

    game: str
    state_id: int
    action: str
    dynamic: bool
    right: str
    errors: list[str]


class Pair(Struct, frozen=True):
    """One condition of each run.

    `mismatched` rows share an id but not their content, and `unlike` ones were judged in different
    shapes or by different flags. Where replies are judged or the world is random, `measures` has
    those of the ranking.
    """

    a: Side
    b: Side
    rows: int
    mismatched: int
    dynamic: Contrast
    static: Contrast
    flipped: list[Flip]
    unit: Unit
    unlike: int
    measures: dict[str, Contrast] | UnsetType = UNSET


def _compare_two(
    a: Path, left: Sequence[RowScores], b: Path, right: Sequence[RowScores]
) -> tuple[list[Pair], list[str]]:
    """A pair for each condition that two folders share, and notes."""
    for folder, side in (a, left), (b, right):
        if len({run.condition for run in side}) < len(side):
            raise NextstateError(f"{folder} holds several runs of one condition. Name one of them.")
    matches = list(_matches(left, right))
    if not matches:
        has = [", ".join(run.condition for run in side) for side in (left, right)]
        raise NextstateError(
            f"No conditions pair up: {a} has {has[0]}, and {b} has {has[1]}. Name two of the same "
            "task with --a and --b."
        )
    for match in matches:
        require_scores(match)
    pairs = [_pair(one, other) for one, other in matches]
    notes = list(dict.fromkeys(filter(None, (_shapes_note(one, other) for one, other in matches))))
    if not any(pair.rows for pair in pairs):
        notes += _judging_notes(matches[0])
        cause = notes[0] if notes else _why_no_rows(pairs, *matches[0])
        raise NextstateError(f"{a} and {b} have no answered row in common. {cause}".strip())
    for name, side, matched in zip("AB", (left, right), zip(*matches, strict=True), strict=True):
        warnings = dict.fromkeys(warning for run in matched for warning in run.warnings)
        notes += [f"Warning about {name}: {warning}" for warning in warnings]
        if alone := sorted(run.condition for run in side if run not in matched):
            notes.append(f"Not compared, as only {name} has them: {', '.join(alone)}.")
    return pairs, notes


def _judging_notes(runs: Sequence[RunScores]) -> list[str]:
    alike = grouped(runs, lambda run: run.run.manifest.kind).values()
    named = ([(each.name, each.run.about.games, each.judging) for each in own] for own in alike)
    return [note for own in named for note in judging_notes(own)]


def _matches(left: Sequence[_Run], right: Sequence[_Run]) -> Iterator[tuple[_Run, _Run]]:
    """Equal conditions, or a task's two conditions where each side has just one."""
    for one in left:
        others = [run for run in right if run.topic == one.topic]
        only_one = len(others) == sum(run.topic == one.topic for run in left) == 1
        for other in others:
            if only_one or other.condition == one.condition:
                yield one, other


def _why_no_rows(pairs: list[Pair], a: RowScores, b: RowScores) -> str:
    if any(pair.mismatched for pair in pairs):
        return "Rows with the same id differ: the runs are of different data."
    if set(a.run.about.games) & set(b.run.about.games):
        return ""
    one, other = (", ".join(first_few(side.run.about.games, 3)) for side in (a, b))
    return (
        f"Their worlds differ: {one} against {other}. A log without `world` gives its file's name "
        "to its world."
    )


def _shapes_note(a: RowScores, b: RowScores) -> str | None:
    for world in sorted(set(a.run.about.games) & set(b.run.about.games)):
        if a.run.shape(world) != b.run.shape(world):
            return (
                f"A judged {world} in the shape {a.run.shape(world)} and B in the shape "
                f"{b.run.shape(world)}. Give both runs the same --shape and --unordered."
            )
    return None


def _pair(a: RowScores, b: RowScores) -> Pair:
    both = sorted(key for key in a.scores if key in b.scores)
    unlike = sum(a.judged_by(key) != b.judged_by(key) for key in both)
    contest = Contest([a, b], shared(a, b, both))
    first, (on_dynamic, on_static) = contest.measures[0], a.measures
    clusters = contest.paired(b, a, first).clusters

    def side(own: RowScores) -> Side:
        unpaired = len(own.scores) - len(both)
        names = own.run.about.simulator, str(own.run.folder), own.condition
        return Side(*names, unpaired, False if own.silent else UNSET)

    def contrast(measure: Measure) -> Contrast:
        paired, rate = contest.paired(b, a, measure), contest.rate(a, measure, clusters)
        return Contrast(
            n=rate.n,
            games=rate.games,
            a=rate,
            b=contest.rate(b, measure, clusters),
            gained=paired.gained,
            lost=paired.lost,
            over_rows=paired.over_rows,
            mean_over_games=paired.mean_over_games(),
            standing=paired.standing() if rate.n else None,
        )

    return Pair(
        a=side(a),
        b=side(b),
        rows=len(contest.keys),
        mismatched=len(both) - unlike - len(contest.keys),
        dynamic=contrast(on_dynamic),
        static=contrast(on_static),
        flipped=[] if first == PROPER else list(_flips(a, b, contest.keys, first.metric)),
        unit=clusters.unit,
        unlike=unlike,
        measures={m.name: contrast(m) for m in contest.measures}
        if first.name in REPLY_MEASURES or first == PROPER
        else UNSET,
    )


def _flips(a: RowScores, b: RowScores, keys: Sequence[Key], verdict: str) -> Iterator[Flip]:
    for key in keys:
        one, other = a.scores[key], b.scores[key]
        if one.metrics.get(verdict) != other.metrics.get(verdict):
            right, wrong = ("a", other) if one.metrics[verdict] else ("b", one)
            action = action_text(a.run.row_at(one.id).action)
            yield Flip(key[0], key[1], action, one.dynamic, right, list(wrong.errors))


class Comparison(Result, frozen=True):
    """What `nextstate compare --json` prints."""

    format: int
    verdict: str
    pairs: list[Pair]
    notes: list[str]
    rankings: list[Ranking]
    fail_if_worse: list[Regression] | UnsetType = UNSET

    def passed(self) -> bool:
        """False under `--fail-if-worse` if a later run is worse, or any is unfinished."""
        return not any(each.worse or each.missing for each in self.fail_if_worse or ())

    def unfinished(self) -> str | None:
        missing = any(each.missing for each in self.fail_if_worse or ())
        return "--fail-if-worse needs finished runs. Resume them first." if missing else None


@rare_collection()
def compare(
    sources: Sequence[FoundRun],
    named: Sequence[tuple[Path, Selection]],
    verdict: str,
    fail_if_worse: bool,
) -> Comparison:
    """Compare the folders that hold some runs, each `named` with the conditions to take from it."""
    sides = _read(sources, named, verdict)
    everyone = [run for _, side in sides for run in side]
    one_step = [(folder, [r for r in side if isinstance(r, RowScores)]) for folder, side in sides]
    one_step = [(folder, side) for folder, side in one_step if side]
    pairs: list[Pair] = []
    notes: list[str] = []
    refusals = []
    for (a, left), (b, right) in combinations(one_step, 2):
        try:
            found, said = _compare_two(a, left, b, right)
        except NextstateError as error:
            refusals.append(error)
        else:
            pairs += found
            if len(one_step) == 2:
                notes += said
    ranked, older = rankings(everyone, verdict), older_episodes(everyone)
    unlike = _judging_notes(everyone)
    if not (pairs or ranked):
        reason = (
            " ".join(unlike or older.values()) or f"These runs have nothing in common. {_NEEDS}"
        )
        raise refusals[0] if refusals else NextstateError(reason)
    notes += [*unlike, *older.values()]
    accounted_for = {place.folder for ranking in ranked for place in ranking.places} | set(older)
    without_score = {name for ranking in ranked for name in ranking.unscored or ()}
    folders = dict.fromkeys(str(e.run.folder) for e in everyone if e.name not in without_score)
    if alone := [folder for folder in folders if folder not in accounted_for]:
        notes.append(f"Not ranked: {', '.join(alone)}. {_NEEDS}")
    if len(one_step) != 2:
        notes += dict.fromkeys(f"Warning about {e.name}: {w}" for e in everyone for w in e.warnings)
    tests = list(_regressions(sides, notes)) if fail_if_worse else UNSET
    return Comparison(REPORT_FORMAT, verdict, pairs, notes, ranked, tests)


def _regressions(
    sides: Sequence[tuple[Path, list[RunScores]]], notes: Sequence[str]
) -> Iterator[Regression]:
    """Each later side against the first. One that cannot be tested must not pass."""
    (a, first), *others = sides
    for b, later in others:
        found = [regression(one, other) for one, other in _matches(first, later)]
        if not found or None in found:
            raise NextstateError(" ".join([f"Cannot test {b} against {a}.", *(notes or [_NEEDS])]))
        yield from filter(None, found)


def _read(
    everyone: Sequence[FoundRun], named: Sequence[tuple[Path, Selection]], verdict: str
) -> list[tuple[Path, list[RunScores]]]:
    """A folder of runs is one side, unless those are of several simulators."""
    by_folder = {source.folder.resolve(): source for source in everyone}
    sides: list[tuple[Path, list[RunScores]]] = []
    for folder, selection in named:
        sources = [by_folder[path] for path in dict.fromkeys(map(Path.resolve, runs_in(folder)))]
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

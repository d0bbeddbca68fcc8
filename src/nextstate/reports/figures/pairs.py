"""Two one-step runs compared in detail: a contest of two, and the rows on which they differ."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from nextstate.core.actions import action_text
from nextstate.reports.figures.clusters import Unit
from nextstate.reports.figures.contest import Contest
from nextstate.reports.figures.run_scores import Key, Measure, RowScores
from nextstate.reports.statistics.intervals import Rate
from nextstate.reports.statistics.paired import MeanDifference, Standing
from nextstate.util.errors import NextstateError
from nextstate.util.generic import first_few, grouped


class Side(Struct, frozen=True):
    """`unpaired` counts its answers to rows that the other side has not answered."""

    simulator: str
    folder: str
    condition: str
    unpaired: int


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
    shapes.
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


def compare_two(
    a: Path, left: Sequence[RowScores], b: Path, right: Sequence[RowScores]
) -> tuple[list[Pair], list[str]]:
    """A pair for each condition that two folders share, and notes."""
    _check_distinct(left)
    _check_distinct(right)
    matches = list(_matches(left, right))
    if not matches:
        has = [", ".join(run.condition for run in side) for side in (left, right)]
        raise NextstateError(
            f"No conditions pair up: {a} has {has[0]}, and {b} has {has[1]}. Name two of the same "
            "task with --a and --b."
        )
    pairs = [_pair(one, other) for one, other in matches]
    notes = list(dict.fromkeys(filter(None, (_shapes_note(one, other) for one, other in matches))))
    if not any(pair.rows for pair in pairs):
        if notes:
            raise NextstateError(f"The verdicts of {a} and {b} do not compare. {notes[0]}")
        cause = _why_no_rows(pairs, *matches[0])
        raise NextstateError(f"There is no row that both {a} and {b} have answered.{cause}")
    for name, side, matched in zip("AB", (left, right), zip(*matches, strict=True), strict=True):
        warnings = dict.fromkeys(warning for run in matched for warning in run.warnings)
        notes += [f"Warning about {name}: {warning}" for warning in warnings]
        if alone := sorted(run.condition for run in side if run not in matched):
            notes.append(f"Not compared, as only {name} has them: {', '.join(alone)}.")
    return pairs, notes


def _check_distinct(side: Sequence[RowScores]) -> None:
    for condition, runs in grouped(side, lambda run: run.condition).items():
        if len(runs) > 1:
            raise NextstateError(
                f"One folder holds several runs of {condition}, such as {runs[0].run.folder} and "
                f"{runs[1].run.folder}. Name one."
            )


def _matches(
    left: Sequence[RowScores], right: Sequence[RowScores]
) -> Iterator[tuple[RowScores, RowScores]]:
    """Equal conditions, or a task's two conditions where each side has just one."""
    for one in left:
        others = [run for run in right if run.topic == one.topic]
        only_one = len(others) == sum(run.topic == one.topic for run in left) == 1
        for other in others:
            if only_one or other.condition == one.condition:
                yield one, other


def _why_no_rows(pairs: list[Pair], a: RowScores, b: RowScores) -> str:
    if any(pair.mismatched for pair in pairs):
        return " Rows with the same id differ: the runs are of different data."
    if set(a.run.about.games) & set(b.run.about.games):
        return ""
    one, other = (", ".join(first_few(side.run.about.games, 3)) for side in (a, b))
    return (
        f" Their worlds differ: {one} against {other}. A log without `world` gives its file's name "
        "to its world."
    )


def _shapes_note(a: RowScores, b: RowScores) -> str | None:
    unlike = a.unlike_shapes(b)
    if not unlike:
        return None
    world, (one, other) = next(iter(unlike.items()))
    more = f", and {len(unlike) - 1:,} more worlds differ so" if len(unlike) > 1 else ""
    return (
        f"A judged {world} in the shape {one} and B in the shape {other}{more}. Give both runs the "
        "same --shape and --unordered."
    )


def _pair(a: RowScores, b: RowScores) -> Pair:
    both = sorted(key for key in a.scores if key in b.scores)
    unlike_worlds = a.unlike_shapes(b)
    unlike = sum(key[0] in unlike_worlds for key in both)
    contest = Contest([a, b], a.shared(b, both))
    on_dynamic, on_static = contest.measures
    clusters = contest.paired(b, a, on_dynamic).clusters

    def side(own: RowScores) -> Side:
        unpaired = len(own.scores) - len(both)
        return Side(own.run.about.simulator, str(own.run.folder), own.condition, unpaired)

    def contrast(measure: Measure) -> Contrast:
        paired, rate = contest.paired(b, a, measure), contest.rate(a, measure, clusters)
        return Contrast(
            n=rate.n,
            games=rate.games,
            a=rate,
            b=contest.rate(b, measure, clusters),
            gained=paired.gained,
            lost=paired.lost,
            over_rows=paired.over_rows(),
            mean_over_games=paired.mean_over_games(),
            standing=paired.standing(),
        )

    return Pair(
        a=side(a),
        b=side(b),
        rows=len(contest.keys),
        mismatched=len(both) - unlike - len(contest.keys),
        dynamic=contrast(on_dynamic),
        static=contrast(on_static),
        flipped=list(_flips(a, b, contest.keys, on_dynamic.metric)),
        unit=clusters.unit,
        unlike=unlike,
    )


def _flips(a: RowScores, b: RowScores, keys: Sequence[Key], verdict: str) -> Iterator[Flip]:
    for key in keys:
        one, other = a.scores[key], b.scores[key]
        if one.metrics[verdict] != other.metrics[verdict]:
            right, wrong = ("a", other) if one.metrics[verdict] else ("b", one)
            action = action_text(a.run.row_at(one.id).action)
            yield Flip(key[0], key[1], action, one.dynamic, right, list(wrong.errors))

"""Runs compared row by row, on the rows that both answered."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

from msgspec import Struct, structs

from nextstate.core.actions import action_text
from nextstate.evaluate.one_step.records import Condition
from nextstate.evaluate.one_step.stored import KIND, StoredRun
from nextstate.reports.figures.entrants import Entrant, entrants, older_episodes
from nextstate.reports.figures.ranking import Ranking, rankings
from nextstate.reports.figures.results import REPORT_FORMAT, check_verdict
from nextstate.reports.figures.sources import Selection, find_sources
from nextstate.reports.figures.units import Column, Unit, Units
from nextstate.reports.statistics.intervals import Rate
from nextstate.reports.statistics.paired import Shift, Standing
from nextstate.util.display.result import Result
from nextstate.util.errors import NextstateError
from nextstate.util.generic import first_few, grouped

_NEEDS = (
    "A run needs a rival of its own kind that has finished the same rows of one task, or the same "
    "episodes: for a rollout, of one horizon and seed."
)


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
    over_rows: Shift | None
    mean_over_games: Shift | None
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
    """One condition of each run. `mismatched` rows share an id but not their content, and
    `unlike` ones were judged under different shapes."""

    a: Side
    b: Side
    rows: int
    mismatched: int
    dynamic: Contrast
    static: Contrast
    flipped: list[Flip]
    unit: Unit
    unlike: int


class Comparison(Result, frozen=True):
    """What `nextstate compare --json` prints."""

    format: int
    verdict: str
    pairs: list[Pair]
    notes: list[str]
    rankings: list[Ranking]


Named = tuple[Path, Selection]
"""A folder as the user gave it, and the conditions to take from it."""


def compare(named: Sequence[Named], verdict: str = "strict") -> Comparison:
    """Rank all the runs. One-step runs are also compared in detail, two folders at a time."""
    check_verdict(verdict)
    sides = _read(named, verdict)
    pairs, refusals, notes = [], [], list[str]()
    of_rows = [side for side in sides if any(isinstance(e.run, StoredRun) for e in side[1])]
    for (a, left), (b, right) in combinations(of_rows, 2):
        try:
            found, said = _compare_two(a, _by_condition(left), b, _by_condition(right))
        except NextstateError as error:
            refusals.append(error)
        else:
            pairs += found
            notes += said if len(of_rows) == 2 else ()
    everyone = [entrant for _, side in sides for entrant in side]
    ranked = rankings(everyone, verdict)
    older = older_episodes(everyone)
    if not (pairs or ranked):
        if refusals:
            raise refusals[0]
        raise NextstateError(
            " ".join(older.values()) or f"These runs have nothing in common. {_NEEDS}"
        )
    notes += older.values()
    met = {place.folder for ranking in ranked for place in ranking.places}
    if alone := dict.fromkeys(
        f for e in everyone if (f := str(e.run.folder)) not in met | {*older}
    ):
        notes.append(f"Not ranked: {', '.join(alone)}. {_NEEDS}")
    if len(of_rows) != 2:
        warnings = (f"Warning about {e.name}: {w}" for e in everyone for w in e.warnings)
        notes += dict.fromkeys(warnings)
    return Comparison(REPORT_FORMAT, verdict, pairs, notes, ranked)


def _read(named: Sequence[Named], verdict: str) -> list[tuple[Path, list[Entrant]]]:
    """A folder of runs is one side, unless those are of several simulators."""
    together = {s.folder.resolve(): s for s in find_sources([folder for folder, _ in named])}
    sides: list[tuple[Path, list[Entrant]]] = []
    for folder, selection in named:
        sources = [
            structs.replace(together[source.folder.resolve()], folder=source.folder)
            for source in find_sources([folder])
        ]
        runs = [StoredRun(s.folder) for s in sources if s.manifest.kind == KIND]
        selection.check(condition for run in runs for condition in run.conditions)
        check_verdict(verdict, (run for run in runs if any(map(selection.allows, run.conditions))))
        found = [entrant for source in sources for entrant in entrants(source, selection, verdict)]
        if not found:
            raise NextstateError(f"{folder} holds no one-step run, rollout or plan.")
        apart = grouped(found, lambda entrant: entrant.name).values()
        sides += [(folder if len(apart) == 1 else own[0].run.folder, own) for own in apart]
    if len(sides) > 2:  # A run may be named, and lie in a folder that is named too.
        sides = [*{side[0].run.folder.resolve(): (folder, side) for folder, side in sides}.values()]
    if len(sides) < 2:
        raise NextstateError("Give two or more runs to compare.")
    times = Counter(side[0].name for _, side in sides)
    for number, (_, side) in enumerate(sides, 1):
        for entrant in side if times[side[0].name] > 1 else ():
            entrant.name += f" ({number})"
    return sides


def _by_condition(side: Sequence[Entrant]) -> dict[Condition, Entrant]:
    found: dict[Condition, Entrant] = {}
    for entrant in side:
        for condition in entrant.run.conditions if isinstance(entrant.run, StoredRun) else ():
            if str(condition) == entrant.condition and (
                (other := found.setdefault(condition, entrant)) is not entrant
            ):
                raise NextstateError(
                    f"One folder holds several runs of {condition!s}, such as "
                    f"{other.run.folder} and {entrant.run.folder}. Name one."
                )
    return found


def _compare_two(
    a: Path, left: dict[Condition, Entrant], b: Path, right: dict[Condition, Entrant]
) -> tuple[list[Pair], list[str]]:
    """Like conditions, or a task's two conditions where each side has just one."""
    matches = [(left[one], right[other]) for one, other in _matches([*left], [*right])]
    if not matches:
        has = [", ".join(map(str, side)) for side in (left, right)]
        raise NextstateError(
            f"No conditions pair up: {a} has {has[0]}, and {b} has {has[1]}. Name two of the same "
            "task with --a and --b."
        )
    pairs = [_pair(one, other) for one, other in matches]
    notes = list(dict.fromkeys(filter(None, (_unlike_in_words(*match) for match in matches))))
    if not any(pair.rows for pair in pairs):
        if notes:
            raise NextstateError(f"The verdicts of {a} and {b} do not compare. {notes[0]}")
        cause, worlds = "", [side.run.about.games for side in matches[0]]
        if any(pair.mismatched for pair in pairs):
            cause = " Rows with the same id differ: the runs are of different data."
        elif matches[0][0].shape(worlds[0][0]) != "objects" and not {*worlds[0]} & {*worlds[1]}:
            one, other = (", ".join(first_few(names, 3)) for names in worlds)
            cause = (
                f" Their worlds differ: {one} against {other}. A log without `world` gives its "
                "file's name to its world."
            )
        raise NextstateError(f"There is no row that both {a} and {b} have answered.{cause}")
    for n, (name, side) in enumerate((("A", left), ("B", right))):
        warnings = (warning for match in matches for warning in match[n].warnings)
        notes += [f"Warning about {name}: {warning}" for warning in dict.fromkeys(warnings)]
        if alone := sorted({*map(str, side)} - {match[n].condition for match in matches}):
            notes.append(f"Not compared, as only {name} has them: {', '.join(alone)}.")
    return pairs, notes


def _matches(
    left: Sequence[Condition], right: Sequence[Condition]
) -> Iterator[tuple[Condition, Condition]]:
    for one in left:
        own, others = ([c for c in side if c.task == one.task] for side in (left, right))
        if len(own) == len(others) == 1:
            yield one, others[0]
        elif one in others:
            yield one, one


def _unlike(a: Entrant, b: Entrant) -> dict[str, tuple[str, str]]:
    """The worlds that the two sides judged under different shapes, with those."""
    both = sorted(set(a.run.about.games) & set(b.run.about.games))
    return {w: (a.shape(w), b.shape(w)) for w in both if a.shape(w) != b.shape(w)}


def _unlike_in_words(a: Entrant, b: Entrant) -> str | None:
    if not (unlike := _unlike(a, b)):
        return None
    world, (one, other) = next(iter(unlike.items()))
    more = f", and {len(unlike) - 1:,} more worlds differ so" * (len(unlike) > 1)
    return (
        f"A judged {world} in the shape {one} and B in the shape {other}{more}. Give both runs the "
        "same --shape and --unordered."
    )


def _pair(a: Entrant, b: Entrant) -> Pair:
    assert isinstance(a.run, StoredRun)
    named, unlike = sorted(key for key in a.cases if key in b.cases), _unlike(a, b)
    keys, alike, flipped = a.shared(b, named), sum(key[0] not in unlike for key in named), []
    for key in keys:
        one, other = a.cases[key], b.cases[key]
        if one.right != other.right:
            right, errors = ("a", other.errors) if one.right else ("b", one.errors)
            action = action_text(a.run.row_at(key).action)
            flipped.append(Flip(key[0], key[1], action, one.dynamic, right, list(errors)))

    def side_of(own: Entrant) -> Side:
        unpaired = len(own.cases) - len(named)
        return Side(own.run.about.simulator, str(own.run.folder), own.condition, unpaired)

    first, second = a.column(keys), b.column(keys)
    units = Units(a.answers(keys), second - first, a.run)
    dynamic, static = (
        _contrast(units, own, first[own], second[own]) for own in units.kinds(units.everything)
    )
    return Pair(
        side_of(a), side_of(b), len(keys), alike - len(keys), dynamic, static, flipped,
        units.unit, len(named) - alike,
    )  # fmt: skip


def _contrast(units: Units, places: Column, a: Column, b: Column) -> Contrast:
    shifts = units.shift(places, b - a), units.shift(places, b - a, by_game=True)
    rates = units.rate(places, a), units.rate(places, b)
    gained, lost = int((b > a).sum()), int((b < a).sum())
    standing = units.standing(places, b - a)
    return Contrast(len(places), rates[0].games, *rates, gained, lost, *shifts, standing)

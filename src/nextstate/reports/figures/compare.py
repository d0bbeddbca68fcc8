"""Two runs compared row by row, on the rows that both answered."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from sys import intern

import numpy as np
from msgspec import Struct

from nextstate.data.store import RowKey
from nextstate.display.result import Result
from nextstate.errors import NextstateError
from nextstate.evaluate.one_step.records import Condition
from nextstate.evaluate.one_step.stored import KIND, StoredRun
from nextstate.generic import first_few
from nextstate.reports.figures.results import REPORT_FORMAT, check_verdict
from nextstate.reports.figures.sources import EVERYTHING, Selection, find_sources
from nextstate.reports.figures.units import Answers, Column, Unit, Units
from nextstate.reports.statistics.intervals import Rate
from nextstate.reports.statistics.paired import EPISODE_REVERSAL, Shift, shift
from nextstate.state.actions import action_text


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


class _Answer(Struct, frozen=True, gc=False):
    right: bool
    dynamic: bool
    episode: str
    errors: tuple[str, ...]


class _Answers(Struct, frozen=True):
    run: StoredRun
    condition: Condition
    rows: dict[RowKey, _Answer]


def compare(
    a: Path,
    b: Path,
    verdict: str = "strict",
    only_a: Selection = EVERYTHING,
    only_b: Selection = EVERYTHING,
) -> Comparison:
    """Compare like conditions, or a task's two conditions where each side has just one."""
    check_verdict(verdict)
    left, right = _read(a, verdict, only_a), _read(b, verdict, only_b)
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
        elif matches[0][0].run.about.shapes and set(worlds[0]).isdisjoint(worlds[1]):
            one, other = (", ".join(first_few(names, 3)) for names in worlds)
            cause = (
                f" Their worlds differ: {one} against {other}. A log without `world` gives its "
                "file's name to its world."
            )
        raise NextstateError(f"There is no row that both {a} and {b} have answered.{cause}")
    for n, (name, side) in enumerate((("A", left), ("B", right))):
        warnings = (warning for match in matches for warning in match[n].run.about.warnings)
        notes += [f"Warning about {name}: {warning}" for warning in dict.fromkeys(warnings)]
        if alone := sorted(map(str, side.keys() - {m[n].condition for m in matches})):
            notes.append(f"Not compared, as only {name} has them: {', '.join(alone)}.")
    return Comparison(REPORT_FORMAT, verdict, pairs, notes)


def _read(folder: Path, verdict: str, selection: Selection) -> dict[Condition, _Answers]:
    sources = find_sources([folder])
    runs = [StoredRun(s.folder) for s in sources if s.manifest.kind == KIND or len(sources) == 1]
    if not runs:
        raise NextstateError(f"{folder} holds no one-step run.")
    selection.check(condition for run in runs for condition in run.conditions)
    found: dict[Condition, _Answers] = {}
    for run in runs:
        own = {c: _Answers(run, c, {}) for c in run.conditions if selection.allows(c)}
        check_verdict(verdict, [run] if own else [])
        for condition in own.keys() & found.keys():
            raise NextstateError(
                f"{folder} holds several runs of {condition!s}, such as "
                f"{found[condition].run.folder} and {run.folder}. Name one."
            )
        for record in run.records():
            if side := own.get(record.condition):
                if not run.about.shapes:  # A log is read only if it has to be.
                    run.row(record)  # Refuses an answer to a row that the folder lacks.
                facts = record.dynamic, intern(record.episode or ""), tuple(record.errors)
                key = intern(record.game), record.state_id
                side.rows[key] = _Answer(getattr(record, verdict), *facts)
        found |= own
    return found


def _matches(
    left: Sequence[Condition], right: Sequence[Condition]
) -> Iterator[tuple[Condition, Condition]]:
    for one in left:
        own, others = ([c for c in side if c.task == one.task] for side in (left, right))
        if len(own) == len(others) == 1:
            yield one, others[0]
        elif one in others:
            yield one, one


def _unlike(a: _Answers, b: _Answers) -> dict[str, tuple[str, str]]:
    """The worlds that the two sides judged under different shapes, with those."""
    one, other = a.run.about, b.run.about
    both = sorted(set(one.games) & set(other.games))
    shapes = {w: (one.shapes.get(w, "objects"), other.shapes.get(w, "objects")) for w in both}
    return {world: pair for world, pair in shapes.items() if pair[0] != pair[1]}


def _unlike_in_words(a: _Answers, b: _Answers) -> str | None:
    if not (unlike := _unlike(a, b)):
        return None
    world, (one, other) = next(iter(unlike.items()))
    more = f", and {len(unlike) - 1:,} more worlds differ so" * (len(unlike) > 1)
    return (
        f"A judged {world} in the shape {one} and B in the shape {other}{more}. Give both runs the "
        "same --shape and --unordered."
    )


def _pair(a: _Answers, b: _Answers) -> Pair:
    named, unlike = sorted(key for key in a.rows if key in b.rows), _unlike(a, b)
    keys = alike = [key for key in named if key[0] not in unlike]
    digests = [side.run.manifest.settings.get("data") for side in (a, b)]
    if not (a.run.about.shapes and digests[0] and digests[0] == digests[1]):
        keys = [key for key in alike if _content(a.run, key) == _content(b.run, key)]
    answers, flipped = Answers(), []
    for key in keys:
        one, other = a.rows[key], b.rows[key]
        answers.add(key, one.episode, one.dynamic)
        if one.right != other.right:
            right, errors = ("a", other.errors) if one.right else ("b", one.errors)
            action = action_text(a.run.row_at(key).action)
            flipped.append(Flip(*key, action, one.dynamic, right, list(errors)))

    def side_of(own: _Answers) -> Side:
        name, unpaired = str(own.condition), len(own.rows) - len(named)
        return Side(own.run.about.simulator, str(own.run.folder), name, unpaired)

    first, second = (np.array([own.rows[key].right for key in keys], int) for own in (a, b))
    units = Units(answers, second - first, a.run)
    dynamic, static = (
        _contrast(units, own, first[own], second[own]) for own in units.kinds(units.everything)
    )
    return Pair(
        side_of(a), side_of(b), len(keys), len(alike) - len(keys), dynamic, static, flipped,
        units.unit, len(named) - len(alike),
    )  # fmt: skip


def _content(run: StoredRun, key: RowKey) -> str:
    if run.about.shapes:
        run.row_at(key)  # Refuses an answer to a row that the folder lacks.
    return run.rows.digest([key])


def _contrast(units: Units, places: Column, a: Column, b: Column) -> Contrast:
    nets = units.clusters(places, b - a)
    over_rows = mean_over_games = None
    if nets and units.unit.name == "games":
        over_rows, mean_over_games = shift(nets), shift((1, net / n) for n, net in nets)
    elif nets:
        over_rows = shift(nets, EPISODE_REVERSAL)
    rates = units.rate(places, a), units.rate(places, b)
    gained, lost = int((b > a).sum()), int((b < a).sum())
    return Contrast(len(places), rates[0].games, *rates, gained, lost, over_rows, mean_over_games)

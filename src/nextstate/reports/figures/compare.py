"""Two runs compared row by row, on the rows that both answered."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from nextstate.data.store import RowKey
from nextstate.display.result import Result
from nextstate.errors import NextstateError
from nextstate.evaluate.one_step.records import Condition, Record
from nextstate.evaluate.one_step.stored import KIND, StoredRun
from nextstate.reports.figures.results import REPORT_FORMAT, check_verdict
from nextstate.reports.figures.sources import EVERYTHING, Selection, find_sources
from nextstate.reports.statistics.intervals import Rate, across_games
from nextstate.reports.statistics.paired import Shift, shift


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
    """One condition of each run. `mismatched` rows share an id but not their content."""

    a: Side
    b: Side
    rows: int
    mismatched: int
    dynamic: Contrast
    static: Contrast
    flipped: list[Flip]


class Comparison(Result, frozen=True):
    """What `nextstate compare --json` prints."""

    format: int
    verdict: str
    pairs: list[Pair]
    notes: list[str]


class _Answers(Struct, frozen=True):
    run: StoredRun
    condition: Condition
    rows: dict[RowKey, Record]
    """Without their texts. `strict` holds the verdict that was asked for."""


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
    if not any(pair.rows for pair in pairs):
        alike = any(pair.mismatched for pair in pairs)
        cause = " Rows with the same id differ: the runs are of different data." if alike else ""
        raise NextstateError(f"There is no row that both {a} and {b} have answered.{cause}")
    notes = []
    for n, (name, side) in enumerate((("A", left), ("B", right))):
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
        for condition in own.keys() & found.keys():
            raise NextstateError(
                f"{folder} holds several runs of {condition!s}, such as "
                f"{found[condition].run.folder} and {run.folder}. Name one."
            )
        for record in run.records():
            if record.condition in own:
                run.row(record)  # Refuses an answer to a row that the folder lacks.
                answer = replace(record, strict=getattr(record, verdict), response="", reasoning="")
                own[record.condition].rows[record.game, record.state_id] = answer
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


def _pair(a: _Answers, b: _Answers) -> Pair:
    named = sorted(a.rows.keys() & b.rows.keys())
    keys = [key for key in named if a.run.rows.digest([key]) == b.run.rows.digest([key])]
    flipped = []
    for key in keys:
        one, other = a.rows[key], b.rows[key]
        if one.strict != other.strict:
            right, errors = ("a", other.errors) if one.strict else ("b", one.errors)
            flipped.append(Flip(*key, a.run.rows[key].action, one.dynamic, right, errors))

    def side(own: _Answers) -> Side:
        name, unpaired = str(own.condition), len(own.rows) - len(named)
        return Side(own.run.about.simulator, str(own.run.folder), name, unpaired)

    dynamic, static = (
        _contrast(a, b, [key for key in keys if a.rows[key].dynamic == kind])
        for kind in (True, False)
    )
    return Pair(side(a), side(b), len(keys), len(named) - len(keys), dynamic, static, flipped)


def _contrast(a: _Answers, b: _Answers, keys: Sequence[RowKey]) -> Contrast:
    games = defaultdict(list)
    for key in keys:
        games[key[0]].append((a.rows[key].strict, b.rows[key].strict))
    counts = [(len(g), sum(x for x, _ in g), sum(y for _, y in g)) for g in games.values()]
    return Contrast(
        n=len(keys),
        games=len(games),
        a=across_games((n, first) for n, first, _ in counts),
        b=across_games((n, second) for n, _, second in counts),
        gained=sum(game.count((False, True)) for game in games.values()),
        lost=sum(game.count((True, False)) for game in games.values()),
        over_rows=shift([(n, y - x) for n, x, y in counts]) if keys else None,
        mean_over_games=shift([(1, (y - x) / n) for n, x, y in counts]) if keys else None,
    )

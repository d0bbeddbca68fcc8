"""Adding records up into the figures of a run."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import chain

from msgspec import Struct

from nextstate.evaluate.one_step.records import Condition, Record
from nextstate.models.base import Usage


class Accuracy(Struct, frozen=True):
    """`accuracy` is the share of rows; the paper gives `mean_over_games`. None if no rows."""

    n: int
    correct: int
    accuracy: float | None
    mean_over_games: float | None
    by_game: dict[str, tuple[int, int]]
    """Each game's (n, correct)."""


class Split(Struct, frozen=True):
    """A verdict's figures on the rows where something changes, and on the others."""

    dynamic: Accuracy
    static: Accuracy


class Baseline(Struct, frozen=True):
    """What copying the input scores on the same rows."""

    strict: Split
    paper: Split


class Figures(Struct, frozen=True):
    """One condition's result. `failed` rows got no answer, and are in no `n`."""

    simulator: str
    task: str
    answer: str
    rules: str
    rows: int
    failed: int
    strict: Split
    paper: Split
    copy: Baseline
    unreadable: int
    refused: int
    cut_off: int
    too_long: int
    usage: Usage


class Summary(Struct, frozen=True):
    """A run's result. `stopped` says why rows are unanswered, if any are.

    `warnings` are reasons to doubt the figures. `reused` answers needed no request of their own,
    and the oldest from the shared cache was bought on `reused_since`. `dropped` are our defaults
    that the server rejected. `maybe_billed` dollars may have gone on replies that never came.
    """

    conditions: list[Figures]
    data: str
    folder: str | None = None
    stopped: str | None = None
    warnings: list[str] = []
    reused: int = 0
    reused_since: str | None = None
    answered_by: str | None = None
    dropped: list[str] = []
    maybe_billed: float = 0.0
    changed: int | None = None
    """For a run that is judged again, how many answers got another verdict than the stored one."""


_CAUSES = {
    "too_long": "had a prompt too long for the model. The server's context is likely too small: "
    "raise it, or shorten the prompt with --rules none",
    "cut_off": "were cut off. Likely the token limit or the context leaves too little room "
    "(--max-tokens), or the model repeats itself",
    "unreadable": "could not be read. Likely the model does not write the JSON that was asked for, "
    "or the answers are for another --task or --answer",
    "refused": "were refused. Likely a content filter objects to the prompt",
}


def doubts(conditions: Iterable[Figures]) -> list[str]:
    """A warning for each condition in which most answers hold no prediction."""
    found = []
    for figures in conditions:
        counts = {outcome: getattr(figures, outcome) for outcome in _CAUSES}
        empty, answered = sum(counts.values()), figures.rows - figures.failed
        if empty > answered / 2:
            most = max(counts, key=counts.__getitem__)
            found.append(
                f"{figures.task}/{figures.answer}/{figures.rules}: {empty:,} of {answered:,} "
                f"answers hold no prediction, so the figures say little of the model. "
                f"{counts[most]:,} {_CAUSES[most]}."
            )
    return found


class Tally:
    """Running counts, of a size that does not grow with the rows."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self._counts: dict[Condition, Counter[_Cell]] = defaultdict(Counter)
        self._usage: dict[Condition, Usage] = defaultdict(Usage)
        self.reused = 0
        self.reused_since: str | None = None
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        """Count a record."""
        cell = _Cell(record.game, record.dynamic, record.outcome, record.paper, record.copy_paper)
        condition = record.condition
        self._counts[condition][cell] += 1
        self._usage[condition] += record.usage
        self.reused += record.reused
        if record.bought:
            self.reused_since = min(record.bought, self.reused_since or record.bought)

    @property
    def usage(self) -> Usage:
        """What the answers record."""
        return sum(self._usage.values(), Usage())

    def figures(
        self, simulator: str, rows: Mapping[Condition, int], paid: Usage | None = None
    ) -> list[Figures]:
        """The figures of each condition, given how many rows it has in all.

        What was `paid` for and is in no answer goes to the first unfinished condition.
        """
        unfinished = (c for c, total in rows.items() if self._counts[c].total() < total)
        debtor, rest = next(chain(unfinished, rows), None), (paid or Usage()).beyond(self.usage)
        return [
            self._figures(simulator, condition, total, rest if condition == debtor else Usage())
            for condition, total in rows.items()
        ]

    def _figures(self, simulator: str, condition: Condition, rows: int, rest: Usage) -> Figures:
        cells = self._counts[condition]

        def split(right: Callable[[_Cell], bool]) -> Split:
            return Split(_accuracy(cells, True, right), _accuracy(cells, False, right))

        def count(outcome: str) -> int:
            return sum(n for cell, n in cells.items() if cell.outcome == outcome)

        return Figures(
            simulator=simulator,
            task=condition.task,
            answer=condition.answer,
            rules=condition.rules,
            rows=rows,
            failed=rows - cells.total(),
            strict=split(lambda cell: cell.outcome == "right"),
            paper=split(lambda cell: cell.paper),
            copy=Baseline(
                split(lambda cell: not cell.dynamic), split(lambda cell: cell.copy_paper)
            ),
            unreadable=count("unreadable"),
            refused=count("refused"),
            cut_off=count("cut_off"),
            too_long=count("too_long"),
            usage=self._usage[condition] + rest,
        )


class _Cell(Struct, frozen=True):
    game: str
    dynamic: bool
    outcome: str
    paper: bool
    copy_paper: bool


def _accuracy(cells: Counter[_Cell], dynamic: bool, right: Callable[[_Cell], bool]) -> Accuracy:
    rows: Counter[str] = Counter()
    correct: Counter[str] = Counter()
    for cell, count in cells.items():
        if cell.dynamic == dynamic:
            rows[cell.game] += count
            correct[cell.game] += count * right(cell)
    if not rows:
        return Accuracy(0, 0, None, None, {})
    by_game = {game: (rows[game], correct[game]) for game in sorted(rows)}
    mean = sum(good / n for n, good in by_game.values()) / len(by_game)
    return Accuracy(rows.total(), correct.total(), correct.total() / rows.total(), mean, by_game)

"""Adding records up into the figures of a run."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, Self

from msgspec import UNSET, Struct, structs

from nextstate.evaluate.one_step.records import Condition, Record
from nextstate.models.base import Usage
from nextstate.util.display.result import Result
from nextstate.util.display.table import Block, Cell, Table

_FREE = Usage()


class Accuracy(Struct, frozen=True):
    """`accuracy` is the share of rows; the paper gives `mean_over_games`. None if no rows."""

    n: int
    correct: int
    accuracy: float | None
    mean_over_games: float | None
    by_game: dict[str, tuple[int, int]]
    """Each game's (n, correct)."""

    @classmethod
    def of(cls, by_game: dict[str, tuple[int, int]]) -> Self:
        """From games that each have some rows."""
        if not by_game:
            return cls(0, 0, None, None, {})
        rows, correct = map(sum, zip(*by_game.values(), strict=True))
        mean = sum(good / n for n, good in by_game.values()) / len(by_game)
        return cls(rows, correct, correct / rows, mean, by_game)


class Split(Struct, frozen=True):
    """A verdict's figures on the rows where something changes, and on the others."""

    dynamic: Accuracy
    static: Accuracy


class Baseline(Struct, frozen=True):
    """What copying the input scores on the same rows."""

    strict: Split
    paper: Split | None


class Agreement(Struct, frozen=True):
    """The `strict` figures of the answers that have one confidence, to two decimals."""

    confidence: float
    strict: Split


class Counted(Struct, frozen=True):
    """One condition's counts. `failed` rows got no answer, and are in no `n`."""

    simulator: str
    task: str
    answer: str
    rules: str
    rows: int
    failed: int
    unreadable: int
    refused: int
    cut_off: int
    too_long: int
    crashed: int
    usage: Usage

    @property
    def condition(self) -> str:
        return f"{self.task}/{self.answer}/{self.rules}"


class Figures(Counted, frozen=True):
    """One condition's result. A log has no `paper` verdict; one of text has a mean `word_f1`.

    `misordered` wrong answers differ only in the order of the lists under `misordered_keys`.
    """

    strict: Split
    paper: Split | None
    copy: Baseline
    word_f1: dict[str, float | None] | None = None
    by_agreement: list[Agreement] | None = None
    misordered: int = 0
    misordered_keys: Sequence[str] = ()


class Summary(Result, frozen=True):
    """A run's result. `stopped` says why rows are unanswered, if any are.

    `warnings` are reasons to doubt the figures. `reused` answers needed no request of their own,
    and the oldest from the shared cache was bought on `reused_since`. `dropped` are our defaults
    that the server rejected. `maybe_billed` dollars may have gone on replies that never came.
    """

    conditions: list[Figures]
    data: str
    folder: str | None = None
    stopped: str | None = None
    warnings: Sequence[str] = ()
    reused: int = 0
    reused_since: str | None = None
    answered_by: str | None = None
    dropped: Sequence[str] = ()
    maybe_billed: float = 0.0
    changed: int | None = None
    """For a run that is judged again, how many answers got another verdict than the stored one."""
    first_crash: str | None = None

    def without_folder(self) -> Self:
        return structs.replace(self, folder=None)

    def unfinished(self) -> str | None:
        left = sum(figures.failed for figures in self.conditions)
        words = f"{self.stopped} Rows unanswered: {left:,}. The same command resumes."
        return words if self.stopped and left else None

    def blocks(self) -> Iterator[Block]:
        yield from (f"Warning: {warning}" for warning in self.warnings)
        rows = [_line(f, kind) for f in self.conditions for kind in ("dynamic", "static")]
        title = f"{self.conditions[0].simulator} on {self.data}"
        caption = "Shares of rows. Something changes in a dynamic row; copy predicts no change."
        header = ["condition", "rows", "n", "strict", "copy"]
        header += ["paper", "copy"] * any(each.paper for each in self.conditions)
        header += ["word F1"] * any(each.word_f1 for each in self.conditions)
        rows = [[*row, None][: len(header)] for row in rows]
        yield Table("run", title, caption, header, rows, 2)
        if rows := [_agreed(f, each) for f in self.conditions for each in f.by_agreement or ()]:
            caption = "Rows right under strict, by the share of samples that gave the answer."
            header = ["condition", "agreement", "dynamic", "static"]
            yield Table("agreement", "Accuracy by agreement", caption, header, rows, 2)
        for each in self.conditions:
            apart = [f"{n:,} {words}" for k, words in _APART.items() if (n := getattr(each, k))]
            if apart:
                yield f"{each.condition}: among the wrong answers, {', '.join(apart)}."
            if each.failed:
                yield f"{each.condition}: {each.failed:,} unanswered rows are in no figure."
        if self.first_crash:
            yield f"The first crash was on {self.first_crash}"
        if (usage := sum((each.usage for each in self.conditions), Usage())).input_tokens:
            yield usage.in_words()
        if self.maybe_billed:
            yield f"Uncounted requests may have cost up to ${self.maybe_billed:,.4f} more."
        if self.reused:
            since = f", the oldest bought on {self.reused_since}" if self.reused_since else ""
            yield f"Answers reused, from the cache or an equal prompt: {self.reused:,}{since}."
        if self.changed is not None:
            yield f"Verdicts changed from the stored ones: {self.changed:,}."
        if self.answered_by:
            yield f"The server named its model: {self.answered_by}"
        if self.folder:
            yield f"Run folder: {self.folder}"


class StudySummary(Summary, frozen=True):
    """`report` is the page of a finished study. `note` says how it differs from the paper's."""

    report: str | None = None
    note: str | None = None

    def blocks(self) -> Iterator[Block]:
        yield from super().blocks()
        yield from [f"Report: {self.report}"] if self.report else []


def _line(figures: Figures, kind: str) -> list[Cell]:
    line: list[Cell] = [figures.condition, kind, getattr(figures.strict, kind).n]
    for own, copy in (figures.strict, figures.copy.strict), (figures.paper, figures.copy.paper):
        if own is None:
            f1 = (figures.word_f1 or {}).get(kind)
            line.append(None if f1 is None else f"{f1:.1%}")
        elif (found := getattr(own, kind)).n:
            line += (
                f"{found.correct:,} = {found.accuracy:.1%}",
                f"{getattr(copy, kind).accuracy:.1%}",
            )
        else:
            line += None, None
    return line


def _agreed(figures: Figures, each: Agreement) -> list[Cell]:
    parts = each.strict.dynamic, each.strict.static
    shares = (f"{p.correct:,} of {p.n:,} = {p.accuracy:.1%}" if p.n else None for p in parts)
    return [figures.condition, f"{each.confidence:.0%}", *shares]


_APART = {
    "unreadable": "unreadable",
    "refused": "refused",
    "cut_off": "cut off at the token limit",
    "too_long": "with a prompt too long for the model",
    "crashed": "crashed",
}
_CAUSES = {
    "too_long": "had a prompt too long for the model. The server's context is likely too small: "
    "raise it, or shorten the prompt with --rules none",
    "cut_off": "were cut off. Likely the token limit or the context leaves too little room "
    "(--max-tokens), or the model repeats itself",
    "unreadable": "could not be read. Likely the model does not write the JSON that was asked for, "
    "or the answers are for another --task or --answer",
    "refused": "were refused. Likely a content filter objects to the prompt",
    "crashed": "crashed. The report gives each line and message",
}


def doubts(conditions: Iterable[Figures]) -> list[str]:
    """Warnings that most answers hold no prediction, or that some are wrong only in order."""
    found = []
    for figures in conditions:
        if figures.misordered:
            found.append(
                f"{figures.condition}: {figures.misordered:,} of the wrong answers differ only in "
                "the order of a list. If that order means nothing, give --unordered "
                f"{','.join(figures.misordered_keys)}."
            )
        counts = {outcome: getattr(figures, outcome) for outcome in _CAUSES}
        empty, answered = sum(counts.values()), figures.rows - figures.failed
        if empty > answered / 2:
            most = max(counts, key=counts.__getitem__)
            found.append(
                f"{figures.condition}: {empty:,} of {answered:,} "
                f"answers hold no prediction, so the figures say little of the model. "
                f"{counts[most]:,} {_CAUSES[most]}."
            )
    return found


class Tally:
    """Running counts, of a size that does not grow with the rows."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self._counts: dict[Condition, Counter[_Cell]] = defaultdict(Counter)
        self._usage: dict[Condition, Usage] = defaultdict(Usage)
        self._f1: dict[tuple[Condition, bool], list[float]] = defaultdict(lambda: [0, 0.0])
        self.reused = 0
        self.reused_since: str | None = None
        self.first_crash = ""
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        """Count a record."""
        agreed = None if record.confidence is UNSET else round(record.confidence, 2)
        verdicts = record.outcome, record.paper, record.copy_paper
        cell = _Cell(record.game, record.dynamic, *verdicts, agreed, record.misordered or ())
        condition = record.condition
        self._counts[condition][cell] += 1
        if record.usage != _FREE:
            self._usage[condition] += record.usage
        if record.f1 is not UNSET:
            sums = self._f1[condition, record.dynamic]
            sums[:] = sums[0] + 1, sums[1] + record.f1
        self.reused += record.reused
        if record.outcome == "crashed" and not self.first_crash:
            self.first_crash = f"row {record.state_id} of {record.game}: {record.response}"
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

        def split(right: Callable[[_Cell], bool | None]) -> Split:
            return Split(_accuracy(cells, True, right), _accuracy(cells, False, right))

        def at(level: float) -> Split:
            return split(lambda c: c.outcome == "right" if c.confidence == level else None)

        levels = sorted({c.confidence for c in cells if c.confidence is not None}, reverse=True)
        apart: Any = {k: sum(n for c, n in cells.items() if c.outcome == k) for k in _APART}
        papers = not cells or any(cell.paper is not None for cell in cells)
        sums = {k: self._f1[condition, k == "dynamic"] for k in ("dynamic", "static")}
        f1 = {kind: total / count if count else None for kind, (count, total) in sums.items()}
        return Figures(
            simulator=simulator,
            **structs.asdict(condition),
            rows=rows,
            failed=rows - cells.total(),
            strict=split(lambda cell: cell.outcome == "right"),
            paper=split(lambda cell: cell.paper) if papers else None,
            word_f1=f1 if any(count for count, _ in sums.values()) else None,
            by_agreement=[Agreement(level, at(level)) for level in levels] or None,
            copy=Baseline(
                split(lambda cell: not cell.dynamic),
                split(lambda cell: cell.copy_paper) if papers else None,
            ),
            misordered=sum(count for cell, count in cells.items() if cell.misordered),
            misordered_keys=sorted({key for cell in cells for key in cell.misordered}),
            **apart,
            usage=self._usage[condition] + rest,
        )


class _Cell(Struct, frozen=True, cache_hash=True, gc=False):
    game: str
    dynamic: bool
    outcome: str
    paper: bool | None
    copy_paper: bool | None
    confidence: float | None
    misordered: tuple[str, ...]


def _accuracy(
    cells: Counter[_Cell], dynamic: bool, right: Callable[[_Cell], bool | None]
) -> Accuracy:
    rows: Counter[str] = Counter()
    correct: Counter[str] = Counter()
    for cell, count in cells.items():
        if cell.dynamic == dynamic and (is_right := right(cell)) is not None:
            rows[cell.game] += count
            correct[cell.game] += count * is_right
    return Accuracy.of({game: (rows[game], correct[game]) for game in sorted(rows)})

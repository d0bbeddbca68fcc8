"""The records of a one-step run added up into its figures, and how those are printed."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Self

from msgspec import UNSET, Struct, UnsetType, structs

from nextstate.evaluate.metrics import (
    MEANS,
    METRICS,
    REPLY,
    STRICT,
    VERDICTS,
    WHOLE,
    Metric,
    with_fields,
)
from nextstate.evaluate.one_step.measures import in_words
from nextstate.evaluate.one_step.proper_score import PROPER_SCORE, PROPER_SCORE_EXPLAINED
from nextstate.evaluate.one_step.records import Condition, Record, condition_in_words, scored_fields
from nextstate.evaluate.one_step.replies import Count, Replies, ReplyTally, reply_blocks
from nextstate.evaluate.runs.summary import RunSummary, left_to_resume
from nextstate.evaluate.scores import Accuracy, ScoreTable, Split
from nextstate.models.base import Usage
from nextstate.util.display.table import Block, Cell, Share, Table, out_of, percent, with_share

ROW_KINDS = ("dynamic", "static")
ROW_KINDS_EXPLAINED = "Something changes in a dynamic row, and nothing in a static one."

_NO_PREDICTION = {
    "unreadable": "unreadable",
    "refused": "refused",
    "cut_off": "cut off at the token limit",
    "too_long": "with a prompt too long for the model",
    "crashed": "crashed",
}
_LIKELY_CAUSES = {
    "too_long": "had a prompt too long for the model. The server's context is likely too small: "
    "raise it, or shorten the prompt with --rules none",
    "cut_off": "were cut off. Likely the token limit or the context leaves too little room "
    "(--max-tokens), or the model repeats itself",
    "unreadable": "could not be read. Likely the model does not write the JSON that was asked for, "
    "or the answers are for another --task or --answer",
    "refused": "were refused. Likely a content filter objects to the prompt",
    "crashed": "crashed. The report gives each line and message",
}


@with_fields(VERDICTS)
class Baseline(Struct, frozen=True):
    """What copying the input scores on the same rows, under each verdict."""

    strict: Split
    paper: Split | None = None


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


@with_fields([*VERDICTS, *MEANS])
class Figures(Counted, frozen=True, kw_only=True):
    """One condition's result, with a field for each metric, which is None where it does not apply.

    `misordered` wrong answers differ only in the order of the lists under `misordered_keys`.
    """

    strict: Split
    paper: Split | None = None
    reply: Replies | None = None
    whole: Count | None = None
    copy: Baseline
    by_agreement: list[Agreement] | None = None
    misordered: int = 0
    misordered_keys: Sequence[str] = ()
    proper_score: Share | None = None

    def ranked_by(self) -> tuple[str, Count | Accuracy]:
        """The name and the figure of the first measure that has any rows."""
        if self.whole:
            return "whole", self.whole
        if self.reply:
            return ("known", self.reply.known) if self.reply.known.n else ("open", self.reply.open)
        if self.strict.static.n and not self.strict.dynamic.n:
            return "static", self.strict.static
        return "dynamic", self.strict.dynamic


class Minimum(Struct, frozen=True):
    """The test of `--min` on one condition: whether `correct` of `n` reach the `share`.

    Where the measure is the proper score, its `value` must reach it, and `correct` is None.
    """

    condition: str
    measure: str
    n: int
    correct: int | None
    share: float
    passed: bool
    value: float | UnsetType = UNSET

    @classmethod
    def of(cls, figures: Figures, share: float) -> Self:
        """A condition with unanswered rows does not pass."""
        if figures.proper_score:
            n, value = figures.rows - figures.failed, figures.proper_score.value
            passed = not figures.failed and round(value, 9) >= share
            return cls(figures.condition, PROPER_SCORE, n, None, share, passed, value)
        measure, found = figures.ranked_by()
        passed = not figures.failed and found.accuracy is not None and found.accuracy >= share
        return cls(figures.condition, measure, found.n, found.correct, share, passed)

    def in_words(self, which: str) -> str:
        start = f"{'Passed' if self.passed else 'Failed'} --min {self.share:g}{which}"
        if self.correct is None:
            return f"{start}: the world is random, and the proper score is {self.value:.3f}."
        counts = f"{self.correct:,} of {self.n:,} {in_words(self.measure)} are right"
        return f"{start}: {counts} ({percent(self.correct / (self.n or 1))}%)."


class Summary(RunSummary, frozen=True):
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
    min: list[Minimum] | UnsetType = UNSET

    def tested(self, share: float | None) -> Self:
        """With the test of `--min`, if that is given."""
        if share is None:
            return self
        return structs.replace(self, min=[Minimum.of(each, share) for each in self.conditions])

    def passed(self) -> bool:
        """False if a condition is below `--min`, or has rows unanswered under it."""
        return all(each.passed for each in self.min or ())

    def unfinished(self) -> str | None:
        left = sum(figures.failed for figures in self.conditions)
        if left and self.min and not self.stopped:
            return f"--min needs every row answered. Rows unanswered: {left:,}."
        return left_to_resume(self.stopped, "Rows unanswered", left) if self.stopped else None

    def blocks(self) -> Iterator[Block]:
        yield from (f"Warning: {warning}" for warning in self.warnings)
        if with_states := [each for each in self.conditions if each.whole or not each.reply]:
            yield self._table(with_states)
        for each in self.conditions:
            if each.reply:
                title = f"Replies of {each.simulator} on {self.data}{_which(each, self.conditions)}"
                yield from reply_blocks(title, each.reply, each.whole)
        yield from self._agreement()
        yield from self._proper_scores()
        for each in self.conditions:
            counts = {words: getattr(each, key) for key, words in _NO_PREDICTION.items()}
            which = _which(each, self.conditions)
            if listed := ", ".join(f"{n:,} {words}" for words, n in counts.items() if n):
                yield f"Among the wrong answers{which}: {listed}."
            if each.failed:
                yield f"Unanswered rows{which}, which are in no figure: {each.failed:,}."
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
        if self.min and not self.unfinished():
            for test, each in zip(self.min, self.conditions, strict=True):
                yield test.in_words(_which(each, self.conditions))

    def _table(self, conditions: Sequence[Figures]) -> Table:
        """What all conditions share is in the title, and the rest has a column."""
        first = conditions[0]
        parts = "task", "answer", "rules"
        varying = [p for p in parts if len({getattr(f, p) for f in conditions}) > 1]
        title = f"{first.simulator} on {self.data}"
        if shared := [f"{p} {getattr(first, p)}" for p in parts if p not in varying]:
            title += f" ({', '.join(shared)})"
        metrics = [
            m
            for m in METRICS
            if "state" in m.judges and any(getattr(f, m.name) for f in conditions)
        ]
        header = [*varying, "kind", "rows"]
        for metric in metrics:
            if metric.kind != "verdict":
                header.append(metric.label)
            elif sum(m.kind == "verdict" for m in metrics) > 1:
                header += f"right ({metric.label})", f"baseline ({metric.label})"
            else:
                header += "right", "baseline"
        rows = []
        for figures in conditions:
            for kind in ROW_KINDS:
                row = [*(getattr(figures, p) for p in varying), kind]
                row.append(getattr(figures.strict, kind).n)
                rows.append(row + [c for m in metrics for c in _cells(figures, m, kind)])
        caption = [ROW_KINDS_EXPLAINED, "The baseline predicts that nothing changes."]
        caption += [m.explained() for m in metrics if any(m.label in name for name in header)]
        return Table("run", title, " ".join(caption), header, rows, len(varying) + 1)

    def _proper_scores(self) -> Iterator[str]:
        for each in self.conditions:
            if score := each.proper_score:
                yield (
                    f"Proper score{_which(each, self.conditions)}: {score.value:.3f} (95% interval "
                    f"{score.low:.3f} to {score.high:.3f})."
                )
        if any(each.proper_score for each in self.conditions):
            yield (
                "The world is random, so runs are ranked by that, and the shares above are of one "
                f"draw. {PROPER_SCORE_EXPLAINED}"
            )

    def _agreement(self) -> Iterator[Table]:
        caption = "Rows that are right, by the share of the votes that went to the answer."
        for figures in self.conditions:
            pooled = figures.reply and not figures.whole
            rows: list[list[Cell]] = []
            for each in figures.by_agreement or ():
                kinds = each.strict.dynamic, each.strict.static
                shares = [_share(*kinds)] if pooled else map(_share, kinds)
                rows.append([f"{each.confidence:.0%}", *shares])
            if rows:
                title = f"Accuracy by agreement{_which(figures, self.conditions)}"
                header = ("agreement", "replies") if pooled else ("agreement", *ROW_KINDS)
                yield Table("agreement", title, caption, header, rows)


class StudySummary(Summary, frozen=True):
    """`report` is the page of a finished study. `note` says how it differs from the paper's."""

    report: str | None = None
    note: str | None = None

    def blocks(self) -> Iterator[Block]:
        yield from super().blocks()
        if self.report:
            yield f"Report: {self.report}"


def answer_warnings(conditions: Iterable[Figures]) -> list[str]:
    """Warnings that most answers hold no prediction, or that some are wrong only in order."""
    found = []
    for figures in conditions:
        which = f"For {condition_in_words(figures.condition)}"
        if figures.misordered:
            found.append(
                f"{which}: {figures.misordered:,} of the wrong answers differ only in the order of "
                "a list. If that order means nothing, give --unordered "
                f"{','.join(figures.misordered_keys)}."
            )
        counts = {outcome: getattr(figures, outcome) for outcome in _LIKELY_CAUSES}
        empty, answered = sum(counts.values()), figures.rows - figures.failed
        if empty > answered / 2:
            most = max(counts, key=counts.__getitem__)
            found.append(
                f"{which}: {empty:,} of {answered:,} answers hold no prediction, so the figures "
                f"say little of the model. {counts[most]:,} {_LIKELY_CAUSES[most]}."
            )
    return found


def _which(figures: Figures, conditions: Sequence[Figures]) -> str:
    """The condition's name, if there are several."""
    return f" ({condition_in_words(figures.condition)})" if len(conditions) > 1 else ""


def _cells(figures: Figures, metric: Metric, kind: str) -> list[Cell]:
    found = getattr(figures, metric.name)
    if metric.kind != "verdict":
        return [None if not found or found[kind] is None else metric.show(found[kind])]
    if not found or not getattr(found, kind).n:
        return [None, None]
    own, copy = getattr(found, kind), getattr(getattr(figures.copy, metric.name), kind)
    return [with_share(own.n, own.correct), f"{copy.accuracy:.1%}"]


def _share(*parts: Accuracy) -> Cell:
    return out_of(sum(part.n for part in parts), sum(part.correct for part in parts))


class Tally:
    """A table of `scores` for each condition, and what else a summary says of the answers."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.scores: dict[Condition, ScoreTable] = defaultdict(ScoreTable)
        self.replies: dict[Condition, ReplyTally] = defaultdict(ReplyTally)
        self.reused = 0
        self.reused_since: str | None = None
        self.first_crash: str | None = None
        self._by_agreement: dict[Condition, dict[float, ScoreTable]] = defaultdict(
            lambda: defaultdict(ScoreTable)
        )
        self._misordered: dict[Condition, Counter[tuple[str, ...]]] = defaultdict(Counter)
        self._results: dict[Hashable, int] = {}
        for record in records:
            self.add(record, record.condition)

    def add(self, record: Record, condition: Condition) -> None:
        table, key = self.scores[condition], (condition, scored_fields(record))
        if (result := self._results.get(key)) is None:
            self._results[key] = table.add(record.score)
        else:
            table.repeat(result, record.state_id, record.usage)
        if record.reply_class is not UNSET:
            self.replies[condition].add(record)
        if record.confidence is not UNSET:
            self._by_agreement[condition][round(record.confidence, 2)].add(record.score)
        if record.misordered:
            self._misordered[condition][record.misordered] += 1
        self.reused += record.reused
        if record.bought:
            self.reused_since = min(record.bought, self.reused_since or record.bought)
        if record.outcome == "crashed" and not self.first_crash:
            self.first_crash = f"row {record.state_id} of {record.game}: {record.response}"

    @property
    def usage(self) -> Usage:
        """What the answers cost."""
        return sum((table.usage for table in self.scores.values()), Usage())

    def figures(
        self, simulator: str, rows: Mapping[Condition, int], paid: Usage | None = None
    ) -> list[Figures]:
        """The figures of each condition, given how many rows it has in all.

        What was `paid` for and is in no answer goes to the first unfinished condition.
        """
        found = [self._figures(simulator, condition, total) for condition, total in rows.items()]
        if paid and found:
            at = next((n for n, figures in enumerate(found) if figures.failed > 0), 0)
            found[at] = structs.replace(found[at], usage=found[at].usage + paid.beyond(self.usage))
        return found

    def _figures(self, simulator: str, condition: Condition, rows: int) -> Figures:
        table, misordered = self.scores[condition], self._misordered[condition]
        verdicts = [
            m
            for m in VERDICTS.values()
            if table.has(m.name) or (not len(table) and "state" in m.judges)
        ]
        own = {metric.name: table.accuracy(metric.name) for metric in verdicts}
        copy = {metric.name: table.accuracy(metric.baseline) for metric in verdicts}
        means = {
            name: {"dynamic": table.mean(name, True), "static": table.mean(name, False)}
            for name in MEANS
            if table.has(name)
        }
        by_agreement = [
            Agreement(level, scores.accuracy(STRICT.name))
            for level, scores in sorted(self._by_agreement[condition].items(), reverse=True)
        ]
        outcomes = table.outcomes()
        figures = Figures(
            simulator=simulator,
            task=condition.task,
            answer=condition.answer,
            rules=condition.rules,
            rows=rows,
            failed=rows - len(table),
            unreadable=outcomes["unreadable"],
            refused=outcomes["refused"],
            cut_off=outcomes["cut_off"],
            too_long=outcomes["too_long"],
            crashed=outcomes["crashed"],
            usage=table.usage,
            strict=own[STRICT.name],
            copy=Baseline(**copy),
            by_agreement=by_agreement or None,
            misordered=misordered.total(),
            misordered_keys=sorted({key for keys in misordered for key in keys}),
        )
        replies = self.replies[condition]
        tools = {REPLY.name: replies.replies(), WHOLE.name: replies.whole()}
        return structs.replace(figures, **(own | means | tools))

"""Adding the records of a run up into its figures."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from msgspec import UNSET, structs

from nextstate.evaluate.metrics import MEANS, STRICT, VERDICTS
from nextstate.evaluate.one_step.records import Condition, Record
from nextstate.evaluate.one_step.summary import Agreement, Baseline, Figures
from nextstate.evaluate.scores import ScoreTable
from nextstate.models.base import Usage


class Tally:
    """A table of `scores` for each condition, and what else a summary says of the answers."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.scores: dict[Condition, ScoreTable] = defaultdict(ScoreTable)
        self.reused = 0
        self.reused_since: str | None = None
        self.first_crash: str | None = None
        self._by_agreement: dict[Condition, dict[float, ScoreTable]] = defaultdict(
            lambda: defaultdict(ScoreTable)
        )
        self._misordered: dict[Condition, Counter[tuple[str, ...]]] = defaultdict(Counter)
        for record in records:
            self.add(record, record.condition)

    def add(self, record: Record, condition: Condition) -> None:
        score = record.score
        self.scores[condition].add(score)
        if record.confidence is not UNSET:
            self._by_agreement[condition][round(record.confidence, 2)].add(score)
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
        verdicts = [m for m in VERDICTS.values() if table.has(m.name) or not len(table)]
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
        return structs.replace(figures, **own, **means)

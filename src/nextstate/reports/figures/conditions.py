"""The figures of a one-step run in a report: each condition's metrics, with their intervals."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import UNSET, UnsetType, structs

from nextstate.core.tasks import TaskName
from nextstate.core.tools.criteria import Judging
from nextstate.core.transition import Transition
from nextstate.data.ceiling import Ceiling
from nextstate.evaluate.metrics import (
    MEANS,
    REPLY,
    STATE_VERDICTS,
    STRICT,
    WHOLE,
    Metric,
    with_fields,
)
from nextstate.evaluate.one_step.records import Condition, Record
from nextstate.evaluate.one_step.replies import NO_REPLIES
from nextstate.evaluate.one_step.stored import StoredRun
from nextstate.evaluate.one_step.summary import Counted, Tally, answer_warnings
from nextstate.evaluate.scores import ScoreTable
from nextstate.models.base import Usage
from nextstate.reports.domain import Domain, domain_of_rows
from nextstate.reports.figures.breakdown import Breakdown, ChangeTable
from nextstate.reports.figures.changes import Change, changes_of
from nextstate.reports.figures.clusters import Clusters, Means, RatesByKind, Unit
from nextstate.reports.figures.odds import Frequency, OutcomeTable
from nextstate.reports.figures.replies import ReplyResult
from nextstate.reports.figures.rows import MostCommonReply, RowFigures
from nextstate.reports.figures.sources import FoundRun, SharingRun
from nextstate.reports.statistics import Rate
from nextstate.util.display.table import Share

Listener = Callable[[int, StoredRun, Transition, Record, list[Change]], None]
"""Told of each answer as it is read, with its condition's position in `Report.conditions`."""


class Measurement(NamedTuple):
    """One metric on one `kind` of row. The `series` is "accuracy", "copy" or "commonest"."""

    series: str
    metric: Metric
    kind: str
    value: Rate | Share | float | None


@with_fields([*STATE_VERDICTS, *MEANS])
class ConditionResult(Counted, frozen=True, kw_only=True):
    """One simulator in one condition, with a field for each metric. Only a log has `shapes`."""

    data: str
    folder: str
    rows_digest: str
    """Equal where two runs' folders hold the same rows."""
    whole: bool
    """Whether every row of the data is answered."""
    comparable: bool
    """Whether the figures can stand beside the `published` ones."""
    published: dict[str, float]
    strict: RatesByKind
    copy: dict[str, RatesByKind]
    breakdown: Breakdown | None
    unit: Unit
    shapes: dict[str, str]
    ceiling: Ceiling | None = None
    copy_word_f1: Means | None = None
    commonest: MostCommonReply | None = None
    reply: ReplyResult | None = None
    proper_score: Share | None = None
    outcomes: list[Frequency] | None = None
    judging: dict[str, Judging] | UnsetType = UNSET
    """Of each world, if any has tool calls or judged replies."""

    @property
    def judges_states(self) -> bool:
        """If not, `strict` follows the replies, and dynamic and static mean nothing."""
        return not (self.reply and self.judging) or any(
            each.judge != "reply" for each in self.judging.values()
        )

    @property
    def flawless(self) -> bool:
        """Whether every answer is right in all that is judged."""
        rates = [self.strict.all, *(self.reply.rates.values() if self.reply else ())]
        return all(rate.count == rate.n for rate in rates)

    @property
    def domain(self) -> Domain:
        return domain_of_rows(self.shapes)

    @property
    def scope(self) -> str:
        """The rows that the figures are about."""
        return self.data if self.whole else f"a part of {self.data}"

    @property
    def means(self) -> tuple[Metric, ...]:
        """The metrics that it has beside its verdicts."""
        return tuple(metric for metric in MEANS.values() if getattr(self, metric.name))

    def accuracy(self, verdict: str) -> RatesByKind:
        return getattr(self, verdict) or self.strict

    def measurements(self) -> Iterator[Measurement]:
        """The headline figures as a tidy table, from which the accuracy table and CSV are made."""
        for metric in (*STATE_VERDICTS.values(), *MEANS.values()) if self.judges_states else ():
            for series, figures in (
                ("accuracy", getattr(self, metric.name)),
                ("copy", self.copy.get(metric.name) or getattr(self, metric.baseline, None)),
                ("commonest", getattr(self.commonest, metric.name, None)),
            ):
                if figures:
                    for kind, value in structs.asdict(figures).items():
                        yield Measurement(series, metric, kind, value)

    def under(self, verdict: str) -> str:
        """For a caption: the verdict, if there is a choice."""
        return f", verdict {verdict}" if len(self.copy) > 1 else ""


class RunReader:
    """Reads the answers of a one-step run once, and gives the figures of some `conditions`."""

    def __init__(self, source: FoundRun, run: SharingRun, conditions: Sequence[Condition]) -> None:
        self._source, self._run, self._conditions = source, run, conditions
        self._domain = domain_of_rows(run.about.shapes)
        self._judges_states = any(run.judged_on(world) != "reply" for world in run.about.games)
        self._tally = Tally()
        self._outcomes = {c: OutcomeTable() for c in conditions if run.about.samples}

    def read(self, details: bool, listener: Listener | None, first: int) -> None:
        """Without `details`, no answer is parsed. The listener numbers conditions from `first`."""
        run = self._run
        details = details and self._judges_states
        self._changes = {c: ChangeTable(self._domain) for c in self._conditions if details}
        numbers = {condition: n for n, condition in enumerate(self._conditions, first)}
        for record in run.records(anew=self._source.anew):
            condition = record.condition
            self._tally.add(record, condition)
            if self._outcomes and condition in self._outcomes:
                self._outcomes[condition].add(run.row(record), record)
            table = self._changes.get(condition)
            if table or (listener and condition in numbers):
                row = run.row(record)
                changes = changes_of(row, record)
                if table:
                    table.add(row, record, changes)
                if listener:
                    listener(numbers[condition], run, row, record, changes)
        self._figures = dict(zip(run.conditions, run.summary(self._tally).conditions, strict=True))
        self.usage = sum((figures.usage for figures in self._figures.values()), Usage())

    def result(self, condition: Condition, verdict: str) -> ConditionResult:
        run, domain = self._run, self._domain
        figures, scores = self._figures[condition], self._tally.scores[condition]
        right = np.array(scores.column(verdict)) == 1
        ranked = next((m.name for m in (WHOLE, REPLY) if scores.has(m.name)), verdict)
        clusters = domain.row_clustering(scores, run).clusters(np.array(scores.column(ranked)) == 1)

        def rates(name: str) -> RatesByKind:
            return clusters.rates_by_kind(np.array(scores.column(name)))

        verdicts = [m for m in STATE_VERDICTS.values() if run.has(m) and getattr(figures, m.name)]
        own = {metric.name: rates(metric.name) for metric in verdicts}
        means = {
            name: clusters.means(np.array(scores.column(name), float), intervals=m.kind == "share")
            for name, m in MEANS.items()
            if scores.has(name)
        }
        whole = len(scores) == run.about.source_rows and not domain.worlds_left_out(run)
        published = domain.published(run, condition) if whole else None
        changes = self._changes.pop(condition, None)
        ceiling, copy_word_f1, commonest = self._row_figures(condition.task, scores, clusters)
        declared = [name for names in run.about.tools.values() for name in names]
        judging = {world: run.judging(world) for world in run.about.games}
        result = ConditionResult(
            **{name: getattr(figures, name) for name in Counted.__struct_fields__},
            data=run.about.data,
            folder=str(self._source.folder),
            rows_digest=str(run.manifest.settings.get("data", "")),
            whole=whole,
            comparable=published is not None,
            published=published or {},
            strict=own[STRICT.name],
            copy={metric.name: rates(metric.baseline) for metric in verdicts},
            breakdown=changes.breakdown(scores, clusters, right) if changes else None,
            unit=clusters.unit,
            shapes={w: shape for w, shape in run.about.shapes.items() if w in run.about.games},
            ceiling=ceiling,
            copy_word_f1=copy_word_f1,
            commonest=commonest,
            reply=ReplyResult.of(figures.reply, scores, clusters, declared)
            if figures.reply
            else None,
            proper_score=figures.proper_score,
            outcomes=list(self._outcomes[condition].frequencies()) if self._outcomes else None,
            judging=judging if run.about.judging else UNSET,
        )
        return structs.replace(result, simulator=self._source.label, **own, **means)

    def notes(self) -> Iterator[str]:
        about = self._run.about
        figures = [self._figures[condition] for condition in self._conditions]
        rows = max(each.rows for each in figures)
        games = "1 game" if len(about.games) == 1 else f"{len(about.games):,} games"
        left_out = self._domain.worlds_left_out(self._run)
        if rows < about.source_rows:
            among = f" in {games}" if left_out else ""
            yield f"Covers only {rows:,} of the {about.source_rows:,} rows of {about.data}{among}."
        elif left_out:
            yield f"Covers only {games} of {about.data}."
        for warning in *self._run.warnings(self._source.anew), *answer_warnings(figures):
            yield f"Warning: {warning}"
        if any(each.reply and not each.reply.given for each in figures):
            yield NO_REPLIES
        if failed := sum(each.failed for each in figures):
            total = sum(each.rows for each in figures)
            yield f"Unfinished: {failed:,} of {total:,} answers are missing, and are in no figure."

    def _row_figures(
        self, task: TaskName, scores: ScoreTable, clusters: Clusters
    ) -> tuple[Ceiling | None, Means | None, MostCommonReply | None]:
        """Runs and conditions that answered the same rows share the work."""
        if not (self._judges_states and self._domain.has_ceiling):
            return None, None, None
        run, keys = self._run, dict(scores.keys_in_order())
        in_words = ~np.isnan(scores.column("word_f1"))[[*keys]]
        asked = task, hash(tuple(keys.values())), int(in_words.sum())
        if asked not in (known := run.first.row_figures):
            known[asked] = RowFigures(run, task, [*keys.values()], in_words)
        return known[asked].ceiling, *known[asked].text_baselines(clusters, [*keys])

"""A report's figures for print: accuracy, changes, and the curves of rollouts and writing."""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Patch

from nextstate.evaluate.one_step.measures import in_words
from nextstate.reports.figures.clusters import intervals_across
from nextstate.reports.figures.conditions import ConditionResult
from nextstate.reports.figures.episodes import PlanResult, RolloutResult
from nextstate.reports.figures.ranking import Ranking
from nextstate.reports.figures.results import Report
from nextstate.reports.figures.transfer import TransferSummary
from nextstate.reports.figures.writing import WritingResult
from nextstate.reports.statistics import Rate
from nextstate.reports.tables import ranking as ranks
from nextstate.reports.tables import transfer as transfers
from nextstate.reports.tables.accuracy import MOST_COMMON, answered, by_scope
from nextstate.reports.tables.details import (
    BY_SIZE,
    OUTCOMES,
    ChangeChart,
    by_size,
    change_charts,
    subject,
)
from nextstate.reports.tables.replies import COMMONEST, WithReplies, by_rows
from nextstate.util.display.table import BASELINE, Share, one_line
from nextstate.util.errors import NextstateError

MAX_HEIGHT = 300
"""Inches of charts in a format that has no pages."""

_WIDTH, _LINE, _MARGINS = 9.0, 0.17, 1.3
_COLOURS = {"right": "#4f8fdf", "wrong": "#d1492e", "unaltered": "#f0b13c", "unreadable": "#9aa3b2"}
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A name with dollar signs in it is text.
    "text.usetex": False,
    "font.size": 8,
    "svg.fonttype": "none",
    "svg.hashsalt": "nextstate",
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}
_UNDATED: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


def charts(report: Report, kind: str) -> bytes:
    """A PDF with a chart a page, or an SVG or PNG with the charts one above another."""
    found = list(_charts(report))
    if not found:
        raise NextstateError("These runs have no answers yet, so there is nothing to draw.")
    heights = [lines * _LINE + _MARGINS for lines, _ in found]
    if kind != "pdf" and sum(heights) > MAX_HEIGHT:
        raise NextstateError(
            f"These runs have too many charts for one {kind.upper()}. Write a PDF, or narrow them "
            "with --task, --answer and --rules."
        )
    file = io.BytesIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        if kind == "pdf":
            with PdfPages(file, metadata=_UNDATED[kind]) as pages:
                for (_, draw), height in zip(found, heights, strict=True):
                    draw(page := Figure((_WIDTH, height)))
                    pages.savefig(page)
        else:
            figure = Figure((_WIDTH, sum(heights)))
            places = figure.subfigures(len(found), squeeze=False, height_ratios=heights)
            for (_, draw), place in zip(found, places.flat, strict=True):
                draw(place)
            figure.savefig(file, format=kind, dpi=150, metadata=_UNDATED[kind])
    return file.getvalue()


def _charts(report: Report) -> Iterator[tuple[int, Callable[[Figure | SubFigure], None]]]:
    """Each chart's height in lines, and what draws it."""
    for ranking in report.rankings:
        lines = len(ranking.places) + 2
        yield max(lines, 9) if ranking.axis()[0] else lines, partial(_ranks, ranking)
    for alike in by_rows(answered(report)):
        yield len(alike) + 1, partial(_replies, alike)
    for results in by_scope(report):
        yield len(results) + 1, partial(_accuracy, results, report.verdict)
    for chart in change_charts(report):
        yield len(chart.properties) + 1, partial(_changes, chart)
    for result in answered(report):
        if result.domain.charts_sizes and by_size(result):
            yield len(by_size(result)) + 1, partial(_sizes, result)
    for rollout in report.rollouts:
        if rollout.exact:
            yield 11, partial(_curves, rollout)
    if plans := [plan for plan in report.plans if plan.summary.episodes]:
        yield len(plans) + 1, partial(_plans, plans)
    for writing in report.writings:
        yield 11, partial(_rounds, writing)
    for transfer in report.transfers:
        if transfer.points():
            yield 18, partial(_transfer, transfer)


def _ranks(ranking: Ranking, place: Figure | SubFigure) -> None:
    about = f"{ranks.finding(ranking)} With {ranking.unit.intervals}"
    _title(place, f"Ranking on {ranks.about(ranking, in_words=True)}", about)
    measure, (axis, priced) = ranking.measures[0], ranking.axis()
    bars, *against = place.subplots(1, 2 if axis else 1, squeeze=False)[0]
    names = [
        f"{ranks.rank_of(ranking, p)}. {_short(ranks.name_of(ranking, p))}" for p in ranking.places
    ]
    _bars(bars, names, [each.rates[measure] for each in ranking.places], f"{measure}, %")
    for axes in against:
        for each, x in priced:
            if share := each.rates[measure].over_rows:
                axes.vlines(x, 100 * share.low, 100 * share.high, color="0.6", linewidth=0.8)
                axes.plot(x, 100 * share.value, "o", color=_COLOURS["right"], clip_on=False)
                at = x, 100 * share.value
                axes.annotate(ranks.rank_of(ranking, each), at, (5, 2), textcoords="offset points")
        axes.set(xlabel=axis, ylabel=f"{measure}, %", ylim=bars.get_xlim())


def _replies(alike: Sequence[WithReplies], place: Figure | SubFigure) -> None:
    first, measures = alike[0][0], list(alike[0][1].rates)
    _title(place, f"Replies on {first.scope}", f"With {first.unit.intervals}")
    panels = place.subplots(1, len(measures), sharey=True, squeeze=False)[0]
    for axes, measure in zip(panels, measures, strict=True):
        for line, (_, found) in enumerate(alike):
            if share := found.rates[measure].over_rows:
                _bar(axes, line, share)
            usual = found.baseline[measure]
            mark = axes.plot(100 * usual.count / usual.n, line, "kx", markersize=4, clip_on=False)
        axes.set(title=in_words(measure), xlim=(0, 100), xlabel="% right")
    _name_lines(panels[0], [f"{_short(r.simulator)}  {_short(r.condition)}" for r, _ in alike])
    place.legend(mark, [COMMONEST], loc="outside lower center")


def _accuracy(results: Sequence[ConditionResult], verdict: str, place: Figure | SubFigure) -> None:
    first = results[0]
    measure = "mean_over_games" if first.strict.all.mean_over_games else "over_rows"
    about = f"{measure.replace('_', ' ').capitalize()}{first.under(verdict)}"
    _title(place, f"Accuracy on {first.scope}", f"{about}, with {first.unit.intervals}")
    panels = place.subplots(1, 2, sharey=True)
    keys = {}
    for axes, kind in zip(panels, ("dynamic", "static"), strict=True):
        for line, result in enumerate(results):
            if own := getattr(getattr(result.accuracy(verdict), kind), measure):
                _bar(axes, line, own)
                copy = getattr(getattr(result.copy[verdict], kind), measure).value
                (keys[BASELINE],) = axes.plot(100 * copy, line, "kx", markersize=4, clip_on=False)
            if common := result.commonest and getattr(result.commonest.strict, kind).over_rows:
                (keys[f"{MOST_COMMON} of the judged rows"],) = axes.plot(
                    100 * common.value, line, "k+", markersize=5, clip_on=False
                )
            if verdict == result.domain.published_verdict and kind in result.published:
                (keys[result.domain.published_label],) = axes.plot(
                    100 * result.published[kind], line, "D", color=_COLOURS["wrong"], markersize=4
                )
        axes.set(title=f"{kind} rows", xlim=(0, 100), xlabel="% right")
    _name_lines(panels[0], [f"{_short(r.simulator)}  {_short(r.condition)}" for r in results])
    place.legend(keys.values(), keys, loc="outside lower center", ncols=2)


def _changes(figure: ChangeChart, place: Figure | SubFigure) -> None:
    about = f"{figure.subject}. Changes due are counted beside each bar"
    _title(place, figure.title, f"{about}; groups are model-labelled" if figure.groups else about)
    panels = place.subplots(1, len(figure.panels), sharey=True, squeeze=False)[0]
    names = figure.properties
    groups = list(map(figure.groups.get, names))
    for axes, (title, panel) in zip(panels, figure.panels.items(), strict=True):
        lines = [line for line, name in enumerate(names) if name in panel]
        counts = [panel[names[line]] for line in lines]
        left = [0.0] * len(lines)
        for outcome, colour in _COLOURS.items():
            shares = [100 * getattr(each, outcome) / each.due for each in counts]
            axes.barh(lines, shares, 0.75, left, color=colour)
            left = [start + share for start, share in zip(left, shares, strict=True)]
        for line, each in zip(lines, counts, strict=True):
            axes.text(102, line, f"{each.due:,}", va="center", fontsize=6.5, in_layout=False)
        for line in range(1, len(names)):
            if groups[line] != groups[line - 1]:
                axes.axhline(line - 0.5, color="0.6", linewidth=0.5)
        axes.set(title=title, xlim=(0, 116), xticks=range(0, 101, 25), xlabel="% over changes due")
        axes.tick_params(axis="y", length=0)
    for group in dict.fromkeys(figure.groups.values()):
        panels[-1].text(118, groups.index(group), group, va="center", style="italic")
    _name_lines(panels[0], list(map(_short, names)))
    keys = [Patch(color=_COLOURS[outcome], label=words) for outcome, words in OUTCOMES.items()]
    place.legend(handles=keys, loc="outside lower center", ncols=len(keys))


def _sizes(result: ConditionResult, place: Figure | SubFigure) -> None:
    _title(place, BY_SIZE, f"{subject(result)}. Over rows, with {result.unit.intervals}")
    axes, sizes = place.subplots(), by_size(result)
    names = [f"{name}  (n = {rate.n:,})" for name, rate in sizes]
    _bars(axes, names, [rate for _, rate in sizes], "% right")
    axes.set_ylabel("changes")


def _curves(rollout: RolloutResult, place: Figure | SubFigure) -> None:
    summary = rollout.summary
    about = f"Over {summary.episodes:,} {rollout.counted}, with {rollout.intervals}"
    _title(place, f"Rollouts of {rollout.simulator}", about)
    panels = place.subplots(1, 3 if summary.uneven else 2)
    exact, drift, *having = panels
    steps = range(len(rollout.exact) + 1)
    for axes in having:
        axes.plot(steps, [summary.episodes, *summary.episodes_by_step], color="0.4")
        axes.set(xlabel="steps", ylabel="episodes that have the step", ylim=(0, None))
    shares = [Share(1, 1, 1), *(rate.over_rows for rate in rollout.exact if rate.over_rows)]
    band = [100 * share.low for share in shares], [100 * share.high for share in shares]
    exact.fill_between(steps, *band, color=_COLOURS["right"], alpha=0.2, linewidth=0)
    exact.plot(steps, [100 * share.value for share in shares], color=_COLOURS["right"])
    copy = [100 * share for share in (1, *summary.copy_by_step)]
    label = COMMONEST if summary.run.judges_replies else BASELINE
    exact.plot(steps, copy, "--", color="0.4", label=label)
    exact.set(xlabel="steps", ylabel="% of episodes still exactly right", ylim=(-2, 102))
    exact.legend()
    drift.plot(steps, [0, *summary.drift_by_step], color=_COLOURS["wrong"])
    drift.set(xlabel="steps", ylabel="wrong values, mean over episodes", ylim=(0, None))
    for axes in panels:
        axes.locator_params(axis="x", integer=True)


def _plans(plans: Sequence[PlanResult], place: Figure | SubFigure) -> None:
    intervals = intervals_across(plan.unit for plan in plans)
    _title(place, "Plans that win in the real world", f"Over episodes, with {intervals}")
    names = [_short(plan.simulator) for plan in plans]
    _bars(place.subplots(), names, [plan.won for plan in plans], "% won")


def _rounds(writing: WritingResult, place: Figure | SubFigure) -> None:
    _title(place, writing.title, "The best so far, on the held-out rows")
    against = writing.axes()
    panels = place.subplots(1, len(against), sharey=True, squeeze=False)[0]
    for axes, (name, places) in zip(panels, against.items(), strict=True):
        for kind, shares in writing.curves().items():
            is_first = kind == writing.kinds[0]
            line, colour = ("o-", _COLOURS["right"]) if is_first else (".--", "0.4")
            percents = [100 * share for share in shares]
            axes.step(places, percents, line, where="post", color=colour, label=kind)
        axes.set(xlabel=name, ylim=(-2, 102), xlim=(0, None))
    panels[0].set_ylabel("% right")
    panels[0].locator_params(axis="x", integer=True)
    panels[0].legend()


def _transfer(summary: TransferSummary, place: Figure | SubFigure) -> None:
    _title(place, transfers.title(summary), summary.verdict)
    axes = place.subplots()
    axes.plot([0, 100], [0, 100], "--", color="0.6", linewidth=0.8)
    for (name, real, other), marker in zip(summary.points(), cycle("os^Dv"), strict=False):
        label = f"agent {_short(name)}"  # A legend drops a label that begins with _.
        axes.plot(100 * real, 100 * other, marker, alpha=0.7, clip_on=False, label=label)
    side = "in the simulator" if summary.has_states else "when replayed"
    axes.set(xlabel="% won in the real world", ylabel=f"% won {side}", aspect="equal")
    axes.set(xlim=(0, 100), ylim=(0, 100))
    axes.legend(loc="upper left", bbox_to_anchor=(1.05, 1))


def _bars(axes: Axes, names: Sequence[str], rates: Sequence[Rate], label: str) -> None:
    for line, rate in enumerate(rates):
        if rate.over_rows:
            _bar(axes, line, rate.over_rows)
    is_negative = any(rate.over_rows and rate.over_rows.low < 0 for rate in rates)
    axes.set(xlim=(-100 if is_negative else 0, 100), xlabel=label)
    _name_lines(axes, names)


def _bar(axes: Axes, line: int, share: Share) -> None:
    reach = [[100 * (share.value - share.low)], [100 * (share.high - share.value)]]
    whisker = {"linewidth": 0.8, "capsize": 2}
    axes.barh(line, 100 * share.value, 0.7, xerr=reach, color=_COLOURS["right"], error_kw=whisker)


def _name_lines(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)


def _title(place: Figure | SubFigure, title: str, about: str) -> None:
    place.suptitle("\n".join(textwrap.fill(_drawable(text), 130) for text in (title, about)))


def _short(name: str) -> str:
    text = _drawable(name)
    return text if len(text) <= 44 else f"{text[:16]}…{text[-27:]}"


def _drawable(text: str) -> str:
    """XML has no way to hold the last two characters of the first plane."""
    return one_line(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")

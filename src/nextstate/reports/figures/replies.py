"""The figures of a condition's replies in a report: with intervals, and with what they rest on."""

from collections.abc import Collection
from typing import Self

import numpy as np
from msgspec import Struct

from nextstate.core.tools.verdict import ReplyClass
from nextstate.evaluate.metrics import VERDICTS
from nextstate.evaluate.one_step.measures import REPLY_MEASURES
from nextstate.evaluate.one_step.replies import Replies, ToolFigures
from nextstate.evaluate.scores import ScoreTable
from nextstate.reports.figures.clusters import Clusters
from nextstate.reports.statistics import Rate


class ReplyResult(Struct, frozen=True):
    """`rates` and `baseline` have each of `whole`, `known` and `open` that has any rows.

    The baseline gives each tool's commonest reply, and changes no state. The last three fields
    name tools, and hold only for the answered rows. `never_called` have a schema but no row.
    """

    rates: dict[str, Rate]
    baseline: dict[str, Rate]
    classes: dict[ReplyClass, int]
    given: bool
    tools: list[ToolFigures]
    never_fail: list[str]
    never_succeed: list[str]
    never_called: list[str]

    @classmethod
    def of(
        cls, replies: Replies, scores: ScoreTable, clusters: Clusters, declared: Collection[str]
    ) -> Self:
        """`declared` are the tools that have a schema."""
        rates, baseline = {}, {}
        for name, measure in REPLY_MEASURES.items():
            cases = np.flatnonzero(scores.where(measure.counts))
            if len(cases):
                rates[name], baseline[name] = (
                    clusters.rate(cases, np.array(scores.column(metric))[cases] == 1)
                    for metric in (measure.metric, VERDICTS[measure.metric].baseline)
                )
        tools = replies.tools
        return cls(
            rates,
            baseline,
            replies.classes,
            replies.given,
            tools,
            never_fail=sorted(each.tool for each in tools if not each.errors),
            never_succeed=sorted(each.tool for each in tools if not each.successes),
            never_called=sorted(set(declared) - {each.tool for each in tools}),
        )

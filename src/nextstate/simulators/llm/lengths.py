"""How long the right answers of a log with replies are, for estimates and rate limits."""

from itertools import islice
from statistics import fmean

from nextstate.core.query import Query
from nextstate.core.tasks import ANSWER_FORMS, AnswerForm
from nextstate.core.tools.calls import tool_name
from nextstate.data.store import Store
from nextstate.simulators.llm.examples import right_answer
from nextstate.util.generic import grouped

_SAMPLE_ROWS = 300


class AnswerLengths:
    """Mean lengths in characters, from an even sample of each world. No prompt's text has them."""

    def __init__(self) -> None:
        self._by_form: dict[tuple[str, AnswerForm], dict[str | None, int]] = {}
        """By tool, and under None for all of them."""

    def measure(self, rows: Store, world: str) -> None:
        if (world, "diff") in self._by_form:
            return
        step = max(1, sum(1 for _ in rows.ids(world)) // _SAMPLE_ROWS)
        sample = (rows[world, number] for number in islice(rows.ids(world), 0, None, step))
        measured = [
            (tool_name(row.action), [len(right_answer(row, "full", form)) for form in ANSWER_FORMS])
            for row in sample
        ]
        groups = [(None, measured), *grouped(measured, lambda each: each[0]).items()]
        for at, form in enumerate(ANSWER_FORMS):
            self._by_form[world, form] = {
                tool: round(fmean(lengths[at] for _, lengths in own)) for tool, own in groups
            }

    def usual(self, query: Query) -> int | None:
        """None if the query asks for no reply, or its world was not measured."""
        by_tool = self._by_form.get((query.game, query.answer))
        if by_tool is None or query.judge == "state":
            return None
        return by_tool.get(tool_name(query.action), by_tool[None])

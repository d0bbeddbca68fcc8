"""The tables of a random world."""

from collections.abc import Iterator, Sequence

from nextstate.evaluate.one_step.proper_score import PROPER_SCORE_EXPLAINED
from nextstate.evaluate.one_step.records import condition_in_words
from nextstate.reports.figures.conditions import ConditionResult
from nextstate.util.display.table import Cell, Table, without_columns


def proper_score_tables(results: Sequence[ConditionResult]) -> Iterator[Table]:
    """The scores of all runs that have one, and each one's outcomes."""
    scored = [result for result in results if result.proper_score]
    if not scored:
        return
    rows: list[list[Cell]] = [
        [r.simulator, r.scope, r.condition, r.rows - r.failed, r.proper_score] for r in scored
    ]
    labels = "simulator", "data", "condition"
    caption = f"Times 100, with 95% intervals. {PROPER_SCORE_EXPLAINED}"
    table = Table("proper", "Proper score", caption, (*labels, "rows", "score"), rows, 3)
    constant = [labels[n] for n in (1, 2) if len({row[n] for row in rows}) == 1]
    yield without_columns(table, constant)
    for result in scored:
        rows = [[f.action, f.outcome, f.n, f.predicted, f.observed] for f in result.outcomes or ()]
        condition = condition_in_words(result.condition)
        title = f"Outcomes of {result.simulator} on {result.scope} ({condition})"
        caption = (
            "% of the action's rows: how often an outcome was predicted, and how often it came."
        )
        header = "action", "outcome", "rows", "predicted", "came"
        yield Table("outcomes", title, caption, header, rows, 2)

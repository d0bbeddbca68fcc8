"""Links from the page's tables to the answers behind them."""

from urllib.parse import urlencode

from nextstate.display.table import Table
from nextstate.reports.figures.results import ConditionResult

_FILTERS = {
    "games": ("game", {"verdict": "wrong"}),
    "verbs": ("verb", {"verdict": "wrong"}),
    "objects": ("key", {"fate": "missed"}),
    "undue-keys": ("key", {"fate": "undue"}),
}
"""By table, the filter that its first column sets, and the others."""


def answers_link(condition: int, **filters: str) -> str:
    """An address within the page, as `address.js` reads it."""
    chosen = {"condition": condition, "verdict": ""} | {k: v for k, v in filters.items() if v}
    return f"#answers?{urlencode(chosen, errors='replace')}"


def links(condition: int, result: ConditionResult, table: Table) -> list[str]:
    """One for each line of a condition's table, or none."""
    if table.key == "mistakes" and result.breakdown:
        return [
            answers_link(condition, verb=m.verb, key=m.key, fate=m.fate)
            if m.key
            else answers_link(condition, verb=m.verb, verdict=m.fate.replace("wrong", "mistaken"))
            for m in result.breakdown.mistakes
        ]
    if table.key not in _FILTERS:
        return []
    name, others = _FILTERS[table.key]
    return [answers_link(condition, **{name: str(row[0])}, **others) for row in table.rows]

"""GPT-4's figures in Wang et al. (ACL 2024): percent, mean over games, verdict `paper`.

They come from published summaries of the paper's Tables 2 and 3. A cell that those lack is absent.
"""

MODEL = "GPT-4"
VERDICT = "paper"
SOURCE = (
    "GPT-4 is gpt-4-0125-preview in Wang et al. (2024), as published summaries give it; a dash is "
    "a figure that they lack. The prompts differ, so this is no replication."
)
LEFT_OUT = (
    "GPT-4's published figures are left out: they compare only with all the official rows, under "
    "the rules human, llm or none."
)

_COLUMNS = [(task, form) for task in ("full", "action", "tick") for form in ("state", "diff")]
_TABLE_2 = {
    ("llm", "dynamic"): (59.0, 59.5, 76.1, 75.2, 44.1, 49.7),
    ("human", "dynamic"): (59.9, 51.6, 77.1, 68.4, 38.6, 22.2),
    ("human", "static"): (63.5, 73.9, 77.5, 90.2, 73.8, 92.3),
    ("none", "dynamic"): (54.1, 52.2, 70.8, 67.7, 24.4, 22.3),
}
_TABLE_3 = {"llm": 92.1, "none": 61.5}

RULES = ("llm", "human", "none")
"""The sources of rules that the paper tried, in its order."""


def rules_order(source: str) -> int:
    """Other sources come before the paper's."""
    return RULES.index(source) if source in RULES else -1


def published(task: str, answer: str, source: str) -> dict[str, float]:
    """The shares for a condition, by kind of row: `dynamic` and `static`, or `all` for `score`."""
    if task == "score":
        found = {"all": _TABLE_3[source]} if source in _TABLE_3 else {}
    else:
        column = _COLUMNS.index((task, answer))
        found = {rows: line[column] for (rules, rows), line in _TABLE_2.items() if rules == source}
    return {rows: round(percent / 100, 3) for rows, percent in found.items()}

"""The paper's grid of conditions."""

from nextstate.bytesized32.data.rules import AUTHORS_RULES
from nextstate.data.dataset import Dataset

PARTS = (["full", "action", "tick"], ["state", "diff"]), (["score"], ["diff"])
"""The tasks and answer forms of Tables 2 and 3. Task `score` has only one form."""


def available_rules(dataset: Dataset) -> tuple[list[str], str | None]:
    """The paper's sources of rules, as far as they are at hand; and a note if some are not."""
    folder = dataset.folder
    found = [name for name, path in AUTHORS_RULES.items() if folder and (folder / path).is_dir()]
    lacking = [name for name in AUTHORS_RULES if name not in found]
    if not lacking:
        return [*found, "none"], None
    note = f"This data comes without the authors' {' and '.join(lacking)} rules"
    if not found:
        unruled = [g for g, rules in dataset.rule_book("builtin").items() if rules is None]
        if unruled:
            note += f", and there are no built-in rules for {', '.join(unruled)}"
        else:
            found = ["builtin"]
    sources = [*found, "none"]
    return sources, (
        f"{note}, so the study uses --rules {','.join(sources)}. For the paper's grid, use --data "
        "official; or name other sources with --rules."
    )

"""What `--rules` names for games, and the paper's grid of conditions."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from nextstate.bytesized32.data.download import official_folder
from nextstate.data.dataset import Dataset
from nextstate.data.rules import NAMED_RULES, RuleBook, load_rules, read_rules
from nextstate.envs.registry import find_world
from nextstate.envs.world import World
from nextstate.util.errors import NextstateError, unknown

AUTHORS_RULES = {"human": "rules/human_written_rules", "llm": "rules/llm_generated_rules"}
PARTS = (["full", "action", "tick"], ["state", "diff"]), (["score"], ["diff"])
"""The tasks and answer forms of Tables 2 and 3. Task `score` has only one form."""


def load_game_rules(
    source: str, games: Iterable[str], given: Mapping[str, World], folder: Path | None = None
) -> RuleBook:
    """Each game's rules. The authors' come from the data's `folder`, or else from the download.

    A game that is neither `given` nor known by name has no built-in rules, and gets None.
    """
    if source == "builtin":
        worlds = {name: find_world(name, given) for name in games}
        return {name: world.rules if world else None for name, world in worlds.items()}
    if source in AUTHORS_RULES:
        if twins := [name + world.twin for name, world in given.items() if world.twin]:
            raise NextstateError(f"The rules {source} are not those of {twins[0]}. Use builtin.")
        if folder is None or not (folder / AUTHORS_RULES[source]).is_dir():
            try:
                folder = official_folder()
            except NextstateError as error:
                raise NextstateError(
                    f"--rules {source} needs the authors' files, which this data lacks. "
                    f"Use --rules builtin or --rules FOLDER, or mend the download. {error}"
                ) from error
        return read_rules(folder / AUTHORS_RULES[source], games)
    if source != "none" and not Path(source).expanduser().is_dir():
        raise unknown("rules", source, [*NAMED_RULES, "a folder of rules"])
    return load_rules(source, games, given)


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

"""What `--rules` names for games: the authors' two sets, ours, none, or a folder."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from nextstate.bytesized32.data.download import official_folder
from nextstate.data.rules import NAMED_RULES, RuleBook, load_rules, read_rules
from nextstate.envs.registry import find_world
from nextstate.envs.world import World
from nextstate.util.errors import NextstateError, unknown

AUTHORS_RULES = {"human": "rules/human_written_rules", "llm": "rules/llm_generated_rules"}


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
            folder = _download_for(source)
        return read_rules(folder / AUTHORS_RULES[source], games)
    if source != "none" and not Path(source).expanduser().is_dir():
        raise unknown("rules", source, [*NAMED_RULES, "a folder of rules"])
    return load_rules(source, games, given)


def _download_for(source: str) -> Path:
    try:
        return official_folder()
    except NextstateError as error:
        raise NextstateError(
            f"--rules {source} needs the authors' files, which this data lacks. Use --rules "
            f"builtin or --rules FOLDER, or mend the download. {error}"
        ) from error

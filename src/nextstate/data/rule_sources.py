"""What `--rules` names: the authors' two sets, ours, none, a folder or a text file."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from nextstate.bytesized32.data.download import official_folder
from nextstate.core.rules import Rules
from nextstate.data.rules import read_rules
from nextstate.envs.registry import Worlds, find_world
from nextstate.util.errors import NextstateError, unknown
from nextstate.util.files import read_text

RuleBook = Mapping[str, Rules | None]

AUTHORS_RULES = {"human": "rules/human_written_rules", "llm": "rules/llm_generated_rules"}


def load_rules(
    source: str,
    games: Iterable[str],
    data_folder: Path | None = None,
    given: Worlds | None = None,
    *,
    plain: bool = False,
) -> RuleBook:
    """Each game's rules. The authors' come from the data's folder, or else from the download.

    A game that is neither `given` nor known by name has no built-in rules, and gets None. Worlds
    that are `plain`, and not games, also take a text file.
    """
    if source == "none":
        return dict.fromkeys(games)
    if source == "builtin":
        found = {n: (given or {}).get(n) if plain else find_world(n, given or {}) for n in games}
        return {name: game.rules if game else None for name, game in found.items()}
    if plain and not Path(source).expanduser().is_dir():
        if not Path(source).expanduser().exists():
            raise unknown("rules", source, ["none", "builtin", "a text file"])
        if not (text := read_text(Path(source).expanduser()).strip()):
            raise NextstateError(f"{source} is empty. Write the rules in it, or give --rules none.")
        return dict.fromkeys(games, Rules(actions=text))
    if source in AUTHORS_RULES:
        if twins := [name + world.twin for name, world in (given or {}).items() if world.twin]:
            raise NextstateError(f"The rules {source} are not those of {twins[0]}. Use builtin.")
        if data_folder is None or not (data_folder / AUTHORS_RULES[source]).is_dir():
            data_folder = _download_for(source)
        return read_rules(data_folder / AUTHORS_RULES[source], games)
    folder = Path(source).expanduser()
    if not folder.is_dir():
        raise unknown("rules", source, [*AUTHORS_RULES, "builtin", "none", "a folder of rules"])
    return read_rules(folder, games)


def _download_for(source: str) -> Path:
    try:
        return official_folder()
    except NextstateError as error:
        raise NextstateError(
            f"--rules {source} needs the authors' files, which this data lacks. Use --rules "
            f"builtin or --rules FOLDER, or mend the download. {error}"
        ) from error

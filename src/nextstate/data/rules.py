"""What `--rules` names. A folder of rules has three JSON files, each from world to text."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import msgspec

from nextstate.core.rules import Rules
from nextstate.core.tools.schemas import Schema, as_schemas, schema_name, schemas_text
from nextstate.envs.world import World
from nextstate.util.errors import NextstateError, check_format, unknown
from nextstate.util.files import Versioned, read_json, read_records, read_text, to_json, write_bytes

RuleBook = Mapping[str, Rules | None]
"""The rules of each world, or None where a simulator is to do without."""

NAMED_RULES = "human", "llm", "builtin", "none"
"""The values of `--rules` that are not paths. The first two are those of the paper's authors."""

TOOLS = "tools"
"""The value of `--rules` for the tools' schemas."""

_LOADERS = {"objects": "nextstate.bytesized32.data.rules:load_game_rules"}
"""What takes the place of `load_rules` for the worlds of a shape."""

RULES_FORMAT = 1
"""Written to `format.json`. The authors' folders have no such file, and count as 1."""

FILES = {
    "objects": "object_rules.json",
    "actions": "action_rules.json",
    "scoring": "score_rules.json",
}


def load_rules(source: str, names: Iterable[str], given: Mapping[str, World]) -> RuleBook:
    """The rules of some worlds: none, the `given` worlds' own, or those of a folder or a file."""
    if source == "none":
        return dict.fromkeys(names)
    if source == "builtin":
        return {name: given[name].rules if name in given else None for name in names}
    path = Path(source).expanduser()
    if path.is_dir():
        return read_rules(path, names)
    if not path.exists():
        raise unknown("rules", source, ["none", "builtin", "a text file"])
    text = read_text(path).strip()
    if not text:
        raise NextstateError(f"{source} is empty. Write the rules in it, or give --rules none.")
    return dict.fromkeys(names, Rules(actions=text))


def tool_rules(
    source: str,
    names: Iterable[str],
    given: Mapping[str, World],
    tools: Mapping[str, Sequence[Schema]],
    are_named: bool,
) -> RuleBook:
    """The same where worlds may have `tools`. Those that `--tools` named join any other rules."""
    texts = {name: schemas_text(tools[name]) if tools.get(name) else "" for name in names}
    if source == TOOLS and any(tools.values()):
        return {name: Rules(actions=text) if text else None for name, text in texts.items()}
    if source == TOOLS and not Path(source).exists():
        raise NextstateError(
            "--rules tools needs schemas, and the log has none. Give --tools FILE."
        )
    book = load_rules(source, texts, given)
    if not are_named:
        return book
    return {
        name: rules and Rules(actions=f"{rules}\n\n{texts[name]}") for name, rules in book.items()
    }


def read_tools(tools: str | Path | Sequence[Any]) -> tuple[Schema, ...]:
    """The schemas of `--tools`: a file of JSON or JSON Lines, or a list."""
    place = "--tools"
    if isinstance(tools, str | Path):
        path = Path(tools).expanduser()
        place, tools = str(path), [record for _, record in read_records(path, object)]
    found: dict[str, Schema] = {}
    for number, tool in enumerate(tools, 1):
        if not (schemas := as_schemas(tool)):
            raise NextstateError(
                f"{place}: item {number} is no tool with a `name`, and lists none under `tools`."
            )
        found |= {schema_name(schema): schema for schema in schemas}
    if not found:
        raise NextstateError(f"{place} lists no tool.")
    return tuple(found.values())


def world_rules(source: str, world: World) -> Rules | None:
    if world.schemas or source == TOOLS:
        name = world.name
        tools = {name: world.schemas}
        return tool_rules(source, [name], {name: world}, tools, world.schemas_are_named)[name]
    load = resolve_name(_LOADERS[world.shape]) if world.shape in _LOADERS else load_rules
    book: RuleBook = load(source, [world.name], {world.name: world})
    return book[world.name]


def read_rules(folder: Path, games: Iterable[str] | None = None) -> dict[str, Rules]:
    """The rules of some games, or of all in the folder. A game needs an entry in every file."""
    if (marker := folder / "format.json").exists():
        check_format(folder, read_json(marker, Versioned).format, RULES_FORMAT)
    parts = {part: read_texts(folder / name) for part, name in FILES.items()}
    names = list(dict.fromkeys(g for p in parts.values() for g in p) if games is None else games)
    for part, texts in parts.items():
        if missing := [game for game in names if game not in texts]:
            raise NextstateError(f"{folder / FILES[part]} has no rules for {', '.join(missing)}.")
    return {game: Rules(**{part: parts[part][game] for part in FILES}) for game in names}


def write_rules(folder: Path, rules: Mapping[str, Rules]) -> None:
    """Write a folder that `--rules` takes."""
    write_parts(folder, {p: {game: getattr(r, p) for game, r in rules.items()} for p in FILES})


def write_parts(folder: Path, parts: Mapping[str, Mapping[str, str]]) -> None:
    """Write each file from its table of game to text. A game may still lack some of its parts."""
    write_bytes(folder / "format.json", to_json(Versioned(RULES_FORMAT)) + b"\n")
    for part, name in FILES.items():
        write_bytes(folder / name, msgspec.json.format(to_json(parts[part]), indent=2) + b"\n")


def read_texts(path: Path) -> dict[str, str]:
    """One of the three files."""
    # Some tools wrap what they save in an array.
    stored_type: Any = dict[str, str] | list[dict[str, str]]
    stored = read_json(path, stored_type)
    texts: dict[str, str] = {}
    tables = [stored] if isinstance(stored, dict) else stored
    for table in tables:
        for game, saved in table.items():
            text = saved.replace("\r\n", "\n")
            if texts.setdefault(game, text) != text:
                raise NextstateError(f"{path} has two different texts for {game}. Keep one.")
    return texts

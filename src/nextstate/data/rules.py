"""Folders of rules, in the layout of the paper's authors: three JSON files of game to text."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from nextstate.core.rules import Rules
from nextstate.util.errors import NextstateError, check_format
from nextstate.util.files import Versioned, read_json, to_json, write_bytes

RULES_FORMAT = 1
"""Written to `format.json`. The authors' folders have no such file, and count as 1."""

FILES = {
    "objects": "object_rules.json",
    "actions": "action_rules.json",
    "scoring": "score_rules.json",
}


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
    shape: Any = dict[str, str] | list[dict[str, str]]
    stored = read_json(path, shape)
    texts: dict[str, str] = {}
    for table in [stored] if isinstance(stored, dict) else stored:
        for game, saved in table.items():
            text = saved.replace("\r\n", "\n")
            if texts.setdefault(game, text) != text:
                raise NextstateError(f"{path} has two different texts for {game}. Keep one.")
    return texts

"""What `learn` and the `rules` commands print, with a next command to paste into a shell."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import nextstate
from nextstate.api.arguments import listed
from nextstate.util.display.table import Block, Table, Verbatim, with_share
from nextstate.util.errors import NextstateError


def learn(flags: dict[str, Any]) -> dict[str, object]:
    """Unlike the function, the command explores only when it is told to."""
    if flags["explore"] == (flags["data"] is not None):
        raise NextstateError("Give one source: --data ROWS, or --explore.")
    return {"out": str(flags["out"]), "games": nextstate.train(**flags)}


def show_learned(result: dict[str, Any], given: dict[str, Any]) -> Iterator[Block]:
    columns = ["game", "transitions", "excluded", "rules"]
    if given["explore"]:
        columns.append("steps")
    rows = [tuple(getattr(game, column) for column in columns) for game in result["games"]]
    yield Table("learned", "", "", columns, rows)
    for game in result["games"]:
        tools = {tool or "any action": own for tool, own in game.held_out.items()}
        if shares := [(name, own.n, with_share(own.n, own.correct)) for name, own in tools.items()]:
            caption = "Rows of held-out episodes, judged by rules that were learned without them."
            if chance := [name for name, own in tools.items() if own.chance]:
                caption += (
                    f" With chance ({', '.join(chance)}), a row is right if the rules allow its "
                    "outcome, whatever its odds."
                )
            yield Table(
                "held_out", f"Held out in {game.game}", caption, ("action", "rows", "right"), shares
            )
    file, data, games = _path_word(given["out"].expanduser()), given["data"], given["games"]
    if cut := [game.game for game in result["games"] if game.cut_short]:
        yield f"Cut short by --time-limit, with the best rules so far: {', '.join(cut)}."
    yield f"Read the rules: {_command_line('rules', 'show', file)}"
    if world := given["world"]:
        yield f"Measure them:   {_command_line('rollout', f'learned:{file}', '--world', world)}"
        return
    label, flags = "Measure them:  ", _games_flags([row[0] for row in rows], listed("games", games))
    if data is not None and (flags is None or data == ["builtin"]):
        narrowed = [] if games is None else ["--games", games]
        for flag in ("columns", "shape", "unordered"):
            if given[flag]:
                narrowed += [f"--{flag}", given[flag]]
        label, flags = "Try them on the rows learned from:", ["--data", data[0], *narrowed]
    yield f"{label} {_command_line('run', f'learned:{file}', *flags or ())}"


def show_rules(rules: dict[str, Any], _: object) -> Iterator[Block]:
    for game, text in rules.items():
        parts = {"Actions": text.actions, "Tick": text.objects, "Score": text.scoring}
        sections = (f"## {title}\n{lines}\n" for title, lines in parts.items() if lines)
        yield Verbatim("\n".join([f"# {game}\n", *sections]))


def show_exported(rules: dict[str, Any], given: dict[str, Any]) -> Iterator[Block]:
    if given["out"].suffix == ".pddl":
        yield f"Wrote the domain to {given['out']}."
        return
    if given["out"].suffix == ".py":
        yield f"Wrote the program to {given['out']}. Its `step(state, action)` needs no nextstate."
        return
    yield f"Games with rules in {given['out']}: {len(rules)}."
    yield _using_rules(given["out"], list(rules), listed("games", given["games"]))


def show_written(written: Any, given: dict[str, Any]) -> Iterator[Block]:
    yield from written.blocks()
    if games := getattr(written, "games", None):
        yield _using_rules(given["out"], games, listed("games", given["games"]))


def _command_line(*words: str) -> str:
    """A command of ours, quoted for the user's shell."""
    if sys.platform == "win32":  # Its two shells share only double quotes, and paths hold none.
        quoted = (word if shlex.quote(word) == word else f'"{word}"' for word in words)
        return " ".join(["nextstate", *quoted])
    return shlex.join(["nextstate", *words])


def _path_word(path: Path, names: Sequence[str] = ()) -> str:
    """A path that cannot be taken for a flag, a home folder or one of some names."""
    word = str(path)
    return str(path.absolute()) if word.startswith(("-", "~")) or word in names else word


def _using_rules(folder: Path, games: Sequence[str], typed: Sequence[str] | None) -> str:
    """How to give a model a folder that has the rules of some games."""
    from nextstate.data.rules import NAMED_RULES

    word = _path_word(folder, NAMED_RULES)
    if "," in word:
        return "To use them with --rules, which takes a list, move them to a path with no comma."
    flags = _games_flags(games, typed)
    if flags is None:
        flags = ["--data", "ROWS", "--games", ",".join(games)]
    return f"Use them with: {_command_line('run', 'SIMULATOR', '--rules', word, *flags)}"


def _games_flags(games: Sequence[str], typed: Sequence[str] | None) -> list[str] | None:
    """What narrows the built-in rows to some games, or None if it can make rows of none.

    `typed` is the value of `--games`, which has the files of those that have no lasting name.
    """
    from nextstate.bytesized32.games.registry import builtin_names, lasting_names
    from nextstate.envs.registry import EXAMPLE_WORLD, given_worlds

    words = {name: name for name in lasting_names()}
    words |= {name: word for word in typed or () for name in given_worlds([word])}
    usable = [words[game] for game in games if game in words]
    if {*usable, EXAMPLE_WORLD} == set(builtin_names()):
        return []
    return ["--games", ",".join(usable)] if usable else None

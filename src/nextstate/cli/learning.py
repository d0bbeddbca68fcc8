"""What `learn` and the `rules` commands print, with the next command to try."""

from collections.abc import Iterator
from typing import Any

import nextstate
from nextstate.api.arguments import listed
from nextstate.api.games import games_flags
from nextstate.cli.suggestions import command_line, path_word, using_rules
from nextstate.util.display.table import Block, Table, Verbatim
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
    file, data, games = path_word(given["out"].expanduser()), given["data"], given["games"]
    if cut := [game.game for game in result["games"] if game.cut_short]:
        yield f"Cut short by --time-limit, with the best rules so far: {', '.join(cut)}."
    yield f"Read the rules: {command_line('rules', 'show', file)}"
    if world := given["world"]:
        yield f"Measure them:   {command_line('rollout', f'learned:{file}', '--world', world)}"
        return
    label, flags = "Measure them:  ", games_flags([row[0] for row in rows], listed("games", games))
    if data is not None and (flags is None or data == "builtin"):
        narrowed = [] if games is None else ["--games", games]
        for flag in ("columns", "shape", "unordered"):
            if given[flag]:
                narrowed += [f"--{flag}", given[flag]]
        label, flags = "Try them on the rows learned from:", ["--data", data, *narrowed]
    yield f"{label} {command_line('run', f'learned:{file}', *flags or ())}"


def show_rules(rules: dict[str, Any], _: object) -> Iterator[Block]:
    for game, text in rules.items():
        parts = {"Actions": text.actions, "Tick": text.objects, "Score": text.scoring}
        sections = (f"## {title}\n{lines}\n" for title, lines in parts.items() if lines)
        yield Verbatim("\n".join([f"# {game}\n", *sections]))


def show_exported(rules: dict[str, Any], given: dict[str, Any]) -> Iterator[Block]:
    if given["out"].suffix == ".pddl":
        yield f"Wrote the domain to {given['out']}."
        return
    yield f"Games with rules in {given['out']}: {len(rules)}."
    yield using_rules(given["out"], list(rules), listed("games", given["games"]))


def show_written(written: Any, given: dict[str, Any]) -> Iterator[Block]:
    yield from written.blocks()
    if games := getattr(written, "games", None):
        yield using_rules(given["out"], games, listed("games", given["games"]))

"""`nextstate games`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextstate.cli import options as flag
from nextstate.cli.output import print_json, print_table, print_text
from nextstate.errors import NextstateError

if TYPE_CHECKING:
    from nextstate.engine import Game


def command(
    game: Annotated[
        str | None,
        typer.Argument(help="A game's name or .py file, to show its task and rules."),
    ] = None,
    check: Annotated[
        bool,
        typer.Option("--check", help="Check the game, or all games. Exit 1 if one has a fault."),
    ] = False,
    variants: Annotated[
        int | None, typer.Option(min=1, help="With --check: variants 0 to N-1. By default, 20.")
    ] = None,
    as_json: flag.AsJson = False,
) -> None:
    """List the games, show one game's rules, or check a game of your own.

    Example: nextstate games boil-water
    """
    from nextstate.games.registry import game_names, select_games

    if variants and not check:
        raise NextstateError("--variants goes with --check.")
    games = select_games(game_names() if game is None else [game])
    if check:
        _check(games, variants, as_json)
    elif game is None:
        _list(games, as_json)
    else:
        _show(games[0], as_json)


def _facts(game: "Game") -> dict[str, Any]:
    start = game.start()
    return {
        "name": game.name,
        "task": start.task_text,
        "objects": len(start.objects),
        "verbs": [verb.syntax for verb in game.verbs],
        "solution": game.solve(),
    }


def _list(games: list["Game"], as_json: bool) -> None:
    facts = [_facts(game) for game in games]
    if as_json:
        print_json({"games": facts})
        return
    rows = ([f["name"], f["task"], str(f["objects"]), str(len(f["solution"]))] for f in facts)
    print_table("", ["Game", "Task in variant 0", "Objects", "Steps"], rows, labels=2)


def _show(game: "Game", as_json: bool) -> None:
    from nextstate.engine.prose import rule_book

    if as_json:
        print_json(_facts(game) | {"rules": game.rules})
    else:
        print_text(f"{game.name}: {game.start().task_text}\n\n{rule_book(game.rules)}")


def _check(games: list["Game"], variants: int | None, as_json: bool) -> None:
    from nextstate.worlds import game_checks as conformance

    variants = variants or conformance.VARIANTS
    results = []
    for game in games:
        faults = conformance.check(game, variants)
        results.append({"name": game.name, "variants": variants, "faults": faults})
        if not as_json:
            verdict = "FAILED" if faults else f"ok in variants 0 to {variants - 1}"
            print_text("\n  ".join([f"{game.name}: {verdict}", *faults]))
    if as_json:
        print_json({"games": results})
    if any(result["faults"] for result in results):
        raise typer.Exit(1)

"""Arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from nextstate.errors import NextstateError

SimulatorArgument = Annotated[
    str,
    typer.Argument(
        metavar="SIMULATOR",
        help="copy, oracle, hf:MODEL, openai:MODEL, anthropic:MODEL, learned:FILE or "
        "py:MODULE:OBJECT.",
        show_default=False,
    ),
]
Data = Annotated[
    str,
    typer.Option(help="builtin, official, a folder in the authors' layout, or a file of rows."),
]
Games = Annotated[
    str | None,
    typer.Option(help="Only these games, with commas. A game of your own is its .py file."),
]
Limit = Annotated[
    int | None,
    typer.Option(min=1, help="A seeded sample of rows, balanced over games and dynamic/static."),
]
Seed = Annotated[int, typer.Option(help="The seed of whatever is sampled.")]
Variants = Annotated[int, typer.Option(min=1, help="Use variants 0 to N-1 of each game.")]
Tasks = Annotated[str, typer.Option(help="full, action, tick or score; several with commas.")]
Answers = Annotated[str, typer.Option(help="diff or state; both with a comma.")]
RuleSources = Annotated[
    str | None,
    typer.Option(
        help="human, llm, builtin, none or a folder; several with commas. By default human where "
        "the data has them, otherwise builtin."
    ),
]
RunOut = Annotated[
    Path | None,
    typer.Option(help="The run folder. By default, one under runs/ named after the settings."),
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Print requests, tokens and estimated cost; send nothing.")
]
ShowPrompt = Annotated[
    bool, typer.Option("--show-prompt", help="A dry run that also prints the first prompt.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]


def split(flag: str, value: str) -> list[str]:
    """The items of a list with commas, once each."""
    items = list(dict.fromkeys(item.strip() for item in value.split(",") if item.strip()))
    if not items:
        raise NextstateError(f"{flag} needs at least one value.")
    return items


def game_list(games: str | None) -> list[str] | None:
    """The value of `--games`."""
    return None if games is None else split("--games", games)

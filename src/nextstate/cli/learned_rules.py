"""`nextstate rules show` and `nextstate rules export`."""

from pathlib import Path
from typing import Annotated

import typer

from nextstate.cli import options as flag
from nextstate.cli.output import print_json, print_text
from nextstate.cli.suggestions import using_rules
from nextstate.errors import NextstateError, unknown
from nextstate.state.values import Rules

ModelFile = Annotated[
    Path,
    typer.Argument(metavar="FILE", help="A file that `nextstate learn` wrote.", show_default=False),
]


def show(file: ModelFile, games: flag.Games = None, as_json: flag.AsJson = False) -> None:
    """Print learned rules as sentences, each with how often training bore it out.

    Example: nextstate rules show rules.json --games boil-water
    """
    rules = _rules(file, games, evidence=True)
    if as_json:
        print_json(rules)
        return
    for game, text in rules.items():
        parts = (("Actions", text.actions), ("Tick", text.objects), ("Score", text.scoring))
        print_text(f"# {game}\n")
        for title, part in parts:
            print_text(f"## {title}\n{part}\n")


def export(
    file: ModelFile,
    out: Annotated[Path, typer.Option(help="The folder to write, for --rules.")],
    games: flag.Games = None,
) -> None:
    """Write learned rules as a folder that `--rules` takes, to give them to a language model.

    Example: nextstate rules export rules.json --out learned-rules
    """
    from nextstate.data.rules import FILES, write_rules

    rules = _rules(file, games, evidence=False)
    if any((out / name).exists() for name in FILES.values()):
        raise NextstateError(f"{out} already holds rules. Remove them, or name another folder.")
    write_rules(out, rules)
    print_text(f"Games with rules in {out}: {len(rules)}.")
    print_text(using_rules(out, list(rules), flag.game_list(games)))


def _rules(file: Path, games: str | None, evidence: bool) -> dict[str, Rules]:
    from nextstate.games.registry import plain_names
    from nextstate.learn.language.model import load_model
    from nextstate.learn.wording.sentences import describe

    learned = load_model(file.expanduser()).games
    wanted = flag.game_list(games)
    names = list(learned) if wanted is None else plain_names(wanted)
    for name in names:
        if name not in learned:
            raise NextstateError(f"{file}: {unknown('game', name, learned)}")
    return {name: describe(learned[name], evidence) for name in names}

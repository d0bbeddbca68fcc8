"""`nextstate data download`."""

from typing import Annotated

import typer

from nextstate.cli import options as flag
from nextstate.cli.output import print_json, print_text


def command(
    annotations: Annotated[
        bool, typer.Option("--annotations", help="Also fetch the files of the paper's human study.")
    ] = False,
    as_json: flag.AsJson = False,
) -> None:
    """Fetch the authors' test set, examples and rules, check them, and print their folder.

    Example: nextstate data download
    """
    from nextstate.data.download import COMMIT, official_folder

    folder = official_folder(annotations=annotations)
    if as_json:
        print_json({"folder": str(folder), "commit": COMMIT})
    else:
        print_text(str(folder))

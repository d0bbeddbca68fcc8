"""`nextstate data`."""

import typer

from nextstate.cli.data import crawl, download, export, split, stats, verify

app = typer.Typer(
    help="Download, make, divide, count, check and export rows of transitions.\n\n"
    "Example: nextstate data crawl --variants 3 --out rows.jsonl"
)
for _module in (download, crawl, split, stats, verify, export):
    app.command(_module.__name__.rpartition(".")[2])(_module.command)

"""`nextstate report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextstate.cli import options as flag
from nextstate.cli.output import print_json
from nextstate.terminal import tell

if TYPE_CHECKING:
    from nextstate.reports.figures.sources import Selection

Verdict = Annotated[str, typer.Option(help="strict, or paper for the authors' scorer.")]
OnlyTasks = Annotated[str | None, typer.Option(help="Only these tasks, with commas.")]
OnlyAnswers = Annotated[str | None, typer.Option(help="Only this answer form: diff or state.")]
OnlyRules = Annotated[str | None, typer.Option(help="Only these sources of rules, with commas.")]


def command(
    folders: Annotated[
        list[Path],
        typer.Argument(metavar="DIR", help="Runs, rollouts or plans, or folders of them."),
    ],
    out: Annotated[
        Path | None,
        typer.Option(help="Write a file: .html, .md, .csv, .tex, or figures in .svg, .pdf, .png."),
    ] = None,
    verdict: Verdict = "strict",
    details: Annotated[
        bool, typer.Option("--details", help="Also print the tables by game, verb and property.")
    ] = False,
    task: OnlyTasks = None,
    answer: OnlyAnswers = None,
    rules: OnlyRules = None,
    as_json: flag.AsJson = False,
) -> None:
    """Show how well simulators did, and where they fail. Runs may be unfinished.

    Example: nextstate report runs --out report.html
    """
    from nextstate.reports.build import print_report, write_report
    from nextstate.reports.figures.results import gather

    chosen = selection(task, answer, rules)
    if out:
        report = write_report(folders, out, verdict, chosen)
        tell(f"Wrote {out}.")
        if as_json:
            print_json(report)
    elif as_json:
        print_json(gather(folders, verdict, chosen))
    else:
        print_report(folders, verdict, details, chosen)


def selection(task: str | None, answer: str | None, rules: str | None) -> "Selection":
    """The conditions that the flags name."""
    from nextstate.reports.figures.sources import Selection

    flags = {"--task": task, "--answer": answer, "--rules": rules}
    return Selection(*(None if v is None else flag.split(name, v) for name, v in flags.items()))

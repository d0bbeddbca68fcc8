"""`nextstate compare`."""

from pathlib import Path
from typing import Annotated

import typer

from nextstate.cli import options as flag
from nextstate.cli import report as shared
from nextstate.cli.output import print_json

_CONDITION = "TASK/ANSWER/RULES"


def command(
    a: Annotated[Path, typer.Argument(help="A run folder.")],
    b: Annotated[Path, typer.Argument(help="Another, or the same one with --a and --b.")],
    verdict: shared.Verdict = "strict",
    task: shared.OnlyTasks = None,
    answer: shared.OnlyAnswers = None,
    rules: shared.OnlyRules = None,
    of_a: Annotated[
        str | None, typer.Option("--a", metavar=_CONDITION, help="Take this condition of A.")
    ] = None,
    of_b: Annotated[
        str | None, typer.Option("--b", metavar=_CONDITION, help="Take this condition of B.")
    ] = None,
    flips: Annotated[int, typer.Option(min=0, help="How many flipped rows to list.")] = 10,
    as_json: flag.AsJson = False,
) -> None:
    """Test whether B differs from A, on the rows that both answered, and list those that flipped.

    Example: nextstate compare runs/old runs/new --task full
    """
    from nextstate.display.console import print_blocks
    from nextstate.reports.figures.compare import compare
    from nextstate.reports.figures.sources import only_condition
    from nextstate.reports.tables.comparison import comparison_outline

    both = shared.selection(task, answer, rules)
    only_a, only_b = (both if name is None else only_condition(name) for name in (of_a, of_b))
    comparison = compare(a, b, verdict, only_a, only_b)
    if as_json:
        print_json(comparison)
    else:
        print_blocks(comparison_outline(comparison, flips))

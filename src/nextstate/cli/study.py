"""`nextstate study`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer
from msgspec import structs

from nextstate.cli import options as flag
from nextstate.cli.output import print_json, print_text
from nextstate.cli.simulator_flags import with_simulator_flags
from nextstate.cli.summary import print_summary, stop_if_unfinished
from nextstate.simulators.options import SimulatorOptions
from nextstate.terminal import tell

REPORT_FILE = "report.html"


@with_simulator_flags
def command(
    simulator: flag.SimulatorArgument,
    data: flag.Data = "builtin",
    rules: Annotated[
        str | None,
        typer.Option(
            help="human, llm, builtin, none or folders, with commas. By default human,llm,none "
            "where the data has them, otherwise builtin,none."
        ),
    ] = None,
    games: flag.Games = None,
    limit: flag.Limit = None,
    seed: flag.Seed = 0,
    out: flag.RunOut = None,
    dry_run: flag.DryRun = False,
    show_prompt: flag.ShowPrompt = False,
    as_json: flag.AsJson = False,
    *,
    options: SimulatorOptions,
) -> None:
    """Run the paper's whole grid, and write its report. The same command resumes a study.

    Example: nextstate study openai:gpt-6-luna --data official --limit 200 --max-cost 10
    """
    from nextstate.cli.execute import execute, print_dry_run
    from nextstate.data.dataset import load_dataset
    from nextstate.evaluate.one_step.run import OneStepRun
    from nextstate.paper.grid import available_rules, study_grid
    from nextstate.simulators.registry import open_simulator

    named = None if rules is None else flag.split("--rules", rules)
    with closing(open_simulator(simulator, options)) as opened:
        dataset = load_dataset(data, flag.game_list(games), limit, seed)
        sources, note = (named, None) if named else available_rules(dataset)
        if note:
            tell(note)
        run = OneStepRun(opened, dataset, study_grid(sources))
        if dry_run or show_prompt:
            print_dry_run(run, out, show_prompt, as_json)
            return
        folder = out or run.default_folder
        summary = execute(run, folder)
    finished = not any(figures.failed for figures in summary.conditions)
    if not as_json:
        print_summary(summary, as_json=False)
    report = _write_report(folder) if finished else None
    if as_json:
        print_json(structs.asdict(summary) | {"report": report, "note": note})
        stop_if_unfinished(summary)
    else:
        print_text(f"Report: {report}")


def _write_report(folder: Path) -> str:
    from nextstate.reports.build import write_report

    write_report([folder], folder / REPORT_FILE)
    return str(folder / REPORT_FILE)

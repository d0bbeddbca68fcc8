"""One-step runs: `run` and `study`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import structs

from nextstate.api import options
from nextstate.api.arguments import layout, listed, live_world, opened, rows_and_conditions
from nextstate.api.options import Names
from nextstate.api.outputs import perform
from nextstate.api.public import public
from nextstate.util.errors import NextstateError
from nextstate.util.options import Option
from nextstate.util.terminal import tell

if TYPE_CHECKING:
    pass


@public
def run(
    simulator: options.Simulator,
    *,
    data: options.DataOption = "builtin",
    world: Annotated[
        object, Option("The live world that a log came from, for oracle and --rules builtin.")
    ] = None,
    task: options.Tasks = "full",
    answer: options.Answers = "diff",
    rules: options.SeveralRules = None,
    games: options.Games = None,
    limit: options.Limit = None,
    seed: options.SampleSeed = 0,
    columns: options.Columns = None,
    shape: options.Shape = None,
    unordered: options.Unordered = None,
    out: options.RunFolder = None,
    dry_run: options.DryRun = False,
    show_prompt: options.ShowPrompt = False,
    progress: bool = True,
    **flags: options.SimulatorFlags,
) -> Any:
    """Measure how well a simulator predicts one step. The same call resumes a run.

    `simulator` is a name such as "oracle", an object with `predict`, or a function of the query.
    Without `out`, a named simulator's run goes under `runs/`, and an object's is not kept.
    """
    from nextstate.evaluate.one_step.run import OneStepRun

    with opened(simulator, flags) as asked:
        how = layout(columns, shape, unordered, asked.unordered)
        dataset, conditions = rows_and_conditions(
            data, task, answer, rules, games, limit, seed, how
        )
        steps_world = world is not None and asked.name == "oracle" and not (dry_run or show_prompt)
        if world is not None:
            dataset.recorded_in(live_world(world, examine=steps_world))
        work = OneStepRun(asked, dataset, conditions)
        if steps_world:  # Fail before a folder is made: not every world can step from a state.
            _, query = next(work.queries(everything=True))
            asked.predict(query)
        return perform(work, out, dry_run, show_prompt, progress)


@public
def study(
    simulator: options.Simulator,
    *,
    data: options.DataOption = "builtin",
    rules: Annotated[
        Names | None,
        Option(
            "The rules that a model is told: human, llm, builtin, none or folders, with "
            "commas. Default: human,llm,none if the data has them, or builtin,none."
        ),
    ] = None,
    games: options.Games = None,
    limit: options.Limit = None,
    seed: options.SampleSeed = 0,
    out: options.RunFolder = None,
    dry_run: options.DryRun = False,
    show_prompt: options.ShowPrompt = False,
    progress: bool = True,
    **flags: options.SimulatorFlags,
) -> Any:
    """Run the paper's whole grid, and write its report. The same call resumes a study."""
    from nextstate.bytesized32.data.rules import PARTS, available_rules
    from nextstate.data.dataset import load_dataset
    from nextstate.evaluate.one_step.records import grid
    from nextstate.evaluate.one_step.run import OneStepRun
    from nextstate.evaluate.one_step.summary import StudySummary
    from nextstate.reports.build import write_report

    named = listed("rules", rules)
    with opened(simulator, flags) as asked:
        dataset = load_dataset(data, listed("games", games), limit, seed)
        if dataset.rows.shapes:
            raise NextstateError(
                "A study is the paper's grid. For a log, give `run` several tasks."
            )
        sources, note = (named, None) if named else available_rules(dataset)
        if note:
            tell(note)
        work = OneStepRun(asked, dataset, [c for part in PARTS for c in grid(*part, sources)])
        if dry_run or show_prompt:
            return work.dry_run(out, show_prompt)
        summary = work.execute(out, progress=progress)
    report = None
    if not any(figures.failed for figures in summary.conditions):
        report = str(work.folder(out) / "report.html")
        write_report([work.folder(out)], Path(report))
    return StudySummary(**structs.asdict(summary), report=report, note=note)

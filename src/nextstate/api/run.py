"""Single steps: `run`, `study`, `score`, and the parts of a run for users' own loops."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import structs

from nextstate.api import options
from nextstate.api.arguments import (
    layout,
    listed,
    live_world,
    opened,
    rows_and_conditions,
    source_file,
)
from nextstate.api.options import Names, PathLike, argument
from nextstate.api.outputs import check_suffix, perform, writing
from nextstate.api.public import public
from nextstate.simulators.options import SimulatorOptions
from nextstate.util.errors import NextstateError
from nextstate.util.options import Option
from nextstate.util.terminal import tell

if TYPE_CHECKING:
    from nextstate.evaluate.one_step.summary import Summary
    from nextstate.simulators.protocol import BaseSimulator
    from nextstate.simulators.queries import Row

_MIN_HELP = (
    "Exit with status 1 if less than this share, from 0 to 1, is right. It tests what runs are "
    "ranked by: dynamic rows; in a tool log whole steps, or without a state known replies. In a "
    "random world it tests the proper score."
)
_MIN_NEEDS_SAMPLES = (
    "The world is random, so --min tests the proper score. Run the model with --random, at a "
    "temperature above 0, to sample it for that."
)
_min = partial(Option, _MIN_HELP, "SHARE", at_least=0, at_most=1)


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
    judge: options.Judge = None,
    errors: options.Errors = None,
    ignore: options.Ignore = None,
    tools: options.Tools = None,
    random: Annotated[
        bool, Option("Take the world to be random, and rank by the proper score.")
    ] = False,
    samples: Annotated[
        int | None,
        Option(
            "In a random world, how often to ask a simulator that can vary. Default: 4. A paid "
            "model is sampled only with this or --random.",
            at_least=2,
            at_most=1000,
        ),
    ] = None,
    min: Annotated[
        float | None, _min(excludes=("dry_run", "show_prompt"), why="that judges nothing")
    ] = None,
    out: options.RunFolder = None,
    dry_run: options.DryRun = False,
    show_prompt: options.ShowPrompt = False,
    progress: bool = True,
    **flags: options.SimulatorFlags,
) -> Any:
    """Measure how well a simulator predicts one step. The same call resumes a run.

    `simulator` is a name such as "oracle", an object with `predict`, or a function of the query.
    Without `out`, a named simulator's run goes under `runs/`, and an object's is not kept.
    With `min`, the result's `passed()` says whether the simulator reached it.
    """
    from nextstate.evaluate.one_step.run import OneStepRun
    from nextstate.evaluate.one_step.sampling import choose_sampling

    with opened(simulator, flags) as asked:
        how = layout(columns, shape, unordered, judge, errors, ignore, tools, asked.unordered)
        dataset, conditions = rows_and_conditions(
            data, task, answer, rules, games, limit, seed, how
        )
        steps_world = world is not None and asked.name == "oracle" and not (dry_run or show_prompt)
        if world is not None:
            dataset.recorded_in(live_world(world, examine=steps_world))
        work = OneStepRun(asked, dataset, conditions)
        work.sampling = sampling = choose_sampling(asked, dataset, samples, random)
        if min is not None and sampling.random and not sampling.samples:
            raise NextstateError(_MIN_NEEDS_SAMPLES)
        if steps_world:  # Fail before a folder is made: not every world can step from a state.
            _, query = next(work.queries(everything=True))
            asked.predict(query)
        result = perform(work, out, dry_run, show_prompt, progress)
    return result if min is None else result.tested(min)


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
    from nextstate.reports.figures.sources import find_sources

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
        write_report(find_sources([work.folder(out)]), Path(report))
    return StudySummary(**structs.asdict(summary), report=report, note=note)


@public
def score(
    answers: Annotated[
        PathLike | Sequence[Mapping[str, object]],
        argument(
            'JSON Lines of {"game", "state_id", "response"}, a provider\'s batch output, a '
            "result file of the paper's scripts, or a run folder to judge again.",
            "ANSWERS",
            path=True,
        ),
    ],
    *,
    data: options.DataOption = "builtin",
    task: Annotated[
        str | None, Option("full, action, tick or score. Default: each line's own, or full.")
    ] = None,
    answer: Annotated[
        str | None, Option("diff or state. Default: each line's own, or diff.")
    ] = None,
    rules: Annotated[
        str | None, Option("A label for the rules that the model was told: human, llm, none...")
    ] = None,
    games: options.Games = None,
    limit: options.Limit = None,
    seed: options.SampleSeed = 0,
    columns: options.Columns = None,
    shape: options.Shape = None,
    unordered: options.Unordered = None,
    judge: options.Judge = None,
    errors: options.Errors = None,
    ignore: options.Ignore = None,
    min: Annotated[float | None, _min()] = None,
    verdicts: Annotated[
        PathLike | None, Option("Write each answer's verdicts to this file.", path=True)
    ] = None,
    out: Annotated[PathLike | None, Option("Write a run folder, for reports.", path=True)] = None,
) -> "Summary":
    """Judge answers that were made elsewhere, or a run again, without calling a model.

    `answers` is a file, a run folder, or the lines of such a file as dicts.
    """
    from nextstate.data.dataset import load_dataset
    from nextstate.evaluate.one_step.foreign.answers import ForeignAnswers
    from nextstate.evaluate.one_step.foreign.lines import Flags
    from nextstate.evaluate.one_step.records import writing_verdicts
    from nextstate.evaluate.one_step.stored import ANSWERS_FILE, StoredRun
    from nextstate.evaluate.one_step.summary import Summary, Tally, answer_warnings

    check_suffix(verdicts)
    if isinstance(answers, PathLike) and Path(answers).is_dir():
        is_default = isinstance(data, str) and data == "builtin"
        reading = columns, shape, unordered, judge, errors, ignore
        if not is_default or any((task, answer, rules, games, limit, *reading)):
            raise NextstateError(
                "A run folder is judged whole, on its own rows and in its own conditions. To judge "
                f"its answers otherwise, score {Path(answers, ANSWERS_FILE)}."
            )
        stored = StoredRun(Path(answers))
        if min is not None and stored.about.random and not stored.about.samples:
            raise NextstateError(_MIN_NEEDS_SAMPLES)
        with writing([verdicts], stored.folder.iterdir()):
            shown = stored.copy_judged_anew(Path(out)) if out else stored
            summary = shown.summary(Tally(writing_verdicts(stored.rejudged(), verdicts)))
        return structs.replace(summary, changed=stored.changed).tested(min)
    chosen = Flags(task, answer, rules)
    chosen.condition()  # A misspelt flag is reported before any download.
    if isinstance(answers, PathLike) and not Path(answers).exists():
        raise NextstateError(f"{answers} does not exist.")
    how = layout(columns, shape, unordered, judge, errors, ignore)
    dataset = load_dataset(data, listed("games", games), limit, seed, how)
    source = Path(answers) if isinstance(answers, PathLike) else answers
    foreign = ForeignAnswers(source, dataset, chosen)
    with (
        writing([verdicts], [answers, source_file(data)]),
        closing(foreign.saving(Path(out)) if out else foreign.records()) as records,
    ):
        tally = Tally(writing_verdicts(records, verdicts))
    figures = tally.figures(foreign.simulator, foreign.rows)
    warnings = [*dataset.warnings, *answer_warnings(figures)]
    return Summary(figures, dataset.name, str(out) if out else None, warnings=warnings).tested(min)


@public
def load_rows(
    data: options.DataOption = "builtin",
    games: options.Games = None,
    limit: options.Limit = None,
    *,
    task: options.Task = "full",
    rules: options.DataRules = None,
    seed: options.SampleSeed = 0,
    columns: options.Columns = None,
    shape: options.Shape = None,
    unordered: options.Unordered = None,
    judge: options.Judge = None,
    errors: options.Errors = None,
    ignore: options.Ignore = None,
    tools: options.Tools = None,
) -> Sequence["Row"]:
    """The rows that a run of this task would ask about, each with the rules that it would give."""
    from nextstate.simulators.queries import Row

    sources = None if rules is None else [rules]
    how = layout(columns, shape, unordered, judge, errors, ignore, tools)
    dataset, [chosen] = rows_and_conditions(data, [task], "diff", sources, games, limit, seed, how)
    book = dataset.rule_book(chosen.rules)
    rows = (dataset.rows[key] for key in dataset.keys(chosen.task))
    if dataset.rows.shapes:  # A log's rows share states, which the caller may change in place.
        rows = (structs.replace(row, before=row.format.copy(row.before)) for row in rows)
    return [Row.of(row, book[row.world], chosen.rules) for row in rows]


@public
def open_simulator(
    simulator: options.Simulator, *, games: options.Games = None, **flags: options.SimulatorFlags
) -> "BaseSimulator":
    """A simulator with `predict(query)`, for a `with` block. Any function that takes one takes it.

    The oracle is handed `games`: by default, all that are known by name.
    """
    from nextstate.envs.registry import known_names, open_worlds
    from nextstate.simulators.protocol import Workload

    made = opened(simulator, flags)
    if made.writes_text:
        made.opened_from = simulator, SimulatorOptions.from_flags(**flags)
    if games is not None or simulator == "oracle":
        made.bind(Workload(open_worlds(listed("games", games) or known_names())))
    return made

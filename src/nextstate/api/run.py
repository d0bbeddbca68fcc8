"""One-step runs: `run`, `study`, `score` and `human test`."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import structs

from nextstate.api import options
from nextstate.api.calls import (
    check_json_lines,
    layout,
    listed,
    live_world,
    opened,
    source_file,
    writing,
)
from nextstate.api.options import Data, Names, PathLike, argument
from nextstate.api.public import public
from nextstate.util.errors import NextstateError
from nextstate.util.options import Option
from nextstate.util.terminal import tell

if TYPE_CHECKING:
    from nextstate.data.dataset import Dataset
    from nextstate.data.readers.columns import Layout
    from nextstate.evaluate.one_step.records import Condition
    from nextstate.evaluate.one_step.summary import Summary
    from nextstate.evaluate.runs.work import Work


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
        chosen = rows_and_conditions(data, task, answer, rules, games, limit, seed, how)
        steps = world is not None and asked.name == "oracle" and not (dry_run or show_prompt)
        if world is not None:
            chosen[0].recorded_in(live_world(world, examine=steps))
        work = OneStepRun(asked, *chosen)
        if steps:  # Not every world steps from a bare state.
            asked.predict(next(work.queries(everything=True))[1])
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
    from nextstate.bytesized32.grid import PARTS, available_rules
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
    from nextstate.evaluate.one_step.summary import Summary, answer_warnings
    from nextstate.evaluate.one_step.tally import Tally

    check_json_lines(verdicts)
    if isinstance(answers, PathLike) and (folder := Path(answers)).is_dir():
        if games or limit:
            raise NextstateError("A run folder is judged whole: leave out --games and --limit.")
        if not _is_builtin(data) or any((task, answer, rules, columns, shape, unordered)):
            raise NextstateError(
                "A run folder is judged on its own rows, in its own conditions. To judge its "
                f"answers otherwise, score {folder / ANSWERS_FILE}."
            )
        stored = StoredRun(folder)
        with writing([verdicts], folder.iterdir()):
            shown = stored.copy_judged_anew(Path(out)) if out else stored
            summary = shown.summary(Tally(writing_verdicts(stored.rejudged(), verdicts)))
        return structs.replace(summary, changed=stored.changed)
    chosen = Flags(task, answer, rules)
    chosen.condition()  # A misspelt flag is reported before any download.
    if isinstance(answers, PathLike) and not Path(answers).exists():
        raise NextstateError(f"{answers} does not exist.")
    how = layout(columns, shape, unordered)
    dataset = load_dataset(data, listed("games", games), limit, seed, how)
    foreign = ForeignAnswers(
        Path(answers) if isinstance(answers, PathLike) else answers, dataset, chosen
    )
    with (
        writing([verdicts], [answers, source_file(data)]),
        foreign.saving(Path(out)) if out else nullcontext(foreign.records()) as records,
    ):
        figures = Tally(writing_verdicts(records, verdicts)).figures(
            foreign.simulator, foreign.rows
        )
    warnings = [*dataset.warnings, *answer_warnings(figures)]
    return Summary(figures, dataset.name, str(out) if out else None, warnings=warnings)


@public
def human_test(
    name: Annotated[str, argument("Who takes the test. Reports show human:NAME.", "NAME")],
    *,
    data: options.DataOption = "builtin",
    task: Annotated[
        str, Option("Predict what the action changes, what time does (tick), or both (full).")
    ] = "action",
    answer: options.Answer = "state",
    rules: options.DataRules = None,
    games: options.Games = None,
    limit: options.Limit = 20,
    seed: options.Seed = 0,
    out: options.RunFolder = None,
    port: Annotated[
        int, Option("The port on 127.0.0.1; 0 takes a free one.", at_least=0, at_most=65535)
    ] = 0,
    no_browser: Annotated[bool, Option("Only print the page's address.")] = False,
) -> "Summary":
    """Take the test in your browser. The result is an ordinary run; the same call goes on."""
    import webbrowser

    from nextstate.bytesized32.human.person import Person
    from nextstate.evaluate.one_step.run import OneStepRun

    def invite(url: str) -> None:
        tell(f"Take the test at {url}\nEach answer is saved at once. Ctrl-C stops for now.")
        if not no_browser and sys.stderr.isatty():
            webbrowser.open(url)

    if task == "score":
        raise NextstateError("The test is one of editing a state: use --task action, tick or full.")
    with (person := Person(name, port, invite)):
        chosen = rows_and_conditions(data, [task], [answer], rules and [rules], games, limit, seed)
        if chosen[0].rows.shapes:
            raise NextstateError("The test is one of editing objects, and a log has none.")
        work = OneStepRun(person, *chosen)
        person.total, person.draft_file = work.total, work.folder(out) / "draft.json"
        return work.execute(out, progress=False)


@public
def human_annotations(
    *,
    data: Annotated[
        PathLike, Option("official, or a folder laid out as the paper's data is.")
    ] = "official",
) -> Any:
    """Score the answers of five people and GPT-4 that the paper's authors published (Table 4)."""
    from nextstate.bytesized32.data.download import official_folder
    from nextstate.bytesized32.human.annotations import read_annotations
    from nextstate.bytesized32.human.scores import score_annotations

    folder = official_folder(annotations=True) if data == "official" else Path(data).expanduser()
    return score_annotations(*read_annotations(folder))


def _is_builtin(data: Data) -> bool:
    return isinstance(data, str) and data == "builtin"


def rows_and_conditions(
    data: Data,
    task: Names,
    answer: Names,
    rules: Names | None,
    games: Names | None,
    limit: int | None,
    seed: int,
    how: "Layout | None" = None,
) -> tuple["Dataset", list["Condition"]]:
    """What the flags of a one-step run name."""
    from nextstate.data.dataset import load_dataset
    from nextstate.data.readers.columns import AS_IT_IS
    from nextstate.evaluate.one_step.records import grid

    tasks, answers = listed("task", task), listed("answer", answer)
    grid(tasks, answers, ["none"])  # A misspelt flag is reported before any download.
    dataset = load_dataset(data, listed("games", games), limit, seed, how or AS_IT_IS)
    return dataset, grid(tasks, answers, listed("rules", rules) or [dataset.default_rules])


def perform(
    work: "Work[Any, Any, Any]",
    out: PathLike | None,
    dry_run: bool,
    show_prompt: bool,
    progress: bool,
) -> Any:
    """Do some work, or only say what it would take. An object's is kept only in an `out`."""
    if dry_run or show_prompt:
        return work.dry_run(out, show_prompt)
    with ExitStack() as stack:
        scratch = work.renews and out is None and stack.enter_context(TemporaryDirectory())
        summary = work.execute(scratch or out, progress=progress)
    return summary.without_folder() if scratch else summary

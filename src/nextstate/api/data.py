"""The `data` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from nextstate.api import options
from nextstate.api.arguments import (
    layout,
    listed,
    live_world,
    processes,
    rows_and_conditions,
    source_file,
    sources,
)
from nextstate.api.options import Data, PathLike, argument
from nextstate.api.outputs import check_suffix, writing
from nextstate.api.public import public
from nextstate.simulators.options import Examples, History, Shots, Template
from nextstate.util.display.result import Result
from nextstate.util.errors import NextstateError, unknown
from nextstate.util.options import Option
from nextstate.util.parallel import graceful_interrupt
from nextstate.util.terminal import counted, progress_bar, tell

if TYPE_CHECKING:
    from nextstate.bytesized32.data.verify import Verified
    from nextstate.data.overlap import OverlapResult
    from nextstate.data.split import SplitResult
    from nextstate.simulators.llm.export import Exported


class Downloaded(Result, frozen=True):
    folder: str
    commit: str


class Crawl(Result, frozen=True):
    rows: int
    out: str
    by_game: dict[str, int]
    excluded: int


class Recorded(Result, frozen=True):
    rows: int
    changing: int
    episodes: int
    won: int
    out: str
    warnings: list[str]
    excluded: int


@public
def download(
    *,
    annotations: Annotated[
        bool, Option("Also fetch the files of the paper's human study.")
    ] = False,
) -> Downloaded:
    """Fetch the authors' test set, examples and rules, check them, and give their folder."""
    from nextstate.bytesized32.data.download import COMMIT, official_folder

    folder = str(official_folder(annotations=annotations))
    return Downloaded(folder, COMMIT).shown_as([folder])


@public
def crawl(
    out: options.RowsFile,
    *,
    games: options.Games = None,
    variants: Annotated[int, Option("Use so many starting states of each game.", at_least=1)] = 1,
    paths: Annotated[
        PathLike | None,
        Option("JSON with each game's commands, to follow in variant 0.", path=True),
    ] = None,
    walks: Annotated[int, Option("Random walks to add from each starting state.", at_least=0)] = 0,
    steps: Annotated[
        int, Option("The steps of one walk.", at_least=1, at_most=1000, needs="walks")
    ] = 20,
    only_walks: Annotated[
        bool, Option("Leave out the rows along the winning path.", needs="walks")
    ] = False,
    exclude: options.Exclude = (),
    seed: Annotated[int, Option("The seed of the walks.", needs="walks")] = 0,
    workers: options.Workers = None,
    ray: Annotated[
        str | None,
        Option(
            "Spread the work over this Ray cluster.",
            metavar="ADDRESS",
            excludes=("workers",),
            why="it uses every core of the cluster",
        ),
    ] = None,
    progress: bool = True,
) -> Crawl:
    """Make rows: from each state on a winning path, try every command once."""
    from nextstate.bytesized32.data import crawl as crawler
    from nextstate.bytesized32.data.crawl import games_with_paths, read_walkthroughs
    from nextstate.bytesized32.environment import games_of
    from nextstate.data.exclusion import exclusions
    from nextstate.envs.registry import open_worlds

    check_suffix(out)
    names = listed("games", games)
    given = read_walkthroughs(Path(paths)) if paths else {}
    chosen = games_with_paths(Path(paths), given, names) if paths else games_of(open_worlds(names))
    tests = sources(exclude)
    kept_out = exclusions(tests, names, layout())
    plan = crawler.CrawlPlan(
        variants=variants,
        paths=given,
        along_path=not only_walks,
        walks=walks,
        steps=steps,
        seed=seed,
        kept_out={game.name: kept_out(game.name, "objects") for game in chosen if tests},
    )
    with (
        writing([out], [paths, *(names or ()), *map(source_file, tests)]),
        progress_bar("Crawling", None, show=progress) as step,
    ):
        totals = crawler.crawl(
            chosen, Path(out), plan, workers=processes(workers), ray=ray, advance=step
        )
    for name, total in totals.items():
        for note in total.notes():
            tell(f"Note: {name} {note}")
    by_game = {name: total.rows for name, total in totals.items()}
    rows = sum(by_game.values())
    excluded = sum(total.excluded for total in totals.values())
    message = f"Wrote {rows:,} rows to {out}."
    if tests:
        message += f" Excluded: {excluded:,}."
    return Crawl(rows, str(out), by_game, excluded).shown_as([message])


@public
def record(
    *,
    world: options.World,
    out: options.RowsFile,
    episodes: Annotated[int, Option("How many episodes to play.", at_least=1)] = 100,
    steps: Annotated[int, Option("The most steps in an episode.", at_least=1, at_most=1000)] = 50,
    policy: Annotated[
        str, Option("solver, random, or mixed: a solution with failing and random commands in it.")
    ] = "mixed",
    first_variant: Annotated[
        int, Option("Begin with this starting state, so that two logs differ.", at_least=0)
    ] = 0,
    variants: Annotated[
        int | None, Option("Use only so many starting states. Default: one an episode.", at_least=1)
    ] = None,
    exclude: options.Exclude = (),
    seed: options.Seed = 0,
    shape: options.Shape = None,
    unordered: options.Unordered = None,
    tasks: options.TasksFile = None,
    tools: options.Tools = None,
    errors: options.Errors = None,
    ignore: options.Ignore = None,
    progress: bool = True,
) -> Recorded:
    """Play episodes in a live world, and write their steps as a log."""
    from nextstate.data.exclusion import exclusions
    from nextstate.data.record import POLICIES, Recorder
    from nextstate.data.record_calls import CallRecorder
    from nextstate.envs.tools.world import ToolWorld
    from nextstate.evaluate.episodes.search_model import Solver

    if policy not in POLICIES:
        raise unknown("policy", policy, POLICIES)
    check_suffix(out)
    how = layout(None, shape, unordered, errors=errors, ignore=ignore, tools=tools)
    live = live_world(world, how, tasks=tasks)
    if "tick" in live.format.tasks:
        raise NextstateError(
            f"{live.name} is a game of our engine, whose rows have phases. Make them with "
            f"`nextstate data crawl --games {live.name} --walks N`."
        )
    tests = sources(exclude)
    test = exclusions(tests, None, layout())(live.name, live.shape)
    chosen = live.variants_from(first_variant, variants or episodes)
    if isinstance(live, ToolWorld):
        recorder: Recorder = CallRecorder(live, chosen, steps, policy, seed, test)
        stopping = graceful_interrupt()
    else:
        recorder = Recorder(live, chosen, steps, policy, seed, test, Solver(live))
        stopping = writing([out], map(source_file, tests))
    with stopping, progress_bar("Recording", episodes, show=progress) as step:
        recorder.write(Path(out), episodes, step)
    tally, warnings = recorder.stats, recorder.warnings()
    message = (
        f"Wrote {tally.rows:,} rows to {out}; {recorder.counts()}. "
        f"Episodes: {episodes:,}, of which won: {tally.won:,}."
    )
    if tests:
        message += f" Steps excluded: {tally.excluded:,}."
    found = Recorded(
        tally.rows, tally.changing, episodes, tally.won, str(out), warnings, tally.excluded
    )
    return found.shown_as([message, *warnings])


@public
def split(
    file: Annotated[
        PathLike, argument("A log, a folder of traces, or a file of rows.", "FILE", path=True)
    ],
    *,
    out: Annotated[PathLike, Option("The folder for test.jsonl and train.jsonl.", path=True)],
    per_verb: Annotated[
        int,
        Option(
            "For games: the most test rows of a verb that change the state, and that don't.",
            at_least=1,
        ),
    ] = 5,
    disjoint: Annotated[
        bool, Option("Drop training rows, or episodes, with a test row's input or change.")
    ] = False,
    unseen_states: Annotated[
        bool, Option("For games: drop training rows that share any state with a test row's input.")
    ] = False,
    test_share: Annotated[
        float | None, Option("For a log: the share to test on. Default: 0.2.", above=0, below=1)
    ] = None,
    zip: Annotated[bool, Option("Write test.zip and train.zip.")] = False,
    seed: options.Seed = 0,
    columns: options.Columns = None,
    shape: options.Shape = None,
    unordered: options.Unordered = None,
    progress: bool = True,
) -> "SplitResult":
    """Make a test part and a training part: of a log by episodes or tasks, of rows by verb."""
    from nextstate.data import split as splitter
    from nextstate.data.source import open_source, trace_folder

    if not Path(file).exists():
        raise NextstateError(f"Cannot read {file}: it does not exist.")
    how = layout(columns, shape, unordered)
    if not (Path(file).is_file() or trace_folder(Path(file), how.columns)):
        raise NextstateError(
            f"{file} must be a plain file or a folder of traces, as it is read twice."
        )
    test, train = (Path(out, f"{part}.{'zip' if zip else 'jsonl'}") for part in ("test", "train"))
    found = source_file(Path(out)) or test if Path(out).is_dir() else test
    if found != test:  # With two test files in a folder, `--data` could read the old one.
        raise NextstateError(f"{out} already has the test split {found}. Choose another --out.")
    settings = splitter.SplitOptions(per_verb, seed, disjoint, unseen_states, test_share)
    sampler = open_source(Path(file), how).sampler(settings)
    with writing([test, train], [file]), progress_bar("Splitting", None, show=progress) as step:
        return splitter.split(sampler, test, train, settings, step)


@public
def stats(
    data: options.DataArgument,
    *,
    games: options.Games = None,
    columns: options.Columns = None,
    shape: options.Shape = None,
    unordered: options.Unordered = None,
    judge: options.Judge = None,
    errors: options.Errors = None,
    ignore: options.Ignore = None,
    tools: options.Tools = None,
    progress: bool = True,
) -> Result:
    """Count what rows hold: for games as in the paper's Table 1, and for a log how random it is."""
    from nextstate.data.source import open_source

    source = open_source(data, layout(columns, shape, unordered, judge, errors, ignore, tools))
    return source.stats(listed("games", games), progress)


@public
def verify(
    data: options.DataArgument,
    *,
    games: options.Games = None,
    show: Annotated[int, Option("How many mismatches to describe.", at_least=0)] = 10,
    progress: bool = True,
) -> "Verified":
    """Check that our engine gives each recorded row. The exit status is 1 if any differs."""
    from nextstate.bytesized32.data import verify as verifier
    from nextstate.data.source import open_source
    from nextstate.envs.registry import given_worlds

    names = listed("games", games)
    rows = counted("Verifying", open_source(data).rows(names), show=progress)
    return verifier.verify(rows, show, given_worlds(names))


@public
def export(
    data: options.DataArgument,
    *,
    out: options.RowsFile,
    task: options.Tasks = "full",
    answer: options.Answers = "diff",
    rules: options.SeveralRules = None,
    games: options.Games = None,
    limit: options.Limit = None,
    seed: options.SampleSeed = 0,
    chat: Annotated[bool, Option("Write the prompt and the completion as chat messages.")] = False,
    exclude: options.Exclude = (),
    unique: Annotated[bool, Option("Leave out lines that repeat a prompt.")] = False,
    open_rows: Annotated[
        bool, options.tool_option("Keep a trace's rows whose replies no model could know.")
    ] = False,
    tokenizer: Annotated[
        PathLike | None, Option("Count tokens as this Hugging Face model does.", "MODEL")
    ] = None,
    template: Template = None,
    examples: Examples = None,
    shots: Shots = None,
    history: History = None,
    columns: options.Columns = None,
    shape: options.Shape = None,
    unordered: options.Unordered = None,
    judge: options.Judge = None,
    errors: options.Errors = None,
    ignore: options.Ignore = None,
    tools: options.Tools = None,
    progress: bool = True,
) -> "Exported":
    """Write the prompts of a run with their right answers, as JSON Lines for fine-tuning."""
    from nextstate.data.exclusion import exclusions
    from nextstate.simulators.llm.export import pairs, write_pairs
    from nextstate.simulators.llm.prompts import Prompter

    check_suffix(out)
    prompter = Prompter(template, examples, shots, history)
    how = layout(columns, shape, unordered, judge, errors, ignore, tools)
    dataset, conditions = rows_and_conditions(data, task, answer, rules, games, limit, seed, how)
    chosen = listed("games", games)
    tests = sources(exclude)
    settings = [(c.task, c.answer, c.rules) for c in conditions]
    lines = pairs(dataset, settings, prompter, exclusions(tests, chosen, how), open_rows)
    total = sum(1 for condition in conditions for _ in dataset.keys(condition.task))
    inputs = [*map(source_file, [data, *tests]), template, examples, *(chosen or ())]
    if isinstance(tools, PathLike):
        inputs.append(tools)
    if isinstance(data, PathLike) and source_file(data) is None:
        inputs += Path(data).expanduser().rglob("*")
    with writing([out], [*inputs, *(c.rules for c in conditions)]):
        return write_pairs(
            Path(out),
            counted("Exporting", lines, total, show=progress),
            dataset,
            chat=chat,
            tokenizer=str(tokenizer) if tokenizer else None,
            unique=unique,
        )


@public
def overlap(
    train: Annotated[Data, argument("A log, rows, or a file that `data export` wrote.", "TRAIN")],
    test: Annotated[Data, argument("A log, rows, builtin or official.", "TEST")],
    *,
    task: options.Task = "full",
    games: options.Games = None,
    columns: options.Columns = None,
    shape: options.Shape = None,
    unordered: options.Unordered = None,
) -> "OverlapResult":
    """Count the test rows that training data holds: the same prompt, or the same change."""
    from nextstate.core.tasks import check_form
    from nextstate.data.overlap import count_overlap
    from nextstate.data.source import training_part

    how = layout(columns, shape, unordered)
    dataset, [condition] = rows_and_conditions(test, [task], "diff", None, games, None, 0, how)
    for world in dataset.games:
        check_form(task, "diff", dataset.rows.format(world).tasks)
    rows = map(dataset.rows.__getitem__, dataset.keys(condition.task))
    return count_overlap(training_part(train), rows, condition.task, how)

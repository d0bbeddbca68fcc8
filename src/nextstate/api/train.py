"""Making simulators and rules: `learn` (the function `train`), `write` and `rules`."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from time import time
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Struct, structs

from nextstate.api import options
from nextstate.api.arguments import layout, listed, live_world, sources, training_sources, writer
from nextstate.api.options import Data, Names, PathLike, argument
from nextstate.api.outputs import check_destination, check_suffix, perform
from nextstate.api.public import public
from nextstate.core.rules import Rules
from nextstate.util.errors import NextstateError, unknown
from nextstate.util.options import Option
from nextstate.util.terminal import tell

if TYPE_CHECKING:
    from nextstate.learner.model import GameModel

_exploring = partial(Option, excludes=("data",), why="it is for --explore")
_ModelFile = Annotated[
    PathLike, argument("A file that `nextstate learn` wrote.", "FILE", path=True)
]


class HeldOut(Struct, frozen=True, omit_defaults=True):
    """Of a tool's `n` held-out rows, those right by rules learned without them.

    If the tool has `chance`, a row is right where its outcome is one that the rules allow.
    """

    n: int
    correct: int
    chance: bool = False


class Learned(Struct, frozen=True):
    """What was learned of one game."""

    game: str
    transitions: int
    excluded: int
    rules: int
    steps: int = 0
    """Real steps that exploring took, from which the transitions were chosen."""
    cut_short: bool = False
    """Whether `time_limit` ended the learning."""
    warnings: tuple[str, ...] = ()
    """Warnings about how the data was read, and why the rules are not exact, if they are not."""
    held_out: dict[str, HeldOut] = {}
    """For JSON states and traces, by tool."""


@public
def train(
    out: Annotated[PathLike, Option("The model file to write, for learned:FILE.", path=True)],
    *,
    data: Annotated[
        Data | None,
        Option("Learn from a log, a trace, or other recorded rows.", "DATA", repeatable=True),
    ] = None,
    explore: Annotated[
        bool, Option("Learn by playing the games, or a live --world.", excludes=("data",))
    ] = False,
    games: options.Games = None,
    world: options.World = None,
    no_solver: Annotated[
        bool, _exploring("Never ask a world for its solution: search for wins.")
    ] = False,
    exclude: options.Exclude = (),
    transitions: Annotated[
        int | None,
        _exploring("How many steps of each game to learn from. Default: 3000.", at_least=1),
    ] = None,
    variants: Annotated[
        int | None, _exploring("Explore so many starting states. Default: 100.", at_least=1)
    ] = None,
    time_limit: Annotated[
        float | None,
        Option("Stop after this long, with the best model so far.", "SECONDS", above=0),
    ] = None,
    columns: options.Columns = None,
    shape: options.Shape = None,
    unordered: options.Unordered = None,
    tasks: options.TasksFile = None,
    tools: Annotated[
        PathLike | Sequence[Any] | None,
        options.tool_option("Explore only these tools, by these schemas.", "FILE", needs="world"),
    ] = None,
    seed: options.Seed = 0,
    workers: options.Workers = 1,
    progress: bool = True,
) -> list[Learned]:
    """Learn a simulator as readable rules, from a log of tool calls or steps, or by playing.

    Without `data` it explores `games` or a live `world`.
    `workers=None` uses every core; a script that asks for more than one needs the
    `if __name__ == "__main__":` guard of `multiprocessing`.
    """
    from nextstate.data.combined import open_sources
    from nextstate.data.source import training_part
    from nextstate.envs.tools.world import ToolWorld
    from nextstate.learner.model import LearnedModel
    from nextstate.learner.training import explore_tools, learn_games, learning_jobs, with_origin

    kept_out = sources(exclude)
    parts = [] if data is None else list(map(training_part, training_sources(data)))
    deadline = None if time_limit is None else time() + time_limit
    check_destination(Path(out), [*kept_out, *parts])
    check_suffix(out, "JSON", [".json"])
    chosen, how = listed("games", games), layout(columns, shape, unordered)
    if data is None and world is None:
        how.refuse_for("a game")
    rows: list[object] = []
    if world is not None:
        live = live_world(world, layout(None, shape, unordered, tools=tools), tasks=tasks)
        chosen = [live]
        if isinstance(live, ToolWorld):
            policy = "random" if no_solver else "mixed"
            rows = explore_tools(live, transitions, variants, policy, seed, deadline, progress)
            chosen, parts = None, [rows]
    source = open_sources(parts, how) if parts else None
    jobs = learning_jobs(
        source,
        chosen,
        kept_out,
        transitions,
        variants,
        seed,
        progress,
        solver=not no_solver,
        layout=how,
    )
    learned = learn_games(jobs, workers, progress, deadline)
    for name, job in jobs.items():
        learned[name] = with_origin(learned[name], job, parts, kept_out)
        if rows:
            learned[name] = structs.replace(learned[name], steps=len(rows))
    LearnedModel(games=learned).save(Path(out))
    for name, game in learned.items():
        for warning in game.warnings:
            tell(f"Warning, {name}: {warning}")
    read = tuple(source.warnings) if source else ()
    return [_summary(name, game, read) for name, game in learned.items()]


def _summary(name: str, game: "GameModel", warnings: tuple[str, ...]) -> Learned:
    tools = game.program.tools if game.program else {}
    return Learned(
        game=name,
        transitions=game.rows,
        excluded=game.excluded,
        rules=game.count_rules(),
        steps=game.steps,
        cut_short=game.cut_short,
        warnings=warnings + game.warnings,
        held_out={
            key: HeldOut(tool.held_out, tool.right, tool.has_chance) for key, tool in tools.items()
        },
    )


@public
def write(
    simulator: options.Writer,
    *,
    data: Annotated[
        Data,
        Option(
            "A log or other recorded rows; of a folder, its training part.", "DATA", repeatable=True
        ),
    ],
    out: Annotated[
        PathLike, Option("The .py file to write, or for several worlds a folder.", path=True)
    ],
    from_: Annotated[
        PathLike | None,
        Option("Go on from this program, or folder of programs.", "FILE.py", path=True),
    ] = None,
    games: options.Games = None,
    rules: options.DataRules = None,
    rounds: Annotated[
        int,
        Option(
            "The most requests for each world. A higher number goes on.", at_least=1, at_most=1000
        ),
    ] = 10,
    shots: Annotated[
        int | None,
        Option(
            "Steps to show at first: by default 3 to 8. 0 for the rules alone.",
            at_least=0,
            at_most=1000,
        ),
    ] = None,
    exclude: options.Exclude = (),
    seed: options.Seed = 0,
    columns: options.Columns = None,
    shape: options.Shape = None,
    unordered: options.Unordered = None,
    judge: options.Judge = None,
    errors: options.Errors = None,
    ignore: options.Ignore = None,
    tools: options.Tools = None,
    dry_run: options.DryRun = False,
    show_prompt: options.ShowPrompt = False,
    progress: bool = True,
    **flags: options.WriterFlags,
) -> Any:
    """Have a language model write a simulator as a program, and repair it from its mistakes.

    The same call resumes. The exit status is 1 if a world is left without a program.
    """
    from nextstate.data.combined import open_sources
    from nextstate.data.exclusion import exclusions
    from nextstate.data.source import training_part
    from nextstate.simulators.program import ProgramSimulator
    from nextstate.simulators.sandbox.host import require_sandbox
    from nextstate.writer.run import WritingRun

    require_sandbox()
    if Path(out).suffix != ".py" and Path(out).is_file():
        raise NextstateError(f"{out} is a file. Give --out a .py file, or a folder.")
    start = None if from_ is None else ProgramSimulator(Path(from_))
    if from_ is not None and Path(out).exists() and Path(out).samefile(from_):
        raise NextstateError(f"--out would overwrite {from_}, which --from names. Give another.")
    with closing(writer(simulator, "programs", flags)) as model:
        learned = start.unordered if start else ()
        how = layout(columns, shape, unordered, judge, errors, ignore, tools, learned)
        chosen = listed("games", games)
        given = training_sources(data)
        parts = list(map(training_part, given))
        source = open_sources(parts, how)
        dataset = source.dataset(chosen, None, seed)
        if parts[0] is not given[0] and isinstance(given[0], PathLike):
            dataset.folder = Path(given[0]).expanduser()  # It may hold the games' rules.
        work = WritingRun(
            simulator,
            model,
            dataset,
            out=Path(out),
            rules=str(rules or dataset.default_rules),
            shots=shots,
            rounds=rounds,
            kept_out=exclusions(sources(exclude), chosen, how),
            start=start,
        )
        return perform(work, out, dry_run, show_prompt, progress)


@public
def generate_rules(
    simulator: options.Writer,
    *,
    out: Annotated[PathLike, Option("The folder to write, which --rules then takes.", path=True)],
    games: options.Games = None,
    dry_run: options.DryRun = False,
    show_prompt: options.ShowPrompt = False,
    progress: bool = True,
    **flags: options.WriterFlags,
) -> Any:
    """Have a language model read each game's code and write its object, action and score rules.

    The same call resumes. The exit status is 1 if a game is left without rules.
    """
    from nextstate.bytesized32.environment import games_of
    from nextstate.bytesized32.rule_writing.run import RuleRun
    from nextstate.envs.registry import open_worlds

    with closing(writer(simulator, "rules", flags)) as model:
        work = RuleRun(simulator, model, games_of(open_worlds(listed("games", games))))
        return perform(work, out, dry_run, show_prompt, progress)


@public
def show_rules(file: _ModelFile, *, games: options.Games = None) -> dict[str, Rules]:
    """Describe each tool or action of a learned model, with how often its rules were right."""
    from nextstate.learner.wording.sentences import describe

    return {name: describe(game, evidence=True) for name, game in _learned(file, games).items()}


@public
def export_rules(
    file: _ModelFile,
    *,
    out: Annotated[
        PathLike,
        Option(
            "A .py file, for a program that needs no nextstate; a .pddl file, for a planner; or "
            "else a folder, for --rules.",
            path=True,
        ),
    ],
    games: options.Games = None,
) -> dict[str, Rules]:
    """Write learned rules as a Python program, as a PDDL domain, or as a folder for `--rules`."""
    from nextstate.data.rules import FILES, write_rules
    from nextstate.learner.wording.sentences import describe

    learned = _learned(file, games)
    rules = {name: describe(game, evidence=False) for name, game in learned.items()}
    if Path(out).suffix in (".pddl", ".py"):
        _write_code(learned, Path(out))
        return rules
    if any(Path(out, name).exists() for name in FILES.values()):
        raise NextstateError(f"{out} already holds rules. Remove them, or name another folder.")
    write_rules(Path(out), rules)
    return rules


def _write_code(learned: dict[str, "GameModel"], out: Path) -> None:
    """A domain is named after its file, unless that is just `domain`."""
    from nextstate.learner.synthesis.source import program_source
    from nextstate.learner.wording.pddl import as_pddl
    from nextstate.util.files import write_bytes

    if len(learned) != 1:
        raise NextstateError(f"A {out.suffix} file is of one world: choose it with --games.")
    if out.exists():
        raise NextstateError(f"{out} exists. Remove it, or name another file.")
    [(name, game)] = learned.items()
    if out.suffix == ".pddl":
        text, left_out = as_pddl(
            game, name.removeprefix("pddl-") if out.stem == "domain" else out.stem
        )
        for sentence in left_out:
            tell(f"Warning: {sentence}")
    elif game.program:
        text = program_source(game.program)
    else:
        raise NextstateError(
            "Only rules that this release learned from JSON states or from a trace are a "
            "program. Learn them again; for facts, with --shape json."
        )
    write_bytes(out, text.encode())


def _learned(file: PathLike, games: Names | None) -> dict[str, "GameModel"]:
    from nextstate.envs.registry import plain_names
    from nextstate.learner.loading import load_model

    learned = load_model(Path(file)).games
    names = plain_names(listed("games", games) or learned)
    for name in names:
        if name not in learned:
            raise NextstateError(f"{file}: {unknown('game', name, learned)}")
    return {name: learned[name] for name in names}

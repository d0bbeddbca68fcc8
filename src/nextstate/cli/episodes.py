"""What `rollout` and `plan` share: flags, the dry run, running, and the end of the summary."""

import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextstate.cli.output import print_json, print_text
from nextstate.cli.summary import spending
from nextstate.errors import NextstateError, Stopped
from nextstate.models.base import Usage
from nextstate.simulators.options import SimulatorOptions
from nextstate.terminal import tell

if TYPE_CHECKING:
    from nextstate.engine import Game
    from nextstate.evaluate.episodes.figures import PlanSummary, RolloutSummary
    from nextstate.evaluate.episodes.run import EpisodeRun
    from nextstate.simulators.llm.simulator import LanguageModelSimulator
    from nextstate.simulators.protocol import Managed

Answer = Annotated[str, typer.Option(help="The form of a model's answers: diff or state.")]
RuleSource = Annotated[
    str,
    typer.Option(help="The rules that a model is given: builtin, human, llm, none or a folder."),
]
DryRun = Annotated[
    bool,
    typer.Option("--dry-run", help="Print the most calls and their rough cost; send nothing."),
]


@contextmanager
def stepwise_simulator(spec: str, options: SimulatorOptions) -> Iterator["Managed"]:
    """Open a simulator that will be asked one step after another."""
    from nextstate.simulators.registry import open_simulator

    for flag, given in (("--batch", options.model.batch), ("--ray", options.model.ray)):
        if given:
            raise NextstateError(
                f"{flag} needs many prompts at once, and here each prompt depends on the answer "
                f"before it. Leave out {flag}."
            )
    with closing(open_simulator(spec, options)) as simulator:
        yield simulator


def language_model(simulator: "Managed") -> "LanguageModelSimulator | None":
    """The language model that a simulator is, or falls back on."""
    from nextstate.simulators.llm.simulator import LanguageModelSimulator

    asked = simulator.delegated(())[0]
    return asked if isinstance(asked, LanguageModelSimulator) else None


def on_games(
    make: Callable[[list["Game"]], "EpisodeRun"],
    simulator: "Managed",
    games: list["Game"],
    named: bool,
    out: Path | None,
) -> "EpisodeRun":
    """A run of some games. A prompted model gets the examples' game only if it was `named`."""
    from nextstate.games.registry import EXAMPLE_GAME
    from nextstate.runs.folder import check_manifest

    fair = [game for game in games if game.name != EXAMPLE_GAME]
    if fair == games or language_model(simulator) is None:
        return make(games)
    note = f"Note: this run has {EXAMPLE_GAME}, whose steps are the prompt's worked examples."
    if named:
        tell(note)
        return make(games)
    # A folder that was begun with every game has been paid for, so it still resumes.
    with suppress(NextstateError):
        begun = make(games)
        check_manifest(out or begun.default_folder, begun.protocol.kind, begun.settings)
        tell(f"{note} A new --out leaves it out, and reuses the replies that are in the cache.")
        return begun
    return make(fair)


def print_dry_run(run: "EpisodeRun", folder: Path, as_json: bool) -> None:
    """The most that the folder's missing episodes can take. Nothing is sent or written.

    Later prompts depend on answers, so the cost is that of each game's first state, scaled up.
    """
    keys = run.remaining(folder)
    calls, usage = len(keys) * run.protocol.most_calls, Usage()
    if keys and (llm := language_model(run.simulator)):
        games = list(dict.fromkeys(game for game, _, _ in keys))
        queries = (run.imaginations[g].query(run.games[g].start(), "(a command)") for g in games)
        once = llm.model.estimate(map(llm.prompter.prompt, queries)).usage
        times = calls / len(games)
        usage = Usage(
            input_tokens=round(once.input_tokens * times),
            cached_tokens=round(once.cached_tokens * times),
            output_tokens=round(once.output_tokens * times),
            cost=None if once.cost is None else once.cost * times,
        )
    if as_json:
        print_json({"episodes": len(keys), "most_calls": calls, "usage": usage})
        return
    print_text(f"Episodes to play: {len(keys):,}. Calls to the simulator: at most {calls:,}.")
    if usage.input_tokens:
        print_text(f"Roughly, if every call is sent. {spending(usage)}")


def execute(run: "EpisodeRun", folder: Path, options: SimulatorOptions) -> str | None:
    """Run or resume, and return why it stopped. What a simulator prints goes to standard error."""
    llm = language_model(run.simulator)
    if llm and options.model.max_cost is None and not llm.name.startswith("hf:"):
        calls = len(run.remaining(folder)) * run.protocol.most_calls
        if calls:
            tell(f"Up to {calls:,} requests. --dry-run estimates their cost; --max-cost caps it.")
    # A user's own simulator may hold anything, so only ours are opened again in other processes.
    kind = run.simulator.name.partition(":")[0]
    reopens = kind in ("oracle", "copy", "learned") and options.fallback is None
    with redirect_stdout(sys.stderr):
        return run.execute(folder, processes=options.model.concurrency if reopens else 1)


def finish(summary: "RolloutSummary | PlanSummary", as_json: bool) -> None:
    """Print the JSON, or the last lines of the text; raise `Stopped` if episodes are unfinished."""
    run = summary.run
    if as_json:
        print_json(summary)
    else:
        if summary.failed:
            print_text(f"Unfinished episodes, which are in no figure: {summary.failed:,}.")
        if run.usage.input_tokens:
            print_text(spending(run.usage))
        print_text(f"Run folder: {run.folder}")
    if summary.failed:
        raise Stopped(
            f"{run.stopped} Episodes unfinished: {summary.failed:,}. The same command resumes."
        )

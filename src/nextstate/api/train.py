"""`learn`, whose function is called `train`."""

from functools import partial
from pathlib import Path
from time import time
from typing import Annotated

from msgspec import Struct

from nextstate.api import options
from nextstate.api.arguments import layout, listed, live_world, sources
from nextstate.api.options import Data, PathLike
from nextstate.api.outputs import check_destination, check_suffix
from nextstate.api.public import public
from nextstate.util.options import Option
from nextstate.util.terminal import tell

_exploring = partial(Option, excludes=("data",), why="it is for --explore")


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


@public
def train(
    out: Annotated[PathLike, Option("The model file to write, for learned:FILE.", path=True)],
    *,
    data: Annotated[Data | None, Option("Learn from a log, or from other recorded rows.")] = None,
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
    seed: options.Seed = 0,
    workers: options.Workers = 1,
    progress: bool = True,
) -> list[Learned]:
    """Learn readable rules from examples of play, and write them to a model file.

    Without `data` it explores `games` or a live `world`.
    `workers=None` uses every core; a script that asks for more than one needs the
    `if __name__ == "__main__":` guard of `multiprocessing`.
    """
    from nextstate.data.source import open_source, training_part
    from nextstate.learner.model import LearnedModel
    from nextstate.learner.training import learn_games, learning_jobs, with_origin

    kept_out = sources(exclude)
    data = None if data is None else training_part(data)
    deadline = None if time_limit is None else time() + time_limit
    check_destination(Path(out), kept_out if data is None else [*kept_out, data])
    check_suffix(out, "JSON", ".json")
    chosen = listed("games", games) if world is None else [live_world(world, shape, unordered)]
    how = layout(columns, shape, unordered)
    if data is None and world is None:
        how.refuse_for("a game")
    source = None if data is None else open_source(data, how)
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
        learned[name] = with_origin(learned[name], job, data, kept_out)
    LearnedModel(games=learned).save(Path(out))
    for name, game in learned.items():
        for warning in game.warnings:
            tell(f"Warning, {name}: {warning}")
    read = tuple(source.warnings) if source else ()
    return [
        Learned(name, g.rows, g.excluded, g.count_rules(), g.steps, g.cut_short, read + g.warnings)
        for name, g in learned.items()
    ]

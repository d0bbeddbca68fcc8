"""The `probe` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import structs

from nextstate.api import options
from nextstate.api.arguments import layout, listed, rows_and_conditions
from nextstate.api.options import Names, PathLike
from nextstate.api.outputs import perform
from nextstate.api.public import public
from nextstate.simulators.options import SimulatorOptions
from nextstate.util.errors import NextstateError
from nextstate.util.options import Option

if TYPE_CHECKING:
    from nextstate.core.transition import Transition
    from nextstate.data.dataset import Dataset


@public
def probe(
    simulator: options.Simulator,
    *,
    data: options.DataOption = "builtin",
    games: Annotated[
        Names | None, Option("Only these games. NAME@LAW=VALUE chooses how one is altered.")
    ] = None,
    limit: Annotated[
        int | None, Option("Use a sample of so many rows of each copy of the world.", at_least=1)
    ] = None,
    answer: options.Answer = "diff",
    rules: Annotated[
        PathLike | None, Option("For games builtin (the default) or none; for a log, a text file.")
    ] = None,
    seed: Annotated[int, Option("The seed of the sample and of the new names.")] = 0,
    columns: options.Columns = None,
    shape: options.Shape = None,
    unordered: options.Unordered = None,
    out: options.RunFolder = None,
    dry_run: options.DryRun = False,
    show_prompt: options.ShowPrompt = False,
    progress: bool = True,
    **flags: options.SimulatorFlags,
) -> Any:
    """Test whether a simulator follows its rules or its memory, in changed copies of a world.

    The copies, or twins, are renamed or have other laws. The same call resumes. `limit` is for each
    twin, and `max_cost` for all of them.
    """
    from nextstate.bytesized32.environment import games_of
    from nextstate.bytesized32.twins.spec import original_of, suffix_of
    from nextstate.envs.registry import given_worlds, is_name
    from nextstate.evaluate.probe import Probe
    from nextstate.reports.figures.probes import probe_summary
    from nextstate.simulators.registry import open_simulator

    settings = SimulatorOptions.from_flags(**flags)
    opened_from = getattr(simulator, "opened_from", None)
    if opened_from and not settings.in_use():
        simulator, settings = opened_from
    if settings.in_use():  # Refuse a bad flag before the twins are built, which is slow.
        open_simulator(simulator, settings).close()
    items = listed("games", games)
    worlds = given_worlds(items)
    given = {game.name: game for game in games_of(worlds)}
    if any("@renamed" in suffix_of(game) for game in given.values()):
        raise NextstateError("A probe renames by itself: leave out @renamed, and choose by --seed.")
    originals = items and [*map(original_of, given.values()), *filter(is_name, items)]
    how = layout(columns, shape, unordered, judge="state")  # No reply is renamed.
    dataset, [condition] = rows_and_conditions(
        data, ["full"], [answer], rules and [rules], originals, limit, seed, how
    )
    condition = structs.replace(
        condition, rules=dataset.probe_rules(condition.rules if rules else None)
    )
    twins, notes = dataset.twins(worlds, condition.rules, _examples(settings, dataset))
    work = Probe(simulator, settings, twins, condition, notes, probe_summary)
    return perform(work, out, dry_run, show_prompt, progress)


def _examples(settings: SimulatorOptions, data: "Dataset") -> list["Transition"]:
    """The rows that the original chooses its examples from, unless those are worked examples."""
    from nextstate.bytesized32.data.examples import is_examples_file
    from nextstate.data.shots import SHOTS, ExampleSource

    given = settings.examples
    given = Path(given).expanduser() if isinstance(given, PathLike) else given
    if not given or settings.shots == 0:
        return []
    if isinstance(given, Path) and (not given.exists() or is_examples_file(given)):
        return []
    source = ExampleSource(given)
    least = settings.shots or SHOTS
    rows = data.rows
    pools = (source.pool(g, rows.shape(g), False, rows, least, "state") for g in data.games)
    return list({(row.world, row.id): row for pool, _ in pools for row in pool}.values())

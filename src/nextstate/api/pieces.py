"""The parts of a run, for programs that put them together their own way."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import structs

from nextstate.api import options
from nextstate.api.arguments import layout, listed, opened, rows_and_conditions
from nextstate.api.public import public
from nextstate.simulators.options import SimulatorOptions

if TYPE_CHECKING:
    from nextstate.simulators.protocol import BaseSimulator
    from nextstate.simulators.queries import Row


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
) -> Sequence["Row"]:
    """The rows that a run of this task would ask about, each with the rules that it would give."""
    from nextstate.simulators.queries import Row

    sources = None if rules is None else [rules]
    how = layout(columns, shape, unordered)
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

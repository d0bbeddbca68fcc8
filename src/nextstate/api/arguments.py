"""From the arguments of public functions to the objects that they name."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import structs

from nextstate.api.options import Columns, Data, Names, PathLike, Tools
from nextstate.api.public import printing
from nextstate.simulators.options import SimulatorOptions
from nextstate.util.errors import NextstateError

if TYPE_CHECKING:
    from nextstate.data.dataset import Dataset
    from nextstate.data.readers.columns import Layout
    from nextstate.envs.world import World
    from nextstate.evaluate.episodes.recorded import RecordedWorld
    from nextstate.evaluate.one_step.records import Condition
    from nextstate.models.model import Model
    from nextstate.simulators.protocol import BaseSimulator


def listed(flag: str, value: Names | None) -> Any:
    """The items of a list, once each; or None."""
    if value is None:
        return None
    if isinstance(value, str):
        value = [item.strip() for item in value.split(",") if item.strip()]
    items: Iterable[Any] = value if isinstance(value, Iterable) else [value]
    if flag == "games":
        from nextstate.envs.registry import spelt_out

        items = spelt_out(items)
    found = list(dict.fromkeys(str(item) if isinstance(item, Path) else item for item in items))
    if not found:
        raise NextstateError(f"--{flag} needs at least one value.")
    return found


def layout(
    columns: Columns = None,
    shape: str | None = None,
    unordered: Names | None = None,
    judge: Names | None = None,
    errors: str | None = None,
    ignore: Names | None = None,
    tools: Tools = None,
    learned: Sequence[str] = (),
) -> "Layout":
    """How a log is read and judged. Without `unordered`, the keys that were `learned` hold."""
    from nextstate.core.tools.criteria import Judging
    from nextstate.data.readers.columns import Layout
    from nextstate.data.rules import read_tools

    pairs = columns if isinstance(columns, Mapping) else listed("columns", columns)
    return structs.replace(
        Layout.of(pairs, shape, listed("unordered", unordered or None)),
        learned_unordered=tuple(learned) if unordered is None else (),
        judging=Judging.of(listed("judge", judge), errors, listed("ignore", ignore or None)),
        tools=() if tools is None else read_tools(tools),
    )


def live_world(
    world: object,
    how: "Layout | None" = None,
    *,
    examine: bool = True,
    tasks: PathLike | None = None,
) -> "World":
    """What `--world` names, shaped and judged as `how` says. A world of tools takes `--tasks`."""
    from nextstate.envs.registry import open_world
    from nextstate.envs.tools.world import ToolOptions

    how = how or layout()
    flags = ToolOptions(None if tasks is None else Path(tasks).expanduser(), how.tools, how.judging)
    keys, learned = how.unordered or None, how.learned_unordered
    return open_world(
        world, how.shape, keys, examine=examine, learned_unordered=learned, tool_options=flags
    )


def logged_worlds(
    simulator: "BaseSimulator",
    data: Data,
    games: Names | None,
    how: "Layout",
    horizon: int = 1,
    limit: int | None = None,
    seed: int = 0,
) -> "dict[str, RecordedWorld]":
    """The worlds of the log that `--data` names, with the first steps of their episodes."""
    from nextstate.data.source import choose_worlds, is_named, open_source
    from nextstate.evaluate.episodes.recorded import recorded_worlds
    from nextstate.simulators.protocol import Workload

    if simulator.sees_memory:
        raise NextstateError(
            "The oracle is the live world itself, and a log holds only recorded steps. Give "
            "--world in place of --data."
        )
    log = None if is_named(data) else open_source(data, how).log
    if log is None:
        raise NextstateError(
            "This needs the episodes of a log, and the data has single rows of games. To roll out "
            "the games themselves, leave out --data."
        )
    names = choose_worlds(log.path, listed("games", games), log.games())
    worlds = recorded_worlds(log, names, horizon, limit, seed)
    simulator.bind(Workload(dict.fromkeys(worlds), log))
    return worlds


def opened(simulator: object, flags: Mapping[str, object]) -> "BaseSimulator":
    """A simulator to use in a `with` block."""
    from nextstate.simulators.registry import open_simulator

    return open_simulator(simulator, SimulatorOptions.from_flags(**flags))


def writer(model: str, what: str, flags: Mapping[str, object]) -> "Model":
    """The language model that is to write something down. Close it when done."""
    from nextstate.models.options import PROVIDERS
    from nextstate.models.registry import open_model

    if str(model).partition(":")[0] not in PROVIDERS:
        forms = ", ".join(f"{provider}:MODEL" for provider in PROVIDERS)
        raise NextstateError(f"Only a language model writes {what} ({forms}), not {model!r}.")
    return open_model(model, SimulatorOptions.from_flags(**flags))


def training_sources(given: Data) -> list[Data]:
    """The value of `--data` for learning. Only a list or a tuple can hold several sources."""
    return sources(given) if isinstance(given, list | tuple) and given else [given]


def sources(given: PathLike | Sequence[Data]) -> list[Data]:
    """The value of `--exclude`: one source of rows, or several."""
    from nextstate.data.memory import is_row

    if isinstance(given, PathLike):
        return [given]
    items: list[Any] = list(given or ())
    return [items] if any(is_row(item) or isinstance(item, dict) for item in items) else items


def processes(asked: int | None) -> int | None:
    """None is one for each core. From Python the default is 1, as workers import a script again."""
    return asked or (None if printing.get() else 1)


def source_file(data: Data) -> Path | None:
    """The file that some data is read from, if there is one."""
    from nextstate.data.source import is_split, locate

    if not isinstance(data, PathLike) or data == "builtin":
        return None
    path = Path(data).expanduser()
    return None if path.is_dir() and not is_split(path) else locate(data)[0]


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

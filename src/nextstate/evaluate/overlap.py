"""Warnings that a simulator is judged on what it was trained on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from nextstate.core.tasks import TaskName
from nextstate.data.dataset import Dataset
from nextstate.envs.registry import Worlds
from nextstate.evaluate.episodes.recorded import RecordedWorld
from nextstate.simulators.protocol import BaseSimulator

_CAUSE = "These figures do not show how it does on new ones."
_ADVICE = "`learn --exclude` keeps them out, as does `write --exclude`."


def trained_rows(
    simulator: BaseSimulator, dataset: Dataset, tasks: Iterable[TaskName]
) -> Iterator[str]:
    """A warning for each task with rows that the simulator was trained on."""
    records = {game: simulator.record(game, dataset.rows.shape(game)) for game in dataset.games}
    if not any(records.values()):
        return
    for task in tasks:
        rows = seen = dynamic = 0
        for key in dataset.keys(task):
            rows += 1
            if record := records[key[0]]:
                row = dataset.rows[key]
                if record.has_row(row, task):
                    seen += 1
                    dynamic += row.dynamic(task)
        if seen:
            yield (
                f"The model was trained on the inputs of {seen:,} of the {rows:,} rows of task "
                f"{task} ({dynamic:,} of them dynamic). {_CAUSE} {_ADVICE}"
            )


def trained_episodes(
    simulator: BaseSimulator, worlds: Worlds, variants: Mapping[str, Sequence[int]]
) -> Iterator[str]:
    """A warning that counts the steps of a log's episodes, or else first states."""
    seen = total = 0
    explored: list[int] = []
    log = False
    for name, world in worlds.items():
        record, numbers = simulator.record(name, world.shape), variants[name]
        if isinstance(world, RecordedWorld):
            log = True
            total += sum(len(world.paths[n]) for n in numbers)
            if record:
                seen += sum(record.has_row(row, "full") for n in numbers for row in world.rows(n))
            continue
        total += len(numbers)
        if record and not world.starts_alike:
            seen += sum(record.has_state(world.first_step(n)) for n in numbers)
            explored += record.variants
    if seen and log:
        yield (
            f"The model was trained on {seen:,} of the {total:,} steps of these episodes. {_CAUSE} "
            f"{_ADVICE}"
        )
    elif seen:
        advice = "--first-variant chooses others."
        if explored:
            last = max(explored)
            advice = (
                f"It explored variants up to {last}, and later ones can be laid out alike. {advice}"
            )
        yield (
            f"The model's training covers the first states of {seen:,} of the {total:,} variants "
            f"played. {_CAUSE} {advice}"
        )

"""Warnings that a simulator is judged on what it was trained on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from nextstate.core.tasks import TaskName
from nextstate.data.dataset import Dataset
from nextstate.envs.registry import Worlds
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
    records = {name: simulator.record(name, world.shape) for name, world in worlds.items()}
    if not any(records.values()):
        return
    steps: list[bool] = []
    seen, explored = 0, list[int]()
    for name, world in worlds.items():
        record = records[name]
        for number in variants[name]:
            if rows := world.recorded_rows(number):
                steps += (bool(record and record.has_row(row, "full")) for row in rows)
            elif record and not world.starts_alike:
                seen += record.has_state(world.first_step(number))
        if record and not world.starts_alike:
            explored += record.variants
    if any(steps):
        yield (
            f"The model was trained on {sum(steps):,} of the {len(steps):,} steps of these "
            f"episodes. {_CAUSE} {_ADVICE}"
        )
    elif seen:
        total = sum(map(len, variants.values()))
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

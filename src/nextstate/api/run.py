"""The Python counterpart of `nextstate run`."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import structs

from nextstate.data.dataset import load_dataset
from nextstate.data.rule_sources import default_rules
from nextstate.errors import NextstateError
from nextstate.evaluate.one_step.records import grid
from nextstate.evaluate.one_step.run import OneStepRun
from nextstate.evaluate.one_step.summary import Summary
from nextstate.models.base import ModelOptions
from nextstate.parallel import passing_on_sigterm
from nextstate.simulators.options import SimulatorOptions
from nextstate.simulators.protocol import Managed, Prediction, Simulator
from nextstate.simulators.registry import open_simulator
from nextstate.simulators.user import UserSimulator
from nextstate.state.transition import Query


def run(
    simulator: Simulator | Callable[[Query], Prediction] | str,
    *,
    data: str | Path = "builtin",
    task: str | Sequence[str] = "full",
    answer: str | Sequence[str] = "diff",
    rules: str | Sequence[str] | None = None,
    games: str | Sequence[str] | None = None,
    limit: int | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    concurrency: int | None = None,
    base_url: str | None = None,
    max_cost: float | None = None,
    price: str | None = None,
    progress: bool = True,
) -> Summary:
    """Measure how well a simulator predicts one step. The arguments are the command's flags.

    `simulator` is an object with `predict`, a function of the query, or a name such as "oracle".
    Without `out`, a named simulator's run goes under `runs/`, and an object's is not kept.
    """
    if concurrency is not None and concurrency < 1:
        raise NextstateError(f"concurrency must be at least 1, not {concurrency}.")
    with passing_on_sigterm(), ExitStack() as stack:
        opened: Managed
        if isinstance(simulator, str):
            model = ModelOptions(
                base_url=base_url, concurrency=concurrency, max_cost=max_cost, price=price
            )
            opened = stack.enter_context(
                closing(open_simulator(simulator, SimulatorOptions(model)))
            )
        elif (base_url, max_cost, price) != (None, None, None):
            raise NextstateError("base_url, max_cost and price are for a model given by name.")
        elif isinstance(simulator, Managed):
            opened = simulator
        else:
            opened = UserSimulator(simulator, concurrency=concurrency or 1)
            stack.callback(opened.close)
        dataset = load_dataset(data, None if games is None else _items(games), limit, seed)
        sources = _items(default_rules(dataset.folder) if rules is None else rules)
        planned = OneStepRun(opened, dataset, grid(_items(task), _items(answer), sources))
        if out is not None or isinstance(simulator, str):
            return planned.execute(Path(out or planned.default_folder), progress=progress)
        scratch = Path(stack.enter_context(TemporaryDirectory()))
        return structs.replace(planned.execute(scratch, progress=progress), folder=None)


def _items(value: str | Sequence[str]) -> list[str]:
    return [item.strip() for item in value.split(",")] if isinstance(value, str) else list(value)

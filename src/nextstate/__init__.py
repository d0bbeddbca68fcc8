"""Can this model be trusted to simulate a world?

The names here, and those of `nextstate.engine` and `nextstate.gym`, are the public API.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nextstate.api.run import run
    from nextstate.api.train import train
    from nextstate.errors import NextstateError
    from nextstate.evaluate.one_step.summary import Summary
    from nextstate.simulators.protocol import Simulator
    from nextstate.state.transition import Query
    from nextstate.state.values import Object, Progress, Rules, State

__all__ = [
    "NextstateError",
    "Object",
    "Progress",
    "Query",
    "Rules",
    "Simulator",
    "State",
    "Summary",
    "run",
    "train",
]

_HOMES = {
    "NextstateError": "errors",
    "Object": "state.values",
    "Progress": "state.values",
    "Query": "state.transition",
    "Rules": "state.values",
    "Simulator": "simulators.protocol",
    "State": "state.values",
    "Summary": "evaluate.one_step.summary",
    "run": "api.run",
    "train": "api.train",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `nextstate --help` and worker processes start quickly.
    if name not in _HOMES:
        raise AttributeError(f"module 'nextstate' has no attribute {name!r}")
    return getattr(import_module(f"nextstate.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

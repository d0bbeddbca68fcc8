"""Can this model be trusted to simulate a world?

The names here, and those of `nextstate.engine` and `nextstate.gym`, are the public API.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nextstate.api.data import crawl, download, record, split, stats, verify
    from nextstate.api.episodes import plan, rollout
    from nextstate.api.export import export, overlap
    from nextstate.api.games import inspect_games
    from nextstate.api.pieces import load_rows, open_simulator
    from nextstate.api.play import play
    from nextstate.api.probe import probe
    from nextstate.api.reports import compare, load_run, report
    from nextstate.api.rules import export_rules, generate_rules, show_rules
    from nextstate.api.run import human_annotations, human_test, run, score, study
    from nextstate.api.train import train
    from nextstate.api.write import write
    from nextstate.core.environment import Environment
    from nextstate.core.formats.objects.state import Object, State
    from nextstate.core.rules import Rules
    from nextstate.core.step import Progress, Step
    from nextstate.evaluate.one_step.summary import Summary
    from nextstate.evaluate.rewards import reward
    from nextstate.evaluate.verdicts import Verdict, judge
    from nextstate.models.base import Reply
    from nextstate.simulators.protocol import Simulator
    from nextstate.simulators.queries import Query, Row
    from nextstate.util.errors import NextstateError, Unreadable

__all__ = [  # noqa: RUF022
    "run", "score", "study", "report", "compare", "rollout", "plan", "play", "train", "write",
    "probe", "crawl", "download", "export", "record", "split", "stats", "verify", "overlap",
    "generate_rules", "show_rules", "export_rules", "inspect_games",
    "human_test", "human_annotations",
    "load_rows", "open_simulator", "judge", "load_run", "reward",
    "Row", "Query", "State", "Object", "Progress", "Rules", "Reply", "Verdict", "Summary",
    "Step", "Simulator", "Environment", "NextstateError", "Unreadable",
]  # fmt: skip

_HOMES = (
    "util.errors", "core.step", "core.formats.objects.state", "core.rules", "simulators.queries",
    "api.run", "api.data", "api.episodes",
    "api.pieces", "api.probe", "api.reports", "api.rules", "api.train", "api.write",
    "simulators.protocol", "evaluate.verdicts", "evaluate.one_step.summary", "core.environment",
    "api.export", "api.games", "api.play", "evaluate.rewards",
)  # fmt: skip


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `nextstate --help` and worker processes start quickly.
    for home in _HOMES if name in __all__ else ():
        if found := getattr(import_module(f"nextstate.{home}"), name, None):
            return found
    raise AttributeError(f"module 'nextstate' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

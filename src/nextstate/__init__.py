"""Can this model be trusted to simulate a world?

The names here, and those of `nextstate.engine` and `nextstate.gym`, are the public API.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nextstate.api.data import crawl, download, export, split, stats, verify
    from nextstate.api.episodes import plan, play, rollout
    from nextstate.api.pieces import load_rows, open_simulator
    from nextstate.api.reports import compare, load_run, report
    from nextstate.api.rules import export_rules, generate_rules, inspect_games, show_rules
    from nextstate.api.run import human_annotations, human_test, run, score, study
    from nextstate.api.train import train
    from nextstate.errors import NextstateError
    from nextstate.evaluate.one_step.summary import Summary
    from nextstate.evaluate.verdicts import Verdict, judge
    from nextstate.models.base import Reply
    from nextstate.simulators.protocol import Simulator
    from nextstate.state.transition import Query, Row
    from nextstate.state.values import Object, Progress, Rules, State

__all__ = [  # noqa: RUF022
    "run", "score", "study", "report", "compare", "rollout", "plan", "play", "train",
    "crawl", "download", "export", "split", "stats", "verify",
    "generate_rules", "show_rules", "export_rules", "inspect_games",
    "human_test", "human_annotations",
    "load_rows", "open_simulator", "judge", "load_run",
    "Row", "Query", "State", "Object", "Progress", "Rules", "Reply", "Verdict", "Summary",
    "Simulator", "NextstateError",
]  # fmt: skip

_HOMES = {
    "api.data": "crawl download export split stats verify",
    "api.episodes": "plan play rollout",
    "api.pieces": "load_rows open_simulator",
    "api.reports": "compare load_run report",
    "api.rules": "export_rules generate_rules inspect_games show_rules",
    "api.run": "human_annotations human_test run score study",
    "api.train": "train",
    "errors": "NextstateError",
    "evaluate.one_step.summary": "Summary",
    "evaluate.verdicts": "Verdict judge",
    "models.base": "Reply",
    "simulators.protocol": "Simulator",
    "state.transition": "Query Row",
    "state.values": "Object Progress Rules State",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `nextstate --help` and worker processes start quickly.
    for home, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"nextstate.{home}"), name)
    raise AttributeError(f"module 'nextstate' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

"""Links within the page. They name runs in a way that holds whatever else is in the report."""

from pathlib import Path
from urllib.parse import urlencode

from nextstate.evaluate.episodes.records import Plan, Rollout
from nextstate.reports.figures.conditions import ConditionResult
from nextstate.reports.figures.ranking import Rank, Ranking
from nextstate.reports.figures.results import Report
from nextstate.util.display.table import Table
from nextstate.util.files import digest

_FILTERS = {
    "games": ("game", {"verdict": "wrong"}),
    "verbs": ("verb", {"verdict": "wrong"}),
    "tools": ("verb", {"verdict": "wrong"}),
    "coverage": ("verb", {}),
    "objects": ("key", {"fate": "missed"}),
    "undue-keys": ("key", {"fate": "undue"}),
}
"""By table, the filter that its first column sets, and the others."""


class Names:
    """What an address calls each run: `SIMULATOR.HASH~FOLDER`, with any condition before the `~`.

    The hash is of the run's settings and start. The page needs the folder only to tell apart runs
    that share the rest.
    """

    def __init__(self, report: Report) -> None:
        self._runs: dict[Path, tuple[str, str]] = {}
        for run in report.runs:
            path = Path(run.folder).resolve()
            simulator = run.settings.get("simulator", run.kind)
            name = f"{simulator}.{digest([run.created, run.settings])[:6]}"
            folder = path.name
            if (name, folder) in self._runs.values():
                folder += f".{digest(str(path))[:6]}"
            self._runs[path] = name, folder

    def run(self, folder: str) -> str:
        return "~".join(self._runs[Path(folder).resolve()])

    def condition(self, result: ConditionResult | Rank) -> str:
        name, folder = self._runs[Path(result.folder).resolve()]
        return f"{name}.{result.condition}~{folder}"

    @staticmethod
    def episode(episode: Rollout | Plan) -> str:
        return "/".join(str(part) for part in episode.key if part != "")

    def differences(self, ranking: Ranking, title: str) -> str:
        """The address of the rows on which the first two of a ranking differ."""
        a, b = map(self.condition, ranking.places[:2])
        return _address("differences", {"ranking": title, "a": a, "b": b})


def answers_link(condition: str, **filters: str) -> str:
    """The address of some of a condition's answers."""
    chosen = {name: value for name, value in filters.items() if value}
    return _address("answers", {"condition": condition, "verdict": ""} | chosen)


def links(condition: str, result: ConditionResult, table: Table) -> list[str]:
    """One for each line of a condition's table, or none."""
    if table.key == "mistakes" and result.breakdown:
        return [
            answers_link(condition, verb=m.verb, key=m.key, fate=m.fate)
            if m.key
            else answers_link(condition, verb=m.verb, verdict=m.fate.replace("wrong", "mistaken"))
            for m in result.breakdown.mistakes
        ]
    if table.key not in _FILTERS:
        return []
    name, others = _FILTERS[table.key]
    return [answers_link(condition, **{name: str(row[0])}, **others) for row in table.rows]


def _address(section: str, view: dict[str, str]) -> str:
    """As `address.js` reads it."""
    return f"#{section}?{urlencode(view, errors='replace')}"

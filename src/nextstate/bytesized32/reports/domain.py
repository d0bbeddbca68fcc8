"""How a report shows runs on the games."""

from collections.abc import Collection, Iterable, Sequence
from sys import intern

from nextstate.bytesized32.games.registry import builtin_names
from nextstate.bytesized32.reports import groups
from nextstate.bytesized32.reports import tables as paper
from nextstate.bytesized32.reports.clusters import GameClustering, GameRowClustering
from nextstate.core.tasks import TASKS
from nextstate.core.transition import Transition
from nextstate.envs.registry import EXAMPLE_WORLD
from nextstate.evaluate.episodes.records import Plan, Rollout
from nextstate.evaluate.one_step.records import Condition, Record
from nextstate.evaluate.one_step.stored import StoredRun
from nextstate.evaluate.one_step.summary import ROW_KINDS_EXPLAINED
from nextstate.reports.domain import Domain
from nextstate.reports.figures.changes import NOT_PROPERTIES, Change
from nextstate.reports.figures.conditions import ConditionResult
from nextstate.reports.page.cards import Card, CardPicker, make_card
from nextstate.util.display.table import Table
from nextstate.util.files import to_json

FIGURE_2 = "Figure 2: what became of each property that should change"

_LAST_JUDGE = 2
"""The last `JUDGE` that bears on the built-in games, whose numbers are neither huge nor tiny."""


class GamesDomain(Domain):
    """Adds the paper's tables, its groups of properties and GPT-4's figures."""

    row_clustering = GameRowClustering
    episode_clustering = GameClustering
    most_names = None
    other_keys = NOT_PROPERTIES
    groups = groups.GROUPS
    published_model = "GPT-4"
    published_verdict = paper.PUBLISHED_VERDICT
    has_ceiling = False
    charts_sizes = False

    world_noun = "game"
    action_noun = "verb"
    other_changes_title = "Objects created or removed, names and progress"
    no_state_change = "0, but progress"
    dynamic_explained = ROW_KINDS_EXPLAINED

    def worlds_left_out(self, run: StoredRun) -> bool:
        """Built-in rows are made only for the games asked for, so their count does not tell."""
        wanted = set(builtin_names()) - {EXAMPLE_WORLD}
        return run.about.data == "builtin" and not wanted <= set(run.about.games)

    def published(self, run: StoredRun, condition: Condition) -> dict[str, float] | None:
        if run.about.official and condition.rules in paper.RULES:
            return paper.published(condition.task, condition.answer, condition.rules)
        return None

    def judge_version(self, episode: Rollout | Plan) -> int:
        return min(episode.judge, _LAST_JUDGE) if episode.game in builtin_names() else episode.judge

    def part_noun(self, kinds: Collection[str]) -> str:
        return "property"

    def group_of(self, part: str) -> str:
        return groups.group_of(part)

    def order_parts(self, parts: Iterable[str]) -> list[str]:
        return sorted(parts, key=lambda p: (self.groups.index(self.group_of(p)), p.lower(), p))

    def parts_title(self, noun: str) -> str:
        return FIGURE_2

    def task_title(self, task: str) -> str:
        return f"{paper.FUNCTIONS[task]} ({task})"

    def tables(
        self, results: Sequence[ConditionResult], verdict: str, full: bool
    ) -> Iterable[Table]:
        return paper.paper_tables(results, verdict, full)

    def notes(self, results: Sequence[ConditionResult]) -> list[str]:
        if any(result.comparable for result in results):
            return [
                "GPT-4 is gpt-4-0125-preview in Wang et al. (2024), as published summaries give "
                "it; a dash is a figure that they lack. The prompts differ, so this is no "
                "replication."
            ]
        if any(result.data == "official" for result in results):
            return [
                "GPT-4's published figures are left out: they compare only with all the official "
                "rows, under the rules human, llm or none."
            ]
        return []

    def rules_order(self, rules: str) -> int:
        return paper.rules_order(rules)

    def card_picker(self, run: StoredRun) -> CardPicker:
        return AllCards(run)


class AllCards(CardPicker):
    """Many rows of a game start from the same state, so the page has room for every answer."""

    def __init__(self, run: StoredRun) -> None:
        super().__init__(run)
        self._lines: dict[bytes, list[str]] = {}

    def add(
        self, row: Transition, record: Record, changes: list[Change], priority: int | None
    ) -> Card:
        given = row.given(record.task)
        objects = to_json(given.state.objects)
        if objects not in self._lines:
            self._lines[objects] = list(map(intern, row.format.lines(given)))
        lines = [given.task_text]
        if "reward" in TASKS[record.task].judged:
            lines.append(to_json(given.state.progress).decode())
        return make_card(row, record, changes, lines + self._lines[objects])

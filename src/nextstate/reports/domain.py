"""`Domain`: what a report does differently for one kind of world.

The defaults are for logs and live worlds. A benchmark with tables and published figures of its own
is a subclass, with a line in `DOMAINS`.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from nextstate.evaluate.episodes.records import Plan, Rollout
from nextstate.evaluate.one_step.records import Condition
from nextstate.evaluate.one_step.stored import StoredRun
from nextstate.reports.figures.changes import STEP_KEYS
from nextstate.reports.figures.clustering import Clustering, RowClustering
from nextstate.util.display.table import Table

if TYPE_CHECKING:
    from nextstate.reports.figures.conditions import ConditionResult
    from nextstate.reports.page.cards import CardPicker

DOMAINS = {"games": "nextstate.bytesized32.reports.domain:GamesDomain"}
"""By the `setting` of a run."""

OTHERS = "(others)"
"""The name under which a breakdown pools its rarest items."""
_PARTS = {"fact": "predicate", "value": "path"}


class Domain:
    """How a report clusters, names and shows the results of logs and live worlds."""

    row_clustering = RowClustering
    episode_clustering = Clustering
    most_names: int | None = 50
    """How many worlds, actions or parts a breakdown names."""
    other_keys: Sequence[str] = STEP_KEYS
    """The keys of changes that are listed apart from the parts of a state."""
    groups: Sequence[str] = ()
    """The values of `group_of`, in order."""
    published_model = ""
    """Whose figures are `published`."""
    published_verdict = ""
    has_ceiling = True
    """Whether equal inputs may have different outcomes, which bounds the accuracy."""
    charts_sizes = True
    """Whether the charts include accuracy by how many things change."""

    world_noun = "world"
    action_noun = "action"
    other_changes_title = "Rewards and endings"
    no_state_change = "0, but a reward or an ending"
    dynamic_explained = "A row is dynamic if copying it, with no reward and no ending, is wrong."

    @property
    def published_label(self) -> str:
        return f"{self.published_model}, published"

    # Figures

    def worlds_left_out(self, run: StoredRun) -> bool:
        """Whether a run lacks some of its data's worlds, although it has all the data's rows."""
        return False

    def published(self, run: StoredRun, condition: Condition) -> dict[str, float] | None:
        """Others' figures by kind of row, if a finished run on all rows compares with them."""
        return None

    def judge_version(self, episode: Rollout | Plan) -> int:
        """Equal for episodes whose verdicts can be compared."""
        return episode.judge

    # The parts of a state

    def part_noun(self, kinds: Collection[str]) -> str:
        """What a part of a state is called, given the kinds of change that were seen."""
        return " or ".join(noun for kind, noun in _PARTS.items() if kind in kinds)

    def group_of(self, part: str) -> str | None:
        return None

    def order_parts(self, parts: Iterable[str]) -> list[str]:
        """They are given with the most common first."""
        return sorted(parts, key=lambda part: part == OTHERS)

    def parts_title(self, noun: str) -> str:
        return f"What became of the changes due, by {noun}"

    def task_title(self, task: str) -> str:
        return task

    # Tables, notes and the page

    def tables(
        self, results: Sequence["ConditionResult"], verdict: str, full: bool
    ) -> Iterable[Table]:
        """Further headline tables. Unless `full`, none that would only repeat the accuracy."""
        return []

    def notes(self, results: Sequence["ConditionResult"]) -> list[str]:
        return []

    def rules_order(self, rules: str) -> int:
        """Where a source of rules comes in a table."""
        return 0

    def card_picker(self, run: StoredRun) -> "CardPicker":
        """What chooses the answers of a condition that the page holds."""
        from nextstate.reports.page.cards import CardPicker

        return CardPicker(run)


@cache
def get_domain(setting: str) -> Domain:
    domain: Domain = resolve_name(DOMAINS[setting])() if setting in DOMAINS else Domain()
    return domain


def domain_of_rows(shapes: Mapping[str, str]) -> Domain:
    """The domain of a one-step run, whose manifest records shapes only for a log."""
    return get_domain("log" if shapes else "games")

"""Simulators' scores by row or by episode, and the paired test of any two on the same cases."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cache
from itertools import permutations

import numpy as np
from msgspec import UNSET, structs

from nextstate.core.tools.criteria import Judging
from nextstate.evaluate.episodes.records import Plan, Rollout
from nextstate.evaluate.episodes.stored import KINDS, StoredEpisodes
from nextstate.evaluate.one_step.measures import PROPER, REPLY_MEASURES, Measure, state_measures
from nextstate.evaluate.one_step.records import Condition, Record
from nextstate.evaluate.one_step.stored import StoredRun
from nextstate.evaluate.scores import Score, ScoreTable
from nextstate.models.base import Purchase, Usage, total_usage
from nextstate.models.ledger import usage_of_replies
from nextstate.reports.domain import domain_of_rows, get_domain
from nextstate.reports.figures.clustering import Clustering
from nextstate.reports.figures.clusters import Clusters, Column
from nextstate.reports.figures.episodes import episode_scores
from nextstate.reports.figures.odds import stretched
from nextstate.reports.figures.sources import FoundRun, Selection
from nextstate.reports.statistics import MeanDifference, Rate, Standing, standing
from nextstate.util.errors import NextstateError
from nextstate.util.files.fingerprints import has_unknown_identity
from nextstate.util.generic import first_few

Key = tuple[str, int] | tuple[str, int, str]
"""A world and a row's id, or a world, a variant and a policy."""
_JUDGE_ALIKE = "Like for like needs one release and the same flags."


class RowScores:
    """One condition of a one-step run.

    It is `silent` if replies are judged and it gives none. Being right where a tool returns nothing
    does not make `has_right_reply` true. In a `random` world, it is ranked only if it is `scored`.
    """

    knows_starts = True

    def __init__(
        self, source: FoundRun, run: StoredRun, condition: Condition, verdict: str
    ) -> None:
        self.name = source.label
        self.run = run
        self.topic = f"task {condition.task}"
        self.condition = str(condition)
        self.scores: dict[Key, Score] = {}
        self.measures = state_measures(verdict)
        self.judging = run.about.judging
        self._total = run.conditions[condition]
        self.random, self.scored = run.about.random, run.about.samples > 0
        self.has_right_reply = False
        self._replied: set[bool] = set()
        self.warnings = run.warnings(source.anew)
        self._judged_by = cache(lambda world: (run.shape(world), run.judging(world)))
        self._purchases: dict[Key, tuple[Purchase, ...]] = {}

    def add(self, record: Record) -> None:
        score = record.score
        self.scores[score.id] = score
        if record.reply_class is not UNSET:
            replied = record.replied is not False
            self._replied.add(replied)
            self.has_right_reply |= replied and record.reply_class == "right"
        if purchases := record.reply.all_purchases():
            self._purchases[score.id] = purchases

    @property
    def silent(self) -> bool:
        return self._replied == {False}

    @property
    def missing(self) -> int:
        return self._total - len(self.scores)

    def judged_by(self, key: Key) -> Hashable:
        return self._judged_by(key[0])

    def clustering(self, scores: ScoreTable, pairs: int) -> Clustering:
        return domain_of_rows(self.run.about.shapes).row_clustering(scores, self.run, pairs)

    def spending(self, keys: Sequence[Key]) -> tuple[Usage | None, float]:
        """What some replies cost when they were bought, and the share of that due to the keys."""
        return total_usage(p for key in keys for p in self._purchases.get(key, ())), 1.0

    def content(self, key: Key) -> str:
        self.run.row_at(key[:2])  # Refuses an answer to a row that the folder lacks.
        return self.run.rows.digest([key[:2]])


class EpisodeScores:
    """A rollout or a plan. Earlier releases stored no starts, so not every one `knows_starts`."""

    silent = has_right_reply = random = scored = False

    def __init__(self, source: FoundRun) -> None:
        run, kind = StoredEpisodes(source.folder), source.manifest.kind
        episodes = run.episodes()
        self.name = source.label
        self.run = run
        self.topic = f"rollouts of {run.about.horizon} steps" if kind == "rollout" else "plans"
        self.condition = f"{run.about.answer}/{run.about.rules}"
        self.measures = [Measure(name, name) for name in KINDS[kind].measures]
        self.judging = run.about.judging or {}
        self.missing = run.about.episodes - len(episodes)
        self.warnings = list(run.about.warnings)
        if has_unknown_identity(str(run.manifest.settings.get("games"))):
            self.warnings.append(
                "Its world was an object without `settings`, so it is taken to be the other runs' "
                "world wherever the name and the start are the same."
            )
        self.knows_starts = all(episode.start_id for episode in episodes)
        self.scores: dict[Key, Score] = {}
        self._versions: dict[Key, int] = {}
        self._contents: dict[Key, Hashable] = {}
        for episode, score in zip(episodes, episode_scores(episodes), strict=True):
            if kind == "plan" or episode.steps:
                self.scores[episode.key] = score
                self._versions[episode.key] = get_domain(run.about.setting).judge_version(episode)
                self._contents[episode.key] = self._content(episode)

    def judged_by(self, key: Key) -> int:
        return self._versions[key]

    def clustering(self, scores: ScoreTable, pairs: int) -> Clustering:
        return get_domain(self.run.about.setting).episode_clustering(scores, pairs)

    def spending(self, keys: Sequence[Key]) -> tuple[Usage | None, float]:
        prompted = "template" in (self.run.manifest.settings["model"] or ())
        usage = usage_of_replies(self.run.folder) if prompted else Usage()
        return usage, len(keys) / len(self.scores)

    def content(self, key: Key) -> Hashable:
        return self._contents[key]

    def _content(self, episode: Rollout | Plan) -> Hashable:
        settings = self.run.manifest.settings
        fingerprint = settings.get("games", {}).get(episode.game)
        if has_unknown_identity(str(fingerprint)):
            fingerprint = episode.start_id
        world = fingerprint, episode.task_text
        if isinstance(episode, Plan):
            return world
        origin = episode.episode or settings.get("seed")
        return world, origin, episode.first_change, episode.steps[0].command


RunScores = RowScores | EpisodeScores
"""Only those of one `topic` can be compared."""


def shared(one: RunScores, other: RunScores, keys: Sequence[Key]) -> list[Key]:
    """Those of one's keys that stand for the same case in the other, judged in the same way."""
    keys = [k for k in keys if k in other.scores and one.judged_by(k) == other.judged_by(k)]
    data = one.run.manifest.settings.get("data")
    if data and data == other.run.manifest.settings.get("data"):
        return keys
    return [key for key in keys if one.content(key) == other.content(key)]


def unscored(runs: Sequence[RunScores]) -> list[RunScores]:
    """Of some runs on the same cases, those that lack the proper score that their world needs."""
    return [run for run in runs if not run.scored] if any(run.random for run in runs) else []


def require_scores(runs: Sequence[RunScores]) -> None:
    """Refuse to set runs against each other on the accuracy of one draw."""
    if lacking := unscored(runs):
        said = next(run.run.folder for run in runs if run.random)
        raise NextstateError(
            f"The world is random (found so, or given --random, in {said}), so runs are compared "
            f"by the proper score, which {lacking[0].run.folder} lacks. Accuracy cannot stand in "
            "for it: on a 70/30 coin the true odds are right 58% of the time, and always giving "
            "the likelier side 70%. Run it with --random into a new folder. `nextstate report` "
            "shows both accuracies, unranked."
        )


def run_scores(source: FoundRun, selection: Selection, verdict: str) -> Sequence[RunScores]:
    """Those of a run folder. Only one-step runs, rollouts and plans have any."""
    if source.manifest.kind in KINDS:
        return [EpisodeScores(source)]
    if (run := source.run) is None:
        return []
    chosen = {c: RowScores(source, run, c, verdict) for c in run.conditions if selection.allows(c)}
    if chosen:
        for record in run.records(anew=source.anew):
            if own := chosen.get(record.condition):
                if not record.episode:  # A log may be long, and is read only if it has to be.
                    run.row(record)  # Refuses an answer to a row that the folder lacks.
                own.add(record)
    return list(chosen.values())


def judging_notes(runs: Iterable[tuple[str, Iterable[str], Mapping[str, Judging]]]) -> list[str]:
    """A note on each world that was judged in several ways, given names, worlds and `judging`."""
    ways: dict[str, dict[Judging | None, dict[str, None]]] = {}
    for name, worlds, judging in runs:
        for world in worlds:
            ways.setdefault(world, {}).setdefault(judging.get(world), {})[name] = None
    notes = []
    for world, names in ways.items():
        if len(names) > 1:
            said = "; ".join(
                f"{', '.join(own)} "
                + (
                    f"with {way.as_flags()}"
                    if way
                    else "by states or text alone, with no open values"
                )
                for way, own in names.items()
            )
            notes.append(f"The runs on {world} were judged differently: {said}. {_JUDGE_ALIKE}")
    return first_few(notes, 3)


def older_episodes(everyone: Sequence[RunScores]) -> dict[str, str]:
    """For each folder with episodes that another has under newer verdicts, a note on that."""
    notes = {}
    for one, other in permutations((e for e in everyone if isinstance(e, EpisodeScores)), 2):
        older = sum(one.judged_by(k) < other.judged_by(k) for k in one.scores if k in other.scores)
        if older and one.topic == other.topic:
            notes[str(one.run.folder)] = (
                f"An older release judged {older:,} episodes of {one.run.folder} by other rules, "
                "so they are not compared with newer ones. Run its command with a new --out."
            )
    return notes


class Paired:
    """One run's results less another's. There is a gain of -1, 0 or 1 for each of the `cases`.

    The gains in a proper score lie anywhere in between, as they are `halved`.
    """

    def __init__(
        self, clusters: Clusters, cases: Column, gains: Column, halved: bool = False
    ) -> None:
        self.clusters, self.cases, self.gains = clusters, cases, gains
        self.gained, self.lost = int((gains > 0).sum()), int((gains < 0).sum())
        self._halved = halved
        found = clusters.difference(cases, gains)
        self.over_rows = stretched(found, 0) if found and halved else found

    @property
    def mean(self) -> float:
        return float(self.gains.mean()) * (2 if self._halved else 1)

    def mean_over_games(self) -> MeanDifference | None:
        if self._halved:
            return None
        return self.clusters.difference_by_game(self.cases, self.gains)

    def standing(self, pairs: int = 1) -> Standing:
        """In how many clusters the leader is ahead, and how many would confirm its lead."""
        return standing(self.clusters.totals(self.cases, self.gains), self.clusters.reversal, pairs)


class Contest:
    """Runs of one topic, on `keys` that all of them answered."""

    def __init__(self, runs: Sequence[RunScores], keys: Sequence[Key]) -> None:
        self.keys = keys
        self.pairs = math.comb(len(runs), 2)
        self._table = table = ScoreTable(_with_starts(runs, keys))
        self.worlds = list(table.worlds)
        self.clustering = runs[0].clustering(table, self.pairs)
        self._hits: dict[tuple[RunScores, str], Column] = {}
        self.measures = runs[0].measures
        """The first decides, and the others break ties."""
        if all(run.scored for run in runs):
            self.measures = [PROPER]
        elif replies := [m for m in REPLY_MEASURES.values() if len(self.cases(m))]:
            has_states = any(
                runs[0].judging.get(w, Judging()).judge != "reply" for w in self.worlds
            )
            self.measures = replies + self.measures[:1] if has_states else replies

    def cases(self, measure: Measure) -> Column:
        """The positions among the keys that a measure counts."""
        return np.flatnonzero(self._table.where(measure.counts))

    def hits(self, run: RunScores, measure: Measure) -> Column:
        """A 1 or a 0 for every key, or its proper score, halved to lie between those."""
        if (run, measure.metric) not in self._hits:
            hits = [run.scores[key].metrics.get(measure.metric, 0) for key in self.keys]
            own = (np.array(hits) + 1) / 2 if measure == PROPER else np.array(hits, int)
            self._hits[run, measure.metric] = own
        return self._hits[run, measure.metric]

    def rate(self, run: RunScores, measure: Measure, clusters: Clusters) -> Rate:
        cases = self.cases(measure)
        rate = clusters.rate(cases, self.hits(run, measure)[cases])
        if measure == PROPER and rate.over_rows:
            mean, total = stretched(rate.over_rows), 2 * rate.count - rate.n
            return structs.replace(rate, count=total, over_rows=mean, mean_over_games=None)
        return rate

    def paired(self, run: RunScores, other: RunScores, measure: Measure) -> Paired:
        gains = self.hits(run, measure) - self.hits(other, measure)
        cases = self.cases(measure)
        return Paired(self.clustering.clusters(gains), cases, gains[cases], measure == PROPER)


def _with_starts(runs: Sequence[RunScores], keys: Sequence[Key]) -> list[Score]:
    """The first run's scores. If no run stored its starts, two differ where any run's do."""
    knowing = [run for run in runs if run.knows_starts][:1] or runs
    scores = [runs[0].scores[key] for key in keys]
    if knowing == [runs[0]]:
        return scores
    return [
        structs.replace(score, cluster=" ".join(run.scores[key].cluster for run in knowing))
        for key, score in zip(keys, scores, strict=True)
    ]

"""Simulators ranked on the rows, or the episodes, that all of them answered."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from msgspec import UNSET, Struct, UnsetType, structs

from nextstate.core.tasks import TASKS
from nextstate.evaluate.one_step.measures import PROPER, Measure
from nextstate.evaluate.one_step.stored import StoredRun
from nextstate.reports.figures.clusters import Unit
from nextstate.reports.figures.contest import (
    Contest,
    Key,
    Paired,
    RunScores,
    run_scores,
    shared,
    unscored,
)
from nextstate.reports.figures.sources import FoundRun, Selection
from nextstate.reports.statistics import LEVEL, MeanDifference, Rate, Standing, holm
from nextstate.util.generic import first_few, grouped, in_turn

MOST_DISPUTED = 3000
_ORDER = [*(f"task {task}" for task in TASKS), "rollout", "plan"]


class Rank(Struct, frozen=True):
    """A simulator in a ranking. `beats` are the positions of those that it leads significantly.

    `cost` and `tokens` are None where they are unknown. `left_out` cases are in no figure here.
    """

    rank: int
    simulator: str
    condition: str
    folder: str
    rates: dict[str, Rate]
    beats: list[int]
    cost: float | None
    tokens: int | None
    left_out: int
    gives_replies: bool | UnsetType = UNSET
    """False if replies are judged and it gives none."""


class PairedDifference(MeanDifference, frozen=True):
    """The simulator at position `a` less that at `b`. Only `corrected_p` allows for other pairs."""

    a: int
    b: int
    measure: str
    only_a: int
    only_b: int
    corrected_p: float

    @property
    def significant(self) -> bool:
        return self.corrected_p < LEVEL


class UnconfirmedLead(Struct, frozen=True):
    """The first simulator's lead over the nearest that it does not beat, at position `rival`.

    It is `real_by_game` if it is significant when each game counts once.
    """

    rival: int
    lead: float
    standing: Standing
    real_by_game: bool


class Ranking(Struct, frozen=True):
    """Of `n` cases. `disputed` are rows that only some got right, in a seeded order.

    The `absent` simulators ran in these worlds, but not on these cases. The `unscored` ones lack
    the proper score that a random world is ranked by.
    """

    kind: str
    data: str
    setting: str
    n: int
    unit: Unit
    places: list[Rank]
    leads: list[PairedDifference]
    disputed: list[Key]
    verdict: str
    absent: list[str]
    doubt: UnconfirmedLead | None
    unscored: list[str] | UnsetType = UNSET

    def axis(self) -> tuple[str, list[tuple[Rank, float]]]:
        """What accuracy is drawn against: dollars, or else tokens. It is empty if all are free."""
        for name, field in ("dollars", "cost"), ("tokens", "tokens"):
            known = [(p, getattr(p, field)) for p in self.places if getattr(p, field) is not None]
            if len(known) > 1 and any(amount for _, amount in known):
                return name, known
        return "", []

    @property
    def measures(self) -> list[str]:
        """Those that have any cases."""
        return [name for name, rate in self.places[0].rates.items() if rate.n]


def rank_sources(sources: Sequence[FoundRun], verdict: str, selection: Selection) -> list[Ranking]:
    """The rankings of a report. Runs that have no rival are not read."""
    everyone: list[RunScores] = []
    for alike in grouped(sources, lambda source: source.manifest.kind).values():
        if len({source.label for source in alike}) > 1:
            for source in alike:
                everyone += run_scores(source, selection, verdict)
    return rankings(everyone, verdict)


def rankings(everyone: Sequence[RunScores], verdict: str) -> list[Ranking]:
    """One for each set of simulators that have cases in common. Task `full` comes first."""
    found = []
    for alike in grouped(everyone, lambda run: run.topic).values():
        for group, _ in _overlapping(alike, distinct=False):
            for in_condition in _by_condition(group):
                for runs, keys in _overlapping(in_condition, distinct=True):
                    if left_out := unscored(runs):
                        scored = [run for run in runs if run not in left_out]
                        rivals = [run for run in alike if run not in left_out]
                        names = [run.name for run in left_out]
                        for own, cases in _overlapping(scored, distinct=True):
                            if len(own) > 1:
                                ranking = _ranking(own, cases, verdict, rivals)
                                found.append(structs.replace(ranking, unscored=names))
                    elif len(runs) > 1:
                        found.append(_ranking(runs, keys, verdict, alike))
    return sorted(found, key=lambda r: _ORDER.index(r.setting if r.kind == "run" else r.kind))


def _overlapping(
    runs: Sequence[RunScores], distinct: bool
) -> list[tuple[list[RunScores], list[Key]]]:
    """Each joins the first group that then still has common cases. If `distinct`, no name twice."""
    groups: list[tuple[list[RunScores], list[Key]]] = []
    for run in runs:
        for members, keys in groups:
            taken = distinct and any(member.name == run.name for member in members)
            if not taken and (common := shared(members[0], run, keys)):
                members.append(run)
                keys[:] = common
                break
        else:
            groups.append(([run], sorted(run.scores)))
    return groups


def _by_condition(runs: Sequence[RunScores]) -> Iterator[list[RunScores]]:
    """The runs of each condition. A simulator that has just one is in them all."""
    times = Counter(run.name for run in runs)
    for condition in dict.fromkeys(run.condition for run in runs if times[run.name] > 1) or [""]:
        yield [run for run in runs if run.condition == condition or times[run.name] == 1]


def _ranking(
    runs: list[RunScores], keys: list[Key], verdict: str, everyone: list[RunScores]
) -> Ranking:
    contest = Contest(runs, keys)
    measures = contest.measures
    totals = {
        run: [-round(float(contest.hits(run, m)[contest.cases(m)].sum()), 6) for m in measures]
        for run in runs
    }
    if any(run.silent for run in runs):  # It scores wherever a tool returns nothing.
        totals = {run: [not run.has_right_reply, *own] for run, own in totals.items()}
    ranked = sorted(runs, key=totals.__getitem__)
    leads = [lead for measure in measures for lead in _differences(contest, ranked, measure)]
    deciding = next(measure for measure in measures if measure.name == leads[0].measure)
    wins = [x for x in leads if x.measure == deciding.name and x.significant and x.value > 0]
    places = []
    for position, run in enumerate(ranked):
        clusters = contest.clustering.clusters(contest.hits(run, measures[0]))
        usage, share = run.spending(keys)
        place = Rank(
            rank=sum(totals[other] < totals[run] for other in runs) + 1,
            simulator=run.name,
            condition=run.condition,
            folder=str(run.run.folder),
            rates={measure.name: contest.rate(run, measure, clusters) for measure in measures},
            beats=[lead.b for lead in wins if lead.a == position],
            cost=None if usage is None or usage.cost is None else share * usage.cost,
            tokens=round(share * (usage.input_tokens + usage.output_tokens)) if usage else None,
            left_out=len(run.scores) - len(keys),
            gives_replies=False if run.silent else UNSET,
        )
        places.append(place)
    unbeaten = [n for n in range(1, len(places)) if n not in places[0].beats]
    rival = min(unbeaten, default=1)
    closest = contest.paired(ranked[0], ranked[rival], deciding)
    rivals = {run.name for run in everyone if set(contest.worlds) & set(run.run.about.games)}
    first, worlds = runs[0].run, ", ".join(first_few(contest.worlds, 3))
    return Ranking(
        kind=first.manifest.kind,
        data=first.about.data if isinstance(first, StoredRun) else worlds,
        setting=runs[0].topic,
        n=len(keys),
        unit=closest.clusters.unit,
        places=places,
        leads=leads,
        disputed=_disputed(contest, ranked),
        verdict=verdict,
        absent=sorted(rivals - {run.name for run in runs}),
        doubt=_unconfirmed(closest, rival, contest.pairs) if unbeaten else None,
    )


def _differences(
    contest: Contest, ranked: list[RunScores], measure: Measure
) -> Iterator[PairedDifference]:
    pairs = combinations(range(len(ranked)), 2)
    paired = {(a, b): contest.paired(ranked[a], ranked[b], measure) for a, b in pairs}
    tested = {pair: each.over_rows for pair, each in paired.items() if each.over_rows}
    corrected = holm([found.p for found in tested.values()])
    for (pair, found), p in zip(tested.items(), corrected, strict=True):
        only = paired[pair].gained, paired[pair].lost
        yield PairedDifference(
            found.value, found.low, found.high, found.p, *pair, measure.name, *only, p
        )


def _unconfirmed(paired: Paired, rival: int, pairs: int) -> UnconfirmedLead:
    by_game = paired.mean_over_games() if paired.clusters.unit.name == "games" else None
    significant = by_game is not None and by_game.value > 0 and pairs * by_game.p < LEVEL
    return UnconfirmedLead(rival, paired.mean, paired.standing(pairs), significant)


def _disputed(contest: Contest, ranked: list[RunScores]) -> list[Key]:
    """Cases on which some pair differs. Pairs take turns, and those with a baseline come last."""
    contenders: list[list[int]] = []
    baselines: list[list[int]] = []
    measure = contest.measures[0]
    if measure == PROPER:  # Who is right on one row is luck.
        return []
    for one, other in combinations(ranked, 2):
        differ = np.flatnonzero(contest.hits(one, measure) != contest.hits(other, measure)).tolist()
        drawn = random.Random(0).sample(differ, min(len(differ), MOST_DISPUTED))
        if {one.run.about.simulator, other.run.about.simulator} & {"copy", "oracle"}:
            baselines.append(drawn)
        else:
            contenders.append(drawn)
    positions = list(dict.fromkeys([*in_turn(contenders), *in_turn(baselines)]))
    return [contest.keys[position] for position in positions[:MOST_DISPUTED]]

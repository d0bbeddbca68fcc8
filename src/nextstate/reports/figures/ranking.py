"""Simulators ranked on the rows, or the episodes, that all of them answered."""

import math
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from msgspec import Struct

from nextstate.core.tasks import TASKS
from nextstate.evaluate.one_step.stored import StoredRun
from nextstate.models.base import Usage, total_usage
from nextstate.models.ledger import usage_of_replies
from nextstate.reports.figures.entrants import Entrant, Key
from nextstate.reports.figures.units import Answers, Column, Unit, Units
from nextstate.reports.statistics.clusters import TAIL
from nextstate.reports.statistics.intervals import Rate
from nextstate.reports.statistics.paired import Standing, holm
from nextstate.util.generic import first_few, grouped, in_turn

MEASURES = {
    "run": ("dynamic", "static"),
    "rollout": ("exact to the end", "exact at step 1"),
    "plan": ("won", "no false win"),
}
"""The first decides the ranks, and the second breaks ties."""
MOST_DISPUTED = 3000


class Place(Struct, frozen=True):
    """`beats` has the positions of those that it leads beyond chance, in the first measure.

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


class Lead(Struct, frozen=True):
    """Of the place at position `a` over that at `b`. Only `corrected_p` allows for other pairs."""

    a: int
    b: int
    measure: str
    only_a: int
    only_b: int
    value: float
    low: float
    high: float
    p: float
    corrected_p: float

    @property
    def real(self) -> bool:
        return self.corrected_p < 2 * TAIL


class Doubt(Struct, frozen=True):
    """The first place's lead over the nearest place that it does not beat, at position `rival`.

    It is `real_by_game` if it is beyond chance when each game counts once.
    """

    rival: int
    lead: float
    standing: Standing
    real_by_game: bool


class Ranking(Struct, frozen=True):
    """Of `n` cases. `disputed` are rows that only some got right, in a seeded order.

    The `absent` simulators ran in these worlds, but not on these cases.
    """

    kind: str
    data: str
    setting: str
    n: int
    unit: Unit
    places: list[Place]
    leads: list[Lead]
    disputed: list[Key]
    verdict: str
    absent: list[str]
    doubt: Doubt | None

    def axis(self) -> tuple[str, list[tuple[Place, float]]]:
        """What accuracy is drawn against: dollars, or else tokens. It is empty if all are free."""
        for name, field in ("dollars", "cost"), ("tokens", "tokens"):
            known = [(p, x) for p in self.places if (x := getattr(p, field)) is not None]
            if any(x for _, x in known) and len(known) > 1:
                return name, known
        return "", []

    @property
    def measures(self) -> list[str]:
        """Those that have any cases."""
        return [name for name, rate in self.places[0].rates.items() if rate.n]


def rankings(entrants: Sequence[Entrant], verdict: str) -> list[Ranking]:
    """One for each set of simulators that have cases in common."""
    found = []
    for alike in grouped(entrants, lambda e: e.topic).values():
        for group, _ in _overlapping(alike, distinct=False):
            meetings = (met for own in _fields(group) for met in _overlapping(own, distinct=True))
            found += [_ranking(*met, verdict, alike) for met in meetings if len(met[0]) > 1]
    return in_order(found)


def in_order(found: Sequence[Ranking]) -> list[Ranking]:
    """One step before rollouts and plans, and task `full` first."""
    tasks = [f"task {task}" for task in TASKS]
    return sorted(
        found,
        key=lambda r: (list(MEASURES).index(r.kind), r.kind == "run" and tasks.index(r.setting)),
    )


def _overlapping(
    entrants: Sequence[Entrant], distinct: bool
) -> list[tuple[list[Entrant], list[Key]]]:
    """Each joins the first group that then still has common cases. If `distinct`, no name twice."""
    groups: list[tuple[list[Entrant], list[Key]]] = []
    for entrant in entrants:
        for members, keys in groups:
            taken = distinct and any(member.name == entrant.name for member in members)
            if not taken and (common := members[0].shared(entrant, keys)):
                members.append(entrant)
                keys[:] = common
                break
        else:
            groups.append(([entrant], sorted(entrant.cases)))
    return groups


def _fields(entrants: Sequence[Entrant]) -> Iterator[list[Entrant]]:
    """One for each condition. A simulator that has just one is in them all."""
    times = Counter(entrant.name for entrant in entrants)
    for condition in dict.fromkeys(e.condition for e in entrants if times[e.name] > 1) or [""]:
        yield [e for e in entrants if e.condition == condition or times[e.name] == 1]


def _ranking(
    entrants: list[Entrant], keys: list[Key], verdict: str, everyone: list[Entrant]
) -> Ranking:
    pairs = math.comb(len(entrants), 2)
    run, answers = entrants[0].run, entrants[0].answers(keys, pairs, entrants[1:])
    kind, every, dynamic = run.manifest.kind, np.arange(len(keys)), np.array(answers.dynamic, bool)
    of_rows = isinstance(run, StoredRun)
    cases = (every[dynamic], every[~dynamic]) if of_rows else (every, every)
    fields = "right", "right" if of_rows else "also"
    scored = [(e, [e.column(keys, name) for name in fields]) for e in entrants]

    def score(item: tuple[Entrant, list[Column]]) -> list[int]:
        return [-int(hits[own].sum()) for hits, own in zip(item[1], cases, strict=True)]

    scored.sort(key=score)
    leads = [
        lead
        for n, name in enumerate(MEASURES[kind])
        for lead in _leads(name, answers, entrants[0], cases[n], [hits[n] for _, hits in scored])
    ]
    deciding = [lead for lead in leads if lead.measure == leads[0].measure and lead.real]
    places, scores = [], list(map(score, scored))
    for at, (entrant, hits) in enumerate(scored):
        units = Units(answers, hits[0], run)
        rates = {m: units.rate(cases[n], hits[n][cases[n]]) for n, m in enumerate(MEASURES[kind])}
        names = entrant.name, entrant.condition, str(entrant.run.folder)
        beats, left_out = [lead.b for lead in deciding if lead.a == at], len(entrant.cases)
        rank, (cost, tokens) = scores.index(scores[at]) + 1, _spending(entrant, keys)
        places.append(Place(rank, *names, rates, beats, cost, tokens, left_out - len(keys)))
    disputed = _disputed([(entrant, hits[0]) for entrant, hits in scored])
    if isinstance(run, StoredRun):
        data, setting = run.about.data, f"task {entrants[0].topic}"
    else:
        data = ", ".join(first_few(list(answers.worlds), 3))
        setting = f"rollouts of {run.about.horizon} steps" if kind == "rollout" else "plans"
    unsettled = [n for n in range(1, len(places)) if n not in places[0].beats]
    rival, measure = min(unsettled, default=1), MEASURES[kind].index(leads[0].measure)
    gains = scored[0][1][measure] - scored[rival][1][measure]
    units, own = Units(answers, gains, run), cases[measure]
    doubt = _doubt(units, rival, own, gains[own], pairs) if unsettled else None
    rivals = {e.name for e in everyone if not answers.worlds.keys().isdisjoint(e.run.about.games)}
    more = [keys[n] for n in disputed], verdict, sorted(rivals - {e.name for e in entrants})
    return Ranking(kind, data, setting, len(keys), units.unit, places, leads, *more, doubt)


def _doubt(units: Units, rival: int, cases: Column, gains: Column, pairs: int) -> Doubt:
    standing = units.standing(cases, gains, pairs)
    assert standing
    by_game = units.shift(cases, gains, by_game=True) if units.unit.name == "games" else None
    real = by_game is not None and by_game.value > 0 and pairs * by_game.p < 2 * TAIL
    return Doubt(rival, float(gains.mean()), standing, real)


def _disputed(scored: Sequence[tuple[Entrant, Column]]) -> list[int]:
    """Cases on which some pair differs. Pairs take turns, and those with a baseline come last."""
    contenders: list[list[int]] = []
    baselines: list[list[int]] = []
    for (one, hits), (other, others) in combinations(scored, 2):
        differ = np.flatnonzero(hits != others).tolist()
        drawn = random.Random(0).sample(differ, min(len(differ), MOST_DISPUTED))
        baseline = {one.run.about.simulator, other.run.about.simulator} & {"copy", "oracle"}
        (baselines if baseline else contenders).append(drawn)
    return list(dict.fromkeys([*in_turn(contenders), *in_turn(baselines)]))[:MOST_DISPUTED]


def _leads(
    measure: str, answers: Answers, first: Entrant, cases: Column, hits: list[Column]
) -> Iterator[Lead]:
    found = []
    for a, b in combinations(range(len(hits)), 2):
        gains = hits[a] - hits[b]
        if shift := Units(answers, gains, first.run).shift(cases, gains[cases]):
            found.append(
                (a, b, int((gains[cases] > 0).sum()), int((gains[cases] < 0).sum()), shift)
            )
    for (a, b, gained, lost, s), p in zip(found, holm([f[-1].p for f in found]), strict=True):
        yield Lead(a, b, measure, gained, lost, s.value, s.low, s.high, s.p, p)


def _spending(entrant: Entrant, keys: Sequence[Key]) -> tuple[float | None, int | None]:
    """The dollars and tokens of the replies when they were bought, by this run or another."""
    if isinstance(entrant.run, StoredRun):
        total, scale = total_usage(p for key in keys for p in entrant.cases[key].purchases), 1.0
    else:
        prompted = "template" in (entrant.run.manifest.settings["model"] or ())
        total = usage_of_replies(entrant.run.folder) if prompted else Usage()
        scale = len(keys) / len(entrant.cases)
    if total is None:
        return None, None
    tokens = round(scale * (total.input_tokens + total.output_tokens))
    return None if total.cost is None else scale * total.cost, tokens

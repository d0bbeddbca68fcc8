"""A ranking as tables and a sentence."""

from collections.abc import Iterator, Sequence

from nextstate.display.table import Cell, Table, without_columns
from nextstate.generic import grouped
from nextstate.reports.figures.ranking import Lead, Place, Ranking
from nextstate.reports.statistics.paired import FEWEST_CLUSTERS, Shift

_ALL_PAIRS = 15
_COSTS = {
    "run": "A reply from the cache is priced as the mean of the others.",
    "rollout": "Cost is their share of what each run paid.",
    "plan": "Cost is their share of what each run paid.",
}


def foremost(rankings: Sequence[Ranking]) -> list[Ranking]:
    """The first of each kind on each data set: a study has one for every condition."""
    return [alike[0] for alike in grouped(rankings, lambda r: (r.kind, r.data)).values()]


def about(ranking: Ranking) -> str:
    """What is ranked."""
    conditions = {place.condition for place in ranking.places}
    same = ranking.kind == "run" and len(conditions) == 1
    return f"{ranking.data}, {conditions.pop() if same else ranking.setting}"


def name_of(ranking: Ranking, place: Place) -> str:
    """With its condition, unless all have the same."""
    same = len({each.condition for each in ranking.places}) == 1
    return place.simulator if same else f"{place.simulator}, {place.condition}"


def ranked(ranking: Ranking) -> Table:
    """Best first."""
    places, measures = ranking.places, ranking.measures
    rows: list[list[Cell]] = [
        [
            f"{place.rank}. {name_of(ranking, place)}",
            *(place.rates[measure].over_rows for measure in measures),
            "unknown" if place.cost is None else f"${place.cost:,.4f}",
            ", ".join(dict.fromkeys(str(places[n].rank) for n in place.beats)) or None,
        ]
        for place in places
    ]
    cases = f"{ranking.n:,} episodes"
    if ranking.kind == "run":
        cases = " and ".join(f"{places[0].rates[m].n:,} {m}" for m in measures) + " rows"
    fewer = max(place.left_out for place in places)
    caption = (
        f"{finding(ranking)} % of the {cases} that all answered"
        + f" (some have up to {fewer:,} more)" * bool(fewer)
        + f", with 95% intervals across {ranking.unit.in_words()}. Each really beats the "
        f"ranks beside it, by a paired test of the first column."
        + f" {_COSTS[ranking.kind]}"
        * any(place.cost != 0 for place in places)
    )
    header = "simulator", *measures, "cost", "really beats"
    return Table("ranking", f"Ranking on {about(ranking)}", caption, header, rows)


def finding(ranking: Ranking) -> str:
    """Whether the first place is settled."""
    best, others = ranking.places[0], ranking.places[1:]
    if len(best.beats) == len(others):
        return f"{name_of(ranking, best)} is the best, beyond chance."
    if best.rates[ranking.measures[0]].units < FEWEST_CLUSTERS:
        return f"Too few {ranking.unit.name} to settle any rank: it takes {FEWEST_CLUSTERS}."
    rivals = [name_of(ranking, p) for n, p in enumerate(others, 1) if n not in best.beats]
    more = f" and {len(rivals) - 1} more" * (len(rivals) > 1)
    return f"{name_of(ranking, best)} cannot be told from {rivals[0]}{more}."


def leads(ranking: Ranking) -> Table:
    """Each pair's paired differences; of many pairs, those of neighbours."""
    pairs = grouped(ranking.leads, lambda lead: (lead.a, lead.b))
    shown = {
        pair: own
        for pair, own in pairs.items()
        if len(pairs) <= _ALL_PAIRS or pair[1] == pair[0] + 1
    }
    rows: list[list[Cell]] = [
        [
            " over ".join(name_of(ranking, ranking.places[n]) for n in pair),
            lead.measure,
            *shift_cells(lead)[:2],
            _p(lead.corrected_p),
            "real" if lead.real else "not shown",
        ]
        for pair, own in shown.items()
        for lead in own
    ]
    caption = f"In points, across {ranking.unit.in_words(counted=True)}."
    if len(pairs) > 1:
        caption += f" Each p is corrected for the {len(pairs)} pairs (Holm); the intervals are not."
    caption += " These are the neighbours; --json has all." * (len(shown) < len(pairs))
    header = "pair", "measure", "lead", "95% interval", "p", "difference"
    table = Table("leads", f"Paired differences on {about(ranking)}", caption, header, rows, 2)
    return without_columns(table, ["measure"] * (len(ranking.measures) == 1))


def tables(rankings: Sequence[Ranking]) -> Iterator[Table]:
    """Both tables of each."""
    for ranking in rankings:
        yield ranked(ranking)
        yield leads(ranking)


def caveats(rankings: Sequence[Ranking]) -> list[str]:
    """What the claims cover."""
    return list(
        dict.fromkeys(
            filter(
                None, (r.unit.caveat(r.data if r.kind == "run" else "Episodes") for r in rankings)
            )
        )
    )


def shift_cells(found: Shift | Lead) -> list[Cell]:
    """The difference, its interval and its p."""
    interval = f"{100 * found.low:+.1f} to {100 * found.high:+.1f}"
    return [f"{100 * found.value:+.1f}", interval, _p(found.p)]


def _p(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"

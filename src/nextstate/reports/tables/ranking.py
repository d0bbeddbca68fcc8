"""A ranking as tables and a sentence."""

import math
from collections.abc import Iterator, Sequence

from nextstate.display.table import Cell, Table, without_columns
from nextstate.generic import grouped
from nextstate.reports.figures.ranking import Lead, Place, Ranking
from nextstate.reports.statistics.paired import Shift, fewest_clusters

_ALL_PAIRS = 15
_OF_ROWS = "A reply from the cache is priced as the mean of the others."
_OF_EPISODES = "Cost is their share of what each run paid, so replies from the cache are free."


def foremost(rankings: Sequence[Ranking]) -> list[Ranking]:
    """The first of each kind on each data set: a study has one for every condition."""
    return [alike[0] for alike in grouped(rankings, lambda r: (r.kind, r.data)).values()]


def about(ranking: Ranking) -> str:
    """What is ranked."""
    conditions = {place.condition for place in ranking.places}
    paper = ", verdict paper" * (ranking.kind == "run" and ranking.verdict == "paper")
    same = ranking.kind == "run" and len(conditions) == 1
    return f"{ranking.data}, {conditions.pop() if same else ranking.setting}{paper}"


def name_of(ranking: Ranking, place: Place) -> str:
    """With its condition, unless all have the same."""
    same = len({each.condition for each in ranking.places}) == 1
    return place.simulator if same else f"{place.simulator}, {place.condition}"


def rank_of(ranking: Ranking, place: Place) -> str:
    """Those that tie are told apart by a letter."""
    tied = [each for each in ranking.places if each.rank == place.rank]
    at = tied.index(place)
    return f"{place.rank}{(chr(97 + at % 26) * (at // 26 + 1)) * (len(tied) > 1)}"


def ranked(ranking: Ranking) -> Table:
    """Best first."""
    places, measures = ranking.places, ranking.measures
    rows: list[list[Cell]] = [
        [
            f"{rank_of(ranking, place)}. {name_of(ranking, place)}",
            *(place.rates[measure].over_rows for measure in measures),
            "unknown" if place.cost is None else f"${place.cost:,.4f}",
            ", ".join(rank_of(ranking, places[n]) for n in place.beats) or None,
        ]
        for place in places
    ]
    cases = f"{ranking.n:,} episodes"
    if ranking.kind == "run":
        cases = " and ".join(f"{places[0].rates[m].n:,} {m}" for m in measures) + " rows"
    fewest = min(places, key=lambda place: place.left_out)
    sentences = {
        finding(ranking): True,
        f"Figures are % of the {cases} that all answered, with {ranking.unit.intervals}.": True,
        f"Others have more, but {fewest.simulator} has only {ranking.n + fewest.left_out:,}.": any(
            place.left_out > fewest.left_out for place in places
        ),
        "Each really beats the ranks beside it, by a paired test of the first column.": True,
        _OF_ROWS if ranking.kind == "run" else _OF_EPISODES: any(p.cost != 0 for p in places),
    }
    caption = " ".join(sentence for sentence, holds in sentences.items() if holds)
    header = "simulator", *measures, "cost", "really beats"
    return Table("ranking", f"Ranking on {about(ranking)}", caption, header, rows)


def finding(ranking: Ranking) -> str:
    """Whether the first place is settled."""
    best, others, measure = ranking.places[0], ranking.places[1:], ranking.measures[0]
    needed = fewest_clusters(math.comb(len(ranking.places), 2))
    rivals = [name_of(ranking, p) for n, p in enumerate(others, 1) if n not in best.beats]
    words = "is the best, beyond chance"
    if rivals:
        words = f"cannot be told from {rivals[0]}" + f" or {len(rivals) - 1} more" * (
            len(rivals) > 1
        )
    by = f"On {measure} rows" if ranking.kind == "run" else f"By '{measure}'"
    said = f"{by}, {name_of(ranking, best)} {words}."
    if rivals and best.rates[measure].units < needed:
        said = f"Too few {ranking.unit.name} to settle any rank: it takes {needed}."
    absent = f" Not ranked, as they lack these: {', '.join(ranking.absent)}."
    return said + absent * bool(ranking.absent)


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
            "real" if lead.real else "unsettled",
        ]
        for pair, own in shown.items()
        for lead in own
    ]
    caption = f"In points, across {ranking.unit.in_words()}."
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
    return list(dict.fromkeys(filter(None, (r.unit.caveat() for r in rankings))))


def shift_cells(found: Shift | Lead) -> list[Cell]:
    """The difference, its interval and its p."""
    interval = f"{100 * found.low:+.1f} to {100 * found.high:+.1f}"
    return [f"{100 * found.value:+.1f}", interval, _p(found.p)]


def _p(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"

"""A ranking as tables and a sentence."""

from collections.abc import Iterator, Sequence

from nextstate.reports.figures.ranking import Lead, Place, Ranking
from nextstate.reports.figures.units import Unit
from nextstate.reports.statistics.paired import Shift, Standing
from nextstate.util.display.table import Cell, Table, without_columns
from nextstate.util.generic import grouped

_ALL_PAIRS = 15
_COST = "A cached reply counts at what it cost when bought."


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
        _COST: any(p.cost != 0 for p in places),
    }
    caption = " ".join(sentence for sentence, holds in sentences.items() if holds)
    header = "simulator", *measures, "cost", "really beats"
    return Table("ranking", f"Ranking on {about(ranking)}", caption, header, rows)


def finding(ranking: Ranking) -> str:
    """Whether the first place is settled; if not, what is known and what would settle it."""
    best, measure, doubt = ranking.places[0], ranking.measures[0], ranking.doubt
    by = f"On {measure} rows" if ranking.kind == "run" else f"By '{measure}'"
    start = f"{by}, {name_of(ranking, best)}"
    if doubt is None:
        said = [f"{start} is the best, beyond chance."]
    else:
        rival = name_of(ranking, ranking.places[doubt.rival])
        said = [f"{start} is level with {rival}."]
        if doubt.lead:
            where = ahead_in(doubt.standing, ranking.unit)
            said = [f"{start} leads {rival} by {100 * doubt.lead:.1f} points, and {where}."]
            if doubt.real_by_game:
                said.append("Counting each game once, that is beyond chance.")
                said.append("Over rows, where the largest games weigh most, it could be chance.")
            else:
                said.append("That could be chance.")
            said.append(to_settle(doubt.standing, ranking.unit))
        if others := len(ranking.places) - len(best.beats) - 2:
            said.append(f"Its place against {others} more is unsettled too.")
    if ranking.absent:
        said.append(f"Not ranked, as they lack these: {', '.join(ranking.absent)}.")
    return " ".join(said)


def ahead_in(standing: Standing, unit: Unit) -> str:
    """How widely the side that leads does so."""
    if standing.units == 1:
        return f"all of that is from one {unit.singular}"
    if standing.ahead == standing.units:
        return f"is ahead in all {standing.units:,} {unit.name}"
    behind = f"{standing.behind:,}" if standing.behind else "none"
    return (
        f"is ahead in {standing.ahead:,} of the {standing.units:,} {unit.name}, behind in {behind}"
    )


def to_settle(standing: Standing, unit: Unit) -> str:
    """What to run, for a lead that could be chance."""
    if unit.name in ("stretches", "worlds"):
        return "To settle it, use a log with more episodes, each named in `episode`."
    if standing.needed is None:
        return "A lead so small would take many times the data to settle."
    said = f"About {standing.needed:,} {unit.name} like these would settle it"
    if unit.name == "starts":
        return f"{said}; more episodes from the same starts would not."
    return f"{said}."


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

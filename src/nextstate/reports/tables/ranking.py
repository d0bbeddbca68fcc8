"""A ranking as tables and sentences."""

from collections.abc import Iterator, Sequence
from string import ascii_lowercase

from nextstate.evaluate.one_step import measures as row_measures
from nextstate.evaluate.one_step.proper_score import PROPER_SCORE, PROPER_SCORE_EXPLAINED
from nextstate.evaluate.one_step.records import condition_in_words
from nextstate.reports.figures.clusters import Unit
from nextstate.reports.figures.ranking import Rank, Ranking
from nextstate.reports.statistics import MeanDifference, Standing
from nextstate.util.display.table import Cell, Table, dollars, without_columns
from nextstate.util.generic import grouped

P_EXPLAINED = "A difference is significant if p is below 0.05."

_MOST_PAIRS = 15


def foremost(rankings: Sequence[Ranking]) -> list[Ranking]:
    """The first of each kind on each data set: a study has one for every condition."""
    return [alike[0] for alike in grouped(rankings, lambda r: (r.kind, r.data)).values()]


def about(ranking: Ranking, *, in_words: bool = False) -> str:
    """What is ranked. The short form names it in links and in CSV."""
    conditions = {place.condition for place in ranking.places}
    parts = [ranking.data, ranking.setting]
    if ranking.kind == "run":
        if len(conditions) == 1:
            parts[1] = condition_in_words(conditions.pop()) if in_words else conditions.pop()
        if ranking.verdict != "strict":
            parts.append(f"verdict {ranking.verdict}")
    return ", ".join(parts)


def name_of(ranking: Ranking, place: Rank) -> str:
    """With its condition, unless all have the same."""
    same = len({each.condition for each in ranking.places}) == 1
    return place.simulator if same else f"{place.simulator}, {place.condition}"


def rank_of(ranking: Ranking, place: Rank) -> str:
    """Those that tie are told apart by a letter: a to z, then aa to zz."""
    tied = [each for each in ranking.places if each.rank == place.rank]
    if len(tied) == 1:
        return str(place.rank)
    rounds, letter = divmod(tied.index(place), len(ascii_lowercase))
    return f"{place.rank}{ascii_lowercase[letter] * (rounds + 1)}"


def ranked(ranking: Ranking) -> Table:
    """Best first."""
    places, measures = ranking.places, ranking.measures
    rows: list[list[Cell]] = [
        [
            f"{rank_of(ranking, place)}. {name_of(ranking, place)}",
            *(place.rates[measure].over_rows for measure in measures),
            dollars(place.cost),
            ", ".join(rank_of(ranking, places[n]) for n in place.beats) or None,
        ]
        for place in places
    ]
    cases = f"{ranking.n:,} episodes"
    if ranking.kind == "run":
        counted = (f"{places[0].rates[m].n:,} {row_measures.in_words(m)}" for m in measures)
        cases = " and ".join(counted).replace(" rows and ", " and ")
    sentences = [
        finding(ranking),
        f"Figures are % of the {cases} that all answered, with {ranking.unit.intervals}.",
    ]
    if measures == [PROPER_SCORE]:
        sentences[1] = (
            f"The world is random, so figures are proper scores times 100, on the {ranking.n:,} "
            f"rows that all answered, with {ranking.unit.intervals}. {PROPER_SCORE_EXPLAINED}"
        )
    fewest = min(places, key=lambda place: place.left_out)
    if any(place.left_out > fewest.left_out for place in places):
        answered = ranking.n + fewest.left_out
        sentences.append(f"Others answered more, but {fewest.simulator} has only {answered:,}.")
    sentences.append("Really beats: the ranks that it leads significantly, in the first column.")
    if any(place.cost != 0 for place in places):
        sentences.append("A cached reply counts at what it cost when bought.")
    title = f"Ranking on {about(ranking, in_words=True)}"
    header = "simulator", *measures, "cost", "really beats"
    return Table("ranking", title, " ".join(sentences), header, rows)


def finding(ranking: Ranking) -> str:
    """Whether the first place is certain; if not, what is known and what would make it so."""
    best, measure, doubt = ranking.places[0], ranking.measures[0], ranking.doubt
    by = f"On {row_measures.in_words(measure)}" if ranking.kind == "run" else f"By '{measure}'"
    start = f"{by}, {name_of(ranking, best)}"
    if doubt is None:
        said = [f"{start} is significantly better than the rest."]
    else:
        rival = name_of(ranking, ranking.places[doubt.rival])
        said = [f"{start} is level with {rival}."]
        if doubt.lead < 0:
            said = [f"{start} is behind {rival}, but is first as it gives right replies."]
        elif doubt.lead:
            where = ahead_in(doubt.standing, ranking.unit)
            said = [f"{start} leads {rival} by {100 * doubt.lead:.1f} points, and {where}."]
            if doubt.real_by_game:
                said.append("Counting each game once, that is significant.")
                said.append("Over rows, where the largest games weigh most, it could be chance.")
            else:
                said.append("That could be chance.")
            said.append(to_confirm(doubt.standing, ranking.unit))
        if others := len(ranking.places) - len(best.beats) - 2:
            said.append(f"It is not significantly ahead of {others} more either.")
    if silent := [place.simulator for place in ranking.places if place.gives_replies is False]:
        said.append(f"Gives no replies: {', '.join(silent)}.")
    if ranking.absent:
        cases = "rows" if ranking.kind == "run" else "episodes"
        said.append(f"Not ranked, as they lack these {cases}: {', '.join(ranking.absent)}.")
    if ranking.unscored:
        names = ", ".join(ranking.unscored)
        said.append(f"Not ranked, as they have no proper score (see --random): {names}.")
    return " ".join(said)


def ahead_in(standing: Standing, unit: Unit) -> str:
    """In how many clusters the leader is ahead."""
    if standing.units == 1:
        return f"all of that is from one {unit.singular}"
    if standing.ahead == standing.units:
        return f"is ahead in all {standing.units:,} {unit.plural}"
    ahead = f"is ahead in {standing.ahead:,} of the {standing.units:,} {unit.plural}"
    return (
        f"{ahead}, behind in {standing.behind:,}" if standing.behind else f"{ahead}, behind in none"
    )


def to_confirm(standing: Standing, unit: Unit) -> str:
    """What to run, for a lead that could be chance."""
    if unit.name in ("stretches", "worlds"):
        return "To settle it, use a log with more episodes, each named in `episode`."
    if standing.needed is None:
        return "A lead so small would take many times the data to settle."
    said = f"About {standing.needed:,} {unit.plural} like these would settle it"
    if unit.name in ("starts", "tasks"):
        return f"{said}; more episodes from the same {unit.name} would not."
    return f"{said}."


def leads(ranking: Ranking) -> Table:
    """Each pair's paired differences; of many pairs, those of neighbours."""
    pairs = grouped(ranking.leads, lambda lead: (lead.a, lead.b))
    shown = [(a, b) for a, b in pairs if len(pairs) <= _MOST_PAIRS or b == a + 1]
    rows: list[list[Cell]] = [
        [
            " over ".join(name_of(ranking, ranking.places[n]) for n in pair),
            lead.measure,
            *difference_cells(lead, lead.corrected_p),
            "yes" if lead.significant else "no",
        ]
        for pair in shown
        for lead in pairs[pair]
    ]
    caption = f"In percentage points, with {ranking.unit.intervals}. {P_EXPLAINED}"
    if len(pairs) > 1:
        caption += f" Each p is corrected for the {len(pairs)} pairs (Holm); the intervals are not."
    if len(shown) < len(pairs):
        caption += " These are the neighbours; --json has all."
    header = "pair", "measure", "lead", "95% interval", "p", "significant"
    title = f"Paired differences on {about(ranking, in_words=True)}"
    table = Table("leads", title, caption, header, rows, 2)
    return table if len(ranking.measures) > 1 else without_columns(table, ["measure"])


def tables(rankings: Sequence[Ranking]) -> Iterator[Table]:
    for ranking in rankings:
        yield ranked(ranking)
        yield leads(ranking)


def difference_cells(found: MeanDifference, p: float) -> list[Cell]:
    """The difference, its interval and a p."""
    interval = f"{100 * found.low:+.1f} to {100 * found.high:+.1f}"
    return [f"{100 * found.value:+.1f}", interval, "<0.001" if p < 0.001 else f"{p:.3f}"]

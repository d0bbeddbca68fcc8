"""A comparison as tables and sentences."""

from collections.abc import Iterator

from nextstate.evaluate.one_step.measures import in_words
from nextstate.evaluate.one_step.proper_score import PROPER_SCORE, PROPER_SCORE_EXPLAINED
from nextstate.evaluate.one_step.records import condition_in_words
from nextstate.evaluate.one_step.replies import EXPLAINED
from nextstate.evaluate.one_step.summary import ROW_KINDS, ROW_KINDS_EXPLAINED
from nextstate.reports.figures.clusters import Unit
from nextstate.reports.figures.compare import Comparison, Contrast, Pair
from nextstate.reports.figures.regression import Regression
from nextstate.reports.statistics import FEWEST_CLUSTERS, LEVEL, MeanDifference
from nextstate.reports.tables import ranking
from nextstate.util.display.table import Block, Cell, Heading, Table
from nextstate.util.generic import clipped, grouped, in_turn

_EXPLAINED = EXPLAINED | dict.fromkeys(ROW_KINDS, ROW_KINDS_EXPLAINED)


def comparison_outline(comparison: Comparison, flips: int) -> Iterator[Block]:
    """The rankings; but for two one-step runs each pair, with up to `flips` flipped rows."""
    sides = {(pair.a.simulator, pair.b.simulator) for pair in comparison.pairs}
    ranked = comparison.rankings
    if len(sides) == 1 and all(
        len(r.places) == 2 and not r.unscored for r in ranked if r.kind == "run"
    ):
        ranked = [each for each in ranked if each.kind != "run"]
        yield from _pairs(comparison, flips)
    yield from ranking.tables(ranked)
    yield from dict.fromkeys(filter(None, (each.unit.caveat() for each in ranked)))
    yield from comparison.notes
    if not comparison.unfinished():
        yield from map(_regression, comparison.fail_if_worse or ())


def _regression(test: Regression) -> str:
    names = (
        f"{test.later} ({test.condition}) is {'' if test.worse else 'not '}worse than {test.first}"
    )
    return f"{'Failed' if test.worse else 'Passed'} --fail-if-worse: {names}. {test.reason}"


def _pairs(comparison: Comparison, flips: int) -> Iterator[Block]:
    for pair in comparison.pairs:
        if len(comparison.pairs) > 1:
            yield Heading(" and ".join(dict.fromkeys((pair.a.condition, pair.b.condition))))
        for name, side in ("A", pair.a), ("B", pair.b):
            condition = condition_in_words(side.condition)
            yield f"{name}: {side.simulator} ({condition}), in {side.folder}"
            if side.gives_replies is False:
                yield f"{name} gives no replies, so it never ranks above one that gives right ones."
        yield from _left_out(pair)
        if not pair.rows:
            continue
        contrasts = pair.measures or {"dynamic": pair.dynamic, "static": pair.static}
        kinds = {kind: contrast for kind, contrast in contrasts.items() if contrast.n}
        yield ""
        yield _figures(pair, kinds, comparison.verdict)
        if pair.flipped and flips:
            yield _flips(pair, flips, comparison.verdict)
        if caveat := pair.unit.caveat():
            yield caveat
        yield from (_finding(kind, contrast, pair.unit) for kind, contrast in kinds.items())
    if len(comparison.pairs) > 1:
        yield ""
        yield "No p is corrected for the number of pairs: 1 in 20 falls below 0.05 by chance."


def _left_out(pair: Pair) -> Iterator[str]:
    for name, side in ("A", pair.a), ("B", pair.b):
        if side.unpaired:
            yield f"Rows left out, as only {name} answered them: {side.unpaired:,}."
    if pair.mismatched:
        yield f"Rows left out, as they share an id but not their content: {pair.mismatched:,}."
    if pair.unlike:
        yield f"Rows left out, as they were judged under other shapes or flags: {pair.unlike:,}."


def _figures(pair: Pair, kinds: dict[str, Contrast], verdict: str) -> Table:
    rows: list[list[Cell]] = []
    for kind, contrast in kinds.items():
        for average in "over_rows", "mean_over_games":
            found = getattr(contrast, average)
            if found and (average == "over_rows" or contrast.games > 1):
                shares = (getattr(rate, average).value for rate in (contrast.a, contrast.b))
                cells = ranking.difference_cells(found, found.p)
                rows.append([kind.replace("_", " "), average.replace("_", " "), *shares, *cells])
    unit = pair.unit
    under = f", verdict {verdict}" if any(c.mean_over_games for c in kinds.values()) else ""
    meanings = dict.fromkeys(_EXPLAINED[kind] for kind in kinds if kind in _EXPLAINED)
    caption = (
        f"{' '.join([f'% right{under}.', *meanings])} Rows of one {unit.singular} tend to be "
        "right or wrong together, so the interval and p rest on the "
        f"{unit.in_words(counted=True)}, not on the number of rows. {ranking.P_EXPLAINED}"
    )
    if PROPER_SCORE in kinds:
        caption = (
            f"The world is random, so these are proper scores, times 100. {PROPER_SCORE_EXPLAINED} "
            f"The interval and p rest on the {unit.in_words(counted=True)}. {ranking.P_EXPLAINED}"
        )
    header = ("kind", "average", "A", "B", "B - A", "95% interval", "p")
    return Table("compare", f"Rows that both answered: {pair.rows:,}", caption, header, rows, 2)


def _finding(kind: str, contrast: Contrast, unit: Unit) -> str:
    start = f"{in_words(kind).capitalize()} ({contrast.n:,}):"
    found, standing = contrast.over_rows, contrast.standing
    if not (found and standing and (contrast.gained or contrast.lost)):
        same = "score the same" if kind == PROPER_SCORE else "get the same ones right"
        return f"{start} A and B {same}."
    said = [f"{start} {contrast.gained:,} right only in B, and {contrast.lost:,} only in A."]
    if kind == PROPER_SCORE:
        said = [f"Ranked by the proper score on {contrast.n:,} rows."]
    if contrast.a.units < FEWEST_CLUSTERS:
        said.append(f"Too few {unit.plural} to tell.")
    elif contrast.mean_over_games and _reading(contrast.mean_over_games) != _reading(found):
        said.append(f"Over rows, {_reading(found)}.")
        said.append(f"As a mean over games, {_reading(contrast.mean_over_games)}.")
    else:
        said.append(f"{_reading(found)[0].upper()}{_reading(found)[1:]}.")
    if found.value and found.p >= LEVEL:
        said.append(f"{_leader(found)} leads, and {ranking.ahead_in(standing, unit)}.")
        said.append(ranking.to_confirm(standing, unit))
    return " ".join(said)


def _leader(found: MeanDifference) -> str:
    return "B" if found.value > 0 else "A"


def _reading(found: MeanDifference) -> str:
    if found.p < LEVEL:
        return f"{_leader(found)} is significantly better"
    return "the difference could be chance"


def _flips(pair: Pair, most: int, verdict: str) -> Table:
    # The two directions and the worlds take turns, so that a short list shows them all.
    dynamic_first = sorted(pair.flipped, key=lambda flip: not flip.dynamic)
    chosen = list(in_turn(grouped(dynamic_first, lambda f: (f.game, f.right)).values()))[:most]
    rows: list[list[Cell]] = [
        [
            flip.right.upper(),
            f"{flip.game} {flip.state_id}",
            clipped(flip.action, 200),
            flip.errors[0] if flip.errors else f"right under strict, but not under {verdict}",
        ]
        for flip in sorted(chosen, key=lambda flip: (flip.right, flip.game, flip.state_id))
    ]
    caption = f"{len(rows):,} of {len(pair.flipped):,}."
    if len(rows) < len(pair.flipped):
        caption += " --flips N shows more, and --json has them all."
    header = ("right", "row", "action", "the other's first error")
    return Table("flips", "Rows that only one got right", caption, header, rows, 4)

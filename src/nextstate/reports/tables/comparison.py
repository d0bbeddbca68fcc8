"""A comparison as tables and sentences."""

from collections.abc import Iterator

from nextstate.reports.figures.compare import Comparison, Contrast, Pair
from nextstate.reports.figures.units import Unit
from nextstate.reports.statistics.clusters import TAIL
from nextstate.reports.statistics.paired import FEWEST_CLUSTERS, Shift
from nextstate.reports.tables import ranking
from nextstate.util.display.table import Block, Cell, Heading, Table
from nextstate.util.generic import clipped

_ODD = "right under strict, but not under paper"


def comparison_outline(comparison: Comparison, flips: int) -> Iterator[Block]:
    """The rankings; but for two one-step runs each pair, with up to `flips` flipped rows."""
    sides = {(pair.a.simulator, pair.b.simulator) for pair in comparison.pairs}
    ranked = comparison.rankings
    if len(sides) == 1 and all(len(r.places) == 2 for r in ranked if r.kind == "run"):
        ranked = [each for each in ranked if each.kind != "run"]
        yield from _pairs(comparison, flips)
    yield from ranking.tables(ranked)
    yield from ranking.caveats(ranked) + comparison.notes


def _pairs(comparison: Comparison, flips: int) -> Iterator[Block]:
    for pair in comparison.pairs:
        if len(comparison.pairs) > 1:
            yield Heading(" and ".join(dict.fromkeys((pair.a.condition, pair.b.condition))))
        for name, side in ("A", pair.a), ("B", pair.b):
            yield f"{name}: {side.simulator}, {side.condition}, in {side.folder}"
        yield from _left_out(pair)
        if not pair.rows:
            continue
        kinds = {k: c for k, c in (("dynamic", pair.dynamic), ("static", pair.static)) if c.n}
        yield ""
        yield _figures(pair, kinds, comparison.verdict)
        if pair.flipped and flips:
            yield _flips(pair, flips)
        yield from filter(None, [pair.unit.caveat()])
        yield from (_finding(kind, contrast, pair.unit) for kind, contrast in kinds.items())
    if len(comparison.pairs) > 1:
        yield ""
        yield "Each p stands alone. Among many pairs, expect 1 in 20 to fall below 0.05 by chance."


def _left_out(pair: Pair) -> Iterator[str]:
    for name, side in ("A", pair.a), ("B", pair.b):
        if side.unpaired:
            yield f"Rows left out, as only {name} answered them: {side.unpaired:,}."
    if pair.mismatched:
        yield f"Rows left out, as they share an id but not their content: {pair.mismatched:,}."
    if pair.unlike:
        yield f"Rows left out, as they were judged under different shapes: {pair.unlike:,}."


def _figures(pair: Pair, kinds: dict[str, Contrast], verdict: str) -> Table:
    rows: list[list[Cell]] = []
    games = any(contrast.mean_over_games for contrast in kinds.values())
    for kind, contrast in kinds.items():
        for measure in (
            ("over_rows", "mean_over_games") if games and contrast.games > 1 else ("over_rows",)
        ):
            shares = (getattr(rate, measure).value for rate in (contrast.a, contrast.b))
            rows.append(
                [
                    kind,
                    measure.replace("_", " "),
                    *shares,
                    *ranking.shift_cells(getattr(contrast, measure)),
                ]
            )
    caption = (
        f"% right{f', verdict {verdict}' * games}. The interval and the test are across "
        f"{pair.unit.in_words(counted=True)}, and allow for rare ones that go wholly the other way."
    )
    header = ("rows", "measure", "A", "B", "B - A", "95% interval", "p")
    return Table("compare", f"Rows that both answered: {pair.rows:,}", caption, header, rows, 2)


def _finding(kind: str, contrast: Contrast, unit: Unit) -> str:
    start = f"{kind.capitalize()} rows ({contrast.n:,}): "
    if not (contrast.gained or contrast.lost):
        return f"{start}none flipped."
    start += f"B gains {contrast.gained:,} and loses {contrast.lost:,}. "
    said, found, standing = start + _test(contrast, unit), contrast.over_rows, contrast.standing
    assert found
    assert standing
    if found.p < 2 * TAIL or not found.value:
        return said
    leader, where = "B" if found.value > 0 else "A", ranking.ahead_in(standing, unit)
    return f"{said} {leader} leads, and {where}. {ranking.to_settle(standing, unit)}"


def _test(contrast: Contrast, unit: Unit) -> str:
    if contrast.a.units < FEWEST_CLUSTERS:
        return f"Too few {unit.name} to tell."
    if contrast.mean_over_games is None:
        return f"Across {unit.name}, {_reading(contrast.over_rows)}."
    rows, games = _reading(contrast.over_rows), _reading(contrast.mean_over_games)
    if rows == games:
        return f"Over rows and over games, {rows}."
    return f"Over rows, {rows}. As a mean over games, {games}."


def _reading(found: Shift | None) -> str:
    assert found
    if found.p < 2 * TAIL:
        return f"{'B' if found.value > 0 else 'A'} is better, beyond chance"
    return "the difference could be chance"


def _flips(pair: Pair, most: int) -> Table:
    # The two directions and the games take turns, so that a short list shows them all.
    seen: dict[tuple[str, str], int] = {}
    turns = []
    for flip in sorted(pair.flipped, key=lambda flip: not flip.dynamic):
        turn = seen[flip.game, flip.right] = seen.get((flip.game, flip.right), 0) + 1
        turns.append((turn, flip))
    chosen = [flip for _, flip in sorted(turns, key=lambda item: item[0])[:most]]
    rows: list[list[Cell]] = [
        [
            f.right.upper(),
            f"{f.game} {f.state_id}",
            clipped(f.action, 200),
            [*f.errors, _ODD][0],
        ]
        for f in sorted(chosen, key=lambda flip: (flip.right, flip.game, flip.state_id))
    ]
    caption = f"{len(rows):,} of {len(pair.flipped):,}."
    if len(rows) < len(pair.flipped):
        caption += " --flips N shows more, and --json has them all."
    header = ("right", "row", "action", "the other's first error")
    return Table("flips", "Rows that flipped", caption, header, rows, 4)

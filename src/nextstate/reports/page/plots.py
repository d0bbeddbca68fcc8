"""The points of the page's plots."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from nextstate.reports.figures.ranking import Ranking
from nextstate.reports.figures.transfer import TransferSummary
from nextstate.reports.tables.ranking import rank_of
from nextstate.util.generic import grouped


class Dot(NamedTuple):
    """`x` and `y` go from 0 to 1. The `label` is written on it, and stands for the `name`."""

    x: float
    y: float
    label: str
    name: str


def ranks(ranking: Ranking) -> list[Dot]:
    """Accuracy against cost."""
    priced = ranking.axis()[1]
    top = max(amount for _, amount in priced)
    dots = []
    for place, amount in priced:
        rate, rank = place.rates[ranking.measures[0]], rank_of(ranking, place)
        dots.append(Dot(amount / top, max(0, rate.count / rate.n), rank, place.simulator))
    return _merged(dots, 40, 30)


def agents(summary: TransferSummary) -> list[Dot]:
    """Simulated against real scores, by the agents' numbers."""
    points = enumerate(summary.points(), 1)
    return _merged([Dot(x, y, str(number), name) for number, (name, x, y) in points], 20, 15)


def _merged(dots: list[Dot], columns: int, rows: int) -> list[Dot]:
    """Those that would cover each other share a dot."""
    merged = []
    for close in grouped(dots, lambda dot: (round(columns * dot.x), round(rows * dot.y))).values():
        xs, ys, labels, names = zip(*close, strict=True)
        merged.append(Dot(xs[0], ys[0], ", ".join(labels), ", ".join(names)))
    return merged


def steps(values: Iterable[float | None], horizon: int, top: float = 1.0) -> list[str]:
    """The points of a curve from step 0 on, in a box 100 wide and high."""
    return [
        f"{100 * step / horizon:.2f},{100 - 100 * value / top:.2f}"
        for step, value in enumerate(values)
        if value is not None
    ]


def stairs(places: Sequence[float], shares: Sequence[float]) -> list[str]:
    """The points of a share that starts at 0 and holds until the next place, in the same box."""
    return ["0,100"] + [
        f"{100 * place / places[-1]:.2f},{100 - 100 * share:.2f}"
        for place, before, after in zip(places, [0, *shares], shares, strict=False)
        for share in (before, after)
    ]

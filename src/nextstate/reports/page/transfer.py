"""What the page shows of a transfer run, beyond its tables."""

from pathlib import Path

from nextstate.evaluate.transfer.stored import CallRecord, TransferFolder
from nextstate.reports.figures.transfer import FalseSuccess, TransferSummary
from nextstate.util.generic import grouped

_MOST_FOLLOWED = 200


def dots(summary: TransferSummary) -> list[tuple[float, float, str, str]]:
    """Agents, by number. Those that would cover each other share a point."""
    spots = enumerate(summary.points(), 1)
    close = grouped(spots, lambda spot: (round(20 * spot[1][1]), round(15 * spot[1][2]))).values()
    return [
        (*own[0][1][1:], ", ".join(str(n) for n, _ in own), ", ".join(p[0] for _, p in own))
        for own in close
    ]


def false_successes(summary: TransferSummary) -> list[tuple[FalseSuccess, list[CallRecord]]]:
    """The first of them, each with all its calls."""
    assert summary.folder
    episodes = TransferFolder(Path(summary.folder)).episodes()
    calls = {each.key[:3]: each.calls for each in episodes if each.side == "simulated"}
    shown = summary.first_wrong_replies[:_MOST_FOLLOWED]
    return [(each, calls[each.agent, each.variant, each.repeat]) for each in shown]

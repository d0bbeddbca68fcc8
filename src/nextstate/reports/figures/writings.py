"""Writing runs in a report: accuracy against rounds and dollars."""

from msgspec import Struct

from nextstate.evaluate.scores import Accuracy
from nextstate.reports.statistics import Rate, across_games, within_game
from nextstate.util.display.table import Cell, Table, dollars
from nextstate.writer.stored import WritingSummary


class RoundRates(Struct, frozen=True):
    """The best programs so far on the held-out rows. `cost` is that of all rounds so far."""

    round: int
    cost: float | None
    dynamic: Rate
    static: Rate


class WritingResult(Struct, frozen=True):
    simulator: str
    summary: WritingSummary
    by_round: list[RoundRates]

    @property
    def title(self) -> str:
        return f"Programs by {self.simulator} for {self.summary.data}"

    @property
    def caption(self) -> str:
        across = "worlds" if len(self.summary.programs) > 1 else "rows, taken as independent"
        return (
            f"% of held-out rows, for the best program so far, with 95% intervals across {across}."
        )

    def axes(self) -> dict[str, list[float]]:
        """What accuracy is drawn against. Dollars are left out if unknown, or none were spent."""
        costs = [each.cost or 0.0 for each in self.by_round]
        rounds = {"rounds": [float(each.round) for each in self.by_round]}
        return rounds | {"dollars": costs} if costs[-1] else rounds

    def curves(self) -> dict[str, list[float]]:
        """The shares after each round, for each kind of row that there is."""
        shares = {
            kind: [getattr(each, kind).over_rows for each in self.by_round]
            for kind in ("dynamic", "static")
        }
        return {kind: [share.value for share in own] for kind, own in shares.items() if own[0]}

    def table(self) -> Table:
        rows: list[list[Cell]] = [
            [
                str(each.round),
                each.dynamic.over_rows,
                each.static.over_rows,
                dollars(each.cost),
            ]
            for each in self.by_round
        ]
        caption = f"{self.caption} A cached reply counts at what it cost when bought."
        header = "round", "dynamic", "static", "cost so far"
        return Table("rounds", self.title, caption, header, rows)


def writing_result(simulator: str, summary: WritingSummary) -> WritingResult:
    """A summary, with intervals."""

    def rate(accuracy: Accuracy) -> Rate:
        if len(summary.programs) > 1:
            return across_games(accuracy.by_game.values())
        return within_game(accuracy.n, accuracy.correct)

    rates = [
        RoundRates(each.round, each.usage.cost, rate(each.strict.dynamic), rate(each.strict.static))
        for each in summary.by_round
    ]
    return WritingResult(simulator, summary, rates)

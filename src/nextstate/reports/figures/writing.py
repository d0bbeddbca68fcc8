"""The figures of a `write` run in a report: the best program after each round."""

from msgspec import UNSET, Struct, UnsetType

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
    reply: dict[str, Rate] | UnsetType = UNSET

    @property
    def by_kind(self) -> dict[str, Rate]:
        """Dynamic and static rows, or of traces known and open ones."""
        return self.reply or {"dynamic": self.dynamic, "static": self.static}


class WritingResult(Struct, frozen=True):
    simulator: str
    summary: WritingSummary
    by_round: list[RoundRates]

    @property
    def title(self) -> str:
        return f"Programs by {self.simulator} for {self.summary.data}"

    @property
    def kinds(self) -> list[str]:
        return list(self.by_round[0].by_kind)

    def axes(self) -> dict[str, list[float]]:
        """What accuracy is drawn against. Dollars are left out if unknown, or none were spent."""
        costs = [each.cost or 0.0 for each in self.by_round]
        rounds = {"rounds": [float(each.round) for each in self.by_round]}
        return rounds | {"dollars": costs} if costs[-1] else rounds

    def curves(self) -> dict[str, list[float]]:
        """The shares after each round, for each kind of row that there is."""
        shares = {
            kind: [each.by_kind[kind].over_rows for each in self.by_round] for kind in self.kinds
        }
        return {kind: [s.value for s in own if s] for kind, own in shares.items() if own[0]}

    def table(self) -> Table:
        rows: list[list[Cell]] = [
            [str(each.round), *(r.over_rows for r in each.by_kind.values()), dollars(each.cost)]
            for each in self.by_round
        ]
        across = "worlds" if len(self.summary.programs) > 1 else "rows, taken as independent"
        caption = (
            f"% of held-out rows, for the best program so far, with 95% intervals across {across}. "
            "A cached reply counts at what it cost when bought."
        )
        header = "round", *self.kinds, "cost so far"
        return Table("rounds", self.title, caption, header, rows)


def writing_result(simulator: str, summary: WritingSummary) -> WritingResult:
    def rate(accuracy: Accuracy) -> Rate:
        if len(summary.programs) > 1:
            return across_games(accuracy.by_game.values())
        return within_game(accuracy.n, accuracy.correct)

    rates = []
    for each in summary.by_round:
        states = rate(each.strict.dynamic), rate(each.strict.static)
        replies = {kind: rate(own) for kind, own in each.reply.items()} if each.reply else UNSET
        rates.append(RoundRates(each.round, each.usage.cost, *states, replies))
    return WritingResult(simulator, summary, rates)

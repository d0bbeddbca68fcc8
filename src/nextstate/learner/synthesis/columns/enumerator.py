"""`Enumerator`: adds columns to a table, the cheapest first. Each new column proposes others."""

import heapq
from collections.abc import Iterable
from itertools import count

from nextstate.learner.synthesis.columns.derived import derived_from
from nextstate.learner.synthesis.columns.joins import MOST_COST, Joins
from nextstate.learner.synthesis.expressions import Expr
from nextstate.learner.synthesis.table import Proposal, Table


class Enumerator:
    def __init__(self, table: Table) -> None:
        self._table, self._joins = table, Joins(table)
        self._tried: set[Expr] = set()

    def grow(self, seeds: Iterable[Proposal], most: int) -> None:
        """Add up to so many columns: the seeds, and what follows from them."""
        queue: list[tuple[float, int, Expr]] = []
        order = count()

        def offer(proposals: Iterable[Proposal]) -> None:
            for expr, cost in proposals:
                if cost <= MOST_COST:
                    heapq.heappush(queue, (cost, next(order), expr))

        offer(seeds)
        while queue and most:
            cost, _, expr = heapq.heappop(queue)
            if expr in self._tried:
                continue
            self._tried.add(expr)
            self._table.work.spend(500)
            if column := self._table.add(expr, cost):
                most -= 1
                offer(derived_from(self._table, column))
                offer(self._joins.add(column))

"""Learning one tool's rules: an outcome for each kind of row, and then guards among those."""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import reduce
from operator import and_, or_
from typing import Any, NamedTuple

from msgspec import structs

from nextstate.core.json_values import walk
from nextstate.learner.arrays import mask_of
from nextstate.learner.synthesis.chance import odds_by_case, outcome_labels
from nextstate.learner.synthesis.columns import boards
from nextstate.learner.synthesis.columns.movers import Mover, around_mover
from nextstate.learner.synthesis.columns.shapes import MOST_FIELDS
from nextstate.learner.synthesis.examples import Example
from nextstate.learner.synthesis.expectations import expectations, preconditions
from nextstate.learner.synthesis.expressions import AFTER, ARGUMENTS, STATE, Expr, const, field
from nextstate.learner.synthesis.guards import Guard, order_guards
from nextstate.learner.synthesis.operators import MISSING
from nextstate.learner.synthesis.program import Rule
from nextstate.learner.synthesis.quantifiers import separating_filter
from nextstate.learner.synthesis.solver import Solver
from nextstate.learner.synthesis.source import compile_tool
from nextstate.learner.synthesis.strategies.templates import split_texts
from nextstate.learner.synthesis.table import Fit, Table, Target
from nextstate.learner.synthesis.vocabulary import Vocabulary
from nextstate.learner.synthesis.work import Work
from nextstate.util.generic import grouped

_MOST_COLUMNS, _SPATIAL_COLUMNS = 250, 100
_INHERITED_COLUMNS, _AFTER_COLUMNS = 200, 120
_MOST_OUTCOMES = 24


class Context(NamedTuple):
    """What the searches for all of a world's tools share."""

    vocabulary: Vocabulary
    movers: Sequence[Mover]
    fresh_ids: Sequence[Expr]
    work: Work


class _Outcome(NamedTuple):
    """A rule without tests, the `rows` that it is for, and all those that it is `right` on."""

    rule: Rule
    rows: list[int]
    right: int


class ToolFitter:
    """`budget` is the work that the search for the tool's main outcome may do."""

    def __init__(self, examples: Sequence[Example], context: Context, budget: int) -> None:
        self._examples, self._budget = examples, budget
        bound = {"state": [e.state for e in examples], "arguments": [e.arguments for e in examples]}
        episodes = [example.episode for example in examples]
        self._table = table = Table(bound, episodes, context.vocabulary, context.work)
        self._solver = Solver(table)
        seeds = [(ARGUMENTS, 0.0), (STATE, 0.1), *((each, 1.0) for each in context.fresh_ids)]
        self._solver.enumerator.grow(seeds, _MOST_COLUMNS)
        boards.find_boards(table, [example.after for example in examples])
        seeds = list(boards.before_move(table))
        seeds += (proposal for mover in context.movers for proposal in around_mover(table, mover))
        self._solver.enumerator.grow(seeds, len(seeds) + _SPATIAL_COLUMNS)

    def rules(self) -> tuple[Rule, ...]:
        table, outcomes = self._table, self._outcomes()
        right = [outcome.right | table.mask(outcome.rows) for outcome in outcomes]
        guards, wrong = self._guards(outcomes, right)
        if self._note_filters(right, guards, wrong):
            guards, _ = self._guards(outcomes, right)
            for at, (_, rows, own) in enumerate(outcomes):
                if self._examples[rows[0]].fails and table.mask(rows) & ~own:
                    outcomes[at] = self._outcome(rows, 4)  # It may name the item that was found.
        rules, left = [], table.every_row
        for tests, at in guards:
            taken = reduce(and_, (mask_of([*map(bool, table.values(t))]) for t in tests), left)
            rule = structs.replace(outcomes[at].rule, when=tests)
            if _is_idle(outcomes[guards[-1].outcome].rule) and not _is_idle(rule):
                rule = structs.replace(rule, when=tests + preconditions(self._solver, rule, taken))
            rules.append(structs.replace(rule, expects=expectations(self._solver, rule, taken)))
            left &= ~taken
        return tuple(rules)

    def chance_rules(self) -> tuple[Rule, ...]:
        """Cases that each have several outcomes, with their odds."""
        outcomes = self._outcomes(outcome_labels(self._examples))
        self._table.work.grant(self._budget // 2)
        cases = odds_by_case(self._solver.conditions, [outcome.right for outcome in outcomes])
        return tuple(
            structs.replace(outcomes[at].rule, when=tests, chance=chance)
            for tests, odds in cases
            for at, chance in sorted(odds.items(), key=lambda pair: -pair[1])
        )

    def _outcomes(self, labels: Sequence[Hashable] = ()) -> list[_Outcome]:
        """One for each group of rows that earlier outcomes are not right on."""
        outcomes: list[_Outcome] = []
        for rows in self._groups(labels):
            covered = reduce(or_, (outcome.right for outcome in outcomes), 0)
            left = [row for row in rows if not covered >> row & 1]
            if not left or len(outcomes) == _MOST_OUTCOMES:
                continue
            first = self._examples[rows[0]]
            is_partly_covered = len(left) < 0.8 * len(rows)
            if is_partly_covered and not (first.fails or first.changes or labels):
                # These calls may only have set what was set already, by the main outcome's rule.
                both = self._outcome(sorted(outcomes[0].rows + rows), 3)
                if not (outcomes[0].right | self._table.mask(rows)) & ~both.right:
                    outcomes[0] = both
                    continue
            is_whole = first.changes or 2 * len(left) > len(rows)
            outcome = self._outcome(rows if is_whole else left, 2 + len(outcomes))
            if outcome.right or len(left) >= 3 or not outcomes:
                outcomes.append(outcome._replace(rows=left))
        return outcomes

    def _guards(self, outcomes: list[_Outcome], right: list[int]) -> tuple[list[Guard], int]:
        self._table.work.grant(self._budget // 2)
        idle = next((at for at, outcome in enumerate(outcomes) if _is_idle(outcome.rule)), None)
        return order_guards(self._solver.conditions, right, self._table.every_row, idle)

    def _note_filters(self, right: list[int], guards: list[Guard], wrong: int) -> bool:
        """For outcomes that lack a simple guard, add filtered lists as columns. True if any is."""
        self._table.work.grant(self._budget // 2)
        main, noted = max(right, key=int.bit_count), False
        for rows, tests in zip(right, _tests_by_outcome(guards, len(right)), strict=True):
            if rows == main or (tests == 1 and not wrong & (rows | main)):
                continue
            found = separating_filter(self._solver, rows & ~main, main)
            if found := found or separating_filter(self._solver, main & ~rows, rows):
                self._solver.note(found)
                noted = True
        return noted

    def _groups(self, labels: Sequence[Hashable]) -> list[list[int]]:
        """The rows by kind, error and label. Those that change the state first, then by size."""
        examples, errors = self._examples, self._error_templates()
        kinds = [
            (e.kind, errors.get(row), labels and labels[row]) for row, e in enumerate(examples)
        ]
        groups = grouped(range(len(examples)), kinds.__getitem__)
        return sorted(groups.values(), key=lambda rows: (not examples[rows[0]].changes, -len(rows)))

    def _error_templates(self) -> dict[int, tuple[str, ...]]:
        """Each error's fixed texts. Errors that are unique go by their first two words instead."""
        messages = {row: _message(e.reply) for row, e in enumerate(self._examples) if e.fails}
        templates = {r: tuple(own[::2]) for r, own in split_texts(self._table, messages).items()}
        counts = Counter(templates.values())
        unique = (row for row, template in templates.items() if counts[template] == 1)
        for opening, rows in grouped(unique, lambda row: tuple(messages[row].split()[:2])).items():
            if len(rows) > 2:
                templates |= dict.fromkeys(rows, opening)
        return templates

    def _outcome(self, rows: list[int], divisor: int) -> _Outcome:
        """The next state gets the budget over a divisor, and the rest together as much again."""
        work, solver = self._table.work, self._solver
        examples = [self._examples[row] for row in rows]
        [(style, _)] = Counter(example.style for example in examples).most_common(1)
        fields: dict[str, Any] = {"style": style, "error": examples[0].marked}
        targets: dict[str, list[Any]] = {}
        for name in "reward", "done":
            values = [getattr(example.row.after, name) for example in examples]
            if len(set(values)) == 1:
                fields[name] = const(values[0])
            else:
                targets[name] = values
        if examples[0].reply is not MISSING:
            targets["reply"] = [example.reply for example in examples]
        solver_rows: Sequence[int] = rows
        if any(example.changes for example in examples):
            work.grant(self._budget // divisor)
            states = {row: self._examples[row].after for row in rows}
            fields["state"], fields["later"] = self._next_state(states)
            if targets:
                solver, solver_rows = self._solver_with_after(states), range(len(rows))
        work.grant(self._budget // divisor)
        for name, values in targets.items():
            solve = solver.solve if name == "reply" else solver.solve_by_constants
            fields[name] = solve(dict(zip(solver_rows, values, strict=True))).expr
        rule = Rule(**fields)
        return _Outcome(rule, rows, self._right(rule))

    def _solver_with_after(self, states: Target) -> Solver:
        """A solver with a row for each of some next states, which it knows as `after`."""
        table = self._table.inner("after", list(states.items()), _INHERITED_COLUMNS)
        solver = Solver(table, self._solver)
        solver.enumerator.grow([(AFTER, 0.3), *boards.after_move(table)], _AFTER_COLUMNS)
        return solver

    def _next_state(self, target: Target) -> tuple[Expr, dict[str, Expr]]:
        """A rule's `state` and `later`. If it can be, the state is solved field by field."""
        table, solver = self._table, self._solver
        parts = _changed_fields(table.bound["state"], target)
        flat = (key for key, own in parts.items() if not {list, dict} & {*map(type, own.values())})
        scalars = [key for key in flat if field(STATE, key) not in table.boards]
        top_keys = (column.expr[2] for column in table.columns if column.expr[:2] == ("get", STATE))
        is_map = any(key[0] != "const" for key in top_keys)
        if not parts or (is_map and len(scalars) < len(parts)):
            return solver.solve(target, STATE).expr, {}
        order = sorted(parts, key=lambda key: key not in scalars)
        fits = {key: solver.solve(parts[key], field(STATE, key)) for key in order}
        doubtful = {key: fits[key] for key in scalars if not _is_plainly_right(fits[key], target)}
        later = self._later(target, doubtful) if 0 < len(doubtful) < len(parts) else {}
        state = STATE
        for key in parts:
            if key not in later:
                state = "put", state, const(key), fits[key].expr
        if is_map and not later:
            state = max(table.fit(state, target), solver.solve(target, STATE), key=Fit.score).expr
        return state, later

    def _later(self, target: Target, doubtful: dict[str, Fit]) -> dict[str, Expr]:
        """The fields that follow better from the rest of the next state, as a winner does."""
        old = self._table.bound["state"]
        rest = {row: new | {key: old[row][key] for key in doubtful} for row, new in target.items()}
        solver, later = self._solver_with_after(rest), {}
        for key, before in doubtful.items():
            part = {at: new[key] for at, new in enumerate(target.values())}
            fit = solver.solve(part, field(STATE, key))
            if fit.score() > before.score():
                later[key] = fit.expr
        return later

    def _right(self, rule: Rule) -> int:
        function = compile_tool([rule])
        self._table.work.spend(40 * self._table.size)
        return mask_of([example.is_predicted_by(function) for example in self._examples])


def _is_plainly_right(fit: Fit, target: Target) -> bool:
    return fit.expr[0] != "cases" and fit.right.bit_count() == len(target)


def _is_idle(rule: Rule) -> bool:
    return not (rule.reply or rule.effects())


def _changed_fields(old: list[Any], target: Target) -> dict[str, Target]:
    """The new values of each field that some row changes, if all states have the same fields."""
    states = [*target.values(), *(old[row] for row in target)]
    if not all(type(state) is dict and state.keys() == states[0].keys() for state in states):
        return {}
    if len(states[0]) > MOST_FIELDS:
        return {}
    return {
        key: {row: new[key] for row, new in target.items()}
        for key in states[0]
        if any(new[key] is not old[row][key] for row, new in target.items())
    }


def _tests_by_outcome(guards: list[Guard], outcomes: int) -> list[int]:
    """How many tests lead to each. The default has as many as the longest guard."""
    counts = [0] * outcomes
    for guard in guards:
        counts[guard.outcome] += len(guard.tests) or max(len(other.tests) for other in guards)
    return counts


def _message(reply: Any) -> str:
    return " ".join(part for _, _, part in walk(reply) if type(part) is str)

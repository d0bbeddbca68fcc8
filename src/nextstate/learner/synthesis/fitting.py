"""Learning one tool's rules: an outcome for each kind of row, and then guards among those."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from functools import reduce
from operator import and_, or_
from typing import Any, NamedTuple

from msgspec import structs

from nextstate.core.formats.text import ERROR_MARK
from nextstate.core.tools.replies import reply_value, walk
from nextstate.learner.synthesis import texts
from nextstate.learner.synthesis.boards import Boards
from nextstate.learner.synthesis.examples import Example, Vocabulary
from nextstate.learner.synthesis.expectations import expectations
from nextstate.learner.synthesis.expressions import AFTER, ARGUMENTS, STATE, Expr, const, field
from nextstate.learner.synthesis.guards import Guard, order_guards
from nextstate.learner.synthesis.movers import Headings, places
from nextstate.learner.synthesis.operators import MISSING, settled
from nextstate.learner.synthesis.program import Rule
from nextstate.learner.synthesis.quantifiers import witnesses
from nextstate.learner.synthesis.solver import Solver, worth
from nextstate.learner.synthesis.source import compile_tool
from nextstate.learner.synthesis.table import Table, Target, Work, agree, mask_of

_MOST_COLUMNS, _AFTER_COLUMNS = 250, 120
_MOST_OUTCOMES = 24
_MOST_FIELDS = 40


def kind_of(example: Example) -> Hashable:
    """Rows of one kind are likely to have one rule. Errors are told apart later, by their words."""
    reply = example.reply
    keys = tuple(sorted(reply)) if type(reply) is dict and len(reply) < 4 else ()
    return example.fails, example.changes, type(reply).__name__, keys


class Context(NamedTuple):
    """What the whole world says to each tool's search."""

    vocabulary: Vocabulary
    movers: Headings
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
        vocabulary, movers, fresh_ids, work = context
        bound = {"state": [e.state for e in examples], "arguments": [e.arguments for e in examples]}
        self._table = table = Table(bound, [example.episode for example in examples])
        table.names, table.field_names, table.boards = vocabulary.names, vocabulary.fields, Boards()
        table.work = work
        self._solver = Solver(table)
        seeds = [(ARGUMENTS, 0.0), (STATE, 0.1), *((each, 1.0) for each in fresh_ids)]
        self._solver.enumerator.grow(seeds, _MOST_COLUMNS)
        around = [*table.boards.find(table, [e.after for e in examples]), *places(table, movers)]
        self._solver.enumerator.grow(around, len(around) + 100)

    def rules(self) -> tuple[Rule, ...]:
        table = self._table
        outcomes = self._outcomes()
        right = [outcome.right | table.mask(outcome.rows) for outcome in outcomes]
        guards, wrong = self._guards(right)
        if self._note_witnesses(right, guards, wrong):
            guards, _ = self._guards(right)
            for at, (_, rows, own) in enumerate(outcomes):
                if self._examples[rows[0]].fails and table.mask(rows) & ~own:
                    outcomes[at] = self._outcome(rows, 4)  # It may name the item that was found.
        rules, left = [], (1 << table.size) - 1
        for tests, at in guards:
            rows = reduce(and_, (mask_of([*map(bool, table.values(t))]) for t in tests), left)
            rule = structs.replace(outcomes[at].rule, when=tests)
            rules.append(structs.replace(rule, expects=expectations(self._solver, rule, rows)))
            left &= ~rows
        return tuple(rules)

    def _outcomes(self) -> list[_Outcome]:
        """One for each group of rows that earlier outcomes are not right on."""
        outcomes: list[_Outcome] = []
        for rows in self._groups():
            covered = reduce(or_, (outcome.right for outcome in outcomes), 0)
            left = [row for row in rows if not covered >> row & 1]
            if not left or len(outcomes) == _MOST_OUTCOMES:
                continue
            first = self._examples[rows[0]]
            if outcomes and len(left) < 0.8 * len(rows) and not (first.fails or first.changes):
                # These calls may only have set what was set already.
                both = self._outcome(sorted(outcomes[0].rows + rows), 3)
                if not (outcomes[0].right | self._table.mask(rows)) & ~both.right:
                    outcomes[0] = both
                    continue
            is_whole = first.changes or 2 * len(left) > len(rows)
            outcome = self._outcome(rows if is_whole else left, 2 + len(outcomes))
            if outcome.right or len(left) >= 3 or not outcomes:
                outcomes.append(outcome._replace(rows=left))
        return outcomes

    def _guards(self, right: list[int]) -> tuple[list[Guard], int]:
        self._table.work.grant(self._budget // 2)
        return order_guards(self._solver.conditions, right, (1 << self._table.size) - 1)

    def _note_witnesses(self, right: list[int], guards: list[Guard], wrong: int) -> bool:
        """An outcome that one simple guard does not take may ask about all items of a list."""
        self._table.work.grant(self._budget // 2)
        main = max(right, key=int.bit_count)
        noted = False
        for rows, own in zip(right, _tests_by_outcome(guards, len(right)), strict=True):
            if rows != main and (own != 1 or wrong & (rows | main)):
                for some, none in (rows & ~main, main), (main & ~rows, rows):
                    if found := witnesses(self._solver, some, none & ~some):
                        self._solver.note(found)
                        noted = True
                        break
        return noted

    def _groups(self) -> list[list[int]]:
        """Those that change the state first, and the larger first."""
        examples = self._examples
        messages = {row: _message(e.reply) for row, e in enumerate(examples) if e.fails}
        pieces = texts.pieces_of(self._solver, messages)
        wordings = {row: tuple(own[::2]) for row, own in pieces.items()}
        counts = Counter(wordings.values())
        openings = Counter(
            tuple(messages[r].split()[:2]) for r, own in wordings.items() if counts[own] == 1
        )
        groups: dict[Hashable, list[int]] = defaultdict(list)
        for row, example in enumerate(examples):
            wording = wordings.get(row, ())
            if counts[wording] == 1 and openings[opening := tuple(messages[row].split()[:2])] > 2:
                wording = opening
            groups[kind_of(example), wording].append(row)
        return sorted(groups.values(), key=lambda rows: (not examples[rows[0]].changes, -len(rows)))

    def _outcome(self, rows: list[int], divisor: int) -> _Outcome:
        """Its state and its reply each get the budget over a divisor."""
        work, solver = self._table.work, self._solver
        examples = {row: self._examples[row] for row in rows}
        [(style, _)] = Counter(e.style for e in examples.values()).most_common(1)
        fields: dict[str, Any] = {"style": style, "error": examples[rows[0]].marked}
        targets = {
            "reward": [e.row.after.reward for e in examples.values()],
            "done": [e.row.after.done for e in examples.values()],
        }
        fields |= {name: const(own[0]) for name, own in targets.items() if len(set(own)) == 1}
        if examples[rows[0]].reply is not MISSING:
            targets["reply"] = [e.reply for e in examples.values()]
        targets = {name: own for name, own in targets.items() if name not in fields}
        numbers: Sequence[int] = rows
        if any(example.changes for example in examples.values()):
            work.grant(self._budget // divisor)
            states = {row: example.after for row, example in examples.items()}
            fields["state"], fields["later"] = self._next_state(states)
            if targets:
                solver, numbers = self._given_after(states), range(len(rows))
        work.grant(self._budget // divisor)
        for name, values in targets.items():
            find = solver.solve if name == "reply" else solver.choose
            fields[name] = find(dict(zip(numbers, values, strict=True))).expr
        rule = Rule(**fields)
        return _Outcome(rule, rows, self._right(rule))

    def _given_after(self, states: Target) -> Solver:
        table = self._table.inner("after", list(states.items()), 200)
        solver = Solver(table, self._solver)
        solver.enumerator.grow([(AFTER, 0.3), *table.boards.after(table)], _AFTER_COLUMNS)
        return solver

    def _next_state(self, target: Target) -> tuple[Expr, dict[str, Expr]]:
        """The scalars at its top may follow from the rest of the next state, as a winner does."""
        old = self._table.bound["state"]
        parts = _changed_fields(old, target)
        scalars = [
            key
            for key, own in parts.items()
            if field(STATE, key) not in self._table.boards
            and not any(type(value) in (list, dict) for value in own.values())
        ]
        is_map = self._is_map()
        if not parts or (is_map and len(scalars) < len(parts)):
            return self._solver.solve(target, STATE).expr, {}
        order = sorted(parts, key=lambda key: key not in scalars)
        fits = {key: self._solver.solve(parts[key], field(STATE, key)) for key in order}
        doubtful = [
            key
            for key in scalars
            if fits[key].expr[0] == "cases" or fits[key].right.bit_count() < len(target)
        ]
        later = {}
        if 0 < len(doubtful) < len(parts):
            rest = {r: new | {key: old[r][key] for key in doubtful} for r, new in target.items()}
            solver = self._given_after(rest)
            for key in doubtful:
                fit = solver.solve(dict(enumerate(parts[key].values())), field(STATE, key))
                if worth(fit) > worth(fits[key]):
                    later[key] = fit.expr
        state = STATE
        for key in parts:
            if key not in later:
                state = "put", state, const(key), fits[key].expr
        if is_map and not later:
            options = self._table.fit(state, target), self._solver.solve(target, STATE)
            state = max(options, key=worth).expr
        return state, later

    def _is_map(self) -> bool:
        """Whether calls name the keys at the state's top."""
        return any(
            c.expr[:2] == ("get", STATE) and c.expr[2][0] != "const" for c in self._table.columns
        )

    def _right(self, rule: Rule) -> int:
        function = compile_tool([rule])
        self._table.work.spend(40 * self._table.size)
        return self._table.mask(
            row
            for row, e in enumerate(self._examples)
            if is_right(e, function(e.state, e.arguments)[1:])
        )


def _changed_fields(old: list[Any], target: Target) -> dict[str, Target]:
    """The new values of each field that some row changes, if all states have the same fields."""
    states = [*target.values(), *(old[row] for row in target)]
    if not all(type(state) is dict and state.keys() == states[0].keys() for state in states):
        return {}
    return {
        key: {row: new[key] for row, new in target.items()}
        for key in (states[0] if len(states[0]) <= _MOST_FIELDS else ())
        if any(new[key] is not old[row][key] for row, new in target.items())
    }


def _tests_by_outcome(guards: list[Guard], outcomes: int) -> list[int]:
    """How many tests lead to each. The default has as many as the longest guard."""
    counts = [0] * outcomes
    for guard in guards:
        counts[guard.outcome] += len(guard.tests) or max(len(other.tests) for other in guards)
    return counts


def is_right(example: Example, outcome: tuple[Any, ...]) -> bool:
    after, reward, done, text = settled(example.state, *outcome)
    if example.reply is not MISSING:
        true, got = example.reply, reply_value(text.removeprefix(ERROR_MARK))
        are_texts = type(true) is type(got) is str
        if not (true.split() == got.split() if are_texts else agree(true, got)):
            return False
    real = example.row.after
    return done == real.done and agree(reward, real.reward) and agree(after, example.after)


def _message(reply: Any) -> str:
    return " ".join(part for _, _, part in walk(reply) if type(part) is str)

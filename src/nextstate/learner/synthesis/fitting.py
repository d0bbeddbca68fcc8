"""Learning one tool's rules: an outcome for each kind of row, and then guards among those."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from msgspec import structs

from nextstate.core.tools.replies import reply_value, walk
from nextstate.learner.synthesis import texts
from nextstate.learner.synthesis.boards import Boards, Headings, places
from nextstate.learner.synthesis.examples import Example, Vocabulary
from nextstate.learner.synthesis.expressions import AFTER, ARGUMENTS, STATE, Expr, const, field
from nextstate.learner.synthesis.guards import Guard, order_guards
from nextstate.learner.synthesis.operators import MISSING, settled
from nextstate.learner.synthesis.program import Rule
from nextstate.learner.synthesis.quantifiers import witnesses
from nextstate.learner.synthesis.solver import Solver, worth
from nextstate.learner.synthesis.source import compile_tool
from nextstate.learner.synthesis.table import Table, Target, Work, agree

_MOST_COLUMNS, _AFTER_COLUMNS = 250, 120
_MOST_OUTCOMES = 24


def kind_of(example: Example) -> Hashable:
    """Rows of one kind are likely to have one rule. Errors are told apart later, by their words."""
    reply = example.reply
    form = (
        type(reply).__name__,
        tuple(sorted(reply)) if type(reply) is dict and len(reply) < 4 else (),
    )
    return example.fails, example.after is not example.state, form


class Context(NamedTuple):
    """What the whole world says to each tool's search."""

    vocabulary: Vocabulary
    movers: Headings
    fresh_ids: Sequence[Expr]
    work: Work


class ToolFitter:
    def __init__(self, examples: Sequence[Example], context: Context, budget: int) -> None:
        self._examples, self._work = examples, budget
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
        outcomes: list[Rule] = []
        groups: list[list[int]] = []
        right: list[int] = []
        covered = 0
        for rows in self._groups():
            left = [row for row in rows if not covered >> row & 1]
            if left and len(outcomes) < _MOST_OUTCOMES:
                table.work.grant(self._work // (2 + len(outcomes)))
                is_read = self._examples[rows[0]].after is self._examples[rows[0]].state
                rule = self._outcome(rows if not is_read or 2 * len(left) > len(rows) else left)
                own = self._right(rule)
                if own or len(left) >= min(3, table.size):
                    outcomes.append(rule)
                    groups.append(left)
                    right.append(own | table.mask(left))
                    covered |= own
        if not outcomes:
            return (self._outcome(list(range(table.size))),)
        table.work.grant(self._work // 2)
        guards, wrong = self._guards(right)
        if self._note_witnesses(right, guards, wrong):
            guards, _ = self._guards(right)
            for at, rows in enumerate(groups):  # A reply may name the item that was found.
                if self._examples[rows[0]].fails and table.mask(rows) & ~self._right(outcomes[at]):
                    outcomes[at] = self._outcome(rows)
        return tuple(structs.replace(outcomes[g.outcome], when=g.tests) for g in guards)

    def _guards(self, right: list[int]) -> tuple[list[Guard], int]:
        return order_guards(self._solver.conditions, right, (1 << self._table.size) - 1)

    def _note_witnesses(self, right: list[int], guards: list[Guard], wrong: int) -> bool:
        """An outcome that one simple guard does not take may ask about all items of a list."""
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
        changes = {
            rows[0]: examples[rows[0]].after is not examples[rows[0]].state
            for rows in groups.values()
        }
        return sorted(groups.values(), key=lambda rows: (not changes[rows[0]], -len(rows)))

    def _outcome(self, rows: list[int]) -> Rule:
        examples = {row: self._examples[row] for row in rows}
        first = examples[rows[0]]
        rule = Rule(
            style=Counter(e.style for e in examples.values()).most_common(1)[0][0],
            error=first.marked,
        )
        solver, at = self._solver, rows
        if first.after is not first.state:
            state, later = self._next_state({row: e.after for row, e in examples.items()})
            rule = structs.replace(rule, state=state, later=later)
        targets = {
            "reward": [e.row.after.reward for e in examples.values()],
            "done": [e.row.after.done for e in examples.values()],
            "reply": [e.reply for e in examples.values()],
        }
        found: dict[str, Any] = {}
        for name, values in targets.items():
            if values[0] is MISSING:
                continue
            if name != "reply" and len(set(values)) == 1:
                found[name] = const(values[0])
                continue
            if first.after is not first.state and solver is self._solver:
                solver, at = (
                    self._given_after({row: e.after for row, e in examples.items()}),
                    list(range(len(rows))),
                )
            found[name] = solver.solve(dict(zip(at, values, strict=True))).expr
        return structs.replace(rule, **found)

    def _given_after(self, states: Target) -> Solver:
        table = self._table.inner("after", list(states.items()), 200)
        solver = Solver(table, self._solver)
        solver.enumerator.grow([(AFTER, 0.3), *table.boards.after(table)], _AFTER_COLUMNS)
        return solver

    def _next_state(self, target: Target) -> tuple[Expr, dict[str, Expr]]:
        """The scalars at its top may follow from the rest of the next state, as a winner does."""
        old = self._table.bound["state"]
        first = target[next(iter(target))]
        is_record = all(
            type(v) is type(old[r]) is dict and v.keys() == old[r].keys() == first.keys()
            for r, v in target.items()
        )
        if not is_record or len(first) > 40:
            return self._solver.solve(target, STATE).expr, {}
        parts = {key: {row: new[key] for row, new in target.items()} for key in first}
        parts = {
            k: own for k, own in parts.items() if any(v is not old[r][k] for r, v in own.items())
        }
        scalars = [
            k for k, own in parts.items() if not any(type(v) in (list, dict) for v in own.values())
        ]
        scalars = [key for key in scalars if field(STATE, key) not in self._table.boards]
        if len(scalars) < len(parts) and self._is_map(target):
            return self._solver.solve(target, STATE).expr, {}
        fits = {
            key: self._solver.solve(parts[key], field(STATE, key))
            for key in sorted(parts, key=lambda k: k not in scalars)
        }
        doubtful = [
            k
            for k in scalars
            if fits[k].expr[0] == "cases" or fits[k].right.bit_count() < len(target)
        ]
        later = {}
        if doubtful and len(doubtful) < len(parts):
            solver = self._given_after(
                {r: new | {k: old[r][k] for k in doubtful} for r, new in target.items()}
            )
            for key in doubtful:
                fit = solver.solve(dict(enumerate(parts[key].values())), field(STATE, key))
                if worth(fit) > worth(fits[key]):
                    later[key] = fit.expr
        state = STATE
        for key in parts:
            if key not in later:
                state = "put", state, const(key), fits[key].expr
        if self._is_map(target):
            whole = self._solver.solve(target, STATE)
            if worth(whole) > worth(self._table.fit(state, target)) and not later:
                return whole.expr, {}
        return state, later

    def _is_map(self, target: Target) -> bool:
        """Whether calls name the keys at the state's top."""
        return any(
            c.expr[:2] == ("get", STATE) and c.expr[2][0] != "const" for c in self._table.columns
        )

    def _right(self, rule: Rule) -> int:
        function = compile_tool([rule])
        return self._table.mask(
            row
            for row, e in enumerate(self._examples)
            if is_right(e, function(e.state, e.arguments)[1:])
        )


def _tests_by_outcome(guards: list[Guard], outcomes: int) -> list[int]:
    """How many tests lead to each. The default has as many as the longest guard."""
    counts = [0] * outcomes
    for guard in guards:
        counts[guard.outcome] += len(guard.tests) or max(len(other.tests) for other in guards)
    return counts


def is_right(example: Example, outcome: tuple[Any, ...]) -> bool:
    after, reward, done, text = settled(example.state, *outcome)
    if example.reply is not MISSING:
        true, got = example.reply, reply_value(text.removeprefix("[error] "))
        if not (
            true.split() == got.split() if type(true) is type(got) is str else agree(true, got)
        ):
            return False
    real = example.row.after
    return done == real.done and agree(reward, real.reward) and agree(after, example.after)


def _message(reply: Any) -> str:
    return " ".join(part for _, _, part in walk(reply) if type(part) is str)

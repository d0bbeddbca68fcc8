"""The values of an action's parameters that meet its conditions, found as a database joins.

Each atom that must hold is a table of the facts that fit it. A parameter takes its values from such
a table, so combinations that no fact allows are never tried.
"""

from collections.abc import Iterator

from msgspec import Struct

from nextstate.core.formats.facts import parse_fact
from nextstate.envs.adapters.pddl_files import TypedNames, atoms
from nextstate.envs.adapters.pddl_logic import Binding, Interpretation
from nextstate.envs.adapters.pddl_syntax import Formula


class _Table(Struct, eq=False):
    """Each row gives a value to each of the variables."""

    variables: list[str]
    rows: list[Binding]


class _Stage(Struct):
    """One table of the join, indexed by the values of the variables that are `known` before it.

    `tests` are the other conditions whose last variable it binds.
    """

    table: _Table
    known: list[str]
    index: dict[tuple[str, ...], list[Binding]]
    tests: list[Formula] = []

    @property
    def fan_out(self) -> float:
        return len(self.table.rows) / max(len(self.index), 1)


def satisfying(
    state: Interpretation, conditions: list[Formula], parameters: TypedNames
) -> Iterator[tuple[str, ...]]:
    """Each choice of well-typed objects for which all of the conditions hold, in no fixed order."""
    choices = {variable: set(state.objects(kinds)) for variable, kinds in parameters}
    tables, tests = [], []
    for condition in conditions:
        if condition[0] not in ("=", "or") and all(isinstance(word, str) for word in condition):
            tables.append(_table_of(state, condition, choices))
        else:
            tests.append(condition)
    covered = {variable for table in tables for variable in table.variables}
    tables += (_Table([v], [{v: name} for name in choices[v]]) for v in choices if v not in covered)
    for binding in _joined(state, _stages(tables, tests, set(choices)), {}):
        yield tuple([binding[variable] for variable in choices])


def _table_of(state: Interpretation, atom: Formula, choices: dict[str, set[str]]) -> _Table:
    name, *terms = atom
    start, rows = f"{name}(", []
    for names in {parse_fact(fact)[1] for fact in state.facts if fact.startswith(start)}:
        row: Binding = {}
        if len(names) == len(terms) and all(
            value in choices[term] and row.setdefault(term, value) == value
            if term in choices
            else value == term
            for term, value in zip(terms, names, strict=True)
        ):
            rows.append(row)
    return _Table([term for term in terms if term in choices], rows)


def _stages(tables: list[_Table], tests: list[Formula], free: set[str]) -> list[_Stage]:
    """Next comes the table that gives the fewest rows for each choice so far."""
    stages = [_indexed(_Table([], [{}]), free)]
    while True:
        for test in list(tests):
            if not any(free.intersection(atom) for atom in atoms(test)):
                stages[-1].tests.append(test)
                tests.remove(test)
        if not tables:
            return stages
        best = min((_indexed(table, free) for table in tables), key=lambda stage: stage.fan_out)
        stages.append(best)
        tables.remove(best.table)
        free = free.difference(best.table.variables)


def _indexed(table: _Table, free: set[str]) -> _Stage:
    stage = _Stage(table, [variable for variable in table.variables if variable not in free], {})
    for row in table.rows:
        stage.index.setdefault(tuple([row[variable] for variable in stage.known]), []).append(row)
    return stage


def _joined(state: Interpretation, stages: list[_Stage], binding: Binding) -> Iterator[Binding]:
    stage, later = stages[0], stages[1:]
    for row in stage.index.get(tuple([binding[variable] for variable in stage.known]), ()):
        more = binding | row
        if all(state.holds(test, more) for test in stage.tests):
            yield from _joined(state, later, more) if later else [more]

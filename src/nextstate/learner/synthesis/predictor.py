"""`ProgramPredictor`: runs a learned program."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from nextstate.core.formats.text import ERROR_MARK
from nextstate.core.query import Query
from nextstate.core.step import Step
from nextstate.learner.forecast import Forecast
from nextstate.learner.synthesis.expressions import compiled, negated
from nextstate.learner.synthesis.operators import MISSING, parse_call, settled
from nextstate.learner.synthesis.program import Program, Rule, Tool
from nextstate.learner.synthesis.source import UNKNOWN_TOOL, compile_tool
from nextstate.learner.synthesis.wording import Wording
from nextstate.util.errors import NextstateError

_compiled = lru_cache(maxsize=10_000)(compiled)


class ProgramPredictor:
    def __init__(self, program: Program) -> None:
        self._program, self._keywords = program, frozenset(program.keywords)
        self._functions = {
            name: compile_tool(tool.rules, tool.batch) for name, tool in program.tools.items()
        }

    def predict(self, query: Query, *, with_uncertainty: bool = True) -> Forecast:
        program = self._program
        state = query.state if program.has_state else {}
        name, arguments = parse_call(query.action, self._keywords)
        tool = program.tools.get(name)
        if tool is None:
            reply = UNKNOWN_TOOL + name if program.has_replies else ""
            return Forecast(self._step(query, state, 0, False, reply), [f"{name!r} was never seen"])
        try:
            outcomes = self._functions[name](state, arguments)
            rule = tool.rules[outcomes[0][0]]
            doubts = [*_doubts(tool, rule, state, arguments)] if with_uncertainty else []
        except (NameError, TypeError, ValueError, LookupError, RecursionError) as error:
            problem = f"The model's rules for {name!r} are malformed: {error}."
            raise NextstateError(f"{problem} Learn it again.") from None
        if any(part is MISSING for outcome in outcomes for part in outcome):
            doubts.append("a value that its rule needs is not there")
        steps = [
            (tool.rules[number].chance, self._step(query, *settled(state, *parts)))
            for number, *parts in outcomes
        ]
        return Forecast(steps if len(steps) > 1 else steps[0][1], doubts)

    def _step(self, query: Query, after: Any, reward: float, done: bool, reply: str) -> Step:
        text = reply.removeprefix(ERROR_MARK)
        step = Step(after, reward, done, text, None, query.task_text, text != reply)
        if self._program.has_state:
            return step
        return query.format.validate(query, step.replace(state=text))


def _doubts(tool: Tool, rule: Rule, state: Any, arguments: Any) -> Iterator[str]:
    if rule.unsure:
        yield f"its rule was right on only {rule.rows - rule.wrong} of {rule.rows} rows"
    if type(arguments) is dict and (new := arguments.keys() - tool.arguments):
        yield f"the argument {min(new)!r} was never seen"
    for test in rule.expects:
        if not _compiled(test)(state, arguments):
            yield f"its rule was never seen where {Wording({}).words(negated(test))}"

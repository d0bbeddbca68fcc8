"""`ProgramPredictor`: runs a learned program."""

from nextstate.core.formats.text import ERROR_MARK
from nextstate.core.query import Query
from nextstate.core.step import Step
from nextstate.learner.predictor import Forecast
from nextstate.learner.synthesis.operators import MISSING, parse_call, settled
from nextstate.learner.synthesis.program import Program
from nextstate.learner.synthesis.source import UNKNOWN_TOOL, compile_tool


class ProgramPredictor:
    def __init__(self, program: Program) -> None:
        self._program, self._keywords = program, frozenset(program.keywords)
        self._functions = {name: compile_tool(tool.rules) for name, tool in program.tools.items()}

    def predict(self, query: Query, *, with_uncertainty: bool = True) -> Forecast:
        program = self._program
        state = query.state if program.has_state else {}
        name, arguments = parse_call(query.action, self._keywords)
        tool, doubts = program.tools.get(name), []
        if tool is None:
            doubts.append(f"{name!r} was never seen")
            outcome = [state, 0, False, UNKNOWN_TOOL + name if program.has_replies else ""]
        else:
            number, *outcome = self._functions[name](state, arguments)
            rule = tool.rules[number]
            if rule.unsure:
                doubts.append(f"its rule was wrong on {rule.wrong} of {rule.rows} rows")
            if any(part is MISSING for part in outcome):
                doubts.append("a value that its rule needs is not there")
            if type(arguments) is dict and (new := arguments.keys() - tool.arguments):
                doubts.append(f"the argument {min(new)!r} was never seen")
        after, reward, done, reply = settled(state, *outcome)
        if "reply" in query.judged and not program.has_replies:
            doubts.append("the rules give no replies")
        text = reply.removeprefix(ERROR_MARK)
        step = Step(after, reward, done, text, None, query.task_text, text != reply)
        if not program.has_state:
            step = query.format.validate(query, step.replace(state=text))
        return Forecast(step, doubts)

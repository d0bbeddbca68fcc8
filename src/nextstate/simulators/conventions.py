"""How a program is called in each state format, and how its result is read."""

from functools import lru_cache

import msgspec
from msgspec import Raw, Struct

from nextstate.core.formats.base import check_outcome
from nextstate.core.formats.objects.state import State
from nextstate.core.formats.objects.wire import load_objects
from nextstate.core.formats.registry import get_format, kind_of
from nextstate.core.formats.text import ERROR_MARK, turn
from nextstate.core.json_values import check_levels
from nextstate.core.query import Query
from nextstate.core.step import Progress, Step
from nextstate.core.tasks import TASKS, TaskName
from nextstate.core.tools.criteria import Judging
from nextstate.simulators.program_memory import Memories, OwnStep
from nextstate.simulators.sandbox.host import Program, Returned
from nextstate.util.errors import Crashed, NextstateError


class Convention:
    """`step(state, action)` returns the next state, or `(state, reward, done)` and any reply."""

    returns_tuple = True
    """Whether a model that writes a program is shown results as such tuples."""

    def function(self, task: TaskName) -> str:
        """The function that answers a task."""
        return "step"

    def argument(self, query: Query) -> object:
        """The state as the program gets it."""
        return query.state

    def prepared(self, program: Program, query: Query) -> Query:
        """A query with all that `argument` and `result` need. Raises `Crashed`."""
        return query

    def result(self, query: Query, returned: Returned) -> Step | State:
        """The prediction that a program's result stands for."""
        return _step(query, msgspec.json.decode(returned.value), returned)


def _step(query: Query, state: object, returned: Returned) -> Step:
    reward, done = returned.earned or (0, False)
    reply = returned.reply
    failed = isinstance(reply, str) and reply.startswith(ERROR_MARK)
    if failed:
        reply = reply.removeprefix(ERROR_MARK)
    return query.format.copy(Step(state, reward, done, reply, None, query.task_text, failed))


class TraceConvention(Convention):
    """A trace shows no state, so the program's `state` is its own memory."""

    def prepared(self, program: Program, query: Query) -> Query:
        return query.replace(memory=_memories(program).before(query))

    def argument(self, query: Query) -> object:
        return Raw(query.memory)

    def result(self, query: Query, returned: Returned) -> Step:
        step = _step(query, query.state[-1:], returned)
        return step.replace(
            state=[*query.state, turn(query.action, step.observation, step.error)],
            memory=OwnStep(query.memory, bytes(returned.value), step.observation),
        )


_memories = lru_cache(maxsize=2)(Memories)


class GameConvention(Convention):
    """A game's step has phases, so a program may also define `act` and `tick`."""

    returns_tuple = False

    def function(self, task: TaskName) -> str:
        return {"action": "act", "tick": "tick"}.get(task, "step")

    def argument(self, query: Query) -> object:
        state = msgspec.structs.asdict(query.state)
        memory = state.pop("memory")
        return state | {"memory": Raw(bytes(memory))} if isinstance(memory, _Memory) else state

    def result(self, query: Query, returned: Returned) -> State:
        before: State = query.state
        after = msgspec.json.decode(returned.value, type=_ReturnedState)
        objects = load_objects(bytes(after.objects))
        progress = after.progress or before.progress
        if returned.earned:
            reward, done = check_outcome(*returned.earned)
            progress = Progress(before.progress.score + reward, done, done and reward > 0)
        next_uuid = max([after.next_uuid or before.next_uuid, *(item.uuid + 1 for item in objects)])
        return State(objects, next_uuid, before.task_text, progress, _Memory(after.memory) or None)


class _Memory(bytes):
    """The JSON that a program keeps under `memory`. It is given no other simulator's memory."""


class _ReturnedState(Struct):
    objects: Raw
    next_uuid: int | None = None
    progress: Progress | None = None
    memory: Raw = Raw()


_CONVENTIONS = {"objects": GameConvention(), "text": TraceConvention()}
"""The formats that differ from the default."""


def convention_for(shape: str) -> Convention:
    return _CONVENTIONS.get(kind_of(shape), Convention())


def check_programmable(game: str, shape: str, judging: Judging | None) -> None:
    """Refuse a world that has neither states nor replies that are judged as a tool's."""
    if not (judging or get_format(shape).has_state):
        raise NextstateError(f"A program needs states or tool calls, and {game} has only text.")


def function_for(program: Program, query: Query) -> str:
    """The function that answers a query. A whole step never stands in for one of its phases."""
    name = convention_for(query.shape).function(query.task)
    if name not in program.names:
        parameters = "state, action" if "action" in TASKS[query.task].given else "state"
        raise NextstateError(
            f"Task {query.task} is one phase of a step, and the program for {query.game} defines "
            f"no {name}({parameters}) for it. Use --task full."
        )
    return name


def run_program(program: Program, query: Query) -> Step | State:
    """What a program predicts. Raises `Crashed`."""
    name = function_for(program, query)
    convention = convention_for(query.shape)
    query = convention.prepared(program, query)
    arguments = [convention.argument(query)]
    if "action" in TASKS[query.task].given:
        arguments.append(query.action)
    returned = program.call(name, arguments, query.format.given(query).task_text, query.sample)
    try:
        text = bytes(returned.value)
        check_levels(text)
        if text == b"null" and query.state is not None:
            raise ValueError("it is None")
        return convention.result(query, returned)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise Crashed(f"{name} returned no state of this world: {error}") from None
